"""One photo or embedding that a caller gave, with what is said of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.crops import Crop
from knowe_jax.data.photos.pictures.decoding import Decoded, Picture, decoded
from knowe_jax.data.photos.pictures.parts import Part, path_of_picture
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.stored import Stored
from knowe_jax.data.photos.videos.clips import Clip, VideoFrame
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.taxonomy import Label

Named = str | Label  # A text may yet be a name, a path or an ending.


@dataclass(slots=True, eq=False)
class Embedding:
    """A row of the caller's float32 [n, dim], which is never copied."""

    matrix: np.ndarray
    row: int

    @property
    def vector(self) -> np.ndarray:
        return self.matrix[self.row]


class Annotation(NamedTuple):
    """A box as it is written at `place`. Its label is `None` if it holds no object."""

    box: Box
    label: Named | None
    place: str


class Origin(NamedTuple):
    """The folder or the file that a label was read from.

    Attributes:
        folder: the names on its path, if the folders in it name the classes.
        has_endings: whether a class is known to go by its last name there.
    """

    path: Path
    folder: tuple[str, ...] = ()
    has_endings: bool = False


class Sample(NamedTuple):
    """Attributes:
    number: its place among those that were given.
    label: its class. It is empty if it has none, as when only its `boxes` have.
    origin: `None` if the caller stated the label.
    replaces_boxes: its `boxes` take the place of all that the photo was taught with.
    place: where it was given, if it has no file and `number` would not say.
    """

    content: Picture | Embedding
    number: int
    label: Named = Label()
    boxes: tuple[Annotation, ...] = ()
    origin: Origin | None = None
    replaces_boxes: bool = False
    place: str = ""

    @property
    def has_pixels(self) -> bool:
        return not isinstance(self.content, Embedding)

    @property
    def picture(self) -> Picture:
        if isinstance(self.content, Embedding):
            raise InputError("That needs photos, and not their embeddings.")
        return self.content

    @property
    def name(self) -> str:
        is_named = isinstance(self.content, Path | Stored | Part)
        return str(self.content) if is_named else self.place or f"image {self.number}"

    @property
    def path(self) -> Path | None:
        return path_of_picture(self.content)

    @property
    def seconds(self) -> float | None:
        """Where in its video a frame is."""
        return self.content.seconds if isinstance(self.content, VideoFrame) else None

    @property
    def clip(self) -> Clip | None:
        """The video that it is a frame of, or is cut from a frame of."""
        whole = self.content.whole.picture if isinstance(self.content, Crop) else self.content
        return whole.clip if isinstance(whole, VideoFrame) else None

    @property
    def labels(self) -> list[Named]:
        """Its own label, or those of the objects in it."""
        if self.boxes:
            return [box.label for box in self.boxes if box.label is not None]
        return [self.label]

    def decoded(self, scale: Scale | None) -> Decoded:
        try:
            return decoded(self.picture, scale)
        except UnreadablePhoto as error:
            if getattr(self.content, "filename", None):  # A PIL image that knows its file.
                raise
            path = error.path if isinstance(self.content, Part) else self.name
            raise UnreadablePhoto(path, error.cause) from error


def free_stem(stem: str, sample: Sample, taken: set[str]) -> str:
    """Return a stem for a file made of the sample, with a frame's time, and add it to `taken`."""
    stem += "" if sample.seconds is None else f"-{sample.seconds:09.3f}s"
    while stem.casefold() in taken:
        stem += f"-{sample.number}"
    taken.add(stem.casefold())
    return stem
