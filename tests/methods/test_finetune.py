"""Methods that tune the encoder."""

import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from support import read_results, write_photos

from knowe_jax.config.schema import Config
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.pair import load_encoder
from knowe_jax.heads.head import Lesson
from knowe_jax.methods.catalogue import PAPER, build_method
from knowe_jax.methods.finetune import Distillation, FineTune

KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 16, 16, 3), np.uint8)
PARENTS = np.array([-1, -1, -1, 0, 1, -1, -1, -1])
LESSON = Lesson.of_images(IMAGES, np.array([3, 4] * 3), PARENTS)
ONE_STEP = Config().updated({"tuning.steps": 1, "tuning.learning_rate": 0.05})
TUNED = [name for name in PAPER if build_method(name, ONE_STEP).tunes_encoder]


@pytest.fixture(scope="module")
def encoder(tiny_encoder):
    return load_encoder(tiny_encoder / "encoder.safetensors")


def coarse_state(head):
    features = np.random.default_rng(1).normal(size=(9, 24))
    lesson = Lesson.of(features, np.arange(9) % 3, np.full(8, -1))
    return head.corrected(head.opened(head.init(KEY, 24, 8), lesson, KEY), lesson)


def test_the_four_that_the_paper_tunes():
    assert TUNED == ["knowe-tune-encoder", "finetune", "lwf", "scail"]


@pytest.mark.parametrize("name", TUNED)
def test_every_weight_of_a_copy_of_the_encoder_moves(name, encoder):
    learner, before = build_method(name, ONE_STEP).learner, jax.device_get(encoder.variables)
    state = coarse_state(learner.head)
    tuned, after = learner.learn(encoder, state, LESSON, KEY)
    moved = jax.tree.map(lambda a, b: bool(np.any(a != b)), tuned.variables, before)
    assert all(jax.tree.leaves(moved))
    jax.tree.map(np.testing.assert_array_equal, encoder.variables, before)
    old_columns = (x.params["weights"][:, :3] for x in (state, after))
    assert np.array_equal(*old_columns) == (name == "knowe-tune-encoder")


def test_distillation_matches_numpy():
    now, before = np.random.default_rng(0).normal(size=(2, 5, 8))
    expected = -(softmax(before[:, :3] / 2, 1) * log_softmax(now[:, :3] / 2, 1)).sum(1).mean()
    assert Distillation(0.9, 2.0)(now, before, np.arange(8) < 3) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(("name", "share"), [("finetune", 0.0), ("lwf", 0.9)])
def test_two_steps_follow_the_written_out_loss(name, share, encoder):
    """The official code detaches the features, and LwF's term. Here both carry a gradient."""
    config = Config().updated({"tuning.steps": 2, "tuning.learning_rate": 0.05})
    learner, variables = build_method(name, config).learner, encoder.variables
    state, network = coarse_state(learner.head), build_network(encoder.settings)
    inputs = encoder.preprocessing.normalise(IMAGES)
    teacher = jax.nn.softmax(network.apply(variables, inputs) @ state.params["weights"][:, :3] / 2)

    def loss(params, weights):
        features, _ = network.apply(
            variables | {"params": params}, inputs, Training(0), mutable="batch_stats"
        )
        logits = features @ weights
        entropy = -jax.nn.log_softmax(logits)[jnp.arange(6), LESSON.labels].mean()
        kept = -(teacher * jax.nn.log_softmax(logits[:, :3] / 2)).sum(1).mean()
        return (1 - share) * entropy + share * kept

    opened = learner.head.opened(state, LESSON, jax.random.split(KEY)[0])
    start = (variables["params"], opened.params["weights"][:, :5])
    at, structure = jax.tree.flatten(start)
    rates, velocities = [0.05] * (len(at) - 1) + [0.1], [0] * len(at)
    gradient = jax.jit(jax.grad(loss, (0, 1)))
    for _ in range(2):
        for i, grad in enumerate(jax.tree.leaves(gradient(*structure.unflatten(at)))):
            velocities[i] = 0.9 * velocities[i] + grad + 5e-4 * at[i]
            at[i] = at[i] - rates[i] * velocities[i]
    tuned, after = learner.learn(encoder, state, LESSON, KEY)
    ends = jax.tree.leaves((tuned.variables["params"], after.params["weights"][:, :5]))
    for found, expected in zip(ends, at, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.fixture
def run_photos(knowe, tmp_path, tiny_encoder):
    for seed, split in enumerate(("train", "test")):
        write_photos(tmp_path / "data" / split, seed=seed)
    short = {"sessions__ways": 2, "sessions__shots": 2, "seeds": 0, "encoder__name": tiny_encoder}
    return lambda *arguments, **more: knowe(
        "run", "photos", "--data=data", *arguments, **short | more
    )


def test_divergence_is_that_methods_result(run_photos, tmp_path):
    for _ in range(2):  # The second run finds it saved.
        outcome = run_photos("--methods=finetune,knowe", tuning__learning_rate=1e30)
        lost, knowe, _ = read_results(tmp_path / "runs" / "photos")["runs"]
        assert [session["total"] for session in lost["sessions"]] == [100, 0, 0]
        assert lost["diverged_in"] == 1 and "diverged_in" not in knowe
        assert lost["calibration_error"] == lost["sessions"][0]["calibration_error"]
        assert "finetune diverged in session 1" in outcome.out


def test_tuning_resumes_with_its_encoder(run_photos, tmp_path, monkeypatch):
    monkeypatch.setattr("knowe_jax.storage.checkpoints._SECONDS_BETWEEN_PACED_SAVES", 0)
    assert "took 5 steps" in run_photos("--methods=lwf", tuning__steps=5).out
    out, calls, learn = tmp_path / "runs" / "photos", [], FineTune.learn
    whole = read_results(out)
    assert whole["runs"][0]["drift"][2] > 0
    last = next(out.glob("sessions/lwf-*/seed-0/2"))
    last.rename(last.with_name("lost"))
    monkeypatch.setattr(FineTune, "learn", lambda *given: calls.append(1) or learn(*given))
    run_photos("--methods=lwf", tuning__steps=5)
    assert read_results(out) == whole and len(calls) == 1


def test_a_signal_stops_tuning_between_two_steps(run_photos, monkeypatch):
    calls, step = [], FineTune._step

    def signalling_step(*given):
        calls.append(1)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGTERM)
        return step(*given)

    monkeypatch.setattr(FineTune, "_step", signalling_step)
    assert run_photos("--methods=lwf", tuning__steps=5).status == 143 and len(calls) == 3


def test_a_ready_encoder_cannot_lose_its_contrast(run_photos):
    run_photos("--methods=knowe-no-contrast").refused("pretrains no encoder")
