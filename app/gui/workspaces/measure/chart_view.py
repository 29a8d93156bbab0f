"""Draws a chart on screen. On a course, a cursor marks the frame that is shown, and can be dragged."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent
from PySide6.QtWidgets import QLabel, QStackedLayout, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import plain_label
from polarlab.app.gui.widgets.plots import small_plot
from polarlab.app.workflows.measuring.charts import Chart, RegionCurve
from polarlab.processing.core.arrays import Array

_MAX_DOTTED_POINTS = 50
_MAX_BARS = 400
_ANY_HEIGHT_PX = 2**24 - 1


class ChartView(QWidget):
    scrubbed = Signal(int)
    """The place in playback of the point under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.chart = Chart()
        self._position: int | None = None
        self.plot = small_plot(120)
        self.plot.setMaximumHeight(_ANY_HEIGHT_PX)
        self.plot.getPlotItem().setContentsMargins(2, 10, 14, 0)
        self.plot.showGrid(x=True, y=True, alpha=0.25)
        self.plot.enableAutoRange()
        self.plot.getAxis("bottom").setHeight(36)
        self.plot.getAxis("left").setWidth(66)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).enableAutoSIPrefix(False)
            self.plot.getAxis(side).setStyle(maxTickLevel=0, hideOverlappingLabels=side == "bottom")
        self.plot.viewport().installEventFilter(self)
        self.cursor_line = pg.InfiniteLine(pen=pg.mkPen(theme.TEXT))
        self.cursor_line.addMarker("v", 1, 9)
        self.notice: QLabel = plain_label(role="muted", wrap=True)
        self.notice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.notice.setStyleSheet(f"background: {theme.CANVAS}; padding: 20px")
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.notice)
        self._pages.addWidget(self.plot)

    def show_chart(self, chart: Chart, inks: list[str]) -> None:
        before, self.chart = self.chart, chart
        self.notice.setText("" if chart.curves else chart.note)
        self._pages.setCurrentWidget(self.plot if chart.curves else self.notice)
        self.plot.clear()
        if (chart.x_label, chart.y_label, chart.x_tick) != (before.x_label, before.y_label, before.x_tick):
            self.plot.setLabels(bottom=chart.x_label, left=chart.y_label)
            # An axis centres its label only when it is resized.
            for side in ("left", "bottom"):
                self.plot.getAxis(side).resizeEvent()
            self.plot.getAxis("bottom").setTickSpacing(*((chart.x_tick, chart.x_tick) if chart.x_tick else ()))
        for index, (curve, ink) in enumerate(zip(chart.drawn(), inks, strict=True)):
            if chart.bin_edges:
                steps = {"stepMode": "center", "fillLevel": 0, "brush": _faint(ink)}
                self.plot.addItem(pg.PlotCurveItem(chart.bin_edges[index], curve.y, pen=ink, **steps))
            else:
                self._add_line(curve, ink, wraps=chart.wraps)
            if (crossed := curve.is_marked).any():
                x, y = curve.x[crossed], curve.y[crossed]
                self.plot.addItem(pg.ScatterPlotItem(x, y, symbol="x", size=7, pen=None, brush=theme.WARNING))
        if chart.positions.size:
            self.plot.addItem(self.cursor_line, ignoreBounds=True)
            self.follow(self._position)
        self.plot.setCursor(Qt.CursorShape.SplitHCursor if chart.positions.size else Qt.CursorShape.ArrowCursor)

    def follow(self, position: int | None) -> None:
        """A mean stands at its last frame, and the cursor is there for each of its frames."""
        self._position, positions = position, self.chart.positions
        is_plotted = position is not None and positions.size > 0 and position <= positions[-1]
        self.cursor_line.setVisible(bool(is_plotted))
        if is_plotted:
            self.cursor_line.setValue(self.chart.curves[0].x[np.searchsorted(positions, position or 0)])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_held = isinstance(event, QMouseEvent) and bool(event.buttons() & Qt.MouseButton.LeftButton)
        if isinstance(event, QMouseEvent) and is_held and self.chart.positions.size:
            x = self.plot.getViewBox().mapSceneToView(self.plot.mapToScene(event.position().toPoint())).x()
            self.scrubbed.emit(int(self.chart.positions[np.abs(self.chart.curves[0].x - x).argmin()]))
            return True
        return False

    def _add_line(self, curve: RegionCurve, ink: str, *, wraps: bool) -> None:
        x, y, is_known = curve.x, curve.y, np.isfinite(curve.y)
        # No stroke spans a gap, or joins the two sides of an angle's wrap.
        is_joined = np.append(np.abs(np.diff(y)) < (90 if wraps else np.inf), False)
        self.plot.addItem(pg.PlotCurveItem(x, y, pen=ink, connect=is_joined, antialias=True))
        if (has_band := is_known & np.isfinite(curve.uncertainty)).any():
            self._add_band(x[has_band], y[has_band], curve.uncertainty[has_band], ink)
        is_dotted = is_known & ((x.size <= _MAX_DOTTED_POINTS) | ~(is_joined | np.roll(is_joined, 1)))
        if is_dotted.any():
            self.plot.addItem(pg.ScatterPlotItem(x[is_dotted], y[is_dotted], size=4, pen=None, brush=ink))

    def _add_band(self, x: Array, y: Array, reach: Array, ink: str) -> None:
        """Bars side by side, each around all the points that it covers. They draw far quicker than a filled path."""
        starts = np.arange(0, x.size, -(-x.size // _MAX_BARS))
        low, high = np.minimum.reduceat(y - reach, starts), np.maximum.reduceat(y + reach, starts)
        width_px = 3 if x.size <= _MAX_DOTTED_POINTS else max(round(self.plot.getViewBox().width() / starts.size), 1)
        pen = pg.mkPen(_faint(ink), width=width_px)
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        self.plot.addItem(pg.ErrorBarItem(x=x[starts], y=(low + high) / 2, height=high - low, pen=pen))


def _faint(ink: str) -> QColor:
    colour = QColor(ink)
    colour.setAlpha(70)
    return colour
