"""All frames of a file, a camera or an address, in order and once."""

import collections
import contextlib
import itertools
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from knowe_jax.data.photos.files import File, Files
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.data.photos.videos.containers import (
    CONTAINERS,
    av_open,
    opened,
    require_pyav,
    video_stream,
)
from knowe_jax.data.photos.videos.frames import Size, TimedFrame
from knowe_jax.data.photos.videos.timeline import (
    Complaints,
    decoded_frames,
    frame_rate,
    has_no_clock,
)
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import is_address, shown_address, user_path

VideoSource = str | os.PathLike[str] | int | IO[bytes]

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_NETWORK = {
    "format_whitelist": f"{CONTAINERS},rtsp,mpjpeg,mjpeg",
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,rtp,udp",
    "rtsp_flags": "prefer_tcp",  # Lost packets smear the picture.
    "analyzeduration": "1000000",
}
_CAMERAS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}")}
_PATIENCE = 10  # Seconds, to connect and for each packet.
_PAUSE = 1  # Seconds between tries to connect again.
_MOST_WAITING = 128  # Frames. They bridge the time for which a network is busy.


class Footage(NamedTuple):
    """Attributes:
    name: it has no password.
    size, rate: of the first frame, upright, and frames a second.
    seconds: its length, if that is stated.
    is_live: it has no end, and does not wait for its reader.
    """

    name: str
    path: Path | None
    size: Size
    rate: Any
    seconds: float | None
    is_live: bool
    frames: Iterator[TimedFrame]


@contextlib.contextmanager
def footage_of(source: VideoSource, stop: Callable[[], bool]) -> Iterator[Footage]:
    """The frames end early once `stop` says so."""
    with contextlib.ExitStack() as stack:
        if remote := _remote(source):
            name, path, stream = remote.name, None, remote.connect()
            is_live = not stream.container.duration and (stream.container.size or 0) <= 0
        else:
            path = user_path(source) if isinstance(source, str | os.PathLike) else None
            name, is_live = str(path or "the video"), False
            file: Any = _file_at(path) if path else source
            stream = stack.enter_context(opened(file, name))
        rate, length = frame_rate(stream), stream.container.duration
        if remote and is_live:
            frames = stack.enter_context(_Receiver(remote, stream)).frames(stop)
        else:
            stack.callback(stream.container.close)
            frames = decoded_frames(stream, Complaints(name).add)
        if (first := next(frames, None)) is None:
            raise UnreadablePhoto(name, "it has no frames. Copy it again")
        frames = itertools.chain([first], itertools.takewhile(lambda _: not stop(), frames))
        yield Footage(name, path, first.size, rate, length and length / 1e6, is_live, frames)


class _Remote(NamedTuple):
    name: str
    address: str
    format: str | None
    options: dict[str, str]

    def connect(self) -> Any:
        require_pyav(self.name)

        import av

        try:
            container = av_open(self.address, self.options, format=self.format, timeout=_PATIENCE)
        except (av.FFmpegError, OSError, ValueError) as error:  # Their text has the whole address.
            cause = "it does not answer" if isinstance(error, av.ExitError) else None
            cause = cause or getattr(error, "strerror", None) or "this PyAV cannot open it"
        else:
            return video_stream(container, self.name)
        remedy = "Check that it is on" + ", its address and any password" * (not self.format)
        raise InputError(f"Cannot open {self.name}: {cause}. {remedy}.")


def _file_at(path: Path) -> File:
    if (files := Files()).is_folder(path) or is_picture_name(path.name):
        raise InputError(
            f"{path} is not one video. Give one or, to count in photos, use `knowe find --counts`."
        )
    return files.file(path)


def _remote(source: VideoSource) -> _Remote | None:
    if not isinstance(source, str | os.PathLike | int):
        return None
    text = str(source) if isinstance(source, int) else os.fspath(source)
    if is_address(text):
        scheme, _, rest = text.partition(":")
        if scheme.lower() not in _SCHEMES:
            raise InputError(f"{shown_address(text)} is neither RTSP nor HTTP. Give one that is.")
        return _Remote(shown_address(text), f"{scheme.lower()}:{rest}", None, _NETWORK)
    if re.match(r"[^\\/]*:.*@", text) and not Path(text).exists():
        raise InputError("That looks like a mistyped address. Start it with rtsp:// or http://.")
    if sys.platform == "win32" and text.startswith("video="):
        return _Remote(text, text, "dshow", {})
    number = text.removeprefix("/dev/video")
    if not number.isdecimal() or (not isinstance(source, int) and Path(text).is_file()):
        return None
    if sys.platform not in _CAMERAS:
        raise InputError('Here a camera goes by its name. Give it as "video=NAME".')
    form, pattern = _CAMERAS[sys.platform]
    return _Remote(f"camera {number}", pattern.format(number), form, {"framerate": "30"})


class _Receiver(contextlib.AbstractContextManager["_Receiver"]):
    """A thread that keeps up with a live source, and connects again whenever it is lost."""

    def __init__(self, remote: _Remote, stream: Any) -> None:
        self._remote, self._waiting = remote, collections.deque[TimedFrame](maxlen=_MOST_WAITING)
        self._has_news, self._is_over = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._receive, args=[stream], daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()

    def frames(self, stop: Callable[[], bool]) -> Iterator[TimedFrame]:
        while self._thread.is_alive() and not stop():
            self._has_news.wait(0.1)
            self._has_news.clear()
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            yield from (x._replace(is_stale=x is not batch[-1]) for x in batch)

    def _receive(self, stream: Any) -> None:
        name, started, last = self._remote.name, time.monotonic(), -1.0
        while stream is not None:
            with stream.container:
                joined, frame = 0 if last < 0 else max(time.monotonic() - started, last), None
                is_unclocked = has_no_clock(stream)
                for frame in decoded_frames(stream, lambda x: log.debug("%s: %s.", name, x)):
                    now = time.monotonic() - started
                    own = now if is_unclocked else joined + frame.seconds
                    last = self._add(frame, max(own, last + 0.001))
                    if self._is_over.is_set():
                        return
            if frame:
                last = self._add(frame._replace(is_last=True), last + 0.001)
            log.warning(
                "Lost %s at %.0f s. Nothing is counted until it is back.", name, max(last, 0)
            )
            stream = self._connected_again()

    def _add(self, frame: TimedFrame, seconds: float) -> float:
        self._waiting.append(frame := frame._replace(seconds=round(seconds, 3)))
        self._has_news.set()
        return frame.seconds

    def _connected_again(self) -> Any:
        while not self._is_over.wait(_PAUSE):
            with contextlib.suppress(InputError):
                stream = self._remote.connect()
                log.info("%s is back.", self._remote.name)
                return stream
        return None
