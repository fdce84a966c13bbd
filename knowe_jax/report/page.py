"""`report.html`: one file that needs nothing else."""

import json
from pathlib import Path
from typing import Any

from knowe_jax.report.confusion import class_axis, confusion_image, most_confused
from knowe_jax.report.plots import accuracy_plot, training_plot
from knowe_jax.report.results import REPORT_FILE, summarise
from knowe_jax.report.tables import (
    Table,
    embedding_tables,
    fine_tables,
    session_tables,
    summary_table,
)
from knowe_jax.storage import write_text

_MOST_MATRICES = 16  # For each method.


def write_report(results: dict[str, Any], folder: Path) -> Path:
    import jinja2

    summary = summarise(results["runs"])
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("page.html").render(
        source=results["config"].get("data", {}).get("source", ""),
        software=results.get("software", {}),
        devices=results.get("devices", ""),
        summary=summary_table(summary),
        sessions=fine_tables(summary) + session_tables(summary),
        embeddings=embedding_tables(results),
        accuracy_plot=accuracy_plot(summary),
        training=[
            (", ".join(encoder["methods"]), training_plot(encoder["curves"]))
            for encoder in results.get("encoders", {}).values()
            if encoder["curves"]
        ],
        confusions=_confusions(results),
        settings=_settings(results["config"]),
    )
    write_text(folder / REPORT_FILE, page)
    return folder / REPORT_FILE


def _confusions(results: dict[str, Any]) -> list[dict[str, Any]]:
    if "confusions" not in results:
        return []
    axis = class_axis(results["classes"])
    sections = []
    for method, matrices in results["confusions"].items():
        stride = -(-len(matrices) // _MOST_MATRICES)
        shown = sorted({*range(0, len(matrices), stride), len(matrices) - 1})
        sections.append(
            {
                "method": method,
                "axis": axis,
                "images": [(number, confusion_image(matrices[number], axis)) for number in shown],
                "worst": most_confused(matrices[-1], axis),
            }
        )
    return sections


def _settings(config: dict[str, Any]) -> Table:
    rows = []
    for section, content in config.items():
        values = content if isinstance(content, dict) else {"": content}
        for name, value in values.items():
            rows.append([f"{section}.{name}".rstrip("."), json.dumps(value, ensure_ascii=False)])
    return Table("As given to this run", ["setting", "value"], rows)
