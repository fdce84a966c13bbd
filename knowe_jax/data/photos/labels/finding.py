"""Finding photos and their labels, in folders, zips and files of labels."""

import collections
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from knowe_jax.data.formats.other_kinds import wrong_kind
from knowe_jax.data.formats.tables import NoHeader
from knowe_jax.data.photos.account import EXCLUDED, Reason
from knowe_jax.data.photos.files import File, Files, fits, is_litter, order
from knowe_jax.data.photos.labels.beside import Folder, missing_photos
from knowe_jax.data.photos.labels.folders import Layout
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.readers.reading import SUFFIXES, LabelReader
from knowe_jax.data.photos.labels.readers.yolo import YAML
from knowe_jax.data.photos.labels.rows import Row, labelled_rows, skip, use
from knowe_jax.data.photos.labels.source import Manifest, Source
from knowe_jax.data.photos.labels.splits import TRAINING, chosen_split, split_in
from knowe_jax.data.photos.listing import is_photo, photos_below
from knowe_jax.data.photos.videos.containers import is_video
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import photo_path
from knowe_jax.taxonomy import Label, clean_name

_LAYOUT = "CLASS/photo.jpg, to any depth"
_OTHER_SPLITS = Reason("photos and boxes of other splits", level=logging.DEBUG)


class Photo(NamedTuple):
    label: Label
    path: File


class Inventory(NamedTuple):
    """What one folder, zip or file of labels holds.

    Attributes:
        files: opens the rows' paths, which may lie in a zip.
        folder: the names on its own path, if the folders in it name the classes.
    """

    source: Manifest
    files: Files
    rows: list[Row]
    folder: tuple[str, ...] = ()

    @property
    def photos(self) -> list[Photo]:
        return [Photo(row.label, self.files.file(row.path)) for row in self.rows]


@dataclass(frozen=True)
class Purpose:
    """What photos are wanted for.

    Attributes:
        is_test: take the test split, and not the training split.
        is_known: whether a model has a class of this name.
        under_a_class: a photo outside any class's folder gets an empty label.
        may_name_class: whether the command has an option for that.
        stops_if_unclear: otherwise a folder that may be a class is one.
        takes_boxes, takes_videos: otherwise photos are used whole, and videos are passed over.
        is_normal: only good parts are wanted, so the training split need have no other class.
        takes_all_splits: otherwise one is chosen.
    """

    is_test: bool = False
    is_known: Callable[[str], bool] = lambda _: False
    under_a_class: bool = False
    may_name_class: bool = False
    stops_if_unclear: bool = True
    takes_boxes: bool = False
    takes_videos: bool = False
    is_normal: bool = False
    takes_all_splits: bool = False


_TO_LEARN = Purpose()


def labelled_photos(
    sources: Source | Sequence[Source], purpose: Purpose = _TO_LEARN
) -> list[Photo]:
    """For a purpose that takes only whole photos."""
    return [photo for inventory in labelled(sources, purpose) for photo in inventory.photos]


