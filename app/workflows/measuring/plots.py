"""Figures of profiles, intensity against angle, and readings over time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polarlab.app.workflows.measuring.charts import mean_direction_deg
from polarlab.processing.core.arrays import Array
from polarlab.processing.experiments import RegionResult, Result
from polarlab.processing.measuring import Line, RegionStatistics, line_profile, marks_in_words
from polarlab.processing.storage.writing import atomic_write

PLOT_SUFFIXES = (".png", ".pdf", ".svg")
_INKS = {"R": "#c0392b", "G": "#1e8449", "B": "#2163b0"}
_DASHES = ("-", "--", ":", "-.")
_QUANTITIES = {"s0": "S0", "dolp": "DoLP", "aop": "AoP (°)"}


class Moment(NamedTuple):
    """One reading of the time plot. It keeps no frame."""

    frame: int
    time_s: float | None
    regions: Mapping[str, RegionResult]


def save_plot(figure: Figure, path: Path, *, title: str, overwrite: bool = False) -> None:
    figure.suptitle(title, parse_math=False)
    with atomic_write(path, overwrite=overwrite) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def _curves(last: Result, history: Sequence[Moment]) -> Figure:
    figure = Figure((7, 4.5), layout="constrained")
    axes, angles_deg = figure.subplots(), np.arange(181)
    for index, (name, region) in enumerate(last.regions.items()):
        curves = region.statistics.curve(angles_deg).T if region.statistics else ()
        for colour, marks, curve in zip(region.colours, region.marks, curves, strict=True):
            label = f"{name}, {colour}" + f" ({marks})" * bool(marks)
            axes.plot(angles_deg, curve, _DASHES[index % 4], color=_ink(colour, index), label=label)
    axes.set(xlabel="Polarizer angle (°)", ylabel="Intensity", xlim=(0, 180), xticks=range(0, 181, 45))
    _add_legend(figure, axes)
    return figure


def _profiles(last: Result, history: Sequence[Moment]) -> Figure:
    lines = {name: each.shape for name, each in last.regions.items() if isinstance(each.shape, Line)}
    profiles = {name: line_profile(last.source, line, last.pixel_size_um) for name, line in lines.items()}
    traces = {
        name: (each.distance_px if each.distance_mm is None else each.distance_mm, [each.statistics])
        for name, each in profiles.items()
    }
    return _panels(traces, "Distance (mm)" if last.pixel_size_um else "Distance (pixels)")


def _over_time(last: Result, history: Sequence[Moment]) -> Figure:
    times_s = np.array([each.time_s for each in history], float)
    is_timed = np.isfinite(times_s).all()
    x = times_s - times_s[0] if is_timed else np.array([each.frame for each in history])
    traces = {
        name: (x, [found for each in history if (found := each.regions[name].statistics)]) for name in last.regions
    }
    return _panels(traces, "Time (s)" if is_timed else "Frame")


PLOTS = {"profile": _profiles, "curves": _curves, "time": _over_time}


def _panels(traces: Mapping[str, tuple[Array, list[RegionStatistics]]], x_label: str) -> Figure:
    figure = Figure((8, 7), layout="constrained")
    panels = figure.subplots(len(_QUANTITIES), sharex=True)
    # All angles share the 180° around their mean direction, so that one which wavers about 0° does not leap.
    angles_deg = np.concatenate([part.aop.ravel() for _, parts in traces.values() for part in parts])
    centre_deg = mean_direction_deg(angles_deg)
    for axes, (quantity, label) in zip(panels, _QUANTITIES.items(), strict=True):
        axes.set_ylabel(label)
        for index, (name, (x, parts)) in enumerate(traces.items()):
            values = np.vstack([getattr(part, quantity) for part in parts])
            limits = np.reshape([getattr(part, f"{quantity}_interval") for part in parts], (*values.shape, 2))
            marks = np.vstack([part.marks for part in parts])
            for i, colour in enumerate(parts[0].colour_names):
                ink, y = _ink(colour, index), values[:, i]
                turns = (y - centre_deg + 90) % 180 - 90 + centre_deg - y if quantity == "aop" else np.zeros_like(y)
                style = _DASHES[index % 4] + "." * (x.size < 50)
                words, is_marked = marks_in_words(np.bitwise_or.reduce(marks[:, i])), marks[:, i] > 0
                label = f"{name}, {colour}" + f" (×: {words})" * bool(words)
                axes.plot(x, y + turns, style, color=ink, linewidth=1, label=label)
                axes.scatter(x[is_marked], (y + turns)[is_marked], s=24, color="black", marker="x", zorder=3)
                axes.fill_between(x, *(limits[:, i].T + turns), color=ink, alpha=0.2, linewidth=0)
    panels[-1].set_xlabel(f"{x_label}; bands are 95% intervals")
    _add_legend(figure, panels[0])
    return figure


def _ink(colour: str, region_index: int) -> str:
    return _INKS.get(colour, f"C{region_index % 10}")


def _add_legend(figure: Figure, axes: Axes) -> None:
    labels = [str(line.get_label()) for line in axes.lines]
    for text in figure.legend(axes.lines, labels, loc="outside right center").get_texts():
        text.set_parse_math(False)
