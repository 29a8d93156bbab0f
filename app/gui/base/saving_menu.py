"""A menu that copies and saves, with the dialog and the job behind its entries."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QMenu, QToolButton, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain
from polarlab.app.gui.widgets.saving import ask_how_to_save, unused_path
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import in_words
from polarlab.processing.storage.names import portable_stem


class _Remembered(Remembered):
    folder: str = ""


class SavingMenu(QMenu):
    """Filled as it opens, from what is shown at that moment. That is what it saves, however long the choice takes."""

    def __init__(self, widget: QWidget, services: Services, name: str | Callable[[], str]) -> None:
        super().__init__(widget)
        self.widget, self.services, self._name = widget, services, name
        self.fillers: list[Callable[[QPoint | None], object]] = []
        """Each adds entries, given the point that was clicked."""
        self._point: QPoint | None = None
        self.setToolTipsVisible(True)
        self.aboutToShow.connect(self._fill)
        self.aboutToHide.connect(self._forget_point)

    @property
    def name(self) -> str:
        return self._name if isinstance(self._name, str) else self._name()

    def open_at(self, point: QPoint) -> None:
        self._point = point
        surface = self.widget.viewport() if isinstance(self.widget, QAbstractScrollArea) else self.widget
        self.popup(surface.mapToGlobal(point))

    def button(self) -> QToolButton:
        """A visible way to the same menu."""
        button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setText("Save…")
        button.setMenu(self)
        button.setStyleSheet("QToolButton::menu-indicator { image: none; }")
        explain(button, "Copy or save what is shown, as a picture or as numbers. A right click on it does the same.")
        return button

    def ask(self, what: str, stem: str, kinds: Mapping[str, str], write: Callable[[Path, str, Job], object]) -> None:
        """`write` runs in a job with the path and its kind, and may replace the file. Text from it is announced."""
        services, remembered = self.services, self.services.settings.section("saving", _Remembered)

        def save(path: Path, kind: str) -> None:
            remembered.folder = str(path.parent)

            def work(job: Job) -> object:
                # A typed suffix counts for more than the list of kinds.
                fitting = [each for each in (kind, *kinds) if kinds[each] == path.suffix.lower().replace("tiff", "tif")]
                if not fitting:
                    suffixes = in_words(list(dict.fromkeys(kinds.values())), "or")
                    raise InputError(f"{path.name} was not saved. End its name in {suffixes}.")
                return write(path, fitting[0], job)

            def announce(remark: object) -> None:
                services.announce(f"Saved {path}" + (f". {remark}" if remark else ""))

            services.jobs.start(f"Saving {what}", work, announce, must_finish=True)

        folder = Path(remembered.folder) if remembered.folder else default_output_folder()
        suggestion = unused_path(folder, portable_stem(stem, "picture"), next(iter(kinds.values())))
        ask_how_to_save(self.widget.window(), f"Save {what}", suggestion, kinds, save)

    def copy_image(self, what: str, image: QImage) -> None:
        QApplication.clipboard().setImage(image)
        self.services.announce(f"Copied {what}, {image.width()}×{image.height} pixels.")

    def _forget_point(self) -> None:
        self._point = None

    def _fill(self) -> None:
        self.clear()
        for submenu in self.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            submenu.deleteLater()
        for fill in self.fillers:
            fill(self._point)
            self.addSeparator()
        if all(each.isSeparator() for each in self.actions()):
            add_entry(self, "Nothing to save yet", "", lambda: None)
            self.actions()[-1].setEnabled(False)


def add_entry(menu: QMenu, text: str, tip: str, on_trigger: Callable[[], object]) -> None:
    entry = menu.addAction(text.replace("&", "&&"))
    if tip:
        explain(entry, tip)
    entry.triggered.connect(lambda: on_trigger())
