"""Reading `results.json`, and means and spreads over its seeds.

Its accuracies are percentages, and what is undefined is `null`. These are the keys for a run:

- `format`: 1.
- `config`: every setting.
- `runs`: for each method and seed: `method`, `seed`, `average_accuracy`, `forgetting`,
  `calibration_error`, and `sessions`, a list of `total`, `coarse`, `fine`, `now`,
  `calibration_error` and `fine_classes` (taught so far).
- `runs`, where they apply: `diverged_in` (a session), `new_weight_norms` and `drift` (by session),
  `descent_steps` (tried, and lowering the loss) and `stability_decay` (over the coarse columns, and
  over all).
- `supplementary_runs`: the same for the combinations that `all` adds for the claims.
- `claims`: for each of the paper's claims, `held` and the `finding`.
- `methods`, `skipped`: each method's `factors`, `steps`, `tuning_steps` and whether it
  `keeps_features`; why any was left out.
- `methods`, for an ablation or a masked layer: `variant_of` and `variant`, such as `"knowe"` and
  `"no-norm"`.
- `column_norms`: for each method, the norms after sessions 1, 2 and the last, in the order taught.
- `summary`: for each method, the measures of `runs` as `mean` and sample `std` over seeds, and
  the `drop` in total accuracy from session 0 to the last.
- `classes`: `coarse` and `fine` names, and the `parents` of the fine classes.
- `confusions`: for each method and session, parallel lists `truth`, `predicted` and `count`, summed
  over seeds. Coarse classes are numbered first, then fine ones.
- `embeddings`: for each set of features, its `methods`, `one_shot_all_way` and `recall_at_1`.
- `encoders`: for each encoder's folder, its `methods` and training `curves`.
- `data`, `devices`, `software`: sizes and hashes of the data, and what it ran on.
"""

import re
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from knowe_jax.errors import DamagedError, InputError
from knowe_jax.storage.files import Json, read_json
from knowe_jax.storage.paths import Location

FORMAT = 1
RESULTS_FILE = "results.json"
REPORT_FILE = "report.html"
COMPARISON_FOLDER = "comparison"
FLOOR = "coarse-only"

Measure = Literal["total", "coarse", "fine", "now"]
MEASURES: tuple[Measure, ...] = ("total", "coarse", "fine", "now")

Spread = dict[str, float | None]


class SessionSummary(TypedDict):
    fine_classes: int
    total: Spread
    coarse: Spread
    fine: Spread
    now: Spread


class MethodSummary(TypedDict):
    seeds: int
    average_accuracy: Spread
    drop: Spread
    forgetting: Spread
    calibration_error: Spread
    sessions: list[SessionSummary]


class HeadSummary(TypedDict):
    seeds: int
    final_accuracy: Spread
    mean_accuracy: Spread
    curve: list[Spread]
    few_samples: dict[str, Spread]
    diagnostics: dict[str, Spread]


RunSummary = dict[str, MethodSummary]
StudySummary = dict[str, HeadSummary]


def load_results(folder: Location) -> Json:
    path = folder / RESULTS_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} has no {RESULTS_FILE}. Name the --out folder of a finished run."
        )
    results = read_json(path, FORMAT)
    try:
        summary = (summarise_study if is_study(results) else summarise)(results["runs"])
        valid = summary and isinstance(results["config"], dict)
    except (KeyError, TypeError, ValueError):
        valid = False
    if not valid:
        raise DamagedError(f"{path} does not hold the results of `knowe run` or `knowe study`.")
    _add_variants(results.get("methods", {}))
    return results


def _add_variants(methods: Json) -> None:
    """Migrate results from before `variant_of`, where only a method's name says so."""
    for name, facts in methods.items():
        if found := re.fullmatch(r"(knowe)-([a-z-]+)|([a-z-]+)\+(\w+-mask)", name):
            variant_of, variant = filter(None, found.groups())
            methods[name] = {"variant_of": variant_of, "variant": variant} | facts


def encoder_folder_of_run(folder: Location) -> Location | None:
    """Return where a finished run keeps its encoder, if any; `None` if `folder` holds no run."""
    if not (folder / RESULTS_FILE).is_file():
        return None
    listed = load_results(folder).get("encoders", {})
    # The floor has the config's own recipe; an ablation may have another.
    return folder / min(listed, key=lambda place: FLOOR not in listed[place]["methods"], default="")


def is_study(results: Json) -> bool:
    return results.get("kind") == "study"


def base_classes(results: Json) -> int:
    """Return how many classes session 0 taught by their own labels; 0 if it taught coarse ones."""
    return int(results["config"].get("sessions", {}).get("base_classes", 0))


def rounded(values: np.ndarray | Sequence[Any], digits: int = 5) -> list[Any]:
    """Return an array as nested lists of so many significant digits, with `None` for NaN."""
    if np.ndim(values) > 1:
        return [rounded(row, digits) for row in values]
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in values]


def spread(values: Iterable[float | None]) -> Spread:
    """Return the mean and the sample standard deviation, each `None` where it is undefined."""
    known = [value for value in values if value is not None]
    return {
        "mean": statistics.fmean(known) if known else None,
        "std": statistics.stdev(known) if len(known) > 1 else None,
    }


def summarise(runs: list[Json]) -> RunSummary:
    """Return, for each method, its runs' entries as means and spreads."""
    summary: RunSummary = {}
    for method in dict.fromkeys(run["method"] for run in runs):
        own = [run for run in runs if run["method"] == method]
        summary[method] = {
            "seeds": len(own),
            "average_accuracy": spread(run["average_accuracy"] for run in own),
            "drop": spread(x["sessions"][0]["total"] - x["sessions"][-1]["total"] for x in own),
            "forgetting": spread(run["forgetting"] for run in own),
            "calibration_error": spread(run.get("calibration_error") for run in own),
            "sessions": list(map(_session, zip(*(run["sessions"] for run in own), strict=True))),
        }
    return summary


def summarise_study(runs: list[Json]) -> StudySummary:
    """Return, for each head, its task orders' entries as means and spreads."""
    summary: StudySummary = {}
    for head in dict.fromkeys(run["head"] for run in runs):
        own = [run for run in runs if run["head"] == head]
        summary[head] = {
            "seeds": len(own),
            "final_accuracy": spread(run["final_accuracy"] for run in own),
            "mean_accuracy": spread(statistics.fmean(run["curve"]) for run in own),
            "curve": [spread(epoch) for epoch in zip(*(run["curve"] for run in own), strict=True)],
            "few_samples": _spreads([run.get("few_samples", {}) for run in own]),
            "diagnostics": _spreads([run.get("diagnostics", {}) for run in own]),
        }
    return summary


def _session(entries: tuple[Json, ...]) -> SessionSummary:
    total, coarse, fine, now = (spread(entry[name] for entry in entries) for name in MEASURES)
    taught = entries[0]["fine_classes"]
    return {"fine_classes": taught, "total": total, "coarse": coarse, "fine": fine, "now": now}


def _spreads(tables: list[Json]) -> dict[str, Spread]:
    return {name: spread(table[name] for table in tables) for name in tables[0]}
