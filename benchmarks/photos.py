"""Measure embedding against PyTorch, the wait for one prediction, and memory against photo count.

    pip install torch transformers
    python benchmarks/photos.py

Both sides read, decode and embed the same JPEG files with DINOv2-small, in float32 at 224 px. They
take turns, and each side's best round counts. PyTorch gets its fused attention and its best of
three batch sizes. Times and peak memory are those of whole `knowe` commands, with their defaults.
It needs Linux or macOS.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from knowe_jax.runtime.allocator import keep_freed_memory

PHOTOS = 32
ROUNDS = 4


def write_photos(root: Path, count: int, size: tuple[int, int]) -> list[Path]:
    random = np.random.default_rng(0)
    paths = [root / f"class-{number % 4}" / f"{number}.jpg" for number in range(count)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (24, 32, 3), np.uint8)).resize(size).save(path)
    return paths


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def knowe(*arguments: object) -> float:
    """Run a command and return its peak memory in megabytes."""
    command = [sys.executable, "-m", "knowe_jax.main", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure_commands(folder: Path) -> dict[str, float]:
    megabytes = {}
    for count in (20, 200):
        photo = write_photos(folder / f"photos-{count}", count, (1600, 1200))[0]
        peak = knowe("fit", "-q", folder / f"photos-{count}", "--model", folder / f"model-{count}")
        megabytes[f"fit_{count}_photos_megabytes"] = peak
    predict = ("predict", photo, "--model", folder / "model-200")
    knowe(*predict)
    return megabytes | {
        "predict_seconds": float(np.median([seconds(knowe, *predict) for _ in range(3)])),
        "help_seconds": float(np.median([seconds(knowe, "--help") for _ in range(5)])),
    }


def measure_embedding(folder: Path) -> dict[str, float]:
    import torch
    import transformers

    from knowe_jax import Classifier

    paths = write_photos(folder / "speed", PHOTOS, (640, 480))
    ours = Classifier.fit(np.eye(2, 384), ["a", "b"], encoder="dinov2-small")
    name = "facebook/dinov2-small"
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    model = transformers.AutoModel.from_pretrained(name, attn_implementation="sdpa").eval()

    @torch.inference_mode()
    def theirs(size: int) -> np.ndarray:
        batches = ([Image.open(p) for p in paths[i : i + size]] for i in range(0, PHOTOS, size))
        outputs = [model(**processor(b, return_tensors="pt")).pooler_output for b in batches]
        return torch.cat(outputs).numpy()

    expected = theirs(8)
    error = np.linalg.norm(ours.embed(paths) - expected) / np.linalg.norm(expected)
    size = min((1, 4, 16), key=lambda size: seconds(theirs, size))
    rounds = [(seconds(ours.embed, paths), seconds(theirs, size)) for _ in range(ROUNDS)]
    speed, baseline = PHOTOS / np.min(rounds, axis=0)
    return {
        "images_per_second": speed,
        "baseline_images_per_second": baseline,
        "ratio": speed / baseline,
        "relative_difference": float(error),
    }


def main() -> None:
    keep_freed_memory()  # As the `knowe` command does. PyTorch runs under it too.
    with tempfile.TemporaryDirectory() as folder:
        # Commands first: a child's peak memory starts at its parent's.
        figures = measure_commands(Path(folder)) | measure_embedding(Path(folder))
    print(json.dumps({name: float(f"{value:.3g}") for name, value in figures.items()}))


if __name__ == "__main__":
    main()
