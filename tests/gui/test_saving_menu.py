import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QFileDialog

from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.figures import FigureSettings
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Sheet
from support.saving import choose, save
from support.window import write_mosaic


def test_what_is_clicked_is_saved_as_it_is_shown(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    idle.choose(idle.live.method_box, "Bilinear")
    idle.wait_until_filled()
    canvas, point = idle.canvas, idle.tile("DoLP").center().toPoint()
    choose(canvas, point, "Save DoLP as numbers…")
    with np.load(save(idle, tmp_path / "typed.npz")) as saved:
        assert saved["values"] == pytest.approx(np.full((64, 80), 0.5), abs=1e-5)
        made = json.loads(saved["description"].item())["provenance"]
    assert (made["method"], made["source"]["name"]) == ("bilinear", "half.png")

    on_screen = canvas.grab().toImage().pixelColor(point)
    choose(canvas, point, "Copy DoLP as a picture")
    idle.wait(lambda: QApplication.clipboard().image().width() == 80)
    assert QApplication.clipboard().image().pixelColor(20, 20) == on_screen
    choose(canvas, point, "Save DoLP as a picture…")
    idle.dialog(QFileDialog).selectNameFilter("PNG, 16 bits (*.png)")
    assert QImage(str(save(idle, tmp_path / "deep.png"))).depth() == 64

    choose(canvas, point, "Save DoLP as numbers…")
    idle.pick_file(tmp_path / "map.xlsx")
    idle.wait(lambda: ".tif, .npz or .csv" in idle.window.banner.message.text())
    assert not (tmp_path / "map.xlsx").exists()

    idle.press("Ctrl+E")
    form = (dialog := idle.dialog(ExportDialog)).form
    assert not form.view_box.isVisible()
    idle.click(form.format_boxes["picture"])
    assert (form.settings()().views, form.settings()().figure.display) == (("channels",), idle.live.view.display)
    FigureSettings("aop").save(tmp_path / "paper.json")
    idle.choose(form.preset_box, "From a file…")
    idle.pick_file(tmp_path / "paper.json")
    idle.wait(lambda: form.preset_box.currentText() == "paper")
    form.destination.box.setText(str(tmp_path))
    dialog.accept()
    idle.wait(lambda: "Export to" in idle.window.services.status_bar.currentMessage())
    assert read_picture_record(tmp_path / "half.aop.png").picture["title"] == "AoP"

    gallery, values = Gallery(), np.arange(6.0).reshape(2, 3)
    gallery.setParent(idle.window)
    gallery.offer_saving(idle.window.services, "errors")
    gallery.show_sheet(
        Sheet(
            [
                [
                    panel_of_values(name, values * gain, Legend("e", ColourMap.VIRIDIS))
                    for name, gain in (("A", 1), ("B", 2))
                ]
            ]
        )
    )
    gallery.show()
    choose(gallery, gallery.rect().center() + QPoint(40, 0), "Save B as numbers…")
    assert np.array_equal(np.loadtxt(save(idle, tmp_path / "b.csv"), delimiter=","), 2 * values)
    choose(gallery, QPoint(1, 1), "Save all as a picture…")
    assert QImage(str(save(idle, tmp_path / "all.png"))).width() > 720


def test_the_queue_and_the_library_are_copied_as_tables(idle, tmp_path):
    (folder := tmp_path / "day").mkdir()
    path = write_mosaic(folder / "=plate.png")
    library = idle.show("Library")
    library.show_folder(folder)
    idle.wait(lambda: library.shelf.entries)
    choose(library.view.viewport(), QPoint(20, 20), "Copy as numbers")
    assert QApplication.clipboard().text().splitlines()[1].startswith(f"'=plate.png\tFrame\t{path.stat().st_size}\t")
    library.view.selectAll()
    choose(library.view.viewport(), QPoint(20, 20), "Add to the &batch queue")
    choose(idle.show("Batch").queue.viewport(), QPoint(20, 20), "Copy as numbers")
    assert QApplication.clipboard().text().splitlines() == ["Input\tState\tResult", "'=plate.png\tWaiting\t"]
