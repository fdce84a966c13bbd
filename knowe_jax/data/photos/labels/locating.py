"""From a path that may have been written on another machine, or from a sidecar, to the photo."""

import collections
import functools
import itertools
import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.folders import Parts, is_by_product
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.errors import InputError, first_few
from knowe_jax.storage.paths import Address

_ELSEWHERE = re.compile(r"[/\\]|[A-Za-z][\w+.-]*:[/\\]|\.\./\.\./")  # Absolute, a URL, or far off.
# Label Studio puts the first before a name, and Django the second after one that is taken.
_ADDED_TO_UPLOADS = re.compile(r"^[0-9a-f]{8}(-|__)"), re.compile(r"_[a-z0-9]{7}(?=\.\w+$)")

Index = dict[Parts, list[Path]]


@dataclass(frozen=True, eq=False)
class Locator:
    """Finds photos anywhere below `root`."""

    files: Files
    root: Path
    _grouped: dict[object, dict[object, list[Path]]] = field(default_factory=dict)

    def locate(self, manifest: Path, texts: Iterable[str]) -> dict[str, Path]:
        """Map each written path to its file or, if there is none, to where it should be."""
        folder = manifest.parent
        found = {text: _joined(folder, text) for text in texts}
        self.files.buckets.look_up(found.values())
        lost = {text: _parts(text) for text, path in found.items() if not self.files.is_file(path)}
        namesakes = collections.Counter(parts[-1] for parts in lost.values())
        for text, parts in lost.items():
            is_movable = bool(_ELSEWHERE.match(text)) and namesakes[parts[-1]] == 1
            if "\\" in text and self.files.is_file(path := folder / text.replace("\\", "/")):
                found[text] = path
            elif matches := self._search(parts, is_movable):
                found[text], *others = matches = self._nearest(manifest, text, matches)
                if others:
                    raise InputError(
                        f"{manifest} lists {text}, which could be {first_few(matches, 3)}. Write "
                        "its whole path, from that file's folder."
                    )
        return found

    def described_by(self, sidecar: Path) -> Path | None:
        """Return the photo of a file of its name, which lies beside it or in a tree like its."""
        name = sidecar.stem
        parts = (*self._below_root(sidecar.parent), _folded(name))
        matches = self._index[1].get(parts)
        if not matches and sidecar.parent not in self._folders_of_photos:
            mirrored = (self._by_all_but_one.get(x) for x in _without_one_folder(parts))
            matches = next(filter(None, mirrored), None)
            matches = matches or [*filter(self.is_no_mask, self._search(parts[-1:], False))]
        matches = [x for x in matches or () if self._share_a_split(sidecar, x)]
        return self._nearest(sidecar, name, matches)[0] if matches else None

    def of_sidecar(self, sidecar: Path, written: str) -> Path:
        """The file's own name comes first, since renaming a photo leaves what is `written`."""
        photo = self.described_by(sidecar) or self.locate(sidecar, [written])[written]
        return photo if self._share_a_split(sidecar, photo) else sidecar.parent / photo.name

    def _share_a_split(self, *paths: Path) -> bool:
        """A deleted photo's labels are not those of its namesake in another split."""
        own = [{split_in(x)[0] for x in self._below_root(y.parent)} - {None} for y in paths]
        return not all(own) or bool(set.intersection(*own))

    def is_named_in(self, text: str) -> bool:
        """Whether a text has the file name of any photo."""
        names = re.findall(r"""[^"',;\t|/\\<>=\r\n]{1,255}\.[A-Za-z]\w{1,3}\b""", text[:100_000])
        return any(self._search((_folded(name.strip()),), False) for name in set(names))

    def _search(self, parts: Parts, is_movable: bool) -> list[Path]:
        """One path must end in the other, or a missing `a/1.jpg` would be taken for `b/1.jpg`."""
        by_ending, by_whole = self._index
        for name in _spellings(parts[-1]):
            endings = [(*parts[start:-1], name) for start in range(len(parts))]
            tries = [by_whole.get(endings[0]), by_ending.get(endings[0])]
            tries += [*map(by_whole.get, endings), *map(by_ending.get, endings * is_movable)]
            if matches := next(filter(None, tries), None):
                return matches
        return []

    def _nearest(self, file: Path, text: str, matches: list[Path]) -> list[Path]:
        """`train.csv` means the photos in `train/`, and exports may lie side by side."""
        if len(matches) == 1:
            return matches
        split = split_in(file.stem)[0] or split_in(file.parent.name)[0]
        if (key := (matches[0], len(matches))) not in self._grouped:
            groups = self._grouped.setdefault(key, collections.defaultdict(list))
            for path in matches:
                kinds = {None, *(split_in(name)[0] for name in self._below_root(path.parent))}
                for place in itertools.product(kinds, path.parents):
                    groups[place].append(path)
        places = itertools.product((split, None), file.parents)
        matches = next(filter(None, map(self._grouped[key].get, places)), matches)
        matches = [x for x in matches if _folded(text).endswith(_folded(x.name))] or matches
        return [*filter(self.is_no_mask, matches)] or matches

    def is_no_mask(self, path: Path) -> bool:
        """Masks have the photos' names too."""
        return not any(map(is_by_product, path.parts[len(self.root.parts) : -1]))

    def _below_root(self, path: Path) -> Parts:
        return tuple(map(_folded, path.parts[len(self.root.parts) :]))

    @functools.cached_property
    def _photos(self) -> list[Path]:
        try:
            paths = self.files.below(self.root).files
        except InputError:  # A manifest may lie anywhere, such as in a home folder.
            return []
        return [path for path in paths if is_picture_name(path.name) or not path.suffix]

    @functools.cached_property
    def _folders_of_photos(self) -> set[Path]:
        return {path.parent for path in self._photos if path.suffix}

    @functools.cached_property
    def _index(self) -> tuple[Index, Index]:
        """The photos by each ending of their paths, and by the whole; with and without suffix."""
        by_ending, by_whole = collections.defaultdict(list), collections.defaultdict(list)
        for path in self._photos:
            folders = self._below_root(path.parent)
            for name in {x for own in (path.name, path.stem) for x in _as_uploaded(own)}:
                by_whole[*folders, name].append(path)
                for start in range(len(folders) + 1):
                    by_ending[*folders[start:], name].append(path)
        return dict(by_ending), dict(by_whole)

    @functools.cached_property
    def _by_all_but_one(self) -> Index:
        found = collections.defaultdict(list)
        for path in filter(self.is_no_mask, self._photos):
            for key in _without_one_folder(self._below_root(path.with_suffix(""))):
                found[key].append(path)
        return dict(found)


