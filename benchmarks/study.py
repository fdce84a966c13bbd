"""Time all 19 heads over eight orders: 50,000 features, 512 wide, 100 classes in ten tasks.

    python benchmarks/study.py [--data FILE.npz] [--out DIR]

It runs `knowe study embeddings` in a new process, so the time covers imports, compilation, the
few-sample experiment, the diagnostics and the report. Without --data the features are made up.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def write_features(path: Path) -> Path:
    random, arrays = np.random.default_rng(0), {}
    centres = random.normal(0, 0.15, (100, 512)).astype(np.float32)
    for split, rows in (("train", 50_000), ("test", 10_000)):
        arrays[f"{split}_labels"] = labels = np.arange(rows) % 100
        noise = random.standard_normal((rows, 512), np.float32)
        arrays[f"{split}_features"] = np.maximum(centres[labels] + noise, 0)
    np.savez(path, **arrays)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, metavar="FILE.npz")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the results in a new folder")
    options = parser.parse_args()
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists, and a resumed study would not show the whole time")
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # As on a first run.
    with tempfile.TemporaryDirectory() as folder:
        data = options.data or write_features(Path(folder, "features.npz"))
        out = options.out or Path(folder, "out")
        command = ["-m", "knowe_jax", "study", "embeddings", f"--data={data}", f"--out={out}"]
        start = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
        seconds = round(time.perf_counter() - start)
        runs = len(json.loads((out / "results.json").read_bytes())["runs"])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    gigabytes = round(peak * (1 if sys.platform == "darwin" else 2**10) / 1e9, 2)
    print(json.dumps({"runs": runs, "seconds": seconds, "peak_gigabytes": gigabytes}))


if __name__ == "__main__":
    main()
