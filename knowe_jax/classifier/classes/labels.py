"""Which classes a lesson's or a test's labels mean, decided before any photo is embedded."""

from collections.abc import Sequence

from knowe_jax.classifier.classes.names import Name, Names
from knowe_jax.classifier.classes.spelling import bare, lookalikes
from knowe_jax.classifier.inputs import Named
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import MOST_CLASSES, Label, plain, visible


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
    merged = without_twins(set(found.values()), names)
    return [merged[found[name]] for name in given]


def check_spelling(labels: Sequence[Label], names: Names) -> None:
    if alike := lookalikes(set(labels), names.known):
        pairs = first_few(f"{str(new)!r} is nearly {str(old)!r}" for new, old in alike.items())
        raise InputError(
            f"{pairs}. Nothing was changed. Spell them alike or, if they differ, add --force."
        )


def checked_move(
    names: Names, old: Name, new: Name, merge: bool, force: bool
) -> tuple[Label, Label]:
    """Return the class that moves, and its new path. A merge drops a class, as forgetting does."""
    source = names.find_only(old) if merge else names.find(old)
    target = names.destination(source, new, merge)
    if not force and source.parent != target.parent:
        check_spelling([target.parent], names)
    if not force and source[-1] != target[-1]:
        check_spelling([target], Names(set(names.known) - {source}))
    return source, target


def placed_for_test(given: Sequence[Named], names: Names) -> list[Label]:
    """Like `placed`. A test makes no class, so letter case and punctuation need not agree."""
    return placed(given, Names(names.known, bare))


def lacking(labels: Sequence[Label], names: Names) -> list[Label]:
    """Return the labels that are no class of the model, and warn of them."""
    absent = sorted(label for label in set(labels) if label not in names.known)
    alike = {new: old for new, old in lookalikes(absent, names.known).items() if old in names.known}
    if below := [label for label in absent if label[:1] in names.known]:
        log.warning(
            "The model lacks %s. The right answer for such a photo is the nearest class above.",
            first_few(below, 10),
        )
    if slips := [f"{str(new)!r} is nearly {str(old)!r}" for new, old in alike.items() if new.fine]:
        log.warning("%s. If they are one class, spell them alike.", first_few(slips))
    return absent


def scorable(labels: Sequence[Label], names: Names) -> list[int]:
    """Return the rows whose top-level class is known. A mistyped one is refused."""
    absent = sorted({Label(label.coarse) for label in set(labels)} - set(names.known))
    rows = [row for row, label in enumerate(labels) if label[:1] in names.known]
    mistyped = [new for new, old in lookalikes(absent, names.known).items() if old in names.known]
    if mistyped or not rows:
        raise unknown("class", (mistyped or absent)[0].coarse, (x[-1] for x in names.known))
    if absent:
        log.warning("Leaving out the photos of %s, which the model lacks.", first_few(absent))
    return rows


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


def _whole_path(name: Named, names: Names) -> Label:
    label = names.place(name)
    return label if isinstance(name, str) and name.startswith("/") else names.completed(label)
