"""The histogram of raw samples."""

import numpy as np

from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.gui.widgets.plots import add_curve, small_plot
from polarlab.app.workflows.live.saving.tables import Curve, LinePlot
from polarlab.app.workflows.live.state import LiveState
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.images.histogram import Histogram


class HistogramSection(Section):
    title = "Raw histogram"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._shown: Histogram | None = None
        self._levels: tuple[float, float] | None = None
        self._plot = small_plot(74)
        self._plot.hideAxis("left")
        self._plot.setRange(xRange=(-0.06, 1.09), yRange=(0, 1.05), padding=0)
        self._plot.getAxis("bottom").setTicks([[]])
        explain(self._plot, "Raw samples from black to white, in sensor counts. Heights are on a square-root scale.")
        self.curves = {name: add_curve(self._plot, colour) for name, colour in theme.CHANNEL_COLOURS.items()}
        offer_saving(self._plot, services, "histogram", plot=self._counts)
        self.clipped_label = plain_label(role="muted")
        fill_column(self, self._plot, self.clipped_label, spacing_px=3)

    def _counts(self) -> LinePlot | None:
        if (histogram := self._shown) is None:
            return None
        edges = np.linspace(histogram.black_level, histogram.white_level, histogram.counts.shape[1] + 1)
        curves = [
            Curve(name, (edges[:-1] + edges[1:]) / 2, 100 * counts / max(counts.sum(), 1), theme.CHANNEL_COLOURS[name])
            for name, counts in zip(COLOURS if len(histogram.counts) == 3 else ("Grey",), histogram.counts, strict=True)
        ]
        return LinePlot("Raw level", "Share of samples (%)", curves)

    def show_readings(self, state: LiveState) -> None:
        if state.histogram is self._shown:
            return
        self._shown = histogram = state.histogram
        names = () if histogram is None else COLOURS if len(histogram.counts) == 3 else ("Grey",)
        for name, curve in self.curves.items():
            curve.setVisible(name in names)
        if histogram is None:
            self.clipped_label.clear()
            return
        heights = np.sqrt(histogram.counts / np.maximum(histogram.counts.sum(axis=1, keepdims=True), 1))
        for name, counts in zip(names, heights / max(heights.max(), 1e-9), strict=True):
            self.curves[name].setData(np.linspace(0, 1, len(counts)), counts)
        black, white = levels = histogram.black_level, histogram.white_level
        if levels != self._levels:
            self._levels = levels
            middle = (black + white) / 2
            ticks = ((0, black), (0.5, round(middle) if white - black > 16 else middle), (1, white))
            self._plot.getAxis("bottom").setTicks([[(at, f"{level:g}") for at, level in ticks]])
        share = histogram.clipped_share
        amount = "Nothing" if not share else "Under 0.01%" if share < 1e-4 else f"{share:.2%}"
        self.clipped_label.setText(f"{amount} clipped")
