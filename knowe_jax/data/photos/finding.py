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
from knowe_jax.taxonomy import Label, clean_name

_PHOTO_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".heic", ".heif", ".hif"),
}
_MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}


class Photo(NamedTuple):
    label: Label
    path: Path


def labelled_photos(source: Path, *, need_fine: bool) -> list[Photo]:
    """List a folder of `COARSE/` or `COARSE/FINE/`, or a manifest, sorted by label and name."""
    layout = "COARSE/FINE/photo.jpg" if need_fine else "COARSE/photo.jpg or COARSE/FINE/photo.jpg"
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a folder of {layout}, or a CSV manifest.")
    if source.is_dir():
        photos = _from_folder(source, layout, depths=(3,) if need_fine else (2, 3))
    elif _is_photo(source):
        raise InputError(f"{source} is one photo. Give a folder of {layout}, or a CSV manifest.")
    else:
        photos = _from_manifest(source, need_fine)
    return sorted(photos, key=lambda p: (p.label.coarse, p.label.fine or "", _order(p.path)))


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


def _from_folder(root: Path, layout: str, depths: tuple[int, ...]) -> list[Photo]:
    paths = list(_walk(root))
    if not paths:
        raise InputError(f"{root} holds no photos. Arrange them as {layout}.")
    if misplaced := [path for path in paths if len(path.relative_to(root).parts) not in depths]:
        too_deep = len(misplaced[0].relative_to(root).parts) > max(depths)
        raise InputError(
            f"Photos in {root} must lie at {layout}, and these lie too "
            f"{'deep' if too_deep else 'high'}: {first_few(misplaced, 3)}. Move them, or give the "
            f"folder {'below' if too_deep else 'above'}."
        )
    used = {folder for path in paths for folder in path.parents[:2]}
    for folder in sorted([*root.glob("*/"), *root.glob("*/*/")]):
        is_litter = any(map(_is_litter, folder.relative_to(root).parts))
        if folder.is_dir() and folder not in used and not is_litter:
            log.warning("%s holds no photos, so it is no class.", folder)
        elif folder.is_dir() and folder.name.startswith(".") and any(_walk(folder)):
            log.warning("%s is hidden, so its photos are passed over.", folder)
    return [Photo(Label(*map(clean_name, p.relative_to(root).parts[:-1])), p) for p in paths]


def _from_manifest(manifest: Path, need_fine: bool) -> list[Photo]:
    required = ("path", "coarse", "fine") if need_fine else ("path", "coarse")
    seen: dict[Path, tuple[int, Label]] = {}
    for line, row in read_table(manifest, required, () if need_fine else ("fine",)):
        path = _resolve(manifest.parent, row["path"])
        label = Label(clean_name(row["coarse"]), clean_name(row["fine"]) or None)
        first_line, first_label = seen.setdefault(path, (line, label))
        if first_label != label:
            raise InputError(
                f"{manifest} labels {row['path']} as {first_label} on line {first_line} and as "
                f"{label} on line {line}. Remove one."
            )
    _check_spelling(manifest, seen.values())
    return [Photo(label, path) for path, (_, label) in seen.items()]


def _check_spelling(manifest: Path, rows: Iterable[tuple[int, Label]]) -> None:
    """Refuse names that differ only as typing makes them differ: they may be one class or two."""
    first: dict[tuple[str, ...], tuple[int, str]] = {}
    for line, label in rows:
        key: tuple[str, ...] = ()
        for name in filter(None, label):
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
