"""Fit the constants of `parent-first` (its `Gate`) by maximum likelihood on validation features.

    python scripts/tune_parent_first.py A.npz B.npz C.npz

Each file is in the format of `knowe run embeddings`, with held-out training images as its test
arrays. All files count the same, and episodes of one shot count half as much as those of five.
"""

import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.optimize import minimize

from knowe_jax.config.schema import DataSettings, ParentFirstSettings, SessionSettings
from knowe_jax.data.sources.embeddings import load_embeddings
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.heads.head import Lesson
from knowe_jax.heads.parent_first.head import ParentFirst
from knowe_jax.numerics import bucket, key_for
from knowe_jax.taxonomy import NO_PARENT

HEAD, KEY = ParentFirst(ParentFirstSettings()), key_for(0)
SEEDS, QUERIES = 3, 200
SHOT_WEIGHTS = {5: 1.0, 1: 0.5}


@jax.jit
def evidence(state, features):
    seen = state.see(features)
    return state.children, seen.of_parents, state.projections(seen)


def recorded_sessions(path):
    """Return the state after session 0, and for each number of shots all sessions' evidence."""
    data, random = load_embeddings(DataSettings(path=path)), np.random.default_rng(0)
    classes, train = data.taxonomy, data.train
    coarse = len(classes.coarse)
    parents = np.full(bucket(coarse + len(classes.fine)), NO_PARENT)
    parents[coarse : coarse + len(classes.fine)] = classes.parents
    lesson = Lesson.of(train.inputs.rows, classes.coarse_labels(train.labels), parents[:coarse])
    base = HEAD.learn(HEAD.init(KEY, train.inputs.dim, coarse), lesson, KEY)
    records = {shots: [] for shots in SHOT_WEIGHTS}
    for shots, seed in ((shots, seed) for shots in SHOT_WEIGHTS for seed in range(SEEDS)):
        state = HEAD.grow(base, len(parents))
        for session in sample_episode(data, SessionSettings(shots=shots, queries=0), seed).sessions:
            support = train.take(session.support.ravel())
            state = HEAD.learn(
                state, Lesson.of(support.inputs.rows, coarse + support.labels, parents), KEY
            )
            queries = data.test.take(random.permutation(len(data.test.labels))[:QUERIES])
            columns = coarse + queries.labels
            truth = np.where(np.asarray(state.children.shots)[columns], columns, parents[columns])
            records[shots].append((*evidence(state, queries.inputs.rows), truth))
    return base, {k: jax.tree.map(lambda *x: np.stack(x), *rows) for k, rows in records.items()}


@jax.jit
def loss_and_accuracy(gate, base, records):
    def one(children, parent_logits, projections, truth):
        logits = HEAD.combine(
            replace(base, gate=gate, children=children), parent_logits, projections
        )
        return -logits[jnp.arange(len(truth)), truth].mean(), jnp.mean(logits.argmax(1) == truth)

    return jax.tree.map(jnp.mean, jax.vmap(one)(*records))


def main(paths):
    sets = {path: recorded_sessions(path) for path in paths}
    start, unravel = ravel_pytree(jax.tree.map(np.float32, HEAD.gate))

    @jax.jit
    @jax.value_and_grad
    def part(logs, base, records):
        return loss_and_accuracy(unravel(jnp.exp(logs)), base, records)[0]

    def objective(logs):
        parts = [
            weight * np.hstack(part(logs, base, records[shots]))
            for base, records in sets.values()
            for shots, weight in SHOT_WEIGHTS.items()
        ]
        total = np.sum(parts, axis=0, dtype=float)
        return total[0], total[1:]

    found = minimize(objective, np.log(start), jac=True, method="L-BFGS-B", options={"maxiter": 25})
    gate = unravel(np.exp(found.x).astype(np.float32))
    for path, (base, records) in sets.items():
        for shots in SHOT_WEIGHTS:
            loss, accuracy = loss_and_accuracy(gate, base, records[shots])
            print(f"{path}, {shots} shots: loss {loss:.3f}, accuracy {100 * accuracy:.1f}")
    print(jax.tree.map(lambda value: float(f"{value:.2g}"), gate))


if __name__ == "__main__":
    main(sys.argv[1:])
