"""The output-layer study: which last layer learns best on a frozen encoder as the data drifts."""

import contextlib
import dataclasses
import functools
import os
import threading
from typing import Any

import numpy as np

from knowe_jax import hosts
from knowe_jax.config import Config
from knowe_jax.data.dataset import Split
from knowe_jax.data.scenarios import Scenario, make_scenario
from knowe_jax.data.sources import load_dataset
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.experiments.diagnostics import diagnose, first_tasks, projection_drift, shown_classes
from knowe_jax.experiments.features import Features, check_pretraining, features_of, ready_encoder
from knowe_jax.experiments.probes import rounded
from knowe_jax.experiments.task_orders import Classroom
from knowe_jax.experiments.workspace import Workspace, provenance
from knowe_jax.methods.for_study import study_methods
from knowe_jax.methods.method import Method
from knowe_jax.parallel import map_ahead
from knowe_jax.paths import user_path
from knowe_jax.progress import Progress, log
from knowe_jax.report.results import summarise_study
from knowe_jax.storage import digest, load_if_sound, read_json, save_arrays, write_json

FORMAT = 1

Arrays = dict[str, np.ndarray]


def study(config: Config, out: str | os.PathLike[str]) -> dict[str, Any]:
    """Run the study of `config`, resuming whatever `out` holds, and write its results and report.

    Returns:
        The content of `results.json`.
    """
    if hosts.count() > 1:
        raise InputError("A study runs on one host.")
    config = config.updated(config.flat())
    methods, ready = study_methods(config), ready_encoder(config)
    seeds = tuple(dict.fromkeys(config.seeds))
    config = dataclasses.replace(config, heads=tuple(methods), seeds=seeds)
    dataset = load_dataset(config.data)
    scenario = make_scenario(dataset, config.study)
    if dataset.has_images and ready is None:
        check_pretraining(config, dataset)

    workspace = Workspace(user_path(out))
    with workspace.opened(config.flat() | dataset.describe()):
        work = _Study(config, scenario, features_of(dataset, config, ready, workspace), workspace)
        log.info("%d heads, %d orders of %d tasks.", len(methods), len(seeds), scenario.task_count)
        outcomes = {}
        with Progress("Studying", len(methods), "heads") as progress, contextlib.ExitStack() as end:
            end.callback(work.stop.set)
            # While one head compiles or gathers its lessons, the other computes.
            done = map_ahead(work.run_head, methods.items(), ahead=1, threads=2)
            for name, outcome in zip(methods, done, strict=True):
                outcomes[name] = outcome
                progress.advance(note=name)
        results = work.results(methods, outcomes) | {"data": dataset.describe()}
        workspace.publish(results)
    return results


