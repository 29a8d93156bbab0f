"""The choice of the model behind the learned methods."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain, guard_wheel, plain_tip
from polarlab.app.gui.widgets.saving import ask_for_file
from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.runtime.places import default_output_folder

MODEL_FILTER = "Polarlab models (*.npz)"

_MAX_RECENT = 6
_TIP = "What the learned methods know. Views, probe and snapshots use it, and say “(own)” if it is yours."


class _Remembered(Remembered):
    chosen: Path | None = None
    recent: tuple[Path, ...] = ()


class ModelBox(QComboBox):
    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._remembered = services.settings.section("model", _Remembered)
        self._reading: Job | None = None
        # A remembered model that has gone stays chosen, so that the views fail aloud rather than use another.
        self.chosen = None if self._remembered.chosen is None else ChosenModel(self._remembered.chosen)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        explain(self, _TIP)
        guard_wheel(self)
        self.activated.connect(self._activate)
        self._fill()

    def choose(self, path: Path | None) -> None:
        """A file that is no model is an error, and the choice stays as it was."""
        if self._reading:
            self._reading.cancel.set()
        if path is None:
            self._use(None)
            return
        model = ChosenModel(path.absolute())
        self._reading = self._services.jobs.start(
            "Reading the model", lambda _: model.read(), lambda _: self._use(model)
        )

    def restore(self, path: Path | None) -> None:
        """At once and unread, so that no view is made with another meanwhile."""
        self._use(ChosenModel(path) if path else None)

    def catch_up(self) -> None:
        """With what was chosen in another box."""
        if (path := self._remembered.chosen) != (self.chosen and self.chosen.path):
            self.chosen = None if path is None else ChosenModel(path)
        self._fill()

    def _use(self, model: ChosenModel | None) -> None:
        self.chosen, self._remembered.chosen = model, None if model is None else model.path
        if model:
            self._remembered.recent = tuple(dict.fromkeys((model.path, *self._remembered.recent)))[:_MAX_RECENT]
        self._fill()
        self.changed.emit()

    def _fill(self) -> None:
        self.clear()
        self.addItem("Shipped")
        for path in dict.fromkeys((*([self.chosen.path] if self.chosen else []), *self._remembered.recent)):
            self.addItem(path.stem, str(path))
            self.setItemData(self.count() - 1, plain_tip(str(path)), Qt.ItemDataRole.ToolTipRole)
        self.addItem("From a file…")
        self.setCurrentIndex(1 if self.chosen else 0)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)

    def _activate(self, index: int) -> None:
        self.setCurrentIndex(1 if self.chosen else 0)
        if index < self.count() - 1:
            self.choose(Path(self.itemData(index)) if index else None)
            return
        folder = self._remembered.recent[0].parent if self._remembered.recent else default_output_folder()
        ask_for_file(self, "Choose a model", folder, self.choose, MODEL_FILTER)
