"""Which folders above a photo are its classes. `docs/using/input.md` has the rules.

A name alone never decides: a shop may sell masks, and a train is a vehicle. What lies beside a
folder and below it must agree, or else it is `unclear`.
"""

import collections
import functools
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePath
from typing import NamedTuple

from knowe_jax.data.photos.labels.splits import TEST, TRAINING, split_in, words_of

Parts = tuple[str, ...]
Test = Callable[[str], bool]

_IMAGES = {"image", "images", "img", "imgs"}
_CONTAINERS = {
    *(*_IMAGES, "photo", "photos", "pictures", "pics", "jpg", "jpeg", "png", "dcim"),
    *("data", "dataset", "datasets", "export"),
}
_AT_THE_TOP = {"archive", "files", "upload", "uploads", "media", "raw", "input", "classes"}
_AT_THE_TOP |= {*_CONTAINERS, "categories", "all"}
_ALSO_WARES = {"mask", "masks", "labels"}
_BY_PRODUCTS = {*_ALSO_WARES, "annotation", "annotations", "segmentation", "segmentations"}
_BY_PRODUCTS |= {"trimaps", "thumbnails", "thumbs", "previews", "visualization"}
VOC_MASKS = re.compile(r"Segmentation(Class|Object)\w*|AnnotationsVisualization")
_UNLABELLED = re.compile(r"unlabell?ed|unsorted|no[ _-]?label|group-\d{2,}", re.IGNORECASE)
# Google's, in several languages.
_YEAR = re.compile(r"(?:(?:ph|f)oto'?s?|zdjęcia|bilder) [^\W\d]{1,4} (?:19|20)\d\d", re.IGNORECASE)
_NO_ALBUMS = {"Trash", "Bin", "Archive", "Failed Videos", "Papierkorb", "Corbeille", "Papelera"}
_OF_A_CAMERA = re.compile(r"\d{3}\w{1,5}|Camera")
_BATCH = re.compile(
    rf"(batch|fold|shard|chunk|session|upload|export)[ _-]*\d+|{_YEAR.pattern}"
    r"|(19|20)\d\d(?P<mark>[ ._-])[01]\d(?P=mark)[0-3]\d([ _T-].*)?",
    re.IGNORECASE,
)


class Place(NamedTuple):
    """What a folder's photos are. `names` is `None` where they are passed over."""

    names: Parts | None
    split: str | None = None


def is_container(name: str, known: Collection[str] = _CONTAINERS) -> bool:
    words = [word for word in words_of(name) if not word.isdigit()]
    return bool(words) and all(word in known for word in words)


@functools.lru_cache(4096)
def is_by_product(name: str) -> bool:
    return bool(VOC_MASKS.fullmatch(name)) or "".join(words_of(name)) in _BY_PRODUCTS


