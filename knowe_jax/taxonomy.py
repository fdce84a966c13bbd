"""Class names, and the two-level hierarchy of the benchmarks."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowe_jax.errors import InputError, first_few

NO_PARENT = -1
MOST_LEVELS = 32
MOST_CLASSES = 100_000

# Not the joiners, U+200C and U+200D, which change how Persian and emoji look.
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF, *range(0x202A, 0x202F)])
_FRACTION = re.compile(r"(?<![\w.,-])(\d{1,3}|w(?=/ |/o\b))/(\d{1,3}(?![\d_.])|(?<=w/))")
_PLAIN = str.maketrans("‘’ʼ´“”‐‑–—", "''''\"\"----", "\u200c\u200d\ufe0f") | _INVISIBLE


class Label(tuple[str, ...]):
    """A class, by its names from the top down. Two parents may have children of the same name.

    >>> label = Label("Fruit", "Apple", "Gala")
    >>> str(label.parent), label.coarse, label.fine, label.is_within(Label("Fruit"))
    ('Fruit/Apple', 'Fruit', 'Gala', True)
    """

    __slots__ = ()

    def __new__(cls, *names: str) -> Self:
        if len(names) > MOST_LEVELS:
            raise InputError(
                f"{'/'.join(names[:3])}/... has {len(names)} levels, and the most is {MOST_LEVELS}."
            )
        return super().__new__(cls, names)

    def __getnewargs__(self) -> tuple[str, ...]:
        return tuple(self)

    def __str__(self) -> str:
        """Its path, which `split_path` reads back."""
        return "/".join([name.replace("/", "//") for name in self])

    @property
    def shown(self) -> str:
        """For people, who should not meet a doubled slash.

        >>> Label("Dairy", "Milk").shown, Label("Dairy", "Milk 1/2 l").shown
        ('Dairy/Milk', 'Dairy › Milk 1/2 l')
        """
        return (" › " if any("/" in name for name in self) else "/").join(self)

    @property
    def coarse(self) -> str:
        return self[0]

    @property
    def fine(self) -> str | None:
        return self[-1] if len(self) > 1 else None

    @property
    def parent(self) -> "Label":
        """Empty for a top-level class."""
        return Label(*self[:-1])

    def from_the_top(self) -> list["Label"]:
        """Return its ancestors and then itself."""
        return [Label(*self[: level + 1]) for level in range(len(self))]

    def is_within(self, branch: "Label") -> bool:
        return self[: len(branch)] == branch

    def moved(self, old: "Label", new: "Label") -> "Label":
        """Return its path once the branch `old` is `new`."""
        return Label(*new, *self[len(old) :]) if self.is_within(old) else self


def split_path(text: str) -> Label:
    """Read a path, with or without slashes at its ends. A slash within a name is written twice.

    >>> tuple(split_path("/Dairy / Milk 1//2 l"))
    ('Dairy', 'Milk 1/2 l')
    """
    names = re.findall("(?:[^/]|//)+", text.strip().strip("/"))
    return Label(*(clean_name(name.replace("//", "/")) for name in names if name.strip()))


def shown_path(path: str) -> str:
    return split_path(path).shown if "//" in path else path


def unescaped(sentence: str) -> str:
    """Write names' slashes once, but for what is quoted, or follows an option, to be typed.

    >>> unescaped("Milk 1//2 l exists. Write 'Milk 1//2 l', or add --restore A//B.")
    "Milk 1/2 l exists. Write 'Milk 1//2 l', or add --restore A//B."
    """
    kept = r"""(?<!\w)'[^']*'|"[^"]*"|--restore \S+|[a-z\d]://"""
    return re.sub(f"({kept})|//", lambda match: match[1] or "/", sentence)


def path_text(label: Label, is_whole: bool) -> str:
    """The spaces keep two levels that end and start in a digit from looking like a fraction."""
    return "/" * is_whole + " / ".join(str(Label(name)) for name in label)


