"""From a path in a manifest, which may have been written on another machine, to the file."""

import collections
import functools
import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.errors import InputError, first_few

_ELSEWHERE = re.compile(r"[/\\]|[A-Za-z][\w+.-]*:[/\\]")  # Absolute, or a URL.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts it before a file's name.

Parts = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Locator:
    """Finds the photos of one `manifest`, beside it or anywhere below `root`."""

    files: Files
    manifest: Path
    root: Path

    def locate(self, texts: Iterable[str]) -> dict[str, Path]:
        """Map each written path to its file or, if there is none, to where it should be."""
        folder = self.manifest.parent
        found = {text: folder / text for text in texts}
        lost = {text: _parts(text) for text, path in found.items() if not self.files.is_file(path)}
        namesakes = collections.Counter(parts[-1] for parts in lost.values())
        for text, parts in lost.items():
            if "\\" in text and self.files.is_file(path := folder / text.replace("\\", "/")):
                found[text] = path
            else:
                is_movable = bool(_ELSEWHERE.match(text)) and namesakes[parts[-1]] == 1
                found[text] = self._search(text, parts, is_movable) or found[text]
        return found

    def _search(self, text: str, parts: Parts, is_movable: bool) -> Path | None:
        """One path must end in the other, or a missing `a/1.jpg` would be taken for `b/1.jpg`."""
        by_ending, by_whole = self._index
        for written in _spellings(parts):
            endings = (written[start:] for start in range(len(written)))
            matches = by_whole.get(written) or by_ending.get(written)
            matches = matches or next((by_whole[x] for x in endings if x in by_whole), [])
            if not matches and is_movable:
                endings = (written[start:] for start in range(len(written)))
                matches = next((by_ending[x] for x in endings if x in by_ending), [])
            if matches:
                return self._only(text, matches)
        return None

    def _only(self, text: str, matches: list[Path]) -> Path:
        if len(matches) > 1:
            # `train.csv` means the photos in `train/`.
            split = split_in(self.manifest.stem)[0] or split_in(self.manifest.parent.name)[0]
            inside = (x for x in matches if split in self._splits_above(x))
            matches = list(inside) or matches
        if len(matches) > 1:
            raise InputError(
                f"{self.manifest} lists {text}, which could be {first_few(matches, 3)}. Write its "
                "whole path, from the manifest's folder."
            )
        return matches[0]

    def _splits_above(self, path: Path) -> set[str]:
        names = path.parts[len(self.root.parts) : -1]
        return {kind for name in names if (kind := split_in(name)[0])}

    @functools.cached_property
    def _index(self) -> tuple[dict[Parts, list[Path]], dict[Parts, list[Path]]]:
        """The photos by each ending of their paths, and by the whole; with and without suffix."""
        by_ending, by_whole = collections.defaultdict(list), collections.defaultdict(list)
        try:
            paths = self.files.below(self.root).files
        except InputError:  # A manifest may lie anywhere, such as in a home folder.
            paths = []
        for path in paths:
            if is_picture_name(path.name) or not path.suffix:
                parts = tuple(map(_folded, path.parts[len(self.root.parts) :]))
                for own in {parts, (*parts[:-1], _folded(path.stem))}:
                    by_whole[own].append(path)
                    for start in range(len(own)):
                        by_ending[own[start:]].append(path)
        return dict(by_ending), dict(by_whole)


def _parts(text: str) -> Parts:
    if _ELSEWHERE.match(text):
        path, _, query = text.partition("?")
        # Label Studio serves local files as `/data/local-files/?d=PATH`.
        text = urllib.parse.unquote(query[2:] if query.startswith("d=") else path)
    return tuple(map(_folded, posixpath.normpath(text.replace("\\", "/")).split("/")))


def _spellings(parts: Parts) -> Iterator[Parts]:
    yield parts
    if (bare := _UPLOAD_PREFIX.sub("", parts[-1])) != parts[-1]:
        yield (*parts[:-1], bare)


def _folded(name: str) -> str:
    """Letter case does not count where the manifest was written, if that was Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold().replace("\u00a0", " ")
