"""The filter wheel."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import choice_box, disable_because, explain, plain_label, push_button
from polarlab.app.gui.widgets.layouts import fill_column, row, spacer
from polarlab.app.gui.workspaces.devices.motor import MotorSection
from polarlab.app.workflows.devices.state import Activity, DevicesState, WheelState


class WheelSection(MotorSection):
    kind = "wheel"

    def __init__(self, services: Services) -> None:
        super().__init__(services, "wheel")
        self._state = WheelState()
        self.slot_buttons: list[QPushButton] = []
        self.name_edits: list[QLineEdit] = []
        self.slot_label = plain_label()
        self.speed_box = choice_box("Slow is gentler on heavy filters", [("Slow", False), ("Fast", True)])
        self.speed_box.activated.connect(lambda: self.controller.set_wheel_fast(self.speed_box.currentData()))
        self._grid = QGridLayout()
        self._grid.setSpacing(4)
        fill_column(
            self.controls,
            self._grid,
            row(self.slot_label, spacer(), plain_label("Speed "), self.speed_box),
            spacing_px=5,
        )

    def show_state(self, state: DevicesState) -> None:
        previous, self._state = self._state, (wheel := state.wheel)
        borrowed = self.show_connection(state, wheel)
        if len(wheel.slot_names) != len(self.name_edits):
            self._make_slots(len(wheel.slot_names))
        if wheel.slot_names != previous.slot_names:
            for edit, name in zip(self.name_edits, wheel.slot_names, strict=True):
                if not edit.isModified():
                    edit.setText(name)
        self._show_slot()
        self.speed_box.setCurrentIndex(int(wheel.fast))
        for control in (*self.slot_buttons, *self.name_edits, self.speed_box):
            disable_because(control, borrowed)

    def _show_slot(self) -> None:
        in_beam = self._state.slot if self._state.activity is Activity.READY else None
        self.slot_label.setText(f"Slot {in_beam} is in the beam" if in_beam else "")
        for slot, button in enumerate(self.slot_buttons, 1):
            button.setChecked(slot == in_beam)

    def _make_slots(self, count: int) -> None:
        for widget in (*self.slot_buttons, *self.name_edits):
            self._grid.removeWidget(widget)
            widget.deleteLater()
        self.slot_buttons, self.name_edits = [], []
        for slot in range(1, count + 1):
            button = push_button(str(slot), f"Bring slot {slot} into the beam", partial(self._move, slot))
            button.setCheckable(True)
            button.setFixedWidth(38)
            edit = QLineEdit(placeholderText="Unnamed", maxLength=60)
            explain(edit, f"The name of the filter in slot {slot}")
            edit.editingFinished.connect(self._rename)
            column, line = divmod(slot - 1, -(-count // 2))
            self._grid.addWidget(button, line, 2 * column)
            self._grid.addWidget(edit, line, 2 * column + 1)
            self.slot_buttons.append(button)
            self.name_edits.append(edit)

    def _move(self, slot: int) -> None:
        # The mark follows what the wheel reports, not the click.
        self._show_slot()
        self.controller.move_wheel(slot)

    def _rename(self) -> None:
        if any(edit.isModified() for edit in self.name_edits):
            for edit in self.name_edits:
                edit.setModified(False)
            self.controller.name_slots([edit.text() for edit in self.name_edits])
