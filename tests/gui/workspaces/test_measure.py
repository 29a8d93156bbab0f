import csv
import json
from dataclasses import replace
from uuid import uuid4

import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QCloseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from polarlab.app.gui.workspaces.measure.outline import Outline
from polarlab.app.gui.workspaces.measure.plots import PlotPage
from polarlab.app.workflows.runtime.places import settings_folder
from polarlab.drivers.simulated.optics import WAVELENGTHS_NM
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from support.flawed_sensor import FlawedSensor
from support.measure import draw, enter, look_at, on_screen, show_all_colours, shown, view
from support.questions import answer
from support.window import LEFT, RIGHT, legends_in, write_mosaic


def test_regions_on_a_file_are_drawn_edited_and_logged(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    measure = enter(idle)
    idle.wait(lambda: measure.is_filled)
    assert "Not calibrated" in measure.instrument.status.text()
    draw(idle, measure, 10, 10, 40, 30)
    assert (shown(measure, "DoLP"), shown(measure, "AoP (°)")) == (0.5, 0)
    draw(idle, measure, 20, 20, 30, 24)
    draw(idle, measure, 50, 34, 60, 50)
    idle.type_into(measure.regions.name_edit, "cell")
    idle.click(measure.regions.tool_buttons["Line"])
    draw(idle, measure, 8, 56, 70, 56)
    assert measure.answer.profiles[1].statistics.dolp == pytest.approx(0.5, abs=1e-5)
    idle.click(measure.regions.buttons[measure.regions.delete_action])
    for title in ("DoLP", "AoP", "Glare-free"):
        view(idle, measure, title)
        assert measure.viewer.legends.legends
    assert measure.viewer.view_bar.product_box.findText("Retardance") < 0

    idle.click(idle.button(measure.log.action.iconText()))
    idle.pick_file(tmp_path / "log.csv")
    idle.wait(lambda: measure.log.badge.text() == "● Logging, 1 row")
    (line,) = csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines())
    assert (line["region"], line["shape"]) == ("cell", "rectangle 20,14,40,36")
    assert float(line["dolp"]) == pytest.approx(0.5, abs=1e-5)


def test_sugar_turns_the_light_clockwise_and_gives_its_concentration(idle):
    measure = enter(idle)
    look_at(idle, measure, "Simulated cells of water")
    draw(idle, measure, 260, 52, 316, 108)
    idle.click(measure.rotation.take_button)
    look_at(idle, measure, "Simulated cells of sugar solution")
    idle.choose(measure.rotation.way_box, "Sucrose")
    idle.type_into(measure.rotation.wavelengths_edit, ", ".join(map(str, WAVELENGTHS_NM)))
    idle.type_into(measure.regions.average_box, "3")
    idle.wait(lambda: measure.is_filled and measure.answer.averaged_frames == 3)
    assert (measure.table.rowCount(), measure.table.item(0, 1).text()) == (1, "G")
    readout = measure.instrument.readout
    assert [each.text() for each in readout.headings] == ["Rotation (°)", "Conc. (g/mL)", "DoLP"]
    assert float(readout.values[0].text()) == shown(measure, "Rotation (°)")
    show_all_colours(idle, measure)
    assert 10 < shown(measure, "Rotation (°)") < shown(measure, "Rotation (°)", 2)
    assert [shown(measure, "Conc. (g/mL)", line) for line in range(3)] == pytest.approx([0.2] * 3, abs=0.01)

    idle.choose(measure.rotation.way_box, "Series")
    idle.type_into(measure.rotation.known_box, "0.5")
    idle.click(measure.rotation.add_button)
    measure.plots.page = PlotPage.TIME
    idle.wait(lambda: measure.is_filled)
    assert shown(measure, "Conc. (g/mL)", 1) == pytest.approx(0.5, abs=0.02)
    assert measure.plots.quantity_box.currentText() == "Rotation (°)"
    idle.choose(measure.plots.quantity_box, "DoLP")
    _, curve, _ = measure.plots.view.chart.curves
    assert len(curve.y) > 2
    assert curve.y == pytest.approx(1, abs=0.02)
    idle.choose(measure.plots.quantity_box, "Rotation (°)")
    idle.wait(lambda: measure.plots.view.chart.curves)
    _, curve, _ = measure.plots.view.chart.curves
    assert curve.y[-1] == pytest.approx(shown(measure, "Rotation (°)", 1), abs=0.01)

    idle.click(measure.rotation.reset_button)
    assert "1 solution" in answer(idle, "Keep it")
    assert measure.rotation.scale
    measure.experiments.setCurrentWidget(measure.birefringence)
    idle.wait(lambda: measure.is_filled)
    assert "rotation_deg" not in measure.answer.readings[0].values


