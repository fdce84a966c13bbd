"""A state as named arrays, which is how it is stored and compared. Unpacking needs no JAX."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from knowe_jax.classifier.state.ledger import Ledger
from knowe_jax.classifier.state.redirects import Redirects
from knowe_jax.classifier.state.scenes import Scenes
from knowe_jax.classifier.state.state import Columns, State
from knowe_jax.classifier.store.migrations.earlier_rule import scale_in
from knowe_jax.classifier.store.migrations.unclassed_boxes import with_classes
from knowe_jax.classifier.store.packing_normals import normal_arrays, normals_in
from knowe_jax.classifier.store.packing_scenes import scene_arrays, scenes_in
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.storage.arrays import Arrays, below
from knowe_jax.storage.files import digest

_NONE = -1  # In place of a column.


@dataclass(frozen=True, eq=False)
class Packed:
    columns: Columns
    arrays: Arrays

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.columns, *(self.arrays[name] for name in sorted(self.arrays)))


def packed(state: State) -> Packed:
    parts = {
        "ledger": state.ledger._asdict(),
        "state": state.head_arrays,
        "objects": scene_arrays(state),
        "redirects": _redirect_arrays(state),
        "normals": normal_arrays(state),
    }
    arrays = {f"{part}/{name}": x for part, own in parts.items() for name, x in own.items()}
    return Packed(state.columns, {"photos": state.photos} | arrays | scale_arrays(state.scale))


def unpacked(stored: Packed, is_tree: bool) -> State:
    """Any part may be missing, as in an earlier format or after one of its steps of undo."""
    columns, arrays = stored.columns, stored.arrays
    ledger = Ledger(**own) if (own := below("ledger/", arrays)) else Ledger.empty()
    state = State(
        below("state/", arrays),
        columns,
        ledger,
        arrays["photos"] - ledger.counts(len(columns)),
        scenes_in(with_classes(own, ledger), columns)
        if (own := below("objects/", arrays))
        else Scenes(),
        _redirects(own, columns) if (own := below("redirects/", arrays)) else Redirects(),
        scale_in(arrays),
        normals_in(below("normals/", arrays), columns),
    )
    if not is_tree:
        return state
    from knowe_jax.classifier.state.columns import parents_of
    from knowe_jax.heads.tree.sums import Sums

    return replace(state, head=Sums.from_arrays(parents_of(columns), state.head_arrays))


def scale_arrays(scale: Scale | None) -> Arrays:
    return {name: np.array(x, ndmin=1) for name, x in scale.stored().items()} if scale else {}


def _redirect_arrays(state: State) -> Arrays:
    if not (targets := state.redirects.targets):
        return {}
    levels = max(map(len, targets))
    return {
        "paths": np.array([key + (0,) * (levels - len(key)) for key in targets], np.uint64),
        "columns": np.array(
            [state.column_of[x] if x else _NONE for x in targets.values()], np.int32
        ),
    }


def _redirects(arrays: Arrays, columns: Columns) -> Redirects:
    pairs = zip(arrays["paths"].tolist(), arrays["columns"].tolist(), strict=True)
    return Redirects({tuple(filter(None, x)): None if y == _NONE else columns[y] for x, y in pairs})
