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
from knowe_jax.data.formats.tables import NoHeader
from knowe_jax.data.photos.labels.answers import skipped_guesses
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.readers import lists, manifests, voc, yolo
from knowe_jax.data.photos.labels.readers.coco import read_coco
from knowe_jax.data.photos.labels.readers.columns import NoLabels
from knowe_jax.data.photos.labels.readers.create_ml import read_create_ml
from knowe_jax.data.photos.labels.readers.cvat import read_cvat
from knowe_jax.data.photos.labels.readers.labelme import read_labelme
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.errors import InputError, first_line

SUFFIXES = {".csv", ".tsv", ".txt", ".lst", ".list", ".xml", ".labels", *JSON_SUFFIXES}
NAMED_FOR_LABELS = re.compile("label|annot", re.IGNORECASE)

_MAKERS_NAMES = {"metadata.csv", "metadata.jsonl", "_classes.csv"}  # Hugging Face, Roboflow.
_KEY_OF_LABELS = re.compile(
    r'["<](labels?(_id)?|annotations?|regions|class(es|Title|_name)?|category(_id)?)("\s*:|[ >])'
)
_NAME_AND_BOX = re.compile(r"\S+([ ,]+[-.\d]+){4}")  # As KITTI's lines start.


class ParsedLabels(NamedTuple):
    """An `export` is known by its own files. `doubts` are warnings, should the rows be used."""

    rows: list[Row]
    kind: Literal["export", "table", "list"]
    doubts: Sequence[str] = ()


class UnreadLabels(InputError):
    """A file that surely labels photos."""


@dataclass(frozen=True, eq=False)
class LabelReader:
    """`is_class` says that a name is one class, whatever it looks like."""

    locator: Locator
    is_class: Callable[[str], bool] = lambda _: False

    @functools.cached_property
    def numberings(self) -> yolo.Numberings:
        return yolo.Numberings(self.locator)

    def read(
        self, path: Path, columns: Sequence[str] | None, only_photos: bool = False
    ) -> ParsedLabels:
        """Raises `NoHeader` if it lists no photos, and `NoLabels` if no classes."""
        reading, files = self._read(path, columns, only_photos), self.locator.files
        rows = [row for row in reading.rows if files.is_kept(row.path, self.locator.root)]
        if only_photos or not (guessed := [row.path for row in rows if row.is_guess]):
            return reading._replace(rows=rows)
        # COCO also lists each photo without a label, which would be reported a second time.
        skipped, news = set(guessed), skipped_guesses(path, len(guessed))
        rows = [x for x in rows if not x.is_guess and (x.label or x.path not in skipped)]
        if not any(row.label for row in rows):
            raise NoLabels(f"{news} No other photo there has a class.")
        return reading._replace(rows=rows, doubts=[*reading.doubts, news])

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
        text = self.locator.files.text(path)
        try:
            if (rows := self._exported(path, text)) is not None:
                cut = (x._replace(box=x.box and x.box.cut_to_photo()) for x in rows)
                return ParsedLabels([*cut], "export")
        except InputError as error:
            raise UnreadLabels(str(error)) from error
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise UnreadLabels(f"Cannot read {path}: {cause}. Export it again.") from error
        try:
            spaced = None if columns else lists.spaced_sheet(path, text, self.locator)
            sheet = spaced or manifests.parse_manifest(path, text, columns)
            if only_photos:
                return ParsedLabels(manifests.listed_rows(sheet, columns, self.locator), "table")
            rows, doubts = manifests.labelled_rows(sheet, columns, self.locator, self.is_class)
        except (NoHeader, NoLabels) as error:
            if not getattr(error, "columns", None) and self._is_of_another_tool(path, text):
                raise _unread(path) from error
            raise
        is_export = path.name.lower() in _MAKERS_NAMES or sheet.column("annotation_id") is not None
        return ParsedLabels(rows, "export" if is_export else "list" if spaced else "table", doubts)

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
                    case {"images": [{"file_name": _, "id": _}, *_]}:
                        return read_coco(path, document, locator)
                    case {"imagePath": _, "shapes": _}:
                        return read_labelme(path, document, locator)
                    case [{"imagefilename": _} | {"image": _, "annotations": list()}, *_]:
                        return read_create_ml(path, document, locator)
        if suffix == ".labels" and text.startswith("{"):  # Edge Impulse's.
            raise _unread(path)
        if suffix == ".txt" and voc.is_class_list(path, text):
            return voc.read_class_list(path, text, locator)
        if suffix == ".txt" and yolo.has_objects(text) and (photo := locator.described_by(path)):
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


def _unread(path: Path) -> UnreadLabels:
    return UnreadLabels(
        f"{path} labels photos in a form that is not read. Export them as COCO, YOLO or Pascal "
        "VOC, or write a CSV file with the header `path,label`."
    )
