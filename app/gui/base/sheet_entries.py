"""The entries of a gallery's menu: its whole sheet with the legends, and the numbers behind a panel."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QImage

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.saving_menu import SavingMenu, add_entry
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.workflows.live.saving.panel import save_panel_values
from polarlab.processing.core.arrays import Bytes
from polarlab.processing.render.sheet import Panel, Sheet

_MIN_SIDE_PX, _MAX_SIDE_PX = 360, 1200


def add_sheet(menu: SavingMenu, sheet: Sheet | None, clicked: Panel | None) -> None:
    if sheet is None:
        return
    if clicked and len(sheet.panels) > 1:
        _add_picture(menu, Sheet([[clicked]], sheet.title, sheet.caption, sheet.key, sheet.shows_cells), clicked.title)
    if (panel := clicked or (sheet.panels[0] if len(sheet.panels) == 1 else None)) and panel.values is not None:
        _add_values(menu, sheet, panel)
    menu.addSeparator()
    _add_picture(menu, sheet, "")


def _add_picture(menu: SavingMenu, sheet: Sheet, title: str) -> None:
    from polarlab.processing.render.page import draw_sheet, write_picture

    def draw() -> Bytes:
        side_px = max(max(panel.pixels.shape[:2]) for panel in sheet.panels)
        # A whole multiple keeps cells equal.
        return draw_sheet(sheet, min(side_px * -(-_MIN_SIDE_PX // side_px), _MAX_SIDE_PX))

    def paint(_: Job) -> QImage:
        pixels = draw()
        return image_over(pixels).copy()

    def write(path: Path, *_: object) -> None:
        write_picture(path, draw(), overwrite=True)

    what, tip = title or "the picture", "On white, with titles and legends"
    named = f"{title} " if title else "all " * (len(sheet.panels) > 1)
    copy = partial(menu.services.jobs.start, f"Copying {what}", paint, partial(menu.copy_image, what))
    save = partial(menu.ask, what, f"{menu.name} {title}", {"PNG picture": ".png"}, write)
    add_entry(menu, f"Copy {named}as a picture", tip, copy)
    add_entry(menu, f"Save {named}as a picture…", tip, save)


def _add_values(menu: SavingMenu, sheet: Sheet, panel: Panel) -> None:
    unit, values = panel.legend.unit.strip() if panel.legend else "", panel.values
    assert values is not None
    title = panel.title + f" ({unit})" * bool(unit)
    kinds = {"TIFF of 32-bit floats": ".tif", "NumPy arrays": ".npz"} | (
        {"CSV table": ".csv"} if values.ndim == 2 else {}
    )

    def write(path: Path, *_: object) -> str:
        save_panel_values(path, values, [title, *sheet.caption])
        return f"{title}: one value for each of the {values.shape[1]}×{len(values)} cells shown."

    save = partial(menu.ask, f"{panel.title} as numbers", f"{menu.name} {title}", kinds, write)
    add_entry(menu, f"Save {panel.title} as numbers…", "One value for each cell shown, as TIFF, NPZ or CSV", save)
