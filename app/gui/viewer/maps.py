"""What a viewer keeps for the maps against a reference: their scales, and the line that reads them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain
from polarlab.app.workflows.live.state import LiveState, Tile
from polarlab.processing.display import MAP_TOP_FIELDS, DisplaySettings
from polarlab.processing.products import ProductChoice


def reads_maps(choices: Iterable[ProductChoice]) -> bool:
    return any(each.record.needs_reference and each.record.is_listed for each in choices)


class HeldScales:
    """A scale that the operator has not set holds still, and only widens when a frame outgrows it.

    One that never moved would stay at the noise of the empty field when the part is put in.
    """

    def __init__(self) -> None:
        self._tops: dict[str, float] = {}

    def forget(self) -> None:
        self._tops = {}

    def widen_for(self, tiles: Sequence[Tile], experiment: object) -> bool:
        """Whether any scale changed. Tiles that are still of another experiment may have another unit."""
        before = dict(self._tops)
        for tile in tiles:
            if tile.fitted_top and tile.experiment is experiment:
                field = MAP_TOP_FIELDS[tile.product.name]
                self._tops[field] = max(tile.fitted_top, self._tops.get(field, 0))
        return self._tops != before

    def applied_to(self, display: DisplaySettings) -> DisplaySettings:
        tops = {field: top for field, top in self._tops.items() if getattr(display, field) is None}
        return replace(display, **tops)  # type: ignore[arg-type]


class MapReading(QLabel):
    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, alignment=Qt.AlignmentFlag.AlignCenter)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setContentsMargins(6, 3, 6, 3)
        explain(self, "The map at the probe, with one standard uncertainty. Amber numbers cannot be trusted.")
        self.hide()

    def show_state(self, state: LiveState) -> None:
        probe, readings = state.probe, state.map_readings if state.probe else ()
        self.setText(" · ".join([f"x {probe.x}, y {probe.y}", *map(str, readings)]) if probe and readings else "")
        if (look := "" if all(each.is_valid for each in readings) else f"color: {theme.WARNING}") != self.styleSheet():
            self.setStyleSheet(look)
