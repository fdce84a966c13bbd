"""What looks wrong in a lesson. A person must settle these doubts: all is learned as given."""

import collections
import re
from collections.abc import Iterator, Mapping

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.texts import spoken
from knowe_jax.classifier.lessons.comparing import Update
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.columns import columns_of
from knowe_jax.classifier.state.editing import emptied
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.pictures.decoding import deep_extents
from knowe_jax.data.photos.pictures.ranges import Range
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.grouping import blocks, sorting_keys
from knowe_jax.numerics import host_unit, rows_by_value
from knowe_jax.taxonomy import Label

# Distances are squared, between features of length 1, and in units of the variance within a class.
_COPY = 0.2  # Two different photos of a class are about 2 apart.
_STRAY = 2.6  # A photo is about 1 from its class's mean.
_TWIN = 0.13  # Between two classes' means, beyond what their few photos explain.
_NEARER = 0.55  # Another branch claims a class that is nearer to it by this factor.
_FEWEST = 3  # Fewer photos do not show how a class varies.
_MOST_CLASSES = 2000  # Each is compared with every known class.
_CLASSES_AT_ONCE = 128
_CATCH_ALL = re.compile(
    r"(all |any ?)?others?( .*)?|misc\.?|miscellaneous|unknown|none( of .*)?|neither|(the )?rest"
    r"|(some|every|any)thing( else)?|nothing|background|various|negative|not .*|no \w+"
)


def unhelpful_names(listed: Mapping[Label, str], after: State) -> list[Note]:
    """Note the listed classes that have no photos, and only a code or a word for the rest."""
    leaves = (x for x in listed if x not in after.names.parents)
    bare = [x for x in leaves if not after.photos[after.column_of[x]]]
    codes = [x for x in bare if _is_code(x) and not listed[x]]
    others = [x for x in bare if _CATCH_ALL.fullmatch(spoken(x[-1]))]
    return [x for x in (Note.of("code", codes), Note.of("catch-all", others)) if x.classes]


def unfit_for_the_scale(added: Batch, before: State) -> list[Note]:
    """Note the deep pictures whose brightness the model cannot keep."""
    samples = [x for x in added.samples if x.has_pixels] if before.scale else []
    extents = zip(samples, deep_extents([x.picture for x in samples]), strict=True)
    if names := [
        x.name for x, own in extents if own and before.scale and not before.scale.holds(own)
    ]:
        return [
            Note.of("beyond-range" if isinstance(before.scale, Range) else "no-range", (), names)
        ]
    return []


def review(update: Update, before: State, after: State) -> list[Note]:
    """Return the doubts about photos that `after` has learned."""
    if not (lesson := update.added).samples:
        return []
    classes, earlier = Classes.of(after.sums), Classes.of(emptied(before, update.replaced).sums)
    labels = {column: label for column, label in enumerate(after.columns) if label}
    taught = dict(
        list(rows_by_value(columns_of(lesson.labels, after.columns)).items())[:_MOST_CLASSES]
    )
    variance = classes.within_variance()
    return [
        *_copies(lesson, variance),
        *_strays(lesson, taught, classes, earlier, variance, labels),
        *_neighbours(lesson, taught, classes, variance, labels),
    ]


def _copies(lesson: Batch, variance: float) -> list[Note]:
    """Find near copies within a class, and one photo in two classes."""
    reach = np.clip(_COPY * variance, 1e-6, CONSTANTS.burst_distance)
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
                (lesson.samples[row].name, lesson.labels[row]) for row in block[[first, place]]
            )
            is_kin = label.is_within(one_label) or one_label.is_within(label)
            if label == one_label:
                same[label] += [f"{other} of {one}"] * (not lesson.samples[block[place]].clip)
            elif not is_kin and squares[place, first] < max(reach / 3, 1e-6):
                clashes.append(Note.of("two-classes", [one_label, label], [one, other]))
    return clashes + [
        Note.of("copies", [label], pairs) for label, pairs in sorted(same.items()) if pairs
    ]


def _strays(
    lesson: Batch,
    taught: dict[int, np.ndarray],
    classes: Classes,
    earlier: Classes,
    variance: float,
    labels: dict[int, Label],
) -> Iterator[Note]:
    """Find photos that are far from the rest of their class, as a share of how far it spreads.

    Added photos are held against the earlier ones alone, or several strays would hide each other.
    """
    for column, rows in taught.items():
        is_added = column < len(earlier.counts) and earlier.counts[column] >= _FEWEST
        known = earlier if is_added else classes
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
            yield Note.of("stray", [labels[column]], lesson.names(odd))


def _neighbours(
    lesson: Batch,
    taught: dict[int, np.ndarray],
    classes: Classes,
    variance: float,
    labels: dict[int, Label],
) -> Iterator[Note]:
    """Find classes that are as alike as two lessons of one, or far nearer to another branch."""
    known = np.flatnonzero(classes.counts)
    means = classes.means[known]
    lengths, parents = np.sum(means**2, 1), classes.sums.parents
    parts = np.array_split([*taught], -(-len(taught) // _CLASSES_AT_ONCE))
    products = (row for part in parts for row in classes.means[part] @ means.T)
    for (column, rows), product in zip(taught.items(), products, strict=True):
        label, place = labels[column], np.searchsorted(known, column)
        apart = np.maximum(lengths + lengths[place] - 2 * product, 0)
        apart[_are_within(known, column, parents)] = np.inf
        nearest = apart.argmin()
        other, example = labels[known[nearest]], lesson.samples[rows[0]].name
        if label.is_within(other):
            continue
        counts = classes.counts[[column, known[nearest]]]
        noise = np.sum(1 / counts) if counts.min() >= _FEWEST else 0
        if apart[nearest] < (noise + _TWIN) * variance:
            if known[nearest] not in taught or label < other:
                yield Note.of("twin", [label, other], [example])
        elif label.parent:
            home = apart[_are_within(known, parents[column], parents)].min()
            if apart[nearest] < _NEARER * home < np.inf:
                yield Note.of("misplaced", [label, other, label.parent], [example])


def _are_within(columns: np.ndarray, branch: int, parents: np.ndarray) -> np.ndarray:
    found = np.zeros(len(columns), bool)
    while (columns >= 0).any():
        found |= columns == branch
        columns = np.where(columns >= 0, parents[columns], columns)
    return found


def _is_code(label: Label) -> bool:
    return bool(re.fullmatch(r"[A-Za-z]{0,4}[\W_]*\d[\d\W_]{2,}[A-Za-z]?", label[-1]))
