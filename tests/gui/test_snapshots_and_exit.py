import json
import threading

import numpy as np
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from polarlab.app.gui.base.workspace import Workspace
from polarlab.app.gui.main import run
from polarlab.app.gui.shell import window as shell
from polarlab.app.gui.workspaces.live import snapshots
from polarlab.app.workflows.live.saving import snapshot
from polarlab.app.workflows.live.state import Phase
from polarlab.app.workflows.runtime.places import default_output_folder, log_file, settings_folder
from polarlab.processing import InputError
from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.files.reading import LayoutNeededError, read_frame
from support.window import write_mosaic


def saved_suffixes():
    return sorted(path.suffix for path in default_output_folder().glob("*"))


@pytest.fixture
def slow_products(operator, monkeypatch):
    """Holds back a snapshot's products until the event is set or the work is cancelled."""
    release, demosaic = threading.Event(), snapshot.demosaic

    def held(frame, *, cancel, **options):
        while not (release.wait(0.01) or cancel.is_set()):
            pass
        return demosaic(frame, cancel=cancel, **options)

    monkeypatch.setattr(snapshot, "demosaic", held)
    operator.live.snapshots.content_actions["all"].trigger()
    yield release
    release.set()


def test_a_snapshot_saves_the_frame_on_screen_and_reopens_unasked(operator):
    operator.press("Space")
    operator.wait(lambda: operator.state.phase is Phase.PAUSED)
    shown = operator.state.frame
    operator.click(operator.button("Snapshot"))
    operator.wait(lambda: operator.window.statusBar().currentMessage().startswith("Saved"))
    assert saved_suffixes() == [".jpg", ".tif"]
    (raw_path,) = default_output_folder().glob("*.tif")
    np.testing.assert_array_equal(read_frame(raw_path).pixels, shown.pixels)
    operator.drop(raw_path)
    operator.wait(lambda: operator.state.phase is Phase.STILL and operator.state.frame)
    assert operator.live.source_bar.simulated_badge.isVisible()


def test_products_are_a_choice_that_shows_its_size_and_is_remembered(launch, tmp_path):
    first = launch(source=False)
    first.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    first.live.snapshots.menu.aboutToShow.emit()
    choices = first.live.snapshots.content_actions
    # 5120 pixels of one byte, and then of 10, 22 and 38.
    assert [each.text().split("\t")[1] for each in choices.values()] == ["5.1 kB", "51.2 kB", "112.6 kB", "194.6 kB"]
    choices["polarization"].trigger()
    first.choose(first.live.method_box, "Bilinear")
    first.press("Ctrl+S")
    first.wait(lambda: "(51.2 kB)" in first.window.statusBar().currentMessage())
    with np.load(next(default_output_folder().glob("*.npz"))) as saved:
        assert saved["dolp"] == pytest.approx(np.full((64, 80, 1), 0.5), abs=1e-4)
        assert "channels" not in saved
    first.window.close()
    assert launch(source=False).live.snapshots.content_actions["polarization"].isChecked()


def test_closing_waits_for_a_snapshot(operator, slow_products):
    operator.press("Ctrl+S")
    operator.press("Ctrl+Q")
    assert operator.window.job_status.label.text() == "Saving a snapshot, then closing"
    slow_products.set()
    operator.wait(lambda: not operator.window.isVisible())
    assert saved_suffixes() == [".jpg", ".npz", ".tif"]


def test_closing_twice_keeps_the_raw_frames_and_nothing_half_written(operator, slow_products):
    for keys in ("Ctrl+S", "Ctrl+S", "Ctrl+Q", "Ctrl+Q"):
        operator.press(keys)
    operator.wait(lambda: not operator.window.isVisible())
    assert saved_suffixes() == [".jpg", ".jpg", ".tif", ".tif"]