def test_a_saved_reference_gives_the_plate_and_is_refused_for_another_sensor(idle, tmp_path):
    measure = enter(idle)
    controls = measure.birefringence
    look_at(idle, measure, "Simulated empty circular light")
    draw(idle, measure, 295, 130, 345, 190)
    idle.click(controls.take_button)
    idle.wait(controls.save_button.isEnabled)
    idle.click(controls.save_button)
    idle.pick_file(tmp_path / "empty.npz")
    idle.wait(lambda: "Saved as empty.npz" in controls.state_label.text())
    idle.click(controls.clear_button)
    look_at(idle, measure, "Simulated stressed part")
    idle.click(controls.load_button)
    idle.pick_file(tmp_path / "empty.npz")
    view(idle, measure, "Retardance")
    idle.wait(lambda: "Retardance" in legends_in(measure.viewer.legends))
    assert shown(measure, "Retardance (°)") == pytest.approx(45, abs=1.5)
    assert shown(measure, "Fast axis (°)") == pytest.approx(30, abs=1)
    assert idle.live.viewer.experiment is controls.experiment
    look_at(idle, measure, "Simulated mono camera")
    assert "no longer matches" in controls.state_label.text()
    assert not measure.answer.readings


@pytest.fixture
def measure(idle, tmp_path):
    """On a still frame of 80×64 pixels, with one region."""
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    page = enter(idle)
    idle.wait(lambda: page.is_filled)
    draw(idle, page, 10, 10, 40, 30)
    return page


def corners(measure):
    return [sum(Outline.of(each).points, ()) for each in measure.overlay.shapes.values()]


def test_zooming_shows_more_detail_and_draws_in_the_same_pixels(idle, measure):
    canvas = measure.viewer.canvas
    at = on_screen(measure, 60, 40)
    idle.wheel(canvas, at, 6)
    idle.wait(lambda: measure.viewer.is_filled and measure.viewer.live_state.tiles[0].region.width < 50)
    assert (on_screen(measure, 60, 40) - at).manhattanLength() < 1
    [tile] = measure.viewer.live_state.tiles
    assert tile.pixels.shape[:2] == (tile.region.height, tile.region.width)
    draw(idle, measure, 56, 36, 62, 42)
    assert corners(measure)[1] == (56, 36, 62, 42)
    assert shown(measure, "DoLP", 0) == shown(measure, "DoLP", 1) == 0.5

    QTest.mousePress(canvas, RIGHT, pos=QPoint(100, 100))
    QTest.mouseMove(canvas, QPoint(160, 130))
    QTest.mouseRelease(canvas, RIGHT, pos=QPoint(160, 130))
    assert (on_screen(measure, 60, 40) - at - QPointF(60, 30)).manhattanLength() < 1
    idle.key("F")
    idle.wait(lambda: [tile.region for tile in measure.viewer.live_state.tiles] == [(0, 0, 80, 64)])


def test_regions_are_made_moved_and_brought_back_by_keys(idle, measure):
    for keys in ("N", "Ctrl+Right", "Ctrl+Shift+Down"):
        idle.key(keys)
    assert corners(measure) == [(10, 10, 40, 30), (35, 26, 47, 39)]
    idle.key("Del")
    assert len(corners(measure)) == 1
    measure.regions.clear_action.trigger()
    answer(idle, "Delete")
    idle.wait(lambda: not corners(measure))
    for _ in range(3):
        idle.key("Ctrl+Z")
    assert corners(measure) == [(10, 10, 40, 30), (35, 26, 47, 38)]
    idle.wait(lambda: measure.is_filled)
    measure.table.setFocus()
    idle.key("Up")
    assert measure.regions.name_edit.text() == "Region 1"


def test_the_table_is_copied_as_numbers_and_names_stay_text(idle, measure):
    idle.type_into(measure.regions.name_edit, "=1+1")
    idle.wait(lambda: measure.is_filled)
    measure.copy_action.trigger()
    (line,) = csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t")
    assert (line["source"], line["calibration"]) == ("half.png", "")
    assert (line["region"], float(line["dolp"]), line["clipped_cells"]) == ("'=1+1", pytest.approx(0.5), "0")
    assert float(line["dolp_uncertainty"]) < 0.01


