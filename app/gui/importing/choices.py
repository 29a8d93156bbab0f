"""The import dialog's pictures: a preview on each layout and bit depth, and the products of what is chosen."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QAbstractButton, QButtonGroup, QHBoxLayout, QLabel, QLineEdit, QToolButton, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, explain, image_over, plain_label
from polarlab.app.gui.widgets.layouts import column, row, stack
from polarlab.app.workflows.library.importing import ImportTrial
from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, MONO, Layout
from polarlab.processing.figures.thumbnails import depth_preview, layout_preview, planes_preview, product_previews
from polarlab.processing.images.image import PolarImage

_LAYOUTS = {
    IMX250MYR: ("Colour polarization", "Sony's colour sensor: polarizers at 90°, 45° over 135°, 0°, under RGGB"),
    IMX250MZR: ("Mono polarization", "Sony's mono sensor: polarizers at 90°, 45° over 135°, 0°"),
    MONO: ("No polarization", "A plain sensor, which measures intensity only"),
}
_LAYOUT_PREVIEW = QSize(132, 176)
_DEPTH_PREVIEW = QSize(72, 44)
_PRODUCT_PREVIEW = QSize(168, 126)
_PRODUCTS = ("Intensity", "DoLP", "AoP")
_GAP_PX = 6
_ADVICE = (
    "Each choice shows the picture, a close-up of a smooth part, and DoLP.\n"
    "A grid in the close-up means a wrong choice; so does a colour choice without colour."
)


class _Choices(QWidget):
    """A line of words, over a row of pictured buttons of which one at most is chosen."""

    chosen = Signal()

    def __init__(self, words: str = "") -> None:
        super().__init__()
        self._words, self._row, self._group = plain_label(words, "muted"), QHBoxLayout(), QButtonGroup(self)
        self._column = stack(self._words, self._row, grows=self._row)
        self._column.setSpacing(_GAP_PX)
        self.setLayout(self._column)

    def _add(self, text: str, tip: str) -> QToolButton:
        button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setText(text)
        button.setCheckable(True)
        button.setProperty("role", "choice")
        explain(button, tip)
        self._group.addButton(button)
        self._row.addWidget(button)
        return button

    def _check_only(self, chosen: QAbstractButton | None) -> None:
        self._group.setExclusive(False)
        for button in self._group.buttons():
            button.setChecked(button is chosen)
        self._group.setExclusive(True)


class LayoutChoices(_Choices):
    def __init__(self) -> None:
        super().__init__(_ADVICE)
        self.buttons = {each.name: self._add(f"{words}\n{each}", tip) for each, (words, tip) in _LAYOUTS.items()}
        tip = "A mosaic with its angles or colours in another order"
        self._other_button = self._add("Another layout\n(type it below)", tip)
        tip = "The camera has sorted its samples into four pictures, side by side"
        self.tiles_button = self._add("Four tiles\n(one for each angle)", tip)
        tip = "Each page, plane or channel is a whole picture, taken through a polarizer at one angle"
        self.angles_button = self._add("Whole pictures\n(one for each angle)", tip)
        self.angles_button.hide()
        self.other_edit = QLineEdit(placeholderText="Angles row by row, then any Bayer order: 0,45,135,90:RGGB")
        explain(self.other_edit, "The four angles of a 2×2 cell, in degrees. A colour sensor adds its Bayer order.")
        self._column.addLayout(row(plain_label("Another layout "), self.other_edit))
        self._group.buttonClicked.connect(self.chosen)
        self.other_edit.textEdited.connect(lambda: self._other_button.setChecked(True))
        self._other_button.clicked.connect(lambda: self.other_edit.setFocus())

    @property
    def name(self) -> str:
        """Of the chosen or typed layout, which may be no layout at all."""
        typed = self.other_edit.text().strip() if self._other_button.isChecked() else ""
        return next((name for name, button in self.buttons.items() if button.isChecked()), typed)

    @property
    def form(self) -> str | None:
        """`tiles` or `angles`, if it is chosen to be no mosaic."""
        return "tiles" if self.tiles_button.isChecked() else "angles" if self.angles_button.isChecked() else None

    def choose(self, name: str, form: str | None = None) -> None:
        self.other_edit.setText("" if name in self.buttons else name)
        named = self.buttons.get(name, self._other_button) if name else None
        self._check_only({"tiles": self.tiles_button, "angles": self.angles_button}.get(form or "", named))

    def show_trial(self, trial: ImportTrial, offset: tuple[int, int]) -> None:
        self.setVisible(trial.needs_layout)
        sample, size = trial.sample, _in_screen_pixels(_LAYOUT_PREVIEW, self)
        for name, button in (*self.buttons.items(), (self.other_edit.text(), self._other_button)):
            try:
                pixels = layout_preview(sample, Layout.parse(name).cropped(*offset), *size) if sample else None
            except InputError:
                pixels = None
            _show_on(button, pixels, _LAYOUT_PREVIEW)
            disable_because(button, trial.mosaic_fault if trial.samples.planes else None)
        planes = trial.samples.planes
        _show_on(self.tiles_button, planes_preview(planes[:1], *size) if planes else None, _LAYOUT_PREVIEW)
        _show_on(self.angles_button, planes_preview(planes, *size) if planes else None, _LAYOUT_PREVIEW)
        self.angles_button.setVisible(trial.may_be_angles or self.angles_button.isChecked())


class DepthChoices(_Choices):
    def __init__(self) -> None:
        super().__init__()
        self.bits: int | None = None
        self.buttons: dict[int, QToolButton] = {}
        self._row.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self._group.idClicked.connect(self._choose)

    def show_trial(self, trial: ImportTrial) -> None:
        sample, levels = trial.sample, trial.white_levels
        if list(levels) != list(self.buttons):
            for button in self.buttons.values():
                self._group.removeButton(button)
                button.hide()
                button.deleteLater()
            self.buttons = {bits: self._add("", "The depth that the camera was set to") for bits in levels}
        planes = trial.samples.planes
        plain, size = planes[0] if planes else None, _in_screen_pixels(_DEPTH_PREVIEW, self)
        for bits, button in self.buttons.items():
            self._group.setId(button, bits)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setText(f"{bits} bits\nwhite {levels[bits]:.0f}")
            _show_on(button, depth_preview(plain, levels[bits], *size) if plain is not None else None, _DEPTH_PREVIEW)
        self._check_only(self.buttons.get(self.bits or 0))
        brightest = f"Its brightest sample is {trial.samples.brightest:g}. " if trial.samples.planes else ""
        white = f" It is now {sample.white_level:.0f}." if sample and not trial.needs_bits else ""
        self._words.setText(f"{brightest}The bit depth and the alignment set where white is.{white}")
        self.setVisible(bool(levels))

    def _choose(self, bits: int) -> None:
        self.bits = bits
        self.chosen.emit()


class ProductPreviews(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.pictures = [QLabel() for _ in _PRODUCTS]
        across = QHBoxLayout(self)
        across.setContentsMargins(0, 0, 0, 0)
        for picture, title in zip(self.pictures, _PRODUCTS, strict=True):
            picture.setFixedSize(_PRODUCT_PREVIEW)
            across.addWidget(column(plain_label(f"{title}, as chosen", "muted"), picture))

    def show_item(self, item: RawFrame | PolarImage | None) -> None:
        made = product_previews(item, *_in_screen_pixels(_PRODUCT_PREVIEW, self)) if item else []
        ratio = self.devicePixelRatioF()
        for index, picture in enumerate(self.pictures):
            pixmap = _pixmap(made[index] if index < len(made) else None, _PRODUCT_PREVIEW * ratio)
            pixmap.setDevicePixelRatio(ratio)
            picture.setPixmap(pixmap)


def _in_screen_pixels(size: QSize, widget: QWidget) -> tuple[int, int]:
    scaled = size * widget.devicePixelRatioF()
    return scaled.width(), scaled.height()


def _show_on(button: QToolButton, pixels: Bytes | None, size: QSize) -> None:
    button.setIconSize(size)
    button.setIcon(QIcon(_pixmap(pixels, size)))


def _pixmap(pixels: Bytes | None, blank_size: QSize) -> QPixmap:
    if pixels is not None:
        return QPixmap.fromImage(image_over(pixels))
    blank = QPixmap(blank_size)
    blank.fill(theme.CANVAS)
    return blank