def typed_path(text: str, origin: object) -> Label:
    """Read a path as a person writes it, or a shop as `Food > Fruit` (not `Dent > 5 mm`)."""
    check_fractions(text, origin)
    text = re.sub(r"</(?=\w+>)", "<//", text)  # The end of a tag of HTML parts no levels.
    return split_path(re.sub(r" > (?![\d.,]+ ?([µmck]?[mgl]\b|%))", " / ", text))


def check_fractions(text: str, origin: object) -> None:
    """`Oat milk 1/2 l` may be one name, and `Aisle 1/2 for 1` two. Bare numbers are levels."""
    for match in _FRACTION.finditer(text):
        if text[: match.start()].rpartition("/")[2] or text[match.end() :].partition("/")[0]:
            one, two = (_FRACTION.sub(rf"\1{x}\2", text) for x in ("//", " / "))
            raise InputError(
                f"{origin} has {text!r}, whose slash may or may not part two levels. Write {one!r} "
                f"if it belongs to the name, or else {two!r}."
            )


def clean_name(name: str) -> str:
    """Make names that look alike equal: composed, with plain spaces, and bad bytes escaped."""
    text = name.encode(errors="backslashreplace").decode()
    return " ".join(unicodedata.normalize("NFC", text).split()) or text


@functools.lru_cache(4096)
def visible(name: str) -> str:
    return clean_name(name.translate(_INVISIBLE)) or name


@functools.lru_cache(4096)  # A lesson asks for each name several times.
def plain(name: str) -> str:
    """Undo what word processors do to quotes and dashes. Names that are then equal are one."""
    return clean_name(name.translate(_PLAIN))


@dataclass(frozen=True)
class Taxonomy:
    """Coarse and fine class names; `parents[f]` is the coarse index of fine class `f`.

    A *class id* covers both levels: coarse class `c` is `c`, fine class `f` is `len(coarse) + f`.
    A fine class with `NO_PARENT` is *new*: nothing sees its images until a session teaches it.
    """

    coarse: tuple[str, ...]
    fine: tuple[str, ...]
    parents: tuple[int, ...]

    @classmethod
    def from_labels(
        cls,
        coarse: Sequence[str],
        fine: Sequence[str],
        coarse_labels: np.ndarray,
        fine_labels: np.ndarray,
    ) -> Self:
        """Infer each fine class's parent from the two labels, each [n], of a set of images."""
        found: list[list[int]] = [[] for _ in fine]
        for child, parent in np.unique(np.stack([fine_labels, coarse_labels], axis=1), axis=0):
            found[child].append(int(parent))
        for name, parents in zip(fine, found, strict=True):
            if len(parents) > 1:
                raise InputError(
                    f"The fine class {name!r} has {len(parents)} parents: "
                    f"{first_few(repr(coarse[parent]) for parent in parents)}. Give it one."
                )
            if not parents:
                raise InputError(f"The fine class {name!r} has no images. Add some or remove it.")
        return cls(tuple(coarse), tuple(fine), tuple(parents[0] for parents in found))

    def with_base(self, count: int) -> Self:
        """Drop the hierarchy. The first `count` classes are their own parents, and the rest new.

        >>> Taxonomy(("pet",), ("cat", "dog", "rat"), (0, 0, 0)).with_base(2)
        Taxonomy(coarse=('cat', 'dog'), fine=('cat', 'dog', 'rat'), parents=(0, 1, -1))
        """
        parents = (*range(count), *[NO_PARENT] * (len(self.fine) - count))
        return type(self)(self.fine[:count], self.fine, parents)

    @property
    def to_teach(self) -> np.ndarray:
        """The fine classes of the sessions after the first: the new ones, or without any, all."""
        is_new = np.equal(self.parents, NO_PARENT)
        return np.flatnonzero(is_new if is_new.any() else ~is_new)

    def coarse_labels(self, fine_labels: np.ndarray) -> np.ndarray:
        """Map fine indices [n] to their parents' indices [n]."""
        return np.asarray(self.parents, np.int32)[fine_labels]
