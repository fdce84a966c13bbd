"""Time ten CIFAR-100 sessions from cached 640-wide features and a trained coarse head.

    python benchmarks/sessions.py

The time covers compilation, the scoring of 1,500 queries after each session and the checkpoints.
The features are random, with CIFAR-100's shapes: the work does not depend on their values.
"""

import json
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from knowe_jax import load_config
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.episodes import sample_episode
from knowe_jax.experiments.scoring import answers_by_session, score_run
from knowe_jax.experiments.sessions import learn_base_session, predict, run_sessions
from knowe_jax.methods.catalogue import build_method
from knowe_jax.taxonomy import Taxonomy


def random_features() -> Dataset:
    random, names = np.random.default_rng(0), tuple(map(str, range(100)))
    train, test = (
        Split(random.random((rows, 640), np.float32), np.arange(rows, dtype=np.int32) % 100)
        for rows in (50_000, 10_000)
    )
    return Dataset(Taxonomy(names[:20], names, tuple(i // 5 for i in range(100))), train, test)


def main() -> None:
    config, dataset = load_config("cifar100", {"coarse_head.epochs": 1}), random_features()
    head, seconds = build_method("knowe", config).head, []
    with tempfile.TemporaryDirectory() as folder:
        base = jax.device_get(learn_base_session(head, dataset, 0, Path(folder, "base")))
        first = predict(head, base, dataset.test.inputs, 20)
        jax.clear_caches()
        for seed in (0, 1):
            start = time.perf_counter()
            episode = sample_episode(dataset, config.sessions, seed)
            predictions = run_sessions(head, base, dataset, episode, seed, Path(folder, str(seed)))
            score_run(dataset, list(answers_by_session(dataset, episode, first, predictions)))
            seconds.append(round(time.perf_counter() - start, 2))
    print(
        json.dumps(
            {"sessions": len(episode.sessions), "seconds": seconds[0], "next_seed": seconds[1]}
        )
    )


if __name__ == "__main__":
    main()
