"""The choice of calibration, and whether the view has it."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QVBoxLayout

from polarlab.app.gui import theme
from polarlab.app.gui.datasets.parts import paragraph
from polarlab.app.gui.live.section import Section
from polarlab.app.gui.settings import Remembered
from polarlab.app.gui.widgets import choice_box, explain, file_dialog, plain_label
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.live import ImageFrame, LiveState
from polarlab.app.workflows.places import default_output_folder

_STORED, _OFF, _FILE = range(3)


class _Remembered(Remembered):
    is_on: bool = True
    path: Path | None = None


class CalibrationSection(Section):
    title = "Calibration"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._remembered = services.settings.section("calibration", _Remembered)
        self.box = choice_box("What corrects the views, measurements and exports. Raw samples are saved as they are.")
        self.box.setMinimumWidth(60)
        self.box.activated.connect(self._activate)
        self.reason = paragraph()
        self.reason.setStyleSheet(f"color: {theme.WARNING}")
        self.reason.hide()
        self.badge = plain_label()
        """In the status bar, so that it shows in every workspace."""
        services.status_bar.addPermanentWidget(self.badge)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.box)
        column.addWidget(self.reason)
        self._said: object = None
        self.choose(self._remembered.path, is_on=self._remembered.is_on)

    def choose(self, path: Path | None, *, is_on: bool = True) -> None:
        """Without a path, each camera's stored calibration is used."""
        self._remembered.is_on, self._remembered.path = is_on, path
        self.services.session.choose_calibration((path or "stored") if is_on else "none")
        self._fill()

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        frame, fault = state.frame, state.calibration_fault
        if frame is None or isinstance(frame, ImageFrame) or not frame.layout.is_polarized:
            said = "", theme.MUTED, ""
        elif state.calibration is not None:
            said = "Calibrated", theme.TEXT, "The views are corrected for this camera's own errors."
        elif fault:
            said = "Not calibrated: it cannot be applied", theme.WARNING, fault
        elif self._remembered.is_on:
            said = "Not calibrated", theme.MUTED, "No calibration is stored for this camera. Make one in Calibrate."
        else:
            said = "Not calibrated: switched off", theme.MUTED, "Switch it on under Calibration, in Live."
        if said != self._said:
            self._said = said
            self.badge.setText(said[0])
            self.badge.setStyleSheet(f"color: {said[1]}; font-weight: bold")
            explain(self.badge, said[2])
            self.reason.setText(fault or "")
            self.reason.setVisible(bool(fault))

    def _fill(self) -> None:
        path = self._remembered.path
        self.box.clear()
        self.box.addItems(["The camera's own", "Off", *([path.name] if path else []), "From a file…"])
        self.box.setCurrentIndex(_OFF if not self._remembered.is_on else _FILE if path else _STORED)

    def _activate(self, index: int) -> None:
        path = self._remembered.path
        if index < self.box.count() - 1:
            self.choose(None if index == _STORED else path, is_on=index != _OFF)
            return
        self._fill()
        folder = path.parent if path else default_output_folder()
        dialog = file_dialog(self, "Choose a calibration", folder, QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(lambda name: self.choose(Path(name)))
        dialog.open()
