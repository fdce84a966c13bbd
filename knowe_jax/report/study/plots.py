"""The plots of `knowe study`, as SVG."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from knowe_jax.report.drawing import as_svg, band, legend, line_style, panels
from knowe_jax.report.results import StudySummary
from knowe_jax.storage.files import Json

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BOUNDARIES = 50


def curves(groups: Mapping[str, StudySummary], tasks: int) -> str:
    """A panel for each group of heads, with each head's accuracy after every epoch."""
    columns = min(len(groups), 2 if len(groups) <= 4 else 3)
    figure, axes = panels(list(groups), "epoch", "test accuracy (%)", columns, 2.9)
    names = list(dict.fromkeys(name for group in groups.values() for name in group))
    for group, panel in zip(groups.values(), axes, strict=True):
        epochs = max(len(head["curve"]) for head in group.values())
        for task in range(1, tasks if tasks <= _MOST_BOUNDARIES else 0):
            panel.axvline(task * epochs / tasks + 0.5, color="0.8", linewidth=0.7)
        for name, head in group.items():
            band(panel, head["curve"], start=1, **line_style(name, names.index(name)))
        panel.grid(False, axis="x")
        panel.set(xlim=(0.5, epochs + 0.5))
    _share_scale(axes)
    legend(figure)
    return as_svg(figure)


def few_samples(groups: Mapping[str, StudySummary]) -> str:
    columns = min(len(groups), 2 if len(groups) <= 4 else 3)
    figure, axes = panels(list(groups), "training samples", "test accuracy (%)", columns, 2.4)
    names = list(dict.fromkeys(name for group in groups.values() for name in group))
    for group, panel in zip(groups.values(), axes, strict=True):
        for name, head in group.items():
            band(panel, list(head["few_samples"].values()), **line_style(name, names.index(name)))
        sizes = list(next(iter(group.values()))["few_samples"])
        panel.set_xticks(range(len(sizes)), sizes)
    _share_scale(axes)
    legend(figure)
    return as_svg(figure)


def _share_scale(axes: Sequence["Axes"]) -> None:
    top = min(100, max(1, *(panel.get_ylim()[1] for panel in axes)))
    for panel in axes:
        panel.set_ylim(0, top)


def diagnostics(heads: Mapping[str, Json], first_tasks: Sequence[int]) -> str:
    """A row of panels for each head. Classes are in the order of their arrival."""
    from matplotlib.figure import Figure

    has_biases = any("biases" in own for own in heads.values())
    bars = {"norms": "Column norms"} | ({"biases": "Biases"} if has_biases else {})
    maps = {
        "changes": ("Change of each column", "task"),
        "column_angles": ("Angle between columns (°)", "column"),
        "feature_angles": ("Angle of features to columns (°)", "true class"),
    }
    figure = Figure(figsize=(10, 0.3 + 1.6 * len(heads)), dpi=120, layout="constrained")
    rows = figure.subplots(len(heads), len(bars) + len(maps), squeeze=False)
    places, is_odd = (
        np.arange(len(first_tasks) + 1),
        np.unique(first_tasks, return_inverse=True)[1] % 2,
    )
    for (name, own), row in zip(heads.items(), rows, strict=True):
        for key, panel in zip(bars, row, strict=False):
            for odd in (0, 1):
                values = np.array(own.get(key, 0), float) * (is_odd == odd)
                panel.stairs(values, places, fill=True, color=("C0", "C9")[odd])
        for key, panel in zip(maps, row[len(bars) :], strict=True):
            values = np.array(own[key], float)
            if key == "column_angles":
                np.fill_diagonal(values, np.nan)  # Zeros would take up the whole scale.
            extent = (0, values.shape[1], len(values) + 0.5, 0.5)
            colours = "Blues" if key == "changes" else "viridis_r"
            image = panel.imshow(
                values, colours, aspect="auto", interpolation="none", extent=extent
            )
            figure.colorbar(image, pad=0.01).ax.tick_params(labelsize=6)
            panel.set_ylabel(maps[key][1], fontsize=7, labelpad=0)
            panel.locator_params(axis="y", integer=True)
        row[0].set_ylabel(name, fontsize=8)
        for panel in row:
            panel.tick_params(labelsize=6)
            panel.locator_params(nbins=3)
    titles = [*bars.values(), *(title for title, _ in maps.values())]
    for top, bottom, title in zip(rows[0], rows[-1], titles, strict=True):
        top.set_title(title, fontsize=8)
        bottom.set_xlabel("column", fontsize=7)
    return as_svg(figure)


def drift(measured: Json) -> str:
    title = "How far the features of earlier classes have turned under finetune"
    figure, (panel,) = panels([title], "task", "mean angle (degrees)", columns=1, height=2.6)
    angles = [{"mean": angle, "std": None} for angle in measured["angles"]]
    band(panel, angles, start=2, **line_style("since their own task", 0))
    if measured["between_classes"] is not None:
        label = "between two classes, for scale"
        panel.axhline(measured["between_classes"], color="0.4", linestyle="--", label=label)
    panel.set_ylim(bottom=0)
    legend(figure)
    return as_svg(figure)
