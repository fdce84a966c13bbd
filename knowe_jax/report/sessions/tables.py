"""The tables of `knowe run`. `summary` is what `results.summarise` returns."""

from knowe_jax.errors import first_few
from knowe_jax.report.results import FLOOR, MEASURES, Measure, MethodSummary, RunSummary, spread
from knowe_jax.report.tables import Table, format_spread
from knowe_jax.storage.files import Json


def summary_table(summary: RunSummary, adds_classes: bool) -> Table:
    """`adds_classes` is for runs with `sessions.base_classes`, which have measures of their own."""
    seeds = sorted({method["seeds"] for method in summary.values()})
    counts = " or ".join(map(str, seeds))
    cells = {name: _headline(method, adds_classes) for name, method in summary.items()}
    return Table(
        "One seed" if seeds == [1] else f"Mean ± standard deviation over {counts} seeds",
        ["method", *next(iter(cells.values()))],
        [[name, *own.values()] for name, own in cells.items()],
        name="summary",
    )


def _headline(method: MethodSummary, adds_classes: bool) -> dict[str, str]:
    sessions = method["sessions"]
    # A method can average well by answering with the labels of session 0, and "fine" shows it.
    if adds_classes:
        own = {
            "new classes, last session": format_spread(sessions[-1]["fine"]),
            "drop": format_spread(method["drop"]),
        }
    else:
        early = format_spread(sessions[2]["fine"]) if sessions[2:] else "-"
        own = {
            "taught classes, session 2": early,
            "forgetting": format_spread(method["forgetting"], 2),
        }
    return {
        "average accuracy": format_spread(method["average_accuracy"]),
        **own,
        "session 0": format_spread(sessions[0]["total"]),
        "last session": format_spread(sessions[-1]["total"]),
        "calibration error": format_spread(method["calibration_error"], 2),
    }


def method_tables(summary: RunSummary) -> list[Table]:
    """Return a table for each method, with the floor's total beside its own."""
    floors = [FLOOR] if FLOOR in summary else []
    return [
        Table(
            f"{name}: accuracy after each session, in percent",
            ["session", "fine classes", *MEASURES, *floors],
            [
                [str(number), str(session["fine_classes"])]
                + [format_spread(session[measure]) for measure in MEASURES]
                + [format_spread(summary[floor]["sessions"][number]["total"]) for floor in floors]
                for number, session in enumerate(method["sessions"])
            ],
        )
        for name, method in summary.items()
        if name != FLOOR
    ]


def measure_table(summary: RunSummary, measure: Measure, with_std: bool = True) -> Table:
    """A row for each method and a column for each session, as in the paper's Tables 3 to 5."""
    count = max(len(method["sessions"]) for method in summary.values())
    rows = [
        [name]
        + [format_spread(session[measure], with_std=with_std) for session in method["sessions"]]
        + ["-"] * (count - len(method["sessions"]))
        for name, method in summary.items()
    ]
    title = f"{measure.capitalize()} accuracy after each session, in percent"
    return Table(title, ["method", *map(str, range(count))], rows, name=measure)


def embedding_tables(results: Json) -> list[Table]:
    measures, entries = ("one_shot_all_way", "recall_at_1"), results.get("embeddings", [])
    rows = [
        [
            "all methods" if len(entries) == 1 else first_few(entry["methods"], 3),
            *(format_spread(spread([entry[name]])) for name in measures),
        ]
        for entry in entries
    ]
    header = ["features of", "one-shot all-way", "Recall@1"]
    title = "The embedding on fine labels, in percent"
    return [Table(title, header, rows, name="embedding")] if rows else []
