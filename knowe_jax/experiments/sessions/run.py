"""The paper's benchmark: a base session on coarse labels, then few-shot fine sessions."""

import dataclasses
import os
from typing import NamedTuple

import jax
import numpy as np

from knowe_jax import __version__
from knowe_jax.config.schema import Config
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Inputs
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.errors import InputError
from knowe_jax.experiments.features import Features, features_of, ready_encoder, will_pretrain
from knowe_jax.experiments.sessions.augmented import check_augmenting, with_augmented
from knowe_jax.experiments.sessions.embedding_quality import embedding_quality
from knowe_jax.experiments.sessions.episodes import Episode, sample_episode, with_base_classes
from knowe_jax.experiments.sessions.loop import (
    answer_base_session,
    learn_base_session,
    run_sessions,
)
from knowe_jax.experiments.sessions.plan import RunPlan, make_plan, requested_methods
from knowe_jax.experiments.sessions.probes import Readings
from knowe_jax.experiments.sessions.scoring import (
    Answers,
    answers_by_session,
    confusions,
    score_run,
)
from knowe_jax.experiments.workspace import Workspace, provenance
from knowe_jax.methods.finetune import FineTune
from knowe_jax.methods.method import Method
from knowe_jax.report.results import rounded, summarise
from knowe_jax.report.sessions.claims import judge_claims
from knowe_jax.runtime import determinism, hosts
from knowe_jax.runtime.devices import warn_if_long
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.storage.files import Json, digest
from knowe_jax.storage.paths import user_location

_PER_HOST = ("data.path", "data.mapping", "sessions.lists", "decoding_processes")


class SeedRun(NamedTuple):
    seed: int
    episode: Episode
    answers: list[Answers]
    readings: Readings


def run(config: Config, out: str | os.PathLike[str]) -> Json:
    """Run `config`, resuming whatever `out` holds, and write `results.json` and `report.html`.

    `out` is a folder, or an address such as `gs://bucket/run`. Progress goes to the logger
    `knowe_jax`. For example: `run(load_config("example", {"sessions.shots": 1}), "runs/one-shot")`.

    Returns:
        The content of `results.json`. Under `jax.distributed` every host makes this call, and all
        but the first get an empty dictionary.
    """
    with hosts.together():
        return _run(config, Workspace(user_location(out)))


def _run(config: Config, workspace: Workspace) -> Json:
    config = config.updated(config.flat())  # A config built in Python has not been checked yet.
    settings = {name: value for name, value in config.flat().items() if name not in _PER_HOST}
    hosts.require_same(settings | {"version": __version__, "devices": jax.local_device_count()})
    if config.deterministic:
        determinism.require()
    requested = requested_methods(config)
    ready = ready_encoder(config)
    dataset = load_dataset(config.data)
    if config.sessions.base_classes:
        dataset = with_base_classes(dataset, config.sessions.base_classes)
    if not dataset.has_parents:
        raise InputError(
            f"{config.data.path or config.data.source} lacks parent, the coarse class of each fine "
            "one. Add that array to embeddings, or use `knowe study`, which needs no hierarchy."
        )
    episodes = {seed: sample_episode(dataset, config.sessions, seed) for seed in config.seeds}
    check_augmenting(config.sessions, dataset.has_images)
    pretrains = will_pretrain(config, dataset, ready)
    plan = make_plan(config, requested, dataset.has_images, pretrains)
    config = dataclasses.replace(config, methods=plan.reported, seeds=tuple(episodes))

    data = dataset.describe()
    hosts.require_same(data | {"encoder": ready and ready.fingerprint})
    with workspace.opened(config.flat() | data):
        features = {
            recipe: features_of(
                dataset, dataclasses.replace(config, pretrain=recipe), ready, workspace
            )
            for recipe in dict.fromkeys(method.recipe for method in plan.methods.values())
        }
        if not hosts.is_primary():  # The sessions are too small to be worth dividing.
            return {}
        by_recipe = {recipe: with_augmented(x, config) for recipe, x in features.items() if x}
        sources = {name: by_recipe[method.recipe] for name, method in plan.methods.items()}
        runs = {
            name: _run_method(name, method, sources[name], episodes, config, workspace)
            for name, method in plan.methods.items()
        }
        log.info("Scoring the sessions and writing the report.")
        results = _results(config, dataset, plan, runs, sources, workspace) | {"data": data}
        workspace.publish(results)
    return results


