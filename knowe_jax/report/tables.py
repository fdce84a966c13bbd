"""The tables of the terminal and the page."""

from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from knowe_jax.report.results import FLOOR, MEASURES, Spread, summarise


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        align = ["left"] + ["right"] * (len(self.header) - 1)
        body = tabulate(self.rows, self.header, colalign=align, disable_numparse=True)
        return f"{self.title}\n{body}"


def format_spread(value: Spread, digits: int = 1) -> str:
    if value["mean"] is None:
        return "-"
    mean = f"{value['mean']:z.{digits}f}"
    return mean if value["std"] is None else f"{mean} ± {value['std']:.{digits}f}"


def summary_table(summary: dict[str, Any]) -> Table:
    seeds = max(method["seeds"] for method in summary.values())
    return Table(
        f"Mean ± standard deviation over {seeds} seeds" if seeds > 1 else "One seed",
        ["method", "average accuracy", "forgetting", "session 0", "last session"],
        [
            [
                name,
                format_spread(method["average_accuracy"]),
                format_spread(method["forgetting"], 2),
                format_spread(method["sessions"][0]["total"]),
                format_spread(method["sessions"][-1]["total"]),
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


def terminal_text(results: dict[str, Any]) -> str:
    summary = summarise(results["runs"])
    return "\n\n".join(map(str, [*session_tables(summary), summary_table(summary)]))