def reopened(launch):
    operator = launch()
    page = enter(operator)
    operator.wait(lambda: page.is_filled)
    return page


def test_remembered_regions_ask_to_be_checked(idle, measure, launch):
    [histogram] = measure.plots.view.chart.curves
    assert (histogram.y.sum(), histogram.x[histogram.y.argmax()]) == pytest.approx((100, 0.5), abs=1e-3)
    measure.plots.page = PlotPage.ANGLE
    idle.window.shut_down()
    page = reopened(launch)
    assert page.plots.view.chart.x_label == "Polarizer angle (°)"
    assert corners(page) == [(10, 10, 40, 30)]
    assert "from the last time" in page.instrument.caution.text()
    QTest.mouseClick(page.viewer.canvas, LEFT, pos=on_screen(page, 20, 20).toPoint())
    assert not page.instrument.caution.text()


@pytest.mark.parametrize(
    ("sound", "damaged"), [("10,10,30,20", "10,10,71,20"), ('{"version": 3, "d', '{"version": 4, "d')]
)
def test_damaged_or_newer_regions_are_dropped(idle, measure, launch, sound, damaged):
    idle.window.shut_down()
    text = json.dumps(json.loads((path := settings_folder() / "window.json").read_bytes()))
    assert sound in text
    path.write_text(text.replace(sound, damaged))
    assert corners(reopened(launch)) == []


def test_regions_that_name_no_source_go_to_the_first_that_they_fit(idle, measure, launch):
    idle.window.shut_down()
    stored = json.loads((path := settings_folder() / "window.json").read_bytes())
    drawn_on = {"width": 80, "height": 64, "sensor_offset": [0, 0], "reflected": False, "serial_number": ""}
    roi = {"kind": "Ellipse", "name": "cell", "x0": 4, "y0": 6, "x1": 40, "y1": 30}
    stored["measure"]["regions"] = [{"version": 1, "drawn_on": drawn_on, "figures": [roi]}]
    path.write_text(json.dumps(stored))
    page = reopened(launch)
    assert (corners(page), "from the last time" in page.instrument.caution.text()) == ([(4, 6, 40, 30)], True)


def open_frames(operator, page, folder, *frames, name=None):
    paths = [folder / f"{name or uuid4().hex}.tif" for _ in frames]
    for path, frame in zip(paths, frames, strict=True):
        write_raw_tiff(path, frame, overwrite=True)
    before = page.answer
    operator.live.sources.open_paths(paths)
    operator.wait(lambda: operator.state.shown and operator.state.shown.path in paths)
    operator.wait(lambda: page.is_filled and page.answer is not before)


def test_regions_stay_with_their_file_camera_and_crop(idle, tmp_path):
    frame, page = FlawedSensor("imx250mzr").ideal(0.8, 0.5, 30), enter(idle)
    open_frames(idle, page, tmp_path, frame, name="first")
    draw(idle, page, 10, 10, 40, 30)
    page.log.action.trigger()
    idle.pick_file(tmp_path / "log.csv")
    idle.wait(lambda: "1 row" in page.log.badge.text())
    for other in ({}, {"sensor_offset": (16, 0)}, {"serial_number": "18"}, {"pixels": frame.pixels[:48]}):
        open_frames(idle, page, tmp_path, replace(frame, **other))
        assert (corners(page), page.table.rowCount()) == ([], 0)
        assert "no rows" in page.instrument.caution.text()
    assert "1 row" in page.log.badge.text()
    open_frames(idle, page, tmp_path, frame, name="first")
    assert "1 row" in page.log.badge.text()
    assert (shown(page, "AoP (°)"), page.instrument.caution.text()) == (30, "")


def test_playback_is_calibrated_frame_by_frame_and_says_so(idle, tmp_path):
    """The sensor's unreported black lowers a DoLP of 0.5 to about 0.44."""
    sensor, page, session = FlawedSensor("imx250mzr"), enter(idle), idle.window.services.session
    sensor.calibration().save(path := tmp_path / "calibration.npz")
    frames = [sensor.frame(0.2, 0.5, 30), sensor.frame(0.2, 0.5, 70), replace(sensor.frame(0.2, 0.5, 110), gain_db=6)]
    idle.live.calibration.choose(path)
    open_frames(idle, page, tmp_path, *frames)
    session.pause()

    def go_to(position):
        session.seek(position)
        idle.wait(lambda: page.table.rowCount() and abs(shown(page, "AoP (°)") - 30 - 40 * position) < 2)

    draw(idle, page, 10, 10, 70, 54)
    for position in (0, 1):
        go_to(position)
        assert shown(page, "DoLP") == pytest.approx(0.5, abs=0.005)
        assert page.instrument.status.text().startswith("Calibrated")
    go_to(2)
    assert shown(page, "DoLP") < 0.47
    assert page.instrument.status.text() == "Not calibrated."
    page.copy_action.trigger()
    assert "gain" in QApplication.clipboard().text().splitlines()[1]
    idle.live.calibration.choose(path, is_on=False)
    idle.wait(lambda: not page.instrument.caution.text())


