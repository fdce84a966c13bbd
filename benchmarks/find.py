"""How well, how fast and in how much memory `find` finds objects.

    python benchmarks/find.py BOARDS [--torch PYTHON]     # The table of docs/using/find.md
    python benchmarks/find.py BOARDS --domains DATA       # Training boards and composed scenes

BOARDS has `train/` and `test/`, each with photos and `boxes.csv`. PYTHON has `transformers`.
DATA is that of `domains.py`. With it, no test board is used.
"""

import argparse
import collections
import contextlib
import csv
import functools
import hashlib
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from parts.find_scenes import CUT_OUTS, compose
from PIL import Image

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does.

from knowe_jax.classifier.embedding.proposals import propose, scene_sums  # noqa: E402

from knowe_jax import Classifier  # noqa: E402
from knowe_jax.classifier.state import scenes as ledger  # noqa: E402
from knowe_jax.detection import metrics, selection  # noqa: E402
from knowe_jax.encoders.owlvit.detector import Detector, published  # noqa: E402
from knowe_jax.encoders.owlvit.network import Outputs  # noqa: E402
from knowe_jax.taxonomy import Label  # noqa: E402

Scene = tuple[Image.Image, np.ndarray]
Rows = Iterator[tuple[str, str]]

DRAWS, TURNS = 10, 15


class Remembering:
    """The detector, but it looks at each picture once."""

    def __init__(self, detector: Detector) -> None:
        self.prepare, self._look, self._seen = detector.prepare, detector.look, {}

    def look(self, pixels: np.ndarray) -> Outputs:
        if (key := hashlib.sha256(pixels.tobytes()).digest()) not in self._seen:
            self._seen[key] = self._look(pixels)
        return self._seen[key]


@functools.cache
def remembering() -> Remembering:
    return Remembering(published())


def with_memory() -> contextlib.AbstractContextManager:
    return mock.patch("knowe_jax.encoders.owlvit.detector.published", remembering)


def scenes_in(folder: Path) -> list[Scene]:
    boxes = collections.defaultdict(list)
    with (folder / "boxes.csv").open() as file:
        for row in csv.DictReader(file):
            boxes[row["path"]].append([int(row[x]) for x in ("left", "top", "right", "bottom")])
    return [(Image.open(folder / x).convert("RGB"), np.array(y)) for x, y in boxes.items()]


def mosaic(scenes: list[Scene], side: int) -> Scene:
    (width, height), boxes = scenes[0][0].size, []
    whole = Image.new("RGB", (side * width, side * height))
    for place, (image, own) in enumerate(scenes[: side**2]):
        corner = place % side * width, place // side * height
        whole.paste(image, corner)
        boxes.append(own + np.tile(corner, 2))
    return whole, np.concatenate(boxes)


def taught(
    scenes: list[Scene], random: np.random.Generator, share: float = 1
) -> selection.Selector:
    """Learn what an object is, from a `share` of each scene's boxes."""
    known = ledger.Scenes()
    for number, (image, boxes) in enumerate(scenes):
        boxes = random.permutation(boxes)[: max(round(share * len(boxes)), 1)].tolist()
        own = ledger.Scene(0, image.size, tuple(ledger.TaughtBox(x, Label("any")) for x in boxes))
        with with_memory():
            known = known.plus(replace(scene_sums(image, own, 1), photos={number: own}))
    return selection.ByBoxes(known.total, known.relative_corners())


def measured(selector: selection.Selector, scenes: list[Scene]) -> np.ndarray:
    """Return the average precision and the F1, in percent."""
    with with_memory():
        found = [(selector.detect(functools.partial(propose, x), x.size), y) for x, y in scenes]
    is_hit = np.concatenate([metrics.true_positives(x.boxes, boxes) for x, boxes in found])
    is_found = np.concatenate([x.scores >= x.threshold for x, _ in found])
    scores, wanted = np.concatenate([x.scores for x, _ in found]), sum(len(x) for _, x in scenes)
    f1 = 2 * is_hit[is_found].sum() / (is_found.sum() + wanted)
    return 100 * np.array([metrics.average_precision(scores, is_hit, wanted), f1])


