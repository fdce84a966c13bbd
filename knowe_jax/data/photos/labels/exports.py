"""The labelled photos of a folder or a zip: by its folders, or by the manifests in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from knowe_jax.data.formats.tables import NoHeader
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels import manifests
from knowe_jax.data.photos.labels.columns import NoLabels
from knowe_jax.data.photos.labels.layout import Layout, Parts, Place, read_layout
from knowe_jax.data.photos.labels.manifests import Row, Rows
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.data.photos.pictures.decoding import has_photo_content
from knowe_jax.data.photos.pictures.kinds import is_picture_name, is_raw_name
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label, clean_name

_MAKERS_NAMES = {"metadata.csv", "metadata.jsonl", "_classes.csv"}  # Hugging Face, Roboflow.
_NOTES = {*manifests.SUFFIXES, ".txt", ".md", ".xml", ".yaml", ".yml", ".xmp", ".aae", ".html"}
_MOST_TABLES = 20  # More are sidecars, one for each photo.


def photos_below(root: Path, files: Files) -> list[Path]:
    """List the pictures, and name what else may hold some."""
    listing = files.below(root)
    photos = [path for path in listing.files if is_photo(path, files)]
    rest = set(listing.files).difference(photos)
    others = [x for x in listing.files if x in rest and x.suffix.lower() not in {*_NOTES, ""}]
    if others:
        count = (
            "1 file that is no picture"
            if len(others) == 1
            else f"{len(others)} files that are no pictures"
        )
        remedy = " Give the zips themselves." * any(x.suffix.lower() == ".zip" for x in others)
        log.warning("Passing over %s: %s.%s", count, first_few(others, 3), remedy)
    for folder in listing.hidden:
        if folder.name != ".git" and any(
            is_picture_name(x.name) for x in files.below(folder).files
        ):
            log.warning("%s is hidden, so its photos are passed over.", folder)
    return _without_raw_twins(photos)


def _without_raw_twins(photos: list[Path]) -> list[Path]:
    """Cameras save each shot both as RAW and as JPEG."""
    if not (raw := {path for path in photos if is_raw_name(path.name)}):
        return photos
    shots = {path.with_suffix("") for path in photos if path not in raw}
    if twins := {path for path in raw if path.with_suffix("") in shots}:
        log.info("Passing over RAW files that have a twin: %s.", first_few(sorted(twins), 3))
    return [path for path in photos if path not in twins]


def is_photo(path: Path, files: Files) -> bool:
    """A broken file with a photo's suffix counts, so that it is reported and not lost."""
    if is_picture_name(path.name):
        return True
    file = files.file(path)
    return (not isinstance(file, Path) or file.is_file()) and has_photo_content(file)


