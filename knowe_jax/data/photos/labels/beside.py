"""The labelled photos of a folder or a zip: by its folders, or by the files that lie among them."""

import glob
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from knowe_jax.data.formats.other_kinds import TABLES, wrong_kind
from knowe_jax.data.formats.tables import NoHeader
from knowe_jax.data.photos.labels.folders import Layout, Parts, Place
from knowe_jax.data.photos.labels.readers import reading as readers
from knowe_jax.data.photos.labels.readers.columns import NoLabels
from knowe_jax.data.photos.labels.readers.reading import Reader, Reading, UnreadLabels
from knowe_jax.data.photos.labels.readers.voc import MASKS
from knowe_jax.data.photos.labels.rows import Row, one_for_each_photo
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.data.photos.labels.splits import TEST, TRAINING, VALIDATION, split_in, words_of
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label, clean_name


@dataclass(frozen=True, eq=False)
class Folder:
    """The `photos` below `root`, of which there is at least one, and the `others` among them."""

    root: Path
    source: Manifest
    reader: Reader
    layout: Layout
    photos: list[Path]
    others: list[Path]

    def rows(self, may_be_loose: bool, stops_if_unclear: bool) -> list[Row]:
        """A photo in no class's folder gets an empty label."""
        labels = {x: Label(*map(clean_name, x.names or ())) for x in self.layout.places.values()}
        places = ((path, self._place_of(path)) for path in self.photos)
        by_folders = {
            path: Row(path, labels[place], split=place.split)
            for path, place in places
            if place.names is not None and path.parent.name not in MASKS
        }
        classes = {row.label for row in by_folders.values() if row.label}
        found = self._readings(by_folders, not (classes or may_be_loose))
        rows = self._with_splits(found)
        if any(row.label for row in rows) and not _repeat(rows, by_folders):
            return self._by_files(found, rows, by_folders, len(classes) > 1)
        if found and len(classes) < 2 and not any(row.label for row in rows):
            raise InputError(f"{next(iter(found))} gives no photo a class. Label them first.")
        self._explain(stops_if_unclear)
        splits = {row.path: row.split for row in rows}
        return [x._replace(split=splits.get(x.path) or x.split) for x in by_folders.values()]

    def _readings(self, by_folders: dict[Path, Row], is_needed: bool) -> dict[Path, Reading]:
        """Any file may lie among photos, so a fault counts only if it may hide their labels."""
        found, faults, columns = {}, list[InputError](), self.source.columns
        files = self.reader.locator.files
        for path in self.others:
            suffix, name = path.suffix.lower(), path.name.lower()
            # Kaggle's sample submission has made-up labels.
            if suffix not in {*readers.SUFFIXES, *TABLES} or "submission" in name:
                continue
            try:
                if suffix in TABLES:
                    raise wrong_kind(path, b"") or NoHeader()
                own = self.reader.read(path, columns)
            except InputError as error:
                if self._hides_labels(path, error, by_folders):
                    raise InputError(f"{error} {_or_without(path)}") from error
                faults += [error] if columns or not isinstance(error, NoHeader) else []
                continue
            if any(files.is_file(row.path) for row in own.rows):
                found[path] = own
            elif own.rows and own.kind == "export":
                faults.insert(0, InputError(f"{missing_photos(path)} {_or_without(path)}"))
                is_needed = True
        if faults and not found and (is_needed or columns):
            raise faults[0]
        return found

    def _hides_labels(self, path: Path, error: InputError, by_folders: dict[Path, Row]) -> bool:
        if path.suffix.lower() in TABLES:
            return bool(readers.NAMED_FOR_LABELS.search(path.name))
        if isinstance(error, NoLabels) and error.columns:  # A column of another name may be one.
            rows = Reader(self.reader.locator, bool).read(path, error.columns).rows
            pairs = {(by_folders[x.path].label, x.label) for x in rows if x.path in by_folders}
            return len(pairs) > len(dict(pairs))
        if isinstance(error, NoHeader | NoLabels | UnreadLabels) or self.source.columns:
            return isinstance(error, UnreadLabels)
        start = self.reader.locator.files.start(path, 100_000)
        return self.reader.locator.is_named_in(start.decode(errors="ignore").replace("\0", ""))

    def _with_splits(self, found: dict[Path, Reading]) -> list[Row]:
        """A split is in the row, in the name of its file, of a list of photos, or of a folder."""
        listed: dict[Path, str] = {}
        locator = self.reader.locator
        for kind in (TRAINING, VALIDATION, TEST) if found else ():  # `trainval` has both.
            for path in self.others:
                if (
                    path.suffix == ".txt"
                    and path not in found
                    and split_in(path.stem) == (kind, ())
                ):
                    lines = filter(None, map(str.strip, locator.files.text(path).splitlines()))
                    listed |= dict.fromkeys(locator.locate(path, lines).values(), kind)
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
        self, found: dict[Path, Reading], rows: list[Row], by_folders: dict[Path, Row], rivals: bool
    ) -> list[Row]:
        """`rivals` if the folders would give several classes too."""
        listed, splits = {row.path for row in rows}, {None, *(row.split for row in rows)}
        labelled, first = one_for_each_photo(rows), next(row.file for row in rows if row.label)
        known = {by_folders[path].label for path in listed if path in by_folders}
        left = [x for x in by_folders.values() if x.path not in listed and x.split in splits]
        is_export = all(own.kind == "export" for own in found.values())
        is_whole = len({x.label for x in labelled}) > 1 and all(x.label in known for x in left)
        if rivals and first and not self.source.columns and not (is_export and is_whole):
            differing = (x for x in labelled if x.path in by_folders)
            row = next((x for x in differing if x.label != by_folders[x.path].label), labelled[0])
            raise InputError(
                f"The folders in {self.root} and {first} give different classes: {row.path} is "
                f"labelled {row.label}. To use the labels alone, add --not-class '*'. "
                + _or_without(first)
            )
        log.info("Taking the classes from %s.", first_few(found, 3))
        for doubt in (doubt for own in found.values() for doubt in own.doubts):
            log.warning("%s", doubt)
        if unused := sorted({*listed, *(x.path for x in left)} - {x.path for x in labelled}):
            log.warning("Passing over photos that have no class there: %s.", first_few(unused, 3))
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
            log.warning(
                "Passing over the photos in %s. If that is a class, add %s.",
                listed(layout.passed_over),
                _flags("as-class", layout.passed_over),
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
    patterns = {
        re.sub(r"\d", "[0-9]" if x[-1].isdigit() else "?", glob.escape(x[-1])) for x in folders
    }
    return " ".join(f"--{option} {shlex.quote(x)}" for x in sorted(patterns)[:10])
