"""Time all of the paper's frozen-encoder methods, five seeds each, from trained coarse heads.

    python benchmarks/sessions.py --run runs/cifar100-cpu
    python benchmarks/sessions.py

The first takes the cached features of a finished run. The second makes up features of CIFAR-100's
shape under ResNet-12, 640 wide. The time is that of the whole `knowe run` command in a new process:
imports, compilation, every session with its scoring and checkpoints, and the report.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from knowe_jax.config.schema import Config
from knowe_jax.methods.catalogue import PAPER, build_method

METHODS = [name for name in PAPER if not build_method(name, Config()).tunes_encoder]


def of_a_run(run: Path, out: Path) -> list[str]:
    for name in ("encoders", "coarse-heads"):
        shutil.copytree(run / name, out / name)
    config = json.loads((run / "results.json").read_bytes())["config"]
    sections = {name: own for name, own in config.items() if isinstance(own, dict)}
    lines = [f"base_seed = {config['base_seed']}"] + [
        f"{section}.{name} = {json.dumps(value)}"
        for section, own in sections.items()
        for name, value in own.items()
    ]
    (out / "config.toml").write_text("\n".join(lines))
    data = [f"--data={config['data']['path']}"] if config["data"]["path"] else []
    return [str(out / "config.toml"), *data, f"--methods={','.join(METHODS)}"]


def made_up(out: Path) -> list[str]:
    random, arrays = np.random.default_rng(0), {"parent": np.arange(100) // 5}
    centres = random.random((100, 640), np.float32)
    for split, rows in (("train", 50_000), ("test", 10_000)):
        arrays[f"{split}_labels"] = labels = np.arange(rows) % 100
        arrays[f"{split}_features"] = centres[labels] + random.random((rows, 640), np.float32)
    np.savez(out / "features.npz", **arrays)
    # There is no pretraining to ablate, so a method of the same cost stands in.
    names = ",".join(METHODS).replace("no-contrast", "no-norm-no-freeze")
    data = f"--data={out / 'features.npz'}"
    return ["embeddings", data, f"--methods={names}", "--set=coarse_head.epochs=1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", type=Path, metavar="DIR", help="the --out folder of a run")
    run = parser.parse_args().run
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # As on a first run.
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        given = of_a_run(run, out) if run else made_up(out)
        command = [sys.executable, "-m", "knowe_jax", "run", *given, f"--out={out}", "-q"]
        untimed = [*command, "--seeds=0", "--set=sessions.limit=0"]  # Trains what is missing.
        subprocess.run(untimed, check=True, stdout=subprocess.DEVNULL)
        start = time.perf_counter()
        subprocess.run([*command, "--seeds=0,1,2,3,4"], check=True, stdout=subprocess.DEVNULL)
        seconds = round(time.perf_counter() - start, 1)
        runs = json.loads((out / "results.json").read_bytes())["runs"]
    sessions = sum(len(x["sessions"]) - 1 for x in runs if x["method"] != "coarse-only")
    print(json.dumps({"methods": len(METHODS), "sessions": sessions, "seconds": seconds}))


if __name__ == "__main__":
    main()
