"""Which classes a lesson's or a test's labels mean, decided before any photo is embedded."""

from collections.abc import Sequence

from knowe_jax.classifier.head_choice import HeadChoice
from knowe_jax.classifier.inputs import Named
from knowe_jax.classifier.names import Name, Names
from knowe_jax.classifier.snapshot import Snapshot
from knowe_jax.classifier.spelling import lookalikes
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label


def placed(given: Sequence[Named], names: Names, under: Name | None = None) -> list[Label]:
    """Return each label's whole path. `under` is the class that they are read from."""
    written = {name: Names(()).place(name) for name in set(given)}
    if under is None:
        found = {name: _whole_path(name, names) for name in written}
        if longer := [f"{x} for {found[name]}" for name, x in written.items() if x != found[name]]:
            log.info("Taking %s.", first_few(sorted(longer), 3))
    else:
        top = names.place(under)
        found = {name: Label(*top, *label) for name, label in written.items()}
    if not all(found.values()):
        raise InputError("A photo has no class. Put it in a class's folder, or use --under CLASS.")
    return [found[name] for name in given]


def check_spelling(labels: Sequence[Label], names: Names) -> None:
    if alike := lookalikes(set(labels), names.known):
        pairs = first_few(f"{str(new)!r} is nearly {str(old)!r}" for new, old in alike.items())
        raise InputError(
            f"{pairs}. Nothing was changed. Spell them alike or, if they differ, add --force."
        )


def check_lesson(labels: Sequence[Label], now: Snapshot, choice: HeadChoice, add: bool) -> None:
    """Refuse what the head cannot learn, and warn of what will be replaced."""
    classes = sorted(set(labels))
    known = [x for x in classes if x in now.column_of and now.photos[now.column_of[x]]]
    if not choice.is_tree:
        if misplaced := [label for label in classes if len(label) != 2]:
            choice.refuse(f"learn {first_few(misplaced, 3)}: its lessons are COARSE/FINE")
        for label in classes:
            if label.parent not in now.column_of:
                tops = (x.coarse for x in now.column_of if not x.fine)
                choice.refuse("learn a new parent", f"{unknown('parent', label.coarse, tops)} ")
        if add and known:
            choice.refuse(f"add photos to {first_few(known, 3)}, only replace them")
    if known and not add:
        remedy = " To keep the old ones too, use --add." * choice.is_tree
        log.warning("Replacing %s: only the new photos count.%s", first_few(known, 20), remedy)


def scorable(labels: Sequence[Label], names: Names) -> list[int]:
    """Return the rows whose top-level class is known. A mistyped one is refused."""
    lacking = sorted({Label(label.coarse) for label in set(labels)} - set(names.known))
    rows = [row for row, label in enumerate(labels) if label[:1] in names.known]
    mistyped = [new for new, old in lookalikes(lacking, names.known).items() if old in names.known]
    if mistyped or not rows:
        raise unknown("class", (mistyped or lacking)[0].coarse, (x[-1] for x in names.known))
    if lacking:
        log.warning("Leaving out the photos of %s, which the model lacks.", first_few(lacking))
    return rows


def _whole_path(name: Named, names: Names) -> Label:
    label = names.place(name)
    return label if isinstance(name, str) and name.startswith("/") else names.completed(label)
