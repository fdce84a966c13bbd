"""Which classes each session teaches, from which images, and what it is tested on."""

from dataclasses import dataclass

import numpy as np

from knowe_jax.config.schema import SessionSettings
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Inputs
from knowe_jax.errors import InputError, first_few


@dataclass(frozen=True)
class Session:
    """Attributes:
    classes: the fine classes that it teaches, [ways].
    support: rows of the training split, [ways, shots].
    """

    classes: np.ndarray
    support: np.ndarray


@dataclass(frozen=True)
class Episode:
    """The incremental sessions of one seed, and the test rows [n] that each is scored on."""

    sessions: tuple[Session, ...]
    queries: np.ndarray


def check_class_sizes(dataset: Dataset[Inputs], settings: SessionSettings) -> None:
    """Raise an `InputError` that names the classes with too few images."""
    names = dataset.taxonomy.fine
    needs = (
        (dataset.train, "training", "sessions.shots", settings.shots),
        (dataset.test, "test", "sessions.queries", max(settings.queries, 1)),
    )
    for split, split_name, setting, needed in needs:
        counts = np.bincount(split.labels, minlength=len(names))
        if short := [f"{names[c]!r} has {counts[c]}" for c in np.flatnonzero(counts < needed)]:
            remedy = f"Lower {setting} or add images" if counts.min() else "Add images"
            raise InputError(
                f"Too few {split_name} images: each fine class needs {needed}, and "
                f"{first_few(short)}. {remedy}."
            )


def sample_episode(dataset: Dataset[Inputs], settings: SessionSettings, seed: int) -> Episode:
    """Draw an episode. Support comes from the training split and queries from the test split.

    Order, support and queries have separate random streams, so changing the number of shots
    leaves the other two as they were.
    """
    check_class_sizes(dataset, settings)
    count = len(dataset.taxonomy.fine)
    for_order, for_support, for_queries = np.random.default_rng(seed).spawn(3)
    order = for_order.permutation(count) if settings.order == "random" else np.arange(count)
    support = np.stack(
        [for_support.permutation(r)[: settings.shots] for r in dataset.train.rows_by_class(count)]
    )
    queries = [
        for_queries.permutation(rows)[: settings.queries or None]
        for rows in dataset.test.rows_by_class(count)
    ]
    groups = np.split(order, range(settings.ways, count, settings.ways))
    groups = groups if settings.limit < 0 else groups[: settings.limit]
    sessions = tuple(Session(classes, support[classes]) for classes in groups)
    return Episode(sessions, np.concatenate(queries))
