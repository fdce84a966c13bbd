"""The tables of the terminal and the page."""

import re
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from knowe_jax.errors import some
from knowe_jax.report.results import FLOOR, MEASURES, Spread, spread, summarise


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...] = (0,)

    def __str__(self) -> str:
        align = ["left" if i in self.text_columns else "right" for i in range(len(self.header))]
        rows = [[_printable(cell) for cell in row] for row in self.rows]
        body = tabulate(rows, self.header, colalign=align, disable_numparse=True)
        return f"{self.title}\n{body}" if self.title else body


def _printable(text: str) -> str:
    """Escape the control characters that a file's name may hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula.

    That goes for text after a semicolon too, since some locales split a line of CSV there.
    """
    return re.sub(r"(^|;)(?=\s*[=+\-@＝＋－＠])", r"\1'", _printable(text))


def format_spread(value: Spread, digits: int = 1) -> str:
    if value["mean"] is None:
        return "-"
    mean = f"{value['mean']:z.{digits}f}"
    return mean if value["std"] is None else f"{mean} ± {value['std']:.{digits}f}"


def summary_table(summary: dict[str, Any]) -> Table:
    seeds = max(method["seeds"] for method in summary.values())
    return Table(
        f"Mean ± standard deviation over {seeds} seeds" if seeds > 1 else "One seed",
        [
            "method",
            "average accuracy",
            "forgetting",
            "session 0",
            "last session",
            "calibration error",
        ],
        [
            [
                name,
                format_spread(method["average_accuracy"]),
                format_spread(method["forgetting"], 2),
                format_spread(method["sessions"][0]["total"]),
                format_spread(method["sessions"][-1]["total"]),
                format_spread(method["calibration_error"], 2),
            ]
            for name, method in summary.items()
        ],
    )


def session_tables(summary: dict[str, Any]) -> list[Table]:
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


def fine_tables(summary: dict[str, Any]) -> list[Table]:
    """Set methods' fine accuracy side by side: one that hides behind parents averages well."""
    methods = {name: method["sessions"][1:] for name, method in summary.items() if name != FLOOR}
    rows = [
        [str(number), *(format_spread(session["fine"]) for session in sessions)]
        for number, sessions in enumerate(zip(*methods.values(), strict=True), start=1)
    ]
    table = Table("Fine accuracy after each session, in percent", ["session", *methods], rows)
    return [table] if len(methods) > 1 and rows else []


def embedding_tables(results: dict[str, Any]) -> list[Table]:
    measures, entries = ("one_shot_all_way", "recall_at_1"), results.get("embeddings", [])
    rows = [
        [
            "all methods" if len(entries) == 1 else some(entry["methods"], 3),
            *(format_spread(spread([entry[name]])) for name in measures),
        ]
        for entry in entries
    ]
    header = ["features of", "one-shot all-way", "Recall@1"]
    return [Table("The embedding on fine labels, in percent", header, rows)] if rows else []


def terminal_text(results: dict[str, Any]) -> str:
    summary = summarise(results["runs"])
    tables = session_tables(summary) + fine_tables(summary) + embedding_tables(results)
    return "\n\n".join(map(str, [*tables, summary_table(summary)]))