def test_a_long_queue_still_saves_every_raw_frame(operator, slow_products, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_WAITING", 1)
    operator.press("Ctrl+S")
    operator.press("Ctrl+S")
    operator.wait(lambda: "without products" in operator.window.banner.message.text())
    operator.click(operator.window.job_status.cancel_button)
    operator.wait(lambda: "raw frame is saved" in operator.window.statusBar().currentMessage())
    assert saved_suffixes() == [".jpg", ".jpg", ".tif", ".tif"]


def test_a_snapshot_that_fails_keeps_the_window_open(operator):
    default_output_folder().write_text("a file where the folder should be")
    operator.press("Ctrl+S")
    operator.window.close()
    operator.wait(operator.window.banner.isVisible)
    assert str(default_output_folder()) in operator.window.banner.message.text()
    assert operator.window.isVisible()


@pytest.mark.parametrize("delay_ms", [0, 20, 300])
def test_closing_at_any_moment_ends_every_thread(qapp, delay_ms):
    def live_threads():
        return {thread for thread in threading.enumerate() if thread.name.startswith("live")}

    before = live_threads()
    QTimer.singleShot(delay_ms, QApplication.closeAllWindows)
    assert run() == 0
    assert live_threads() <= before
    assert log_file().exists()


def test_settings_are_remembered(launch):
    first = launch()
    first.choose(first.live.sources, "Simulated mono camera")
    first.wait(lambda: first.state.camera and first.state.camera.info.layout.colours == 1 and first.live.is_filled)
    first.type_into(first.live.panels.camera.exposure_box, "3")
    first.type_into(first.live.panels.display.boxes["gamma"], "1.5")
    first.press("4")
    first.wait(lambda: first.state.camera.settings.exposure_s < 0.004)
    first.window.close()

    second = launch()
    second.wait_for_tiles("AoP and DoLP")
    second.wait(lambda: second.state.frame.exposure_s == pytest.approx(0.003, rel=0.01))
    assert (second.state.frame.layout.colours, second.live.view.display.gamma) == (1, 1.5)


def test_a_remembered_file_reopens_and_a_missing_one_is_not_replaced_by_the_simulator(launch, tmp_path):
    first = launch(source=False)
    first.open_as(path := write_mosaic(tmp_path / "half.png"), "imx250mzr")
    first.window.close()
    second = launch()
    second.wait_until_filled()
    assert second.state.frame.source == "half.png"
    second.window.close()
    path.unlink()
    third = launch()
    third.wait(third.window.banner.isVisible)
    assert third.state.phase is Phase.IDLE


WRONG_VALUES = {
    "version": 1,
    "window": {"geometry": "é not base 64"},
    "view": {"mode": "Gone", "product": "S7", "colour": 9},
    "live": {"method": "magic", "folded": 3},
    "detail": [],
    "compare": {"method": "quick", "top_percent": 0},
    "display": {"settings": {"gamma": -1}},
    "cameras": {"cameras": {"sim": {"exposure_s": float("nan")}}},
    "source": {"paths": "x", "preset": {"bits": "many"}},
}


@pytest.mark.parametrize("content", [b"", b"\xff\x00{", b"[1]", json.dumps(WRONG_VALUES).encode()], ids=range(4))
def test_damaged_settings_do_not_stop_the_launch(launch, content):
    settings_folder().mkdir(parents=True)
    (settings_folder() / "window.json").write_bytes(content)
    operator = launch()
    operator.wait_until_filled()
    assert len(operator.titles()) == 15


def test_another_workspace_gets_a_tab_and_rests_the_live_view(launch, monkeypatch):
    class Notes(Workspace):
        title = "Notes"

    monkeypatch.setattr(shell, "WORKSPACES", (shell.WORKSPACES[0], Notes))
    operator = launch()
    operator.wait_until_filled()
    operator.press("Ctrl+Tab")
    assert operator.window.workspace(Notes).isVisible()
    operator.wait(lambda: not operator.state.tiles)


def test_a_screenshot_is_saved_once_the_views_are_filled(qapp, tmp_path):
    assert (
        run(
            write_mosaic(tmp_path / "half.png"),
            preset=ImportPreset(layout="imx250myr"),
            screenshot=tmp_path / "shot.png",
        )
        == 0
    )
    picture = QImage(str(tmp_path / "shot.png")).convertToFormat(QImage.Format.Format_RGBX8888)
    assert picture.size().toTuple() == (1366, 768)
    pixels = np.frombuffer(picture.constBits(), np.uint8).reshape(-1, 4)[:, :3].astype(int)
    # The scale is fitted to the file, so its DoLP of 0.5 is at the top.
    viridis_top = (253, 231, 37)
    assert (np.abs(pixels - viridis_top).max(axis=1) <= 3).sum() > 1000
    assert not (settings_folder() / "window.json").exists()


def test_a_screenshot_raises_rather_than_asks(qapp, tmp_path):
    with pytest.raises(LayoutNeededError):
        run(write_mosaic(tmp_path / "half.png"), screenshot=tmp_path / "shot.png")
    with pytest.raises(InputError, match="Cannot open"):
        run(tmp_path / "missing.png", preset=ImportPreset(layout="imx250myr"), screenshot=tmp_path / "shot.png")
    assert not (tmp_path / "shot.png").exists()


def test_an_hdr_snapshot_merges_a_bracket_and_leaves_the_camera_as_it_was(operator):
    operator.wait(lambda: operator.state.camera and operator.state.frame)
    exposure_s = operator.state.camera.settings.exposure_s
    operator.live.bracket_action.trigger()
    operator.wait(lambda: "Merged exposures" in operator.window.statusBar().currentMessage())
    (raw_path,) = default_output_folder().glob("*.tif")
    assert read_frame(raw_path).exposure_range > 3
    operator.wait(lambda: operator.state.borrower is None and operator.state.frame.exposure_s == exposure_s)
    operator.drop(raw_path)
    operator.wait(lambda: operator.state.phase is Phase.STILL and operator.state.frame)
    assert not operator.live.bracket_action.isEnabled()
