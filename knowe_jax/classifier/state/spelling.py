"""New class names that are probably known ones, mistyped."""

import collections
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from knowe_jax.taxonomy import Label, plain

# Shorter words differ by one letter on purpose: Milk and Silk, Size S and Size M.
_SHORTEST_SLIP = 5
_SHORTEST_SWAP = 4

Words = tuple[str, ...]


def lookalikes(labels: Iterable[Label], known: Collection[Label]) -> dict[Label, Label]:
    """Map each new class in `labels` to one whose name it resembles.

    A name is compared with its known siblings, or at the top level with every known class, since
    an ending names a class. Two new siblings must differ by more than case and punctuation.

    >>> known = {Label("Granny-Smith"), Label("Juice"), Label("Size 1")}
    >>> [*map(str, lookalikes(map(Label, ["granny smith", "Jucie", "Size 2"]), known))]
    ['Jucie', 'granny smith']
    """
    new = sorted({x for label in labels for x in label.from_the_top() if x not in known})
    found: dict[Label, Label] = {}
    first: dict[tuple[Label, str], Label] = {}
    by_key = collections.defaultdict(list)
    for label in new:
        words = _words(label[-1])
        if (twin := first.setdefault((label.parent, _joined(words)), label)) != label:
            found[label] = twin
        for key in _keys(words) if known else ():
            by_key[key].append((label, words))
    parents = {label.parent for label in new}
    for other in known:
        if () in parents or other[:-1] in parents:
            theirs = _words(other[-1])
            for label, words in (x for key in _keys(theirs) for x in by_key.get(key, ())):
                is_rival = label[:-1] in ((), other[:-1]) and label[-1] != other[-1]
                if is_rival and _are_alike(words, theirs):
                    found.setdefault(label, other)
    return dict(sorted(found.items()))


def bare(name: str) -> str:
    """Return a name without its letter case, accents and punctuation."""
    return _joined(_words(plain(name)))


def _words(name: str) -> Words:
    """Split into runs of letters and of digits, without case, Latin accents or punctuation."""
    text = re.sub("[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", name).casefold())
    text = re.sub(r"^-(?=\d)", "\u2212", text)  # A minus sign is no punctuation.
    if not text.replace(" ", "").isalnum():
        text = "".join(" " if unicodedata.category(x)[0] in "PZC" else x for x in text)
    return tuple(re.findall(r"\d+|[^\d ]+", text)) or (name,)


def _joined(words: Words) -> str:
    """Numbers stay apart, so that 1.5 is not 15."""
    return "".join(f"{word}." if word.isdigit() else word for word in words)


def _keys(words: Words) -> Iterator[str]:
    """Two names that are one slip apart are equal after each loses at most a letter."""
    text = _joined(words)
    yield text
    yield from (text[:i] + text[i + 1 :] for i, letter in enumerate(text) if letter.islower())


def _are_alike(ours: Words, theirs: Words) -> bool:
    if _joined(ours) == _joined(theirs):
        return True
    pairs = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
    return len(ours) == len(theirs) and len(pairs) == 1 and _is_slip(*sorted(pairs[0], key=len))


def _is_slip(short: str, long: str) -> bool:
    """Whether one letter, other than the first, is missing, wrong, or swapped with the next."""
    at = next((i for i, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    if short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]:
        return len(long) >= _SHORTEST_SWAP
    is_one_letter = long[at + 1 :] in (short[at:], short[at + 1 :])
    return is_one_letter and at > 0 and len(long) >= _SHORTEST_SLIP
