"""How well and how fast `find` finds what was boxed, in several domains.

    python benchmarks/find.py DATA --release FOLDER     # The tables of docs/using/find.md
    python benchmarks/find.py DATA --choose             # The constants, with one domain left out

DATA has a folder for each domain, with `train/` and `test/`, each with photos and `boxes.csv`.
FOLDER is a checkout of release 0.4.0, whose time is taken in turns with ours.
"""

import argparse
import collections
import csv
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np

from knowe_jax.runtime.allocator import keep_freed_memory

keep_freed_memory()  # As the command does.

from parts.find_choosing import left_out_gains, validated  # noqa: E402
from parts.find_memory import remembering  # noqa: E402

from knowe_jax import Classifier  # noqa: E402
from knowe_jax.classifier.answers.asking import Question  # noqa: E402
from knowe_jax.classifier.answers.objects.finding import finder_of  # noqa: E402
from knowe_jax.classifier.answers.objects.found import ObjectScores  # noqa: E402
from knowe_jax.classifier.answers.objects.scoring import object_scores  # noqa: E402
from knowe_jax.classifier.embedding.batch import Batch  # noqa: E402
from knowe_jax.classifier.lessons.objects import boxes  # noqa: E402
from knowe_jax.classifier.lessons.plan import planned  # noqa: E402
from knowe_jax.classifier.state.scenes import NO_ZOOM  # noqa: E402

POOL = 20  # The training photos that lessons are drawn from.


@dataclass(frozen=True)
class Domain:
    """`rows` has the lines of `boxes.csv` for each photo of either split."""

    name: str
    train: list[Path]
    test: list[Path]
    rows: dict[Path, list[list[str]]]
    scratch: Path

    def manifest(self, photos: Sequence[Path]) -> Path:
        with (path := self.scratch / "boxes.csv").open("w", newline="") as file:
            lines = ([photo, *row] for photo in photos for row in self.rows[photo])
            csv.writer(file).writerows(
                [["path", "label", "left", "top", "right", "bottom"], *lines]
            )
        return path

    def lessons(self, count: int, draws: int) -> list[list[Path]]:
        """No two share a photo."""
        return [self.train[x : x + count] for x in range(0, POOL, count)][:draws]


def domain_in(folder: Path, tested: int, scratch: Path) -> Domain:
    rows, splits = collections.defaultdict(list), []
    for split in (folder.absolute() / "train", folder.absolute() / "test"):
        with (split / "boxes.csv").open() as file:
            for name, *row in [*csv.reader(file)][1:]:
                rows[split / name].append(row)
        own = sorted(photo for photo in rows if photo.parent == split)
        splits.append([own[row] for row in np.random.default_rng(0).permutation(len(own))])
    return Domain(folder.name, splits[0][:POOL], splits[1][:tested], rows, scratch)


def scored(model: Classifier, domain: Domain, is_named: bool) -> ObjectScores:
    """As `evaluate`, without the time that goes into crops which no figure here needs."""
    finder = finder_of(question := Question.of(model._contents), model._embedder)
    if not is_named or len(model.photo_counts) == 1:
        (anything,) = question.scores([np.ones(model._contents.dim, np.float32)])
        finder = replace(finder, by_crops=lambda crops: [anything for _ in crops])
    samples = planned(None, domain.manifest(domain.test), None, force=True).samples
    return object_scores(finder, [*Batch.of(samples, model._state).boxed.values()])


def accuracy(domain: Domain, count: int, draws: int) -> list[float | str]:
    """Only the first lesson's objects are named."""
    figures, named, recipes = [], 0.0, []
    for number, photos in enumerate(domain.lessons(count, draws)):
        model = Classifier.new(domain.manifest(photos), force=True)
        ours, finder = scored(model, domain, is_named=not number), model._contents.finder
        with mock.patch.object(boxes, "_zoom", return_value=NO_ZOOM):
            theirs = scored(Classifier.new(domain.manifest(photos), force=True), domain, False)
        own = finder.estimate.recall if finder.estimate else np.nan
        ours_and_own = ours.average_precision, ours.f1, ours.recall, own, abs(own - ours.recall)
        figures.append((*ours_and_own, theirs.average_precision, theirs.f1))
        named, (zoom, proposes) = named if number else ours.f1_with_class, finder.choice.recipe
        recipes.append(f"{zoom}{'p' * proposes}{'n' * (finder.patch_head is not None)}")
    return [*np.mean(figures, 0), named, " ".join(recipes)]


