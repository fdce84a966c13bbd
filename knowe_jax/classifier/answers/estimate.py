"""What a model expects of itself, from the sums of its taught photos alone."""

from dataclasses import dataclass

import numpy as np

from knowe_jax.classifier.answers.evaluation import ClassScore
from knowe_jax.classifier.state.finder import FindingEstimate
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.estimate import expected_answers

ENOUGH = 90.0  # The accuracy below which a class needs more photos.

_RARE = 5.0  # Percent.


@dataclass(frozen=True)
class ExpectedConfusion:
    """`share` is the percentage of the true class's photos."""

    truth: str
    predicted: str
    share: float


@dataclass(frozen=True)
class Estimate:
    """The accuracy to expect, in percent, on new photos that are like the training photos.

    Attributes:
        accuracy: the mean over `classes`, or `None` if there are none.
        classes: the `label`, `photos` and `accuracy` of each measurable class, the worst first.
        confused: confusions from 5% up, the commonest first: a `truth`, what it is `predicted` as,
            and that `share` of its photos.
        unmeasured: the classes that have no children and fewer than two different photos.
        need_photos: the classes that are under 90%.
        finding: the detector's leave-one-out recall, once two photos have boxes.
    """

    accuracy: float | None
    classes: tuple[ClassScore, ...]
    confused: tuple[ExpectedConfusion, ...]
    unmeasured: tuple[str, ...]
    need_photos: tuple[str, ...]
    finding: FindingEstimate | None = None


def estimated(contents: Contents) -> Estimate:
    contents.choice.require_tree("measure itself without photos")
    state, classes, confused = contents.state, [], []
    for columns, shares in expected_answers(state.sums):
        (own, right), *rivals = (
            (str(state.columns[column]), 100 * float(share))
            for column, share in zip(columns, shares, strict=True)
        )
        classes.append(ClassScore(own, int(state.photos[columns[0]]), right))
        confused += [ExpectedConfusion(own, *rival) for rival in rivals if rival[1] >= _RARE]
    classes.sort(key=lambda x: (x.accuracy, x.label))
    sums = Classes.of(state.sums)
    is_few = sums.is_lone | ~sums.has_photos
    few = (
        x
        for x, column in state.column_of.items()
        if is_few[column] and x not in state.names.parents
    )
    return Estimate(
        float(np.mean([x.accuracy for x in classes])) if classes else None,
        tuple(classes),
        tuple(sorted(confused, key=lambda x: (-x.share, x.truth, x.predicted))),
        tuple(sorted(map(str, few))),
        tuple(x.label for x in classes if x.accuracy < ENOUGH),
        contents.finder.estimate if contents.finder else None,
    )
