"""Which folders above a photo are its classes, and which are splits or only wrap the photos.

A name alone never decides: a shop may sell masks, and a train is a vehicle. What lies beside a
folder and below it must agree.
"""

import collections
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from knowe_jax.data.photos.labels.splits import split_in, words_of

Parts = tuple[str, ...]

_CONTAINERS = {
    *("image", "images", "img", "imgs", "photo", "photos", "pictures", "pics", "jpg", "jpeg"),
    *("png", "data", "dataset", "datasets", "export", "archive", "files", "dcim", "upload"),
    *("uploads", "media", "raw", "input", "classes", "categories"),
}
_BY_PRODUCTS = {
    *("annotations", "annotation", "labels", "masks", "mask", "segmentations", "segmentation"),
    *("trimaps", "thumbnails", "thumbs", "previews"),
}
_UNLABELLED = {"unlabeled", "unlabelled", "unsorted", "nolabel"}  # The last is CVAT's.
_UNNAMED_GROUP = re.compile(r"group-\d{2,}")  # As `discover` leaves it.
_BATCH = re.compile(
    r"(batch|fold|shard|chunk|session|upload|export)[ _-]*\d+|\d{4}([ ._-])\d\d\2\d\d([ _T-].*)?",
    re.IGNORECASE,
)
_DOUBTFUL = re.compile(
    r"(new|untitled) folder.*|(day|week|camera|cam|v|photos from)[ _-]*\d+", re.IGNORECASE
)


class Place(NamedTuple):
    """What a folder's photos are. `names` is `None` where they are passed over."""

    names: Parts | None
    split: str | None = None


@dataclass
class Layout:
    """Attributes:
    places: for each folder that holds photos.
    wrappers: the folders that are no level of classes.
    passed_over: those whose photos are not used.
    doubtful: those that became classes, though their names suggest otherwise.
    repeated: sibling classes that all hold the same folders.
    sole: a top-level class that holds every other one, if it is new.
    fork: the folder at or below `sole` where the classes part.
    """

    places: dict[Parts, Place] = field(default_factory=dict)
    wrappers: list[Parts] = field(default_factory=list)
    passed_over: list[Parts] = field(default_factory=list)
    doubtful: list[Parts] = field(default_factory=list)
    repeated: list[Parts] = field(default_factory=list)
    sole: Parts | None = None
    fork: Parts = ()


def read_layout(
    folders: Collection[Parts],
    root_name: str,
    *,
    is_known: Callable[[str], bool] = lambda _: False,
    is_zip: bool = False,
    may_be_loose: bool = False,
) -> Layout:
    """Decide for the `folders` that hold photos. A name that `is_known` to the model is a class.

    >>> read_layout([("v2", "train", "Apple", "images"), ("v2", "test", "Apple")], "").places
    {('v2', 'test', 'Apple'): Place(names=('Apple',), split='test'), \
('v2', 'train', 'Apple', 'images'): Place(names=('Apple',), split='training')}
    """
    reader = _Reader(set(folders), root_name, is_known, is_zip, may_be_loose)
    reader.visit((), Place(()))
    return reader.layout


