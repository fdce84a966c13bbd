"""Frozen dataclasses of settings that check their own types and ranges."""

import dataclasses
import math
import operator
import typing
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from knowe_jax.errors import InputError, unknown

Value = TypeVar("Value")

_BOUNDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}
_KIND_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
}


def setting(default: Value, **rules: float | tuple[str, ...]) -> Value:
    """Declare a field. `rules` are `choices`, `at_least`, `above`, `at_most` and `below`."""
    return dataclasses.field(default=default, metadata=rules)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A table of settings. A field that is itself `Settings` is a section."""

    def flat(self) -> dict[str, Any]:
        """Return every value under its dotted name."""
        values: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Settings):
                values |= {f"{field.name}.{name}": inner for name, inner in value.flat().items()}
            else:
                values[field.name] = value
        return values

    def changed(self) -> dict[str, Any]:
        """Return the values that differ from their defaults.

        Cached work is filed under these, so a release that adds a setting still finds it.
        The price is that a default can never change; the files in `configs/` can.
        """
        defaults = type(self)().flat()
        return {name: value for name, value in self.flat().items() if value != defaults[name]}

    def updated(self, values: Mapping[str, object], prefix: str = "") -> Self:
        """Return a copy with checked `values`, given under dotted names."""
        known = self.flat()
        for name in values:
            if name not in known:
                raise unknown("setting", name, known)
        kinds = typing.get_type_hints(type(self))
        changes = {}
        for field in dataclasses.fields(self):
            current = getattr(self, field.name)
            if isinstance(current, Settings):
                start = f"{field.name}."
                inner = {k.removeprefix(start): v for k, v in values.items() if k.startswith(start)}
                changes[field.name] = current.updated(inner, prefix + start)
            elif field.name in values:
                changes[field.name] = _checked(
                    prefix + field.name, values[field.name], kinds[field.name], field.metadata
                )
        return dataclasses.replace(self, **changes)


def _checked(name: str, value: Any, kind: Any, rules: Mapping[str, Any]) -> Any:
    if typing.get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        if not items:
            raise InputError(f"{name} is empty. Give at least one value.")
        return tuple(_checked(name, item, typing.get_args(kind)[0], rules) for item in items)
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        raise InputError(f"{name} must be {_KIND_NAMES[kind]}, not {value!r}.")
    if "choices" in rules and value not in rules["choices"]:
        raise unknown(name, value, rules["choices"])
    bounds = {rule: bound for rule, bound in rules.items() if rule in _BOUNDS}
    if not all(_BOUNDS[rule](value, bound) for rule, bound in bounds.items()):
        allowed = " and ".join(f"{rule.replace('_', ' ')} {to}" for rule, to in bounds.items())
        raise InputError(f"{name} must be {allowed}, not {value!r}.")
    return value
