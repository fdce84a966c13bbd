"""A picture that is part of a file: a box in a photo, or a frame of a video."""

import abc
from pathlib import Path

from PIL import Image

from knowe_jax.data.photos.files import File, path_of
from knowe_jax.data.photos.pictures.samples import Extent
from knowe_jax.data.photos.pictures.scales import Scale


class Part(abc.ABC):
    """`str` names it for a message."""

    @abc.abstractmethod
    def image(self, scale: Scale | None) -> Image.Image:
        """Return it as upright 8-bit sRGB, or raise `UnreadablePhoto`."""

    @abc.abstractmethod
    def identity(self) -> bytes:
        """What stands for its content, wherever the file lies."""

    @property
    @abc.abstractmethod
    def path(self) -> Path | None: ...

    @property
    def extent(self) -> Extent | None:
        """What a range must hold of it, if it is deep."""
        return None


def path_of_picture(picture: object) -> Path | None:
    """Return where a picture or a part lies, unless it is only in memory."""
    if isinstance(picture, Part):
        return picture.path
    return path_of(picture) if isinstance(picture, File) else None
