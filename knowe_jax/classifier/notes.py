"""What a change has to tell, as values. `lessons/words.py`, the API and the page each word them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, get_args

from knowe_jax.taxonomy import Label

News = Literal[
    "already",
    "moved",
    "shared",
    "recognised",
    "boxed",
    "finds",
    "unmeasured",
    "normal",
    "redirected",
    "forgotten",
    "restored",
]
Doubt = Literal[
    "replaced",
    "unrecognised",
    "skipped",
    "unreadable",
    "untaught",
    "overlap",
    "no-range",
    "beyond-range",
    "still-found",
    "blind",
    "worse",
    "not-empty",
    "few-normal",
    "odd-normal",
    "earlier-finder",
    "code",
    "catch-all",
    "copies",
    "two-classes",
    "stray",
    "twin",
    "misplaced",
]

_NEWS = get_args(News)
_MOST_PHOTOS = 6


@dataclass(frozen=True)
class Note:
    """One message about a change. `Classifier.notes` and the HTTP API return these.

    These kinds report what happened:

    - `already`: photos were skipped, since they were taught before.
    - `moved`: photos went from the first class to the second.
    - `redirected`: a folder of the first class taught the second, to which it had been moved.
    - `forgotten`, `restored`: a forgotten class's folder was skipped, or is learned again.
    - `boxed`: photos' boxes were learned.
    - `finds`, `unmeasured`: the detector `found` enough of `count` held-out boxes, or its recall
      cannot be measured yet.
    - `normal`: a product has `count` normal photos, which is enough.
    - `shared`: photos that both pooled models had.
    - `recognised`: photos from before the ledger were recognised in this lesson.

    These are warnings. The last three are checked for a lesson's first 2,000 classes.

    - `replaced`: classes lost photos to `--replace`.
    - `unrecognised`: photos from before the ledger may be in this lesson, and so count twice.
    - `skipped`, `unreadable`: an unreadable upload, and classes that had only such photos.
    - `untaught`: photos to forget that the model does not have.
    - `overlap`: classes in which photos that both pooled models had now weigh more.
    - `no-range`: an older model scaled each 16-bit or float image separately.
    - `beyond-range`: such images were compressed to fit the model's range.
    - `still-found`: a forgotten class's objects are still detected.
    - `blind`: the detector `found` too few of `count` held-out boxes.
    - `worse`: a lesson of boxes made these classes harder to classify.
    - `not-empty`: photos that are labelled as empty seem to show objects.
    - `few-normal`, `odd-normal`: a product has too few normal photos, or some are outliers.
    - `earlier-finder`: the model still has the detector of release 0.4.0.
    - `code`, `catch-all`: a class without photos is named by a code, or by a word such as `other`.
    - `copies`: duplicates or burst shots in one lesson, which share about one photo's weight.
    - `two-classes`: the lesson has a photo in two classes. It counts in both.
    - `stray`: a photo is unlike the rest of a class of three or more.
    - `twin`: two classes look like one. `move --merge` joins them.
    - `misplaced`: a class is much nearer to another branch than to its own.

    Attributes:
        classes: the paths of the classes that it is about.
        photos: the names of its first few photos.
        count: how many photos there are in all.
        cause: why a photo was skipped.
        found: how many of `count` held-out boxes were found.
    """

    kind: News | Doubt
    classes: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()
    count: int = 0
    cause: str = ""
    found: int = 0

    @classmethod
    def of(
        cls,
        kind: News | Doubt,
        classes: Iterable[Label] = (),
        photos: Iterable[str] = (),
        count: int | None = None,
    ) -> Self:
        names = tuple(photos)
        total = len(names) if count is None else int(count)
        return cls(kind, tuple(map(str, classes)), names[:_MOST_PHOTOS], total)

    @property
    def is_doubt(self) -> bool:
        return self.kind not in _NEWS
