"""Which reader a file is for, by its content."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from knowe_jax.data.formats.records import JSON_SUFFIXES
from knowe_jax.data.formats.tables import NoHeader, Sheet
from knowe_jax.data.photos.account import EXCLUDED
from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.readers import lists, manifests, voc, yolo
from knowe_jax.data.photos.labels.readers.coco import read_coco
from knowe_jax.data.photos.labels.readers.columns import NoLabels
from knowe_jax.data.photos.labels.readers.create_ml import read_create_ml
from knowe_jax.data.photos.labels.readers.cvat import read_cvat
from knowe_jax.data.photos.labels.readers.labelme import read_labelme
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.errors import InputError, first_line
from knowe_jax.taxonomy import Label

SUFFIXES = {".csv", ".tsv", ".txt", ".lst", ".list", ".xml", ".labels", *JSON_SUFFIXES}
NAMED_FOR_LABELS = re.compile("label|annot", re.IGNORECASE)

_MAKERS_NAMES = {"metadata.csv", "metadata.jsonl", "_classes.csv"}  # Hugging Face, Roboflow.
_KEY_OF_LABELS = re.compile(
    r'["<](labels?(_id)?|annotations?|regions|class(es|Title|_name)?|category(_id)?)("\s*:|[ >])'
)
_NAME_AND_BOX = re.compile(r"\S+([ ,]+[-.\d]+){4}")  # As KITTI's lines start.


class ParsedLabels(NamedTuple):
    """An `export` is known by its own files."""

    rows: list[Row]
    kind: Literal["export", "table", "list"]

    def has_photos(self, files: Files) -> bool:
        return any(row.path != row.file and files.is_file(row.path) for row in self.rows)


class UnreadLabels(InputError):
    """A file that surely labels photos."""


@dataclass(frozen=True, eq=False)
class LabelReader:
    """`is_class` says that a name is one class, whatever it looks like. A `sheet` is no file's."""

    locator: Locator
    is_class: Callable[[str], bool] = lambda _: False
    sheet: Sheet | None = None

    @functools.cached_property
    def numberings(self) -> yolo.Numberings:
        return yolo.Numberings(self.locator)

    def read(
        self, path: Path, columns: Sequence[str] | None, only_photos: bool = False
    ) -> ParsedLabels:
        """Raises `NoHeader` if it lists no photos, and `NoLabels` if no classes."""
        reading, files = self._read(path, columns, only_photos), self.locator.files
        return reading._replace(
            rows=[
                x
                if files.is_kept(x.path, self.locator.root)
                else x._replace(label=Label(), skipped=EXCLUDED)
                for x in reading.rows
            ]
        )

    def describes(self, path: Path, photos: list[Path]) -> bool:
        """Whether a file is a word or two beside a photo, or says more of most photos than their
        names."""
        text = self.locator.files.start(path, 10**7).decode(errors="ignore").replace("\0", "")
        if self.locator.described_by(path):
            return 0 < len(text.split()) < 3
        words = [*re.split(r"""[,;\t|"'/\\\r\n]""", text), *text.split()]
        if len(re.findall(r"[^\s,;|]+", text)) < 2 * len(text.strip().splitlines()) - 1:
            return False
        known = {word.strip() for word in words}
        count = sum(photo.name in known or photo.stem in known for photo in photos)
        return count > 1 and 4 * count > min(len(photos), len(words))

    def _read(self, path: Path, columns: Sequence[str] | None, only_photos: bool) -> ParsedLabels:
        text = "" if self.sheet else self.locator.files.text(path)
        try:
            if (shapes := self._exported(path, text)) is not None:
                return ParsedLabels(_objects(shapes), "export")
        except InputError as error:
            raise UnreadLabels(str(error)) from error
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise UnreadLabels(f"Cannot read {path}: {cause}. Export it again.") from error
        try:
            spaced = None if columns else lists.spaced_sheet(path, text, self.locator)
            sheet = self.sheet or spaced or manifests.parse_manifest(path, text, columns)
            if only_photos:
                return ParsedLabels(manifests.listed_rows(sheet, columns, self.locator), "table")
            rows = manifests.table_rows(sheet, columns, self.locator, self.is_class)
        except (NoHeader, NoLabels) as error:
            if not getattr(error, "columns", None) and self._is_of_another_tool(path, text):
                raise _unread(path) from error
            raise
        is_export = path.name.lower() in _MAKERS_NAMES or sheet.column("annotation_id") is not None
        return ParsedLabels(rows, "export" if is_export else "list" if spaced else "table")

    def _exported(self, path: Path, text: str) -> Iterable[Row] | None:
        suffix, locator = path.suffix.lower(), self.locator
        if suffix == ".xml":
            try:
                root = ElementTree.fromstring(text.lstrip())
            except ElementTree.ParseError as error:
                if "<annotation" in text:
                    raise ValueError(f"its XML is broken ({error})") from error
                return None
            if root.tag == "annotations" and {x.tag for x in root} & {"image", "track"}:
                return read_cvat(path, root, locator)
            return voc.read_voc(path, root, locator) if root.tag == "annotation" else None
        if suffix == ".json" and re.search(r'"(images|coordinates|imagePath)"', text):
            with contextlib.suppress(json.JSONDecodeError, RecursionError):  # It may be lines.
                match document := json.loads(text):
                    case {"images": [{"file_name": _, "id": _}, *_]} | {
                        "images": [],
                        "categories": _,
                    }:
                        return read_coco(path, document, locator)
                    case {"imagePath": _, "shapes": _}:
                        return read_labelme(path, document, locator)
                    case [{"imagefilename": _} | {"image": _, "annotations": list()}, *_]:
                        return read_create_ml(path, document, locator)
        if suffix == ".labels" and text.startswith("{"):  # Edge Impulse's.
            raise _unread(path)
        if suffix == ".txt" and voc.is_class_list(path):
            return voc.read_class_list(path, text, locator)
        is_yolo = suffix == ".txt" and (not text.strip() or yolo.has_objects(text))
        photo = locator.described_by(path) if is_yolo else None
        if photo and (text.strip() or self.numberings.nearest(path.parent.absolute())):
            return yolo.read_yolo(path, text, photo, self.numberings)
        return None

    def _is_of_another_tool(self, path: Path, text: str) -> bool:
        if path.suffix.lower() == ".txt":
            return bool(_NAME_AND_BOX.match(text) and self.locator.described_by(path))
        return bool(_KEY_OF_LABELS.search(text)) and bool(
            NAMED_FOR_LABELS.search(path.name)
            or self.locator.is_named_in(text)
            or self.locator.described_by(path)
        )

    def named(self, readings: Iterable[ParsedLabels]) -> Iterator[Row]:
        """Yield all their rows, with names for the numbers in plain lists."""
        numbered: list[Row] = []
        for reading in readings:
            if reading.kind == "list":
                numbered += reading.rows
            else:
                yield from reading.rows
        yield from lists.with_names(numbered, self.numberings)


def _objects(shapes: Iterable[Row]) -> list[Row]:
    """Join the parts of each object."""
    found: dict[object, Row] = {}
    for number, row in enumerate(shapes):
        key = number if row.group is None or not row.box else (row.path, row.label, str(row.group))
        if (first := found.setdefault(key, row)) is not row and first.box and row.box:
            box = Box.around(x[at : at + 2] for x in (first.box[:4], row.box[:4]) for at in (0, 2))
            found[key] = first._replace(box=box.on(*first.box.drawn_on or ()))
    return [*found.values()]


def _unread(path: Path) -> UnreadLabels:
    return UnreadLabels(
        f"{path} labels photos in a form that is not read. Export them as COCO, YOLO or Pascal "
        "VOC, or write a CSV file with the header `path,label`."
    )
