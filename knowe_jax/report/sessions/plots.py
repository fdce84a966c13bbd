"""The plots of `knowe run`, as SVG."""

from collections.abc import Mapping, Sequence

import numpy as np

from knowe_jax.report.drawing import as_svg, band, legend, line_style, panels
from knowe_jax.report.results import MEASURES, RunSummary, Spread

MEASURE_TITLES = {
    "total": "Total: all queries",
    "coarse": "Coarse: labels of session 0",
    "fine": "Fine: classes taught so far",
    "now": "Now: this session's classes",
}
_CURVE_TITLES = {
    "contrastive_loss": "Contrastive loss",
    "coarse_loss": "Coarse cross-entropy",
    "coarse_accuracy": "Coarse accuracy on training views (%)",
    "learning_rate": "Learning rate",
}
_PERCENT = (-2, 102)


def by_measure(summary: RunSummary) -> str:
    """A panel for each measure, with a line for each method."""
    figure, axes = panels(list(MEASURE_TITLES.values()), "session", "accuracy (%)")
    last = max(len(method["sessions"]) for method in summary.values()) - 1
    for measure, panel in zip(MEASURES, axes, strict=True):
        for index, (name, method) in enumerate(summary.items()):
            band(panel, [x[measure] for x in method["sessions"]], **line_style(name, index))
        panel.set(xlim=(-0.3, last + 0.3), ylim=_PERCENT)
    legend(figure)
    return as_svg(figure)


def by_method(summary: RunSummary, published: Mapping[str, Sequence[float]]) -> str:
    """A panel for each method, with a line for each measure and any `published` total."""
    columns = 2 if len(summary) <= 4 else 4
    figure, axes = panels(list(summary), "session", "accuracy (%)", columns, 1.2 + 3.2 / columns)
    for (name, method), panel in zip(summary.items(), axes, strict=True):
        for index, measure in enumerate(MEASURES):
            band(panel, [x[measure] for x in method["sessions"]], **line_style(measure, index))
        if name in published:
            panel.plot(published[name], ":", color="black", label="total in the paper")
        panel.set(xlim=(-0.3, len(method["sessions"]) - 0.7), ylim=_PERCENT)
    legend(figure)
    return as_svg(figure)


def by_session(title: str, y_label: str, lines: Mapping[str, Sequence[Spread]]) -> str:
    figure, (panel,) = panels([title], "session", y_label, columns=1)
    for index, (name, values) in enumerate(lines.items()):
        band(panel, values, **line_style(name, index))
    panel.set_ylim(bottom=0)
    legend(figure)
    return as_svg(figure)


def column_norms(norms: dict[str, dict[str, list[float]]], ends: Sequence[int]) -> str:
    """A row of panels for each method. `ends[t]` counts the columns after session `t`."""
    cells = [(name, int(t), np.array(row)) for name, own in norms.items() for t, row in own.items()]
    titles = [f"{name}, session {session}" for name, session, _ in cells]
    columns = len(cells) // len(norms)
    figure, axes = panels(titles, "column, in the order taught", "norm", columns, 1.5)
    for (_, session, row), panel in zip(cells, axes, strict=True):
        edges = (0, ends[0], ends[max(session - 1, 0)], ends[session])
        for index, kind in enumerate(("coarse", "fine, taught earlier", "fine, taught now")):
            start, stop = edges[index : index + 2]
            if stop > start:
                places = np.arange(start, stop + 1)
                panel.stairs(row[start:stop], places, fill=True, color=f"C{index}", label=kind)
        panel.locator_params(nbins=3)  # Ticks are most of the time that a plot takes.
        panel.locator_params(axis="x", integer=True)
    legend(figure)
    return as_svg(figure)


def training(curves: dict[str, list[float]]) -> str:
    names = [name for name in _CURVE_TITLES if any(curves[name]) or name != "contrastive_loss"]
    figure, axes = panels([_CURVE_TITLES[name] for name in names], "epoch", height=2.6)
    for name, panel in zip(names, axes, strict=True):
        panel.plot(curves["epoch"], curves[name], marker="." if len(curves[name]) < 20 else "")
    return as_svg(figure)