def objects(train: list[Scene], test: list[Scene], words: str, draws: int) -> Rows:
    for count, share, title in ((1, 1, "one photo"), (5, 1, "five"), (5, 0.3, "five, 30% boxed")):
        figures = []
        for random in map(np.random.default_rng, range(draws)):
            lesson = [train[row] for row in random.permutation(len(train))[:count]]
            figures.append(measured(taught(lesson, random, share), test))
        yield f"AP / F1 of objects, from {title}", "{:.1f} / {:.1f}".format(*np.mean(figures, 0))
    by_words = selection.ByWords(published().read([f"a photo of a {words}"]))
    yield f'F1 from the words "{words}"', f"{measured(by_words, test)[1]:.1f}"


def crowded(train: list[Scene], test: list[Scene]) -> Rows:
    selector, scene = taught(train[:5], np.random.default_rng(0)), mosaic(test, 4)
    tiled = measured(selector, [scene])[1]
    with mock.patch.object(selection, "tile_side", return_value=0):
        whole = measured(selector, [scene])[1]
    title = f"F1 on 16 boards as one photo of {len(scene[1])} pieces: tiled / in one pass"
    yield title, f"{tiled:.1f} / {whole:.1f}"


def classes(boards: Path, folder: Path) -> Rows:
    model = Classifier.new(boards / "train/boxes.csv")
    model.save(folder / "model")
    scores = model.evaluate(boards / "test/boxes.csv").objects
    yield "AP / F1 of objects, from all", f"{scores.average_precision:.1f} / {scores.f1:.1f}"
    yield "F1 with the right class, from all", f"{scores.f1_with_class:.1f}"


def speed(image: Image.Image, python: str, folder: Path) -> Rows:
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
    yield "The network's speed against PyTorch's", f"{theirs / ours:.2f}, at {ours:.2f} s"
    expected, text = np.load(files[1]), detector.read(["a photo of a chess piece"])[0]
    centres, halves = expected["boxes"][:, :2], expected["boxes"][:, 2:] / 2
    boxes = np.abs(seen.boxes - np.c_[centres - halves, centres + halves]).max()
    logits = np.abs((seen.vectors @ text + seen.shifts) * seen.scales - expected["logits"]).max()
    yield "Its largest difference in a box / in a logit", f"{boxes:.0e} / {logits:.0e}"


def memory(scenes: list[Scene], folder: Path, count: int) -> Rows:
    (folder / "large").mkdir()
    for number in range(count):
        scenes[number % len(scenes)][0].resize((4000, 3000)).save(folder / f"large/{number}.jpg")
    command = [sys.executable, "-m", "knowe_jax", "find", "large", "--model=model", "--counts"]
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--quiet"], cwd=folder, stdout=subprocess.DEVNULL)
    most = 0
    while process.poll() is None:  # A child's own peak would include its parent's.
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        most = max([most, *(int(x.split()[1]) for x in lines if x.startswith("VmHWM"))])
        time.sleep(0.2)
    assert not process.returncode
    each = (time.perf_counter() - start) / count
    title = f"Peak memory, for {count} photos of 12 million pixels"
    yield title, f"{most * 1024 / 1e9:.2f} GB, at {each:.1f} s each"


def tables(options: argparse.Namespace, folder: Path) -> Rows:
    train = scenes_in(options.boards / "train")
    if options.domains:
        compose(options.domains, folder)
        yield from objects(train[:20], train[20:], "chess piece", 3)
        yield from crowded(train[:20], train[20:])
        for name, (_, _, words) in CUT_OUTS.items():
            scenes = scenes_in(folder / name)
            yield from ((f"{name}: {x}", y) for x, y in objects(scenes[:8], scenes[8:], words, 3))
        return
    test = scenes_in(options.boards / "test")
    if options.torch:
        yield from speed(test[0][0], options.torch, folder)
    yield from objects(train, test, "chess piece", DRAWS)
    yield from crowded(train, test)
    yield from classes(options.boards, folder)
    yield from memory(test, folder, options.large)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("boards", type=Path)
    parser.add_argument("--domains", type=Path, metavar="DATA")
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--large", type=int, default=100, help="photos, for the peak of memory")
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    print(f"| On {os.cpu_count()} cores | |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, figure in tables(options, Path(folder)):
            print(f"| {title} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
