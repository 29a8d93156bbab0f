"""The controls that name, delete and restore the regions on the picture."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QSizePolicy, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, explain, number_box, push_button
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.workspaces.measure.canvas import MAX_NAME_LENGTH, MAX_ROIS, NO_REGIONS, MeasureCanvas
from polarlab.app.workflows.measuring.live import Roi, ShapeKind
from polarlab.processing.core.errors import InputError

LOCKED = "Stop the log first, so that its regions and its experiment stay the same."
_NAME_PX = 135


def button_row(*buttons: QWidget) -> QHBoxLayout:
    """Narrow enough for four to fit the side panel."""
    for button in buttons:
        button.setStyleSheet("padding: 3px 4px; min-width: 0;")
    return row(*buttons)


class RegionControls(QWidget):
    def __init__(self, services: Services, canvas: MeasureCanvas, page: QWidget) -> None:
        """The keys work wherever the focus is on `page`."""
        super().__init__()
        self._services, self._canvas = services, canvas
        self.tool_box = choice_box("What a drag on the picture draws", [(kind.value, None) for kind in ShapeKind])
        self.tool_box.activated.connect(lambda: setattr(canvas, "tool", ShapeKind(self.tool_box.currentText())))
        self.name_edit = QLineEdit(maxLength=MAX_NAME_LENGTH)
        explain(self.name_edit, "The selected region's name")
        self.name_edit.editingFinished.connect(self._rename)
        self.average_box = number_box("Measure the mean of this many frames. Keep the scene still.")
        self.average_box.setRange(1, 64)
        tip = "Put a region in the middle of the picture. Arrow keys move it, and with Shift resize it."
        self.add_action = action(page, "&New region", "N", tip, canvas.add_in_the_middle)
        self.delete_action = action(page, "&Delete the region", "Del", "Delete the selected region", self._delete)
        self.clear_action = action(page, "Delete &all regions…", "", "Start with a bare picture", self._ask_to_clear)
        self.undo_action = action(page, "&Undo", "Ctrl+Z", "Take back the last change to the regions", canvas.undo)
        entries = self.add_action, self.delete_action, self.clear_action, self.undo_action
        self.buttons = {
            entry: push_button(text, entry.property("tip"), entry.trigger)
            for entry, text in zip(entries, ("New", "Delete", "Delete all", "Undo"), strict=True)
        }
        self._offered: list[Roi] = []
        tip = "Copy them to this source. Check that they lie on the sample."
        self.reuse_button = push_button("", tip, lambda: canvas.change(self._offered, None))
        self.reuse_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._fields = fields = form(self)
        fields.addRow("Draw", self.tool_box)
        fields.addRow("Name", self.name_edit)
        fields.addRow(button_row(*self.buttons.values()))
        fields.addRow(self.reuse_button)
        fields.addRow("Average frames", self.average_box)
        canvas.chosen.connect(self._show_name)
        for signal in (canvas.chosen, canvas.edited):
            signal.connect(self.refresh)
        self.refresh()

    def offer(self, others: tuple[str, list[Roi]] | None) -> None:
        """Another source's name and regions, which the operator may copy while this one has none."""
        name, self._offered = others or ("", [])
        short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _NAME_PX)
        self.reuse_button.setText(f"Use the regions of {short}".replace("&", "&&"))
        self.refresh()

    def refresh(self) -> None:
        canvas = self._canvas
        self._fields.setRowVisible(self.reuse_button, bool(self._offered) and not canvas.rois)
        locked = LOCKED if canvas.is_locked else None
        no_regions = None if canvas.rois else canvas.notice or NO_REGIONS
        unselected = no_regions or ("Select a region first." if canvas.selected is None else None)
        is_full = len(canvas.rois) >= MAX_ROIS
        reasons = {
            self.add_action: f"There can be {MAX_ROIS} regions." if is_full else canvas.notice,
            self.delete_action: unselected,
            self.clear_action: no_regions,
            self.undo_action: None if canvas.can_undo else "The regions have not been changed.",
        }
        for entry, reason in reasons.items():
            disable_because(entry, locked or reason)
            disable_because(self.buttons[entry], locked or reason)
        disable_because(self.reuse_button, locked)
        disable_because(self.name_edit, locked or unselected)

    def _show_name(self) -> None:
        index = self._canvas.selected
        self.name_edit.setText("" if index is None else self._canvas.rois[index].name)

    def _rename(self) -> None:
        index, rois, name = self._canvas.selected, self._canvas.rois, self.name_edit.text().strip()
        if index is not None and name and name != rois[index].name:
            if any(roi.name == name for roi in rois):
                self._services.banner.show_error(InputError(f"A region is already named {name}. Choose another name."))
            else:
                self._canvas.change([*rois[:index], replace(rois[index], name=name), *rois[index + 1 :]], index)
        self._show_name()

    def _delete(self) -> None:
        if (index := self._canvas.selected) is not None:
            kept = list(self._canvas.rois)
            name = kept.pop(index).name
            if self._canvas.change(kept, len(kept) - 1 if kept else None):
                self._services.announce(f"Deleted {name}. Undo (Ctrl+Z) brings it back.")

    def _ask_to_clear(self) -> None:
        words = "Delete every region, with its readings in the time plot?"
        confirm(
            self, "Delete all regions", words, yes="Delete", no="Keep", on_yes=lambda: self._canvas.change([], None)
        )
