"""The labelled photos of a folder or a zip: by its folders, or by the files that lie among them."""

import glob
import logging
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from knowe_jax.data.formats.other_kinds import TABLES, wrong_kind
from knowe_jax.data.formats.tables import NoHeader
from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.labels.folders import VOC_MASKS, Layout, Parts, Place, is_container
from knowe_jax.data.photos.labels.readers import reading as readers
from knowe_jax.data.photos.labels.readers.columns import NoLabels
from knowe_jax.data.photos.labels.readers.reading import LabelReader, ParsedLabels, UnreadLabels
from knowe_jax.data.photos.labels.readers.split_lists import split_lists
from knowe_jax.data.photos.labels.readers.voc import is_class_list
from knowe_jax.data.photos.labels.rows import Row, labelled_rows
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.data.photos.labels.splits import split_in, words_of
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label, clean_name

_MASKS = Reason("masks and previews", level=logging.INFO)
_CLASS_LISTS = Reason("lists of classes beside the boxes", level=logging.INFO)
_REPEAT = Reason("files that add no class to the folders' names", level=logging.INFO)
_BOXES_REPEAT = Reason(
    "files of boxes that only repeat the folders' names", "To use the boxes, add --not-class '*'."
)
_OF_CLASSES = {"classes", "categories", "class_names"}


