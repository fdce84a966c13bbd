"""Several saved runs side by side."""

from pathlib import Path
from typing import Any

from knowe_jax.report import session_plots, sessions_page
from knowe_jax.report.document import Document, Figure, Heading, Note, Part, flat_settings
from knowe_jax.report.results import FLOOR, MEASURES
from knowe_jax.report.session_tables import measure_table, summary_table
from knowe_jax.report.tables import Table

_MOST_LINES = 10


def compare(saved: dict[Path, dict[str, Any]]) -> tuple[Document, list[Table]]:
    """Return the page, and the tables for the terminal."""
    runs = dict(zip(_short_names(list(saved)), saved.values(), strict=True))
    headline, details = _sessions(runs)
    tables = [*_differences(runs), headline]
    return Document(f"Comparison of {', '.join(runs)}", [*reversed(tables), *details]), tables


def _short_names(folders: list[Path]) -> list[str]:
    names = [folder.resolve().name for folder in folders]
    return names if len(set(names)) == len(names) else list(map(str, folders))


def _differences(runs: dict[str, dict[str, Any]]) -> list[Table]:
    """The settings that differ. One that an older release did not have is not a difference."""
    settings = [flat_settings(x["config"]) | x.get("data", {}) for x in runs.values()]
    rows = [
        [name, *(own.get(name, "-") for own in settings)]
        for name in dict.fromkeys(name for own in settings for name in own)
        if len({own[name] for own in settings if name in own}) > 1
        and name not in ("methods", "heads")
    ]
    columns = tuple(range(len(runs) + 1))
    return [Table("What differs", ["setting", *runs], rows, columns, "differences")] if rows else []


def _sessions(runs: dict[str, dict[str, Any]]) -> tuple[Table, list[Part]]:
    by_method: dict[str, dict[str, Any]] = {}
    for label, results in runs.items():
        for method, own in sessions_page.marked_summary(results).items():
            by_method.setdefault(method, {})[f"{method} ({label})"] = own
    summary = {name: own for group in by_method.values() for name, own in group.items()}
    parts: list[Part] = [
        Note(f"{label}: {remark}")
        for label, results in runs.items()
        for remark in sessions_page.remarks(results)
    ]
    groups = {"all methods": summary} if len(summary) <= _MOST_LINES else by_method
    for name, group in groups.items():
        if name != FLOOR:
            plot = Figure(f"accuracy-{name}", session_plots.by_measure(group))
            parts += [Heading(f"Accuracy: {name}"), plot]
    tables = [measure_table(summary, measure) for measure in MEASURES]
    return summary_table(summary), [*parts, Heading("By session"), *tables]
