"""Time `predict --out` in one process and on a cluster of the same cores, and measure its memory.

    python benchmarks/archives.py speed [--photos 2560] [--encoder dinov2-small] [--image-size 224]
    python benchmarks/archives.py memory [--photos 10000 100000]

Each figure is of a whole command, with its start-up. The cluster runs already, on loopback. The
photos are made-up JPEGs. Memory is measured with a tiny random encoder, which hides no growth.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import psutil
import pyarrow.parquet as pq
from PIL import Image

from knowe_jax import Classifier
from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.preprocessing import Preprocessing

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
from loopback_cluster import PRIVATE, running_cluster

FEW, CLASSES, DIFFERENT = 8, 8, 64


def write_photos(folder: Path, count: int, side: int) -> Path:
    """They lie in one folder, whose listing is the hardest to keep small."""
    random, contents = np.random.default_rng(count), []
    for _ in range(min(count, DIFFERENT)):
        noise = random.integers(0, 256, (side * 3 // 16, side // 4, 3), np.uint8)
        Image.fromarray(noise).resize((side, side * 3 // 4)).save(content := io.BytesIO(), "JPEG")
        contents.append(content.getvalue())
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:09d}.jpg").write_bytes(contents[number % len(contents)])
    return folder


def write_model(folder: Path, side: int, **options: object) -> None:
    photos = sorted(write_photos(folder / "lesson", 2 * CLASSES, side).iterdir())
    labels = [f"class {number % CLASSES}" for number in range(len(photos))]
    Classifier.new(photos, labels, **options).save(folder / "model")


@contextlib.contextmanager
def predicting(photos: Path, out: str, address: str | None) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", "knowe_jax", "predict", photos.name, "-q", "--model=model"]
    command += [f"--out={out}", *[f"--cluster={address}"] * bool(address)]
    with subprocess.Popen(
        command, cwd=photos.parent, env=os.environ | PRIVATE, stdout=subprocess.DEVNULL
    ) as run:
        yield run
    assert run.returncode == 0


def speed(folder: Path, options: argparse.Namespace) -> dict[str, object]:
    write_model(folder, 1600, encoder=options.encoder, image_size=options.image_size)
    piles = {x: write_photos(folder / str(x), x, 1600) for x in (FEW, options.photos)}

    def timed(name: str, address: str | None) -> dict[str, float]:
        seconds = []
        for count, photos in piles.items():
            start = time.perf_counter()
            with predicting(photos, f"{name}-{count}", address):
                pass
            seconds.append(time.perf_counter() - start)
        return {
            "seconds": seconds[1],
            f"seconds_for_{FEW}": seconds[0],
            "photos_a_second": options.photos / seconds[1],
            "after_start_up": (options.photos - FEW) / (seconds[1] - seconds[0]),
        }

    with predicting(piles[FEW], "warm", None):  # So that both find the compiled network.
        pass
    alone = timed("alone", None)
    with running_cluster() as (address, _):
        cluster = timed("cluster", address)
    one, other = (pq.read_table(folder / f"{x}-{options.photos}") for x in ("alone", "cluster"))
    return {
        "alone": alone,
        "cluster": cluster,
        "share_of_speed": alone["seconds"] / cluster["seconds"],
        "answers_are_equal": one.sort_by("path").equals(other.sort_by("path")),
        "rows": len(other),
    }


def memory(folder: Path, options: argparse.Namespace) -> dict[str, object]:
    """Return peaks of resident megabytes. That of the cluster is the sum of its processes'."""
    settings, shape = (
        EncoderSettings("narrow", (24,)),
        Preprocessing(16, 16, (0.5,) * 3, (0.25,) * 3),
    )
    variables = jax.jit(build_network(settings).init)(jax.random.key(0), np.zeros((1, 16, 16, 3)))
    Encoder(settings, shape, variables).save(folder / "tiny/encoder.safetensors")
    write_model(folder, 64, encoder=folder / "tiny")

    def peaks(photos: Path, out: str, address: str | None = None, head: int = 0) -> dict[str, int]:
        most = {"command": 0} | ({"cluster": 0} if head else {})
        with predicting(photos, out, address) as run:
            while run.poll() is None:
                with contextlib.suppress(psutil.Error):
                    groups = {"command": [psutil.Process(run.pid)]}
                    groups |= {"cluster": psutil.Process(head).children(True)} if head else {}
                    for name, own in groups.items():
                        now = sum(x.memory_info().rss for x in own) // 10**6
                        most[name] = max(most[name], now)
                time.sleep(0.2)
        assert len(pq.read_table(folder / out)["path"].unique()) == int(photos.name)
        return most

    results = {}
    peaks(write_photos(folder / "256", 256, 64), "warm")  # Compiling would raise the first peak.
    for count in options.photos:
        photos = write_photos(folder / str(count), count, 64)
        own = {x: peaks(photos, f"alone-{count}") for x in ("alone", "resuming")}
        with running_cluster() as (address, head):
            results[str(count)] = own | {"on_cluster": peaks(photos, f"c-{count}", address, head)}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    measures = parser.add_subparsers(required=True)
    (timing := measures.add_parser("speed")).set_defaults(measure=speed)
    timing.add_argument("--photos", type=int, default=2560)
    timing.add_argument("--encoder", default="dinov2-small")
    timing.add_argument("--image-size", type=int, default=224)
    (sizes := measures.add_parser("memory")).set_defaults(measure=memory)
    sizes.add_argument("--photos", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(options.measure(Path(folder), options), indent=1))


if __name__ == "__main__":
    main()
