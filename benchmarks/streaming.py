"""Measure the streaming loader at 224 px: images a second, and peak memory at ten times the files.

    python benchmarks/streaming.py [--files 2040] [--processes N]

It makes up a living17 tree of JPEG files of ImageNet's usual size, 500×375 and about 110 kB, and
reads one epoch of batches of 256, two crops of each image, in a new process for each size of tree.
The files are links to 68 distinct ones, so the disk's own speed is not part of the figure.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.sources.breeds import breeds_classes, load_breeds
from knowe_jax.data.streaming import Stream


def write_tree(root: Path, files: int) -> None:
    random, ids = np.random.default_rng(0), breeds_classes("living17")[1]
    for wnid in ids:
        first = root / "val" / wnid / "0.JPEG"
        for split in ("train", "val"):
            (root / split / wnid).mkdir(parents=True)
        pixels = random.integers(0, 256, (120, 160, 3), np.uint8)
        Image.fromarray(pixels).resize((500, 375)).save(first, quality=90)
        for number in range(files // len(ids)):
            (root / "train" / wnid / f"{number}.JPEG").hardlink_to(first)


def read_an_epoch(root: Path, processes: int) -> dict[str, float]:
    train = load_breeds(DataSettings(source="living17", path=str(root))).train
    stream = Stream(train.inputs.rows, train.labels, size=256, side=224, min_area=0.2, seed=0)
    with stream.batches(0, stream.steps_per_epoch, processes) as batches:
        start = time.perf_counter()
        images = sum(len(labels) for _, labels in batches)
        seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "files": len(train.labels),
        "images_per_second": round(images / seconds),
        "peak_megabytes": round(peak / (2**20 if sys.platform == "darwin" else 2**10)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=2040)
    parser.add_argument("--processes", type=int, default=0)
    options = parser.parse_args()
    for files in (options.files, 10 * options.files):
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
        ):
            write_tree(Path(folder), files)
            measured = fresh.submit(read_an_epoch, Path(folder), options.processes).result()
        print(json.dumps(measured), flush=True)


if __name__ == "__main__":
    main()
