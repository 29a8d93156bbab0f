"""Polygons, typed and saved regions, and the ruler."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from polarlab import Ellipse, Polygon, RegionSet
from polarlab.app.gui.workspaces.measure.remembered import RememberedMeasure
from polarlab.app.workflows.measuring.live import FieldOfView
from support.measure import draw, enter, on_screen, shown
from support.window import LEFT, write_mosaic


@pytest.fixture
def measure(idle, tmp_path):
    """On a still frame of 80×64 pixels."""
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    page = enter(idle)
    idle.wait(lambda: page.is_filled and page.viewer.canvas.tiles)
    return page


def click(measure, *points, twice=False):
    for point in points:
        at = on_screen(measure, *point).toPoint()
        QTest.mouseClick(measure.viewer.canvas, LEFT, pos=at)
        if twice:
            QTest.mouseDClick(measure.viewer.canvas, LEFT, pos=at)
            QTest.mouseRelease(measure.viewer.canvas, LEFT, pos=at)


def test_a_polygon_is_clicked_reshaped_typed_saved_and_loaded(idle, measure, tmp_path):
    regions, overlay = measure.regions, measure.overlay
    idle.click(regions.tool_buttons["Polygon"])
    click(measure, (10, 10), (50, 10), (70, 60))
    QTest.keyClick(measure.viewer.canvas, Qt.Key.Key_Backspace)
    click(measure, (50, 40), (10, 40))
    click(measure, (10, 10), twice=True)
    assert overlay.shapes == {"Region 1": Polygon([(10, 10), (50, 10), (50, 40), (10, 40)])}
    draw(idle, measure, 30, 40, 30, 56)
    draw(idle, measure, 50, 10, 60, 10)
    click(measure, (50, 40), twice=True)
    assert regions.place_edit.text() == "10, 10; 60, 10; 30, 56; 10, 40"
    idle.wait(lambda: measure.is_filled)
    assert (shown(measure, "DoLP"), shown(measure, "Size")) == (0.5, 1450)

    idle.click(regions.tool_buttons["Ellipse"])
    idle.type_into(regions.place_edit, "60 40 30 20")
    assert "inside" in idle.window.banner.message.text()
    idle.type_into(regions.place_edit, "60 40 16 20")
    assert overlay.selection == ("Region 2", Ellipse(60, 40, 16, 20))

    drawn = overlay.shapes
    idle.click(regions.buttons[regions.save_action])
    idle.pick_file(tmp_path / "regions.json")
    assert RegionSet.load(tmp_path / "regions.json").shapes == drawn
    RegionSet(width=82, height=64, shapes=drawn).save(tmp_path / "wider.json")
    overlay.change({}, None)
    for name, shapes in (("wider.json", {}), ("regions.json", drawn)):
        idle.click(regions.buttons[regions.load_action])
        idle.pick_file(tmp_path / name)
        assert overlay.shapes == shapes
    assert "82×64" in idle.window.banner.message.text()


def test_a_ruler_gives_the_pixel_size_of_its_source_alone(idle, measure, tmp_path):
    regions, sizes = measure.regions, measure.regions.pixel_size
    draw(idle, measure, 10, 10, 50, 30)
    idle.click(regions.tool_buttons["Ruler"])
    draw(idle, measure, 20, 20, 30, 20)
    assert not sizes.length_edit.isVisible()
    draw(idle, measure, 10, 10, 50, 40)
    idle.type_into(sizes.length_edit, "5 mm")
    assert measure.overlay.pixel_size_um == pytest.approx(100, rel=0.01)
    assert regions.tool_buttons["Rectangle"].isChecked()
    idle.type_into(sizes.size_edit, "50um")
    idle.wait(lambda: measure.is_filled)
    assert measure.answer.readings[0].values["area_mm2"] == pytest.approx(2)

    idle.show("Live")
    idle.open_as(write_mosaic(tmp_path / "other.png"), "imx250mzr")
    enter(idle)
    idle.wait(lambda: not measure.overlay.shapes)
    assert (sizes.size_edit.text(), measure.viewer.canvas.pixel_size_um) == ("", None)


def test_a_files_pixel_size_outlasts_the_launch_and_a_cameras_does_not(tmp_path):
    fields = [FieldOfView(80, 64, (0, 0), False, "", source) for source in (str(tmp_path / "run.tif"), "sim")]
    today = RememberedMeasure()
    for field in fields:
        today.keep_regions(field, {"cell": Ellipse(4, 4, 20, 20)}, 12.5)
    tomorrow = RememberedMeasure.model_validate_json(today.model_dump_json())
    assert [each.pixel_size_on(field) for each in (today, tomorrow) for field in fields] == [12.5, 12.5, 12.5, None]
    assert tomorrow.regions == today.regions
