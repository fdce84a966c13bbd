"""A video stream's frames with their times, in seconds from its start. The times only ever rise.

Packets tell the times without being decoded, so listing and decoding agree.
"""

import heapq
from collections.abc import Callable, Generator, Iterator
from typing import Any

from knowe_jax.data.photos.videos.frames import TimedFrame
from knowe_jax.runtime.progress import log

Complain = Callable[[str], None]  # Hears what is wrong with the video, as a clause.

_USUAL_RATE = 25
_MOST_COMPLAINTS = 5


class Complaints:
    """Warns of the first few faults of a video, each once, however often that is read."""

    def __init__(self, name: str) -> None:
        self._name, self._told = name, set[str]()

    def add(self, fault: str) -> None:
        if fault not in self._told and len(self._told) < _MOST_COMPLAINTS:
            self._told.add(fault)
            more = ", and no more of its faults will be told" * (
                len(self._told) == _MOST_COMPLAINTS
            )
            log.warning("%s: %s. The rest is read%s.", self._name, fault, more)


def frame_rate(stream: Any) -> Any:
    return stream.guessed_rate or stream.average_rate or _USUAL_RATE


def frame_times(stream: Any, complain: Complain) -> list[float]:
    packets = _packets(stream, complain)
    return sorted({_seconds(x.pts, stream) for x, is_shown in packets if is_shown})


def decoded_frames(stream: Any, complain: Complain) -> Generator[TimedFrame]:
    """A damaged frame is passed over."""
    import av

    goes_by_order, waiting, last = _lacks_times(stream), list[int](), -1.0
    stretch = float(stream.sample_aspect_ratio or 1)

    def raw_frames() -> Iterator[Any]:
        for packet, is_shown in _packets(stream, complain):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                complain(f"its frame at {_seconds(packet.pts, stream):g} s is damaged")
                continue
            if is_shown:
                heapq.heappush(waiting, packet.pts)
            yield from frames
        try:
            yield from stream.decode(None)
        except av.FFmpegError:
            complain("its last frames are damaged")

    for raw in raw_frames():
        stamp = None
        while waiting and (stamp is None if goes_by_order else waiting[0] <= (raw.pts or 0)):
            stamp = heapq.heappop(waiting)
        if stamp is not None and (seconds := _seconds(stamp, stream)) > last:
            yield TimedFrame(last := seconds, raw, stretch)


def has_no_clock(stream: Any) -> bool:
    from av.format import Flags

    return bool(stream.container.format.flags & Flags.no_timestamps.value)


def _lacks_times(stream: Any) -> bool:
    """AVI has times only in the order of decoding. Frames come out in the order of showing."""
    return stream.container.format.name == "avi" or has_no_clock(stream)


def _packets(stream: Any, complain: Complain) -> Iterator[tuple[Any, bool]]:
    """Yield those from the first key frame on, with our time as `pts`, and whether each is shown.

    A key frame is later than all before it, so one that is earlier starts another recording.
    """
    import av

    usual = round(1 / (frame_rate(stream) * stream.time_base))
    goes_by_order, shift = _lacks_times(stream), -(stream.start_time or 0)
    start, latest, end, is_unclocked = None, 0, 0, has_no_clock(stream)
    try:
        for packet in stream.container.demux(stream):
            if not packet.size or (start is None and not packet.is_keyframe):
                continue
            own = packet.dts if goes_by_order or packet.pts is None else packet.pts
            stamp = end if own is None or is_unclocked else own + shift
            if start is None:
                start = latest = end = stamp
            elif packet.is_keyframe and stamp < latest:
                shift, stamp, start = shift + end - stamp, end, end
            latest, end = max(latest, stamp), max(end, stamp + (packet.duration or usual))
            packet.pts, packet.dts = stamp, None
            yield packet, stamp >= start and not packet.is_discard
    except (av.FFmpegError, OSError) as error:
        complain(f"it breaks off at {_seconds(end, stream):g} s ({error.strerror})")


def _seconds(stamp: int, stream: Any) -> float:
    return round(max(float(stamp * stream.time_base), 0), 3)
