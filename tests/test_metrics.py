import csv

import numpy as np
import pytest
from support import clustered_dataset, unit

from knowe_jax.experiments.sessions.embedding_quality import one_shot_all_way, recall_at_1
from knowe_jax.metrics import (
    SessionScore,
    average_accuracy,
    calibration_error,
    forgetting,
    score_session,
)
from knowe_jax.report.sessions.paper import RESULTS


def test_average_accuracy_matches_every_row_of_the_paper():
    rows = list(csv.DictReader(RESULTS.read_text().splitlines()))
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


def test_calibration_error_matches_a_case_worked_on_paper():
    sure = np.array([1.0, 0.98, 0.96, 0.94]), np.array([True, True, False, False])
    unsure = np.array([0.3]), np.array([True])
    assert calibration_error([sure]) == pytest.approx(0.47)
    assert calibration_error([sure, unsure]) == pytest.approx((0.47 + 0.7) / 2)


def test_embedding_measures_match_a_direct_search():
    data = clustered_dataset(train=1, noise=1.5)
    train, test = unit(data.train.inputs.rows), unit(data.test.inputs.rows)
    nearest = data.train.labels[(test @ train.T).argmax(1)]
    assert 20 < one_shot_all_way(data) == pytest.approx(100 * np.mean(nearest == data.test.labels))
    second = data.test.labels[np.argsort(-test @ test.T)[:, 1]]
    assert 90 > recall_at_1(data.test) == pytest.approx(100 * np.mean(second == data.test.labels))
