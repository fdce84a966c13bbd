"""An answer as a row of a table. It needs no JAX."""

import json
from collections.abc import Container

from knowe_jax.classifier.answers.objects.found import Found
from knowe_jax.classifier.answers.prediction import Candidate, Prediction
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.report.tables import spreadsheet_safe
from knowe_jax.taxonomy import Label

Parents = Container[tuple[str, ...]]  # The classes that, as an answer, mean "kind unknown".

COLUMNS = (
    *("path", "label", "coarse", "fine", "confidence", "runners_up", "error"),
    *("lineage", "familiarity", "unfamiliar", "unsure"),
)
TEXTS = ("path", "label", "coarse", "fine", "runners_up", "error", "lineage")
CORNERS = ("left", "top", "right", "bottom")


def answer_columns(has_times: bool, has_boxes: bool) -> list[str]:
    return [*COLUMNS, *["seconds"] * has_times, *[*CORNERS, "objectness"] * has_boxes, "taught"]


def answer_values(x: Prediction | UnreadablePhoto, parents: Parents) -> dict[str, object]:
    """Return them by their columns. Those that it lacks are left out."""
    if isinstance(x, UnreadablePhoto):
        return {"path": x.path, "error": x.cause}
    own = {name: getattr(x, name, None) for name in answer_columns(True, False)}
    own |= {"path": x.path and str(x.path), "lineage": str(Label(*x.lineage))}
    own["runners_up"] = _runners_up(x, parents)
    if isinstance(x, Found):
        own |= dict(zip(CORNERS, x.box, strict=True), objectness=x.objectness)
    return {name: value for name, value in own.items() if value is not None}


def csv_cells(x: Prediction | UnreadablePhoto, parents: Parents) -> dict[str, str]:
    def cell(name: str, value: object) -> str:
        if name in ("confidence", "familiarity", "objectness"):
            return f"{value:.4f}"
        return spreadsheet_safe(value) if isinstance(value, str) else json.dumps(value)

    return {name: cell(name, value) for name, value in answer_values(x, parents).items()}


def place_of(path: object, seconds: float | None) -> str:
    return str(path) if seconds is None else f"{path} at {seconds:g} s"


def table_cells(x: Prediction, parents: Parents) -> list[str]:
    """Return its label, its parent, its confidence and its runners-up, for a person to read."""
    if x.unfamiliar:
        return ["none of these", "", "", f"nearest: {Label(*x.lineage).shown}"]
    if x.unsure:
        return ["unsure", "", "", f"best: {Label(*x.lineage).shown} {x.confidence:.0%}"]
    parent = x.lineage if x.lineage in parents else x.lineage[:-1]
    label = _spoken(x.top[0], parents)
    confidence = "taught" if x.taught else f"{x.confidence:.0%}"
    return [label, Label(*parent).shown, confidence, _runners_up(x, parents)]


def _spoken(guess: Candidate, parents: Parents) -> str:
    return f"{guess.label}, kind unknown" if guess.lineage in parents else guess.label


def _runners_up(prediction: Prediction, parents: Parents) -> str:
    def named(guess: Candidate) -> str:
        is_cousin = not Label(*prediction.lineage).is_within(Label(*guess.lineage[:-1]))
        return (f"{guess.lineage[-2]}/" if is_cousin else "") + _spoken(guess, parents)

    return " | ".join(f"{named(guess)} {guess.confidence:.0%}" for guess in prediction.top[1:])
