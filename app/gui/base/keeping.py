"""The right-click menu that copies and saves whatever a widget shows."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, Qt
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QApplication, QTreeWidget, QTreeWidgetItem, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.product_entries import add_products
from polarlab.app.gui.base.saving_menu import SavingMenu, add_entry
from polarlab.app.gui.base.workspace import Services
from polarlab.app.workflows.live.saving.plots import drawn_plot, save_plot
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.saving.tables import LinePlot, NumberTable
from polarlab.app.workflows.live.view import TileRequest
from polarlab.processing.storage.writing import save_bytes

FIGURE_TIP = "Panels with colour bars and a scale bar, for a paper"

_PLOT_KINDS = {"PNG picture": ".png", "SVG drawing": ".svg", "PDF drawing": ".pdf"}
_TABLE_KINDS = {"CSV table": ".csv"}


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
    if shown:
        menu.fillers.append(lambda at: add_products(menu, shown(), tile_at(at) if tile_at and at is not None else None))
    if shown and figure:
        menu.fillers.append(lambda _: _add_figure(menu, shown(), figure))
    if plot:
        menu.fillers.append(lambda _: _add_plot(menu, plot(), has_numbers=numbers is None))
    if picture:
        menu.fillers.append(lambda _: _add_picture(menu, picture(), is_screen=shown is not None))
    if numbers:
        menu.fillers.append(lambda _: _add_numbers(menu, numbers()))
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(menu.open_at)
    return menu


def grabber(widget: QWidget) -> Callable[[], QImage]:
    """The `picture` of a widget that has no better one than its looks."""
    return lambda: widget.grab().toImage()


def offer_saving_rows(tree: QTreeWidget, services: Services, name: str) -> SavingMenu:
    """For a list whose words are all that it holds."""

    def table() -> NumberTable:
        columns = range(tree.columnCount())
        rows = [[each.text(column) for column in columns] for each in _below(tree.invisibleRootItem())]
        return NumberTable([tree.headerItem().text(column) for column in columns], rows)

    return offer_saving(tree, services, name, picture=grabber(tree), numbers=table)


def _below(item: QTreeWidgetItem) -> Iterator[QTreeWidgetItem]:
    for child in filter(None, map(item.child, range(item.childCount()))):
        yield child
        yield from _below(child)


def _add_figure(menu: SavingMenu, shown: Shown | None, figure: Callable[[Shown], object]) -> None:
    if shown:
        add_entry(menu, "Make a figure…", FIGURE_TIP, partial(figure, shown))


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