def _joined(folder: Path, text: str) -> Path:
    """An address in a manifest's own bucket is as an absolute path on its disk."""
    is_own = isinstance(folder, Address) and text.startswith("{}//{}/".format(*folder.parts[:2]))
    return Address(text) if is_own else folder / text


def _without_one_folder(parts: Parts) -> Iterator[Parts]:
    """`labels/train/1` and `images/train/1` then meet. The names of splits must stay."""
    for level, name in enumerate(parts[:-1]):
        if not split_in(name)[0]:
            yield (*parts[:level], "", *parts[level + 1 :])


def _parts(text: str) -> Parts:
    if _ELSEWHERE.match(text):
        path, _, query = text.partition("?")
        # Label Studio serves local files as `/data/local-files/?d=PATH`.
        text = urllib.parse.unquote(query[2:] if query.startswith("d=") else path)
    return tuple(map(_folded, posixpath.normpath(text.replace("\\", "/")).split("/")))


def _spellings(name: str) -> Iterator[str]:
    yield name
    for added in _ADDED_TO_UPLOADS:
        if added.search(name):
            yield (name := added.sub("", name))


def _as_uploaded(name: str) -> Iterator[str]:
    """Django turns spaces into `_`, and keeps only `-`, `.` and the characters of words."""
    yield _folded(name)
    for form in ("NFC", "NFD"):
        spaced = unicodedata.normalize(form, name).strip().replace(" ", "_")
        yield _folded(re.sub(r"[^\w.-]", "", spaced))


def _folded(name: str) -> str:
    """Letter case does not count where the manifest was written, if that was Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold().replace("\u00a0", " ")
