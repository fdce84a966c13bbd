"""The measurements behind the paper's claims, and the verdicts on made-up results."""

import numpy as np
import pytest

from knowe_jax import load_config
from knowe_jax.experiments.sessions.plan import requested_methods
from knowe_jax.experiments.sessions.probes import stability_decay
from knowe_jax.numerics import MASKED, mean_angle
from knowe_jax.report.sessions.claims import judge_claims


def test_stability_decay_gives_the_figures_of_the_papers_proof():
    before = np.array([[1.0, -1, MASKED, MASKED]])
    assert stability_decay(before, np.array([[-1.0, -1, 1, MASKED]])) == (4, 8)  # Model b.
    assert stability_decay(before, np.array([[1.0, -1, 1, MASKED]])) == (0, 4)  # Model d.


def test_the_angle_ignores_length():
    assert mean_angle(np.eye(2), np.array([[0.0, 3], [2, 2]])) == pytest.approx((90 + 45) / 2)


def results(changes=None):
    """All eight models, with figures under which every claim holds."""
    made = {"runs": [], "methods": {}}
    for cell in np.ndindex(2, 2, 2):
        name, (encoder, normalised, frozen) = "".join(map(str, cell)), map(bool, cell)
        factors = {"frozen_encoder": encoder, "normalised": normalised, "frozen_columns": frozen}
        made["methods"][name] = {"factors": factors | {"contrast": True}}
        for seed in range(3):
            run = {
                "method": name,
                "sessions": [{"fine_classes": count} for count in (0, 2, 4, 6, 7)],
                "average_accuracy": 10 * seed + 5 * (name == "100"),
                "stability_decay": [0, 10 - normalised - frozen],
                "descent_steps": [50, 50],
                "new_weight_norms": [9, 1, 2, 3, 0.5],
            }
            made["runs"].append(run | (changes or {}).get((name, seed), {}))
    return made


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({}, []),
        ({("111", 0): {"stability_decay": [0, 12]}}, ["Proposition 1"]),
        ({("111", 2): {"descent_steps": [50, 49]}}, ["Proposition 2"]),
        ({("000", 0): {"new_weight_norms": [0, 1, 9, 3, 4]}}, ["Conjecture 1"]),
        ({("000", 0): {"average_accuracy": 9}}, ["Conjecture 2", "Conjecture 3"]),
        ({("110", s): {"average_accuracy": 10 * s + 2} for s in range(3)}, ["Conjecture 3"]),
        ({("110", s): {"average_accuracy": 10 * s + 0.5} for s in range(3)}, []),
    ],
)
def test_each_claim_fails_on_its_own_evidence(changes, failed):
    claims = judge_claims(results(changes))
    assert [claim.name for claim in claims if not claim.held] == failed
    assert None not in [claim.held for claim in claims]


def test_a_claim_without_its_models_is_not_measured():
    partial = results()
    partial["methods"] = {"111": partial["methods"]["111"]}
    assert [claim.held for claim in judge_claims(partial)] == [None, True, None, None, None]


def test_freezing_is_judged_at_equal_steps():
    made = results({("100", seed): {"average_accuracy": 0} for seed in range(3)})
    for name, facts in list(made["methods"].items()):
        facts |= {"steps": 200} if name[0] == "1" else {"steps": 50, "tuning_steps": 50}
    assert [claim.held for claim in judge_claims(made)[3:]] == [None, None]
    made["methods"]["short"] = made["methods"]["100"] | {"steps": 50}
    made["runs"] += [x | {"method": "short"} for x in results()["runs"] if x["method"] == "100"]
    assert judge_claims(made)[3].held


def test_all_adds_frozen_methods_as_short_as_the_tuned_ones():
    methods = requested_methods(load_config("example", {"methods": ["all"]})).values()
    short = [x.facts() for x in methods if x.facts().get("steps") == 25]
    assert len({tuple(x["factors"].values()) for x in short}) == 8
