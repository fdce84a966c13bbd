import csv

import numpy as np
import pytest
from support import REFERENCE

from knowe_jax.metrics import SessionScore, average_accuracy, forgetting, score_session


def test_average_accuracy_matches_every_row_of_the_paper():
    rows = list(csv.DictReader((REFERENCE / "knowe-paper-results.csv").read_text().splitlines()))
    assert len(rows) == 46
    for row in rows:
        totals = [float(total) for total in row["total_by_session"].split()]
        assert average_accuracy(totals) == pytest.approx(float(row["average_accuracy"]), abs=0.02)


def sessions(*rows):
    return [SessionScore(0, coarse, fine, None, taught) for coarse, fine, taught in rows]


def test_forgetting_matches_a_case_worked_on_paper():
    scores = sessions((80, None, 0), (40, 60, 4), (20, 30, 8), (None, 33, 10))
    fine, coarse = 0.5 * 0.8 - 0.1 * 1.0, 0.5 * 0.6 + 0.75 * 0.2
    assert forgetting(scores, 10) == pytest.approx((fine + coarse) / 2)


def test_nothing_known_is_nothing_forgotten():
    assert forgetting(sessions((0, None, 0), (0, 0, 1), (None, 50, 2)), 2) == 0


@pytest.mark.parametrize("count", [1, 2])
def test_forgetting_needs_two_fine_sessions(count):
    assert forgetting(sessions((80, None, 0), (40, 60, 4))[:count], 10) is None


def test_a_session_is_scored_by_kind_of_query():
    correct, fine, new = (
        np.array(m, bool) for m in ([1, 0, 1, 1, 0], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1])
    )
    assert score_session(correct, fine, new, 2) == SessionScore(
        60, 50, pytest.approx(200 / 3), 0, 2
    )
    assert score_session(correct, np.ones(5, bool), new, 2).coarse is None
