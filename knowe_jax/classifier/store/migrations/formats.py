"""Model files of formats 1 to 3, which held their own steps back and had no ledger.

Format 1 held whole snapshots, and did not count photos. Formats 2 and 3 held differences, and
`tree`'s own copy of each column's parent. Format 3 kept the names' vectors beside the head's state,
with the features of a blank picture, which no score needs now. None had a range for deep pictures.
"""

import itertools
from dataclasses import replace
from typing import TypeVar

import numpy as np

from knowe_jax.classifier.state.state import UNCOUNTED
from knowe_jax.classifier.store.difference import Difference, Patch
from knowe_jax.classifier.store.history import Change, History, Step
from knowe_jax.classifier.store.migrations.earlier_rule import EarlierRule
from knowe_jax.classifier.store.packing import Packed, scale_arrays
from knowe_jax.classifier.store.step_file import difference_of, stored_label
from knowe_jax.storage.arrays import Arrays, below
from knowe_jax.storage.files import Json

Value = TypeVar("Value")


def migrated(arrays: Arrays, header: Json, changes: tuple[Change, ...]) -> tuple[Packed, History]:
    now, steps = (_from_format_1 if header["format"] == 1 else _from_differences)(arrays, header)
    if header["encoder"]:
        now, steps = _under(EarlierRule(max(2, header["format"])), now, steps)
    return now, History(_with_doubled_slashes(changes, now, steps), tuple(map(Step.of, steps)))


def _under(
    rule: EarlierRule, now: Packed, steps: list[Difference]
) -> tuple[Packed, list[Difference]]:
    """Give `rule` to each state that has photos. One of names alone can still get a range."""
    whole = {x: Patch.between(y, np.empty(0)) for x, y in scale_arrays(rule).items()}
    photos, ruled = now.arrays["photos"], []
    for step in reversed(steps):
        photos = step.patches["photos"].applied_to(photos)
        ruled.append(replace(step, patches=step.patches | whole) if photos.any() else step)
    own = scale_arrays(rule if now.arrays["photos"].any() else None)
    return Packed(now.columns, now.arrays | own), ruled[::-1]


def _from_differences(arrays: Arrays, header: Json) -> tuple[Packed, list[Difference]]:
    is_tree = header["head"] == "tree"
    now = Packed(tuple(map(stored_label, header["columns"])), _renamed(arrays, is_tree))
    steps = (difference_of(below(f"undo/{i}/", arrays), x) for i, x in enumerate(header["undo"]))
    return now, [replace(step, patches=_renamed(step.patches, is_tree)) for step in steps]


def _with_doubled_slashes(
    changes: tuple[Change, ...], now: Packed, steps: list[Difference]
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


def _from_format_1(arrays: Arrays, header: Json) -> tuple[Packed, list[Difference]]:
    snapshots = [
        Packed(
            tuple(map(stored_label, stored["columns"])),
            {"photos": np.array([UNCOUNTED if names else 0 for names in stored["columns"]])}
            | {f"state/{name}": arrays[key] for name, key in stored["arrays"].items()},
        )
        for stored in header["snapshots"]
    ]
    return snapshots[-1], [*itertools.starmap(Difference.between, itertools.pairwise(snapshots))]
