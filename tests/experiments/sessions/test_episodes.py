import numpy as np
import pytest
from support import clustered_dataset

from knowe_jax.config.schema import Config, DataSettings, SessionSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.experiments.features import Features
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.experiments.sessions.loop import learn_base_session, run_sessions
from knowe_jax.experiments.sessions.scoring import Guesses, answers_by_session
from knowe_jax.methods.catalogue import build_method

DATA = clustered_dataset()


@pytest.mark.parametrize("seed", range(8))
def test_every_class_is_taught_once_from_its_own_distinct_images(seed):
    ways, shots, queries = np.random.default_rng(seed).integers(1, [12, 13, 7]).tolist()
    episode = sample_episode(DATA, SessionSettings(ways, shots, queries), seed)
    assert sorted(np.concatenate([s.classes for s in episode.sessions])) == list(range(9))
    assert all(len(session.classes) == ways for session in episode.sessions[:-1])
    for session in episode.sessions:
        assert (DATA.train.labels[session.support] == session.classes[:, None]).all()
        assert len(np.unique(session.support)) == len(session.classes) * shots
    assert np.bincount(DATA.test.labels[np.unique(episode.queries)]).tolist() == [queries] * 9


def test_a_seed_fixes_the_episode_and_shots_leave_the_rest_alone():
    def draw(seed, **options):
        episode = sample_episode(DATA, SessionSettings(ways=9, queries=3, **options), seed)
        return [
            x.tolist()
            for x in (episode.sessions[0].classes, episode.queries, episode.sessions[0].support)
        ]

    assert draw(1) == draw(1)
    assert all(a != b for a, b in zip(draw(1), draw(2), strict=True))
    assert draw(1, shots=1)[:2] == draw(1)[:2]
    assert draw(1, order="index")[0] == list(range(9))


def test_zero_queries_means_all():
    assert sorted(sample_episode(DATA, SessionSettings(queries=0), 0).queries) == list(range(54))


def test_queries_carry_their_coarse_label_until_taught():
    episode = sample_episode(DATA, SessionSettings(ways=4, queries=1, order="index"), 0)
    sessions = list(
        answers_by_session(
            DATA, episode, Guesses(*np.zeros((2, 54))), Guesses(*np.zeros((2, 3, 9)))
        )
    )
    assert sessions[0].truth.tolist() == (DATA.test.labels % 3).tolist()
    assert sessions[1].truth.tolist() == [3, 4, 5, 6, 1, 2, 0, 1, 2]
    assert sessions[3].truth.tolist() == list(range(3, 12))
    assert np.flatnonzero(sessions[2].is_new).tolist() == [4, 5, 6, 7]
    assert [session.fine_classes for session in sessions] == [0, 4, 8, 9]


def test_a_session_sees_only_its_own_support_set(tmp_path):
    method = build_method("knowe", Config())
    base = learn_base_session(method.head, DATA, 0, tmp_path / "base")
    episode = sample_episode(DATA, SessionSettings(ways=3, queries=4, limit=1), 0)
    poisoned = np.full_like(DATA.train.inputs.rows, np.nan)
    rows = episode.sessions[0].support.ravel()
    poisoned[rows] = DATA.train.inputs.rows[rows]
    other = Dataset(DATA.taxonomy, Split(Embeddings(poisoned), DATA.train.labels), DATA.test)
    np.testing.assert_array_equal(
        run_sessions(method, Features(other), base, episode, 0).guesses,
        run_sessions(method, Features(DATA), base, episode, 0).guesses,
    )


def test_validation_holds_out_training_images_and_leaves_the_test_set_unseen():
    subset = DATA.subset(DataSettings(validation=0.25, train_per_class=7))
    everything, train, held = (
        {row.tobytes() for row in s.inputs.rows} for s in (DATA.train, subset.train, subset.test)
    )
    assert (len(train), len(held)) == (63, 27)
    assert held <= everything and not held & train
