"""Confusion matrices for the page: a small image, with the class names as text beside it."""

import base64
import io

import numpy as np
from PIL import Image

from knowe_jax.report.document import Axis
from knowe_jax.report.tables import Table
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import NO_PARENT

_MOST_PIXELS = 512
_MOST_LABELS = 40
_INK = np.array([8, 48, 107])


def class_axis(classes: Json) -> Axis:
    coarse, names = len(classes["coarse"]), [*classes["coarse"], *classes["fine"]]
    if NO_PARENT in classes["parents"]:  # A base class has two ids, which share a place.
        count = len(classes["fine"])
        labels = [((i + 0.5) / count, x, i < coarse) for i, x in enumerate(classes["fine"])]
        shown = labels[:: -(-count // _MOST_LABELS)]
        return Axis(names, np.r_[:coarse, :count], shown, [coarse / count])
    family = np.array([*range(coarse), *classes["parents"]])
    place = np.argsort(np.argsort(family, kind="stable"))
    starts = place[:coarse] / len(names)
    if len(names) <= _MOST_LABELS:
        labels = [((place[i] + 0.5) / len(names), name, i < coarse) for i, name in enumerate(names)]
    elif coarse <= _MOST_LABELS:
        centres = starts + np.bincount(family) / len(names) / 2
        labels = [(centre, names[i], True) for i, centre in enumerate(centres)]
    else:
        return Axis(names, place, [], [])
    return Axis(names, place, labels, starts[1:].tolist())


def confusion_image(matrix: dict[str, list[int]], axis: Axis) -> str:
    """Return a PNG data URL. Darkness is the square root of the share of the row's queries."""
    places = int(axis.place.max()) + 1
    size = min(places, _MOST_PIXELS)
    pixel = axis.place * size // places
    counts = np.zeros((size, size))
    np.add.at(counts, (pixel[matrix["truth"]], pixel[matrix["predicted"]]), matrix["count"])
    darkness = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))[..., None]
    file = io.BytesIO()
    Image.fromarray((255 - darkness * (255 - _INK)).astype(np.uint8)).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def most_confused(matrix: dict[str, list[int]], axis: Axis, limit: int = 8) -> Table:
    truth, predicted, count = (
        np.array(matrix[key], int) for key in ("truth", "predicted", "count")
    )
    share = count / np.bincount(truth, count)[truth]
    worst = [i for i in np.argsort(-share, kind="stable") if truth[i] != predicted[i]][:limit]
    return Table(
        "Most confused in the last session",
        ["true class", "taken for", "share of its queries"],
        [[axis.names[truth[i]], axis.names[predicted[i]], f"{share[i]:.0%}"] for i in worst],
    )
