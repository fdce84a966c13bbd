"""Finding photos and their labels, in folders and manifests."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from knowe_jax.data.formats.tables import read_table
from knowe_jax.data.photos.decoding import has_photo_content
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import MOST_LEVELS, Label, clean_name, split_path

_PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".heic", ".heif", ".hif"),
}
_MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
_SPLITS = {"train", "val", "valid", "validation", "test"}
_LEVELS = tuple(f"level{number + 1}" for number in range(MOST_LEVELS))
_LAYOUT = "CLASS/photo.jpg, to any depth"
_NAME_THE_CLASS = "To teach loose photos, name their class with --under."


class Photo(NamedTuple):
    label: Label
    path: Path


def labelled_photos(source: Path, *, under_a_class: bool = False) -> list[Photo]:
    """List a folder of classes or a manifest, sorted by label and name.

    For photos that go `under_a_class`, one outside any class's folder gets an empty label.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a folder of {_LAYOUT}, or a CSV manifest.")
    if source.is_dir():
        photos = _from_folder(source, under_a_class)
    elif not _is_photo(source):
        photos = _from_manifest(source)
    elif under_a_class:
        photos = [Photo(Label(), source)]
    else:
        raise InputError(f"{source} is one photo. Give a folder of {_LAYOUT}. {_NAME_THE_CLASS}")
    return sorted(photos, key=lambda photo: (photo.label, _order(photo.path)))


def photos_at(path: Path) -> list[Path]:
    """List the photos below a folder or in a manifest. Any other path is taken for one photo."""
    if path.is_dir():
        photos = list(_walk(path))
        if not photos:
            log.warning("%s holds no photos.", path)
        return photos
    if path.suffix.lower() in _MANIFEST_SUFFIXES and path.is_file() and not _is_photo(path):
        try:
            return [_resolve(path.parent, row["path"]) for _, row in read_table(path, ("path",))]
        except InputError as error:
            if path.suffix.lower() != ".txt":
                raise
            log.warning("Passing over a file that is no manifest: %s", error)
            return []
    return [] if path.name.casefold() in _LITTER and path.exists() else [path]


def _from_folder(root: Path, may_be_loose: bool) -> list[Photo]:
    paths = list(_walk(root))
    if not paths:
        raise InputError(f"{root} holds no photos. Arrange them as {_LAYOUT}.")
    if not may_be_loose and (loose := [path for path in paths if path.parent == root]):
        raise InputError(
            f"These photos lie too high, in no class's folder: {first_few(loose, 3)}. Arrange them "
            f"as {_LAYOUT}. {_NAME_THE_CLASS}"
        )
    tops = sorted({path.relative_to(root).parts[0] for path in paths})
    if len(splits := [name for name in tops if name.casefold() in _SPLITS]) == len(tops) > 1:
        raise InputError(
            f"{root} holds the splits {first_few(splits)}, which are no classes. Give one of them."
        )
    used = {
        folder for parent in {path.parent for path in paths} for folder in (parent / "_").parents
    }
    for parent in sorted(folder for folder in used if folder.is_relative_to(root)):
        for folder in sorted(path for path in parent.iterdir() if path.is_dir()):
            if folder not in used and not _is_litter(folder.name):
                log.warning("%s holds no photos, so it is no class.", folder)
            elif folder.name.startswith(".") and any(_walk(folder)):
                log.warning("%s is hidden, so its photos are passed over.", folder)
    return [Photo(Label(*map(clean_name, p.relative_to(root).parts[:-1])), p) for p in paths]


def _from_manifest(manifest: Path) -> list[Photo]:
    seen: dict[Path, tuple[int, Label]] = {}
    columns = ("coarse", "fine", "label", "lineage", *_LEVELS)
    for line, row in read_table(manifest, ("path",), columns):
        path, label = _resolve(manifest.parent, row["path"]), _label_of(row)
        if not label or not all(label):
            raise InputError(
                f"{manifest}, line {line}, has no class, or skips a level. Fill in the column "
                "label, or coarse and fine, or level1, level2 and so on."
            )
        first_line, first_label = seen.setdefault(path, (line, label))
        if first_label != label:
            raise InputError(
                f"{manifest} labels {row['path']} as {first_label} on line {first_line} and as "
                f"{label} on line {line}. Remove one."
            )
    _check_spelling(manifest, seen.values())
    return [Photo(label, path) for path, (_, label) in seen.items()]


def _label_of(row: dict[str, str]) -> Label:
    levels = ("coarse", "fine") if row["coarse"] or row["fine"] else _LEVELS
    names = [clean_name(row[level]) for level in levels]
    while names and not names[-1]:
        names.pop()
    whole = split_path(row["lineage"])
    # In the CSV of `predict`, only `lineage` has the middle levels. An edit to the others wins.
    if len(whole) > 2 and names == [whole.coarse, whole.fine]:
        return whole
    return Label(*names) or split_path(row["label"]) or whole


def _check_spelling(manifest: Path, rows: Iterable[tuple[int, Label]]) -> None:
    """Refuse names that differ only as typing makes them differ: they may be one class or two."""
    first: dict[tuple[str, ...], tuple[int, str]] = {}
    for line, label in rows:
        key: tuple[str, ...] = ()
        for name in label:
            key += (unicodedata.normalize("NFKC", name).casefold().rstrip("."),)
            first_line, spelling = first.setdefault(key, (line, name))
            if spelling != name:
                raise InputError(
                    f"{manifest} has {spelling!r} on line {first_line} and {name!r} on line "
                    f"{line}. Spell them alike, or make them clearly different."
                )


def _resolve(folder: Path, text: str) -> Path:
    """Find a manifest's path, written with either slash and either Unicode form."""
    if os.path.lexists(folder / text):
        return folder / text
    path = folder
    for part in Path(text.replace("\\", "/")).parts:
        if not os.path.lexists(path / part) and os.path.isdir(path):  # noqa: PTH112 (never raises)
            part = next((x.name for x in path.iterdir() if _order(Path(x.name)) == (part,)), part)
        path /= part
    return path


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if folder.resolve() in above:  # A link back up the tree.
        return
    try:
        entries = sorted(folder.iterdir(), key=_order)
    except OSError as error:
        raise InputError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    for path in entries:
        if _is_litter(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, above | {folder.resolve()})
        elif _is_photo(path):
            yield path


def _is_photo(path: Path) -> bool:
    """A broken file with a photo's suffix counts, so that it is reported and not lost."""
    return path.suffix.lower() in _PHOTO_SUFFIXES or (path.is_file() and has_photo_content(path))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _LITTER


def _order(path: Path) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", part) for part in path.parts)
