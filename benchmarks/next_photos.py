"""Whether the order of `discover --next` teaches more than a random one.

    python benchmarks/next_photos.py --folders DATA/* --boxed BOXED/*

DATA is that of domains.py, and BOXED that of find.py.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import find
import numpy as np
from parts.domain_photos import Domain, Embedding, Photos
from parts.find_memory import remembering

from knowe_jax import Classifier


def of_folders(domain: Domain, random: np.random.Generator) -> list[float]:
    """A model of one photo a class gets twice as many again, out of up to 300."""
    first, pile = domain.train.drawn(1, random)
    pile, count = pile.take(random.permutation(len(pile.labels))[:300]), 2 * len(domain.classes)

    def taught(photos: Photos) -> Classifier:
        return Classifier.new(photos.features, list(photos.labels), force=True)

    def accuracy(rows: np.ndarray) -> float:
        answers = taught(first.plus(pile.take(rows))).predict(domain.test.features, top=1)
        pairs = zip(answers, domain.test.labels, strict=True)
        return 100 * np.mean([x.lineage == label for x, label in pairs])

    ours = [x.row for x in taught(first).suggest(pile.features, count)]
    return [accuracy(np.array(ours)), accuracy(np.arange(count))]


def of_boxes(domain: find.Domain, random: np.random.Generator) -> list[float]:
    """A model of one boxed photo gets three more, out of 19."""
    first, *pile = (domain.train[row] for row in random.permutation(len(domain.train)))

    def taught(photos: list[Path]) -> Classifier:
        return Classifier.new(domain.manifest([first, *photos]), force=True)

    ours = [x.path for x in taught([]).suggest(pile, 3)]
    return [find.scored(taught(x), domain, False).average_precision for x in (ours, pile[:3])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folders", type=Path, nargs="*", default=[], metavar="DOMAIN")
    parser.add_argument("--boxed", type=Path, nargs="*", default=[], metavar="DOMAIN")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument(
        "--cache", type=Path, nargs=2, default=[*map(Path, ("runs/domains", "runs/find"))]
    )
    options = parser.parse_args()
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)

    def compare(trial, domain) -> None:
        found = np.array([trial(domain, np.random.default_rng(x)) for x in range(options.draws)])
        gains = found[:, 0] - found[:, 1]
        find.row(domain.name, *found.mean(0), gains.std(ddof=1) / len(gains) ** 0.5)

    find.row("", "Suggested", "Random", "Standard error of the difference")
    embedding = Embedding("siglip2-base", None, True, options.cache[0])
    for folder in options.folders:
        compare(of_folders, Domain.load(folder, embedding, validation=False))
    with tempfile.TemporaryDirectory() as scratch, remembering(options.cache[1]):
        for folder in options.boxed:
            compare(of_boxes, find.domain_in(folder, 20, Path(scratch)))


if __name__ == "__main__":
    main()
