"""How frames are solved. All viewers share one method, model and noise."""

from typing import Any

from pydantic import Field, model_validator
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar, QWidget

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.model_box import ModelBox
from polarlab.app.gui.viewer.controls.noise_box import NoiseBox, RememberedNoise
from polarlab.app.gui.viewer.state import QUALITIES, Quality
from polarlab.app.gui.viewer.views import NO_MOSAIC, NO_POLARIZATION, method_name
from polarlab.app.gui.widgets.controls import choice_box, disable_because, plain_label
from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.live.view import AUTO
from polarlab.processing.demosaic import METHODS

_METHOD_TIP = (
    "How the views are demosaiced. Auto takes the best method that keeps up at this zoom, and the export's on a "
    "paused or still frame. Quick is only a preview. Each picture says which one made it."
)


class RememberedLive(Remembered):
    quality: Quality = AUTO
    noise: RememberedNoise = "auto"
    folded: set[str] = Field(default_factory=set)

    @model_validator(mode="before")
    @classmethod
    def _follow_the_default(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Up to 0.2.0 it was `method`, whose default of Quick was stored as if it had been chosen."""
        method = stored.get("method")
        return {"quality": method} | stored if isinstance(method, str) and method in METHODS else stored


class MethodBoxes(QObject):
    changed = Signal()

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self._remembered = services.settings.section("live", RememberedLive)
        self.method_box = choice_box(_METHOD_TIP, [(method_name(method), method) for method in QUALITIES])
        self.model_box, self.noise_box = ModelBox(services), NoiseBox(services)
        self._entries: list[QAction] = []
        self.method_box.activated.connect(lambda: self.choose(self.method_box.currentData()))
        self.model_box.changed.connect(self.changed)
        self.noise_box.changed.connect(self.choose_noise)
        self.catch_up()

    @property
    def method(self) -> str:
        return self._remembered.quality

    @property
    def noise_text(self) -> str:
        return self._remembered.noise

    @property
    def model(self) -> ChosenModel | None:
        self.model_box.catch_up()
        return self.model_box.chosen

    def add_to(self, bar: QToolBar, *, method_only: bool = False) -> None:
        boxes = ("Method", self.method_box), ("Model", self.model_box), ("Noise", self.noise_box)
        for title, box in boxes[:1] if method_only else boxes:
            self._entries += bar.addWidget(plain_label(f" {title}", "muted")), bar.addWidget(box)
            box.setMinimumWidth(70)

    def choose(self, method: str) -> None:
        self._remembered.quality = method
        self.catch_up()
        self.changed.emit()

    def catch_up(self) -> None:
        """With what was chosen in another viewer."""
        self.method_box.setCurrentIndex(self.method_box.findData(self.method))
        self.noise_box.show_choice(self._remembered.noise)
        self.model_box.catch_up()

    def suit(self, state: LiveState) -> None:
        obstacle = obstacle_to_solving(state)
        for entry in self._entries:
            entry.setVisible(obstacle is None)
        for box in (self.method_box, self.model_box, self.noise_box):
            disable_because(box, obstacle)

    def choose_noise(self, text: str) -> None:
        self._remembered.noise = text
        self.noise_box.show_choice(text)
        self.changed.emit()


def obstacle_to_solving(state: LiveState) -> str | None:
    return NO_POLARIZATION if state.is_plain else NO_MOSAIC if state.frame and not state.raw else None