@dataclass(frozen=True, eq=False)
class Export:
    """The `photos` below `root`, of which there is at least one."""

    root: Path
    files: Files
    photos: list[Path]
    layout: Layout

    @classmethod
    def at(
        cls, root: Path, files: Files, is_known: Callable[[str], bool], may_be_loose: bool
    ) -> "Export | None":
        if not (photos := photos_below(root, files)):
            return None
        is_zip, depth = files.is_zip(root), len(root.parts)
        layout = read_layout(
            {path.parts[depth:-1] for path in photos},
            root.stem if is_zip else root.resolve().name,
            is_known=is_known,
            is_zip=is_zip,
            may_be_loose=may_be_loose,
        )
        return cls(root, files, photos, layout)

    def by_folders(self) -> list[Row]:
        """A photo in no class's folder gets an empty label."""
        labels = {
            folder: Label(*map(clean_name, place.names))
            for folder, place in self.layout.places.items()
            if place.names is not None
        }
        return [
            Row(path, labels[folder], self.layout.places[folder].split)
            for path in self.photos
            if (folder := self._folder_of(path)) in labels
        ]

    def by_manifests(self, columns: Sequence[str] | None, may_be_loose: bool) -> list[Row] | None:
        """Return `None` if the folders give the classes.

        A manifest that is not named as its maker names it counts only where they give none.
        """
        tables = [
            x
            for x in self.files.below(self.root).files
            # Kaggle's sample submission has made-up labels.
            if x.suffix.lower() in manifests.SUFFIXES and "submission" not in x.name.lower()
        ]
        named = [path for path in tables if path.name.lower() in _MAKERS_NAMES]
        if len(tables) > _MOST_TABLES:
            tables = [x for x in tables if x.suffix.lower() != ".json" or x.parent == self.root]
        classes = {place.names for place in self.layout.places.values() if place.names}
        is_needed = bool(columns) or not (classes or may_be_loose)
        found = self._read(named or tables[:_MOST_TABLES], columns, is_needed, bool(named))
        if not found:
            return None
        rows = self._merged(found) if named or is_needed or len(classes) < 2 else []
        if not rows or (classes and not columns and all(str(x.label).isdigit() for x in rows)):
            log.info("The folders give the classes. To use %s instead, give it.", next(iter(found)))
            return None
        log.info("Taking the classes from %s.", first_few(found, 3))
        for doubt in (doubt for own in found.values() for doubt in own.doubts):
            log.warning("%s", doubt)
        listed, splits = {row.path for row in rows}, {row.split for row in rows}
        places = ((path, self._place_of(path)) for path in self.photos if path not in listed)
        if left := [
            x for x, place in places if place.names is not None and place.split in splits | {None}
        ]:
            log.warning("Passing over photos that have no class there: %s.", first_few(left, 3))
        return rows

    def explain_folders(self) -> None:
        """Say which folders did not become classes, and which did so doubtfully."""
        layout, root = self.layout, self.root

        def listed(folders: list[Parts]) -> str:
            return first_few((root.joinpath(*parts) for parts in folders), 3)

        if layout.wrappers:
            log.info("Taking no class from the name of %s.", listed(layout.wrappers))
        if layout.passed_over:
            log.warning(
                "Passing over the photos in %s. If they are needed, give that folder by itself.",
                listed(layout.passed_over),
            )
        if layout.sole:
            log.warning(
                "Taking %s for a class that holds all the others. If that is wrong, give the "
                "folders that hold the classes instead, such as %s.",
                layout.sole[-1],
                listed([layout.fork]),
            )
        if layout.repeated:
            log.warning(
                "%s hold the same folders, and both levels are taken for classes. If the upper are "
                "none, give those folders instead. If the lower are none, move their photos up.",
                listed(layout.repeated),
            )
        told = {layout.sole, *layout.repeated}
        if doubtful := [x for x in layout.doubtful if x not in told]:
            log.warning(
                "Taking the name of %s for a class. If it is none, move its content up.",
                listed(doubtful),
            )
        used = {parts[:end] for parts in layout.places for end in range(len(parts) + 1)}
        for folder in self.files.below(root).folders:
            if (parts := folder.parts[len(root.parts) :]) not in used and parts[:-1] in used:
                log.warning("%s holds no photos, so it is no class.", folder)

    def _read(
        self, tables: list[Path], columns: Sequence[str] | None, is_needed: bool, are_named: bool
    ) -> dict[Path, Rows]:
        """Any table may lie among photos, so a fault counts only if a manifest is needed."""
        found, faults = {}, list[InputError]()
        for path in tables:
            try:
                own = manifests.labelled_rows(path, self.files, columns, self.root)
            except NoHeader as error:
                faults += [error] if columns else []
            except NoLabels as error:
                faults.append(error)
            except InputError as error:
                if are_named or (is_needed and not columns):
                    raise
                faults.insert(0, error)
            else:
                if are_named or any(self.files.is_file(row.path) for row in own.rows):
                    found[path] = own
        if is_needed and faults and not found:
            raise faults[0]
        return found

    def _merged(self, found: dict[Path, Rows]) -> list[Row]:
        merged: dict[Path, tuple[Path, Row]] = {}
        for manifest, own in found.items():
            kind, _ = split_in(manifest.stem)
            for row in own.rows:
                split = (
                    row.split
                    or (kind if len(found) > 1 else None)
                    or self._place_of(row.path).split
                )
                source, first = merged.setdefault(row.path, (manifest, row._replace(split=split)))
                if first.label != row.label:
                    raise InputError(
                        f"{source} labels {row.path} as {first.label}, and {manifest} as "
                        f"{row.label}. Give one of the two files."
                    )
                if not first.split and split:  # One file may list all the photos.
                    merged[row.path] = manifest, row._replace(split=split)
        return [row for _, row in merged.values()]

    def _folder_of(self, path: Path) -> Parts:
        return path.parts[len(self.root.parts) : -1]

    def _place_of(self, path: Path) -> Place:
        return self.layout.places.get(self._folder_of(path), Place(()))
