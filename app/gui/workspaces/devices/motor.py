"""What the rotators' and the wheel's sections share: choosing a device, connecting it, and saying how it is."""

from typing import Any

from PySide6.QtWidgets import QSizePolicy, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import choice_box, disable_because, explain, plain_label, push_button
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.workflows.devices.state import Activity, DevicesState, MotorKind, MotorState
from polarlab.drivers.discovery import Found

_WORDS = {
    Activity.DISCONNECTED: "Not connected",
    Activity.CONNECTING: "Connecting…",
    Activity.READY: "Ready",
    Activity.HOMING: "Homing…",
    Activity.MOVING: "Moving…",
    Activity.LOST: "Lost: check its cable. Reconnecting…",
}


def _listed_name(device: Found[Any]) -> str:
    """A bench often has several of one model."""
    return device.name if device.simulated or device.kind != "rotator" else f"{device.name} · {device.serial_number}"


class MotorSection(QWidget):
    kind: MotorKind

    def __init__(self, services: Services, role: str) -> None:
        super().__init__()
        self.controller, self.role = services.devices, role
        self._motor = MotorState()
        self._entries: dict[str, str] = {}
        self.device_box = choice_box(f"The {self.kind} to connect")
        self.device_box.setPlaceholderText(f"Choose a {self.kind}")
        self.device_box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.device_box.activated.connect(self._show_connect_button)
        tip = "Nothing moves on connecting. A device left connected is connected again at the next launch."
        self.connect_button = push_button("Connect", tip, self._toggle)
        self.status_label = plain_label(role="muted", wrap=True)
        self.status_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.simulated_tag = plain_label("SIMULATED", "tag")
        explain(self.simulated_tag, "This device is computed, and moves nothing on your bench.")
        self.controls = QWidget()
        fill_column(
            self,
            row(self.device_box, self.connect_button),
            row(self.status_label, self.simulated_tag),
            self.controls,
            spacing_px=5,
        )

    def show_connection(self, state: DevicesState, motor: MotorState) -> str | None:
        """Returns why the operator cannot command the device now, if that is so."""
        self._motor = motor
        self._list_devices(state)
        borrowed = f"It is in use by {motor.borrower}." if motor.borrower else None
        serial = f" · serial {motor.info.serial_number}" if motor.info and not motor.info.simulated else ""
        self.status_label.setText(borrowed or _WORDS[motor.activity] + serial)
        style = f"QLabel {{ color: {theme.ERROR}; }}" if motor.activity is Activity.LOST else ""
        if style != self.status_label.styleSheet():
            self.status_label.setStyleSheet(style)
        self.simulated_tag.setVisible(bool(motor.info and motor.info.simulated))
        self.controls.setVisible(motor.info is not None)
        disable_because(self.device_box, "Disconnect this one first." if motor.device_id else None)
        self._show_connect_button()
        return borrowed

    def _list_devices(self, state: DevicesState) -> None:
        taken = {motor.device_id for role, motor in state.motors.items() if role != self.role}
        found = [device for device in state.found.devices if device.kind == self.kind and device.id not in taken]
        entries, in_use = {device.id: _listed_name(device) for device in found}, self._motor.device_id
        if in_use:
            entries.setdefault(in_use, self._motor.info.name if self._motor.info else in_use)
        # Only the operator chooses a simulated device, or knows which of several turns what.
        real = [device.id for device in found if not device.simulated]
        is_plain = len(real) == 1 and self.role == self.kind
        chosen = in_use or self.device_box.currentData() or (real[0] if is_plain else None)
        if entries != self._entries:
            self._entries = entries
            self.device_box.clear()
            for device_id, name in entries.items():
                self.device_box.addItem(name, device_id)
        self.device_box.setCurrentIndex(self.device_box.findData(chosen))

    def _show_connect_button(self) -> None:
        motor = self._motor
        self.connect_button.setText("Disconnect" if motor.device_id else "Connect")
        unchosen = None if self.device_box.currentData() else f"Choose a {self.kind} first."
        disable_because(self.connect_button, f"It is in use by {motor.borrower}." if motor.borrower else unchosen)

    def _toggle(self) -> None:
        if self._motor.device_id:
            self.controller.disconnect(self.role)
        else:
            self.controller.connect(self.role, self.device_box.currentData())
