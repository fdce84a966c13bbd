"""Teaching a method its sessions, with checkpoints between them."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Embeddings, Inputs
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.embed import embed, prepared
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.experiments.features import Features
from knowe_jax.experiments.sessions import probes
from knowe_jax.experiments.sessions.answering import answerer, predict
from knowe_jax.experiments.sessions.episodes import Episode
from knowe_jax.experiments.sessions.scoring import NO_ANSWER, Guesses
from knowe_jax.heads import teaching
from knowe_jax.heads.head import Head, Lesson, State
from knowe_jax.methods.finetune import FineTune
from knowe_jax.methods.method import Method
from knowe_jax.numerics import PyTree, all_finite, key_for, mean_angle
from knowe_jax.runtime import hosts
from knowe_jax.storage.checkpoints import Checkpoints
from knowe_jax.storage.paths import Location
from knowe_jax.taxonomy import NO_PARENT, Taxonomy


class SessionsOutcome(NamedTuple):
    """Guesses [sessions, queries], and what was measured on the way.

    From a session in which tuning diverged, the guesses are `NO_ANSWER`. Checkpoints store the
    arrays under these field names.
    """

    guesses: Guesses
    readings: probes.Readings


def learn_base_session(
    head: Head[State], dataset: Dataset[Embeddings], seed: int, folder: Location | None = None
) -> State:
    """Return the state after session 0, from the checkpoint in `folder` if there is one."""
    base, taxonomy = dataset.base, dataset.taxonomy
    capacity = teaching.capacity_for(len(taxonomy.coarse))
    empty = teaching.empty_state(head, base.inputs.dim, capacity, seed)
    checkpoints = Checkpoints(folder) if folder else None
    if checkpoints and (restored := checkpoints.restore(empty, same_shapes=False)):
        return jax.device_put(restored[1])
    labels = taxonomy.coarse_labels(base.labels)
    parents = [parent for parent in taxonomy.parents if parent != NO_PARENT]
    children = np.bincount(parents) if head.reads_child_counts else None
    lesson = teaching.coarse_lesson(base.inputs.rows, labels, capacity, children)
    state = teaching.learn(head, empty, lesson, seed, 0, _diverged(0, "coarse_head.learning_rate"))
    if checkpoints:
        checkpoints.save(0, state)
    return state


def answer_base_session(head: Head[State], state: State, dataset: Dataset[Embeddings]) -> Guesses:
    """Answer the whole test split, in the shapes of the later sessions."""
    state, capacity = _with_room(head, state, dataset.taxonomy)
    coarse = np.arange(len(dataset.taxonomy.coarse))
    return answerer(head, dataset.test.inputs.rows, capacity, [coarse])(state)


def _with_room(head: Head[State], state: State, taxonomy: Taxonomy) -> tuple[State, int]:
    """A class's column is its class id. Room for all of them keeps every session's shapes equal."""
    coarse, fine = len(taxonomy.coarse), len(taxonomy.fine)
    return teaching.with_room(head, state, teaching.capacity_for(coarse), coarse + fine)


def run_sessions(
    method: Method,
    source: Features,
    base_state: PyTree,
    episode: Episode,
    seed: int,
    folder: Location | None = None,
    advance: Callable[[int], None] = lambda sessions: None,
) -> SessionsOutcome:
    """Teach each session in turn and answer the queries, resuming from `folder` if given.

    `advance` is told how many more sessions are done.
    """
    head, taxonomy, total = method.head, source.dataset.taxonomy, len(episode.sessions)
    first_state, capacity = _with_room(head, base_state, taxonomy)
    first_queries = source.dataset.test.inputs.rows[episode.queries]
    shape = (total, len(episode.queries))
    guesses = Guesses(np.full(shape, NO_ANSWER, np.int32), np.zeros(shape, np.float32))
    outcome = SessionsOutcome(guesses, probes.Readings.blank(total, first_state, capacity))
    encoder = source.encoder if method.tunes_encoder else None
    if not total:
        return outcome

    def carried(state: PyTree, encoder: Encoder | None) -> dict[str, PyTree]:
        weights = encoder and encoder.variables
        return {"head": state, "encoder": weights, "outcome": jax.tree.map(np.copy, outcome)}

    checkpoints, done, state = Checkpoints(folder) if folder else None, 0, first_state
    if checkpoints and (found := checkpoints.restore(carried(state, encoder), same_shapes=False)):
        done, saved = found
        state, outcome = jax.device_put(saved["head"]), jax.tree.map(np.array, saved["outcome"])
        encoder = encoder and replace(encoder, weights=saved["encoder"])
        advance(done)

    coarse = len(taxonomy.coarse)
    lessons = [np.arange(coarse), *(coarse + session.classes for session in episode.sessions)]
    answer = answerer(head, first_queries, capacity, lessons)
    with Checkpoints.paced(checkpoints) as save:
        for number in range(done + 1, total + 1):
            hosts.raise_if_another_failed()
            key, queries = key_for(seed, number), first_queries
            if isinstance(method.learner, FineTune):
                assert encoder is not None and source.images is not None
                lesson = _lesson(method, source.images, episode, number, capacity, encoder)
                encoder, state = method.learner.learn(encoder, state, lesson, key)
                queries = embed(
                    encoder, source.images.test.inputs.rows[episode.queries], open_picture
                )
                # Divergence is this method's result, and the others go on.
                if not all_finite((state, queries, head.logits(state, queries))):
                    save(total, lambda: carried(first_state, source.encoder), now=True)
                    advance(total + 1 - number)
                    break
                outcome.readings.drift[number] = mean_angle(first_queries, queries)
                latest = predict(head, state, queries, capacity)
            else:
                lesson = _lesson(
                    method, source.trained_on(source.support), episode, number, capacity
                )
                outcome.readings.descent[number] = probes.plain_descent(method, state, lesson, key)
                failure = _diverged(number, "head.learning_rate")
                state = teaching.learn(head, state, lesson, seed, number, failure)
                latest = answer(state)
            outcome.guesses.classes[number - 1], outcome.guesses.confidence[number - 1] = latest
            outcome.readings.norms[number] = probes.column_norms(state, capacity)
            if number == total:
                pairs = (first_state, first_queries), (state, queries)
                outcome.readings.stability[:] = probes.stability(head, *pairs)
            save(number, functools.partial(carried, state, encoder), now=number == total)
            advance(1)
    return outcome


def _lesson(
    method: Method,
    dataset: Dataset[Inputs],
    episode: Episode,
    number: int,
    capacity: int,
    encoder: Encoder | None = None,
) -> Lesson:
    """Return the lesson of a session, counted from 1: of features, or of `encoder`'s pixels."""
    taxonomy, so_far = dataset.taxonomy, episode.sessions[:number]
    taught = np.concatenate([session.classes for session in so_far])
    parents = np.full(capacity, NO_PARENT)
    parents[len(taxonomy.coarse) + taught] = taxonomy.coarse_labels(taught)
    shown = so_far if method.rehearses else so_far[-1:]
    support = dataset.train.take(np.concatenate([session.support.ravel() for session in shown]))
    labels = len(taxonomy.coarse) + support.labels
    if encoder is not None:
        return teaching.image_lesson(
            prepared(encoder, support.inputs.rows, open_picture), labels, parents
        )
    return teaching.fine_lesson(support.inputs.rows, labels, parents, so_far[0].support.size)


def _diverged(session: int, rate: str) -> str:
    return (
        f"The head's loss stopped being finite in session {session}. Earlier checkpoints are "
        f"kept. Lower {rate}, or scale the features down."
    )
