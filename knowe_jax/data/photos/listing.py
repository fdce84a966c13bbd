"""Which of the files below a folder are photos."""

import logging
from pathlib import Path

from knowe_jax.data.photos.account import EXCLUDED, NO_CLASS, Account, Reason
from knowe_jax.data.photos.files import Files, order
from knowe_jax.data.photos.pictures.decoding import has_photo_content
from knowe_jax.data.photos.pictures.kinds import is_picture_name, is_raw_name
from knowe_jax.data.photos.videos.containers import NEEDS_PYAV, can_read_videos, is_video

_NOTES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".txt", ".md", ".xml", ".yaml", ".yml"}
_NOTES |= {".xmp", ".aae", ".html", ".names", ".data", ".labels", ".lst", ".list", ".cache"}

_NO_LABELS = Reason("files that give no label", level=logging.INFO)
_HIDDEN = Reason("hidden folders of photos", "To use one, remove the dot from its name.")


def photos_below(root: Path, files: Files, takes_videos: bool = False) -> list[Path]:
    """List the pictures, and open the account of every file."""
    listing, account = files.below(root), files.account
    photos = [path for path in listing.files if is_photo(path, files)]
    rest = {x for x in set(listing.files).difference(photos) if x.suffix.lower() not in _NOTES}
    if takes_videos and (videos := {x for x in rest if is_video(files.file(x))}):
        rest -= videos
        # A phone saves a live photo as a picture and a video of one name.
        videos -= _twins(videos, photos, "videos", account)
        if videos and not can_read_videos():
            account.skip(Reason("videos", NEEDS_PYAV), sorted(videos))
        else:
            photos = sorted([*photos, *videos], key=order)
    others = [x for x in listing.files if x in rest and x.suffix]
    remedy = "Give the zips themselves." * any(x.suffix.lower() == ".zip" for x in others)
    account.skip(Reason("files that are no pictures", remedy), others)
    hidden = [x for x in listing.left_out if _hides_photos(x, files) and files.is_kept(x, root)]
    account.skip(_HIDDEN, hidden)
    # Cameras save each shot both as RAW and as JPEG.
    raw = _twins({x for x in photos if is_raw_name(x.name)}, photos, "RAW files", account)
    account.presume(EXCLUDED, listing.left_out)
    account.presume(_NO_LABELS, listing.files)
    account.presume(NO_CLASS, photos)
    return [path for path in photos if path not in raw]


def _hides_photos(path: Path, files: Files) -> bool:
    is_hidden = path.name.startswith(".") and path.name != ".git" and path.is_dir()
    return is_hidden and any(is_picture_name(x.name) for x in files.below(path).files)


def _twins(spares: set[Path], photos: list[Path], kind: str, account: Account) -> set[Path]:
    """Skip and return those of `spares` that have another photo of their name."""
    shots = {path.with_suffix("") for path in photos if spares and path not in spares}
    twins = {path for path in spares if path.with_suffix("") in shots}
    account.skip(Reason(f"{kind} that have a twin", level=logging.INFO), sorted(twins))
    return twins


def is_photo(path: Path, files: Files) -> bool:
    """A broken file with a photo's suffix counts, so that it is reported and not lost."""
    if is_picture_name(path.name):
        return True
    file = files.file(path)
    return (not isinstance(file, Path) or file.is_file()) and has_photo_content(file)
