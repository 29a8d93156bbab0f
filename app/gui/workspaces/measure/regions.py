"""The controls that make, name, type, delete, save and load the regions on the picture."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QPushButton, QSizePolicy, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import (
    action,
    disable_because,
    explain,
    number_box,
    paragraph,
    push_button,
)
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.saving import ask_for_file, ask_where_to_save, unused_path
from polarlab.app.gui.workspaces.measure.outline import Outline, Tool
from polarlab.app.gui.workspaces.measure.overlay import MAX_NAME_LENGTH, MAX_REGIONS, NO_REGIONS, RegionOverlay
from polarlab.app.gui.workspaces.measure.pixel_size import PixelSizeControls
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.images.items import binning_of
from polarlab.processing.lengths import length_in_words
from polarlab.processing.measuring import RegionSet, Shape
from polarlab.processing.measuring.shapes import parse_shape

LOCKED = "Stop the log first, so that its regions and its experiment stay the same."
_NAME_PX = 135
_TIPS = {
    Tool.RECTANGLE: "Drag on the picture to draw a rectangle",
    Tool.ELLIPSE: "Drag on the picture to draw an ellipse",
    Tool.POLYGON: "Click each vertex on the picture, and the first again to close it",
    Tool.LINE: "Drag on the picture to draw a line, which also gives a profile",
    Tool.RULER: "Drag along something of known length to find the pixel size, or measure a distance",
}
_NUMBERS = {Tool.POLYGON: "x, y; x, y; x, y; …", Tool.LINE: "x0, y0, x1, y1, width"}
_DRAWING_POLYGON = "Click each vertex, then the first again."
_EDITING_POLYGON = "Drag a dot to add a vertex. Double-click a vertex to remove it."


def button_row(*buttons: QWidget) -> QHBoxLayout:
    """Narrow enough for four to fit the side panel."""
    for button in buttons:
        button.setStyleSheet("padding: 3px 4px; min-width: 0;")
    return row(*buttons)


class RegionControls(QWidget):
    def __init__(self, services: Services, overlay: RegionOverlay, page: QWidget) -> None:
        """The keys work wherever the focus is on `page`."""
        super().__init__()
        self._services, self._overlay = services, overlay
        self._offered: Mapping[str, Shape] = {}
        self._folder: Path | None = None
        self.tool_buttons = {tool: self._tool_button(tool) for tool in Tool}
        self.name_edit, self.place_edit = QLineEdit(maxLength=MAX_NAME_LENGTH), QLineEdit()
        explain(self.name_edit, "The selected region's name")
        explain(self.place_edit, "In pixels from the top left corner. With no region selected, typing makes a new one.")
        self.name_edit.editingFinished.connect(self._rename)
        self.place_edit.editingFinished.connect(self._place)
        self._hint = paragraph("muted")
        self.average_box = number_box("Measure the mean of this many frames. Keep the scene still.")
        self.average_box.setRange(1, 64)
        self._make_actions(page)
        tip = "Copy them to this source. Check that they lie on the sample."
        self.reuse_button = push_button("", tip, lambda: overlay.change(self._offered, None))
        self.reuse_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._lay_out()
        overlay.chosen.connect(self._show_selection)
        services.feed.arrived.connect(self._follow_binning)
        self._follow_binning(services.feed.state)
        self._show_selection()

    def _tool_button(self, tool: Tool) -> QPushButton:
        def choose() -> None:
            if tool is Tool.RULER is self._overlay.tool:
                self._overlay.put_ruler_away()
            else:
                self._overlay.choose_tool(tool)
                self._overlay.select(None)

        button = push_button(tool.value, _TIPS[tool], choose)
        button.setCheckable(True)
        return button

    def _make_actions(self, page: QWidget) -> None:
        overlay, tip = self._overlay, "Put a region in the middle. Arrow keys move it, and with Shift resize it."
        self.add_action = action(page, "&New region", "N", tip, overlay.add_in_the_middle)
        self.delete_action = action(page, "&Delete the region", "Del", "Delete the selected region", self._delete)
        self.clear_action = action(page, "Delete &all regions…", "", "Start with a bare picture", self._ask_to_clear)
        self.undo_action = action(page, "&Undo", "Ctrl+Z", "Take back the last change to the regions", overlay.undo)
        tip = "Keep the regions and the pixel size in a file, for another day or for the command line"
        self.save_action = action(page, "Save the reg&ions…", "", tip, self._ask_to_save)
        self.load_action = action(page, "Load regio&ns…", "", "Put saved regions in place of these", self._ask_to_load)
        entries = {
            "New": self.add_action,
            "Delete": self.delete_action,
            "Undo": self.undo_action,
            "Delete all": self.clear_action,
            "Load…": self.load_action,
            "Save…": self.save_action,
        }
        self.buttons = {each: push_button(text, each.property("tip"), each.trigger) for text, each in entries.items()}

    def _lay_out(self) -> None:
        self._fields = fields = form(self)
        buttons = list(self.buttons.values())
        fields.addRow(button_row(*(button for tool, button in self.tool_buttons.items() if tool is not Tool.RULER)))
        fields.addRow(self._hint)
        fields.addRow("Name", self.name_edit)
        fields.addRow("Place", self.place_edit)
        fields.addRow(button_row(*buttons[:3]))
        fields.addRow(button_row(*buttons[3:]))
        fields.addRow(self.reuse_button)
        self.pixel_size = PixelSizeControls(self._services, self._overlay, self.tool_buttons[Tool.RULER], fields)
        fields.addRow("Average frames", self.average_box)

    def offer(self, others: tuple[str, Mapping[str, Shape]] | None) -> None:
        """Another source's name and regions, which the operator may copy while this one has none."""
        name, self._offered = others or ("", {})
        short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _NAME_PX)
        self.reuse_button.setText(f"Use the regions of {short}".replace("&", "&&"))
        self.refresh()

    def refresh(self) -> None:
        overlay = self._overlay
        self._fields.setRowVisible(self.reuse_button, bool(self._offered) and not overlay.shapes)
        locked = LOCKED if overlay.is_locked else None
        no_regions = None if overlay.shapes else overlay.notice or NO_REGIONS
        unselected = no_regions or ("Select a region first." if overlay.selected is None else None)
        no_more = f"There can be {MAX_REGIONS} regions." if len(overlay.shapes) >= MAX_REGIONS else overlay.notice
        reasons = {
            self.add_action: locked or no_more,
            self.delete_action: locked or unselected,
            self.clear_action: locked or no_regions,
            self.undo_action: locked or (None if overlay.can_undo else "The regions have not been changed."),
            self.load_action: locked or overlay.notice,
            self.save_action: overlay.notice or (None if overlay.pixel_size_um else no_regions),
        }
        for entry, reason in reasons.items():
            disable_because(entry, reason)
            disable_because(self.buttons[entry], reason)
        disable_because(self.reuse_button, locked)
        disable_because(self.name_edit, locked or unselected)
        disable_because(self.place_edit, locked or (no_more if unselected else overlay.notice))
        self.pixel_size.forbid(locked or overlay.notice)

    def region_set(self) -> RegionSet:
        overlay, (width, height) = self._overlay, self._overlay.frame_size
        return RegionSet(width=width, height=height, pixel_size_um=overlay.pixel_size_um, shapes=overlay.shapes)

    def take(self, regions: RegionSet) -> bool:
        """In place of the present ones, as one step that can be undone. Raises `InputError` unless they fit."""
        regions.require_size(*self._overlay.frame_size)
        if len(regions.shapes) > MAX_REGIONS or any(len(name) > MAX_NAME_LENGTH for name in regions.shapes):
            raise InputError(
                f"The window takes {MAX_REGIONS} regions, with names of up to {MAX_NAME_LENGTH} letters. "
                "Measure these with polarlab measure --regions."
            )
        return self._overlay.change_all(regions.shapes, None, regions.pixel_size_um or self._overlay.pixel_size_um)

    def _follow_binning(self, state: LiveState, previous: LiveState | None = None) -> None:
        if state.frame:
            self._overlay.binning = binning_of(state.frame)

    @property
    def _kind(self) -> Tool:
        """Of the region that typed numbers place."""
        selection = self._overlay.selection
        return Outline.of(selection[1]).kind if selection else self._overlay.shape_tool

    def _show_selection(self) -> None:
        overlay, kind = self._overlay, self._kind
        for tool, button in self.tool_buttons.items():
            button.setChecked(tool is overlay.tool)
        name, shape = overlay.selection or ("", None)
        numbers = str(shape).partition(" ")[2].split(",") if shape else []
        if kind is Tool.POLYGON:
            place = "; ".join(map(", ".join, zip(numbers[::2], numbers[1::2], strict=True)))
        else:
            place = ", ".join(numbers)
        self.name_edit.setText(name)
        self.place_edit.setText(place)
        self.place_edit.setCursorPosition(0)
        self.place_edit.setPlaceholderText(_NUMBERS.get(kind, "x, y, width, height"))
        self._hint.setText(_EDITING_POLYGON if shape else _DRAWING_POLYGON)
        self._fields.setRowVisible(self._hint, kind is Tool.POLYGON and overlay.tool is not Tool.RULER)
        self.refresh()

    def _rename(self) -> None:
        overlay, name = self._overlay, self.name_edit.text().strip()
        if overlay.selection and name and name != (before := overlay.selection[0]):
            if name in overlay.shapes:
                self._services.banner.show_error(InputError(f"A region is already named {name}. Choose another name."))
            else:
                renamed = {name if key == before else key: shape for key, shape in overlay.shapes.items()}
                overlay.change(renamed, overlay.selected)
        self._show_selection()

    def _place(self) -> None:
        if not self.place_edit.isModified():
            return
        self.place_edit.setModified(False)
        if text := self.place_edit.text().strip():
            try:
                # A shape's name may stand first, as it does in a log.
                shape = parse_shape(text if text[0].isalpha() else f"{self._kind.lower()} {text}")
                shape.require_inside(*self._overlay.frame_size)
            except InputError as error:
                self._services.banner.show_error(error)
            else:
                self._overlay.put_shape(self._overlay.selected, shape)
        self._show_selection()

    def _delete(self) -> None:
        if selection := self._overlay.selection:
            kept = {name: shape for name, shape in self._overlay.shapes.items() if name != selection[0]}
            if self._overlay.change(kept, len(kept) - 1):
                self._services.announce(f"Deleted {selection[0]}. Undo (Ctrl+Z) brings it back.")

    def _ask_to_clear(self) -> None:
        words = "Delete every region, with its readings in the time plot?"
        confirm(
            self, "Delete all regions", words, yes="Delete", no="Keep", on_yes=lambda: self._overlay.change({}, None)
        )

    def _ask_to_save(self) -> None:
        regions = self.region_set()

        def save(path: Path) -> None:
            try:
                regions.save(path, overwrite=True)
            except PolarlabError as error:
                self._services.banner.show_error(error)
            else:
                self._folder = path.parent
                self._services.announce(f"Saved the regions as {path.name}.")

        suggestion = unused_path(self._folder or default_output_folder(), "regions", ".json")
        ask_where_to_save(self, "Save the regions", suggestion, save)

    def _ask_to_load(self) -> None:
        def load(path: Path) -> None:
            try:
                is_taken = self.take(regions := RegionSet.load(path))
            except InputError as error:
                self._services.banner.show_error(error)
                return
            self._folder = path.parent
            if is_taken:
                size = (
                    f", and its pixel size of {length_in_words(regions.pixel_size_um)}" if regions.pixel_size_um else ""
                )
                self._services.announce(f"Loaded the regions of {path.name}{size}.")

        ask_for_file(self, "Load regions", self._folder or default_output_folder(), load, "Regions (*.json)")
