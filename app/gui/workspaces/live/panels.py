"""The two side panels of the Live workspace, and the menu entries that work their controls."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QWidget

from polarlab.app.gui.viewer.controls.camera import CameraSection
from polarlab.app.gui.viewer.controls.histogram import HistogramSection
from polarlab.app.gui.viewer.viewer import Viewer
from polarlab.app.gui.widgets.controls import action, follow
from polarlab.app.gui.widgets.layouts import SidePanel
from polarlab.app.gui.workspaces.live.focus import FocusSection
from polarlab.app.workflows.live.view import LOUPE_SIDE


class Panels:
    def __init__(self, viewer: Viewer, folded: set[str], page: QWidget) -> None:
        services, self._page = viewer.services, page
        self._followers: dict[QAction, QAbstractButton] = {}
        self.camera, self.histogram, self.focus = (
            CameraSection(services),
            HistogramSection(services),
            FocusSection(services),
        )
        self.display, self.loupe, self.probe = viewer.display, viewer.loupe, viewer.probe
        self.left, self.right = SidePanel(252, folded), SidePanel(LOUPE_SIDE + 26, folded)
        for panel, sections in (
            (self.left, (self.camera, self.histogram, self.display)),
            (self.right, (self.loupe, self.focus, self.probe)),
        ):
            for section in sections:
                viewer.add_section(panel, section)
        camera, display, probe = self.camera, self.display, self.probe
        self.camera_actions = [
            self._pressing("Auto &exposure", "E", "Set it once, just short of clipping", camera.auto_button),
            self._pressing(
                "F&ind a camera feature…", "Ctrl+F", "Every other feature of the camera", camera.features_button
            ),
        ]
        self.view_actions = [
            self._pressing("Fit the scales", "T", "Once, to what is in view", display.fit_button),
            self._pressing("Auto &white balance", "W", "Make what is nearly grey neutral", display.balance_button),
            self._pressing(
                "Show or hide the &marks", "M", "They outline clipped, dark and faulty pixels", display.marks_box
            ),
            self._pressing("&Pin or free the probe", "P", "A free probe follows the pointer", probe.pinned_box),
        ]
        self.copy_action = action(page, "&Copy the probe's values", "Ctrl+C", "Copy them for a spreadsheet", probe.copy)
        self.follow_controls()

    def follow_controls(self) -> None:
        for entry, button in self._followers.items():
            follow(entry, button)

    def _pressing(self, text: str, keys: str, tip: str, button: QAbstractButton) -> QAction:
        entry = action(self._page, text, keys, tip, button.click)
        self._followers[entry] = button
        return entry
