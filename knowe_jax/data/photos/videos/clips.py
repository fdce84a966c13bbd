"""Chosen frames of a video file, as photos. Only a few are in memory, however long it is."""

import bisect
import copy
import functools
import hashlib
import itertools
import math
import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

from PIL import Image

from knowe_jax.data.photos.files import File, path_of
from knowe_jax.data.photos.pictures.parts import Part
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.videos.containers import content_of, opened, require_pyav
from knowe_jax.data.photos.videos.frames import TimedFrame
from knowe_jax.data.photos.videos.timeline import Complaints, decoded_frames, frame_times
from knowe_jax.errors import InputError, UnreadablePhoto

_HELD = 8  # Threads ask for frames a little out of order.


def frames_of(file: File, every: float) -> list["VideoFrame"]:
    """Return the first frame of every `every` seconds. A broken video has one, unreadable."""
    clip, firsts = Clip(file), dict[int, float]()
    for seconds in clip.all_times:
        firsts.setdefault(math.floor(seconds / every + 1e-6), seconds)
    return clip.frames_at([*firsts.values()], is_whole=True)


class Clip:
    """It decodes forwards, and starts again only if a frame is asked for that it has let go.

    Attributes:
        all_times, times: of its frames, and of those that are used, in seconds from its start.
        is_whole: whether those stand for the whole video, and were not picked one by one.
        fault: why it cannot be read, if so.
    """

    def __init__(self, file: File) -> None:
        require_pyav(str(file))
        self.file, self.fault, self._complaints = file, "", Complaints(str(file))
        self._use([], False)
        try:
            self.all_times = self._listed()
        except UnreadablePhoto as error:
            self.all_times, self.fault = [0.0], error.cause

    def _use(self, times: list[float], is_whole: bool) -> None:
        self.times, self.is_whole = times, is_whole
        self._lock, self._held, self._next = threading.Lock(), dict[int, TimedFrame](), 0
        self._frames: Generator[TimedFrame] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy, here or on a worker, decodes from the start."""
        return {x: y for x, y in vars(self).items() if x not in ("_lock", "_held", "_frames")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use(self.times, self.is_whole)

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
        with content_of(self.file) as content:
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
            frame = self._held.pop(number)
            if self._next == len(self.times):
                self._frames = None  # That closes the file.
            return frame.image()

    def _listed(self) -> list[float]:
        with opened(self.file, str(self.file)) as stream:
            if times := frame_times(stream, self._complaints.add):
                return times
        raise UnreadablePhoto(str(self.file), "it has no frames. Copy it again")

    def _decoded(self) -> Generator[TimedFrame]:
        """Yield each used frame. The next one stands in for one that is damaged."""
        with opened(self.file, str(self.file)) as stream:
            number = 0
            for frame in decoded_frames(stream, self._complaints.add):
                while number < len(self.times) and frame.seconds >= self.times[number]:
                    yield frame
                    number += 1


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
