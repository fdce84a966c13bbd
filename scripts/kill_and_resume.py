"""Kill the example at random moments, resume it, and compare each run with an unbroken one.

    python scripts/kill_and_resume.py [--kills 20] [--jobs 2] [-- ARGUMENTS OF knowe run]

Each run gets `kill -9` once, at a moment drawn from the unbroken run's length, and then the same
command again. Its results, report, encoder and features must be the unbroken run's, bit for bit,
and it must take up pretraining from the last complete checkpoint. Each line also says what the run
had last saved, and how long before the kill. The exit status is 1 if any run fails.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from knowe_jax.storage.arrays import load_arrays
from knowe_jax.storage.files import digest, file_sha256

_CHECKPOINTS = "encoders/*/checkpoints/*"


def launch(arguments: list[str], out: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "knowe_jax", "run", *arguments, f"--out={out}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(arguments: list[str], out: Path) -> tuple[dict[str, str], str]:
    """Run to the end. Returns a hash of everything that the run is for, and its log."""
    run = launch(arguments, out)
    log = run.communicate()[1]
    if run.returncode:
        raise SystemExit(f"The run in {out} failed:\n{log}")
    hashes = {name: file_sha256(out / name) for name in ("results.json", "report.html")}
    for path in out.glob("encoders/*/*.safetensors"):
        arrays = load_arrays(path, 1)[0]
        hashes[str(path.relative_to(out))] = digest(*(arrays[name] for name in sorted(arrays)))
    return hashes, log


def complete(out: Path, pattern: str) -> list[Path]:
    """A checkpoint gets its number as its name only once it is whole."""
    return [path for path in out.glob(pattern) if path.name.isdigit()]


def kill(run: subprocess.Popen[str], seconds: float) -> float | None:
    """Kill a run after `seconds`. Returns the time, or `None` if it ended too soon."""
    try:
        run.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        run.kill()
        killed_at = time.time()
        run.communicate()
        return killed_at
    return None


def last_save(out: Path, killed_at: float) -> dict[str, object]:
    saves = [*out.glob("encoders/*/*.safetensors")]
    for pattern in (_CHECKPOINTS, "coarse-heads/*/*", "sessions/*/*/*"):
        saves += complete(out, pattern)
    if not saves:
        return {"last_saved": None}
    last = max(saves, key=lambda path: path.stat().st_mtime)
    return {
        "last_saved": "/".join(last.relative_to(out).parts[:3:2]),
        "seconds_since": round(killed_at - last.stat().st_mtime, 1),
    }


def promised(out: Path) -> list[str]:
    """Return what the next run must say, if it loses no saved pretraining."""
    lines = []
    for folder in {path.parents[1] for path in complete(out, _CHECKPOINTS)}:
        step = max(int(path.name) for path in complete(folder, "checkpoints/*"))
        is_done = (folder / "encoder.safetensors").exists()
        lines.append(f"trained encoder in {folder}" if is_done else f"pretraining at step {step} ")
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--within", type=float, metavar="SECONDS", help="kill this soon after the first checkpoint"
    )
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        # As many unbroken runs at once as there will be later, so that their length is the same.
        start = time.perf_counter()
        wholes = [Path(folder, f"whole-{job}") for job in range(options.jobs)]
        (expected, _), *_ = pool.map(lambda out: finish(options.arguments, out), wholes)
        length = time.perf_counter() - start

        def trial(number: int) -> bool:
            draws = random.Random(f"{options.seed}/{number}")
            seconds, killed_at = options.within or length, None
            while killed_at is None:
                out, seconds = Path(tempfile.mkdtemp(dir=folder)), draws.uniform(0, seconds)
                run = launch(options.arguments, out)
                while options.within and run.poll() is None and not complete(out, _CHECKPOINTS):
                    time.sleep(0.01)
                killed_at = kill(run, seconds)
            found, lines = last_save(out, killed_at), promised(out)
            hashes, log = finish(options.arguments, out)
            checks = {"matches": hashes == expected, "resumed": all(x in log for x in lines)}
            print(json.dumps({"killed_after": round(seconds, 1)} | found | checks), flush=True)
            return all(checks.values())

        matching = sum(pool.map(trial, range(options.kills)))
    print(json.dumps({"kills": options.kills, "matching": matching, "seconds": round(length)}))
    return int(matching < options.kills)


if __name__ == "__main__":
    sys.exit(main())
