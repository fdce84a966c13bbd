"""What a change has to tell, as values. `lessons/words.py`, the API and the page each word them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, get_args

from knowe_jax.taxonomy import Label

News = Literal[
    "already",
    "moved",
    "shared",
    "recognised",
    "boxed",
    "finds",
    "unmeasured",
    "normal",
    "redirected",
    "forgotten",
    "restored",
]
Doubt = Literal[
    "replaced",
    "unrecognised",
    "skipped",
    "unreadable",
    "untaught",
    "overlap",
    "no-range",
    "beyond-range",
    "still-found",
    "blind",
    "worse",
    "not-empty",
    "few-normal",
    "odd-normal",
    "earlier-finder",
    "code",
    "catch-all",
    "copies",
    "two-classes",
    "stray",
    "twin",
    "misplaced",
]

_NEWS = get_args(News)
_MOST_PHOTOS = 6


@dataclass(frozen=True)
class Note:
    """News of a change, or a doubt that a person must settle. `docs/using/lessons.md` lists them.

    Attributes:
        classes: the paths of the classes that it is about.
        photos: the first few of its photos, by name.
        count: how many photos there are in all.
        cause: why a photo was skipped.
        found: how many of `count` held-out boxes were found.
    """

    kind: News | Doubt
    classes: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()
    count: int = 0
    cause: str = ""
    found: int = 0

    @classmethod
    def of(
        cls,
        kind: News | Doubt,
        classes: Iterable[Label] = (),
        photos: Iterable[str] = (),
        count: int | None = None,
    ) -> Self:
        names = tuple(photos)
        total = len(names) if count is None else int(count)
        return cls(kind, tuple(map(str, classes)), names[:_MOST_PHOTOS], total)

    @property
    def is_doubt(self) -> bool:
        return self.kind not in _NEWS