def times(domains: list[Domain], options: argparse.Namespace) -> Iterator[tuple[float, float]]:
    """Yield our seconds for a photo and the release's, after five boxed ones."""
    command = [sys.executable, Path(__file__).parent / "parts/find_peer.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(options.release)}
    with subprocess.Popen(command, env=environment, **pipes) as peer:

        def theirs(given: object) -> float:
            print(json.dumps(given, default=str), file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        for domain in domains:
            lesson, photos = domain.manifest(domain.train[:5]), domain.test[: options.timed]
            with remembering(options.cache):
                model = Classifier.new(lesson, force=True)
            # The first photo pays for loading and compiling.
            theirs(lesson), theirs(domain.test[-1:]), model.find(domain.test[-1:])
            start = time.perf_counter()
            model.find(photos)
            yield (time.perf_counter() - start) / len(photos), theirs(photos) / len(photos)
        peer.stdin.close()


def row(*cells: float | str) -> None:
    shown = (x if isinstance(x, str) else "" if np.isnan(x) else f"{x:.1f}" for x in cells)
    print("|", " | ".join(shown), "|", flush=True)


def tables(domains: list[Domain], options: argparse.Namespace) -> None:
    for count in options.photos:
        print(f"\nFrom {count}. A recipe is a zoom, p for proposals and n for naming by patches.")
        ours = "AP", "F1", "Recall", "Its own figure", "Off by"
        row("", *ours, "AP, format 4", "F1, format 4", "F1 with the class", "Recipes")
        found = []
        for domain in domains:
            with remembering(options.cache):
                found.append(accuracy(domain, count, options.draws))
            row(domain.name, *found[-1])
        row("Mean", *np.mean([x[:-1] for x in found], 0), "")
    if options.release:
        row("", "Seconds for a photo", "The release's", "Times as fast")
        gains = []
        for domain, (our_time, their_time) in zip(domains, times(domains, options), strict=True):
            gains.append(their_time / our_time)
            row(domain.name, our_time, their_time, f"{gains[-1]:.2f}")
        row("Geometric mean", "", "", f"{np.exp(np.mean(np.log(gains))):.2f}")


def choose(domains: list[Domain], options: argparse.Namespace) -> None:
    """Lessons of five photos are tried on other training photos, and never on the test's."""
    found = []
    for domain in domains:
        lessons, own = domain.lessons(5, options.draws), []
        for lesson, asked in zip(lessons, lessons[1:] + lessons[:1], strict=True):
            with remembering(options.cache):
                model = Classifier.new(domain.manifest(lesson), force=True)
                boxes = {x: np.array(domain.rows[x])[:, 1:].astype(float) for x in asked}
                own.append(validated(model._contents.finder, boxes))
        found.append(np.mean(own, 0))
    row("The factor that the others prefer: its gain in AP", *(x.name for x in domains), "Mean")
    for cells in left_out_gains(np.array(found)):
        row(*cells)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--domains", nargs="+", help="by default, every folder in DATA")
    parser.add_argument("--release", type=Path, metavar="FOLDER")
    parser.add_argument("--photos", type=int, nargs="*", default=[1, 5, 20], help="of a lesson")
    parser.add_argument("--draws", type=int, default=4, help="at most")
    parser.add_argument("--tested", type=int, default=20, help="photos of each domain")
    parser.add_argument("--timed", type=int, default=4, help="photos of each domain")
    parser.add_argument("--cache", type=Path, default=Path("runs/find"), help="of features")
    parser.add_argument("--choose", action="store_true")
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)  # Not the lessons' warnings.
    names = options.domains or sorted(path.name for path in options.data.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        domains = [domain_in(options.data / x, options.tested, Path(scratch)) for x in names]
        (choose if options.choose else tables)(domains, options)


if __name__ == "__main__":
    main()
