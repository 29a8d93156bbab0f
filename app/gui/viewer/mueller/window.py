"""A Mueller file, in a window of its own beside the main one."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.mueller.view import MuellerView
from polarlab.app.gui.widgets.controls import paragraph
from polarlab.app.gui.widgets.layouts import stack

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import MuellerImage

_SIZE = QSize(1040, 900)


class MuellerWindow(QDialog):
    def __init__(self, path: Path, image: "MuellerImage", services: Services, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle(f"{path.name}: Mueller matrix")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.view = MuellerView(services)
        self.view.simulated_badge.setVisible(image.simulated)
        self.facts = paragraph("muted", "\n".join(line for line in image.describe() if line != image.basis))
        self.facts.setContentsMargins(10, 4, 10, 6)
        self.setLayout(stack(self.view, self.facts, grows=self.view))
        self.resize(_SIZE.boundedTo(parent.size()))
        self.view.show_image(image, path.stem)
        self.view.setFocus()

    def done(self, result: int) -> None:
        # No job may come back to widgets that are gone.
        self.view.show_image(None)
        super().done(result)