def labelled(sources: Source | Sequence[Source], purpose: Purpose) -> list[Inventory]:
    """List folders, zips and files of labels, each sorted by label and name."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    opened, disks = [], dict[object, Files]()
    for source in map(Manifest.of, given):
        files = disks.setdefault((source.encoding, source.exclude, source.cells), files_of(source))
        if not fits((path := photo_path(source)).name, source.exclude):
            opened.append(_Opened(path, files, source))
        else:
            files.account.skip(EXCLUDED, [path])
    found = {x: x.rows(purpose) for x in opened if not x.files.is_folder(x.path)}
    # As in `knowe new export/*`, where the photos' folder comes beside their labels.
    parents = {row.path.parent for rows in found.values() for row in rows if row.file}
    folders = [x for x in opened if x not in found]
    for own in [x for x in folders if any(y.is_relative_to(x.path) for y in parents)]:
        folders.remove(own)
        photos_below(own.path, own.files, purpose.takes_videos)  # So that the rest is reported.
    found = {x: found.get(x) or x.rows(purpose) for x in opened if x in found or x in folders}
    # As in `knowe new photos/*`.
    are_classes = len(folders) > 1 and any(not any(row.label for row in found[x]) for x in folders)
    if are_classes := are_classes and not purpose.under_a_class:
        log.info("Taking %s for classes.", first_few((x.name for x in folders), 3))
    _warn_of_splits(folders)
    inventories = []
    for own, rows in found.items():
        if are_classes and own.files.is_folder(own.path):
            rows = [
                x._replace(label=Label(own.name, *x.label)) for x in rows if x.label or not x.box
            ]
        rows = _of_one_split(own, _in_classes(own.path, rows, purpose), purpose)
        use(rows, own.files.account)
        if empty := [row.path for row in rows if row.box and not row.label]:
            log.info("Taking the photos that have no box for empty: %s.", first_few(empty, 3))
        rows.sort(key=lambda row: (row.label, order(row.path), row.seconds or 0))
        is_above = not (are_classes or purpose.under_a_class or any(row.file for row in rows))
        folder = (*map(clean_name, own.path.absolute().parent.parts), own.name) * is_above
        inventories.append(Inventory(own.source, own.files, rows, folder))
    for files in disks.values():
        files.account.close()
    return inventories


def photos_at(given: Source, takes_videos: bool = False) -> Inventory:
    """List the photos in a folder, a zip or a manifest, without their labels.

    Any other path is taken for one photo.
    """
    path, source = photo_path(given), Manifest.of(given)
    own = _Opened(path, files := files_of(source), source)
    suffix, listed = path.suffix.lower(), list[tuple[Path, float | None]]()
    photos: list[Path] = []
    if files.is_folder(path):
        if not (photos := photos_below(path, files, takes_videos)):
            log.warning("%s holds no photos.", path)
    elif source.cells or (suffix in SUFFIXES and files.is_file(path) and not is_photo(path, files)):
        try:
            reading = own.reader(_TO_LEARN).read(path, source.columns, only_photos=True)
            rows = [row for row in reading.rows if row.skipped != EXCLUDED]
            timed = {row.path for row in rows if row.seconds is not None}
            rows = [x for x in rows if x.seconds is not None or x.path not in timed]
            listed = [(row.path, row.seconds) for row in rows]
            has_boxes = reading.kind == "export" or any(row.box for row in rows)
            listed = [*dict.fromkeys(listed)] if has_boxes else listed
        except InputError as error:
            is_table = source.cells or suffix in (".csv", ".tsv")
            if is_table or not (suffix == ".txt" or isinstance(error, NoHeader)):
                raise
            log.warning("Passing over a file that is no manifest: %s", error)
    else:
        is_spare = is_litter(path.name) and not path.name.startswith(".") and files.is_file(path)
        photos = [] if is_spare or fits(path.name, source.exclude) else [path]
    listed = listed or [(photo, None) for photo in photos]
    return Inventory(source, files, [Row(x, Label(), seconds=seconds) for x, seconds in listed])


def files_of(source: Manifest) -> Files:
    return Files(source.encoding, source.exclude, source.cells.pictures if source.cells else ())


class _Opened(NamedTuple):
    path: Path
    files: Files
    source: Manifest

    @property
    def name(self) -> str:
        is_zip = self.files.is_zip(self.path)
        return clean_name(self.path.stem if is_zip else Path(os.path.abspath(self.path)).name)  # noqa: PTH100

    def reader(self, purpose: Purpose) -> LabelReader:
        root = self.path if self.files.is_folder(self.path) else self.path.parent
        if root != self.path and root.name.lower() in ("annotations", "labels"):
            root = root.parent  # The photos are in a folder beside it.
        patterns = self.source.as_class
        return LabelReader(
            Locator(self.files, root),
            lambda x: purpose.is_known(x) or fits(x, patterns),
            self.source.cells.sheet if self.source.cells else None,
        )

    def rows(self, purpose: Purpose) -> list[Row]:
        path, files, source = self
        if source.cells:
            return self._rows_of_labels(purpose)
        if files.is_folder(path):
            return self._rows_of_folder(purpose)
        if not files.is_file(path):
            raise InputError(f"{path} does not exist. Give a folder of {_LAYOUT}, or a manifest.")
        if is_photo(path, files) or (purpose.takes_videos and is_video(files.file(path))):
            return [Row(path, Label())]
        if path.suffix.lower() in {*YAML, ".names", ".data"}:  # Each stands for YOLO's folder.
            if not (rows := self._replace(path=path.parent).rows(purpose))[0].file:
                raise InputError(f"No labels of YOLO lie below {path.parent}. Give their folder.")
            return rows
        if fault := wrong_kind(path, b""):
            raise fault
        return self._rows_of_labels(purpose)

    def _rows_of_labels(self, purpose: Purpose) -> list[Row]:
        path, files, source = self
        try:
            reading = (reader := self.reader(purpose)).read(path, source.columns)
        except NoHeader as error:
            raise NoHeader(f"{error} A list of classes alone goes after --names.") from error
        rows = labelled_rows([*reader.named([reading])], self._takes_boxes(purpose), files.account)
        if not reading.has_photos(files):
            log.warning("%s", missing_photos(path))
        return rows

    def _takes_boxes(self, purpose: Purpose) -> bool:
        return purpose.takes_boxes and not self.source.whole

    def _rows_of_folder(self, purpose: Purpose) -> list[Row]:
        root, files, source = self
        if not (photos := photos_below(root, files, purpose.takes_videos)):
            raise InputError(
                f"{root} holds no photos. Arrange them as {_LAYOUT}, or give a whole export."
            )
        others = sorted(set(files.below(root).files).difference(photos), key=order)
        files.buckets.fetch(others)
        reader, depth = self.reader(purpose), len(root.parts)
        layout = Layout(
            [PurePath(*path.parts[depth:]) for path in photos],
            {PurePath(*path.parts[depth:]) for path in others},
            self.name,
            is_class=reader.is_class,
            is_no_class=lambda name: fits(name, source.not_class),
            is_zip=files.is_zip(root),
            is_under_a_class=purpose.under_a_class,
        )
        folder = Folder(root, source, reader, layout, photos, others, self._takes_boxes(purpose))
        if not (rows := folder.rows(purpose.under_a_class, purpose.stops_if_unclear)):
            raise InputError(f"No photo in {root} has a class. Arrange them as {_LAYOUT}.")
        return rows


def _warn_of_splits(folders: list[_Opened]) -> None:
    """`knowe new export/*` would learn from the test photos, or take `test` for a class."""
    kinds = {x.path: kind for x in folders if (kind := split_in(x.name)[0])}
    if len(set(kinds.values())) > 1:
        log.warning(
            "%s are named as splits, and all are used. To use one split, give it alone.",
            first_few(kinds, 3),
        )


def _in_classes(source: Path, rows: list[Row], purpose: Purpose) -> list[Row]:
    """A few loose photos are a dataset's banner, and a loose test split has no labels."""
    classed = [row for row in rows if row.label or row.box or purpose.under_a_class]
    splits = {row.split for row in classed} | {None}
    loose = [
        row.path
        for row in rows
        if not (row.label or row.box or purpose.under_a_class) and row.split in splits
    ]
    if not classed or len(loose) >= len(classed):
        shown = first_few(loose or [row.path for row in rows] or [source], 3)
        raise InputError(
            f"These photos lie in no class's folder: {shown}. Arrange them as "
            f"{_LAYOUT}, or list them in a CSV file with the header `path,label`."
            + " Or name their class with --under."
            * purpose.may_name_class
        )
    return classed


def _of_one_split(own: _Opened, rows: list[Row], purpose: Purpose) -> list[Row]:
    if purpose.takes_all_splits or not any(row.split for row in rows):
        return rows
    # Photos of no split were not held out.
    counts = collections.Counter({row.path: row.split or TRAINING for row in rows}.values())
    kind = chosen_split(source := own.path, counts, purpose.is_test)
    kept = [row for row in rows if (row.split or TRAINING) == kind]
    others = (x for x in rows if (x.split or TRAINING) != kind)
    skip([x._replace(skipped=_OTHER_SPLITS) for x in others], own.files.account)
    photos = len({row.path for row in kept})
    rest = first_few(f"{count} {other}" for other, count in counts.items() if other != kind)
    news = f"Using the {kind} split of {source}: {photos} photo{'s' * (photos > 1)}"
    if purpose.is_test == (kind == TRAINING):
        log.warning("%s. No other split has labels.", news)
    else:
        log.info("%s%s.", news, rest and f", and not {rest}")
    if not (purpose.is_test or purpose.is_normal) and (
        lost := {x.label for x in rows if x.label} - {x.label for x in kept}
    ):
        log.warning("The %s split has no photo of %s.", kind, first_few(sorted(lost)))
    return kept
