"""Time the heads of `knowe run cifar100` on that run's features, with compilation and checkpoints.

    python benchmarks/heads.py FEATURES.npz [--against CHECKOUT]

With `--against`, another checkout takes turns with this one, and the ratio is printed too.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

METHODS = ("knowe", "parent-first")


def seconds_of_methods(checkout: Path, features: Path) -> dict[str, float]:
    """A method's time runs from its first line of the log to the next part's."""
    given = os.environ | {"PYTHONPATH": str(checkout), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    starts: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "knowe_jax", "run", "cifar100", f"--out={out}"]
        command += [f"--data={features}", "--set=data.source=embeddings"]
        command += [f"--methods={','.join(METHODS)}"]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=out, env=given, text=True, **pipes) as process:
            for line in process.stderr:
                if found := re.match(r"(\S+): session 0|Scoring", line):
                    starts[found[1] or "end"] = time.perf_counter()
    if process.returncode:
        sys.exit(f"`{' '.join(command)}` failed.")
    ends = list(starts.values())[1:]
    return {name: end - starts[name] for name, end in zip(starts, ends, strict=False)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", type=Path)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    checkouts = [Path(__file__).parents[1], *filter(None, [options.against])]
    turns = [
        [seconds_of_methods(x.resolve(), options.features.resolve()) for x in checkouts]
        for _ in range(options.turns)
    ]
    for name, parts in ({x: [x] for x in turns[0][0]} | {"all": list(turns[0][0])}).items():
        ours, *others = (
            statistics.median(sum(run[x] for x in parts) for run in side)
            for side in zip(*turns, strict=True)
        )
        print(f"{name}: {ours:.1f} s", *(f"against {x:.1f} s: {ours / x:.2f}" for x in others))


if __name__ == "__main__":
    main()
