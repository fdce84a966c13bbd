"""A Ray cluster on this machine that reaches nothing outside it, for tests and benchmarks.

`running_cluster` starts it, as a process that prints its address and ends when its input does.
Its clients need the variables of `PRIVATE`.
"""

import argparse
import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, on any system: Ray listens on loopback alone, and seeks no other address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(),
    "AWS_EC2_METADATA_DISABLED": "true",
}


@contextlib.contextmanager
def running_cluster(*options: str) -> Iterator[tuple[str, int]]:
    """Yield its address, and the process that all of its own descend from."""
    command = [sys.executable, __file__, *options]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | PRIVATE
    ) as head:
        if not (address := head.stdout.readline().strip()):
            raise RuntimeError("The cluster did not start.")
        yield address, head.pid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    cores = parser.parse_args().cores
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        # Even with its reports off, Ray asks three clouds' metadata servers where it runs, unless
        # its home has this file. `ray start` would also report that its reports are off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        os.environ.update(PRIVATE, HOME=folder, XDG_CACHE_HOME=str(cache))
        os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (at Ray's 15, other tests starve them)

        import ray

        started = ray.init(
            "local",
            num_cpus=cores,
            num_gpus=0,
            resources={"TPU": 0},  # Were it to find one, it would ask a metadata server too.
            include_dashboard=False,
            object_store_memory=2**30,
            log_to_driver=False,
            logging_level="ERROR",
            _temp_dir=folder,
        )
        print(started.address_info["gcs_address"], flush=True)
        sys.stdin.read()
        ray.shutdown()


if __name__ == "__main__":
    main()
