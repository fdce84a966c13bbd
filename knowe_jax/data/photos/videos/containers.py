"""Which files are videos, and opening them."""

import contextlib
import functools
import importlib.util
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from knowe_jax.data.photos.files import File, path_of
from knowe_jax.data.photos.pictures.decoding import has_photo_content
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.errors import InputError, UnreadablePhoto, first_line

NEEDS_PYAV = 'Videos need PyAV, which the extra [video] installs. Or run: pip install "av>=18"'

# FFmpeg would also show a text as a video, and open the files and addresses that a playlist names.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,mxf,dv,dhav,ivf,yuv4mpegpipe"
CONTAINERS += ",h264,hevc,m4v,mpegvideo"


def can_read_videos() -> bool:
    return importlib.util.find_spec("av") is not None


def is_video(file: File) -> bool:
    """FFmpeg decides by the content. What it cannot open goes by its ending, to be reported."""
    if is_picture_name((path := path_of(file)).name):
        return False
    if not can_read_videos():
        return (mimetypes.guess_type(path)[0] or "").startswith("video/")
    with contextlib.suppress(OSError, UnreadablePhoto):
        if not isinstance(file, Path) or file.is_file():  # A pipe would never answer.
            return _shows_video(file, file.stat() if isinstance(file, Path) else file.identity)
    return path.suffix[1:].lower() in _endings()


@functools.lru_cache(maxsize=1024)
def _shows_video(file: File, _version: object) -> bool:
    """A manifest names one video in many rows."""
    if has_photo_content(file):
        return False
    with _container(file) as container:
        return _video_in(container) is not None


@functools.cache
def _endings() -> set[str]:
    import av

    return {ending for x in CONTAINERS.split(",") for ending in av.ContainerFormat(x).extensions}


@contextlib.contextmanager
def opened(file: File | IO[bytes], name: str) -> Iterator[Any]:
    """Yield a file's video stream."""
    require_pyav(name)
    with _container(file, name) as container:
        yield video_stream(container, name)


def require_pyav(name: str) -> None:
    if not can_read_videos():
        raise InputError(f"Cannot read {name}. {NEEDS_PYAV}")


def video_stream(container: Any, name: str) -> Any:
    if (stream := _video_in(container)) is None:
        raise UnreadablePhoto(name, "it has only sound")
    if stream.codec_context is None:
        raise UnreadablePhoto(name, "FFmpeg cannot decode its kind of video. Convert it to H.264")
    return stream


def av_open(source: str | IO[bytes], options: dict[str, str], **more: Any) -> Any:
    import av

    if int(av.__version__.partition(".")[0]) < 19:  # Those refuse metadata that is not UTF-8.
        more["metadata_errors"] = "replace"
    # FFmpeg would take a joined recording's earlier times for those of the next day.
    return av.open(source, "r", options=options | {"correct_ts_overflow": "0"}, **more)


def content_of(file: File) -> IO[bytes]:
    return file.open("rb") if isinstance(file, Path) else file.open()


@contextlib.contextmanager
def _container(file: File | IO[bytes], name: str = "") -> Iterator[Any]:
    import av

    with contextlib.ExitStack() as stack:
        try:
            content = stack.enter_context(content_of(file)) if isinstance(file, File) else file
            container = stack.enter_context(av_open(content, {"format_whitelist": CONTAINERS}))
        except av.FFmpegError as error:
            cause = f"it is damaged, or no video ({error.strerror}). Copy it again"
            raise UnreadablePhoto(name, cause) from error
        except OSError as error:
            raise UnreadablePhoto(name, error.strerror or first_line(error)) from error
        yield container


def _video_in(container: Any) -> Any:
    """A song's cover is none."""
    stream = container.streams.best("video")
    return (
        None if stream is None or stream.disposition & stream.disposition.attached_pic else stream
    )
