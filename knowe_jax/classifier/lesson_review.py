"""What looks wrong in a lesson. A person must settle these doubts: all is learned as given."""

import collections
from collections.abc import Callable, Iterator

import numpy as np

from knowe_jax.classifier.inputs import Examples
from knowe_jax.classifier.snapshot import Snapshot
from knowe_jax.errors import first_few
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.grouping import blocks, sorting_keys
from knowe_jax.heads.tree.sums import BURST_DISTANCE, Sums
from knowe_jax.numerics import host_unit, rows_by_value
from knowe_jax.taxonomy import Label

# Distances are squared, between features of length 1, and in units of the variance within a class.
_COPY = 0.2  # Two different photos of a class are about 2 apart.
_STRAY = 2.6  # A photo is about 1 from its class's mean.
_TWIN = 0.13  # Between two classes' means, beyond what their few photos explain.
_NEARER = 0.55  # Another branch claims a class that is nearer to it by this factor.
_SAME = 1e-3  # This one is absolute, and for one photo.
_FEWEST = 3  # Fewer photos do not show how a class varies.
_MOST_CLASSES = 2000  # Each is compared with every known class.
_MOST_OF_A_KIND = 10


def review(lesson: Examples, now: Snapshot, sums: Sums, added_to: Sums | None) -> list[str]:
    """Return warnings about a lesson that `now` has learned, perhaps on top of earlier photos."""
    classes = Classes.of(sums)
    labels = {column: label for label, column in now.column_of.items()}
    columns = np.array([now.column_of[label] for label in lesson.labels])
    taught = dict(list(rows_by_value(columns).items())[:_MOST_CLASSES])
    variance = classes.within_variance()
    earlier = Classes.of(added_to) if added_to else None
    copies, clashes = _copies(lesson, variance)
    kinds = (
        clashes,
        copies,
        list(_repeats(lesson, taught, earlier, labels)) if earlier else [],
        list(_strays(lesson, taught, classes, earlier, variance, labels)),
        list(_neighbours(lesson.name_of, taught, classes, variance, labels)),
    )
    return [line for lines in kinds for line in _shortened(lines)]


def _copies(lesson: Examples, variance: float) -> tuple[list[str], list[str]]:
    """Return warnings of near copies within a class, and of one photo in two classes."""
    reach = np.clip(_COPY * variance, 1e-6, BURST_DISTANCE)
    same: dict[Label, list[str]] = collections.defaultdict(list)
    clashes = []
    for block in blocks(np.argsort(sorting_keys(lesson.features), kind="stable")):
        block = np.sort(block)
        points = host_unit(lesson.features[block])
        squares = 2 - 2 * points @ points.T
        is_near = np.tril(squares < reach, -1)
        for place in np.flatnonzero(is_near.any(1)):
            first = is_near[place].argmax()
            (one, one_label), (other, label) = (
                (lesson.name_of(row), lesson.labels[row]) for row in block[[first, place]]
            )
            is_kin = label.is_within(one_label) or one_label.is_within(label)
            if label == one_label:
                same[label].append(f"{other} of {one}")
            elif not is_kin and squares[place, first] < max(reach / 3, 1e-6):
                clashes.append(f"{one} and {other} are one photo, as {one_label} and as {label}.")
    return [
        f"{label} has copies or burst shots, which count as one photo: {first_few(pairs, 3)}."
        for label, pairs in sorted(same.items())
    ], clashes


def _repeats(
    lesson: Examples, taught: dict[int, np.ndarray], earlier: Classes, labels: dict[int, Label]
) -> Iterator[str]:
    """Find classes whose added photos have the very mean of those that they had."""
    for column, rows in taught.items():
        if column < len(earlier.counts) and earlier.counts[column]:
            mean = sum(host_unit(lesson.features[x]).sum(0) for x in blocks(rows)) / len(rows)
            if np.sum((mean - earlier.means[column]) ** 2) < _SAME / len(rows):
                yield f"{labels[column]} had these photos already, so they now count twice. Undo."


def _strays(
    lesson: Examples,
    taught: dict[int, np.ndarray],
    classes: Classes,
    earlier: Classes | None,
    variance: float,
    labels: dict[int, Label],
) -> Iterator[str]:
    """Find photos that are far from the rest of their class, as a share of how far it spreads.

    Added photos are held against the earlier ones alone, or several strays would hide each other.
    """
    for column, rows in taught.items():
        is_added = earlier and column < len(earlier.counts) and earlier.counts[column] >= _FEWEST
        known = earlier if earlier and is_added else classes
        if (count := known.counts[column]) < _FEWEST:
            continue
        mean, squares = known.means[column], known.squares[column]
        far = np.concatenate(
            [np.sum((host_unit(lesson.features[x]) - mean) ** 2, 1) for x in blocks(rows)]
        )
        # What each photo adds to the squares of the others.
        far *= count / (count + 1 if is_added else count - 1)
        rest, freedom = (squares, count - 1) if is_added else (squares - far, count - 2)
        usual = (np.maximum(rest, 0) + _FEWEST * variance) / (freedom + _FEWEST)
        if len(odd := rows[far > _STRAY * usual]):
            files = first_few(map(lesson.name_of, odd), 3)
            yield f"{files} {'is' if len(odd) == 1 else 'are'} unlike the rest of {labels[column]}."


def _neighbours(
    name_of: Callable[[int], str],
    taught: dict[int, np.ndarray],
    classes: Classes,
    variance: float,
    labels: dict[int, Label],
) -> Iterator[str]:
    """Find classes that are as alike as two lessons of one, or far nearer to another branch."""
    known = np.flatnonzero(classes.counts)
    means = classes.means[known]
    lengths, parents = np.sum(means**2, 1), classes.sums.parents
    for column, rows in taught.items():
        label, place = labels[column], np.searchsorted(known, column)
        apart = np.maximum(lengths + lengths[place] - 2 * means @ means[place], 0)
        apart[_are_within(known, column, parents)] = np.inf
        nearest = apart.argmin()
        other, example = labels[known[nearest]], name_of(rows[0])
        if label.is_within(other):
            continue
        counts = classes.counts[[column, known[nearest]]]
        noise = np.sum(1 / counts) if counts.min() >= _FEWEST else 0
        if apart[nearest] < (noise + _TWIN) * variance:
            if known[nearest] not in taught or label < other:
                yield f"{label} ({example}) looks like {other}. If they are one, merge them."
        elif label.parent:
            home = apart[_are_within(known, parents[column], parents)].min()
            if apart[nearest] < _NEARER * home < np.inf:
                yield f"{label} ({example}) is more like {other} than anything in {label.parent}."


def _are_within(columns: np.ndarray, branch: int, parents: np.ndarray) -> np.ndarray:
    found = np.zeros(len(columns), bool)
    while (columns >= 0).any():
        found |= columns == branch
        columns = np.where(columns >= 0, parents[columns], columns)
    return found


def _shortened(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_OF_A_KIND
    return lines[:_MOST_OF_A_KIND] + [f"There are {rest} more of that kind."] * (rest > 0)
