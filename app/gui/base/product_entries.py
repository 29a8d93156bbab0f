"""The entries of a viewer's menu that copy and save its products at their full size."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QMenu

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.saving_menu import SavingMenu, add_entry
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.workflows.live.saving.product import ShownProduct
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.view import TileRequest
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.views import Side

_MAP_KINDS = {"TIFF of 32-bit floats": ".tif", "NumPy arrays": ".npz", "CSV table, one row a pixel": ".csv"}
_PICTURE_TIP = "One pixel to a sensor pixel, with the display's settings, and no frame or legend"
_NUMBERS_TIP = "Every pixel's value, with its unit, marks and provenance, as TIFF, NPZ or CSV"


def add_products(menu: SavingMenu, shown: Shown | None, tile: TileRequest | None) -> None:
    """Of the tile that was clicked or, without one, of each product on screen."""
    if shown is None or not (products := _products(shown, tile)):
        return
    if region := shown.region:
        heading = menu.addAction(f"The part in view, {region.width}×{region.height}")
        heading.setEnabled(False)
    _add_choices(menu, menu, products)
    if region:
        whole = menu.addMenu(f"The whole frame, {shown.item.width}×{shown.item.height}")
        _add_choices(menu, whole, _products(replace(shown, region=None), tile))


def _products(shown: Shown, tile: TileRequest | None) -> list[ShownProduct]:
    if tile is None:
        return [ShownProduct(shown, choice) for choice in sorted(shown.products, key=lambda each: each.record.rank)]
    second = shown.compare if shown.compare in METHODS else None
    needed = {Side.FIRST: (), Side.SECOND: (second,), Side.DIFFERENCE: (shown.method, second)}[tile.side]
    if not tile.product.exists_for(shown.layout) or None in needed:
        # Quick has no numbers at full size, and another method's would not be what was clicked.
        return []
    if tile.side is Side.SECOND:
        return [ShownProduct(replace(shown, method=second), tile.product)]
    return [ShownProduct(shown, tile.product, second if tile.side is Side.DIFFERENCE else None)]


def _add_choices(menu: SavingMenu, parent: QMenu, products: list[ShownProduct]) -> None:
    ways: list[tuple[str, str, Callable[[SavingMenu, ShownProduct], None]]] = [
        ("Copy {}as a picture", _PICTURE_TIP, _copy),
        ("Save {}as a picture…", _PICTURE_TIP, _save_picture),
        ("Save {}as numbers…", _NUMBERS_TIP, _save_numbers),
    ]
    # A difference cannot be read without its scale, so its picture is a figure.
    for text, tip, act in ways[-1:] if products[0].minus else ways:
        if len(products) == 1:
            add_entry(parent, text.format(f"{products[0].title} "), tip, partial(act, menu, products[0]))
            continue
        submenu = parent.addMenu(text.format("").rstrip("…"))
        for product in products:
            add_entry(submenu, product.title + "…" * text.endswith("…"), tip, partial(act, menu, product))


def _copy(menu: SavingMenu, product: ShownProduct) -> None:
    def paint(job: Job) -> QImage:
        pixels = product.picture(job.report_progress, job.cancel)
        return image_over(pixels).copy()

    menu.services.jobs.start(f"Copying {product.title}", paint, partial(menu.copy_image, product.title))


def _save_picture(menu: SavingMenu, product: ShownProduct) -> None:
    record = product.choice.record
    kinds: dict[str, tuple[int, bool | None]] = {"PNG, 8 bits": (8, None), "PNG, 16 bits": (16, None)}
    if record.is_photograph or not product.shown.display.mark_invalid:
        kinds["PNG, with invalid pixels marked"] = (8, True)
    elif not record.needs_reference:
        kinds["PNG, without marks"] = (8, False)

    def write(path: Path, kind: str, job: Job) -> str:
        return product.save_picture(path, *kinds[kind], job.report_progress, job.cancel)

    menu.ask(f"{product.title} as a picture", product.stem, dict.fromkeys(kinds, ".png"), write)


def _save_numbers(menu: SavingMenu, product: ShownProduct) -> None:
    def write(path: Path, _: str, job: Job) -> str:
        return product.save_numbers(path, job.report_progress, job.cancel)

    menu.ask(f"{product.title} as numbers", product.stem, _MAP_KINDS, write)
