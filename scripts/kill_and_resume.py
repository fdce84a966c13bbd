"""Kill the example at random moments, resume it, and compare each run with an unbroken one.

    python scripts/kill_and_resume.py [--kills 20] [--jobs 2] [-- ARGUMENTS OF knowe run]

Each run gets `kill -9` once, at a moment drawn from the unbroken run's length, and then the same
command again. Its results, encoder and features must be the unbroken run's, bit for bit. Each line
also says how long before the kill the run had last saved anything. The exit status is 1 if any
differs.
"""

import argparse
import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from knowe_jax.storage import digest, file_sha256, load_arrays


def launch(arguments: list[str], out: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "knowe_jax", "run", *arguments, f"--out={out}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(arguments: list[str], out: Path) -> dict[str, str]:
    """Run to the end, and return a hash of everything that the run is for."""
    run = launch(arguments, out)
    errors = run.communicate()[1]
    if run.returncode:
        raise SystemExit(f"The run in {out} failed:\n{errors}")
    hashes = {name: file_sha256(out / name) for name in ("results.json", "report.html")}
    for path in out.glob("encoders/*/*.safetensors"):
        arrays = load_arrays(path, 1)[0]
        hashes[path.name] = digest(*(arrays[name] for name in sorted(arrays)))
    return hashes


def kill(arguments: list[str], out: Path, seconds: float) -> dict[str, object] | None:
    """Kill a run after `seconds`. Returns what it had saved, or `None` if it ended too soon."""
    run = launch(arguments, out)
    with contextlib.suppress(subprocess.TimeoutExpired):
        run.communicate(timeout=seconds)
        return None
    run.kill()
    killed_at = time.time()
    run.communicate()
    saves = [*out.rglob("_CHECKPOINT_METADATA"), *out.rglob("*.safetensors")]
    if not saves:
        return {"killed_after": round(seconds, 1), "last_saved": None}
    last = max(saves, key=lambda path: path.stat().st_mtime)
    return {
        "killed_after": round(seconds, 1),
        "last_saved": "/".join(last.relative_to(out).parts[:3:2]),
        "seconds_since": round(killed_at - last.stat().st_mtime, 1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        # As many unbroken runs at once as there will be later, so that their length is the same.
        start = time.perf_counter()
        wholes = [Path(folder, f"whole-{job}") for job in range(options.jobs)]
        expected, *_ = pool.map(lambda out: finish(options.arguments, out), wholes)
        length = time.perf_counter() - start

        def trial(number: int) -> bool:
            draws, limit, killed = random.Random(f"{options.seed}/{number}"), length, None
            while killed is None:
                out, limit = Path(tempfile.mkdtemp(dir=folder)), draws.uniform(0, limit)
                killed = kill(options.arguments, out, limit)
            matches = finish(options.arguments, out) == expected
            print(json.dumps(killed | {"matches": matches}), flush=True)
            return matches

        matching = sum(pool.map(trial, range(options.kills)))
    print(json.dumps({"kills": options.kills, "matching": matching, "seconds": round(length)}))
    return int(matching < options.kills)


if __name__ == "__main__":
    sys.exit(main())
