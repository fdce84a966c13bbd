"""Numbered Orbax checkpoints in one folder."""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from knowe_jax.errors import DamagedError, InputError, KnoweError
from knowe_jax.progress import log
from knowe_jax.storage import check_format, digest

FORMAT = 1
_SECONDS_BETWEEN_PACED_SAVES = 1
_KEPT = 2  # The older one stands in if the newer is damaged.

Tree = TypeVar("Tree")


class Checkpoints:
    """Saves and restores a pytree of arrays. They are stored whole, to suit any device layout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()  # Orbax refuses relative paths.

    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdigit())

    def save(self, step: int, tree: Any) -> None:
        from orbax.checkpoint import v1 as orbax

        arrays = {
            name: np.asarray(leaf) for name, leaf in named_leaves(jax.device_get(tree)).items()
        }
        # Orbax does not notice a flipped bit.
        metadata: dict[str, Any] = {"format": FORMAT, "sha256": _digest(arrays)}
        # It also refuses arrays without elements.
        if empty := {k: [v.shape, v.dtype.name] for k, v in arrays.items() if not v.size}:
            metadata["empty"] = empty
            arrays = {name: array for name, array in arrays.items() if name not in empty}
        try:
            orbax.save(self.folder / str(step), arrays, overwrite=True, custom_metadata=metadata)
        except (OSError, ValueError) as error:
            raise KnoweError(
                f"Cannot save a checkpoint in {self.folder}: {_first_line(error)}. Earlier ones "
                "are unharmed. Check the free space, then run the same command again."
            ) from error
        kept = {str(number) for number in self.steps()[-_KEPT:]}
        for path in self.folder.iterdir():
            if path.name not in kept and path.name[0].isdigit():
                shutil.rmtree(path, ignore_errors=True)

    @staticmethod
    @contextlib.contextmanager
    def paced(checkpoints: "Checkpoints | None") -> Iterator[Callable[..., None]]:
        """Yield `save(step, make_tree, now)`, which writes in the background.

        A step can be quicker than its checkpoint, so unless `now` it saves at most once a second.
        """
        pending: list[Future[None]] = []
        saved_at = time.monotonic()

        def finish() -> None:
            while pending:
                pending.pop().result()

        def save(step: int, make_tree: Callable[[], Any], now: bool) -> None:
            nonlocal saved_at
            if checkpoints and (now or time.monotonic() - saved_at >= _SECONDS_BETWEEN_PACED_SAVES):
                finish()
                pending.append(pool.submit(checkpoints.save, step, make_tree()))
                saved_at = time.monotonic()

        with ThreadPoolExecutor(1) as pool:
            yield save
            finish()

    def restore(self, like: Tree, same_shapes: bool = True) -> tuple[int, Tree] | None:
        """Return the newest sound step and its NumPy arrays, in the structure of `like`.

        Without `same_shapes` the arrays may have grown, as those of a head that keeps features do.
        """
        for step in reversed(self.steps()):
            path = self.folder / str(step)
            try:
                return step, _load(path, like, same_shapes)
            except DamagedError as error:
                log.warning("%s Passing over it.", error)
                aside = path.with_name(f"damaged-{step}")
                shutil.rmtree(aside, ignore_errors=True)
                path.rename(aside)
        return None


def _load(path: Path, like: Tree, same_shapes: bool) -> Tree:
    from orbax.checkpoint import v1 as orbax

    try:
        metadata: Any = orbax.metadata(path).custom_metadata
        arrays: Any = orbax.load(path)
        arrays |= {name: np.zeros(*form) for name, form in metadata.get("empty", {}).items()}
        version, seal = metadata["format"], metadata["sha256"]
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        raise DamagedError(f"The checkpoint {path} is damaged: {_first_line(error)}.") from error
    check_format(path, version, FORMAT)
    if _digest(arrays) != seal:
        raise DamagedError(f"The checkpoint {path} is damaged: it does not match its hash.")
    wanted = named_leaves(like)
    if arrays.keys() != wanted.keys() or (
        same_shapes and any(arrays[name].shape != leaf.shape for name, leaf in wanted.items())
    ):
        raise InputError(f"The checkpoint {path} belongs to another model. Use another --out.")
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in wanted])


def named_leaves(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator=".") or "array": leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _digest(arrays: dict[str, np.ndarray]) -> str:
    return digest(*(np.asarray(arrays[name]) for name in sorted(arrays)))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200].rstrip(".")
