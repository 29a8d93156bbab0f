"""The Devices panel, beside whichever workspace is shown."""

from pydantic import Field
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QToolBar, QWidget

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, disable_because, plain_label, push_button
from polarlab.app.gui.widgets.layouts import SidePanel, spacer, stack
from polarlab.app.gui.workspaces.devices.found import CamerasSection, MissingSection
from polarlab.app.gui.workspaces.devices.rotator import RotatorSection
from polarlab.app.gui.workspaces.devices.self_test import SelfTestSection
from polarlab.app.gui.workspaces.devices.wheel import WheelSection
from polarlab.app.workflows.devices.state import DevicesState
from polarlab.app.workflows.live.state import LiveState
from polarlab.drivers.motors import ROTATOR_ROLES

_WIDTH_PX = 316


class _Remembered(Remembered):
    folded: set[str] = Field(default_factory=set)


class DevicesPanel(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._has_searched = False
        self.cameras, self.missing = CamerasSection(), MissingSection(services)
        self.rotators = {role: RotatorSection(services, role) for role in ROTATOR_ROLES}
        self.rotator, self.wheel = self.rotators["rotator"], WheelSection(services)
        self.self_test = SelfTestSection(services)
        sections = SidePanel(_WIDTH_PX, services.settings.section("devices", _Remembered).folded)
        sections.add_section("Cameras", self.cameras)
        for role, optic in ROTATOR_ROLES.items():
            sections.add_section(f"Rotator: {optic}", self.rotators[role])
        sections.add_section("Filter wheel", self.wheel)
        sections.add_section("Self-test", self.self_test)
        sections.add_section("Missing a device?", self.missing)

        bar, title = QToolBar(), plain_label(" Devices")
        title.setFont(theme.font(13, bold=True))
        self.search_button = push_button("Search again", "Look for cameras and motors", services.devices.search)
        for widget in (title, spacer(), self.search_button):
            bar.addWidget(widget)
        tip = "Hide this panel. The devices stay connected."
        action(bar, "Close", "", tip, services.devices_action.trigger, icon="close")
        self.setLayout(layout := stack(bar, sections, grows=sections))
        layout.setContentsMargins(1, 0, 0, 0)
        self.setFixedWidth(_WIDTH_PX + 1)
        services.device_feed.arrived.connect(self._show_devices)
        services.feed.arrived.connect(self._show_live)
        self._show_devices(DevicesState())

    def showEvent(self, event: QShowEvent) -> None:
        if not self._has_searched:
            self._services.devices.search()

    def _show_devices(self, state: DevicesState) -> None:
        self._has_searched |= state.searching or bool(state.found.devices)
        self.search_button.setText("Searching…" if state.searching else "Search again")
        disable_because(self.search_button, "A search is under way." if state.searching else None)
        self.cameras.show_state(state, self._services.feed.state)
        for rotator in self.rotators.values():
            rotator.show_state(state)
        for section in (self.wheel, self.missing):
            section.show_state(state)
        self.self_test.show_availability()

    def _show_live(self, state: LiveState, previous: LiveState) -> None:
        if (state.phase, state.source, state.borrower) != (previous.phase, previous.source, previous.borrower):
            self.cameras.show_state(self._services.device_feed.state, state)
            self.self_test.show_availability()
