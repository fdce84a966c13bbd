"""Which classes each session teaches, from which images, and what it is tested on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from knowe_jax.config.schema import SessionSettings
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Inputs
from knowe_jax.errors import InputError, first_few
from knowe_jax.storage.paths import user_path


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


def with_base_classes(dataset: Dataset[Inputs], count: int) -> Dataset[Inputs]:
    """Set up TOPIC's protocol (https://arxiv.org/abs/2004.10956), in which classes are added."""
    if count >= (classes := len(dataset.taxonomy.fine)):
        raise InputError(
            f"sessions.base_classes is {count}, which leaves none of the {classes} classes for "
            "the later sessions. Lower it."
        )
    return replace(dataset, taxonomy=dataset.taxonomy.with_base(count), has_parents=True)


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
    leaves the other two as they were. With `settings.lists`, only the queries are drawn.
    """
    check_class_sizes(dataset, settings)
    count, to_teach = len(dataset.taxonomy.fine), dataset.taxonomy.to_teach
    for_order, for_support, for_queries = np.random.default_rng(seed).spawn(3)
    order = for_order.permutation(to_teach) if settings.order == "random" else to_teach
    support = np.stack(
        [for_support.permutation(r)[: settings.shots] for r in dataset.train.rows_by_class(count)]
    )
    queries = [
        for_queries.permutation(rows)[: settings.queries or None]
        for rows in dataset.test.rows_by_class(count)
    ]
    groups = np.split(order, range(settings.ways, len(order), settings.ways))
    groups = groups if settings.limit < 0 else groups[: settings.limit]
    sessions = tuple(Session(classes, support[classes]) for classes in groups)
    if settings.lists:
        sessions = tuple(_listed(dataset, user_path(settings.lists), sessions))
    return Episode(sessions, np.concatenate(queries))


def _listed(dataset: Dataset[Inputs], folder: Path, drawn: Sequence[Session]) -> Iterator[Session]:
    """Read sessions of the same sizes as `drawn` from TOPIC's files, which count session 0 as 1."""
    labels, waiting = dataset.train.labels, set(dataset.taxonomy.to_teach)
    for number, session in enumerate(drawn, start=2):
        path, (ways, shots) = folder / f"session_{number}.txt", session.support.shape
        if not path.is_file():
            raise InputError(f"There is no {path}. Correct sessions.lists, or set sessions.limit.")
        words = path.read_bytes().split()
        if not all(word.isdigit() and float(word) < len(labels) for word in words):
            raise InputError(f"{path} must hold rows of the training set, 0 to {len(labels) - 1}.")
        rows = np.unique(np.array(words, int))
        classes, counts = np.unique(labels[rows], return_counts=True)
        if counts.tolist() != [shots] * ways or not waiting.issuperset(classes):
            raise InputError(
                f"{path} must list {shots} images each of {ways} classes that are not yet taught. "
                f"It has {len(rows)} of {len(classes)} classes, {len(set(classes) - waiting)} of "
                "them taught. Its rows fit only the whole training set, in its original order."
            )
        waiting -= set(classes)
        yield Session(classes, rows[np.argsort(labels[rows], kind="stable")].reshape(ways, shots))
