"""Which of the files below a folder are photos."""

import logging
from collections.abc import Sequence
from pathlib import Path

from knowe_jax.data.photos.account import EXCLUDED, NO_CLASS, Reason
from knowe_jax.data.photos.files import Files, order, path_of
from knowe_jax.data.photos.pictures.decoding import has_photo_content
from knowe_jax.data.photos.pictures.kinds import is_picture_name, is_raw_name
from knowe_jax.data.photos.videos.containers import NEEDS_PYAV, can_read_videos, is_video
from knowe_jax.storage.paths import Address

_NOTES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".txt", ".md", ".xml", ".yaml", ".yml"}
_NOTES |= {".xmp", ".aae", ".html", ".names", ".data", ".labels", ".lst", ".list", ".cache"}

HIDDEN = Reason("hidden folders of photos", "To use one, remove the dot from its name.")
_NO_LABELS = Reason("files that give no label", level=logging.INFO)


def photos_below(root: Path, files: Files, takes_videos: bool = False) -> list[Path]:
    """List the pictures, and open the account of every file."""
    listing, account = files.below(root), files.account
    unclear = (x for x in listing.files if not is_picture_name(x.name))
    files.buckets.fetch(x for x in unclear if x.suffix.lower() not in _NOTES)
    photos, skipped = sorted_out(listing.files, files, takes_videos)
    skipped[HIDDEN] = [x for x in listing.left_out if hides_photos(x, root, files)]
    for reason, paths in skipped.items():
        account.skip(reason, paths)
    account.presume(EXCLUDED, listing.left_out)
    account.presume(_NO_LABELS, listing.files)
    account.presume(NO_CLASS, photos)
    return photos


def sorted_out(
    paths: Sequence[Path], files: Files, takes_videos: bool, beside: Sequence[Path] = ()
) -> tuple[list[Path], dict[Reason, list[Path]]]:
    """Return the photos, and the other files that a person may miss, by reason.

    `beside` are further photos of the same folders, which may be their twins.
    """
    photos, skipped = [path for path in paths if is_photo(path, files)], {}
    rest = {x for x in set(paths).difference(photos) if x.suffix.lower() not in _NOTES}
    if takes_videos and (videos := {x for x in rest if is_video(files.file(x))}):
        rest -= videos
        # A phone saves a live photo as a picture and a video of one name.
        videos -= (twins := _twins(videos, [*photos, *beside]))
        skipped[Reason("videos that have a twin", level=logging.INFO)] = sorted(twins)
        if videos and not can_read_videos():
            skipped[Reason("videos", NEEDS_PYAV)] = sorted(videos)
        else:
            photos = sorted([*photos, *videos], key=order)
    others = [x for x in paths if x in rest and x.suffix]
    remedy = "Give the zips themselves." * any(x.suffix.lower() == ".zip" for x in others)
    skipped[Reason("files that are no pictures", remedy)] = others
    # Cameras save each shot both as RAW and as JPEG.
    raw = _twins({x for x in photos if is_raw_name(x.name)}, [*photos, *beside])
    skipped[Reason("RAW files that have a twin", level=logging.INFO)] = sorted(raw)
    return [path for path in photos if path not in raw], skipped


def hides_photos(path: Path, root: Path, files: Files) -> bool:
    if not path.name.startswith(".") or path.name == ".git" or not files.is_kept(path, root):
        return False
    if path.suffix.lower() == ".zip":  # macOS leaves a `._photos.zip` that is none.
        return False
    below = files.walk(path) if files.is_folder(path) else ()
    return any(kind == "files" and is_picture_name(path_of(x).name) for kind, x in below)


def is_note(path: Path, files: Files) -> bool:
    """Whether it is a text or a table, which is passed over without a word."""
    return path.suffix.lower() in _NOTES and not is_photo(path, files)


def _twins(spares: set[Path], photos: list[Path]) -> set[Path]:
    """Return those of `spares` that have another photo of their name."""
    shots = {path.with_suffix("") for path in photos if spares and path not in spares}
    return {path for path in spares if path.with_suffix("") in shots}


def is_photo(path: Path, files: Files) -> bool:
    """A broken file with a photo's suffix counts, so that it is reported and not lost."""
    if is_picture_name(path.name):
        return True
    if isinstance(path, Address) and path.suffix.lower() in _NOTES:  # Not worth a download.
        return False
    file = files.file(path)
    return (not isinstance(file, Path) or file.is_file()) and has_photo_content(file)
