import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLineEdit

from polarlab.app.cli.options import ImportOptions
from polarlab.app.workflows.library.importing import fitting_sizes
from polarlab.app.workflows.live.state import Phase
from polarlab.processing import RawFrame
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, MONO
from polarlab.processing.figures.thumbnails import layout_preview
from polarlab.processing.files.inputs import open_input
from support.window import write_mosaic


def test_a_dropped_file_is_never_guessed_at(operator, tmp_path):
    assert operator.drop(write_mosaic(tmp_path / "偏光 1.png")) == Qt.DropAction.CopyAction
    dialog = operator.dialog()
    assert not any(button.isChecked() for button in dialog.layouts.buttons.values())
    assert not dialog.accept_button.isEnabled()
    assert not dialog.depths.buttons
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    assert operator.state.phase is Phase.STREAMING

    operator.open_as(tmp_path / "偏光 1.png", "imx250myr")
    assert len(operator.titles()) == 15
    assert not operator.live.source_bar.simulated_badge.isVisible()
    assert "偏光 1.png" in operator.window.windowTitle()


def test_an_ambiguous_depth_and_another_layout_are_asked_together(idle, tmp_path):
    idle.drop(write_mosaic(tmp_path / "dim.tif", [[50, 101], [101, 150]], np.uint16))
    dialog = idle.dialog()
    assert list(dialog.depths.buttons) == [8, 10, 12, 14, 16]
    QTest.keyClicks(dialog.layouts.other_edit, "0,45,135")
    assert "Unknown layout" in dialog.problem.text()
    QTest.keyClicks(dialog.layouts.other_edit, ",90")
    assert "bit depth" in dialog.accept_button.toolTip()
    idle.click(dialog.depths.buttons[12])
    idle.click(dialog.accept_button)
    idle.wait(lambda: idle.state.frame)
    assert idle.state.frame.white_level == 4095
    assert idle.state.frame.layout.angles_deg == (0, 45, 135, 90)


