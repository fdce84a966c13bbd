"""Cells that hold several classes, with nothing but a space or a mark between them."""

import collections
import re
from collections.abc import Callable, Collection

_MOST_WORDS = 32


def several_in(
    cells: Collection[str], is_class: Callable[[str], bool], are_tags: bool
) -> dict[str, list[str]]:
    """Map each such cell to its parts. The other cells tell: its parts stand alone there.

    After a mark, or in a column of tags, it is enough that a part is in other places too. The ranks
    of a species never are.

    >>> several_in(["apple", "milk", "apple milk", "Pink Lady", "a;b", "b;c"], str.isdigit, False)
    {'apple milk': ['apple', 'milk'], 'a;b': ['a', 'b'], 'b;c': ['b', 'c']}
    """
    marks = r"\s*[;|]\s*|(?<!\d),(?=\S)|,(?=[^\s\d])" + r"|,?\s+" * are_tags
    split = {cell: [x for x in re.split(marks, cell) if x] for cell in cells}
    places = collections.defaultdict(set)
    for parts in split.values():
        for place, part in enumerate(parts):
            places[part].add(place if len(parts) > 1 else -1)

    def stands_alone(text: str) -> bool:
        return text in split or is_class(text)

    found = {}
    for cell, parts in split.items():
        is_loose = [len(places[x]) > 1 or stands_alone(x) for x in parts]
        if "|" not in cell and not (len(parts) > 1 and (all if are_tags else any)(is_loose)):
            parts = _made_of(re.split(r"(,\s*|\s+(?:[+&]|and)\s+|\s+|[+&])", cell), stands_alone)
        if len(parts) > 1 and not is_class(cell):
            found[cell] = parts
    return found


def _made_of(pieces: list[str], stands_alone: Callable[[str], bool]) -> list[str]:
    """Cut words, which alternate with what parts them, into two or more texts that stand alone."""
    count, cuts = len(pieces) // 2 + 1, {0: list[str]()}
    for end in range(1, min(count, _MOST_WORDS) + 1):
        for start in [*cuts]:
            text = "".join(pieces[2 * start : 2 * end - 1])
            if end - start < count and stands_alone(text):
                cuts[end] = [*cuts[start], text]
    return cuts.get(count, [])