def _run_method(
    name: str,
    method: Method,
    source: Features,
    episodes: dict[int, Episode],
    config: Config,
    workspace: Workspace,
) -> list[SeedRun]:
    """Run each seed's sessions. All seeds share the base session."""
    dataset, head, base_head = source.dataset, method.head, method.head.base_head()
    coarse = source.trained_on(source.base)
    base = coarse.describe() | {"head": repr(base_head), "base_seed": config.base_seed}
    base |= {"source": method.source} if method.source else {}
    folder = workspace.stage("coarse-heads", "head", base)
    log.info("%s: session 0, %d coarse classes.", name, len(dataset.taxonomy.coarse))
    hosts.raise_if_another_failed()
    state = learn_base_session(base_head, coarse, config.base_seed, folder)
    base_predictions = answer_base_session(head, state, dataset)

    sessions = config.sessions.changed()
    if config.sessions.lists:  # They count by their content, which is the same for every seed.
        sessions["lists"] = digest(*(x.support for x in episodes[config.seeds[0]].sessions))[:16]
    depends_on = base | {"learner": repr(method.learner), "sessions": sessions}
    folder = workspace.stage("sessions", name, depends_on)
    if isinstance(method.learner, FineTune) and source.encoder is not None:
        images = sum(s.support.size for episode in episodes.values() for s in episode.sessions)
        passes = 3 * method.learner.head.fine_descent.epochs  # A backward pass counts as two.
        advice = "Lower tuning.steps, or name only methods that freeze the encoder."
        warn_if_long(f"Tuning for {name}", passes * images * source.encoder.flops, advice)

    runs, total = [], sum(len(episode.sessions) for episode in episodes.values())
    with Progress(f"{name}: fine sessions", total, "sessions", warms_up=True) as progress:
        for seed, episode in episodes.items():
            own = folder / f"seed-{seed}"
            outcome = run_sessions(method, source, state, episode, seed, own, progress.advance)
            answers = answers_by_session(dataset, episode, base_predictions, outcome.guesses)
            runs.append(SeedRun(seed, episode, list(answers), outcome.readings))
    return runs


def _results(
    config: Config,
    dataset: Dataset[Inputs],
    plan: RunPlan,
    runs: dict[str, list[SeedRun]],
    sources: dict[str, Features],
    workspace: Workspace,
) -> Json:
    coarse = len(dataset.taxonomy.coarse)

    def entries(names: tuple[str, ...]) -> list[Json]:
        return [
            {"method": name, "seed": run.seed}
            | score_run(dataset, run.answers)
            | run.readings.summary(run.episode, coarse)
            for name in names
            for run in runs[name]
        ]

    encoders, embeddings = {}, []
    for folder, source in {x.encoder_folder: x for x in sources.values()}.items():
        users = {"methods": [x for x in plan.reported if sources[x].encoder_folder == folder]}
        embeddings.append(users | embedding_quality(source.dataset))
        if folder is not None:
            encoders[workspace.place_of(folder)] = users | {"curves": source.curves}
    scored = entries(plan.reported)
    norms = {name: _column_norms(runs[name], coarse) for name in plan.reported}
    results = provenance(config) | {
        "summary": summarise(scored),
        "runs": scored,
        "supplementary_runs": entries(plan.supplementary),
        "methods": {name: method.facts() for name, method in plan.methods.items()},
        "skipped": plan.skipped,
        "classes": dataclasses.asdict(dataset.taxonomy),
        "embeddings": embeddings,
        "encoders": encoders,
        "column_norms": {name: own for name, own in norms.items() if own},
        "confusions": {x: confusions([run.answers for run in runs[x]]) for x in plan.reported},
    }
    return results | {"claims": [claim.entry() for claim in judge_claims(results)]}


def _column_norms(runs: list[SeedRun], coarse: int) -> dict[str, list[float | None]]:
    """Return the mean over seeds after the first two sessions and the last, if there are any."""
    last = len(runs[0].episode.sessions)
    norms = {
        str(session): np.mean(
            [run.readings.norms_as_taught(run.episode, coarse, session) for run in runs], axis=0
        )
        for session in sorted({min(1, last), min(2, last), last})
    }
    return {session: rounded(row) for session, row in norms.items() if np.isfinite(row).all()}
