"""Pieces that the pages of the Datasets workspace share."""

from typing import Any

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLineEdit,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from polarlab.app.gui import theme
from polarlab.app.gui.live.painting import draw_notice
from polarlab.app.gui.widgets import SidePanel, check_box, column, explain

_PANEL_WIDTH_PX = 282


def lay_out_page(page: QWidget, *results: QWidget) -> SidePanel:
    """Stack the results, and return the panel beside them."""
    panel, stack, layout = SidePanel(_PANEL_WIDTH_PX, set()), column(*results), QHBoxLayout(page)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(1)
    layout.addWidget(stack, 1)
    layout.addWidget(panel)
    return panel


def split_tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (" ".join(tag.split()) for tag in text.split(",")))))


class SceneChoice(QWidget):
    """Which scenes a task takes. `split_tip` explains the train and test tags, where they matter."""

    def __init__(self, split_tip: str = "") -> None:
        super().__init__()
        self.tags_box = QLineEdit(placeholderText="Only those with these tags")
        explain(self.tags_box, "Separate tags with commas. Empty takes scenes with any tags.")
        self.flagged_box = check_box("Include flagged scenes", "Also take scenes that failed their checks")
        self.all_box = check_box("Disregard the train and test tags", split_tip)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.tags_box, self.flagged_box, self.all_box):
            layout.addWidget(widget)
        self.all_box.setVisible(bool(split_tip))
        self._has_split = bool(split_tip)

    def settings(self) -> dict[str, Any]:
        chosen = {"tags": split_tags(self.tags_box.text()), "include_flagged": self.flagged_box.isChecked()}
        return chosen | {"all_scenes": self.all_box.isChecked()} if self._has_split else chosen


class _Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image, self.notice, self._is_actual_size = QImage(), "", False

    def refresh(self) -> None:
        self.setMinimumSize(self.image.size() if self._is_actual_size else QSize(0, 0))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if self.image.isNull():
                draw_notice(painter, QRectF(self.rect()).adjusted(80, 0, -80, 0), self.notice)
                return
            image = self.image
            if image.width() > self.width() or image.height() > self.height():
                smooth = Qt.TransformationMode.SmoothTransformation
                image = image.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio, smooth)
            painter.drawImage((self.width() - image.width()) // 2, (self.height() - image.height()) // 2, image)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_actual_size = not self._is_actual_size
        self.refresh()


class PictureView(QScrollArea):
    def __init__(self, notice: str) -> None:
        super().__init__(widgetResizable=True)
        self._picture = _Picture()
        self._picture.notice = notice
        self.setWidget(self._picture)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        explain(self, "Click a picture to see it at its actual size, and again to fit it.")

    @property
    def image(self) -> QImage:
        return self._picture.image

    def show_image(self, image: QImage) -> None:
        self._picture.image = image
        self._picture.refresh()
