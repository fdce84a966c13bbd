"""Which of the files below a folder are photos."""

from pathlib import Path

from knowe_jax.data.photos.files import Files, order
from knowe_jax.data.photos.pictures.decoding import has_photo_content
from knowe_jax.data.photos.pictures.kinds import is_picture_name, is_raw_name
from knowe_jax.data.photos.videos.containers import NEEDS_PYAV, can_read_videos, is_video
from knowe_jax.errors import first_few
from knowe_jax.runtime.progress import log

_NOTES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".txt", ".md", ".xml", ".yaml", ".yml"}
_NOTES |= {".xmp", ".aae", ".html", ".names", ".data", ".labels", ".lst", ".list", ".cache"}


def photos_below(root: Path, files: Files, takes_videos: bool = False) -> list[Path]:
    """List the pictures, and name what else may hold some."""
    listing = files.below(root)
    photos = [path for path in listing.files if is_photo(path, files)]
    rest = {x for x in set(listing.files).difference(photos) if x.suffix.lower() not in _NOTES}
    if takes_videos and (videos := {x for x in rest if is_video(files.file(x))}):
        rest -= videos
        photos = sorted([*photos, *_readable(videos, photos)], key=order)
    others = [x for x in listing.files if x in rest and x.suffix]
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


def _readable(videos: set[Path], photos: list[Path]) -> set[Path]:
    """A phone saves a live photo as a picture and a video of one name."""
    if (videos := videos - _twins(videos, photos, "videos")) and not can_read_videos():
        log.warning("Passing over %s. %s", first_few(sorted(videos), 3), NEEDS_PYAV)
        return set()
    return videos


def _without_raw_twins(photos: list[Path]) -> list[Path]:
    """Cameras save each shot both as RAW and as JPEG."""
    if not (raw := {path for path in photos if is_raw_name(path.name)}):
        return photos
    twins = _twins(raw, photos, "RAW files")
    return [path for path in photos if path not in twins]


def _twins(spares: set[Path], photos: list[Path], kind: str) -> set[Path]:
    """Return those of `spares` that have another photo of their name, and say so."""
    shots = {path.with_suffix("") for path in photos if path not in spares}
    if twins := {path for path in spares if path.with_suffix("") in shots}:
        log.info("Passing over %s that have a twin: %s.", kind, first_few(sorted(twins), 3))
    return twins


def is_photo(path: Path, files: Files) -> bool:
    """A broken file with a photo's suffix counts, so that it is reported and not lost."""
    if is_picture_name(path.name):
        return True
    file = files.file(path)
    return (not isinstance(file, Path) or file.is_file()) and has_photo_content(file)
