"""The output-layer study: which last layer learns best on a frozen encoder as the data drifts."""

import contextlib
import dataclasses
import functools
import os
import threading

import numpy as np

from knowe_jax.config.schema import Config
from knowe_jax.data.dataset import Split
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.experiments.features import Features, features_of, ready_encoder, will_pretrain
from knowe_jax.experiments.study.diagnostics import (
    diagnose,
    first_tasks,
    projection_drift,
    shown_classes,
)
from knowe_jax.experiments.study.plan import study_methods
from knowe_jax.experiments.study.scenarios import Scenario, make_scenario
from knowe_jax.experiments.study.task_orders import TaskRunner
from knowe_jax.experiments.workspace import Workspace, provenance
from knowe_jax.methods.method import Method
from knowe_jax.report.results import rounded, summarise_study
from knowe_jax.runtime import determinism, hosts
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.storage.arrays import Arrays, load_if_sound, save_arrays
from knowe_jax.storage.files import Json, digest, read_json, write_json
from knowe_jax.storage.paths import user_location

FORMAT = 1


def study(config: Config, out: str | os.PathLike[str]) -> Json:
    """Run the output-layer study of `config`, resuming any earlier work, and write its report.

    Args:
        config: from `load_config(..., study=True)`.
        out: a folder, or an address such as `gs://bucket/study`.

    The result is the content of `results.json`:

    - `format` and `kind` are 1 and `"study"`.
    - `runs` has, for each `head` and `seed`, the `final_accuracy`, the `curve` by epoch,
      `few_samples` by size and, for a head trained by gradients, `diagnostics`.
    - `summary` has each head's measures as `mean` and `std` over task orders, and its
      `mean_accuracy` over epochs.
    - `diagnostics` has, for the first order, column norms, biases, changes by task, and angles
      between columns and between features and columns.
    - `drift` has, after each task, the `angles` by which earlier classes' features have turned
      under `finetune`. It needs images.
    - `methods` lists the heads. A masked layer has `variant_of` and `variant`, such as `"linear"`
      and `"single-mask"`.
    - `scenario`, `config`, `data`, `encoders`, `devices` and `software` say what was run, on what.
    """
    if hosts.count() > 1:
        raise InputError("A study runs on one host.")
    workspace = Workspace(user_location(out))
    config = config.updated(config.flat())
    if config.deterministic:
        determinism.require()
    methods, ready = study_methods(config), ready_encoder(config)
    seeds = tuple(dict.fromkeys(config.seeds))
    config = dataclasses.replace(config, heads=tuple(methods), seeds=seeds)
    dataset = load_dataset(config.data)
    scenario = make_scenario(dataset, config.study)
    will_pretrain(config, dataset, ready)

    with workspace.opened(config.flat() | dataset.describe()):
        source = features_of(dataset, config, ready, workspace)
        assert source is not None
        work = _Study(config, scenario, source, workspace)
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
        taught = self._runner.teach(method.head, orders, missing)
        for i, (seed, tasks, (correct, params)) in enumerate(
            zip(missing, orders, taught, strict=True)
        ):
            found[seed] = {"correct": correct, "few_samples": np.array([x[i] for x in few], int)}
            if params:
                found[seed] |= diagnose(params, scenario, tasks, self._runner.test)
            save_arrays(folder / f"seed-{seed}.safetensors", found[seed], {"format": FORMAT})
        return list(found.values())

    def results(self, methods: dict[str, Method], outcomes: dict[str, list[Arrays]]) -> Json:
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
            place = self.workspace.place_of(folder)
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
            "methods": {name: x.basic_facts() for name, x in methods.items()},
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

    def _entry(self, arrays: Arrays) -> Json:
        shape, queries = (self.scenario.task_count, self.config.study.epochs), self._runner.test
        curve, few = (100 * arrays[x] / len(queries.labels) for x in ("correct", "few_samples"))
        if curve.shape != shape:  # A head without epochs is the same all through its task.
            curve = np.broadcast_to(curve[:, -1:], shape)
        entry: Json = {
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
        return [
            x.correct[-1, -1] for x in self._few_sample_runner.teach(method.head, orders, seeds)
        ]

    def _drift(self) -> Json | None:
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
    def _depends_on(self) -> Json:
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
    def _runner(self) -> TaskRunner:
        dataset, scenario = self.source.dataset, self.scenario
        train = Split(dataset.train.inputs, scenario.train_labels)
        test = Split(dataset.test.inputs, scenario.test_labels)
        rows = self._whole_batches(scenario.most_rows)
        return TaskRunner(train, test, len(scenario.classes), rows, self.stop)

    @functools.cached_property
    def _few_sample_runner(self) -> TaskRunner:
        rows = self._whole_batches(self._sample_sizes[-1])
        return dataclasses.replace(self._runner, rows=rows)

    def _whole_batches(self, rows: int) -> int:
        return rows + -rows % self.config.study.batch_size


def _pictured(arrays: Arrays) -> Json:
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
