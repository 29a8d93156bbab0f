"""The two side panels of the Live workspace, and the menu entries that work their controls."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.camera import CameraSection
from polarlab.app.gui.viewer.controls.display import DisplaySection
from polarlab.app.gui.viewer.controls.histogram import HistogramSection
from polarlab.app.gui.viewer.controls.loupe import LoupeSection
from polarlab.app.gui.viewer.controls.probe import ProbeSection
from polarlab.app.gui.widgets.controls import action, disable_because, follow
from polarlab.app.gui.widgets.layouts import SidePanel
from polarlab.app.gui.workspaces.live.focus import FocusSection
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.live.view import LOUPE_SIDE
from polarlab.processing.files.opened import Item

_SHOWCASE_LOUPE = (0.66, 0.20)
_SHOWCASE_PROBE = (0.56, 0.88)


class Panels(QObject):
    view_changed = Signal()

    def __init__(self, services: Services, folded: set[str], page: QWidget) -> None:
        super().__init__(page)
        self._page = page
        self._followers: dict[QAction, QAbstractButton] = {}
        self.camera, self.histogram = CameraSection(services), HistogramSection(services)
        self.display, self.loupe = DisplaySection(services), LoupeSection(services)
        self.focus, self.probe = FocusSection(services), ProbeSection(services)
        self.left, self.right = SidePanel(252, folded), SidePanel(LOUPE_SIDE + 26, folded)
        sides = {
            self.left: (self.camera, self.histogram, self.display),
            self.right: (self.loupe, self.focus, self.probe),
        }
        self._frames = {each: side.add_section(each.title, each) for side in sides for each in sides[side]}
        for section in self._frames:
            section.view_changed.connect(self.view_changed)
        camera, display, probe = self.camera, self.display, self.probe
        self.camera_actions = [
            self._pressing("Auto &exposure", "E", "Set it once, just short of clipping", camera.auto_button),
            self._pressing("All &features…", "Ctrl+F", "Every other feature of the camera", camera.features_button),
        ]
        self.view_actions = [
            self._pressing("Auto &white balance", "W", "Make the frame grey on average", display.balance_button),
            self._pressing(
                "Show or hide the &marks", "M", "They cover clipped, dark and faulty pixels", display.marks_box
            ),
            self._pressing("&Pin or free the probe", "P", "A free probe follows the pointer", probe.pinned_box),
            action(page, "&Copy the probe's values", "Ctrl+C", "Copy them for a spreadsheet", probe.copy),
        ]
        self.loupe.open_action.toggled.connect(self._show_loupe)
        self._show_loupe()
        self.show_state(LiveState(), LiveState())

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        for section in self._frames:
            section.show_state(state, previous)
        for entry, button in self._followers.items():
            follow(entry, button)

    def show_readings(self, state: LiveState, only_in: SidePanel | None = None) -> None:
        for section in self._frames:
            if only_in is None or (section.isVisible() and only_in.isAncestorOf(section)):
                section.show_readings(state)

    def suit_sensor(self, *, is_plain: bool) -> None:
        disable_because(self.loupe.open_action, "A plain sensor needs no demosaicing." if is_plain else None)
        self._frames[self.focus].setVisible(is_plain)
        self._show_loupe()

    def _show_loupe(self) -> None:
        switch = self.loupe.open_action
        self._frames[self.loupe].setVisible(switch.isChecked() and switch.isEnabled())

    def place_markers(self, frame: Item, *, is_showcase: bool) -> None:
        """Start in the middle; but the middle of the simulated scene is bare wall, so there start on the exhibits."""
        for section, (across, down) in ((self.loupe, _SHOWCASE_LOUPE), (self.probe, _SHOWCASE_PROBE)):
            section.start_at((round(across * frame.width), round(down * frame.height)) if is_showcase else None)

    def _pressing(self, text: str, keys: str, tip: str, button: QAbstractButton) -> QAction:
        entry = action(self._page, text, keys, tip, button.click)
        self._followers[entry] = button
        return entry
