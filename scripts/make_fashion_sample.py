"""Make the example's data from the four official Fashion-MNIST files.

    apt-get install dataset-fashion-mnist
    python scripts/make_fashion_sample.py /usr/share/datasets/fashion-mnist \
        knowe_jax/data/sources/fashion_sample/sample.npz

It keeps the first 500 training and 100 test images of each class, unchanged.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np

SPLITS = {"train": ("train", 500), "test": ("t10k", 100)}


def read_idx(path: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the Fashion-MNIST sample.")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    arrays = {}
    for split, (prefix, per_class) in SPLITS.items():
        images = read_idx(arguments.source / f"{prefix}-images-idx3-ubyte.gz", 16)
        labels = read_idx(arguments.source / f"{prefix}-labels-idx1-ubyte.gz", 8)
        rows = np.concatenate([np.flatnonzero(labels == label)[:per_class] for label in range(10)])
        arrays[f"{split}_images"] = images.reshape(-1, 28, 28)[rows]
        arrays[f"{split}_labels"] = labels[rows]
    np.savez_compressed(arguments.target, **arrays)


if __name__ == "__main__":
    main()
