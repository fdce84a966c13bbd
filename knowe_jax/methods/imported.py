"""A user's own head, named by its import path: `FILE.py:NAME` or `MODULE:NAME`."""

import contextlib
import importlib
import inspect
import sys
from dataclasses import replace
from pathlib import Path
from types import CodeType, ModuleType

from knowe_jax.config.schema import Config
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads.head import Head
from knowe_jax.methods.catalogue import build_method
from knowe_jax.methods.method import Method, frozen
from knowe_jax.storage.files import digest, file_sha256
from knowe_jax.storage.paths import user_path


def find_method(name: str, config: Config) -> Method:
    """Like `build_method`, but an import path runs the code that it names.

    So it is for names that the user gives, and never for one read from a stored model.
    """
    if not is_import_path(name):
        return build_method(name, config)
    head, source = import_head(name, config)
    return replace(frozen(config, head), source=source, is_papers=False)


def is_import_path(name: str) -> bool:
    if "." in name and ":" not in name:
        raise InputError(f"Name your own head as FILE.py:NAME or MODULE:NAME, not {name!r}.")
    return ":" in name


def import_head(name: str, config: Config) -> tuple[Head, str]:
    """Run the code that `name` points to. Returns the head and a hash of that code."""
    place, _, attribute = name.rpartition(":")
    module = _import(place)
    if not hasattr(module, attribute):
        public = [key for key in vars(module) if not key.startswith("_")]
        raise unknown(f"name in {place}:", attribute, public)
    head = getattr(module, attribute)
    try:
        if callable(head) and not isinstance(head, Head):
            head = head() if isinstance(head, type) else head(config)
    except TypeError as error:
        raise InputError(f"Cannot make a head from {name}: {error}.") from error
    if not isinstance(head, Head):
        raise InputError(
            f"{name} must be a knowe_jax.Head, its class, or a function from the config to one. "
            f"It gave a {type(head).__name__}."
        )
    require_stable_repr(head, name)
    homes = (module, sys.modules[type(head).__module__])
    files = sorted({path for home in homes if (path := getattr(home, "__file__", None))})
    # A module may have been edited since its import, and a notebook's has no file.
    loaded = [_loaded_code(space) for space in (type(head), *homes)]
    return head, digest([file_sha256(Path(path)) for path in files], loaded)[:16]


def require_stable_repr(head: Head, name: str) -> None:
    if " at 0x" in repr(head):
        raise InputError(
            f"Make {name} a frozen dataclass of settings: saved work is filed under its repr."
        )


def _loaded_code(space: type | ModuleType) -> list[str]:
    """Describe the functions that a class or a module defines, as this process holds them."""

    def described(value: object) -> str:
        if isinstance(value, CodeType):
            return repr([value.co_code, value.co_names, *map(described, value.co_consts)])
        return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)

    home = space.__module__ if isinstance(space, type) else space.__name__
    own = (inspect.unwrap(x) for x in vars(space).values() if inspect.isroutine(x))
    return [described(x.__code__) for x in own if inspect.isfunction(x) and x.__module__ == home]


def _import(place: str) -> ModuleType:
    is_file = place.endswith(".py")
    path = user_path(place).resolve()
    if is_file and not path.is_file():
        raise InputError(f"There is no file {place}.")
    # As under `python FILE.py` and `python -m`, its neighbours can be imported.
    folder = str(path.parent if is_file else Path.cwd())
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        return _run_file(path) if is_file else importlib.import_module(place)
    except Exception as error:  # It is the user's code.
        raise InputError(f"Cannot import {place}: {type(error).__name__}: {error}") from error
    finally:
        with contextlib.suppress(ValueError):
            sys.path.remove(folder)


def _run_file(path: Path) -> ModuleType:
    name = f"{path.stem}_{digest(str(path), file_sha256(path))[:8]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)  # Dataclasses look their module up.
        module.__file__ = str(path)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
