"""The parts of a report. Runs, studies and comparisons are all made of these."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from knowe_jax.report.tables import Table
from knowe_jax.storage.files import Json

KEEPS_FEATURES = "†"
KEEPS_FEATURES_NOTE = f"{KEEPS_FEATURES} keeps the features of single images."


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Figure:
    """`name` is the stem of its file."""

    name: str
    svg: str


@dataclass(frozen=True)
class Axis:
    """Classes in the order drawn: each parent, then its children. Positions run from 0 to 1.

    Attributes:
        names: by class id.
        place: by class id, its row and column.
        labels: position, text and whether it names a parent.
        borders: the positions between families.
    """

    names: list[str]
    place: np.ndarray
    labels: list[tuple[float, str, bool]]
    borders: list[float]


@dataclass(frozen=True)
class Matrices:
    """Confusion matrices, each a title and an image, on one axis."""

    axis: Axis
    images: list[tuple[str, str]]


@dataclass(frozen=True)
class Details:
    """Parts that stay folded until the reader opens them."""

    title: str
    parts: Sequence["Part"]
    is_open: bool = False


Part = Heading | Paragraph | Table | Figure | Matrices | Details


@dataclass(frozen=True)
class Document:
    title: str
    parts: Sequence[Part]


def every_part(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        yield from every_part(part.parts) if isinstance(part, Details) else [part]


def marked(results: Json, name: str) -> str:
    """Return a method's name, with a mark if it keeps features."""
    keeps = results.get("methods", {}).get(name, {}).get("keeps_features")
    return f"{name} {KEEPS_FEATURES}" if keeps else name


def variant(results: Json, name: str) -> tuple[str, str]:
    """Return the plain method behind an ablation or a masked layer, and the change, if any."""
    facts = results.get("methods", {}).get(name, {})
    return facts.get("variant_of", name), facts.get("variant", "")


def provenance_note(results: Json) -> Paragraph:
    software = [f"{name} {version}" for name, version in results.get("software", {}).items()]
    return Paragraph(", ".join([*software, results.get("devices", "")]))


def flat_settings(config: Json) -> dict[str, str]:
    return {
        f"{section}.{name}".rstrip("."): json.dumps(value, ensure_ascii=False)
        for section, content in config.items()
        for name, value in (content if isinstance(content, dict) else {"": content}).items()
    }


def settings_parts(results: Json) -> list[Part]:
    rows = [list(item) for item in flat_settings(results["config"]).items()]
    table = Table("As given to this run", ["setting", "value"], rows, (0, 1))
    return [Heading("Settings"), Details("All settings", [table])]
