"""What all plots share: panels, a style for each line, and SVG."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from knowe_jax.report.results import FLOOR, Spread

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH = 10
_DASHES = ("-", "-.", ":")


def panels(
    titles: Sequence[str], x_label: str, y_label: str = "", columns: int = 2, height: float = 3.1
) -> tuple["Figure", list["Axes"]]:
    """Return a figure with one titled panel for each of `titles`."""
    from matplotlib.figure import Figure

    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(_WIDTH, height * rows + 0.4), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for place, (title, panel) in enumerate(zip(titles, axes, strict=True)):
        panel.set_title(plain(title), fontsize=11 if columns < 3 else 9)
        panel.set_xlabel(x_label if place >= len(titles) - columns else "")
        panel.set_ylabel("" if place % columns else y_label)
        panel.tick_params(labelsize=10 if columns < 3 else 8)
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics, or hiding it for a leading underscore."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def line_style(name: str, index: int) -> dict[str, Any]:
    if name == FLOOR:
        return {"color": "black", "linestyle": "--", "label": name}
    dashes = _DASHES[index // 10 % len(_DASHES)]
    return {"color": f"C{index % 10}", "linestyle": dashes, "label": plain(name)}


def band(panel: "Axes", values: Sequence[Spread], start: int = 0, **style: Any) -> None:
    """Draw means as a line, in a band of one standard deviation."""
    mean, std = (np.array([value[part] for value in values], float) for part in ("mean", "std"))
    places = start + np.arange(len(mean))
    marker = "o" if len(mean) <= 20 else ""
    panel.plot(places, mean, marker=marker, markersize=3, **style)
    panel.fill_between(places, mean - std, mean + std, color=style["color"], alpha=0.15, lw=0)
    panel.locator_params(axis="x", integer=True, min_n_ticks=1)


def legend(figure: "Figure") -> None:
    entries: dict[str, Artist] = {}
    for panel in figure.axes:
        handles, names = panel.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
    columns = max(1, min(5, 110 // (6 + max(map(len, entries), default=0))))
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False
    )


def as_svg(figure: "Figure") -> str:
    import matplotlib

    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "knowe"}):
        figure.savefig(text, format="svg", metadata=no_metadata)
    return text.getvalue()[text.getvalue().index("<svg") :]
