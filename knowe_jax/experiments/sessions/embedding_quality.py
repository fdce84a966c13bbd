"""How well features separate the fine classes, whatever the head. Both measures use the cosine."""

import numpy as np

from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.numerics import host_unit

_EPISODES = 50
_MOST_QUERIES = 10_000
_MOST_SIMILARITIES = 2**24  # Held at once.


def embedding_quality(dataset: Dataset[Embeddings]) -> dict[str, float | None]:
    return {"one_shot_all_way": one_shot_all_way(dataset), "recall_at_1": recall_at_1(dataset.test)}


def one_shot_all_way(dataset: Dataset[Embeddings]) -> float:
    """Percent of test images nearest to their own class, given one training image of each class."""
    random, classes = np.random.default_rng(0), len(dataset.taxonomy.fine)
    by_class, accuracies = dataset.train.rows_by_class(classes), []
    for _ in range(_EPISODES if classes <= 1000 else 3):  # Many classes average by themselves.
        support = dataset.train.inputs.rows[[rows[random.integers(len(rows))] for rows in by_class]]
        queries = dataset.test.take(random.permutation(len(dataset.test.labels))[:2000])
        accuracies.append(np.mean(_nearest(queries.inputs.rows, support) == queries.labels))
    return 100 * float(np.mean(accuracies))


def recall_at_1(test: Split[Embeddings]) -> float | None:
    """Percent of test images whose nearest other test image is of the same fine class."""
    if len(test.labels) < 2:
        return None
    rows = np.random.default_rng(0).permutation(len(test.labels))[:_MOST_QUERIES]
    nearest = _nearest(test.inputs.rows[rows], test.inputs.rows, excluded=rows)
    return 100 * float(np.mean(test.labels[nearest] == test.labels[rows]))


def _nearest(
    queries: np.ndarray, gallery: np.ndarray, excluded: np.ndarray | None = None
) -> np.ndarray:
    """Return each query's nearest row of the gallery, other than its row in `excluded` [n]."""
    gallery = host_unit(gallery)
    size, best = max(1, _MOST_SIMILARITIES // len(gallery)), []
    for start in range(0, len(queries), size):
        similarities = queries[start : start + size] @ gallery.T
        if excluded is not None:
            similarities[np.arange(len(similarities)), excluded[start : start + size]] = -np.inf
        best.append(similarities.argmax(1))
    return np.concatenate(best)
