"""The mount of the polarizer, or of a wave plate."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QSizePolicy

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import check_box, disable_because, explain, number_box, plain_label, push_button
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.workspaces.devices.motor import MotorSection
from polarlab.app.workflows.devices.state import Activity, DevicesState, RotatorState
from polarlab.drivers.motors import ROTATOR_ROLES


class RotatorSection(MotorSection):
    kind = "rotator"

    def __init__(self, services: Services, role: str) -> None:
        super().__init__(services, role)
        self._state, controller = RotatorState(), self.controller
        self._optic = optic = ROTATOR_ROLES[role]
        axis = optic if role == "rotator" else "fast axis"
        self.position_label = plain_label()
        self.position_label.setFont(theme.font(17, bold=True))
        self.position_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        explain(self.position_label, f"The angle of the {axis}, as the stage last reported it")
        tip = "Find the stage's reference, once after switching on"
        self.home_button = push_button("Home", tip, lambda: controller.home(role))
        self.stop_button = push_button("Stop", "Stop every motor now (Ctrl+.)", controller.stop)
        self.angle_box = number_box(f"The angle to turn the {axis} to. Enter starts the move.", "°", 3, 5)
        self.angle_box.setRange(-720, 720)
        self.go_button = push_button("Go", "Turn to this angle", self._go)
        self.step_box = number_box("How far each jog turns", "°", 3)
        self.step_box.setRange(0.001, 360)
        self.step_box.setValue(5)
        self.back_button = push_button("−", "Jog to a smaller angle", lambda: self._jog(-1))
        self.forward_button = push_button("+", "Jog to a larger angle", lambda: self._jog(1))
        self.zero_box = number_box(f"The stage's reading when the {axis} is at 0°", "°", 3)
        self.zero_box.setRange(-360, 360)
        self.zero_box.valueChanged.connect(
            lambda zero_deg: controller.set_mounting(replace(self._state.mounting, zero_deg=zero_deg), role)
        )
        self.zero_button = push_button("Here", "Call the present position 0°", self._zero_here)
        tip = f"Tick if the {optic} turns clockwise, in the image, as the stage's reading rises"
        self.reverse_box = check_box("Reversed", tip)
        self.reverse_box.clicked.connect(
            lambda ticked: controller.set_mounting(replace(self._state.mounting, direction=-1 if ticked else 1), role)
        )
        layout = form(self.controls)
        layout.addRow(row(self.position_label, self.home_button, self.stop_button))
        layout.addRow("Angle", row(self.angle_box, self.go_button))
        layout.addRow("Jog", row(self.step_box, self.back_button, self.forward_button))
        layout.addRow("Zero", row(self.zero_box, self.zero_button, self.reverse_box))

    def show_state(self, state: DevicesState) -> None:
        self._state = rotator = state.rotators[self.role]
        status, borrowed = rotator.status, self.show_connection(state, rotator)
        is_busy = rotator.activity is not Activity.READY
        if status is None:
            self.position_label.setText("–")
        elif rotator.activity is Activity.HOMING:
            # Until home is found, the reading shows progress but is no angle of the optic.
            self.position_label.setText(f"({status.stage_deg:z.1f}°)" if status.moving else "–")
        elif not status.homed:
            self.position_label.setText("Not homed")
        else:
            # A reading taken before the move must not pass for the present angle.
            self.position_label.setText(f"{'from ' if is_busy and not status.moving else ''}{status.angle_deg:z.3f}°")
        unhomed = None if status and status.homed else "Home the rotator first."
        moving = "Wait for the move to end, or stop it." if is_busy else None
        for control in (self.go_button, self.back_button, self.forward_button):
            disable_because(control, borrowed or unhomed)
        for setting in (self.home_button, self.zero_box, self.reverse_box):
            disable_because(setting, borrowed or moving)
        disable_because(self.zero_button, borrowed or unhomed or moving)
        self.reverse_box.setChecked(rotator.mounting.direction < 0)
        if self.zero_box.cleanText() == self.zero_box.textFromValue(self.zero_box.value()):
            with QSignalBlocker(self.zero_box):
                self.zero_box.setValue(rotator.mounting.zero_deg)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.focusWidget() is self.angle_box:
            self.go_button.click()
        else:
            super().keyPressEvent(event)

    def _go(self) -> None:
        self.angle_box.interpretText()
        self.controller.move_to(self.angle_box.value(), self.role)

    def _jog(self, sign: int) -> None:
        self.step_box.interpretText()
        self.controller.jog(sign * self.step_box.value(), self.role)

    def _zero_here(self) -> None:
        if (status := self._state.status) is None:
            return
        old = self._state.mounting
        new = replace(old, zero_deg=math.fmod(status.stage_deg, 360))
        use = partial(self.controller.set_mounting, new, self.role)
        # A zero that is not the stage's own has been measured, and every later angle depends on it.
        if old.zero_deg and old != new:
            words = f"The zero of the {self._optic} is {old.zero_deg:z.3f}°. Replace it with {new.zero_deg:z.3f}°?"
            confirm(self, "Replace the zero", words, yes="Replace", no="Keep", on_yes=use)
        else:
            use()
