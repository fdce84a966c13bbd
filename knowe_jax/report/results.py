"""Reading `results.json`, and means and spreads over its seeds."""

import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from knowe_jax.errors import DamagedError, InputError
from knowe_jax.storage import read_json

FORMAT = 1
RESULTS_FILE = "results.json"
REPORT_FILE = "report.html"
COMPARISON_FOLDER = "comparison"
MEASURES = ("total", "coarse", "fine", "now")
FLOOR = "coarse-only"

Spread = dict[str, float | None]


def load_results(folder: Path) -> dict[str, Any]:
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
    return results


def is_study(results: dict[str, Any]) -> bool:
    return results.get("kind") == "study"


def spread(values: Iterable[float | None]) -> Spread:
    """Return the mean and the sample standard deviation, each `None` where it is undefined."""
    known = [value for value in values if value is not None]
    return {
        "mean": statistics.fmean(known) if known else None,
        "std": statistics.stdev(known) if len(known) > 1 else None,
    }


def summarise(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Return, for each method, its runs' entries as means and spreads."""
    summary = {}
    for method in dict.fromkeys(run["method"] for run in runs):
        own = [run for run in runs if run["method"] == method]
        summary[method] = {
            "seeds": len(own),
            "average_accuracy": spread(run["average_accuracy"] for run in own),
            "forgetting": spread(run["forgetting"] for run in own),
            "calibration_error": spread(run.get("calibration_error") for run in own),
            "sessions": [
                {"fine_classes": sessions[0]["fine_classes"]}
                | {name: spread(session[name] for session in sessions) for name in MEASURES}
                for sessions in zip(*(run["sessions"] for run in own), strict=True)
            ],
        }
    return summary


def summarise_study(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Return, for each head, its task orders' entries as means and spreads."""
    summary = {}
    for head in dict.fromkeys(run["head"] for run in runs):
        own = [run for run in runs if run["head"] == head]
        summary[head] = {
            "seeds": len(own),
            "final_accuracy": spread(run["final_accuracy"] for run in own),
            "mean_accuracy": spread(statistics.fmean(run["curve"]) for run in own),
            "curve": [spread(epoch) for epoch in zip(*(run["curve"] for run in own), strict=True)],
        } | {
            table: {name: spread(run[table][name] for run in own) for name in own[0].get(table, {})}
            for table in ("few_samples", "diagnostics")
        }
    return summary
