"""Reading a `Config` from TOML files and `KEY=VALUE` texts."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from knowe_jax.config.schema import Config
from knowe_jax.config.toml import MOST_LEVELS, read_toml
from knowe_jax.errors import InputError, unknown

_PATH_SETTINGS = ("data.path", "data.mapping", "sessions.lists")


def built_in_configs(study: bool = False) -> dict[str, Path]:
    """Return the shipped configs by name: inside the package in a wheel, beside it in a clone.

    Those of the study come before those of `knowe run`, which it can use as well.
    """
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    patterns = ["*.toml", "breeds/*.toml", *["study/*.toml"] * study]
    return {path.stem: path for pattern in patterns for path in sorted(folder.glob(pattern))}


def load_config(
    name: str | os.PathLike[str] = "example",
    overrides: Mapping[str, object] | None = None,
    *,
    study: bool = False,
) -> Config:
    """Read a TOML file, or a shipped config by name, then apply `overrides` by dotted name.

    With `study`, names are those of `knowe study`.

    Examples:
        >>> load_config("cifar100", {"sessions.shots": 1}).sessions.shots
        1
    """
    values = _read(_locate(str(name), Path(), study), (), study)
    return Config().updated(values | dict(overrides or {}))


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """Turn `KEY=VALUE` texts into values. Text needs no quotes, and a list no brackets."""
    defaults = Config().flat()
    values = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in sessions.shots=1, not {assignment!r}.")
        values[name] = _parse(text, defaults.get(name, ""))
    return values


def _parse(text: str, default: object) -> object:
    """Read `text` as the type of `default`. What cannot be read is left for the check to name."""
    if isinstance(default, tuple):
        items = [item.strip() for item in text.strip("[]").split(",")]
        return [_parse(item, default[0]) for item in items if item]
    if isinstance(default, str):
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text
    if isinstance(default, bool):
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        return int(text) if isinstance(default, int) else float(text)
    except ValueError:
        return text


def _locate(name: str, folder: Path, study: bool) -> Path:
    path, shipped = folder / os.path.expanduser(name), built_in_configs(study)  # noqa: PTH111
    if name in shipped:
        return shipped[name]
    if path.is_file():
        return path
    if path.suffix or len(Path(name).parts) > 1:
        raise InputError(f"There is no config file {path}. Built in: {', '.join(shipped)}.")
    if name in built_in_configs(study=True):
        raise InputError(f"{name} is a config of the other command: use `knowe study {name}`.")
    raise unknown("config", name, shipped)


def _read(path: Path, children: tuple[Path, ...], study: bool) -> dict[str, object]:
    if path.resolve() in children:
        raise InputError(f"{path} extends itself. Remove one `extends` line.")
    if len(children) > MOST_LEVELS:
        raise InputError(
            f"{children[0]} extends a chain of more than {MOST_LEVELS} files. Merge some of them."
        )
    values = read_toml(path)
    if not values:
        raise InputError(f'{path} is empty. Start it from a config, as in extends = "example".')
    for name in _PATH_SETTINGS:
        if isinstance(given := values.get(name), str) and given:
            values[name] = str(path.parent / os.path.expanduser(given))  # noqa: PTH111
    if "extends" in values:
        # A shipped config of `knowe run` extends one of its own kind, whoever reads it.
        study = study and path not in built_in_configs().values()
        parent = _locate(str(values.pop("extends")), path.parent, study)
        return _read(parent, (*children, path.resolve()), study) | values
    return values
