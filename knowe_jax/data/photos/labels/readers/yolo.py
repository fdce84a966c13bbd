"""YOLO, of Darknet and Ultralytics: a text file for each photo, and one that names the classes."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.data.photos.labels.splits import TEST, TRAINING, VALIDATION
from knowe_jax.errors import InputError, first_line
from knowe_jax.taxonomy import Label, typed_path

YAML = {".yaml", ".yml"}
_LISTS = {"classes.txt", "synsets.txt", "labels.txt", "classes.labels", "_darknet.labels"}
_OBJECT = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.\deE]+){4,}\s*$")


class Numbering(NamedTuple):
    """Attributes:
    has_keypoints: whether a line's box is followed by those, and is not a polygon.
    folders: each one's split.
    """

    file: Path
    names: dict[int, str]
    has_keypoints: bool
    folders: dict[str, str]

    def label(self, number: int, origin: str) -> Label:
        if number not in self.names:
            raise InputError(f"{origin} has class {number}, which {self.file} lacks. Add it there.")
        return typed_path(self.names[number], self.file)


@dataclass(frozen=True, eq=False)
class Numberings:
    """The files that name numbered classes."""

    locator: Locator
    _found: dict[Path, Numbering | None] = field(default_factory=dict)

    def nearest(self, folder: Path) -> Numbering | None:
        """Look in `folder` and above it, up to two folders above the given one."""
        if folder not in self._found:
            files, is_inside = self.locator.files, folder.is_relative_to(self._top)
            paths = filter(names_classes, files.directly_in(folder)) if is_inside else ()
            is_given = folder.is_relative_to(self.locator.root.absolute())
            # Any folder may have a `classes.txt`, so only the given one's is trusted.
            ranked = sorted((x for x in paths if is_given or x.suffix in YAML), key=_is_no_yaml)
            found = [x for path in ranked if (x := numbering_in(path, files))]
            own = found[0] if found else None
            if own and (other := next((x for x in found if x.names != own.names), None)):
                raise InputError(
                    f"{own.file} and {other.file} name the classes differently. Leave one out with "
                    "--exclude and its name."
                )
            files.account.use(x.file for x in found)
            is_last = not is_inside or folder == folder.parent
            self._found[folder] = own or (None if is_last else self.nearest(folder.parent))
        return self._found[folder]

    @functools.cached_property
    def _top(self) -> Path:
        return self.locator.root.absolute().parent.parent


def names_classes(path: Path) -> bool:
    return path.suffix.lower() in {*YAML, ".names"} or path.name.lower() in _LISTS


def _is_no_yaml(path: Path) -> bool:
    return path.suffix not in YAML


def has_objects(text: str) -> bool:
    return bool(_OBJECT.match(text.lstrip().partition("\n")[0]))


def read_yolo(path: Path, text: str, photo: Path, numberings: Numberings) -> Iterator[Row]:
    """A line has a class, and then a box's centre and size or a polygon, as shares of the sides."""
    if (numbering := numberings.nearest(path.parent.absolute())) is None:
        raise InputError(
            f"{path} has YOLO's numbers for classes, and nothing names them. Put the export's "
            "data.yaml or obj.names beside it, or write classes.txt with a name on each line."
        )
    yield Row(photo, Label(), path)
    # Three points would be a triangle, but a track's number is whole in every line.
    lines = [*filter(None, map(str.split, text.splitlines()))]
    are_tracked = all(len(x) == 7 and x[-1].isdecimal() for x in lines)
    # Each key point has a third number, which says whether it can be seen.
    are_poses = all(len(x) % 3 == 2 and {*map(float, x[7::3])} <= {0, 1, 2} for x in lines)
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip():
            kind, *values = map(float, line.split())
            if len(values) < 4:
                raise InputError(f"{path}, line {number}, has no box. Complete it, or remove it.")
            # A fifth number is a detector's confidence, or a track.
            if len(values) < 6 or are_tracked or are_poses or numbering.has_keypoints:
                x, y, width, height = values[:4]
                box = Box.centred(x, y, width, height, True)
            else:
                box = Box.around(zip(values[::2], values[1::2], strict=False), True)
            label = numbering.label(int(kind), f"{path}, line {number},")
            yield Row(photo, label, path, f"line {number}", box=box.on())


def numbering_in(path: Path, files: Files) -> Numbering | None:
    if path.suffix.lower() not in YAML:
        lines = files.text(path).strip().splitlines()
        is_manifest = re.search(r"\.(jpe?g|png)\b", "".join(lines[:2]), re.IGNORECASE)
        return (
            None
            if is_manifest or not lines
            else Numbering(path, dict(enumerate(map(str.strip, lines))), False, {})
        )
    import yaml

    if not re.search(r"^names\s*:", text := files.text(path), re.MULTILINE):
        return None
    try:
        # This loader keeps every value a text, so a class may be named `no` or `007`.
        settings = yaml.load(text, yaml.BaseLoader)
        names = settings["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        named = {int(number): name for number, name in pairs if isinstance(name, str)}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}. Export it again.") from error
    # The training photos come last, since small datasets give the same folder for all.
    kinds = {"test": TEST, "val": VALIDATION, "train": TRAINING}
    given = {kind: settings.get(key) for key, kind in kinds.items()}
    listed = ((y, kind) for kind, x in given.items() for y in (x if isinstance(x, list) else [x]))
    folders = {x: kind for x, kind in listed if isinstance(x, str) and x}
    return (
        None if isinstance(names, str) else Numbering(path, named, "kpt_shape" in settings, folders)
    )
