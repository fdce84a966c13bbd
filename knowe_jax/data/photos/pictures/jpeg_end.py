"""Telling a JPEG that lacks only its end marker from one that lacks part of its picture."""

import io
import re

from PIL import Image

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")  # Of those that have a length, or end.
_END = b"\xff\xd9"
_SEQUENTIAL, _PROGRESSIVE, _SCAN = (0xC0, 0xC1), 0xC2, 0xDA
_FILLERS = (bytes(256), bytes(range(37, 255)))


def with_its_end(content: bytes) -> bytes | None:
    """Return the JPEG with an end marker, or None if more than that is missing.

    Given the marker, a decoder silently makes up what is missing. So two different fillers go
    before it: they change the picture only if the decoder still wanted data.
    """
    # An unfinished download may be zeros from some point on.
    content = content[: len(content.rstrip(b"\0")) + 8].removesuffix(b"\xff")
    if not _has_every_scan(content):
        return None
    pictures = []
    for filler in _FILLERS:
        # A decoder that waits for a restart marker would skip plain filler.
        tail = b"".join(filler + bytes([0xFF, 0xD0 + number]) for number in range(8))
        try:
            pictures.append(
                Image.open(io.BytesIO(content + tail + _END), formats=["JPEG"]).tobytes()
            )
        except OSError:
            return None
    return content + _END if pictures[0] == pictures[1] else None


def _has_every_scan(content: bytes) -> bool:
    """Whether a scan has begun for the last bit of each coefficient of each component."""
    wanted: set[tuple[int, int]] | None = None
    position, is_progressive = 0, False
    while found := _MARKER.search(content, position):
        marker, start = found[1][0], found.end()
        position = start + int.from_bytes(content[start : start + 2])
        body = content[start + 2 : position]
        if found[0] == _END or position > len(content):
            return False
        if marker in (*_SEQUENTIAL, _PROGRESSIVE):
            is_progressive = marker == _PROGRESSIVE
            wanted = {(component, k) for component in body[6::3] for k in range(64)}
        elif marker == _SCAN and wanted and len(body) > 3:
            first, last, bits = body[-3:] if is_progressive else (0, 63, 0)
            if not bits & 0x0F:
                wanted -= {(x, k) for x in body[1:-3:2] for k in range(first, last + 1)}
    return wanted == set()
