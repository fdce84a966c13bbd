"""What is kept between commands: downloads and compiled networks."""

import contextlib
import os
import sys
from pathlib import Path

from knowe_jax.errors import InputError, first_line


class NoCacheError(InputError):
    """There is no place for the cache, as in a container whose user has no home."""


def cache_folder() -> Path:
    """Create and return `$KNOWE_CACHE`, or `knowe_jax` in the user's cache folder."""
    try:
        folder = Path(
            os.environ.get("KNOWE_CACHE")
            or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "knowe_jax")
        )
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:
        raise NoCacheError(
            f"Cannot make a cache folder: {first_line(error)}. Set KNOWE_CACHE to a folder that "
            "you can write to."
        ) from error
    return folder


def keep_compilations() -> None:
    """Have JAX cache what it compiles, unless it has started or the user has set that up."""
    if "jax" in sys.modules or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, NoCacheError):  # Without a cache it is only slower.
        folder = cache_folder() / "compiled"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            _remove_torn_entries(folder)
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**29))
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def _remove_torn_entries(folder: Path) -> None:
    """JAX writes an entry and then its time. One without its time makes every later write fail."""
    names = {path.name for path in folder.iterdir()}
    for name in names:
        if name.endswith("-cache") and f"{name.removesuffix('cache')}atime" not in names:
            (folder / name).unlink(missing_ok=True)
