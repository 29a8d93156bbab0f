"""The probe: one pixel's numbers, and its intensity against the polarizer's angle."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from polarlab.app.gui.base.keeping import grabber, offer_saving
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.canvas import centre_of
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.viewer.views import is_steadied, method_name
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import check_box, explain, plain_label
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.gui.widgets.plots import add_curve, add_points, small_plot
from polarlab.app.workflows.live.saving.tables import Curve, LinePlot, NumberTable
from polarlab.app.workflows.live.state import LiveState
from polarlab.processing.core.conventions import ANGLES_DEG, COLOURS
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import intensity_behind_polarizer
from polarlab.processing.figures.views import Side
from polarlab.processing.files.opened import Item
from polarlab.processing.images.probe import Probe, ProbeReading
from polarlab.processing.images.validity import Invalid, in_words

_MIN_PLAIN_S0 = 0.01
_ROWS = (*(f"{angle}°" for angle in ANGLES_DEG), "S0", "S1", "S2", "DoLP", "AoP")
_S3_ROWS = ("S3", "DoP", "Ellipt.", "Hand")
_HANDS = {1: "right", -1: "left", 0: "–"}
_ROW_PX = 14
_NO_PIXEL = "No pixel to read yet"
_CURVE_DEG = np.linspace(0, 180, 46)


def _cells(reading: ProbeReading) -> list[str]:
    numbers = (*reading.channels, reading.s0, reading.s1, reading.s2)
    # A merged frame's shadows would all read 0.000.
    light = _faint if 0 < reading.s0 < _MIN_PLAIN_S0 and not reading.validity & Invalid.DARK else _short
    # Light without polarization has no angle, and 179.96° must not read as 180.0°.
    angle = f"{round(reading.aop_deg, 1) % 180:.1f}°" if reading.dolp >= 0.0005 else "–"
    cells = [*map(light, numbers), _short(reading.dolp), angle]
    if reading.s3 is None or reading.dop is None or reading.handedness is None:
        return cells
    ellipticity = f"{reading.ellipticity_deg:z.1f}°" if reading.dop >= 0.0005 else "–"
    return [*cells, light(reading.s3), _short(reading.dop), ellipticity, _HANDS[reading.handedness]]


def _faint(number: float) -> str:
    return f"{number:z.1e}".replace("e-0", "e-")


def _short(number: float) -> str:
    return f"{number:z.3f}" if abs(number) < 100 else f"{number:.2g}"


def _numbers_of(reading: ProbeReading) -> list[float]:
    circular = (reading.s3, reading.dop, reading.ellipticity_deg, reading.handedness)
    linear = (*reading.channels, reading.s0, reading.s1, reading.s2, reading.dolp, reading.aop_deg)
    return [*linear, *(number for number in circular if number is not None)]


def _readings(probe: Probe | None) -> dict[str, ProbeReading]:
    if probe is None or probe.total is None:
        return {}
    if len(probe.colours) == 1:
        return {"Grey": probe.total}
    return {**dict(zip(COLOURS, probe.colours, strict=True)), "Sum": probe.total}


class _Table(QWidget):
    """Painted in one go, since fifty labels that change together are slow."""

    def __init__(self) -> None:
        super().__init__()
        self.readings: dict[str, ProbeReading] = {}
        self.setFixedHeight(_ROW_PX * (len(_ROWS) + 1))
        explain(self, "Linear values, with the sensor's white at 1. Amber ones cannot be trusted. Ctrl+C copies them.")

    @property
    def has_s3(self) -> bool:
        return any(reading.s3 is not None for reading in self.readings.values())

    @property
    def rows(self) -> list[str]:
        return [*_ROWS, *_S3_ROWS * self.has_s3]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setFont(theme.font(11))
            width = (self.width() - 36) / 4

            def column(area: QRectF, align: Qt.AlignmentFlag, colour: str, cells: list[str], first_row: int) -> None:
                painter.setPen(QColor(colour))
                for index, cell in enumerate(cells, first_row):
                    painter.drawText(area.translated(0, index * _ROW_PX), align | Qt.AlignmentFlag.AlignVCenter, cell)

            painter.fillRect(QRectF(0, 8 * _ROW_PX, self.width(), 2 * _ROW_PX), QColor(theme.CONTROL))
            column(QRectF(2, 0, 36, _ROW_PX), Qt.AlignmentFlag.AlignLeft, theme.MUTED, self.rows, 1)
            for index, (name, reading) in enumerate(self.readings.items()):
                area, right = QRectF(34 + index * width, 0, width, _ROW_PX), Qt.AlignmentFlag.AlignRight
                column(area, right, theme.CHANNEL_COLOURS.get(name, theme.MUTED), [name], 0)
                column(area, right, theme.WARNING if reading.validity else theme.TEXT, _cells(reading), 1)


class ProbeSection(Section):
    title = "Probe"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._pixel: tuple[int, int] | None = None
        self.side, self.in_loupe = Side.FIRST, False
        """The picture in which it was placed, and whose numbers it reads."""
        self._shown: Probe | None = None
        self._top = 0.0
        self._before_pinning: tuple[tuple[int, int] | None, bool] = None, False
        self.place_label = plain_label(_NO_PIXEL)
        self.raw_label = plain_label(role="muted")
        self.raw_label.setFont(theme.font(11))
        for label in (self.place_label, self.raw_label):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tip = "Keep the probe in place (P). Unpinned, it follows the pointer; a click pins it."
        self.pinned_box = check_box("Pinned", tip)
        self.table = _Table()
        self._plot = small_plot(84)
        self._plot.setXRange(-6, 194, padding=0)
        self._plot.getAxis("bottom").setTicks([[(angle, f"{angle}°") for angle in (*ANGLES_DEG, 180)]])
        self._plot.getAxis("left").setWidth(34)
        self._plot.getAxis("left").setTicks([[]])
        explain(self._plot, "Intensity behind a polarizer at each angle: the four channels, and Malus's law.")
        self.curves = {name: add_curve(self._plot, colour) for name, colour in theme.CHANNEL_COLOURS.items()}
        self._points = {name: add_points(self._plot, colour) for name, colour in theme.CHANNEL_COLOURS.items()}
        offer_saving(self.table, services, self._file_stem, picture=grabber(self.table), numbers=self._numbers)
        offer_saving(self._plot, services, self._file_stem, plot=self._malus_plot)
        fill_column(self, row(self.place_label, self.pinned_box), self.raw_label, self.table, self._plot, spacing_px=2)

    def follow(self, x: int, y: int, side: Side) -> None:
        if not self.pinned_box.isChecked() and ((x, y), side) != (self._pixel, self.side):
            self._pixel, self.side, self.in_loupe = (x, y), side, False
            self.view_changed.emit()

    def undo_pin(self) -> None:
        """The first click of a double-click was not meant for the probe."""
        self._pixel, was_pinned = self._before_pinning
        self.pinned_box.setChecked(was_pinned)

    def pin(self, x: int, y: int, side: Side | None = Side.FIRST, *, in_loupe: bool = False) -> None:
        """With no `side`, it stays in the picture that it is in."""
        self._before_pinning = self._pixel, self.pinned_box.isChecked()
        self._pixel = x, y
        if side is not None:
            self.side, self.in_loupe = side, in_loupe
        self.pinned_box.setChecked(True)
        self.view_changed.emit()

    def start_at(self, pixel: tuple[int, int] | None) -> None:
        self._pixel = pixel
        self.pinned_box.setChecked(False)

    def pixel_in(self, frame: Item, visible: Region) -> tuple[int, int]:
        """A free probe that the view has left behind waits in its middle, so that it reads a picture."""
        x, y = self._pixel or (frame.width // 2, frame.height // 2)
        if not (self.pinned_box.isChecked() or visible.intersection(Region(x, y, 1, 1)).area):
            x, y = self._pixel = centre_of(visible)
        return min(max(x, 0), frame.width - 1), min(max(y, 0), frame.height - 1)

    def copy(self) -> None:
        """As tab-separated text, which a spreadsheet takes."""
        if self._shown is None:
            return
        lines = [[self.place_label.text(), self.raw_label.text()], ["", *self.table.rows, "Validity"]]
        for name, reading in self.table.readings.items():
            numbers = _numbers_of(reading)
            lines.append([name, *(f"{number:.6g}" for number in numbers), _faults(reading.validity) or "valid"])
        QApplication.clipboard().setText("\n".join("\t".join(line) for line in lines))

    def _file_stem(self) -> str:
        return f"probe-x{self._shown.x}-y{self._shown.y}" if self._shown else "probe"

    def _numbers(self) -> NumberTable:
        rows = [[name, *_numbers_of(each), _faults(each.validity)] for name, each in self.table.readings.items()]
        linear = (*(f"I{angle}" for angle in ANGLES_DEG), *_ROWS[4:-1], "AoP (°)")
        circular = ("S3", "DoP", "Ellipticity (°)", "Handedness") * self.table.has_s3
        return NumberTable(["Colour", *linear, *circular, "Marks"], rows)

    def _malus_plot(self) -> LinePlot:
        curves = []
        for name, reading in self.table.readings.items():
            if name in self.curves:
                colour, marks = theme.CHANNEL_COLOURS[name], [_faults(reading.validity)] * len(ANGLES_DEG)
                measured = np.array(ANGLES_DEG), np.array(reading.channels)
                curves.append(Curve(name, *measured, colour, marks, is_joined=False))
                curves.append(Curve(f"{name}, fitted", _CURVE_DEG, self.curves[name].yData, colour))
        return LinePlot("Polarizer angle (°)", "Intensity", curves)

    def show_readings(self, state: LiveState) -> None:
        if state.probe is self._shown:
            return
        self._shown = probe = state.probe
        self.table.readings = readings = _readings(probe)
        self.table.setFixedHeight(_ROW_PX * (len(self.table.rows) + 1))
        self.table.update()
        for widget in (self.table, self._plot):
            widget.setVisible(not state.is_plain)
        self._plot_readings({name: reading for name, reading in readings.items() if name in self.curves})
        if probe is None:
            self.place_label.setText(_NO_PIXEL)
            self.raw_label.clear()
            return
        self.place_label.setText(f"x {probe.x}, y {probe.y} · {method_name(probe.method, state.probe_model)}")
        sample = "Steadied" if is_steadied(state) else "Raw"
        raw = "No mosaic" if probe.raw_value is None else f"{sample} {probe.raw_value:g}"
        if probe.raw_angle_deg is not None:
            colour = "" if probe.raw_colour is None else f" {COLOURS[probe.raw_colour]}"
            raw += f" at {probe.raw_angle_deg}°{colour}"
        faults = probe.validity
        for reading in probe.colours:
            faults |= reading.validity
        side = state.probe_square_px
        table = ", ".join(filter(None, (f"{side}×{side} mean" * (side > 1), "denoised" * probe.denoised)))
        self.raw_label.setText(" · ".join(filter(None, (raw, _faults(faults), table and f"table {table}"))))

    def _plot_readings(self, readings: dict[str, ProbeReading]) -> None:
        peak = 1e-3
        for name, curve in self.curves.items():
            curve.setVisible(name in readings)
            self._points[name].setVisible(name in readings)
            if reading := readings.get(name):
                stokes = np.array([[reading.s0], [reading.s1], [reading.s2]])
                intensities = intensity_behind_polarizer(stokes[0], stokes[1], stokes[2], _CURVE_DEG)
                curve.setData(_CURVE_DEG, intensities)
                self._points[name].setData(ANGLES_DEG, reading.channels)
                peak = max(peak, intensities.max(), *reading.channels)
        # The scale moves in steps and with some slack, so that noise does not shake the axis.
        if not self._top / 3 < peak <= self._top:
            decade = 10 ** math.floor(math.log10(peak))
            self._top = next(step * decade for step in (1, 2, 5, 10, 20) if step * decade >= peak)
            self._plot.setYRange(-0.04 * self._top, 1.14 * self._top, padding=0)
            self._plot.getAxis("left").setTicks([[(level, f"{level:g}") for level in (0, self._top / 2, self._top)]])


def _faults(validity: Invalid) -> str:
    return ", ".join(in_words(validity))
