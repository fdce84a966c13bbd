"""The figures of the Knowe paper's Tables 3 to 5, for runs with the paper's data and sessions."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from knowe_jax.report.results import RunSummary, base_classes
from knowe_jax.report.tables import Table, format_spread
from knowe_jax.storage.files import Json

RESULTS = Path(__file__).with_name("paper-results.csv")

_EPOCHS = _STEPS = 200
_QUERIES = 15
_SETTINGS = {
    "data.mirror": False,
    "pretrain.muon_rate": 0.0,
    "pretrain.coarse_weight": 1.0,
    "pretrain.loss": "ancor",
    "head.temperature": 0.5,
    "head.learning_rate": 0.1,
}


class _Setup(NamedTuple):
    ways: int
    shots: int
    encoder: str
    training_images: int


# Table 2, and sections 6.1 and 6.2.
_SETUPS = {
    "cifar100": _Setup(10, 5, "resnet12", 50_000),
    "living17": _Setup(10, 1, "resnet50", 88_000),
    "nonliving26": _Setup(10, 1, "resnet50", 132_000),
    "entity13": _Setup(20, 1, "resnet50", 334_000),
    "entity30": _Setup(30, 1, "resnet50", 307_000),
    "tiered-imagenet": _Setup(36, 5, "resnet12", 448_000),
}


@dataclass(frozen=True)
class PaperRow:
    average_accuracy: float
    forgetting: float
    totals: list[float]


def published(results: Json) -> dict[str, PaperRow]:
    """Return the paper's rows by method, or none if the data or the sessions are not its own."""
    data, sessions = (results["config"].get(name, {}) for name in ("data", "sessions"))
    if (setup := _SETUPS.get(data.get("source"))) is None or base_classes(results):
        return {}
    rows = int(results.get("data", {}).get("training data", "0").split()[0])
    wanted = {"ways": setup.ways, "shots": setup.shots, "queries": _QUERIES, "limit": -1}
    is_whole = rows >= 0.95 * setup.training_images and not data.get("validation")
    if not is_whole or any(sessions.get(name) != value for name, value in wanted.items()):
        return {}
    return {
        row["method"]: PaperRow(
            float(row["average_accuracy"]),
            float(row["forgetting"]),
            [float(total) for total in row["total_by_session"].split()],
        )
        for row in csv.DictReader(RESULTS.read_text(encoding="utf-8").splitlines())
        if row["benchmark"] == data["source"]
    }


def differences(config: Json) -> list[str]:
    """Name the main ways in which a run that has `published` rows is not the paper's."""
    encoder, wanted = config["encoder"], _SETUPS[config["data"]["source"]].encoder
    found = []
    if encoder["pretrained"] or encoder["name"] != wanted:
        ready = "a ready " if encoder["pretrained"] else ""
        found.append(f"the encoder is {ready}{encoder['name']}, not {wanted}")
    if not encoder["pretrained"] and (epochs := config["pretrain"]["epochs"]) != _EPOCHS:
        found.append(f"pretraining took {epochs} epochs, not {_EPOCHS}")
    if (steps := config["head"]["steps"]) != _STEPS:
        found.append(f"a session took {steps} steps, not {_STEPS}")
    order = "index" if config["data"]["source"] == "cifar100" else "random"
    for name, theirs in (_SETTINGS | {"sessions.order": order}).items():
        section, _, key = name.partition(".")
        if (ours := config[section].get(key, theirs)) != theirs:
            found.append(f"{name} is {ours}, not {theirs}")
    return found


def beside_the_paper(summary: RunSummary, rows: dict[str, PaperRow]) -> list[Table]:
    shared = sorted(summary.keys() & rows.keys(), key=lambda name: -rows[name].average_accuracy)
    ours = sorted(shared, key=lambda name: -(summary[name]["average_accuracy"]["mean"] or 0))
    cells = [
        [
            name,
            format_spread(summary[name]["average_accuracy"]),
            f"{rows[name].average_accuracy:.2f}",
            format_spread(summary[name]["forgetting"], 2),
            f"{rows[name].forgetting:.2f}",
            format_spread(summary[name]["sessions"][-1]["total"]),
            f"{rows[name].totals[-1]:.2f}",
            str(ours.index(name) + 1),
            str(rank),
        ]
        for rank, name in enumerate(shared, start=1)
    ]
    measures = ("average", "forgetting", "last", "rank")
    header = ["method", *(text for name in measures for text in (name, f"paper's {name}"))]
    return [Table("Beside the paper", header, cells, name="paper")] if cells else []
