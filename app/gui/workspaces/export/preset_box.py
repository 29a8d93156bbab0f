"""The list that chooses the preset of exported figures."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain, guard_wheel
from polarlab.app.gui.widgets.saving import ask_for_file
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.figures.views import FigureSettings

_NONE, _COMPOSED, _BROWSE, _FILE = range(4)


class PresetBox(QComboBox):
    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self.preset: FigureSettings | None = None
        self.path: Path | None = None
        """The file that `preset` came from."""
        self.addItems(["None", "As in the figure composer", "From a file…"])
        explain(self, "Panels, size, inset and display settings, as laid out in the figure composer. Never remembered.")
        guard_wheel(self)
        self.setMinimumWidth(60)
        self._place = _NONE
        self.activated.connect(self._choose)

    def load(self, path: Path) -> None:
        self._services.jobs.start("", lambda _: FigureSettings.load(path), partial(self._use, _FILE, path))

    def _choose(self, place: int) -> None:
        self.setCurrentIndex(self._place)
        if place == _NONE:
            self._use(_NONE, None, None)
        elif place == _BROWSE:
            folder = self.path.parent if self.path else default_output_folder()
            ask_for_file(self, "Choose a figure preset", folder, self.load, "Figure presets (*.json)")
        elif place == _COMPOSED:
            from polarlab.app.gui.composer.remembered import composed

            if preset := composed(self._services):
                self._use(_COMPOSED, None, preset)
            else:
                self._services.announce(
                    "No figure has been composed yet. Click Save over a picture, and Make a figure."
                )

    def _use(self, place: int, path: Path | None, preset: FigureSettings | None) -> None:
        self._place, self.path, self.preset = place, path, preset
        self.removeItem(_FILE)
        if path:
            self.addItem(path.stem)
        self.setCurrentIndex(place)
        self.changed.emit()
