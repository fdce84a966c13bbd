"""Notes in words. Each caller says how its users ask for the remedies."""

import collections
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.finder import TaughtFinder
from knowe_jax.classifier.state.normals import ENOUGH
from knowe_jax.classifier.state.state import State
from knowe_jax.errors import first_few
from knowe_jax.taxonomy import unescaped

_MOST_OF_A_KIND = 10

UNMEASURED = "It cannot tell yet how many objects it misses. Box another photo."
EARLIER_FINDER = (
    "This model finds as an earlier release did, and may miss small or unusual things. For the "
    "new finder, teach all of its classes' photos and boxes once with {replace}."
)


class Remedies(NamedTuple):
    replace: str
    merge: str


ON_THE_COMMAND_LINE = Remedies(replace="--replace", merge="move --merge")


def in_words(notes: Iterable[Note], remedies: Remedies = ON_THE_COMMAND_LINE) -> list[str]:
    """Return a sentence for each note, and count those of a kind that has many."""
    by_kind = collections.defaultdict(list)
    for note in notes:
        by_kind[note.kind].append(note)
    lines = []
    for alike in by_kind.values():
        lines += [unescaped(_sentence(note, remedies)) for note in alike[:_MOST_OF_A_KIND]]
        if (rest := len(alike) - _MOST_OF_A_KIND) > 0:
            lines.append(f"There are {rest} more of that kind.")
    return lines


def photos_in_words(count: int) -> str:
    return f"{count:,} photo{'s' * (count != 1)}"


def finder_warning(state: State) -> str | None:
    """Say why what boxes and normal photos taught cannot be trusted to see everything, if so."""
    few = sorted((count, str(x)) for x, count in state.normals.counts.items() if count < ENOUGH)
    doubts = [few_normal_in_words(name, count) for count, name in few[:1]]
    if not (finder := TaughtFinder.of(state)):
        earlier = EARLIER_FINDER.format(replace=ON_THE_COMMAND_LINE.replace)
        doubts += [earlier] * bool(state.scenes.labels)
    elif not (own := finder.estimate):
        doubts.append(UNMEASURED)
    elif own.is_poor:
        doubts.append(blindness_in_words(own.found, own.boxes))
    return " ".join(doubts) or None


def few_normal_in_words(product: str, count: int) -> str:
    if count == 1:
        return f"It cannot look for flaws in {product} from one normal photo. Teach {ENOUGH}."
    return (
        f"{product} has {count} normal photos, too few to tell how much they vary. It may miss "
        f"flaws, or raise false alarms. Teach {ENOUGH} or more."
    )


def found_in_words(found: int, boxes: int) -> str:
    return (
        f"In photos that it held out, it found {found:,} of {boxes:,} boxes ({found / boxes:.0%})."
    )


def blindness_in_words(found: int, boxes: int) -> str:
    return (
        f"It misses many objects: in photos that it held out, it found {found:,} of {boxes:,} "
        f"({found / boxes:.0%}). Do not rely on it to say that a thing is absent. Box more photos."
    )


def _sentence(note: Note, remedies: Remedies) -> str:
    count, classes = photos_in_words(note.count), first_few(note.classes)
    one, other, *_ = (*note.classes, "", "")
    rest = note.count - len(note.photos[:3])
    files = ", ".join(note.photos[:3]) + f" and {rest} more" * (rest > 0)
    are = "is" if note.count == 1 else "are"
    counted = f" ({count})" * bool(note.count)
    match note.kind:
        case "already":
            return f"{count} already taught."
        case "moved":
            return f"Moved {count} from {one} to {other}: {files}."
        case "redirected":
            return (
                f"{one} has become {other}, so it is taught there{counted}. To make it a class "
                f"again, add --restore {shlex.quote(one)}."
            )
        case "forgotten":
            return (
                f"{one} was forgotten, so it is left out{counted}. To learn it again, add "
                f"--restore {shlex.quote(one)}."
            )
        case "restored":
            return f"{classes} had been forgotten, but the lesson holds nothing else."
        case "boxed":
            return f"Learned what to find from {count}. Each box counts as a photo of its class."
        case "finds":
            return found_in_words(note.found, note.count)
        case "blind":
            return blindness_in_words(note.found, note.count)
        case "unmeasured":
            return UNMEASURED
        case "normal":
            return (
                f"{one} has {note.count:,} normal photos. `find` boxes what departs from them, and "
                "may also box about one good photo in 20."
            )
        case "few-normal":
            return few_normal_in_words(one, note.count)
        case "odd-normal":
            return (
                f"{files} {are} far from the other normal photos of {one}. A flawed one hides "
                "flaws: take it back with `forget --photos`."
            )
        case "earlier-finder":
            return EARLIER_FINDER.format(replace=remedies.replace)
        case "worse":
            return (
                f"This lesson makes the model worse at naming {classes}. If it has boxes that are "
                "unlike their class, or hold several things, undo it and correct them."
            )
        case "not-empty":
            return (
                f"{files} {are} labelled as empty, but may show objects. If so, box those, or they "
                "will count as background."
            )
        case "shared":
            return f"Both models had {count}. Each counts once."
        case "recognised":
            return f"Found the {count} that {classes} had before the model kept a ledger."
        case "replaced":
            return f"Replaced the photos of {classes}: only those of this lesson count."
        case "unrecognised":
            return (
                f"The model cannot recognise the photos that {classes} had before it kept a "
                "ledger. If this lesson has any of them, they now count twice: undo, and teach all "
                f"of their photos once with {remedies.replace}."
            )
        case "skipped":
            return f"Skipped {files}: {note.cause}."
        case "unreadable":
            return f"No readable photo is left of {classes}."
        case "untaught":
            return f"{files} {are} not among the taught photos."
        case "overlap":
            return (
                f"In {classes}, each model had photos of its own beside the shared ones, so those "
                f"weigh a little more. To even that out, teach all of them with {remedies.replace}."
            )
        case "no-range":
            return (
                "This model is from an earlier release, and scales each 16-bit picture by itself, "
                "so a dark and a bright one may look alike. Make it again from its photos."
            )
        case "beyond-range":
            return (
                f"{files} {are} beyond the model's range of samples, and compressed to fit. If "
                "their exact brightness matters, make the model again from all its photos."
            )
        case "still-found":
            return (
                f"What {classes} taught the finder is mixed with other classes, so such objects "
                f"are still found. To end that, teach the other boxes with {remedies.replace}."
            )
        case "code":
            return f"{classes} may say too little to be found. Add a description or photos."
        case "catch-all":
            return (
                f"A name cannot mean none of the rest, so teach {classes} from photos. Or forget "
                "it: a photo that is like no class is marked unfamiliar."
            )
        case "copies":
            return f"{one} has copies or burst shots, which count as one photo: {files}."
        case "two-classes":
            return (
                f"{' and '.join(note.photos)} are one photo, as {one} and as {other}. Both are "
                "learned. If one is wrong, delete it and teach again."
            )
        case "stray":
            return f"{files} {are} unlike the rest of {one}."
        case "twin":
            return f"{one} ({files}) looks like {other}. If they are one, use {remedies.merge}."
        case "misplaced":
            return f"{one} ({files}) is more like {other} than anything in {note.classes[2]}."