class _Reader:
    def __init__(
        self,
        filled: set[Parts],
        root_name: str,
        is_known: Callable[[str], bool],
        is_zip: bool,
        may_be_loose: bool,
    ) -> None:
        self.filled, self.root_name, self.is_known = filled, root_name, is_known
        self.is_zip, self.may_be_loose = is_zip, may_be_loose
        self.layout = Layout()
        self.children: dict[Parts, list[str]] = collections.defaultdict(list)
        for folder in sorted({parts[: end + 1] for parts in filled for end in range(len(parts))}):
            self.children[folder[:-1]].append(folder[-1])
        self.split_folders = {
            (*folder, name): kind
            for folder in list(self.children)
            for name, kind in self._splits_side_by_side(folder)
        }
        self.split_levels = {(len(x), x[-1]) for x in self.split_folders}
        self.lone = collections.Counter(
            (len(folder), names[0]) for folder, names in self.children.items() if len(names) == 1
        )

    def visit(self, folder: Parts, place: Place) -> None:
        if folder in self.filled:
            self.layout.places[folder] = place
        names = self.children[folder]
        has_splits = any((*folder, name) in self.split_folders for name in names)
        has_container = any(map(self._is_container, names))
        used = {
            name
            for name in names
            if (*folder, name) in self.split_folders
            or not (has_splits or self._is_spare(name, has_container))
        }
        classes = []
        for name in names:
            child = (*folder, name)
            if place.names is None or name not in used:
                self.layout.passed_over += [child] * (place.names is not None)
                self.visit(child, Place(None, place.split))
            elif kind := self._split_of(child, place):
                self.visit(child, Place(place.names, kind))
            elif self._is_wrapper(child, place.names, len(used)):
                self.layout.wrappers.append(child)
                self.visit(child, place)
            else:
                classes.append(child)
                self.visit(child, Place((*place.names, name), place.split))
        self._note_doubts([x for x in classes if not self.is_known(x[-1])], len(used), place)

    def _splits_side_by_side(self, folder: Parts) -> Iterator[tuple[str, str]]:
        """`seg_train` and `seg_test` are splits, and `toy train` and `covid test` are not."""
        names = self.children[folder]
        groups: dict[Parts, dict[str, str]] = collections.defaultdict(dict)
        for name in names:
            kind, rest = split_in(name)
            if kind and not self.is_known(name):
                groups[tuple(x for x in rest if x not in _CONTAINERS and x != "set")][name] = kind
        for group in groups.values():
            has_classes = any(self.children[(*folder, name)] for name in group)
            if len(set(group.values())) > 1 and (has_classes or 2 * len(group) > len(names)):
                yield from group.items()

    def _split_of(self, folder: Parts, above: Place) -> str | None:
        if folder in self.split_folders:
            return self.split_folders[folder]
        kind, rest = split_in(name := folder[-1])
        if above.split or len(self.children[folder[:-1]]) > 1 or self.is_known(name):
            return None
        is_plain = all(word in _CONTAINERS or word == "set" for word in rest)
        has_peers = (len(folder), name) in self.split_levels or self.lone[len(folder) - 1, name] > 1
        is_top = not above.names and bool(self.children[folder])
        return kind if is_plain and (has_peers or is_top) else None

    def _is_spare(self, name: str, beside_a_container: bool) -> bool:
        word = "".join(words_of(name))
        is_spare = word in _UNLABELLED or (beside_a_container and word in _BY_PRODUCTS)
        return bool(is_spare or _UNNAMED_GROUP.fullmatch(name)) and not self.is_known(name)

    def _is_container(self, name: str) -> bool:
        words = [word for word in words_of(name) if not word.isdigit()]
        return bool(words) and all(word in _CONTAINERS or word == "all" for word in words)

    def _is_wrapper(self, folder: Parts, classes_above: Parts, siblings: int) -> bool:
        name, below = folder[-1], self.children[folder]
        if self.is_known(name):
            return False
        is_named_elsewhere = bool(classes_above or below or self.may_be_loose)
        if is_named_elsewhere and _BATCH.fullmatch(name):
            return True
        if folder[-2:-1] == ("DCIM",):
            return True
        if siblings > 1:
            return False
        if self._is_container(name):
            return True
        if classes_above:
            return False
        # The only folder at the top. Unpacking an archive often doubles one.
        is_double = name == (self.root_name, *folder)[-2]
        if not self._has_classes(folder):
            return is_double and len(folder) > 1
        return (
            is_double
            or (self.is_zip and len(folder) == 1)
            or bool(_CONTAINERS.intersection(words_of(name)[-1:]))
            or bool(self._splits_above_classes(folder))
            or 2 * sum(map(self.is_known, below)) > len(below) > 1
        )

    def _has_classes(self, folder: Parts) -> bool:
        """Whether anything below it can be a class."""
        return any(
            self._has_classes((*folder, name))
            if (*folder, name) in self.split_folders or self._is_container(name)
            else True
            for name in self.children[folder]
        )

    def _splits_above_classes(self, folder: Parts) -> list[Parts]:
        folder = self._fork(folder)
        below = ((*folder, name) for name in self.children[folder])
        return [x for x in below if x in self.split_folders and self._has_classes(x)]

    def _fork(self, folder: Parts) -> Parts:
        """Go down for as long as there is one way."""
        while len(self.children[folder]) == 1:
            folder = (*folder, self.children[folder][0])
        return folder

    def _note_doubts(self, new: list[Parts], siblings: int, above: Place) -> None:
        layout = self.layout
        layout.doubtful += [
            folder
            for folder in new
            if self._is_container(name := folder[-1])
            or _DOUBTFUL.fullmatch(name)
            or _BATCH.fullmatch(name)
            or (split_in(name)[0] and not split_in(name)[1] and self.children[folder])
        ]
        is_sole = siblings == len(new) == 1 and not above.names and len(self.filled) > 1
        if is_sole and self._has_classes(new[0]):
            fork = self._fork(new[0])
            layout.sole, layout.fork = new[0], fork if self._has_classes(fork) else new[0]
        inside = {tuple(self.children[folder]) for folder in new}
        is_repeated = len(new) == siblings > 1 and len(inside) == 1
        if is_repeated and all(map(self._has_classes, new)) and not layout.repeated:
            layout.repeated = new