@dataclasses.dataclass(frozen=True, eq=False)
class _Study:
    config: Config
    scenario: Scenario
    source: Features
    workspace: Workspace
    stop: threading.Event = dataclasses.field(default_factory=threading.Event)

    def run_head(self, named: tuple[str, Method]) -> list[Arrays]:
        """Return each order's arrays. Each is saved when it is known, and never computed again."""
        (name, method), seeds, scenario = named, self.config.seeds, self.scenario
        own = {"head": repr(method.head), "source": method.source}
        folder = self.workspace.stage("heads", name, self._depends_on | own)
        found = {seed: load_if_sound(folder / f"seed-{seed}.safetensors", FORMAT) for seed in seeds}
        missing = [seed for seed in seeds if not found[seed]]
        orders = [scenario.tasks(seed) for seed in missing]
        few = [self._few_samples(method, size, missing) for size in self._sample_sizes]
        taught = self._classroom.teach(method.head, orders, missing)
        for i, (seed, tasks, (correct, params)) in enumerate(
            zip(missing, orders, taught, strict=True)
        ):
            found[seed] = {"correct": correct, "few_samples": np.array([x[i] for x in few], int)}
            if params:
                found[seed] |= diagnose(params, scenario, tasks, self._classroom.test)
            save_arrays(folder / f"seed-{seed}.safetensors", found[seed], {"format": FORMAT})
        return list(found.values())

    def results(self, methods: dict[str, Method], outcomes: dict[str, list[Arrays]]) -> Any:
        config, scenario, folder = self.config, self.scenario, self.source.encoder_folder
        runs = [
            {"head": name, "seed": seed} | self._entry(arrays)
            for name, own in outcomes.items()
            for seed, arrays in zip(config.seeds, own, strict=True)
        ]
        tasks = scenario.tasks(config.seeds[0])
        shown = shown_classes(scenario, tasks)
        encoders = {}
        if folder is not None:
            place = folder.relative_to(self.workspace.folder).as_posix()
            encoders[place] = {"methods": list(methods), "curves": self.source.curves}
        return provenance(config) | {
            "kind": "study",
            "scenario": {
                "kind": scenario.kind,
                "tasks": scenario.task_count,
                "classes": len(scenario.classes),
            },
            "summary": summarise_study(runs),
            "runs": runs,
            "methods": {
                name: {"keeps_features": x.head.keeps_features} for name, x in methods.items()
            },
            "diagnostics": {
                "classes": [scenario.classes[label] for label in shown],
                "first_tasks": (1 + first_tasks(scenario, tasks)[shown]).tolist(),
                "heads": {
                    name: _pictured(own[0]) for name, own in outcomes.items() if "norms" in own[0]
                },
            },
            "drift": self._drift(),
            "encoders": encoders,
        }

    def _entry(self, arrays: Arrays) -> dict[str, Any]:
        shape, queries = (self.scenario.task_count, self.config.study.epochs), self._classroom.test
        curve, few = (100 * arrays[x] / len(queries.labels) for x in ("correct", "few_samples"))
        if curve.shape != shape:  # A head without epochs is the same all through its task.
            curve = np.broadcast_to(curve[:, -1:], shape)
        entry: dict[str, Any] = {
            "final_accuracy": float(curve[-1, -1]),
            "curve": curve.ravel().tolist(),
            "few_samples": dict(zip(map(str, self._sample_sizes), few.tolist(), strict=True)),
        }
        if "norms" in arrays:
            entry["diagnostics"] = _condensed(arrays, self.scenario.kind != "lifelong")
        return entry

    def _few_samples(self, method: Method, size: int, seeds: list[int]) -> list[int]:
        """Return how many test images are right after one task of `size` random rows."""
        count = len(self.scenario.train_labels)
        orders = [[np.random.default_rng([seed, 1]).permutation(count)[:size]] for seed in seeds]
        return [x.correct[-1, -1] for x in self._small_classroom.teach(method.head, orders, seeds)]

    def _drift(self) -> dict[str, Any] | None:
        config, encoder, images = self.config, self.source.encoder, self.source.images
        if not (encoder and images and config.study.drift_images and self.scenario.task_count > 1):
            return None
        sections = {x: getattr(config, x).changed() for x in ("study", "head", "tuning")}
        depends_on = self._depends_on | sections | {"seed": config.seeds[0]}
        path = self.workspace.stage("drift", "finetune", depends_on) / "drift.json"
        try:
            return read_json(path, FORMAT)["drift"]
        except (FileNotFoundError, DamagedError):
            drift = projection_drift(encoder, images, self.scenario, config, config.seeds[0])
        write_json(path, {"format": FORMAT, "drift": drift})
        return drift

    @functools.cached_property
    def _depends_on(self) -> dict[str, Any]:
        scenario = self.scenario
        return self.source.dataset.describe() | {
            "scenario": f"{scenario.task_count} {scenario.kind} tasks",
            "labels": digest(scenario.train_labels, scenario.variants)[:16],
            "samples": self._sample_sizes,
        }

    @property
    def _sample_sizes(self) -> list[int]:
        available = len(self.scenario.train_labels)
        return sorted({size for size in self.config.study.samples if 0 < size <= available})

    @functools.cached_property
    def _classroom(self) -> Classroom:
        dataset, scenario = self.source.dataset, self.scenario
        train = Split(dataset.train.inputs, scenario.train_labels)
        test = Split(dataset.test.inputs, scenario.test_labels)
        rows = self._whole_batches(scenario.most_rows)
        return Classroom(train, test, len(scenario.classes), rows, self.stop)

    @functools.cached_property
    def _small_classroom(self) -> Classroom:
        rows = self._whole_batches(self._sample_sizes[-1])
        return dataclasses.replace(self._classroom, rows=rows)

    def _whole_batches(self, rows: int) -> int:
        return rows + -rows % self.config.study.batch_size


def _pictured(arrays: Arrays) -> dict[str, Any]:
    names = ("norms", "biases", "changes", "column_angles", "feature_angles")
    digits = {name: 3 if name.endswith("angles") else 4 for name in names}
    return {name: rounded(arrays[name], digits[name]) for name in names if name in arrays}


def _condensed(arrays: Arrays, arrive_in_turn: bool) -> dict[str, float | None]:
    """Reduce the arrays of `diagnose`, which are in the order of arrival, to single figures."""
    angles, fifth = arrays["feature_angles"], max(1, len(arrays["norms"]) // 5)
    others, tested = ~np.eye(len(angles), dtype=bool), np.isfinite(angles[:, 0])
    margins = np.where(others, angles, np.inf).min(1) - angles.diagonal()
    ordered, blank = arrays if arrive_in_turn else {}, np.full(1, np.nan)
    norms, biases = ordered.get("norms", blank), ordered.get("biases", blank)
    figures = {
        "norm_ratio": norms[-fifth:].mean() / norms[:fifth].mean(),
        "bias_gap": biases[-fifth:].mean() - biases[:fifth].mean(),
        "stray_change": arrays["stray_change"],
        "column_angle": arrays["column_angles"][others].mean(),
        "angle_margin": margins[tested].mean() if tested.any() else np.nan,
    }
    return dict(zip(figures, rounded(list(figures.values())), strict=True))
