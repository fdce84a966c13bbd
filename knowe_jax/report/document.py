"""The parts of a report. Runs, studies and comparisons are all made of these."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from knowe_jax.report.tables import Table

KEEPS_FEATURES = "†"
KEEPS_FEATURES_NOTE = f"{KEEPS_FEATURES} keeps the features of single images."


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Figure:
    """`name` is the stem of its file."""

    name: str
    svg: str


@dataclass(frozen=True)
class Matrices:
    """Confusion matrices, each a title and an image, on one `confusion.Axis`."""

    axis: Any
    images: list[tuple[str, str]]


@dataclass(frozen=True)
class Details:
    """Parts that stay folded until the reader opens them."""

    title: str
    parts: Sequence["Part"]
    is_open: bool = False


Part = Heading | Note | Table | Figure | Matrices | Details


@dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Part]


def every_part(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        yield from every_part(part.parts) if isinstance(part, Details) else [part]


def marked(results: dict[str, Any], name: str) -> str:
    """Return a method's name, with a mark if it keeps features."""
    keeps = results.get("methods", {}).get(name, {}).get("keeps_features")
    return f"{name} {KEEPS_FEATURES}" if keeps else name


def provenance_note(results: dict[str, Any]) -> Note:
    software = [f"{name} {version}" for name, version in results.get("software", {}).items()]
    return Note(", ".join([*software, results.get("devices", "")]))


def flat_settings(config: dict[str, Any]) -> dict[str, str]:
    return {
        f"{section}.{name}".rstrip("."): json.dumps(value, ensure_ascii=False)
        for section, content in config.items()
        for name, value in (content if isinstance(content, dict) else {"": content}).items()
    }


def settings_parts(results: dict[str, Any]) -> list[Part]:
    rows = [list(item) for item in flat_settings(results["config"]).items()]
    table = Table("As given to this run", ["setting", "value"], rows, (0, 1))
    return [Heading("Settings"), Details("All settings", [table])]
