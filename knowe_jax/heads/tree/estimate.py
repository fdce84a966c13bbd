"""What the stand-ins say of each class."""

from collections.abc import Iterator

import numpy as np

from knowe_jax.heads.tree.calibration import calibrated, stand_ins_for
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.metric import fit_metric
from knowe_jax.heads.tree.naming import fit_naming
from knowe_jax.heads.tree.sums import Sums


def expected_answers(sums: Sums) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each class that can be measured, yield columns [r], its own first, and their shares [r]
    of the answers to its photos."""
    classes = Classes.of(sums)
    subjects = np.flatnonzero(classes.is_plain & ~classes.is_lone)
    if not len(subjects):
        return
    metric, naming = fit_metric(classes), sums.texts and fit_naming(classes, sums.texts)
    sharpness, stand_ins = (
        calibrated(classes, metric, naming).sharpness,
        stand_ins_for(classes, metric, naming),
    )
    for block in np.array_split(subjects, -(-len(subjects) // 128)):
        held = stand_ins.held_out(block)
        answers = np.argmax(sharpness * held.cosines + held.names, axis=2)
        shares = np.mean(answers[..., None] == np.arange(held.rivals.shape[1]), axis=1)
        yield from zip(held.rivals, shares, strict=True)
