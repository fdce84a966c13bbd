"""Time a lesson of photos that were all taught before, and opening a model with a long history.

    python benchmarks/weekly.py [--photos 10000] [--side 1600]

The photos are made-up JPEGs, and are timed three times, as they may leave the system's cache.
"""

import argparse
import io
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
import timeit
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from knowe_jax import Classifier
from knowe_jax.classifier.embedding import embedder
from knowe_jax.classifier.state.ledger import Ledger

DIM, CLASSES = 768, 100


def teaching_again(folder: Path, count: int, side: int) -> dict[str, float]:
    """The first lesson is given made-up features, since embedding them would take half an hour."""
    random, paths = np.random.default_rng(0), []
    noise = random.integers(0, 256, (side * 3 // 16, side // 4, 3), np.uint8)
    Image.fromarray(noise).resize((side, side * 3 // 4)).save(content := io.BytesIO(), "JPEG")
    for number in range(count):
        paths.append(folder / "photos" / f"class {number % CLASSES}" / f"{number}.jpg")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        paths[-1].write_bytes(content.getvalue() + str(number).encode())
    features = iter(random.standard_normal((count, DIM), np.float32))
    with (
        mock.patch.object(
            embedder, "embed_each", lambda _, rows, *__, **___: islice(features, len(rows))
        ),
        mock.patch.object(embedder, "find_unreadable", return_value=[]),
        mock.patch.object(Ledger, "photos_in", lambda _, files: files),
    ):
        model = Classifier.new(folder / "photos", encoder="siglip2-base")
    model.save(folder / "model")
    os.sync()  # Or the disk would still be busy with writing them.
    command = [sys.executable, "-m", "knowe_jax.main", "teach", "photos", "--model=model"]
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        seconds.append(time.perf_counter() - start)
        assert f"{count:,} photos already taught" in done.stdout, done.stdout
    return {
        "gigabytes": count * len(content.getvalue()) / 1e9,
        "teach_again_seconds": min(seconds),
        "slowest_seconds": max(seconds),
    }


def long_history(folder: Path) -> dict[str, float]:
    random = np.random.default_rng(0)
    model = Classifier.new(random.normal(size=(10 * CLASSES, DIM)), np.arange(1000) % CLASSES)
    model.save(folder / "0")
    for number in range(100):
        model = model.teach(random.normal(size=(5, DIM)), [number] * 5)
    model.save(folder / "100")
    figures = {}
    for name in ("0", "100"):
        seconds = timeit.repeat(
            lambda name=name: Classifier.load(folder / name), number=1, repeat=20
        )
        size = sum(path.stat().st_size for path in (folder / name).rglob("*"))
        figures |= {f"open_{name}_ms": 1e3 * min(seconds), f"megabytes_{name}": size / 1e6}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--side", type=int, default=1600, help="the photos' width")
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        figures = teaching_again(Path(scratch), options.photos, options.side)
        figures |= long_history(Path(scratch))
    print(json.dumps({name: float(f"{value:.3g}") for name, value in figures.items()}))


if __name__ == "__main__":
    main()
