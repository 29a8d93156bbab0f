"""A plot for paper: black on white, one column wide, with its text kept as text."""

import io
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from polarlab.app.workflows.live.saving.tables import Curve, LinePlot
from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.writing import save_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

WIDTH_MM = 85
_HEIGHT_MM = 58
_DPI = 600
_LEGEND_ROW_MM = 4
_LEGEND_LETTERS = 48
_MAX_LUMA = 0.5
_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1,
    "text.parse_math": False,
}


def save_plot(path: Path, plot: LinePlot) -> None:
    """As PNG, SVG, PDF or CSV, by the suffix. It replaces `path`."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        plot.table().save(path)
    elif suffix in (".png", ".svg", ".pdf"):
        save_bytes(path, drawn_plot(plot, suffix[1:]), overwrite=True)
    else:
        raise InputError(f"{path}: A plot is PNG, SVG, PDF or CSV. End its name in .png, .svg, .pdf or .csv.")


def drawn_plot(plot: LinePlot, format: str) -> bytes:
    from matplotlib.figure import Figure

    from polarlab.processing.render.drawing import paper_style

    with paper_style(_STYLE):
        figure = Figure(layout="constrained")
        axes = figure.add_subplot()
        lines = [_draw(axes, curve, plot.period) for curve in plot.curves]
        keys = [(line, curve.name) for line, curve in zip(lines, plot.curves, strict=True) if curve.name]
        marks = dict.fromkeys(mark for curve in plot.curves for text in curve.marks for mark in text.split(", "))
        if words := ", ".join(filter(None, marks)):
            keys.append((axes.plot([], [], "kx", markersize=4, markeredgewidth=0.6)[0], words))
        axes.set_xlabel(textwrap.fill(plot.x_label, _LEGEND_LETTERS))
        axes.set_ylabel(textwrap.fill(plot.y_label, _LEGEND_LETTERS * 2 // 3))
        rows = 0
        if keys:
            names = [textwrap.fill(name, _LEGEND_LETTERS - 8) for _, name in keys]
            columns = max(_LEGEND_LETTERS // (max(map(len, names)) + 7), 1)
            rows = -(-len(keys) // columns) + sum(name.count("\n") for name in names)
            handles = [line for line, _ in keys]
            figure.legend(handles, names, loc="outside upper center", ncols=columns, frameon=False, handlelength=1.2)
        figure.set_size_inches(WIDTH_MM / 25.4, (_HEIGHT_MM + rows * _LEGEND_ROW_MM) / 25.4)
        figure.savefig(content := io.BytesIO(), format=format, dpi=_DPI)
    return content.getvalue()


def _draw(axes: "Axes", curve: Curve, period: float | None) -> "Line2D":
    x, y = np.asarray(curve.x, float), np.asarray(curve.y, float)
    wraps = np.flatnonzero(np.abs(np.diff(y)) >= (period or np.inf) / 2) + 1
    broken_x, broken_y = np.insert(x, wraps, np.nan), np.insert(y, wraps, np.nan)
    known = np.pad(np.isfinite(broken_y), 1)
    # A point with no neighbour has no stroke to show it.
    dots = known[1:-1] & ~(curve.is_joined & (known[:-2] | known[2:]))
    (line,) = axes.plot(
        broken_x,
        broken_y,
        color=_ink(curve.colour) if curve.colour else None,
        linestyle="-" if curve.is_joined else "",
        marker="." if dots.any() else "",
        markersize=3,
        markevery=dots.tolist(),
    )
    if curve.uncertainty is not None:
        reach = np.insert(np.asarray(curve.uncertainty, float), wraps, np.nan)
        axes.fill_between(broken_x, broken_y - reach, broken_y + reach, color=line.get_color(), alpha=0.2, linewidth=0)
    if len(curve.marks) and (crossed := np.array(list(map(bool, curve.marks)))).any():
        axes.plot(x[crossed], y[crossed], "kx", markersize=4, markeredgewidth=0.6)
    return line


def _ink(colour: str) -> tuple[float, float, float]:
    """Colours for a dark screen are too pale for white paper."""
    from matplotlib.colors import to_rgb

    red, green, blue = to_rgb(colour)
    gain = _MAX_LUMA / max(0.299 * red + 0.587 * green + 0.114 * blue, _MAX_LUMA)
    return red * gain, green * gain, blue * gain
