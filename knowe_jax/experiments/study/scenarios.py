"""The output-layer study's scenarios: how a training set is dealt into a sequence of tasks."""

from dataclasses import dataclass

import numpy as np

from knowe_jax.config.schema import StudySettings
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Inputs
from knowe_jax.errors import InputError, first_few

_USUAL_TASKS = 10

Tasks = list[np.ndarray]  # Each task's rows of the training split.


@dataclass(frozen=True)
class Scenario:
    """A dataset under the labels that a scenario asks for.

    Attributes:
        classes: their names.
        train_labels, test_labels: [n], indices into `classes`.
        variants: [n], what tells apart training images of one class: their condition, or else
            their fine class.
    """

    kind: str
    task_count: int
    classes: tuple[str, ...]
    train_labels: np.ndarray
    test_labels: np.ndarray
    variants: np.ndarray

    def tasks(self, seed: int) -> Tasks:
        """Return one task order. Every training row is in exactly one task."""
        random, labels, count = np.random.default_rng(seed), self.train_labels, self.task_count
        if self.kind == "class-incremental":
            task_of = _dealt(labels, count, random)
        elif self.kind == "mixed":
            task_of = _dealt(_pairs(labels, self.variants), count, random)
        elif self._variants_are_shared:
            task_of = _dealt(self.variants, count, random)
        else:
            task_of = np.empty(len(labels), int)
            for label in range(len(self.classes)):
                own = labels == label
                task_of[own] = _dealt(self.variants[own], count, random)
        return [np.flatnonzero(task_of == task) for task in range(count)]

    @property
    def most_rows(self) -> int:
        """A bound on any task of any order, so that an order's result does not hang on others."""
        labels, count = self.train_labels, self.task_count
        if self.kind != "lifelong":
            units = labels if self.kind == "class-incremental" else _pairs(labels, self.variants)
            return _most_dealt(units, count)
        if self._variants_are_shared:
            return _most_dealt(self.variants, count)
        return sum(_most_dealt(self.variants[labels == x], count) for x in range(len(self.classes)))

    @property
    def _variants_are_shared(self) -> bool:
        """Conditions cut across classes; fine classes do not."""
        return _pairs(self.train_labels, self.variants).max() + 1 > len(np.unique(self.variants))


def make_scenario(dataset: Dataset[Inputs], settings: StudySettings) -> Scenario:
    """Raise an `InputError` if the dataset lacks the labels for the scenario."""
    taxonomy, train, kind = dataset.taxonomy, dataset.train, settings.scenario
    usual = "fine" if kind == "class-incremental" else "coarse"
    classes, labels = taxonomy.fine, [train.labels, dataset.test.labels]
    if (usual if settings.labels == "usual" else settings.labels) == "coarse":
        classes, labels = taxonomy.coarse, [taxonomy.coarse_labels(own) for own in labels]
    if absent := [repr(classes[i]) for i in np.setdiff1d(np.arange(len(classes)), labels[0])]:
        raise InputError(f"There are no training images of {first_few(absent)}. Add some.")
    if len(classes) < 2:
        raise InputError("A study needs at least two classes.")
    variants = train.labels if train.conditions is None else train.conditions
    if kind == "mixed" and _pairs(labels[0], train.labels).max() >= len(classes):
        variants = train.labels  # As in Core10Mix, where a task is an object in all recordings.
    per_class = np.bincount(np.unique(np.stack([labels[0], variants]), axis=1)[0])
    if kind != "class-incremental" and per_class.max() < 2:
        raise InputError(
            f"A {kind} scenario needs each class in several forms: coarse labels with fine classes "
            "below them, or conditions. For embeddings, add parent or train_conditions."
        )
    most = {"class-incremental": len(classes), "lifelong": per_class.max()}.get(
        kind, per_class.sum()
    )
    if settings.tasks > most:
        raise InputError(
            f"study.tasks is {settings.tasks}, but this data has at most {most} {kind} tasks."
        )
    count = settings.tasks or (min(most, _USUAL_TASKS) if kind == "class-incremental" else most)
    return Scenario(kind, int(count), classes, labels[0], labels[1], variants)


def _pairs(labels: np.ndarray, variants: np.ndarray) -> np.ndarray:
    """Number the distinct pairs of two arrays [n] from 0."""
    return np.unique(np.stack([labels, variants], axis=1), axis=0, return_inverse=True)[1].ravel()


def _dealt(units: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Give each row [n] one of `count` tasks, keeping a unit's rows together where that can be.

    With fewer units than tasks, a unit's rows are split, so that no task goes without.
    """
    names, own = np.unique(units, return_inverse=True)
    place = random.permutation(len(names))[own]
    if len(names) >= count:
        return place * count // len(names)
    task_of = np.empty(len(units), int)
    for unit in range(len(names)):
        rows = random.permutation(np.flatnonzero(place == unit))
        task_of[rows] = np.resize(np.arange(unit, count, len(names)), len(rows))
    return task_of


def _most_dealt(units: np.ndarray, count: int) -> int:
    sizes = np.sort(np.unique(units, return_counts=True)[1])
    if len(sizes) < count:
        return int(-(-sizes[-1] // (count // len(sizes))))
    return int(sizes[-len(sizes) // count :].sum())
