"""From what a user calls a class to the class: by its path, or by any ending that is unique."""

import collections
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.taxonomy import Label, check_fractions, clean_name, plain, split_path

Name = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Names:
    """The classes of a model. A name that starts with a slash is a whole path.

    Two spellings with the same `key` are one name.

    >>> names = Names({Label("Fruit"), Label("Fruit", "Apple"), Label("Fruit", "Apple", "Gala")})
    >>> str(names.find("Gala")), str(names.place("Apple/Fuji")), str(names.place("/Apple"))
    ('Fruit/Apple/Gala', 'Fruit/Apple/Fuji', 'Apple')
    """

    known: Collection[Label]
    key: Callable[[str], str] = plain

    @functools.cached_property
    def parents(self) -> frozenset[Label]:
        """The classes that have children."""
        return frozenset(label.parent for label in self.known if len(label) > 1)

    def has(self, name: str) -> bool:
        """Whether a class at any level has this name."""
        return self.key(clean_name(name)) in self._spellings

    def find(self, name: Name) -> Label:
        """Return the known class of this name."""
        if (label := self.place(name)) in self.known:
            return label
        levels = max(len(_parsed(name)), 1)
        raise unknown("class", _text(name), (str(Label(*x[-levels:])) for x in self.known))

    def find_only(self, name: Name) -> Label:
        """Like `find`, but a whole path that is also another class's ending is refused."""
        label = self.find(name)
        if isinstance(name, str) and not name.startswith("/"):
            rivals = self._by_ending[_flat(label)]
            if len(rivals) > 1:
                paths = first_few(f"/{x}" for x in sorted(rivals))
                raise InputError(f"{name!r} could be {paths}. Give one of these whole paths.")
        return label

    def completed(self, label: Label) -> Label:
        """Put back the middle levels of a known class that is given as `(coarse, fine)`."""
        if len(label) != 2 or label in self.known:
            return label
        found = [
            x for x in self._by_ending.get(label[1], ()) if x.coarse == label.coarse and x.fine
        ]
        return found[0] if len(found) == 1 else label

    def place(self, name: Name) -> Label:
        """Return the whole path of a class that may be new.

        Its longest start that names a known class is taken for that class. With none, it is new
        from the top level down.
        """
        label = Label(*map(self.respelled, _parsed(name)))
        if isinstance(name, str):
            if name.startswith("/"):
                wholes = self._by_ending.get(text := _flat(label), [])
                same = [x for x in wholes if _flat(x) == text and label not in self.known]
                whole = self._only(text, same)
            else:  # A known name is found even if its slash is written once.
                texts = () if label in self.known else (_flat(label), clean_name(name))
                whole = self._ending_in(*texts)
            if not whole and label not in self.known:
                check_fractions(name, "The path")
            if whole or name.startswith("/"):
                return whole or label
        if not label or label[:1] in self.known:
            return label
        for level in range(len(label), 0, -1):
            if found := self._ending_in(_flat(label[:level])):
                return Label(*found, *label[level:])
        return label

    def folder_class(self, folder: Sequence[str], tops: Collection[str]) -> Label | None:
        """Return the class that a folder's path ends in, if one of `tops` is a child of that."""
        ending = tuple(map(self.respelled, folder))
        for start in range(len(ending)):
            named = self._by_ending.get(_flat(ending[start:]), ())
            found = [x for x in named if any((*x, top) in self.known for top in tops)]
            if above := self._only(ending[-1], [x for x in found if x == ending[start:]] or found):
                return above
        return None

    def destination(self, moved: Label, new: Name, merge: bool) -> Label:
        """Return the path that `mv OLD NEW` gives the class `moved`."""
        target = self._target(moved, new)
        is_into = isinstance(new, str) and new.endswith("/")
        if not target and not is_into:
            raise InputError("The new name is empty. For the top level, give /.")
        if target in self.known and target != moved and not merge and not is_into:
            if target not in self.parents and len(target) >= len(moved):
                raise InputError(
                    f"{target} exists. Add --merge to make one class of the two, or give "
                    f"{target}/ to put {moved} inside it."
                )
            is_into = True
        target = Label(*target, moved[-1]) if is_into else target
        if target.is_within(moved):
            cause = "it is there already" if target == moved else "that is inside itself"
            raise InputError(f"Cannot move {moved} to {target}: {cause}.")
        if target in self.known and not merge:
            raise InputError(f"{target} exists. Add --merge to make one class of the two.")
        return target

    def _target(self, moved: Label, new: Name) -> Label:
        if not isinstance(new, str) or "/" in new.replace("//", "") or not _parsed(new):
            return self.place(new)
        if _parsed(new) == moved[-1:]:
            return _parsed(new)
        # A bare name is a sibling, or else any known class, or else the class's new name.
        beside = Label(*moved.parent, *_parsed(new))
        found = beside if beside in self.known else self.place(new)
        return found if found in self.known else beside

    def respelled(self, name: str) -> str:
        spellings = self._spellings.get(self.key(name), ())
        return next(iter(spellings)) if len(spellings) == 1 else name

    @functools.cached_property
    def _spellings(self) -> dict[str, set[str]]:
        found = collections.defaultdict(set)
        for label in self.known:
            found[self.key(label[-1])].add(label[-1])
        return found

    def _ending_in(self, *texts: str) -> Label | None:
        for text in texts:
            matches = self._by_ending.get(text, [])
            if found := self._only(text, [x for x in matches if _flat(x) == text] or matches):
                return found
        return None

    @staticmethod
    def _only(text: str, matches: list[Label]) -> Label | None:
        if len(matches) > 1:
            raise InputError(
                f"{text!r} could be {first_few(sorted(matches))}. Give more of its path, or start "
                "it with / if it is whole. To teach, use --under."
            )
        return matches[0] if matches else None

    @functools.cached_property
    def _by_ending(self) -> dict[str, list[Label]]:
        found = collections.defaultdict(list)
        for label in self.known:
            for start in range(len(label)):
                found[_flat(label[start:])].append(label)
        return found


def _flat(names: Sequence[str]) -> str:
    return "/".join(names)


def _parsed(name: Name) -> Label:
    return split_path(name) if isinstance(name, str) else Label(*map(clean_name, name))


def _text(name: Name) -> str:
    return clean_name(name) if isinstance(name, str) else str(_parsed(name))
