"""What the plots of the Measure workspace show. The screen, the pictures and the numbers are all made from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from polarlab.app.workflows.live.saving import tables
from polarlab.app.workflows.measuring.course import Point, RecentReadings, TimeCourse
from polarlab.app.workflows.measuring.live import MeasureAnswer
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.experiments import Column, RegionResult
from polarlab.processing.experiments.experiment import SPREADS, values_of
from polarlab.processing.measuring import marks_in_words

NO_REGIONS = "Drag on the picture to draw a region."
[_MONO] = COLOUR_NAMES[1]
_ONE_READING = "One reading so far. The plot grows as frames arrive."


class RegionCurve(NamedTuple):
    region: str
    colour: str
    x: Array
    y: Array
    uncertainty: Array
    """One standard uncertainty, or NaN."""
    marks: Sequence[str]
    """One text a point."""

    @property
    def is_marked(self) -> Array:
        return np.asarray(np.array(list(map(bool, self.marks)), bool) & np.isfinite(self.y))


@dataclass(frozen=True, eq=False)
class Chart:
    curves: Sequence[RegionCurve] = ()
    x_label: str = ""
    y_label: str = ""
    note: str = ""
    """What else a reader must know or, without curves, how to get some."""
    wraps: bool = False
    """Whether y repeats every 180."""
    bin_edges: Sequence[Array] = ()
    """Of a histogram, for each curve."""
    x_tick: float | None = None
    positions: Array = field(default_factory=lambda: np.zeros(0, int))
    """Of a course: the place in playback of each point."""

    @property
    def marks(self) -> str:
        texts = dict.fromkeys(text for curve in self.curves for text in curve.marks if text)
        return ", ".join(dict.fromkeys(mark for text in texts for mark in text.split(", ")))

    @property
    def caption(self) -> str:
        has_band = any(np.isfinite(curve.uncertainty).any() for curve in self.curves)
        marks = self.marks
        parts = self.note, "Band: ± one standard uncertainty" * has_band, f"×: {marks}" * bool(marks)
        return ". ".join(filter(None, parts))

    def drawn(self) -> list[RegionCurve]:
        """Angles share the 180° around their mean direction, so that one which wavers about 0° does not leap."""
        if not self.wraps:
            return list(self.curves)
        centre_deg = mean_direction_deg(np.concatenate([curve.y for curve in self.curves]))
        return [curve._replace(y=(curve.y - centre_deg + 90) % 180 - 90 + centre_deg) for curve in self.curves]

    def for_paper(self, inks: Sequence[str]) -> tables.LinePlot:
        curves = []
        for index, (curve, ink) in enumerate(zip(self.drawn(), inks, strict=True)):
            name = curve.region + f", {curve.colour}" * (curve.colour != _MONO)
            if self.bin_edges:
                outline = np.repeat(self.bin_edges[index], 2), np.pad(np.repeat(curve.y, 2), 1)
                curves.append(tables.Curve(name, *outline, ink, ["", *np.repeat(curve.marks, 2).tolist(), ""]))
            else:
                curves.append(tables.Curve(name, curve.x, curve.y, ink, curve.marks, curve.uncertainty))
        return tables.LinePlot(self.x_label, self.y_label, curves, 180 if self.wraps else None)

    def table(self, answer: MeasureAnswer) -> tables.NumberTable:
        """One row a point, with what it was measured on."""
        made_from = answer.origin.source, answer.statement
        rows = [
            (curve.region, curve.colour, *point, *made_from)
            for curve in self.curves
            for point in zip(curve.x, curve.y, curve.uncertainty, curve.marks, strict=True)
        ]
        headings = "Region", "Colour", self.x_label, self.y_label, "Uncertainty", "Marks", "Source", "Measured"
        return tables.NumberTable(headings, rows)


class Pick(NamedTuple):
    """What to plot: a quantity of all regions in one colour, or of the selected region in all."""

    column: Column
    colour: int | None
    selected: int | None

    def colours_of(self, reading: RegionResult) -> Iterable[tuple[int, str]]:
        named = list(enumerate(reading.colours))
        return named if self.colour is None else named[: self.colour + 1][-1:]

    def one_of(self, readings: Sequence[RegionResult]) -> Sequence[RegionResult]:
        return readings[self.selected or 0 :][:1] or readings[:1]

    def among(self, readings: Sequence[RegionResult]) -> Sequence[RegionResult]:
        has_colours = any(len(each.colours) > 1 for each in readings)
        return self.one_of(readings) if self.colour is None and has_colours else readings


def mean_direction_deg(angles_deg: Array) -> float:
    return float(np.angle(np.nansum(np.exp(2j * np.radians(angles_deg))), deg=True) / 2 % 180)


def spread_in_words(reading: RegionResult, column: Column, colour: int) -> str:
    spread, noise = (reading.value(key)[colour] for key in SPREADS[column.key])
    unit = "°" * column.wraps
    of_noise = f"; noise alone gives {noise:.2g}{unit}" if np.isfinite(noise) else ""
    return f"σ {spread:.2g}{unit}{of_noise}" if np.isfinite(spread) else "no spread can be told"


def angle_chart(answer: MeasureAnswer, pick: Pick) -> Chart:
    x, curves = np.arange(0.0, 181, 3), []
    for reading in pick.among(answer.readings):
        for colour, name in pick.colours_of(reading):
            if statistics := reading.statistics:
                own = marks_in_words(statistics.marks[colour])
                marks = [own * (angle % 15 == 0) for angle in x.tolist()]
                curves.append(RegionCurve(reading.name, name, x, statistics.curve(x)[:, colour], x * np.nan, marks))
    return _chart(answer, curves, x_label="Polarizer angle (°)", y_label="Intensity", x_tick=45)


def profile_chart(answer: MeasureAnswer, pick: Pick) -> Chart:
    if not answer.profiles:
        return Chart(note="Choose Line under Regions, and draw one.")
    index = pick.selected if pick.selected in answer.profiles else next(iter(answer.profiles))
    profile, reading, column = answer.profiles[index], answer.readings[index], pick.column
    if column.key not in (values := values_of(profile.statistics)):
        return Chart(note="A profile shows S0, DoLP or AoP.")
    x, unit = (profile.distance_px, "pixels") if profile.distance_mm is None else (profile.distance_mm, "mm")
    curves = []
    for colour, name in pick.colours_of(reading):
        marks = [marks_in_words(bits) if bits else "" for bits in profile.statistics.marks[:, colour].tolist()]
        y, uncertainty = (values[key][:, colour] for key in (column.key, column.uncertainty_key))
        curves.append(RegionCurve(reading.name, name, x, y, uncertainty, marks))
    chart = _chart(answer, curves, column, x_label=f"Distance along the line ({unit})")
    return replace(chart, note=reading.name) if chart.curves else chart


def histogram_chart(answer: MeasureAnswer, pick: Pick) -> Chart:
    curves, edges, notes, column = [], [], [], pick.column
    for reading in pick.one_of(answer.readings):
        if reading.spread is None:
            continue
        if column.key not in reading.spread.histograms:
            return Chart(note="A histogram shows S0, DoLP or AoP.")
        for colour, name in pick.colours_of(reading):
            found = reading.spread.histograms[column.key][colour]
            x, percent = (found.edges[:-1] + found.edges[1:]) / 2, 100 * found.shares
            marks = [reading.marks[colour]] * len(percent)
            if percent.any():
                curves.append(RegionCurve(reading.name, name, x, percent, x * np.nan, marks))
                edges.append(found.edges)
                notes.append(f"{name}: " * (len(reading.colours) > 1) + spread_in_words(reading, column, colour))
    if not curves:
        return _chart(answer, [])
    return Chart(curves, column.heading, "Share of the region (%)", ". ".join(notes), bin_edges=edges)


def recent_chart(answer: MeasureAnswer, pick: Pick, recent: RecentReadings) -> Chart:
    curves = []
    for reading in pick.among(answer.readings):
        points = [each for each in recent.points.get(reading.shape, ()) if pick.column.key in each.values]
        curves += _over_time(reading, pick, np.array([each.time_s for each in points], float) - answer.time_s, points)
    if curves and all(len(curve.x) < 2 for curve in curves):
        return Chart(note=_ONE_READING)
    return _chart(answer, curves, pick.column, x_label="Seconds before the last frame")


def course_chart(course: TimeCourse, readings: Sequence[RegionResult], pick: Pick) -> Chart:
    """Against time where every frame has one and they are in order, and otherwise against the frames' numbers."""
    count = min(map(len, course.points.values()), default=0)
    if not count:
        return Chart(note="Measuring the first frame…")
    first = next(iter(course.points.values()))[:count]
    positions, times_s = np.array([each.position for each in first]), np.array([each.time_s for each in first], float)
    is_timed = count > 1 and bool((np.diff(times_s) > 0).all())
    x, label = (times_s - times_s[0], "Time (s)") if is_timed else (positions, "Frame, counted from 0")
    curves = []
    for reading in pick.among([each for each in readings if each.name in course.points]):
        curves += _over_time(reading, pick, x, course.points[reading.name][:count])
    if not (curves := [curve for curve in curves if np.isfinite(curve.y).any()]):
        return Chart(note=f"No frame gives {pick.column.heading} there.")
    return Chart(curves, label, pick.column.heading, course.extent_in_words, pick.column.wraps, positions=positions)


def _over_time(reading: RegionResult, pick: Pick, x: Array, points: Sequence[Point]) -> list[RegionCurve]:
    """A frame in which the region was refused, or that has other colours, leaves a gap."""

    def numbers(key: str, colour: int) -> Array:
        return np.array([each.values[key][colour] if each and key in each.values else np.nan for each in alike], float)

    alike = [each if len(each.marks) == len(reading.colours) else None for each in points]
    return [
        RegionCurve(
            reading.name,
            name,
            x,
            numbers(pick.column.key, colour),
            numbers(pick.column.uncertainty_key, colour),
            [each.marks[colour] if each else "refused" for each in alike],
        )
        for colour, name in pick.colours_of(reading)
    ]


def _chart(
    answer: MeasureAnswer,
    curves: Sequence[RegionCurve],
    column: Column | None = None,
    *,
    x_label: str = "",
    y_label: str = "",
    x_tick: float | None = None,
) -> Chart:
    if not (curves := [curve for curve in curves if np.isfinite(curve.y).any()]):
        return Chart(note="There is no number to plot." if answer.readings else NO_REGIONS)
    wraps = bool(column and column.wraps)
    return Chart(curves, x_label, column.heading if column else y_label, wraps=wraps, x_tick=x_tick)
