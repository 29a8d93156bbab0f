"""The size of a pixel on the sample: typed, or found from a ruler of known length."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFormLayout, QLineEdit, QPushButton

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import disable_because, explain, paragraph
from polarlab.app.gui.widgets.layouts import row
from polarlab.app.gui.workspaces.measure.outline import Tool
from polarlab.app.gui.workspaces.measure.overlay import RegionOverlay
from polarlab.processing.core.errors import InputError
from polarlab.processing.lengths import checked_pixel_size_um, length_in_words, parse_length_um, parse_pixel_size_um

# Each end is placed to about a pixel, so a shorter ruler could be off by over 5%.
_MIN_RULER_PX = 30
_TOO_SHORT = f"To set the pixel size, draw a ruler of {_MIN_RULER_PX} pixels or more."


class PixelSizeControls(QObject):
    def __init__(
        self, services: Services, overlay: RegionOverlay, ruler_button: QPushButton, fields: QFormLayout
    ) -> None:
        """It adds its rows to `fields`."""
        super().__init__(fields)
        self._services, self._overlay = services, overlay
        self.size_edit = QLineEdit(placeholderText="such as 12.5 µm", maxLength=30)
        explain(self.size_edit, "The size on the sample of one sensor pixel. It gives lengths, areas and scale bars.")
        self.size_edit.editingFinished.connect(self._take_size)
        self.length_edit = QLineEdit(placeholderText="such as 10 mm, then Enter", maxLength=30)
        explain(self.length_edit, "The true length of what the ruler spans. Enter sets the pixel size from it.")
        self.length_edit.returnPressed.connect(self._take_length)
        self._hint = paragraph("muted")
        self._fields = fields
        fields.addRow("Pixel size", row(self.size_edit, ruler_button))
        fields.addRow(self._hint)
        fields.addRow("True length", self.length_edit)
        overlay.chosen.connect(self._show)
        overlay.ruled.connect(self.length_edit.setFocus)
        self._show()

    def forbid(self, reason: str | None) -> None:
        for edit in (self.size_edit, self.length_edit):
            disable_because(edit, reason)

    def _show(self) -> None:
        overlay = self._overlay
        self.size_edit.setText(length_in_words(overlay.pixel_size_um, 6) if overlay.pixel_size_um else "")
        if not overlay.ruler:
            self.length_edit.clear()
        is_long = overlay.ruler is not None and overlay.ruler.length_px >= _MIN_RULER_PX
        self._hint.setText(_TOO_SHORT if overlay.ruler else "Drag along something of known length.")
        self._fields.setRowVisible(self._hint, overlay.tool is Tool.RULER and not is_long)
        self._fields.setRowVisible(self.length_edit, is_long)

    def _take_size(self) -> None:
        if self.size_edit.isModified():
            self.size_edit.setModified(False)
            text = self.size_edit.text().strip()
            try:
                self._set(parse_pixel_size_um(text) if text else None)
            except InputError as error:
                self._services.banner.show_error(error)
            self._show()

    def _take_length(self) -> None:
        overlay, text = self._overlay, self.length_edit.text().strip()
        if not (overlay.ruler and text):
            return
        try:
            size_um = checked_pixel_size_um(parse_length_um(text) / overlay.ruler.length_px / overlay.binning)
        except InputError as error:
            self._services.banner.show_error(error)
            return
        if self._set(size_um):
            self._services.announce(f"One sensor pixel covers {length_in_words(size_um)} of the sample.")
            overlay.put_ruler_away()

    def _set(self, size_um: float | None) -> bool:
        return self._overlay.change_all(self._overlay.shapes, self._overlay.selected, size_um)
