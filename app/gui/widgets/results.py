"""Showing what a page has made: a picture or a report, beside the panel of its settings."""

from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QPlainTextEdit, QPushButton, QScrollArea, QSizePolicy, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.banner import show_in_desktop
from polarlab.app.gui.widgets.controls import disable_because, explain
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import SidePanel, column, form
from polarlab.app.gui.widgets.painting import draw_focus, draw_notice

ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_PANEL_WIDTH_PX = 282


def lay_out_page(page: QWidget, *results: QWidget) -> SidePanel:
    """Stack the results, and return the panel beside them."""
    panel, pane = SidePanel(_PANEL_WIDTH_PX, set()), column(*results)
    page.setLayout(flanked(pane, right=panel))
    return panel


def labelled(fields: dict[str, QWidget]) -> QWidget:
    """A page's settings, each beside its label."""
    holder = QWidget()
    rows = form(holder)
    for label, field in fields.items():
        rows.addRow(label, field)
    return holder


def paint_ground(painter: QPainter, widget: QWidget) -> None:
    """With a frame if the Tab key has brought the focus here."""
    painter.fillRect(widget.rect(), QColor(theme.CANVAS))
    draw_focus(painter, widget)


class ReportView(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True)
        self.notice = ""
        self.document().setDocumentMargin(14)
        self.setStyleSheet(
            f"QPlainTextEdit {{ background: {theme.CANVAS}; border-color: {theme.CANVAS}; border-radius: 0; }}"
            f"QPlainTextEdit:focus {{ border-color: {theme.FOCUS}; }}"
        )

    def show_notice(self, notice: str) -> None:
        """It is seen while there is no report."""
        self.notice = notice
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.document().isEmpty():
            with QPainter(self.viewport()) as painter:
                painter.setFont(theme.font())
                draw_notice(painter, self.viewport(), self.notice)
        else:
            super().paintEvent(event)


class _Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image, self.notice = QImage(), ""
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    @property
    def place(self) -> QRectF:
        size = self.image.size()
        place = QRectF(QPointF(), size.scaled(size.boundedTo(self.size()), Qt.AspectRatioMode.KeepAspectRatio))
        return place.translated((self.width() - place.width()) // 2, (self.height() - place.height()) // 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_ground(painter, self)
            if self.image.isNull():
                draw_notice(painter, self, self.notice)
                return
            image, place = self.image, self.place
            if place.width() < image.width():
                # To the screen's own pixels, of which there are more than the layout counts at 200%.
                size = (place.size() * self.devicePixelRatioF()).toSize()
                image = image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
            painter.drawImage(place, image)


class PictureView(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self._picture = _Picture()
        self.setWidget(self._picture)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        explain(self, "Click a picture, or press Enter, to see it at its actual size, and again to fit it.")

    @property
    def image(self) -> QImage:
        return self._picture.image

    @property
    def notice(self) -> str:
        return self._picture.notice

    def show_notice(self, notice: str) -> None:
        """It is seen while there is no picture."""
        self._picture.notice = notice
        self._picture.update()

    def show_image(self, image: QImage) -> None:
        self._picture.image = image
        if not self._picture.minimumSize().isNull():
            self._picture.setMinimumSize(image.size())
        self._picture.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._toggle_size(event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self._toggle_size(self._picture.place.center())
        else:
            super().keyPressEvent(event)

    def _toggle_size(self, point: QPointF) -> None:
        """What is at the point stays there."""
        picture, place = self._picture, self._picture.place
        if place.isEmpty() or not picture.minimumSize().isNull():
            picture.setMinimumSize(QSize(0, 0))
            return
        picture.setMinimumSize(self.image.size())
        offset = ((point - place.topLeft()) * self.image.width() / place.width() - point).toPoint()
        self.horizontalScrollBar().setValue(offset.x())
        self.verticalScrollBar().setValue(offset.y())


class FolderButton(QPushButton):
    def __init__(self) -> None:
        super().__init__("Show the folder", autoDefault=False)
        self.folder: Path | None = None
        explain(self, "Open the last export in the file manager")
        disable_because(self, "Export first.")
        self.clicked.connect(lambda: self.folder and show_in_desktop(self.folder))

    def offer(self, folder: Path) -> None:
        self.folder = folder
        disable_because(self, None)
