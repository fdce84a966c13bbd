"""The paper's measures: accuracy for each session and equations 4 to 7. Also calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SessionScore:
    """Percentages after one session; `None` where no query is of that kind."""

    total: float
    coarse: float | None
    fine: float | None
    now: float | None
    fine_classes: int


def score_session(
    correct: np.ndarray, is_fine: np.ndarray, is_new: np.ndarray, fine_classes: int
) -> SessionScore:
    """Score queries from three masks [n]: right, of a taught class, of this session's classes."""

    def percent(mask: np.ndarray) -> float | None:
        return 100 * float(correct[mask].mean()) if mask.any() else None

    total = 100 * float(correct.mean())
    return SessionScore(total, percent(~is_fine), percent(is_fine), percent(is_new), fine_classes)


def average_accuracy(totals: Sequence[float]) -> float:
    """Equation 4: the mean total accuracy over all sessions, the base session included."""
    return float(np.mean(totals))


def forgetting(sessions: Sequence[SessionScore], fine_classes: int) -> float | None:
    """Equations 5 to 7, for a dataset of `fine_classes`. Undefined below two fine sessions."""
    last = len(sessions) - 1
    if last < 2:
        return None
    taught = [session.fine_classes / fine_classes for session in sessions]
    fine = sum(
        _relative_drop(sessions[t - 1].fine, sessions[t].fine) * taught[t]
        for t in range(2, last + 1)
    )
    coarse = sum(
        _relative_drop(sessions[0].coarse, sessions[t].coarse) * (1 - taught[t])
        for t in range(1, last)
    )
    return (fine + coarse) / (last - 1)


def calibration_error(sessions: Sequence[tuple[np.ndarray, np.ndarray]], bins: int = 15) -> float:
    """The expected calibration error of (confidence [n], correct [n]), sessions weighted equally.

    It is the gap between confidence and accuracy in equal-width bins, averaged over the queries.
    """
    gaps = np.zeros(bins)
    for confidence, correct in sessions:
        place = np.minimum((confidence * bins).astype(int), bins - 1)
        gaps += np.bincount(place, confidence - correct, bins) / len(confidence)
    return float(np.abs(gaps).sum() / len(sessions))


def _relative_drop(before: float | None, after: float | None) -> float:
    # Where nothing was known, nothing was lost.
    return (before - after) / before if before and after is not None else 0.0
