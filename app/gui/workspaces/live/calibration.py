"""The choice of calibration, and whether the view has it."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QToolButton

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, paragraph, say
from polarlab.app.gui.widgets.saving import ask_for_file
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.runtime.places import default_output_folder


class _Remembered(Remembered):
    is_on: bool = True
    path: Path | None = None


class CalibrationButton(QToolButton):
    """It sits in the status bar, so that every workspace shows it."""

    def __init__(self, services: Services) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self._services = services
        self._remembered = services.settings.section("calibration", _Remembered)
        self._said: object = None
        self.reason = paragraph()
        """Why the calibration is not applied. To be placed by the views."""
        self.reason.setStyleSheet(f"color: {theme.WARNING}; padding: 4px 10px")
        self.choices = QMenu(self)
        self.choices.aboutToShow.connect(self._fill)
        self.setMenu(self.choices)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        services.feed.arrived.connect(lambda state, _: self._show_state(state))
        self.choose(self._remembered.path, is_on=self._remembered.is_on)

    @property
    def choice(self) -> tuple[Path | None, bool]:
        """As `choose` takes it."""
        return self._remembered.path, self._remembered.is_on

    def choose(self, path: Path | None, *, is_on: bool = True) -> None:
        """Without a path, each camera's stored calibration is used."""
        self._remembered.is_on, self._remembered.path = is_on, path
        self._services.session.choose_calibration((path or "stored") if is_on else "none")
        self._show_state(self._services.feed.state)

    def _show_state(self, state: LiveState) -> None:
        fault = state.calibration_fault
        if state.calibration is not None:
            said = "Calibrated", theme.TEXT, f"The views are corrected by the calibration of {state.calibration.name}."
        elif fault:
            said = "Not calibrated", theme.WARNING, fault
        elif not self._remembered.is_on:
            said = "Calibration off", theme.MUTED, "Click to switch it on."
        elif state.raw is None or state.is_plain:
            said = "Calibration", theme.MUTED, "Choose what corrects a polarization camera's raw frames."
        else:
            said = "Not calibrated", theme.MUTED, "No calibration is stored for this camera. Make one in Calibrate."
        if said != self._said:
            self._said = said
            self.setText(said[0])
            self.setStyleSheet(f"QToolButton {{ color: {said[1]}; font-weight: bold; padding: 0 14px 0 4px }}")
            explain(self, said[2])
            say(self.reason, fault or "")

    def _fill(self) -> None:
        is_on, path = self._remembered.is_on, self._remembered.path
        entries = [("The camera's own", None, True), ("Off", path, False)]
        entries += [(path.name.replace("&", "&&"), path, True)] if path else []
        self.choices.clear()
        for text, file, on in entries:
            entry = self.choices.addAction(text)
            entry.setCheckable(True)
            entry.setChecked((file, on) == (path, is_on))
            entry.triggered.connect(lambda _=False, file=file, on=on: self.choose(file, is_on=on))
        self.choices.addAction("From a file…").triggered.connect(self._browse)

    def _browse(self) -> None:
        folder = self._remembered.path.parent if self._remembered.path else default_output_folder()
        ask_for_file(self.window(), "Choose a calibration", folder, self.choose)