def test_nothing_of_the_last_file_is_shown_for_the_next(idle, tmp_path):
    sensor, page = FlawedSensor("imx250mzr"), enter(idle)
    open_frames(idle, page, tmp_path, sensor.ideal(1.5, 0.5, 0))
    draw(idle, page, 10, 10, 40, 30)
    assert shown(page, "Clipped") > 0
    page.plots.page = PlotPage.TIME
    for dolp in (0.2, 0.4):
        open_frames(idle, page, tmp_path, sensor.ideal(0.5, dolp, 0))
        assert page.table.rowCount() == 0
        idle.click(page.regions.reuse_button)
        idle.wait(lambda dolp=dolp: page.table.rowCount() and page.table.item(0, 4).text().startswith(f"{dolp}"))
        assert shown(page, "Clipped") == 0
        assert "One reading" in page.plots.view.notice.text()
    idle.key("Alt+1")
    write_raw_tiff(tmp_path / "unseen.tif", sensor.ideal(0.5, 0.8, 0))
    idle.drop(tmp_path / "unseen.tif")
    idle.wait(lambda: idle.state.shown and idle.state.shown.path.stem == "unseen")
    enter(idle)
    assert page.table.rowCount() == 0 or shown(page, "DoLP") == 0.8


def test_an_unsaved_reference_and_a_log_are_not_lost_unasked(idle, measure, tmp_path):
    controls = measure.rotation
    idle.click(controls.take_button)
    first = controls.reference
    for button in (controls.take_button, controls.load_button, controls.clear_button):
        idle.click(button)
        assert "not saved" in answer(idle, "Keep it")
        assert controls.reference is first
    idle.click(controls.take_button)
    answer(idle, "Replace")
    idle.wait(lambda: controls.reference is not first)

    measure.log.action.trigger()
    idle.pick_file(tmp_path / "log.csv")
    idle.wait(measure.log.badge.isVisible)
    assert not measure.experiments.tabBar().isEnabled()
    assert not measure.regions.undo_action.isEnabled()
    assert not any(each.isEnabled() for each in (controls.take_button, controls.load_button, controls.clear_button))
    assert controls.save_button.isEnabled()
    # This is what the title bar's close button sends.
    QApplication.sendEvent(idle.window.windowHandle(), QCloseEvent())
    words = answer(idle, "Keep working")
    assert "log will end" in words
    assert "zero reference is not saved" in words
    assert idle.window.isVisible()
    idle.key("Ctrl+Q")
    answer(idle, "Close")
    idle.wait(idle.window.isHidden)


def test_a_recording_is_stepped_through_here_too(idle, tmp_path):
    cells = [[50, 100], [100, 150]], [[100, 100], [100, 100]]
    paths = [write_mosaic(tmp_path / f"{n}.png", cell) for n, cell in enumerate(cells)]
    measure = enter(idle)
    idle.live.sources.open_paths(paths, ImportPreset(layout="imx250mzr"))
    idle.wait(lambda: idle.state.shown and measure.viewer.playback_bar.isVisible() and measure.is_filled)
    idle.window.services.session.pause()
    idle.window.services.session.seek(0)
    idle.wait(lambda: idle.state.shown.position == 0 and not idle.state.playback.playing)
    draw(idle, measure, 10, 10, 40, 30)
    idle.key("PgDown")
    idle.wait(lambda: shown(measure, "DoLP") == 0)


def test_numbers_of_a_lost_camera_say_so(idle, bench):
    page = enter(idle)
    idle.open_devices()
    idle.live.sources.open_camera("sim-rig")
    idle.wait(lambda: page.answer)
    bench.cables["camera"].pull()
    idle.wait(lambda: "not answering" in page.instrument.caution.text())
    bench.cables["camera"].plug_in()
    idle.wait(lambda: "not answering" not in page.instrument.caution.text())
