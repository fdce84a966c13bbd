"""Several saved runs side by side."""

from knowe_jax.errors import InputError
from knowe_jax.report.document import Document, Figure, Heading, Paragraph, Part, flat_settings
from knowe_jax.report.results import FLOOR, MEASURES, RunSummary, base_classes, is_study
from knowe_jax.report.sessions import page as sessions_page
from knowe_jax.report.sessions import plots as session_plots
from knowe_jax.report.sessions.tables import measure_table, summary_table
from knowe_jax.report.study import page as study_page
from knowe_jax.report.study import plots as study_plots
from knowe_jax.report.tables import Table, format_spread
from knowe_jax.storage.files import Json
from knowe_jax.storage.paths import Location

_MOST_LINES = 10


def compare(saved: dict[Location, Json]) -> tuple[Document, list[Table]]:
    """Return the page, and the tables for the terminal."""
    runs = dict(zip(_short_names(list(saved)), saved.values(), strict=True))
    if len(kinds := set(map(is_study, saved.values()))) > 1:
        raise InputError("A run and a study cannot be compared. Name folders of one kind.")
    headline, details = _studies(runs) if kinds.pop() else _sessions(runs)
    tables = [*_differences(runs), headline]
    return Document(f"Comparison of {', '.join(runs)}", [*reversed(tables), *details]), tables


def _short_names(folders: list[Location]) -> list[str]:
    names = [folder.resolve().name for folder in folders]
    return names if len(set(names)) == len(names) else list(map(str, folders))


def _differences(runs: dict[str, Json]) -> list[Table]:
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


def _sessions(runs: dict[str, Json]) -> tuple[Table, list[Part]]:
    by_method: dict[str, RunSummary] = {}
    for label, results in runs.items():
        for method, own in sessions_page.marked_summary(results).items():
            by_method.setdefault(method, {})[f"{method} ({label})"] = own
    summary = {name: own for group in by_method.values() for name, own in group.items()}
    parts: list[Part] = [
        Paragraph(f"{label}: {remark}")
        for label, results in runs.items()
        for remark in sessions_page.remarks(results)
    ]
    groups = {"all methods": summary} if len(summary) <= _MOST_LINES else by_method
    for name, group in groups.items():
        if name != FLOOR:
            plot = Figure(f"accuracy-{name}", session_plots.by_measure(group))
            parts += [Heading(f"Accuracy: {name}"), plot]
    tables = [measure_table(summary, measure) for measure in MEASURES]
    headline = summary_table(summary, all(map(base_classes, runs.values())))
    return headline, [*parts, Heading("By session"), *tables]


def _studies(runs: dict[str, Json]) -> tuple[Table, list[Part]]:
    summaries = {label: study_page.marked_summary(results) for label, results in runs.items()}
    heads = {
        name: {label: own[name] for label, own in summaries.items() if name in own}
        for summary in summaries.values()
        for name in summary
    }
    rows = [
        [name, *(format_spread(own[x]["final_accuracy"]) if x in own else "-" for x in runs)]
        for name, own in heads.items()
    ]
    table = Table("Test accuracy at the end, in percent", ["head", *runs], rows, name="ranking")
    notes = {Paragraph(remark): None for x in runs.values() for remark in study_page.remarks(x)}
    plot = Figure("accuracy", study_plots.curves(heads, tasks=1))
    return table, [*notes, Heading("Accuracy after each epoch"), plot]
