"""A pandas DataFrame as the cells of a manifest. It never imports pandas itself."""

import re
import sys
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeGuard

from knowe_jax.data.formats.tables import MOST_ROWS, Sheet, check_size, cleaned
from knowe_jax.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

_PATH = Path("the DataFrame")  # It reads well in a message, and lies in the working folder.


def is_data_frame(given: object) -> TypeGuard["DataFrame"]:
    return isinstance(given, getattr(sys.modules.get("pandas"), "DataFrame", ()))


@dataclass(frozen=True, eq=False)
class FrameCells:
    """`pictures` has the images of its cells and their rows, by the names that stand for them."""

    sheet: Sheet
    pictures: dict[Path, tuple[Any, str]]

    @classmethod
    def of(cls, frame: "DataFrame") -> Self:
        check_size(_PATH, len(frame), MOST_ROWS, "rows")
        places = [f"row {x}" for x in frame.index]
        if not frame.index.is_unique:  # As after `concat`.
            places = [f"position {x}" for x in range(len(frame))]
        if indices := [x for x in frame.index.names if x and x not in frame.columns]:
            frame = frame.reset_index(indices)
        names, pictures = dict[int, str](), dict[Path, tuple[Any, str]]()

        def cell(value: Any, place: str) -> str:
            if not _is_picture(value):
                return _text(value)
            # The rows of one photo's boxes share its image.
            name = names.setdefault(id(value), f"image-{len(names)}.png")
            pictures.setdefault(Path(name), (value, place))
            return name

        rows, width = [], len(frame.columns)
        values = frame.itertuples(index=False, name=None)
        for place, own, gaps in zip(places, values, frame.isna().to_numpy(), strict=True):
            texts = ["" if gap else cell(x, place) for x, gap in zip(own, gaps, strict=True)]
            if cells := cleaned(texts):
                rows.append((place, cells + [""] * (width - len(cells))))
        if not rows:
            raise InputError("The DataFrame is empty. Give it a row for each photo or box.")
        return cls(Sheet(_PATH, [_text(x).strip() for x in frame.columns], rows), pictures)


def _is_picture(value: object) -> bool:
    return isinstance(value, bytes) or hasattr(value, "getpixel") or getattr(value, "ndim", 0) > 1


def _text(value: object) -> str:
    """One gap makes floats of a column's whole numbers, and `1.234` could pass for 1234.

    >>> _text(7.0), _text(1.234), _text(0.5), _text(Path("a.jpg"))
    ('7', '1.2340', '0.5', 'a.jpg')
    """
    if not isinstance(value, float):
        return unicodedata.normalize("NFC", str(value))
    text = str(value).removesuffix(".0")
    return f"{text}0" if re.fullmatch(r"\d\.\d{3}", text) else text
