"""Show what each part of `parent-first` is worth, and what `caution` trades.

    python benchmarks/ablation.py CONFIG --data PATH --out DIR

It reuses the features that `knowe run` cached in DIR, and prints a line of JSON for each variant.
"""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.special import log_softmax

from knowe_jax import load_config
from knowe_jax.config.schema import Config
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.experiments.features import Features, features_of, ready_encoder
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.experiments.sessions.loop import learn_base_session, predict, run_sessions
from knowe_jax.experiments.sessions.scoring import answers_by_session, score_run
from knowe_jax.experiments.workspace import Workspace
from knowe_jax.heads.coarse_only import CoarseOnly
from knowe_jax.heads.head import Head
from knowe_jax.heads.parent_first.head import ParentFirst
from knowe_jax.methods.catalogue import build_method
from knowe_jax.methods.method import frozen
from knowe_jax.numerics import MASKED, host_unit

CHANGES = {
    "linear parent classifier": {"subclusters": 0},
    "no whitening": {"whiten": False},
    "no sharpening": {"axes": 0},
    "no neighbourhoods": {"neighbourhoods": 0},
    "no estimate of the untaught": {"estimate_untaught": False},
    "no feedback": {"feedback": False},
    "caution -2": {"caution": -2},
    "caution +2": {"caution": 2},
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class CosineParents:
    """Stands in for a `ParentClassifier` with Knowe's coarse columns."""

    unwhitening: Any
    weights: Any
    bias: Any

    def logits(self, whitened: jax.Array) -> jax.Array:
        return whitened @ self.unwhitening @ self.weights + self.bias


def knowes_parents(knowe_state: Any, state: Any, dataset: Dataset) -> CosineParents:
    """Knowe's coarse head, with a temperature fitted on the training features."""
    columns, known = np.asarray(knowe_state.params["weights"]), np.asarray(knowe_state.known)
    weights, bias = host_unit(columns.T).T, np.where(known, 0, MASKED).astype(np.float32)
    cosines = host_unit(dataset.train.inputs.rows) @ weights
    truth = np.arange(len(cosines)), dataset.taxonomy.coarse_labels(dataset.train.labels)
    scale = max(
        np.geomspace(1, 100, 30), key=lambda s: log_softmax(s * cosines + bias, 1)[truth].mean()
    )
    return CosineParents(np.linalg.inv(state.whitening), np.float32(scale) * weights, bias)


def mean_scores(head: Head, base: Any, dataset: Dataset, config: Config) -> dict[str, float]:
    first, runs = predict(head, base, dataset.test.inputs.rows, len(dataset.taxonomy.coarse)), []
    for seed in range(5):
        episode = sample_episode(dataset, config.sessions, seed)
        later = run_sessions(frozen(config, head), Features(dataset), base, episode, seed).guesses
        run = score_run(dataset, list(answers_by_session(dataset, episode, first, later)))
        start, *_, end = (session["total"] for session in run["sessions"])
        fine = np.mean([session["fine"] for session in run["sessions"][1:]])
        runs.append([run["average_accuracy"], start, end, fine, run["calibration_error"]])
    names = ("average", "session 0", "last", "fine", "calibration")
    return dict(zip(names, np.mean(runs, axis=0).round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description="Ablate parent-first.")
    parser.add_argument("config")
    parser.add_argument("--data", default="")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    config = load_config(options.config, {"data.path": options.data})
    images, workspace = load_dataset(config.data), Workspace(options.out)
    dataset = features_of(images, config, ready_encoder(config), workspace).dataset
    bases: dict[Head, Any] = {}

    def base_of(head: Head) -> Any:
        if head.base_head() not in bases:
            bases[head.base_head()] = learn_base_session(head, dataset, 0)
        return bases[head.base_head()]

    def show(name: str, head: Head, base: Any = None) -> None:
        scores = mean_scores(head, base_of(head) if base is None else base, dataset, config)
        print(json.dumps({"variant": name} | scores), flush=True)

    knowe, ours = build_method("knowe", config).head, ParentFirst(config.parent_first)
    show("knowe", knowe)
    show("parent-first", ours)
    show("its parent classifier alone", CoarseOnly(ours))
    classifier = knowes_parents(base_of(knowe), base_of(ours), dataset)
    show(
        "Knowe's coarse head as the parent classifier",
        ours,
        replace(base_of(ours), classifier=classifier),
    )
    for name, change in CHANGES.items():
        show(name, ParentFirst(config.parent_first.updated(change)))


if __name__ == "__main__":
    main()
