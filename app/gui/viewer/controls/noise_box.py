"""The choice of the noise to remove."""

from typing import Annotated

from pydantic import AfterValidator
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QInputDialog

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain, guard_wheel
from polarlab.processing.core.errors import InputError
from polarlab.processing.noise import Noise, parse_noise

RememberedNoise = Annotated[str, AfterValidator(lambda text: "none" if text == "none" else "auto")]
"""A stated level suits one set of frames and would blur the next, so it does not outlast the window."""

_CHOICES = {"auto": "Auto", "none": "None"} | {f"{gain_db}dB": f"{gain_db} dB" for gain_db in (0, 6, 12, 18, 24, 36)}
_TIP = (
    "What denoising methods remove. Auto takes it from the frame's gain, and removes none where the gain is "
    "unknown. For such frames, choose the gain that they were taken at: too high a one blurs detail."
)
_QUESTION = (
    "A gain such as 15dB, or the standard deviations of shot and dark noise\nas shares of white, such as 0.01,0.001:"
)


class NoiseBox(QComboBox):
    changed = Signal(str)
    """With the choice as `parse_noise` reads it."""

    def __init__(self, services: Services, text: str = "auto") -> None:
        super().__init__()
        self._banner = services.banner
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(5)
        explain(self, _TIP)
        guard_wheel(self)
        self.activated.connect(self._activate)
        self.show_choice(text)

    @property
    def noise(self) -> Noise:
        return parse_noise(self._text)

    def show_choice(self, text: str) -> None:
        self._text = text
        self.clear()
        for value, title in (_CHOICES | {text: _CHOICES.get(text, text)}).items():
            self.addItem(title, value)
        self.addItem("Other…")
        self.setCurrentIndex(self.findData(text))

    def _activate(self, index: int) -> None:
        if (text := self.itemData(index)) is not None:
            self._choose(text)
            return
        self.show_choice(self._text)
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("State the noise")
        dialog.setLabelText(_QUESTION)
        dialog.textValueSelected.connect(self._choose)
        dialog.open()

    def _choose(self, text: str) -> None:
        try:
            parse_noise(text)
        except InputError as error:
            self._banner.show_error(error)
            return
        self.show_choice("".join(text.lower().split()).replace("db", "dB"))
        self.changed.emit(self._text)
