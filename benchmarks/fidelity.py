"""How far each habit of the official code moves the methods that freeze the encoder.

    python benchmarks/fidelity.py [cifar100-cpu] [--data DIR] [--out DIR] [--set KEY=VALUE]...

It pretrains, or reuses that work in --out, unless `encoder.name` is a run's folder. Each change is
the mean over seeds, with its standard error, against the same episodes as `knowe run` takes them.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np

from knowe_jax import load_config
from knowe_jax.config.files import parse_assignments
from knowe_jax.config.schema import Config
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.experiments.features import Features, features_of, ready_encoder
from knowe_jax.experiments.sessions.answering import predict
from knowe_jax.experiments.sessions.augmented import with_augmented
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.experiments.sessions.loop import learn_base_session, run_sessions
from knowe_jax.experiments.sessions.scoring import answers_by_session
from knowe_jax.experiments.workspace import Workspace
from knowe_jax.heads import teaching
from knowe_jax.heads.gradient.head import Columns, GradientHead
from knowe_jax.methods.catalogue import build_method
from knowe_jax.numerics import key_for
from knowe_jax.runtime.allocator import keep_freed_memory

METHODS = ("knowe", "joint", "subspace", "weight-align")


@dataclass(frozen=True, repr=False)
class Restarting(GradientHead):
    """Every column of a lesson starts afresh, even one that was trained before."""

    def opened(self, state: Columns, lesson: object, key: jax.Array) -> Columns:
        return super().opened(replace(state, known=state.known & ~lesson.new), lesson, key)


def coarse_heads(head: GradientHead, source: Features) -> dict[str, Columns]:
    """Return ours and, at a constant rate, the last epoch's and the best on the test images."""
    data, head = source.trained_on(source.base), head.base_head()
    constant = replace(head, coarse_descent=replace(head.coarse_descent, anneal=False))
    capacity, coarse = teaching.capacity_for(len(data.taxonomy.coarse)), data.taxonomy.coarse_labels
    lesson = teaching.coarse_lesson(
        data.train.inputs.rows, coarse(data.train.labels), capacity, None
    )
    test, truth = source.dataset.test.inputs.rows, coarse(source.dataset.test.labels)

    def record(state: Columns) -> tuple[Columns, jax.Array]:
        return state, (constant.logits(state, test).argmax(1) == truth).mean()

    empty = teaching.empty_state(constant, data.train.inputs.dim, capacity, 0)
    learn = jax.jit(lambda lesson: constant.learn_recorded(empty, lesson, key_for(0), record))
    last, (states, right) = learn(lesson)
    best = jax.tree.map(lambda x: x[right.argmax()], states)
    return {"ours": learn_base_session(head, data, 0), "last": last, "best": best}


def averages(
    name: str,
    config: Config,
    source: Features,
    base: Columns,
    *,
    anew: bool = False,
    official: bool = False,
) -> np.ndarray:
    """Return each seed's average. Every test image is answered, and some are scored."""
    # The official subspace term takes a full QR, under which every distance is zero.
    method = build_method(name, config.updated({"subspace.beta": 0.0} if official else {}))
    if official and method.rehearses:
        restarting = Restarting(**vars(method.head))
        method = replace(method, learner=replace(method.learner, head=restarting))
    dataset, found = source.dataset, []
    first = predict(method.head, base, dataset.test.inputs.rows, len(dataset.taxonomy.coarse))
    for seed in config.seeds:
        episode = sample_episode(dataset, replace(config.sessions, queries=0), seed)
        guesses = run_sessions(method, source, base, episode, seed).guesses
        start, *later = answers_by_session(dataset, episode, first, guesses)
        scores = [np.mean(start.truth == start.predicted)]
        for number, answers in enumerate(later):
            drawn = sample_episode(dataset, config.sessions, seed + 1000 * number * anew).queries
            is_asked = np.isin(episode.queries, drawn)
            scores.append(np.mean((answers.truth == answers.predicted)[is_asked]))
        found.append(100 * np.mean(scores))
    return np.array(found)


def habits(config: Config, plain: Features) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    cropped = with_augmented(plain, config.updated({"sessions.base_passes": 1}))
    fitted = {}
    for name in METHODS:
        head = build_method(name, config).head
        if (key := repr(head.base_head())) not in fitted:
            fitted[key] = coarse_heads(head, plain), coarse_heads(head, cropped)
        (whole, on_crops), given = fitted[key], (name, config)
        yield (
            name,
            {
                "ours": averages(*given, plain, whole["ours"]),
                "queries drawn anew": averages(*given, plain, whole["ours"], anew=True),
                "a constant rate": averages(*given, plain, whole["last"]),
                "that, and the best test epoch": averages(*given, plain, whole["best"]),
                "crops, in training mode": averages(*given, cropped, on_crops["ours"]),
                "the method's own faults": averages(*given, plain, whole["ours"], official=True),
                "all": averages(*given, cropped, on_crops["best"], anew=True, official=True),
            },
        )


def main() -> None:
    keep_freed_memory()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", nargs="?", default="cifar100-cpu")
    parser.add_argument("--data", default="")
    parser.add_argument("--out", type=Path, default=Path("runs/fidelity"))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    config = load_config(
        options.config, {"data.path": options.data} | parse_assignments(options.set)
    )
    dataset, workspace = load_dataset(config.data), Workspace(options.out)
    for name, found in habits(
        config, features_of(dataset, config, ready_encoder(config), workspace)
    ):
        print(f"{name}: {(ours := found.pop('ours')).mean():.1f}")
        for habit, theirs in found.items():
            error = np.std(theirs - ours, ddof=1) / np.sqrt(len(ours))
            print(f"  {habit}: {np.mean(theirs - ours):+.1f} ± {error:.1f}", flush=True)


if __name__ == "__main__":
    main()
