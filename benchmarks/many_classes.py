"""Time and size of a model with 1,000 and 10,000 classes, and the memory of large jobs.

    python benchmarks/many_classes.py [HEAD]
    python benchmarks/many_classes.py discover

Embeddings are 384 wide, and each parent has 100 children. Times are medians of calls of the public
API, after compilation.
"""

import json
import logging
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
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


def megabytes(model: Classifier) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return round(sum(path.stat().st_size for path in Path(folder).rglob("*.*")) / 2**20, 1)


def measure(head: str, known: int) -> dict[str, float]:
    random, parents = np.random.default_rng(0), known // CHILDREN
    parent = np.arange(known + 100) % parents
    centres = random.normal(size=(parents, DIM))[parent] + random.normal(size=(known + 100, DIM))

    def draw(classes: np.ndarray) -> tuple[np.ndarray, list[tuple[str, str]]]:
        labels = [(f"parent {parent[c]}", f"child {c}") for c in classes]
        return centres[classes] + random.normal(size=(len(classes), DIM)), labels

    model = Classifier.fit(*draw(np.arange(known)), head=head)
    model = later = model.teach(*draw(np.repeat(np.arange(known), SHOTS)))
    lessons = [draw(np.repeat(ten, SHOTS)) for ten in known + np.arange(100).reshape(10, 10)]
    for lesson in lessons:
        later = later.teach(*lesson)
    queries = draw(random.integers(known, size=1000))
    return {
        "classes": known,
        "teach_ten_seconds": median_seconds(lambda: model.teach(*lessons[0])),
        "and_answer_seconds": median_seconds(lambda: model.teach(*lessons[0]).predict(centres[0])),
        "predict_1000_seconds": median_seconds(lambda: model.predict(queries[0])),
        "megabytes": megabytes(model),
        "after_ten_lessons": megabytes(later),
        "accuracy": model.evaluate(*queries).total,
    }


def large_lesson(classes: int, rows: int = 500_000) -> dict[str, float]:
    """The peak is what Python and NumPy allocate beyond the input. Tracing that slows it."""
    random, labels = np.random.default_rng(0), np.arange(rows) % classes
    features = random.standard_normal((rows, DIM), np.float32)
    for number, centre in enumerate(random.normal(size=(classes, DIM))):
        features[number::classes] += centre
    start = time.perf_counter()
    Classifier.new(features, labels)
    seconds = round(time.perf_counter() - start, 1)
    tracemalloc.start()
    Classifier.new(features, labels)
    peak = round(tracemalloc.get_traced_memory()[1] / 2**20)
    tracemalloc.stop()
    return {"rows": rows, "classes": classes, "seconds": seconds, "peak_megabytes": peak}


def large_export(classes: int = 50_000, dim: int = 768) -> dict[str, float]:
    """The peak is that of a process that loads the model and exports it."""
    random, labels = np.random.default_rng(0), np.arange(classes).repeat(2)
    features = random.standard_normal((classes, dim), np.float32)[labels]
    features += random.standard_normal(features.shape, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        Classifier.new(features, [(f"{x // CHILDREN}", f"{x}") for x in labels]).save(folder)
        del features
        # A child starts with its parent's peak, so it reports its own from /proc.
        code = "import sys; from knowe_jax import Classifier; "
        code += "Classifier.load(sys.argv[1]).export(sys.argv[1] + '/x.onnx'); "
        code += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        start = time.perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-c", code, folder])) // 1024
    return {"classes": classes, "seconds": round(time.perf_counter() - start), "megabytes": peak}


def large_discovery(photos: int = 100_000, classes: int = 1000, dim: int = 768) -> dict[str, float]:
    """Half of the classes are taught. The peak is the process's, so this runs alone."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((classes, dim), np.float32)

    def embeddings(labels: np.ndarray) -> np.ndarray:
        rows = random.standard_normal((len(labels), dim), np.float32)
        for row, label in zip(rows, labels, strict=True):
            row += centres[label]
        return rows

    taught, truth = np.arange(classes // 2).repeat(SHOTS), random.integers(classes, size=photos)
    model = Classifier.new(embeddings(taught), list(map(str, taught)))
    pool, start = embeddings(truth), time.perf_counter()
    groups = model.discover(pool).groups
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    things = {int(np.bincount(truth[list(group.rows)]).argmax()) for group in groups}
    found = {"groups": len(groups), "things": len(things)}
    return found | {"seconds": round(seconds), "megabytes": peak // 1000}


if __name__ == "__main__":
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    head = sys.argv[1] if sys.argv[1:] else "tree"
    if head == "discover":
        print(json.dumps(large_discovery()))
        sys.exit()
    for known in (1000, 10_000):
        print(json.dumps(measure(head, known)), flush=True)
    for classes in (10, 1000) if head == "tree" else ():
        print(json.dumps(large_lesson(classes)), flush=True)
    if head == "tree":
        print(json.dumps(large_export()), flush=True)
