"""The paper's benchmark: a base session on coarse labels, then few-shot fine sessions."""

import dataclasses
import os
from typing import Any

import jax

from knowe_jax import __version__
from knowe_jax.config import Config
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.episodes import check_class_sizes, sample_episode
from knowe_jax.data.sources import load_dataset
from knowe_jax.devices import describe_devices
from knowe_jax.experiments.embedding_quality import embedding_quality
from knowe_jax.experiments.features import Features, check_pretraining, features_of, ready_encoder
from knowe_jax.experiments.scoring import Answers, answers_by_session, confusions, score_run
from knowe_jax.experiments.sessions import learn_base_session, predict, run_sessions
from knowe_jax.experiments.workspace import Workspace
from knowe_jax.heads.head import Head
from knowe_jax.methods.catalogue import build_method, method_names
from knowe_jax.paths import user_path
from knowe_jax.progress import Progress, log
from knowe_jax.report.page import write_report
from knowe_jax.report.results import FORMAT, summarise
from knowe_jax.storage import digest, locked


def run(config: Config, out: str | os.PathLike[str]) -> dict[str, Any]:
    """Run `config`, resuming whatever `out` holds, and write `results.json` and `report.html`.

    Returns:
        The content of `results.json`.
    """
    config = config.updated(config.flat())  # A config built in Python has not been checked yet.
    config = dataclasses.replace(
        config, methods=method_names(config.methods), seeds=tuple(dict.fromkeys(config.seeds))
    )
    methods = {name: build_method(name, config) for name in config.methods}
    ready = ready_encoder(config)
    dataset = load_dataset(config.data)
    check_class_sizes(dataset, config.sessions)
    if dataset.has_images and ready is None:
        check_pretraining(config, dataset)

    workspace = Workspace(user_path(out))
    with locked(workspace.folder, wait=False):
        data = _describe(dataset)
        workspace.announce_changes(config.flat() | data)
        features = {
            recipe: features_of(
                dataset, dataclasses.replace(config, pretrain=recipe), ready, workspace
            )
            for recipe in dict.fromkeys(method.recipe for method in methods.values())
        }
        answers = {
            name: _run_method(name, method.head, features[method.recipe].dataset, config, workspace)
            for name, method in methods.items()
        }
        sources = {name: features[method.recipe] for name, method in methods.items()}
        results = _results(config, dataset, answers, sources, workspace) | {"data": data}
        workspace.publish(results)
        write_report(results, workspace.folder)
    return results


def _describe(dataset: Dataset) -> dict[str, str]:
    return {
        "training data": f"{len(dataset.train.labels)} rows, {dataset.train.fingerprint}",
        "test data": f"{len(dataset.test.labels)} rows, {dataset.test.fingerprint}",
        "hierarchy": digest(dataset.taxonomy.parents)[:16],
    }


def _run_method(
    name: str, head: Head, dataset: Dataset, config: Config, workspace: Workspace
) -> list[list[Answers]]:
    """Return the answers of each seed in each session. All seeds share the base session."""
    taxonomy, base_head = dataset.taxonomy, head.base_head()
    base = _describe(dataset) | {"head": repr(base_head), "base_seed": config.base_seed}
    folder = workspace.stage("coarse-heads", "head", base)
    log.info("%s: session 0, %d coarse classes.", name, len(taxonomy.coarse))
    state = learn_base_session(base_head, dataset, config.base_seed, folder)
    base_predictions = predict(head, state, dataset.test.inputs, len(taxonomy.coarse))

    runs = []
    with Progress(f"{name}: fine sessions", len(config.seeds), "seeds") as progress:
        for seed in config.seeds:
            episode = sample_episode(dataset, config.sessions, seed)
            depends_on = base | {"head": repr(head), "sessions": config.sessions.changed()}
            folder = workspace.stage("sessions", name, depends_on) / f"seed-{seed}"
            predictions = run_sessions(head, state, dataset, episode, seed, folder)
            runs.append(list(answers_by_session(dataset, episode, base_predictions, predictions)))
            progress.advance()
    return runs


def _results(
    config: Config,
    dataset: Dataset,
    answers: dict[str, list[list[Answers]]],
    sources: dict[str, Features],
    workspace: Workspace,
) -> dict[str, Any]:
    runs = [
        {"method": name, "seed": seed, **score_run(dataset, sessions)}
        for name in answers
        for seed, sessions in zip(config.seeds, answers[name], strict=True)
    ]
    encoders, embeddings = {}, []
    for folder, source in {x.encoder_folder: x for x in sources.values()}.items():
        users = {"methods": [name for name in sources if sources[name].encoder_folder == folder]}
        embeddings.append(users | embedding_quality(source.dataset))
        if folder is not None:
            place = folder.relative_to(workspace.folder).as_posix()
            encoders[place] = users | {"curves": source.curves}
    return {
        "format": FORMAT,
        "config": dataclasses.asdict(config),
        "summary": summarise(runs),
        "runs": runs,
        "software": {"knowe_jax": __version__, "jax": jax.__version__},
        "devices": describe_devices(),
        "classes": dataclasses.asdict(dataset.taxonomy),
        "embeddings": embeddings,
        "encoders": encoders,
        "confusions": {name: confusions(answers[name]) for name in answers},
    }