@dataclass(frozen=True, eq=False)
class Folder:
    """The `photos` below `root`, of which there is at least one, and the `others` among them."""

    root: Path
    source: Manifest
    reader: LabelReader
    layout: Layout
    photos: list[Path]
    others: list[Path]
    takes_boxes: bool

    def rows(self, may_be_loose: bool, stops_if_unclear: bool) -> list[Row]:
        """A photo in no class's folder gets an empty label."""
        labels = {x: Label(*map(clean_name, x.names or ())) for x in self.layout.places.values()}
        files = self.reader.locator.files
        places = ((path, self._place_of(path)) for path in self.photos)
        by_folders = {
            path: Row(path, labels[place], split=place.split)
            for path, place in places
            if place.names is not None and not any(map(VOC_MASKS.fullmatch, place.names))
        }
        files.account.presume(_MASKS, filterfalse(self.reader.locator.is_no_mask, self.photos))
        classes = {row.label for row in by_folders.values() if row.label}
        found = self._readings(by_folders, not (classes or may_be_loose))
        if len(classes) > 1:  # A few remarks, such as `1.jpg is blurry`, are no list.
            found = {x: y for x, y in found.items() if not _are_remarks(y, len(by_folders))}
        listed = split_lists(self.reader, [x for x in self.others if x not in found], self.photos)
        rows = self._with_splits(found, listed)
        if any(x.label for x in rows):
            goes_by_files = not _repeat(rows, by_folders)
        else:  # Then they are refused, unless the folders give classes.
            goes_by_files = bool(rows) and len(classes) < 2
        if goes_by_files:
            # A folder that is all of one split, while others are of another, is no class.
            kinds = {(x.label, listed.get(x.path)) for x in by_folders.values() if x.label}
            are_splits = len(kinds) == len(classes) and len({x for _, x in kinds} - {None}) > 1
            return self._by_files(found, rows, by_folders, len(classes) > 1 and not are_splits)
        if len(classes) < 2 and not found and not any(self.reader.is_class(x[-1]) for x in classes):
            self._check_nothing_is_unread(bool(classes) or not may_be_loose)
        self._explain(stops_if_unclear)
        has_boxes = self.takes_boxes and any(row.box for row in rows)
        files.account.presume(_BOXES_REPEAT if has_boxes else _REPEAT, found)
        splits = listed | {row.path: row.split for row in rows if row.split}
        return [x._replace(split=splits.get(x.path) or x.split) for x in by_folders.values()]

    def _readings(self, by_folders: dict[Path, Row], is_needed: bool) -> dict[Path, ParsedLabels]:
        """Any file may lie among photos, so a fault counts only if it may hide their labels."""
        found, faults, columns = {}, list[InputError](), self.source.columns
        files = self.reader.locator.files
        for path in self.others:
            suffix, name = path.suffix.lower(), path.name.lower()
            # Kaggle's sample submission has made-up labels, and a class's id is no photo's.
            is_other = "submission" in name or (path.stem in _OF_CLASSES and not is_needed)
            if suffix not in {*readers.SUFFIXES, *TABLES} or is_other:
                continue
            try:
                if suffix in TABLES:
                    raise wrong_kind(path, b"") or NoHeader()
                own = self.reader.read(path, columns)
            except InputError as error:
                if self._hides_labels(path, error, by_folders):
                    remedy = "" if is_needed else f" {_or_without(path)}"
                    raise InputError(f"{error}{remedy}") from error
                faults += [error] if columns or not isinstance(error, NoHeader) else []
                continue
            if own.has_photos(files):
                found[path] = own
            elif own.rows and own.kind == "export":
                faults.insert(0, InputError(f"{missing_photos(path)} {_or_without(path)}"))
                is_needed = True
        if any(row.box for own in found.values() for row in own.rows):
            files.account.presume(_CLASS_LISTS, filter(is_class_list, found))
            found = {x: own for x, own in found.items() if not is_class_list(x)}
        else:  # Only beside YOLO's boxes does a blank text say that its photo is empty.
            found = {
                x: y for x, y in found.items() if x.suffix != ".txt" or any(z.label for z in y.rows)
            }
        if faults and not found and (is_needed or columns):
            raise faults[0]
        return found

    def _hides_labels(self, path: Path, error: InputError, by_folders: dict[Path, Row]) -> bool:
        if path.suffix.lower() in TABLES:
            return bool(readers.NAMED_FOR_LABELS.search(path.name))
        if isinstance(error, NoLabels) and error.columns:  # A column of another name may be one.
            rows = LabelReader(self.reader.locator, bool).read(path, error.columns).rows
            pairs = {(by_folders[x.path].label, x.label) for x in rows if x.path in by_folders}
            return len(pairs) > len(dict(pairs))
        if isinstance(error, NoHeader | NoLabels | UnreadLabels) or self.source.columns:
            return isinstance(error, UnreadLabels)
        start = self.reader.locator.files.start(path, 100_000)
        return self.reader.locator.is_named_in(start.decode(errors="ignore").replace("\0", ""))

    def _check_nothing_is_unread(self, is_needed: bool) -> None:
        """If the folders give at most one class, whatever describes the photos may hold theirs."""
        locator, root = self.reader.locator, self.root
        files = [x for x in self.others if x.suffix.lower() in readers.SUFFIXES]
        unread = [x for x in files if self.reader.describes(x, self.photos)]
        if is_container(root.name):
            beside = locator.files.directly_in(root.parent)
            unread += [x for x in beside if readers.NAMED_FOR_LABELS.search(x.name)]
        masks = [x for x in self.layout.places if any(map(VOC_MASKS.fullmatch, x))]
        if masks and is_needed:
            raise InputError(
                f"{root.joinpath(*masks[0])} may hold the labels of the photos in {root}, but "
                "masks are not read. Give the polygons that they were made from, or export as COCO."
            )
        if unread and is_needed:
            raise InputError(
                f"{unread[0]} may hold the labels of the photos in {root}, and is not read. Give a "
                "folder that holds both, name a table's columns with --columns PHOTO,CLASS, or "
                "write a CSV file with the header `path,label`. To use a folder's name, add "
                "--as-class with that name."
            )

    def _with_splits(self, found: dict[Path, ParsedLabels], listed: dict[Path, str]) -> list[Row]:
        """A split is in the row, in the name of its file, of a list of photos, or of a folder."""
        locator = self.reader.locator
        # A file of one photo has that photo's name.
        named = {x: split_in(x.stem)[0] for x in found if not locator.described_by(x)}
        by_file = named if len(named) > 1 else {}
        return [
            row._replace(
                split=row.split
                or by_file.get(row.file or row.path)
                or listed.get(row.path)
                or self._place_of(row.path).split
            )
            for row in self.reader.named(found.values())
        ]

    def _by_files(
        self,
        found: dict[Path, ParsedLabels],
        rows: list[Row],
        by_folders: dict[Path, Row],
        rivals: bool,
    ) -> list[Row]:
        """`rivals` if the folders would give several classes too."""
        listed, splits = {row.path for row in rows}, {None, *(row.split for row in rows)}
        labelled = labelled_rows(rows, self.takes_boxes, self.reader.locator.files.account)
        first = next(x.file for x in rows if x.label)
        known = {by_folders[path].label for path in listed if path in by_folders}
        left = [x for x in by_folders.values() if x.path not in listed and x.split in splits]
        left = [x for x in left if self.reader.locator.is_no_mask(x.path)]
        is_export = all(own.kind == "export" for own in found.values())
        is_whole = len({x.label for x in labelled if x.label}) > 1 and all(
            x.label in known for x in left
        )
        if rivals and first and not self.source.columns and not (is_export and is_whole):
            differing = (x for x in labelled if x.label and x.path in by_folders)
            row = next((x for x in differing if x.label != by_folders[x.path].label), labelled[0])
            raise InputError(
                f"The folders in {self.root} and {first} give different classes: {row.path} is "
                f"labelled {row.label}. To use the labels alone, add --not-class '*'. "
                + _or_without(first)
            )
        log.info(
            "Taking the classes from %s.", first_few(dict.fromkeys(x.file for x in labelled), 3)
        )
        return labelled

    def _explain(self, stops_if_unclear: bool) -> None:
        """Say which folders gave no class, and stop at those that may or may not be one."""
        layout, root = self.layout, self.root

        def listed(folders: list[Parts]) -> str:
            return first_few((root.joinpath(*parts) for parts in folders), 3)

        if layout.unclear and stops_if_unclear:
            raise InputError(
                f"Cannot tell whether these folders are classes: {listed(layout.unclear)}. If they "
                f"are, add {_flags('as-class', layout.unclear)}. To learn their photos without "
                "their names, write --not-class instead. To leave them out, write --exclude."
            )
        if layout.wrappers:
            log.info("Taking no class from the name of %s.", listed(layout.wrappers))
        if layout.passed_over:
            remedy = f"If that is a class, add {_flags('as-class', layout.passed_over)}."
            self.reader.locator.files.account.presume(
                Reason(f"the photos in {listed(layout.passed_over)}", remedy),
                (x for x in self.photos if self._place_of(x).names is None),
            )
        for folders, why in ((layout.alike, "the same folders"), (layout.sole, "all the classes")):
            if folders:
                flags = _flags("not-class", folders)
                log.warning(
                    "There are %s in %s. If that is no class, add %s.", why, listed(folders), flags
                )
        used = {parts[:end] for parts in layout.places for end in range(len(parts) + 1)}
        used |= {x.parts[len(root.parts) :] for path in self.others for x in path.parents}
        for folder in self.reader.locator.files.below(root).folders:
            if (parts := folder.parts[len(root.parts) :]) not in used and parts[:-1] in used:
                log.warning("%s holds no photos, so it is no class.", folder)

    def _place_of(self, path: Path) -> Place:
        return self.layout.places.get(path.parts[len(self.root.parts) : -1], Place(()))


