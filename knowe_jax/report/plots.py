"""Line plots as inline SVG."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from knowe_jax.report.results import FLOOR, MEASURES

_TITLES = {
    "total": "Total: all queries",
    "coarse": "Coarse: classes not yet taught",
    "fine": "Fine: classes taught so far",
    "now": "Now: this session's classes",
    "contrastive_loss": "Contrastive loss",
    "coarse_loss": "Coarse cross-entropy",
    "coarse_accuracy": "Coarse accuracy on training views (%)",
    "learning_rate": "Learning rate",
}
_CURVES = ("contrastive_loss", "coarse_loss", "coarse_accuracy", "learning_rate")


def accuracy_plot(summary: dict[str, Any]) -> str:
    """Each measure by session, with a band of one standard deviation over seeds."""
    figure, panels = _panels(MEASURES, "session")
    for measure, panel in zip(MEASURES, panels, strict=True):
        for index, (name, method) in enumerate(summary.items()):
            mean, std = (
                np.array([session[measure][part] for session in method["sessions"]], float)
                for part in ("mean", "std")
            )
            colour, line = ("0.45", "--") if name == FLOOR else (f"C{index}", "-:"[index // 10 % 2])
            sessions = np.arange(len(mean))
            panel.plot(sessions, mean, line, marker="o", markersize=3, color=colour, label=name)
            panel.fill_between(sessions, mean - std, mean + std, color=colour, alpha=0.15, lw=0)
            panel.set(xlim=(-0.3, len(mean) - 0.7), ylim=(-2, 102), ylabel="accuracy (%)")
        panel.locator_params(axis="x", integer=True, min_n_ticks=1)
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside upper center", ncols=5, frameon=False)
    return _svg(figure)


def training_plot(curves: dict[str, list[float]]) -> str:
    figure, panels = _panels(_CURVES, "epoch")
    for name, panel in zip(_CURVES, panels, strict=True):
        panel.plot(curves["epoch"], curves[name], marker="." if len(curves[name]) < 20 else "")
    return _svg(figure)


def _panels(names: Sequence[str], x_label: str) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.1 * len(names) / 2), layout="constrained")
    panels = figure.subplots(len(names) // 2, 2).ravel()
    for name, panel in zip(names, panels, strict=True):
        panel.set(title=_TITLES[name], xlabel=x_label)
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _svg(figure: Any) -> str:
    import matplotlib

    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "knowe"}):
        figure.savefig(text, format="svg", metadata=no_metadata)
    return text.getvalue()[text.getvalue().index("<svg") :]
