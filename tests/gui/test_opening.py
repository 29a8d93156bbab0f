import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLineEdit

from polarlab.app.workflows.live import Phase
from polarlab.app.workflows.opening import layout_preview
from polarlab.processing import RawFrame
from polarlab.processing.layout import IMX250MYR, IMX250MZR, MONO
from support.window import write_mosaic


def test_a_dropped_file_is_never_guessed_at(operator, tmp_path):
    assert operator.drop(write_mosaic(tmp_path / "偏光 1.png")) == Qt.DropAction.CopyAction
    dialog = operator.dialog()
    assert not any(button.isChecked() for button in dialog.layout_buttons.values())
    assert not dialog.open_button.isEnabled()
    assert not dialog.depth_buttons
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    assert operator.state.phase is Phase.STREAMING

    operator.open_as(tmp_path / "偏光 1.png", "imx250myr")
    assert len(operator.titles()) == 15
    assert not operator.live.simulated_badge.isVisible()
    assert "偏光 1.png" in operator.window.windowTitle()


def test_an_ambiguous_depth_and_another_layout_are_asked_together(idle, tmp_path):
    idle.drop(write_mosaic(tmp_path / "dim.tif", [[500, 1001], [1001, 1500]], np.uint16))
    dialog = idle.dialog()
    assert list(dialog.depth_buttons) == [12, 14, 16]
    QTest.keyClicks(dialog.other_edit, "0,45,135")
    QTest.keyClick(dialog.other_edit, Qt.Key.Key_Tab)
    assert "Unknown layout" in dialog.other_problem.text()
    QTest.keyClicks(dialog.other_edit, ",90")
    assert "bit depth" in dialog.open_button.toolTip()
    idle.click(dialog.depth_buttons[12])
    idle.click(dialog.open_button)
    idle.wait_until_filled()
    assert idle.state.frame.white_level == 4095
    assert idle.state.frame.layout.angles_deg == (0, 45, 135, 90)


def test_a_wrong_choice_can_be_made_again(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "mono")
    idle.live.reopen_action.trigger()
    dialog = idle.dialog()
    idle.click(dialog.layout_buttons["imx250mzr"])
    idle.click(dialog.open_button)
    idle.wait_for_tiles("0°", "45°", "90°", "135°", "S0", "DoLP", "AoP")


def test_the_open_dialog_loads_a_file(idle, tmp_path):
    path = write_mosaic(tmp_path / "half.png")
    idle.press("Ctrl+O")
    name_edit = idle.dialog(QFileDialog).findChild(QLineEdit, "fileNameEdit")
    name_edit.setText(str(path))
    QTest.keyClick(name_edit, Qt.Key.Key_Return)
    assert list(idle.dialog().layout_buttons) == ["imx250myr", "imx250mzr", "mono"]


def test_a_folder_plays_every_frame(idle, tmp_path):
    for level in (40, 80, 120):
        write_mosaic(tmp_path / f"frame{level}.png", [[level] * 2] * 2)
    idle.open_as(tmp_path, "imx250mzr")
    seen = set()
    idle.wait(lambda: seen.add(int(idle.state.frame.pixels[0, 0])) or seen == {40, 80, 120})
    assert idle.live.pause_action.isEnabled()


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
    assert operator.live.simulated_badge.isVisible()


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
