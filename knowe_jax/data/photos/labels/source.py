"""A path, with what its user says of how to read it."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

from knowe_jax.data.photos.data_frames import FrameCells, is_data_frame
from knowe_jax.errors import InputError


@dataclass(frozen=True)
class Manifest:
    """A manifest, folder or zip, with options for reading it. Without options, a path will do.

    A pandas DataFrame may take the place of the path. It is read as a CSV manifest is:

    - Its paths are relative to the working folder.
    - Its column of photos may hold PIL images, arrays or files' bytes. The rows of one photo's
      boxes must then share one object.
    - Messages name a row by its index, or by its position if the index repeats.
    - Where a message advises `--columns`, give `Manifest(frame, columns=["photo", "sort"])`.
    - A DataFrame of only numbers is taken as an array, such as of embeddings.

    Attributes:
        columns: the name or number of the column of photos, and then one for each level of
            classes, from the top down.
        encoding: the text's encoding, such as `cp1252`, if that is neither UTF-8 nor UTF-16.
        as_class: patterns, such as `20??-*`, of folders and cells that each name one class.
        not_class: patterns of folders that only hold photos, and are not classes.
        exclude: patterns of files and folders to leave out.
        whole: use whole photos, and ignore any boxes.
        every: the seconds between the frames that are taken from a video.
        cells: a DataFrame's content. It is filled in automatically.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    columns: Sequence[str] | None = None
    encoding: str | None = None
    as_class: Sequence[str] = ()
    not_class: Sequence[str] = ()
    exclude: Sequence[str] = ()
    whole: bool = False
    every: float = 1.0
    cells: FrameCells | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if is_data_frame(self.path):
            object.__setattr__(self, "cells", cells := FrameCells.of(self.path))
            object.__setattr__(self, "path", cells.sheet.path)
        given = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        object.__setattr__(self, "columns", given and tuple(str(x).strip() for x in given))
        for name in ("as_class", "not_class", "exclude"):
            own = getattr(self, name) or ()
            object.__setattr__(self, name, (own,) if isinstance(own, str) else tuple(own))
        if not self.every >= 0.001:
            raise InputError(f"--every takes seconds, such as 0.5, and not {self.every}.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError as error:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Excel's plain CSV is cp1252 in western "
                "Europe and the Americas."
            ) from error

    @classmethod
    def of(cls, source: "Source") -> "Manifest":
        return source if isinstance(source, Manifest) else cls(source)

    def __fspath__(self) -> str:
        return os.fspath(self.path)


Source = str | os.PathLike[str]
