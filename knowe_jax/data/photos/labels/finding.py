"""Finding photos and their labels, in folders, zips and manifests."""

import collections
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from knowe_jax.data.formats.tables import NoHeader
from knowe_jax.data.photos.files import File, Files, is_litter, order
from knowe_jax.data.photos.labels import manifests
from knowe_jax.data.photos.labels.exports import Export, is_photo, photos_below
from knowe_jax.data.photos.labels.manifests import Manifest, Row
from knowe_jax.data.photos.labels.splits import TRAINING, chosen_split, split_in
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Label, clean_name

Source = str | os.PathLike[str]

_LAYOUT = "CLASS/photo.jpg, to any depth"
_OTHER_FILES = {
    **dict.fromkeys((".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"), "Unpack it"),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "Save it as 'CSV UTF-8'"),
    **dict.fromkeys((".parquet", ".arrow", ".tfrecord"), "Write its photos as files"),
    **dict.fromkeys(
        (".labels", ".xml", ".yaml", ".yml", ".mat"),
        "List its photos in a CSV file with the header `path,label`",
    ),
}


class Photo(NamedTuple):
    label: Label
    path: File


@dataclass(frozen=True)
class Purpose:
    """What photos are wanted for.

    Attributes:
        is_test: take the test split, and not the training split.
        is_known: whether a model has a class of this name.
        under_a_class: a photo outside any class's folder gets an empty label.
        may_name_class: whether the command has an option for that.
    """

    is_test: bool = False
    is_known: Callable[[str], bool] = lambda _: False
    under_a_class: bool = False
    may_name_class: bool = False


_TO_LEARN = Purpose()


def labelled_photos(
    sources: Source | Sequence[Source], purpose: Purpose = _TO_LEARN
) -> list[Photo]:
    """List folders, zips and manifests, each sorted by label and name."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    disks: dict[str | None, Files] = {}
    opened = [_Opened.of(source, disks) for source in given]
    found = [source.rows(purpose) for source in opened]
    folders = [
        (x, rows) for x, rows in zip(opened, found, strict=True) if x.files.is_folder(x.path)
    ]
    # As in `knowe new photos/*`.
    are_classes = len(folders) > 1 and any(
        not any(row.label for row in rows) for _, rows in folders
    )
    if are_classes := are_classes and not purpose.under_a_class:
        log.info("Taking %s for classes.", first_few((x.name for x, _ in folders), 3))
    _warn_of_splits([source for source, _ in folders])
    photos = []
    for source, rows in zip(opened, found, strict=True):
        if are_classes and source.files.is_folder(source.path):
            rows = [row._replace(label=Label(source.name, *row.label)) for row in rows]
        rows = _of_one_split(source.path, _in_classes(source.path, rows, purpose), purpose)
        rows.sort(key=lambda row: (row.label, order(row.path)))
        photos += [Photo(row.label, source.files.file(row.path)) for row in rows]
    return photos


def photos_at(source: Source) -> list[File]:
    """List the photos in a folder, a zip or a manifest. Any other path is taken for one photo."""
    path, files, columns = _Opened.of(source, {})
    suffix = path.suffix.lower()
    if files.is_folder(path):
        if not (photos := photos_below(path, files)):
            log.warning("%s holds no photos.", path)
    elif (
        suffix in {*manifests.SUFFIXES, ".txt"}
        and files.is_file(path)
        and not is_photo(path, files)
    ):
        try:
            photos = manifests.listed_photos(path, files, columns)
        except InputError as error:
            if suffix != ".txt" and not (suffix == ".json" and isinstance(error, NoHeader)):
                raise
            log.warning("Passing over a file that is no manifest: %s", error)
            photos = []
    else:
        is_spare = is_litter(path.name) and not path.name.startswith(".") and path.exists()
        photos = [] if is_spare else [path]
    return [files.file(photo) for photo in photos]


class _Opened(NamedTuple):
    path: Path
    files: Files
    columns: Sequence[str] | None

    @classmethod
    def of(cls, source: Source, disks: dict[str | None, Files]) -> "_Opened":
        manifest = source if isinstance(source, Manifest) else Manifest(source)
        files = disks.setdefault(manifest.encoding, Files(manifest.encoding))
        return cls(user_path(manifest), files, manifest.columns)

    @property
    def name(self) -> str:
        is_zip = self.files.is_zip(self.path)
        return clean_name(self.path.stem if is_zip else Path(os.path.abspath(self.path)).name)  # noqa: PTH100

    def rows(self, purpose: Purpose) -> list[Row]:
        path, files, columns = self
        if files.is_folder(path):
            return self._rows_of_folder(purpose)
        if not files.is_file(path):
            raise InputError(f"{path} does not exist. Give a folder of {_LAYOUT}, or a manifest.")
        if is_photo(path, files):
            return [Row(path, Label(), None)]
        if remedy := _OTHER_FILES.get(path.suffix.lower()):
            raise InputError(
                f"{path} is not a folder, a zip or a manifest. {remedy}, and give that."
            )
        rows, doubts = manifests.labelled_rows(path, files, columns, path.parent)
        if not any(files.is_file(row.path) for row in rows):
            doubts.append(
                f"None of the photos of {path} lies in its folder or below. Put it beside them, or "
                "give a folder that holds both."
            )
        for doubt in doubts:
            log.warning("%s", doubt)
        return rows

    def _rows_of_folder(self, purpose: Purpose) -> list[Row]:
        export = Export.at(self.path, self.files, purpose.is_known, purpose.under_a_class)
        if export is None:
            raise InputError(f"{self.path} holds no photos. Arrange them as {_LAYOUT}.")
        if rows := export.by_manifests(self.columns, purpose.under_a_class):
            return rows
        export.explain_folders()
        return export.by_folders()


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
    classed = [row for row in rows if row.label or purpose.under_a_class]
    splits = {row.split for row in classed} | {None}
    loose = [
        row.path
        for row in rows
        if not row.label and not purpose.under_a_class and row.split in splits
    ]
    if not classed or len(loose) >= len(classed):
        shown = first_few(loose or [row.path for row in rows] or [source], 3)
        raise InputError(
            f"These photos lie in no class's folder: {shown}. Arrange them as "
            f"{_LAYOUT}, or list them in a CSV file with the header `path,label`."
            + " Or name their class with --under."
            * purpose.may_name_class
        )
    if loose:
        log.warning("Passing over photos that lie in no class's folder: %s.", first_few(loose, 3))
    return classed


def _of_one_split(source: Path, rows: list[Row], purpose: Purpose) -> list[Row]:
    counts = collections.Counter(row.split for row in rows if row.split)
    if not counts:
        return rows
    kind = chosen_split(source, counts, purpose.is_test)
    # Photos of no split were not held out.
    kept = [row for row in rows if (row.split or TRAINING) == kind]
    rest = first_few(f"{count} {other}" for other, count in counts.items() if other != kind)
    news = f"Using the {kind} split of {source}: {len(kept)} photo{'s' * (len(kept) > 1)}"
    if purpose.is_test == (kind == TRAINING):
        log.warning("%s. No other split has labels.", news)
    else:
        log.info("%s%s.", news, rest and f", and not {rest}")
    if not purpose.is_test and (lost := {x.label for x in rows} - {x.label for x in kept}):
        log.warning("The %s split has no photo of %s.", kind, first_few(sorted(lost)))
    return kept