def test_a_headerless_file_is_worked_out_and_its_preset_reused(idle, tmp_path):
    # Mono12p holds 0x123 and 0x456 as 23 61 45.
    path, preset_path = tmp_path / "frame.RAW", tmp_path / "vendor.toml"
    path.write_bytes(bytes([0x23, 0x61, 0x45]) * (80 * 64 // 2))
    idle.drop(path)
    dialog = idle.dialog()
    fields = dialog.fields
    assert fields.format_box.currentIndex() == -1
    idle.choose(fields.format_box, "Mono12p (2 in 3 bytes)")
    assert not fields.size_box.currentText()
    QTest.keyClicks(fields.size_box, "80x60")
    idle.wait(lambda: "7200 bytes, which does not fit its 7680" in dialog.problem.text())
    assert not dialog.accept_button.isEnabled()
    idle.choose(fields.size_box, "80×64")
    idle.click(dialog.layouts.buttons["imx250mzr"])
    idle.wait(dialog.save_button.isEnabled)
    aop = dialog.previews.pictures[2].pixmap().toImage()
    idle.type_into(fields.x_box, "1")
    assert dialog.isVisible()
    idle.wait(dialog.save_button.isEnabled)
    assert dialog.previews.pictures[2].pixmap().toImage() != aop
    idle.click(dialog.save_button)
    idle.pick_file(preset_path)
    with open_input(path, ImportOptions(preset_path).preset()) as opened:
        assert opened[0].pixels[0, :2].tolist() == [0x123, 0x456]
        assert opened[0].layout.angles_deg == (45, 90, 0, 135)
    dialog.reject()

    idle.drop(path)
    dialog = idle.dialog()
    assert not dialog.accept_button.isEnabled()
    idle.click(dialog.load_button)
    idle.pick_file(preset_path)
    idle.click(dialog.accept_button)
    idle.wait(lambda: idle.state.frame)
    assert (idle.state.frame.white_level, idle.state.frame.layout.name) == (4095, "imx250mzr+1+0")


def test_a_colour_image_is_no_mosaic_but_may_be_tiles(idle, tmp_path):
    levels = np.kron(np.array([[50, 100], [100, 150]], np.uint8), np.ones((32, 40), np.uint8))
    (tmp_path / "quad.png").write_bytes(cv2.imencode(".png", np.dstack([levels, levels, levels // 2]))[1].tobytes())
    idle.drop(tmp_path / "quad.png")
    dialog = idle.dialog()
    for button in dialog.layouts.buttons.values():
        assert not button.isEnabled()
        assert "already demosaiced" in button.toolTip()
    assert dialog.layouts.tiles_button.isChecked()
    assert "tile order" in dialog.accept_button.toolTip()
    idle.choose(dialog.fields.tiles_box, "90° 45° over 135° 0°")
    idle.click(dialog.accept_button)
    idle.wait(lambda: idle.state.shown)
    assert idle.state.shown.item.dolp == pytest.approx(np.full((32, 40, 3), 0.5), abs=1e-5)


def test_suggested_sizes_fit_exactly():
    assert fitting_sizes(2448 * 2048 * 3, "Mono12p")[0] == (2448, 2048, 2)
    assert fitting_sizes(0, "Mono8") == fitting_sizes(10_007, "Mono8") == []
    assert (640, 480, 1) in (sizes := fitting_sizes(640 * 480 * 2, "Mono16"))
    assert all(width * height * count == 640 * 480 for width, height, count in sizes)


def test_a_wrong_choice_can_be_made_again(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "mono")
    idle.live.reopen_action.trigger()
    dialog = idle.dialog()
    idle.click(dialog.layouts.buttons["imx250mzr"])
    idle.click(dialog.accept_button)
    idle.wait_for_tiles("0°", "45°", "90°", "135°", "S0", "DoLP", "AoP")


def test_the_open_dialog_loads_a_file(idle, tmp_path):
    path = write_mosaic(tmp_path / "half.png")
    idle.press("Ctrl+O")
    name_edit = idle.dialog(QFileDialog).findChild(QLineEdit, "fileNameEdit")
    name_edit.setText(str(path))
    QTest.keyClick(name_edit, Qt.Key.Key_Return)
    assert list(idle.dialog().layouts.buttons) == ["imx250myr", "imx250mzr", "mono"]


def test_a_folder_plays_every_frame(idle, tmp_path):
    for level in (40, 80, 120):
        write_mosaic(tmp_path / f"frame{level}.png", [[level] * 2] * 2)
    idle.open_as(tmp_path, "imx250mzr")
    seen = set()
    idle.wait(lambda: seen.add(int(idle.state.frame.pixels[0, 0])) or seen == {40, 80, 120})
    assert idle.live.source_bar.pause_action.isEnabled()


@pytest.mark.parametrize(("name", "cause"), [("a &amp; b.png", "not a PNG or TIFF"), ("", "no PNG or TIFF files")])
def test_a_bad_file_gets_a_banner_and_the_camera_runs_on(operator, tmp_path, caplog, name, cause):
    if name:
        (tmp_path / name).write_text("not a picture")
    operator.drop(tmp_path / name)
    banner = operator.window.banner
    operator.wait(banner.isVisible)
    assert cause in banner.message.text()
    assert banner.message.textFormat() == Qt.TextFormat.PlainText
    assert cause in caplog.text
    first_id = operator.state.frame.frame_id
    operator.wait(lambda: operator.state.frame.frame_id > first_id)
    operator.press("Esc")
    assert not banner.isVisible()


def test_the_picker_changes_camera(operator):
    operator.choose(operator.live.sources, "Simulated mono camera")
    operator.wait_for_tiles("0°", "45°", "90°", "135°", "S0", "DoLP", "AoP")
    assert operator.live.source_bar.simulated_badge.isVisible()


def test_only_a_wrong_layout_leaves_a_grid_in_the_close_up():
    orange = np.broadcast_to(np.array([200, 120, 40], np.uint8), (64, 64, 4, 3))
    sample = RawFrame.from_array(IMX250MYR.mosaic(orange), MONO)
    right, wrong = (layout_preview(sample, layout, 176, 232)[-80:-8, 8:80] for layout in (IMX250MYR, IMX250MZR))
    assert np.ptp(right, axis=(0, 1)).max() == 0
    assert right[0, 0, 0] > right[0, 0, 1] > right[0, 0, 2]
    assert np.ptp(wrong) > 50


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (9, 700), (701, 8)])
@pytest.mark.parametrize("layout", [IMX250MYR, IMX250MZR, MONO])
def test_previews_take_any_shape(shape, layout):
    sample = RawFrame.from_array(np.zeros(shape, np.uint8), MONO)
    assert layout_preview(sample, layout, 176, 232).shape == (232, 176, 3)
