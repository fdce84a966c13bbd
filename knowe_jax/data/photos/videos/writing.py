"""Writing an MP4 that browsers play."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from knowe_jax.data.photos.videos.frames import Size
from knowe_jax.storage.files import atomic_file

_TICKS = 90_000  # A second. A frame of any usual rate lasts a whole number of them.
_BT601 = 6  # What PyAV converts to. Without the tag, players guess by the size.


@contextlib.contextmanager
def video_writer(
    path: Path, size: Size, rate: Any
) -> Iterator[Callable[[float, Image.Image], None]]:
    """Yield a function that adds a frame at its time. An odd side gains a pixel."""
    import av

    with atomic_file(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        stream.width, stream.height = (side + side % 2 for side in size)
        stream.pix_fmt, stream.codec_context.colorspace = "yuv420p", _BT601
        stream.codec_context.time_base = base = Fraction(1, _TICKS)

        def add(seconds: float, image: Image.Image) -> None:
            frame = av.VideoFrame.from_image(image)
            # Times were rounded to milliseconds, which would make an even rate uneven.
            even = round(seconds * rate) / rate
            seconds = even if abs(even - seconds) < 0.000501 else seconds
            frame.pts, frame.time_base = round(seconds * _TICKS), base
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
