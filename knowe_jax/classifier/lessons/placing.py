"""Which classes a lesson's or a test's labels mean, decided before any photo is read."""

import collections
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from knowe_jax.classifier.sample import Named, Origin, Sample
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.state.redirects import Redirects
from knowe_jax.classifier.state.spelling import lookalikes
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import MOST_CLASSES, Label, plain, visible

Written = tuple[Named, Origin | None]


def written_in(samples: Iterable[Sample]) -> set[Written]:
    return {(label, sample.origin) for sample in samples for label in sample.labels}


def relabelled(samples: Iterable[Sample], classes: Mapping[Written, Label | None]) -> list[Sample]:
    """Put each label's class in its place. What has `None` for a class is left out."""
    found = []
    for sample in samples:
        if not sample.boxes:
            label = classes[sample.label, sample.origin]
            found += [sample._replace(label=label)] if label else []
        elif boxes := tuple(
            box if box.label is None else box._replace(label=label)
            for box in sample.boxes
            if box.label is None or (label := classes[box.label, sample.origin])
        ):
            found.append(sample._replace(boxes=boxes))
    return found


def placed(
    written: Collection[Written],
    names: Names,
    former: Redirects,
    under: Name | None = None,
    asks: bool = True,
) -> tuple[dict[Written, Label], set[Written]]:
    """Return each label's whole path, and the labels that may yet be endings of former paths.

    `under` is the class that they are read from. With `asks`, a label from a folder or a file that
    may or may not be the ending of a class is refused.
    """
    own = {x: Label(*map(names.respelled, Names(()).place(x[0]))) for x in written}
    if under is None:
        paths, whole = _paths_by_endings(own, names, former, asks)
    else:
        top = names.place(under)
        paths = {x: Label(*top, *label) for x, label in own.items()}
        whole = {*paths} if _is_whole(under) else set()
    if not all(paths.values()):
        raise InputError("A photo has no class. Put it in a class's folder, or use --under CLASS.")
    endings = {x for x in paths.keys() - whole if x[1] and paths[x][:1] not in names.known}
    paths |= {
        x: former.completed(paths[x], names.known)
        for x in endings
        if not former.has(Label(paths[x].coarse))
    }
    merged = without_twins({*paths.values()}, names)
    return {x: merged[path] for x, path in paths.items()}, endings


def check_spelling(labels: Iterable[Label], names: Names) -> None:
    if alike := lookalikes(set(labels), names.known):
        pairs = first_few(f"{str(new)!r} is nearly {str(old)!r}" for new, old in alike.items())
        raise InputError(
            f"{pairs}. Nothing was changed. Spell them alike or, if they differ, add --force."
        )


def without_twins(labels: set[Label], names: Names) -> dict[Label, Label]:
    """Give one spelling to new names that differ only invisibly, or by a quote's shape."""
    spelling: dict[str, str] = {}
    for name in sorted({name for label in labels for name in label}):
        spelling.setdefault(plain(name), visible(name))
    merged = {x: Label(*(y if names.has(y) else spelling[plain(y)] for y in x)) for x in labels}
    if len({*merged.values(), *names.known}) > MOST_CLASSES:
        raise InputError(
            f"That would make more than {MOST_CLASSES:,} classes. If every photo has a label of "
            "its own, name the right column with --columns. Otherwise make several models."
        )
    return merged


def _paths_by_endings(
    own: Mapping[Written, Label], names: Names, former: Redirects, asks: bool
) -> tuple[dict[Written, Label], set[Written]]:
    """Return the paths, and the labels that were taken from the top, and not as endings."""
    by_origin = collections.defaultdict[Origin, dict[Written, Label]](dict)
    for x, label in own.items():
        if x[1] and label:
            by_origin[x[1]][x] = label
    # Two labels of a lesson are never one class, as `Apple` and `Juice/Apple` would be.
    starts = {
        x for labels in by_origin.values() for y in labels.values() for x in y.from_the_top()[1:]
    }
    deeper = {x[-1] for x in starts if x in names.known or former.has(x)}
    paths, whole = dict[Written, Label](), {x for x in own if _is_whole(x[0])}
    for origin, labels in by_origin.items():
        if above := _class_of_folder(origin, {x.coarse for x in labels.values()}, names, former):
            log.info("Taking %s for the class %s.", origin.path, above)
            paths |= {x: Label(*above, *label) for x, label in labels.items()}
            continue
        for x, label in labels.items():
            is_rival = label.coarse in deeper and label[:1] not in names.known
            is_former = former.has(label) or former.has(Label(label.coarse))
            if is_former or (is_rival and not origin.has_endings):
                paths[x] = label
                whole.add(x)
    endings = {x: _whole_path(x[0], names) for x in own.keys() - paths.keys()}
    if asks:
        _check_endings(endings, own, names)
    if longer := {f"{own[x]} for {path}" for x, path in endings.items() if path != own[x]}:
        log.info("Taking %s.", first_few(sorted(longer), 3))
    return paths | endings, whole


def _class_of_folder(
    origin: Origin, tops: Collection[str], names: Names, former: Redirects
) -> Label | None:
    """A folder is a class if it is named as one, and holds a child that this has or had."""
    if not origin.folder or names.respelled(own := origin.folder[-1]) in tops:
        return None  # `Fruit/Fruit/Apple` is a whole tree.
    if above := names.folder_class(origin.folder, tops):
        return above
    if any(former.has(Label(own, top), as_ending=True) for top in tops):
        return Label(own) if former.has(Label(own)) else names.place((own,))
    return None


def _is_whole(name: Name) -> bool:
    return isinstance(name, str) and name.startswith("/")


def _check_endings(
    found: Mapping[Written, Label], own: Mapping[Written, Label], names: Names
) -> None:
    """One name is weak evidence that new folders lie under a class further down. It is doubted if
    they would be its first children, or if the lesson gives its branch from the top as well."""
    tops: Collection[Sequence[str]] = {label[:1] for label in own.values()}
    for (name, origin), path in sorted(found.items(), key=lambda x: x[1]):
        label = own[name, origin]
        match = Label(*path[: len(path) - len(label) + 1])
        if not origin or origin.has_endings or not label.fine or path[:1] == label[:1]:
            continue
        is_new = Label(*match, label[1]) not in names.known
        if is_new and (match not in names.parents or path[:1] in tops):
            raise InputError(
                f"{label} in {origin.path} may be {path}, or a class of its own. Nothing was "
                "changed. Give its whole path, or teach it with --under "
                f"{shlex.quote(str(match.parent))} for the one, or --under / for the other."
            )


def _whole_path(name: Named, names: Names) -> Label:
    label = names.place(name)
    return label if _is_whole(name) else names.completed(label)
