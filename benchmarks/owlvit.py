"""OWL-ViT beside PyTorch's: its speed, and how far its outputs differ.

python benchmarks/owlvit.py PHOTO PYTHON     # PYTHON has `transformers`
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does.

from knowe_jax.encoders.owlvit.detector import published  # noqa: E402

TURNS = 15


def speed(image: Image.Image, python: str, folder: Path) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    detector, files = published(), [folder / "pixels.npy", folder / "peer.npz"]
    np.save(files[0], pixels := detector.prepare(image))
    command, turns = [python, Path(__file__).parent / "parts/torch_owlvit.py", *files], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as peer:
        seen, _ = detector.look(pixels), peer.stdout.readline()
        for _ in range(TURNS):
            start = time.perf_counter()
            detector.look(pixels)
            ours = time.perf_counter() - start
            print(file=peer.stdin, flush=True)
            turns.append((ours, float(peer.stdout.readline())))
            time.sleep(0.3)  # Its threads spin a while.
    ours, theirs = np.median(turns, 0)
    print(f"Its speed against PyTorch's: {theirs / ours:.2f}, at {ours:.2f} s")
    expected, text = np.load(files[1]), detector.read(["a photo of a chess piece"])[0]
    centres, halves = expected["boxes"][:, :2], expected["boxes"][:, 2:] / 2
    boxes = np.abs(seen.boxes - np.c_[centres - halves, centres + halves]).max()
    logits = np.abs((seen.vectors @ text + seen.shifts) * seen.scales - expected["logits"]).max()
    print(f"Its largest difference in a box: {boxes:.0e}; in a logit: {logits:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("python")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        speed(Image.open(options.photo).convert("RGB"), options.python, Path(folder))


if __name__ == "__main__":
    main()
