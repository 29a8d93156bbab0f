"""The right-click menu that copies and saves whatever a widget shows."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, Qt
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QMenu, QToolButton, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain
from polarlab.app.gui.widgets.saving import ask_how_to_save, unused_path
from polarlab.app.workflows.live.saving.plots import drawn_plot, save_plot
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.saving.tables import LinePlot, NumberTable
from polarlab.app.workflows.live.view import TileRequest
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import in_words
from polarlab.processing.storage.names import portable_stem
from polarlab.processing.storage.writing import save_bytes

_PLOT_KINDS = {"PNG picture": ".png", "SVG drawing": ".svg", "PDF drawing": ".pdf"}
_TABLE_KINDS = {"CSV table": ".csv"}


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
        self.popup(
            (self.widget.viewport() if isinstance(self.widget, QAbstractScrollArea) else self.widget).mapToGlobal(point)
        )

    def button(self) -> QToolButton:
        """A visible way to the same menu."""
        button = QToolButton(text="Save", popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setMenu(self)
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
        self.addActions(self.widget.actions() if self.property("lists_actions") else [])
        if all(each.isSeparator() for each in self.actions()):
            add_entry(self, "Nothing to save yet", "", lambda: None)
            self.actions()[-1].setEnabled(False)


def add_entry(menu: QMenu, text: str, tip: str, on_trigger: Callable[[], object]) -> None:
    entry = menu.addAction(text.replace("&", "&&"))
    if tip:
        explain(entry, tip)
    entry.triggered.connect(lambda: on_trigger())


def offer_saving(
    widget: QWidget,
    services: Services,
    name: str | Callable[[], str],
    *,
    picture: Callable[[], QImage | None] | None = None,
    numbers: Callable[[], NumberTable | None] | None = None,
    plot: Callable[[], LinePlot | None] | None = None,
    shown: Callable[[], Shown | None] | None = None,
    tile_at: Callable[[QPoint], TileRequest | None] | None = None,
    figure: Callable[[Shown], object] | None = None,
) -> SavingMenu:
    """Give a widget its right-click menu. `name` begins the names of its files.

    Each function is called as the menu opens, and gives None while there is nothing. A `plot` is drawn for paper and
    gives its points as numbers, unless `numbers` does. A viewer gives `shown`, the tile under a point, what opens the
    `figure` composer, and as its `picture` the screen with legends and regions.
    """
    menu = SavingMenu(widget, services, name)
    if shown and figure:
        menu.fillers.append(lambda _: _add_figure(menu, shown(), figure))
    if plot:
        menu.fillers.append(lambda _: _add_plot(menu, plot(), has_numbers=numbers is None))
    if picture:
        menu.fillers.append(lambda _: _add_picture(menu, picture(), is_screen=shown is not None))
    if numbers:
        menu.fillers.append(lambda _: _add_numbers(menu, numbers()))
    menu.setProperty("lists_actions", widget.contextMenuPolicy() == Qt.ContextMenuPolicy.ActionsContextMenu)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(menu.open_at)
    return menu


def _add_figure(menu: SavingMenu, shown: Shown | None, figure: Callable[[Shown], object]) -> None:
    if shown:
        add_entry(
            menu, "Make a figure…", "Panels with colour bars and a scale bar, for a paper", partial(figure, shown)
        )


def _add_plot(menu: SavingMenu, plot: LinePlot | None, *, has_numbers: bool) -> None:
    if plot is None or not plot.curves:
        return

    def copy() -> None:
        def draw(_: Job) -> QImage:
            return QImage.fromData(drawn_plot(plot, "png"))

        menu.services.jobs.start("Copying the plot", draw, partial(menu.copy_image, "the plot"))

    tip = "Drawn for paper: on white, and 85 mm wide"
    save = partial(menu.ask, "the plot", menu.name, _PLOT_KINDS, lambda path, *_: save_plot(path, plot))
    add_entry(menu, "Copy as a picture", tip, copy)
    add_entry(menu, "Save as a picture…", f"{tip}, as PNG, SVG or PDF", save)
    if has_numbers:
        menu.addSeparator()
        _add_numbers(menu, plot.table())


def _add_picture(menu: SavingMenu, image: QImage | None, *, is_screen: bool) -> None:
    if image is None or image.isNull():
        return

    def write(path: Path, *_: object) -> None:
        QImageWriter(content := QBuffer(), b"png").write(image)
        save_bytes(path, bytes(content.data().data()), overwrite=True)

    copy = partial(menu.copy_image, "the picture", image)
    save = partial(menu.ask, "the picture", menu.name + "-screenshot" * is_screen, {"PNG picture": ".png"}, write)
    tip = "At the size of the screen, with all that is drawn on it" * is_screen
    add_entry(menu, "Copy a screenshot" if is_screen else "Copy as a picture", tip, copy)
    add_entry(menu, "Save a screenshot…" if is_screen else "Save as a picture…", tip, save)


def _add_numbers(menu: SavingMenu, table: NumberTable | None) -> None:
    if table is None or not table.rows:
        return

    def copy() -> None:
        QApplication.clipboard().setText(table.as_text("\t"))
        menu.services.announce("Copied the numbers. Paste them into a spreadsheet.")

    save = partial(menu.ask, "the numbers", menu.name, _TABLE_KINDS, lambda path, *_: table.save(path))
    add_entry(menu, "Copy as numbers", "To paste into a spreadsheet", copy)
    add_entry(menu, "Save as numbers…", "As a CSV table", save)