def missing_photos(path: Path) -> str:
    return (
        f"None of the photos of {path} lies in its folder or below. Put it beside them, or give a "
        "folder that holds both."
    )


def _are_remarks(reading: ParsedLabels, photos: int) -> bool:
    texts = {str(row.label) for row in reading.rows if " " in str(row.label)}
    return reading.kind == "list" and len(texts) == len(reading.rows) < photos / 2


def _repeat(rows: list[Row], by_folders: dict[Path, Row]) -> bool:
    """Whether the rows say nothing that the folders do not: their names, or a number for each."""
    own = (row for row in rows if row.label and row.path in by_folders)
    pairs = {(by_folders[row.path].label, row.label) for row in own}
    if all(folder and str(label).isdecimal() for folder, label in pairs):
        return len(pairs) == len(dict(pairs)) > 0
    return all(_words(label) <= _words(folder) for folder, label in pairs)


def _words(label: Label) -> set[str]:
    return {"".join(words_of(name)) or name for name in label}


def _or_without(path: Path) -> str:
    """Sidecars come by the hundred, so all files of that kind are named."""
    return f"To use the folders' names, add --exclude {shlex.quote(f'*{path.suffix}')}."


def _flags(option: str, folders: Iterable[Parts]) -> str:
    patterns = {re.sub(r"(?<=.)\d", "?", glob.escape(folder[-1])) for folder in folders}
    return " ".join(f"--{option} {shlex.quote(x)}" for x in sorted(patterns)[:10])
