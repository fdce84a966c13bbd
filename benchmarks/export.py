"""The size, accuracy and speed of exported models, in float32 and with `--int8`.

    python benchmarks/export.py DATA/groceries siglip2-base dinov2-small resnet18

Each model is made from the training photos of one folder of `domains.py`, and its two graphs are
run on the test photos.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from parts.domain_photos import Domain, Embedding, photos_below

from knowe_jax import Classifier
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.embed import prepared
from knowe_jax.export.sessions import open_session

_BATCH = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder with train/ and test/")
    parser.add_argument("encoders", nargs="+")
    parser.add_argument("--cache", type=Path, default=Path("runs/domains"), help="of features")
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    print("| Encoder | Run by | File | Export | Right | Same | Largest difference | Speed | Wait |")
    print("|---" * 9 + "|")
    for name in options.encoders:
        embedding = Embedding(name, None, True, options.cache)
        measure(Domain.load(options.data, embedding, validation=False), options.data)


def measure(domain: Domain, folder: Path) -> None:
    name, train, asked = domain.encoder, domain.train, domain.test
    # A model that is made from a photo has the view that the features were made with.
    model = Classifier.new(photos_below(folder / "train")[:1], ["any"], encoder=name)
    model = model.teach(train.features, list(train.labels), force=True).forget("any")
    pixels = prepared(model._contents.encoder, photos_below(folder / "test"), open_picture)

    classes = sorted(model.photo_counts)
    truth = np.array([classes.index(label) for label in asked.labels])
    wanted = np.zeros((len(truth), len(classes)))
    for row, answer in zip(wanted, model.predict(asked.features, top=len(classes)), strict=True):
        row[[classes.index(x.lineage) for x in answer.top]] = [x.confidence for x in answer.top]
    photo = photos_below(folder / "test")[0]
    with tempfile.TemporaryDirectory() as scratch:
        model.save(scratch)
        of_folder, right = one_answer(photo, scratch), np.mean(wanted.argmax(1) == truth)
    print(f"| {name} | JAX | | | {right:.2%} | | | | {of_folder:.2f} s |", flush=True)

    speeds = []
    for int8 in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            path, start = Path(folder) / "model.onnx", time.perf_counter()
            model.export(path, int8=int8)
            seconds, size = time.perf_counter() - start, path.stat().st_size
            (found, speed), wait = run(path, pixels, classes), one_answer(photo, path)
        speeds.append(speed)
        cells = [
            name,
            "ONNX, int8" if int8 else "ONNX",
            f"{size / 1e6:.1f} MB",
            f"{seconds:.0f} s",
            f"{np.mean(found.argmax(1) == truth):.2%}",
            f"{np.mean(found.argmax(1) == wanted.argmax(1)):.2%}",
            f"{np.abs(found - wanted).max():.1e}",
            f"{speed:.1f} photos/s, {speed / speeds[0]:.2f} of the float file's",
            f"{wait:.2f} s, {wait / of_folder:.2f} of the folder's",
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


def one_answer(photo: Path, model: Path | str) -> float:
    """Return the median seconds of a new process, after one that fills the caches."""
    command, seconds = [sys.executable, "-m", "knowe_jax", "predict", photo, "--model", model], []
    for _ in range(4):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))


def run(path: Path, pixels: np.ndarray, classes: list[tuple[str, ...]]) -> tuple[np.ndarray, float]:
    """Return the probabilities [n, classes], and the photos a second."""
    session = open_session(path)
    stored = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert list(map(tuple, stored)) == classes
    batches, start = np.split(pixels, range(_BATCH, len(pixels), _BATCH)), time.perf_counter()
    found = np.concatenate([session.run(None, {"pixels": batch})[0] for batch in batches])
    return found, len(pixels) / (time.perf_counter() - start)


if __name__ == "__main__":
    main()
