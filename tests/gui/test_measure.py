import csv

import pytest

from polarlab.app.gui.measure.workspace import MeasureWorkspace
from polarlab.drivers.simulated.optics import WAVELENGTHS_NM
from support.window import write_mosaic


def enter(operator):
    measure = operator.window.workspace(MeasureWorkspace)
    titles = [operator.window.tab_bar.tabText(index) for index in range(operator.window.tab_bar.count())]
    operator.window.tab_bar.setCurrentIndex(titles.index("Measure"))
    return measure


def look_at(operator, measure, source):
    before = measure.answer
    operator.choose(measure.source_box, source)
    operator.wait(lambda: operator.state.frame and operator.state.source.name == source)
    first_s = operator.state.frame.time_s
    operator.wait(lambda: measure.answer not in (None, before) and measure.answer.time_s > first_s)


def draw(operator, measure, *corners):
    canvas = measure.canvas
    operator.drag(canvas, canvas.on_screen(*corners[:2]).toPoint(), canvas.on_screen(*corners[2:]).toPoint())
    operator.wait(lambda: measure.is_filled)


def shown(measure, heading, line=0):
    table = measure.table
    headings = [table.horizontalHeaderItem(column).text() for column in range(table.columnCount())]
    return float(table.item(line, headings.index(heading)).text().split()[0])


def test_regions_on_a_file_are_drawn_edited_and_logged(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    measure = enter(idle)
    idle.wait(lambda: measure.is_filled)
    assert "Not calibrated" in measure.status.text()
    draw(idle, measure, 10, 10, 40, 30)
    assert (shown(measure, "DoLP"), shown(measure, "AoP (°)")) == (0.5, 0)
    draw(idle, measure, 20, 20, 30, 24)
    draw(idle, measure, 50, 34, 60, 50)
    idle.type_into(measure.name_edit, "cell")
    idle.choose(measure.tool_box, "Line")
    draw(idle, measure, 8, 56, 70, 56)
    assert measure.answer.readings[1].profile.statistics.dolp == pytest.approx(0.5, abs=1e-5)
    idle.click(measure.delete_button)
    for index in range(measure.show_box.count()):
        idle.choose(measure.show_box, measure.show_box.itemText(index))
        idle.wait(lambda: measure.is_filled)
        assert measure.legends.legends
    assert "needs a matching empty reference" in measure.caution.text()

    idle.click(idle.button(measure.log_action.iconText()))
    idle.pick_file(tmp_path / "log.csv")
    idle.wait(lambda: "1 rows" in measure.log_label.text())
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
    idle.type_into(measure.average_box, "3")
    idle.wait(lambda: measure.is_filled and measure.answer.averaged_frames == 3)
    assert 10 < shown(measure, "Rotation (°)") < shown(measure, "Rotation (°)", 2)
    assert [shown(measure, "Conc. (g/mL)", line) for line in range(3)] == pytest.approx([0.2] * 3, abs=0.01)

    idle.choose(measure.rotation.way_box, "Series")
    idle.type_into(measure.rotation.known_box, "0.5")
    idle.click(measure.rotation.add_button)
    measure.plots.pages.setCurrentIndex(2)
    idle.wait(lambda: measure.is_filled)
    assert shown(measure, "Conc. (g/mL)", 1) == pytest.approx(0.5, abs=0.02)
    (curve,) = measure.plots.plot.getPlotItem().items
    assert len(curve.yData) > 2
    assert curve.yData == pytest.approx(1, abs=0.02)


def test_a_saved_reference_gives_the_plate_and_is_refused_for_another_sensor(idle, tmp_path):
    measure = enter(idle)
    controls = measure.birefringence
    look_at(idle, measure, "Simulated empty circular light")
    draw(idle, measure, 295, 130, 345, 190)
    idle.click(controls.take_button)
    idle.wait(controls.save_button.isEnabled)
    idle.click(controls.save_button)
    idle.pick_file(tmp_path / "empty.npz")
    idle.wait((tmp_path / "empty.npz").exists)
    idle.click(controls.clear_button)
    look_at(idle, measure, "Simulated stressed part")
    idle.click(controls.load_button)
    idle.pick_file(tmp_path / "empty.npz")
    idle.choose(measure.show_box, "Retardance")
    idle.wait(lambda: "Retardance" in measure.legends.legends)
    assert shown(measure, "Retardance (°)", 1) == pytest.approx(45, abs=1.5)
    assert shown(measure, "Fast axis (°)", 1) == pytest.approx(30, abs=1)
    look_at(idle, measure, "Simulated mono camera")
    assert "no longer matches" in controls.state_label.text()
    assert not measure.answer.readings[0].extra
