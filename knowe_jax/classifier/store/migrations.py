"""Model files of earlier formats, which held their own steps back and had no ledger.

Format 1 held whole snapshots, and did not count photos. Formats 2 and 3 held differences, and
`tree`'s own copy of each column's parent. Format 3 kept the names' vectors beside the head's state,
with the features of a blank picture, which no score needs now. None had a range for deep pictures.
"""

import itertools
from dataclasses import replace
from typing import TypeVar

import numpy as np

from knowe_jax.classifier.lessons.ledger import Ledger
from knowe_jax.classifier.store.difference import Difference, Patch
from knowe_jax.classifier.store.history import Change
from knowe_jax.classifier.store.snapshot import UNCOUNTED, Snapshot, scale_arrays
from knowe_jax.classifier.store.step_file import difference_of, stored_label
from knowe_jax.data.photos.pictures.scales import EarlierRule
from knowe_jax.storage.arrays import Arrays, below
from knowe_jax.storage.files import Json

Value = TypeVar("Value")


def migrated(arrays: Arrays, header: Json) -> tuple[Snapshot, list[Difference]]:
    """Return the present snapshot and the steps back from it, of which the last is the next."""
    now, steps = (_from_format_1 if header["format"] == 1 else _from_differences)(arrays, header)
    return (
        _under(EarlierRule(max(2, header["format"])), now, steps)
        if header["encoder"]
        else (now, steps)
    )


def _under(
    rule: EarlierRule, now: Snapshot, steps: list[Difference]
) -> tuple[Snapshot, list[Difference]]:
    """Give `rule` to each snapshot that has photos. One of names alone can still get a range."""
    whole = {x: Patch.between(y, np.empty(0)) for x, y in scale_arrays(rule).items()}
    photos, ruled = now.photos, []
    for step in reversed(steps):
        photos = step.patches["photos"].applied_to(photos)
        ruled.append(replace(step, patches=step.patches | whole) if photos.any() else step)
    return replace(now, scale=rule if now.photos.any() else None), ruled[::-1]


def _from_differences(arrays: Arrays, header: Json) -> tuple[Snapshot, list[Difference]]:
    is_tree = header["head"] == "tree"
    now = Snapshot.of(tuple(map(stored_label, header["columns"])), _renamed(arrays, is_tree))
    steps = (difference_of(below(f"undo/{i}/", arrays), x) for i, x in enumerate(header["undo"]))
    return now, [replace(step, patches=_renamed(step.patches, is_tree)) for step in steps]


def with_doubled_slashes(
    changes: tuple[Change, ...], now: Snapshot, steps: list[Difference]
) -> tuple[Change, ...]:
    """The history used to write a slash within a name as it wrote one between two."""
    labels = [*now.columns, *(x for step in steps for x in step.columns.values())]
    paths = {"/".join(label): str(label) for label in labels if label}
    return tuple(replace(x, classes=tuple(paths.get(y, y) for y in x.classes)) for x in changes)


def _renamed(named: dict[str, Value], is_tree: bool) -> dict[str, Value]:
    return {
        name.replace("state/@texts/", "state/texts."): value
        for name, value in named.items()
        if not (is_tree and name in ("state/parents", "state/@texts/blank"))
    }


def _from_format_1(arrays: Arrays, header: Json) -> tuple[Snapshot, list[Difference]]:
    snapshots = [
        Snapshot(
            tuple(map(stored_label, stored["columns"])),
            np.array([UNCOUNTED if names else 0 for names in stored["columns"]]),
            Ledger.empty(),
            {name: arrays[key] for name, key in stored["arrays"].items()},
        )
        for stored in header["snapshots"]
    ]
    return snapshots[-1], [*itertools.starmap(Difference.between, itertools.pairwise(snapshots))]
