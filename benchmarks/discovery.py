"""The time and memory of `discover`, on made-up embeddings. `domains.py` has its accuracy."""

import argparse
import resource
import time

import numpy as np

from knowe_jax import Classifier


def main() -> None:
    parser = argparse.ArgumentParser(description="Time discover on made-up embeddings.")
    parser.add_argument("--photos", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=1000, help="of which half are taught")
    parser.add_argument("--dim", type=int, default=768)
    options, random = parser.parse_args(), np.random.default_rng(0)
    centres = random.standard_normal((options.classes, options.dim), np.float32)

    def embeddings(labels: np.ndarray) -> np.ndarray:
        rows = random.standard_normal((len(labels), options.dim), np.float32)
        for row, label in zip(rows, labels, strict=True):
            row += centres[label]
        return rows

    taught = np.arange(options.classes // 2).repeat(5)
    model = Classifier.new(embeddings(taught), list(map(str, taught)))
    truth = random.integers(options.classes, size=options.photos)
    pool, start = embeddings(truth), time.perf_counter()
    groups = model.discover(pool).groups
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    things = {int(np.bincount(truth[list(group.rows)]).argmax()) for group in groups}
    print(
        f"{len(groups)} groups of {len(things)} things, in {seconds:.0f} s and {peak / 1e3:.0f} MB"
    )


if __name__ == "__main__":
    main()
