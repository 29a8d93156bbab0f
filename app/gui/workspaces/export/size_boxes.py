"""The choices that make exported numbers smaller."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.widgets.controls import check_box, choice_box, disable_because
from polarlab.app.gui.workspaces.export.choices import RememberedExport
from polarlab.processing.core.errors import InputError
from polarlab.processing.images.formats import Format
from polarlab.processing.images.slimming.options import SizeOptions

NO_NUMBERS = "Choose a format for numbers first."

_BINNINGS = (2, 3, 4, 8)


class SizeBoxes(QObject):
    changed = Signal()

    def __init__(self, remembered: RememberedExport, parent: QObject) -> None:
        super().__init__(parent)
        self._remembered = remembered
        self.compress_box = check_box("Compress", "Without loss. It is slower, and noise leaves little to gain.")
        tip = "16-bit floats: about half the size, with three digits, and AoP to 0.06°. Never remembered."
        self.half_box = check_box("Half precision", tip)
        self.binning_box = choice_box(
            "Average the channels over blocks of pixels, then derive the rest. Never remembered.",
            [("No binning", 1), *((f"{side}×{side}: size ÷ {side**2}", side) for side in _BINNINGS)],
        )
        self.binning_box.setMinimumWidth(60)
        self._is_half, self._binning = False, 1
        self.boxes = self.compress_box, self.half_box, self.binning_box
        self.compress_box.clicked.connect(self._compress)
        self.half_box.clicked.connect(lambda on: self._shrink(on, self._binning))
        self.binning_box.activated.connect(lambda: self._shrink(self._is_half, self.binning_box.currentData()))

    def suit(self, formats: Sequence[Format], products: Sequence[str]) -> None:
        """A choice that does not fit is shown off, and comes back when it fits again."""

        def fits(control: QWidget, size: SizeOptions) -> bool:
            reason = None if formats else NO_NUMBERS
            try:
                for each in formats:
                    each.require_fit(size, products)
            except InputError as error:
                reason = str(error)
            disable_because(control, reason)
            return reason is None

        self.compress_box.setChecked(fits(self.compress_box, SizeOptions(compress=True)) and self._remembered.compress)
        self.half_box.setChecked(fits(self.half_box, SizeOptions(half=True)) and self._is_half)
        binning = self._binning if fits(self.binning_box, SizeOptions(binning=2)) else 1
        self.binning_box.setCurrentIndex(self.binning_box.findData(binning))

    def _compress(self, is_on: bool) -> None:
        self._remembered.compress = is_on
        self.changed.emit()

    def _shrink(self, is_half: bool, binning: int) -> None:
        self._is_half, self._binning = is_half, binning
        self.changed.emit()