class Layout:
    """Decides for the folders of `photos`, which like the `others` are paths below one folder.

    >>> photos = [PurePath("v2/train/Apple/images/1.jpg"), PurePath("v2/test/Apple/2.jpg")]
    >>> [*Layout(photos, [], "shop").places.values()]
    [Place(names=('Apple',), split='test'), Place(names=('Apple',), split='training')]

    Attributes:
        places: for each folder that holds photos.
        wrappers, passed_over: the folders that give no class, and those whose photos are not used.
        unclear: those that are as likely to be classes as not. They count as classes in `places`.
        alike, sole: sibling classes that all hold the same folders; those that hold all others.
    """

    def __init__(
        self,
        photos: Collection[PurePath],
        others: Collection[PurePath],
        root_name: str,
        *,
        is_class: Test = lambda _: False,
        is_no_class: Test = lambda _: False,
        is_zip: bool = False,
        is_under_a_class: bool = False,
    ) -> None:
        self._root_name, self._is_zip, self._is_under_a_class = root_name, is_zip, is_under_a_class
        self._is_no_class = functools.cache(is_no_class)
        self._is_class = functools.cache(lambda name: is_class(name) and not is_no_class(name))
        self._stems: dict[Parts, list[str]] = {}
        for photo in photos:
            self._stems.setdefault(photo.parts[:-1], []).append(photo.stem)
        self._children: dict[Parts, list[str]] = collections.defaultdict(list)
        self._parents: dict[str, set[Parts]] = collections.defaultdict(set)
        folders = sorted({x[: end + 1] for x in self._stems for end in range(len(x))})
        for folder in folders:
            self._children[folder[:-1]].append(folder[-1])
            self._parents[folder[-1]].add(folder[-2:-1])
        self.unclear: list[Parts] = []
        self._splits = dict(x for folder in [*self._children] for x in self._splits_in(folder))
        self._split_levels = {(len(x), x[-1]) for x in self._splits}
        plain = (x for x in folders if not (is_container(x[-1]) or x in self._splits))
        self._class_levels = {len(x) for x in plain if not self._is_no_class(x[-1])}
        self._are_all_batched = any(
            _BATCH.fullmatch(name) and len(parents) > 1 for name, parents in self._parents.items()
        ) and all(any(map(_BATCH.fullmatch, folder)) for folder in self._stems)
        self._are_all_split = all(any(split_in(x)[0] for x in folder) for folder in self._stems)
        # Takeout puts a JSON file beside each photo, and `discover` writes a contact sheet.
        described = {x.parts[:-1] for x in others if x.suffixes[1:] and x.suffix == ".json"}
        years = (x for x in folders if _YEAR.fullmatch(x[-1]))
        self._copies = {x for x in years if x in described or "Takeout" in (root_name, *x)}
        self._is_discovered = PurePath("index.html") in others

        self.places: dict[Parts, Place] = {}
        self.wrappers: list[Parts] = []
        self.passed_over: list[Parts] = []
        self.alike: list[Parts] = []
        self.sole: list[Parts] = []
        self._visit((), Place(()))

    def _visit(self, folder: Parts, place: Place) -> None:
        if folder in self._stems:
            self.places[folder] = place
        inside, classes = [(*folder, name) for name in self._children[folder]], []
        spare = set(inside if place.names is None else self._spare(inside, place.names))
        named = sum(x not in spare and not self._is_no_class(x[-1]) for x in inside)
        for child in inside:
            if place.names is None or child in spare:
                self.passed_over += [child] * (place.names is not None)
                self._visit(child, Place(None, place.split))
            elif kind := self._split_of(child, place):
                self._visit(child, Place(place.names, kind))
            elif self._is_wrapper(child, place.names, named == 1):
                self.wrappers.append(child)
                self._visit(child, place)
            else:
                classes.append(child)
                self._visit(child, Place((*place.names, child[-1]), place.split))
        new = [x for x in classes if not self._is_class(x[-1]) and self._has_classes(x)]
        if new and len(new) == len(inside) - len(spare) and len(self._stems) > 1:
            held = {tuple(self._children[x]) for x in new}
            if len(new) > 1 and len(held) == 1 and not any(map(is_by_product, *held)):
                self.alike = self.alike or new
            elif len(new) == 1 and not place.names:
                fork = self._fork(new[0])
                self.sole = [fork[:end] for end in range(len(new[0]), len(fork) + 1)]

    def _splits_in(self, folder: Parts) -> Iterator[tuple[Parts, str]]:
        """`seg_train` and `seg_test` are splits, and `toy train` and `covid test` are not."""
        names, held = self._children[folder], collections.Counter[str]()
        kinds = {x: kind for x in names if (kind := split_in(x)[0]) and not self._is_class(x)}
        held.update(child for name in kinds for child in self._children[*folder, name])
        groups: dict[Parts, dict[Parts, str]] = collections.defaultdict(dict)
        for name, kind in kinds.items():
            rest = tuple(x for x in split_in(name)[1] if x not in _AT_THE_TOP and x != "set")
            is_alike = any(held[child] > 1 for child in self._children[*folder, name])
            groups[() if is_alike else rest][*folder, name] = kind
        for rest, group in groups.items():
            if len(set(group.values())) > 1:
                if any(self._children[x] for x in group) or 2 * len(group) > len(names):
                    yield from group.items()
                elif rest:  # `train_cats` and `test_cats`.
                    self.unclear += [x for x, kind in group.items() if kind != TRAINING]

    def _split_of(self, folder: Parts, above: Place) -> str | None:
        kind, rest = split_in(name := folder[-1])
        if folder in self._splits or not kind:
            return kind
        if above.split or len(self._children[folder[:-1]]) > 1 or self._is_class(name):
            return None
        has_peers = (len(folder), name) in self._split_levels or (
            self._are_all_split and len(self._parents[name]) > 1
        )
        is_top = not above.names and bool(self._children[folder])
        return kind if {*rest} <= {*_AT_THE_TOP, "set"} and (has_peers or is_top) else None

    def _spare(self, siblings: list[Parts], classes_above: Parts) -> Iterator[Parts]:
        """Yield those whose photos surely have no class, and note those that may have none."""
        splits = [x for x in siblings if x in self._splits]
        are_classes_below = any(map(self._has_classes, splits))
        container = next((x for x in siblings if is_container(x[-1])), None)
        for folder in siblings:
            name, word = folder[-1], "".join(words_of(folder[-1]))
            if folder in self._splits or self._is_class(name) or self._is_no_class(name):
                continue
            is_bin = name in _NO_ALBUMS and not self._copies.isdisjoint(siblings)
            is_likely, is_sure = is_bin or bool(_UNLABELLED.fullmatch(name)), False
            if not splits and split_in(name) == (TEST, ()) and not self._has_classes(folder):
                is_sure = any(map(self._holds_splits, siblings))
            elif splits:
                is_likely, is_sure = True, are_classes_below and not self._has_classes(folder)
            elif container and word in _BY_PRODUCTS:
                is_twin = self._repeats_the_photos(folder, container)
                is_level = not classes_above or len(self._parents[name]) > 1
                is_named_so = word not in _ALSO_WARES or is_container(container[-1], _IMAGES)
                is_likely, is_sure = is_twin or is_level, is_twin and is_level and is_named_so
            is_unnamed = self._is_discovered and is_likely and name.startswith("group-")
            if is_sure or is_unnamed or folder in self._copies or name == "_unlabeled":  # FiftyOne.
                yield folder
            elif is_likely:
                self.unclear.append(folder)

    def _repeats_the_photos(self, folder: Parts, other: Parts) -> bool:
        """Whether each picture is named after one in `other`, as `7_mask.png` after `7.jpg`."""
        stems = set(self._stems_below(other))
        return all(
            stem in stems or re.sub(r"[ ._-][^ ._-]*$", "", stem) in stems
            for stem in self._stems_below(folder)
        )

    def _stems_below(self, folder: Parts) -> Iterator[str]:
        yield from self._stems.get(folder, ())
        for name in self._children[folder]:
            yield from self._stems_below((*folder, name))

    def _is_wrapper(self, folder: Parts, classes_above: Parts, is_alone: bool) -> bool:
        name, below = folder[-1], self._children[folder]
        if self._is_class(name):
            return False
        is_above_copies = any(x[: len(folder)] == folder for x in self._copies)
        is_cameras = folder[-2:-1] == ("DCIM",) and _OF_A_CAMERA.fullmatch(name)
        if self._is_no_class(name) or name == "DCIM" or is_cameras or is_above_copies:
            return True
        if _BATCH.fullmatch(name) and (classes_above or below or self._is_under_a_class):
            is_sure = self._are_all_batched or (
                not classes_above
                and self._has_classes(folder)
                and all(map(_BATCH.fullmatch, self._children[folder[:-1]]))
            )
        elif is_alone and classes_above and is_container(name):
            is_sure = len(self._parents[name]) > 1 or len(folder) not in self._class_levels
        else:
            return is_alone and not classes_above and self._wraps_all(folder)
        self.unclear += [] if is_sure else [folder]
        return is_sure

    def _wraps_all(self, folder: Parts) -> bool:
        """Of the only folder at the top. Unpacking an archive often doubles one."""
        name, below = folder[-1], self._children[folder]
        is_double = name == (self._root_name, *folder)[-2]
        if not self._has_classes(folder):
            return is_container(name) or (is_double and len(folder) > 1)
        return (
            is_double
            or (self._is_zip and len(folder) == 1)
            or is_container(name, _AT_THE_TOP)
            or is_container("".join(words_of(name)[-1:]), _AT_THE_TOP)
            or self._holds_splits(folder)
            or 2 * sum(map(self._is_class, below)) > len(below) > 1
        )

    def _holds_splits(self, folder: Parts) -> bool:
        fork = self._fork(folder)
        below = ((*fork, name) for name in self._children[fork])
        return any(x in self._splits and self._has_classes(x) for x in below)

    def _fork(self, folder: Parts) -> Parts:
        """Go down for as long as there is one way to further classes."""
        below = [(*folder, name) for name in self._children[folder]]
        return self._fork(below[0]) if len(below) == 1 and self._has_classes(below[0]) else folder

    def _has_classes(self, folder: Parts) -> bool:
        """Whether anything below it can be a class."""
        return any(
            self._has_classes(x) if x in self._splits or is_container(name) or name in folder else 1
            for name in self._children[folder]
            if (x := (*folder, name))
        )
