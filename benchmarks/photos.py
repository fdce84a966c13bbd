"""Measure embedding against PyTorch and ONNX Runtime, and the time and memory of whole commands.

    pip install torch transformers onnxruntime onnxscript
    python benchmarks/photos.py [--encoder siglip2-base] [--only embedding]

All sides read, decode and embed the same JPEG files, in float32 at 224 px. They take turns, and
each side's best round counts. PyTorch gets its fused attention, ONNX Runtime gets PyTorch's export,
and each gets its best of three batch sizes. Times and peak memory are those of whole `knowe`
commands, with their defaults. It needs Linux or macOS.
"""

import argparse
import functools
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
# The repository and the width of each.
ENCODERS = {
    "dinov2-small": ("facebook/dinov2-small", 384),
    "siglip2-base": ("google/siglip2-base-patch16-224", 768),
}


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


def measure_commands(folder: Path, encoder: str) -> dict[str, float]:
    megabytes = {}
    for count in (20, 200):
        photo = write_photos(folder / f"photos-{count}", count, (1600, 1200))[0]
        photos, model = folder / f"photos-{count}", folder / f"model-{count}"
        peak = knowe("fit", "-q", photos, "--model", model, "--encoder", encoder)
        megabytes[f"fit_{count}_photos_megabytes"] = peak
    predict = ("predict", photo, "--model", folder / "model-200")
    megabytes["predict_megabytes"] = knowe(*predict)
    return megabytes | {
        "predict_seconds": float(np.median([seconds(knowe, *predict) for _ in range(3)])),
        "help_seconds": float(np.median([seconds(knowe, "--help") for _ in range(5)])),
    }


def baselines(folder: Path, encoder: str) -> dict[str, Callable[[list[Path], int], np.ndarray]]:
    """Return, by name, functions from photos and a batch size to features."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

    import onnxruntime
    import torch
    import transformers

    name = ENCODERS[encoder][0]
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    whole = transformers.AutoModel.from_pretrained(name, attn_implementation="sdpa")

    class Features(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tower = getattr(whole, "vision_model", whole)

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.tower(pixels).pooler_output

    model, exported = Features().eval(), folder / "encoder.onnx"
    example, any_count = (torch.zeros(2, 3, 224, 224),), ({0: torch.export.Dim.DYNAMIC},)
    torch.onnx.export(model, example, exported, dynamic_shapes=any_count, verbose=False)
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])

    @torch.inference_mode()
    def in_pytorch(pixels: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(pixels)).numpy()

    def in_onnx(pixels: np.ndarray) -> np.ndarray:
        return session.run(None, {"pixels": pixels})[0]

    def embed(forward: Callable[..., np.ndarray], paths: list[Path], size: int) -> np.ndarray:
        starts = range(0, len(paths), size)
        batches = ([Image.open(path) for path in paths[i : i + size]] for i in starts)
        inputs = (processor(batch, return_tensors="np").pixel_values for batch in batches)
        return np.concatenate([forward(pixels) for pixels in inputs])

    return {
        "pytorch": functools.partial(embed, in_pytorch),
        "onnx_runtime": functools.partial(embed, in_onnx),
    }


def measure_embedding(folder: Path, encoder: str, rounds: int) -> dict[str, float]:
    from knowe_jax import Classifier

    paths = write_photos(folder / "speed", PHOTOS, (640, 480))
    ours = Classifier.fit(np.eye(2, ENCODERS[encoder][1]), ["a", "b"], encoder=encoder)
    features, figures = ours.embed(paths), {}
    sides = {"knowe": functools.partial(ours.embed, paths)}
    for name, embed in baselines(folder, encoder).items():
        expected = embed(paths[:4], 4)
        error = np.linalg.norm(features[:4] - expected) / np.linalg.norm(expected)
        figures[f"relative_difference_to_{name}"] = float(error)
        times = {size: seconds(embed, paths[:16], size) for size in (1, 4, 16)}
        sides[name] = functools.partial(embed, paths, min(times, key=times.get))

    wall, cpu = ({name: [] for name in sides} for _ in range(2))
    for _ in range(rounds):
        for name, side in sides.items():
            start = time.process_time()
            wall[name].append(seconds(side))
            cpu[name].append(time.process_time() - start)
    for name in sides:
        figures[f"{name}_images_per_second"] = PHOTOS / min(wall[name])
        figures[f"{name}_cpu_seconds_per_image"] = min(cpu[name]) / PHOTOS
        if name != "knowe":
            figures[f"ratio_to_{name}"] = min(wall[name]) / min(wall["knowe"])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--encoder", choices=ENCODERS, default="dinov2-small")
    parser.add_argument("--only", choices=("commands", "embedding"))
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options, figures = parser.parse_args(), {}
    keep_freed_memory()  # As the `knowe` command does. The baselines run under it too.
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "embedding":  # First: a child's peak memory starts at its parent's.
            figures |= measure_commands(Path(folder), options.encoder)
        if options.only != "commands":
            figures |= measure_embedding(Path(folder), options.encoder, options.rounds)
    print(json.dumps({name: float(f"{value:.3g}") for name, value in figures.items()}))


if __name__ == "__main__":
    main()
