"""A figure for one column of a paper, by the mouse and the keys."""

import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage

from polarlab import FigureSettings, Region
from polarlab.app.gui.composer.dialog import Composer
from polarlab.app.gui.viewer.viewer import Viewer
from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.processing.files.figure import read_picture_record
from support.window import write_mosaic


def trigger(menu, text):
    menu.popup(QPoint())
    entry = next(each for each in menu.actions() if each.text() == text)
    menu.hide()
    entry.trigger()


def test_a_three_panel_figure_with_an_inset_and_a_scale_bar_is_saved_as_previewed(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "plate.png"), "imx250mzr")
    viewer = idle.live.findChild(Viewer)
    idle.choose(viewer.methods.method_box, "Bilinear")
    trigger(viewer.saving_menu, "Make a figure…")
    composer = idle.dialog(Composer)
    boxes, panels, preview = composer.controls.boxes, composer.controls.panels, composer.preview

    def drag(start, end):
        idle.wait(lambda: composer.is_drawn)
        points = (preview.on_screen(preview.drawn.placings[1], Region(*each, 0, 0)).topLeft() for each in (start, end))
        idle.drag(preview, *(each.toPoint() for each in points))

    while len(panels.choices) > 1:
        panels.entries.setCurrentRow(int(panels.choices[0].name == "s0"))
        idle.click(panels.remove_button)
    for title in ("AoP", "DoLP"):
        trigger(panels.add_button.menu(), title)
    idle.click(panels.up_button)
    idle.type_into(boxes["columns"], "3")
    idle.click(composer.controls.width_buttons[0])
    idle.type_into(boxes["dpi"], "200")
    idle.click(boxes["scale_bar"])
    assert composer.controls.size_hint.isVisible()
    idle.type_into(boxes["pixel_size_um"], "12.5")
    assert "is not a length" in composer.message.text()
    idle.type_into(boxes["pixel_size_um"], "12.5 um")
    idle.click(composer.crop_button)
    drag((70, 60), (10, 4))
    idle.click(composer.inset_button)
    drag((20, 10), (30, 20))
    drag((25, 15), (30, 17))
    made = composer.settings
    assert (made.view, made.width_mm, made.pixel_size_um) == ("s0,dolp,aop", 85, 12.5)
    assert (made.crop, made.inset) == ((10, 4, 60, 56), (25, 12, 10, 10))

    idle.type_into(boxes["inset"], "0, 0, 9, 9")
    idle.wait(lambda: "outside" in preview.notice)
    assert not composer.save_button.isEnabled()
    idle.type_into(boxes["inset"], "25 12 10 10")
    idle.wait(lambda: composer.is_drawn)
    for button, name in ((composer.save_button, "figure.png"), (composer.preset_button, "preset.json")):
        idle.click(button)
        idle.pick_file(tmp_path / name)
        idle.wait(lambda name=name: composer.message.text().endswith(name))
    saved = QImage(str(tmp_path / "figure.png"))
    assert saved.convertToFormat(preview.drawn.image.format()) == preview.drawn.image
    with Image.open(tmp_path / "figure.png") as file:
        assert 25.4 * file.width / file.info["dpi"][0] == pytest.approx(85, abs=0.01)
    assert read_picture_record(tmp_path / "figure.png").provenance.source.name == "plate.png"
    assert FigureSettings.load(tmp_path / "preset.json") == made

    idle.click(composer.whole_button)
    idle.click(composer.load_button)
    idle.pick_file(tmp_path / "preset.json")
    composer.close()
    trigger(viewer.saving_menu, "Make a figure…")
    assert idle.dialog(Composer).settings == made

    idle.dialog(Composer).close()
    idle.press("Ctrl+E")
    form = (dialog := idle.dialog(ExportDialog)).form
    idle.click(form.format_boxes["figure"])
    idle.choose(form.preset_box, "As in the figure composer")
    form.destination.box.setText(str(tmp_path))
    dialog.accept()
    idle.wait(lambda: "Export to" in idle.window.services.status_bar.currentMessage())
    assert QImage(str(tmp_path / "plate.s0+dolp+aop.png")) == saved
