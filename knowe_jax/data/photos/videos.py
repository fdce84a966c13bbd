"""A video as upright frames, through PyAV. Only a few are in memory, however long it is."""

import bisect
import contextlib
import copy
import functools
import hashlib
import importlib.util
import io
import itertools
import math
import struct
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, final

from PIL import Image

from knowe_jax.data.photos.files import File, InZip, path_of
from knowe_jax.data.photos.pictures.parts import Part
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError, UnreadablePhoto, first_line

NEEDS_PYAV = 'Videos need PyAV. In the folder of knowe_jax\'s source, run: pip install ".[video]"'

_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".3gp",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".mts",
    ".wmv",
}
# Other containers, such as playlists, can make FFmpeg open further files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf"}
_HELD = 8  # Threads ask for frames a little out of order.


def is_video_name(name: str) -> bool:
    return Path(name).suffix.lower() in _SUFFIXES


def can_read_videos() -> bool:
    return importlib.util.find_spec("av") is not None


def frames_of(file: File, every: float) -> list["VideoFrame"]:
    """Return the first frame of every `every` seconds. A broken video has one, unreadable."""
    clip, firsts = Clip(file), dict[int, float]()
    for seconds in clip.all_times:
        firsts.setdefault(math.floor(seconds / every + 1e-6), seconds)
    return clip.frames_at([*firsts.values()], is_whole=True)


class Clip:
    """It decodes forwards, and starts again only if a frame is asked for that it has let go.

    Attributes:
        all_times, times: of its frames, and of those that are used, in seconds from the first.
        is_whole: whether those stand for the whole video, and were not picked one by one.
        fault: why it cannot be read, if so.
    """

    def __init__(self, file: File) -> None:
        if not can_read_videos():
            raise InputError(f"Cannot read {file}. {NEEDS_PYAV}")
        self.file, self.fault = file, ""
        self._use([], False)
        try:
            self.all_times = self._listed()
        except UnreadablePhoto as error:
            self.all_times, self.fault = [0.0], error.cause

    def _use(self, times: list[float], is_whole: bool) -> None:
        self.times, self.is_whole = times, is_whole
        self._lock, self._held, self._next = threading.Lock(), dict[int, Any](), 0
        self._frames: Generator[Any] | None = None

    def frames_at(self, times: Sequence[float], is_whole: bool = False) -> list["VideoFrame"]:
        """Return the frame that is nearest to each time."""
        known, clip = self.all_times, copy.copy(self)  # The copy keeps any digest.
        if not self.fault and (last := max(times, default=0)) > known[-1] + 0.01:
            raise InputError(
                f"{self.file} ends at {known[-1]:g} s, and has no frame at {last:g} s. Correct "
                "that, or rename the column `seconds` if it holds a length."
            )
        middles = [(x + y) / 2 for x, y in itertools.pairwise(known)]
        nearest = [known[bisect.bisect(middles, x)] for x in times]
        clip._use(sorted(set(nearest)), is_whole)
        return [VideoFrame(clip, bisect.bisect_left(clip.times, x)) for x in nearest]

    def identity(self, seconds: float) -> bytes:
        return self.digest + repr(seconds).encode()

    @functools.cached_property
    def digest(self) -> bytes:
        with self._content() as content:
            return hashlib.file_digest(content, "sha256").digest()  # type: ignore[call-overload]

    def image(self, number: int) -> Image.Image:
        with self._lock:
            if self.fault:
                raise UnreadablePhoto(str(self.file), self.fault)
            if number not in self._held and (self._frames is None or number < self._next):
                self._frames, self._next, self._held = self._decoded(), 0, {}
            while number not in self._held:
                if (frame := next(self._frames or iter(()), None)) is None:
                    raise UnreadablePhoto(str(self.file), "it ends early. Copy it again")
                self._held[self._next], self._next = frame, self._next + 1
                self._held.pop(self._next - _HELD - 1, None)
            frame, stretch = self._held.pop(number)
            if self._next == len(self.times):
                self._frames = None  # That closes the file.
            image = frame.to_image(width=round(frame.width * stretch), height=frame.height)
            return _upright(image, frame)

    def _listed(self) -> list[float]:
        """Packets tell the times without being decoded. A header's duration may be absent."""
        times = set()
        with self._opened() as (container, stream):
            packets = (x for x in container.demux(stream) if x.size and not x.is_discard)
            origin = float((stream.start_time or 0) * stream.time_base)
            for packet in packets:
                stamp = packet.dts if packet.pts is None else packet.pts
                times.add(round(max(float((stamp or 0) * stream.time_base) - origin, 0), 3))
        if not times:
            raise UnreadablePhoto(str(self.file), "it has no frames. Copy it again")
        return sorted(times)

    def _decoded(self) -> Generator[Any]:
        """Yield each used frame, with how much wider than high its pixels are."""
        with self._opened() as (container, stream):
            origin, number = float((stream.start_time or 0) * stream.time_base), 0
            for frame in container.decode(stream):
                seconds = round((frame.time or 0) - origin, 3)
                while number < len(self.times) and seconds >= self.times[number]:
                    yield frame, float(stream.sample_aspect_ratio or 1)
                    number += 1

    def _content(self) -> IO[bytes]:
        file = self.file
        return io.BytesIO(file.read()) if isinstance(file, InZip) else file.open("rb")

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        import av

        try:
            with (
                self._content() as content,
                av.open(content, "r", options=_CONTAINERS) as container,
            ):
                if (stream := container.streams.best("video")) is None:
                    raise UnreadablePhoto(str(self.file), "it has only sound")
                yield container, stream
        except av.FFmpegError as error:
            cause = f"it is damaged, or no video ({error.strerror}). Copy it again"
            raise UnreadablePhoto(str(self.file), cause) from error
        except OSError as error:
            raise UnreadablePhoto(str(self.file), error.strerror or first_line(error)) from error


def _upright(image: Image.Image, frame: Any) -> Image.Image:
    """PyAV tells the turn of a frame's display matrix, but not whether that mirrors too."""
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = struct.unpack_from("5i", matrix)
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if a * d < b * c else image
    return image.rotate(frame.rotation, expand=True)


@final
@dataclass(frozen=True, eq=False)
class VideoFrame(Part):
    clip: Clip
    number: int

    @property
    def seconds(self) -> float:
        return self.clip.times[self.number]

    @property
    def path(self) -> Path:
        return path_of(self.clip.file)

    def image(self, scale: Scale | None) -> Image.Image:
        return self.clip.image(self.number)

    def identity(self) -> bytes:
        return self.clip.identity(self.seconds)

    def __str__(self) -> str:
        return f"{self.clip.file} at {self.seconds:g} s"
