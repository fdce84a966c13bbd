"""Time `parent-first` with 1,000 and 10,000 classes known, on 384-wide embeddings.

    python benchmarks/many_classes.py

Each parent has 100 children. Times are medians of calls of the public API, after compilation.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from knowe_jax import Classifier

DIM, CHILDREN, SHOTS = 384, 100, 5


def median_seconds(function: Callable[[], object]) -> float:
    function()
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return round(float(np.median(seconds)), 3)


def measure(known: int) -> dict[str, float]:
    random, parents = np.random.default_rng(0), known // CHILDREN
    parent = np.arange(known + 10) % parents
    centres = random.normal(size=(parents, DIM))[parent] + random.normal(size=(known + 10, DIM))

    def draw(classes: np.ndarray) -> tuple[np.ndarray, list[tuple[str, str]]]:
        labels = [(f"parent {parent[c]}", f"child {c}") for c in classes]
        return centres[classes] + random.normal(size=(len(classes), DIM)), labels

    model = Classifier.fit(*draw(np.arange(known)), head="parent-first")
    model = model.teach(*draw(np.repeat(np.arange(known), SHOTS)))
    lesson = draw(np.repeat(np.arange(known, known + 10), SHOTS))
    queries = draw(random.integers(known, size=1000))
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    return {
        "classes": known,
        "teach_ten_seconds": median_seconds(lambda: model.teach(*lesson)),
        "predict_1000_seconds": median_seconds(lambda: model.predict(queries[0])),
        "megabytes": round(size / 2**20, 1),
        "accuracy": model.evaluate(*queries).total,
    }


if __name__ == "__main__":
    print(json.dumps([measure(1000), measure(10_000)]))
