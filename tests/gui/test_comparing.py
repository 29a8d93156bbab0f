import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from polarlab.app.gui.viewer.cells import Cell
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing import RawFrame, demosaic
from polarlab.processing.display import ColourMap
from polarlab.processing.figures.views import Side
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.colour_maps import colour_table
from support.window import LEFT, legends_in

FRAME = RawFrame.from_array(np.random.default_rng(0).normal(120, 6, (24, 24)).astype(np.uint8), "imx250mzr")
DOLP, WIPE = ProductChoice("dolp"), (Side.FIRST, Side.SECOND)


@pytest.fixture
def dolps():
    return [demosaic(FRAME, method=method).dolp[..., 0] for method in ("wiener", "bilinear")]


@pytest.fixture
def comparing(idle, tmp_path):
    write_raw_tiff(tmp_path / "noise.tif", FRAME)
    idle.choose(idle.live.method_box, "Wiener")
    idle.drop(tmp_path / "noise.tif")
    idle.wait_until_filled()
    idle.click(idle.live.panels.display.reset_button)
    for key in "3C":
        idle.press(key)
    idle.wait(lambda: captions(idle) == ["Wiener", "Bilinear", "Wiener − Bilinear"])
    return idle


def captions(operator):
    return [operator.canvas.caption(cell) for cell in operator.canvas.places]


def point(operator, sides, x, y):
    canvas = operator.canvas
    return (canvas.places[Cell(DOLP, sides)].topLeft() + canvas.viewport.point_in_tile(x + 0.5, y + 0.5)).toPoint()


def assert_shows(operator, sides, pixels, shares, colours=ColourMap.VIRIDIS):
    """`shares` of the legend's length."""
    picture, table = operator.canvas.grab().toImage(), colour_table(colours)
    for x, y in pixels:
        expected = table[round(float(np.clip(shares[y, x], 0, 1)) * (len(table) - 1))]
        assert picture.pixelColor(point(operator, sides, x, y)).getRgb()[:3] == pytest.approx(expected, abs=2)


def wait_for_probe(operator, method, dolp):
    operator.wait(lambda: (probe := operator.state.probe) and probe.method == method and operator.state.settled)
    probe = operator.state.probe
    assert probe.total.dolp == pytest.approx(dolp[probe.y, probe.x], abs=1e-6)


def test_each_side_shows_its_method_and_the_probe_reads_the_one_under_it(comparing, dolps):
    pixels = [(x, 5) for x in range(3, 21)]
    assert_shows(comparing, (Side.FIRST,), pixels, dolps[0])
    assert_shows(comparing, (Side.SECOND,), pixels, dolps[1])
    assert_shows(comparing, (Side.DIFFERENCE,), pixels, (dolps[0] - dolps[1]) / 0.1 + 0.5, ColourMap.SIGNED)
    assert legends_in(comparing.live.legends)["DoLP difference"].high == 0.05
    comparing.type_into(comparing.live.compare_bar.top_box, "20")
    assert legends_in(comparing.live.legends)["DoLP difference"].high == 0.2

    QTest.mouseClick(comparing.canvas, LEFT, pos=point(comparing, (Side.SECOND,), 7, 16))
    wait_for_probe(comparing, "bilinear", dolps[1])
    comparing.press("C")
    wait_for_probe(comparing, "wiener", dolps[0])
    assert (captions(comparing), comparing.live.view.compare) == (["Wiener"], None)


def test_a_wipe_is_dragged_and_the_probe_changes_sides_with_it(comparing, dolps):
    comparing.click(comparing.button("Wipe"))
    comparing.click(comparing.button("Difference"))
    assert captions(comparing) == ["Wiener | Bilinear"]
    assert_shows(comparing, WIPE, [(x, 5) for x in range(3, 11)], dolps[0])
    assert_shows(comparing, WIPE, [(x, 5) for x in range(13, 21)], dolps[1])
    QTest.mouseClick(comparing.canvas, LEFT, pos=point(comparing, WIPE, 15, 16))
    wait_for_probe(comparing, "bilinear", dolps[1])

    line = comparing.tile("DoLP").center().toPoint() + QPoint(0, 20)
    comparing.drag(comparing.canvas, line, point(comparing, WIPE, 20, 12))
    assert_shows(comparing, WIPE, [(x, 5) for x in range(3, 19)], dolps[0])
    wait_for_probe(comparing, "wiener", dolps[0])
    before = comparing.canvas.wipe
    comparing.press("Ctrl+Left")
    assert comparing.canvas.wipe == pytest.approx(before - 0.05)


def test_every_view_can_be_compared_but_the_raw_one(comparing):
    for key, count in (("1", 9), ("2", 12), ("4", 3), ("5", 1)):
        comparing.press(key)
        comparing.wait_until_filled()
        assert len(comparing.canvas.places) == count
    assert comparing.live.view.compare is None
    assert "raw mosaic" in comparing.live.compare_bar.save_action.toolTip()


def test_the_saved_figure_and_a_snapshot_are_by_the_methods_on_screen(comparing, tmp_path):
    comparing.canvas.zoom(3)
    comparing.click(comparing.button("Save figure"))
    comparing.pick_file(path := tmp_path / "both.png")
    comparing.wait(lambda: "Saved" in comparing.window.statusBar().currentMessage())
    record = read_picture_record(path)
    assert (record.provenance.method, record.picture["second"]["method"]) == ("wiener", "bilinear")
    assert (record.provenance.region, record.picture["view"]) == (comparing.live.view.region, "dolp")
    comparing.take_snapshot_with_products()
    comparing.wait(lambda: "snapshot" in comparing.window.statusBar().currentMessage())
    assert read_provenance(next(default_output_folder().glob("*.npz"))).method == "wiener"


def test_steady_is_named_by_every_picture_the_probe_and_a_saved_comparison(operator, tmp_path):
    operator.choose(operator.live.method_box, "Wiener")
    operator.press("S")
    operator.wait(lambda: operator.state.raw.steadied and operator.state.raw.steadied.frames > 1)
    for key in ("Space", "3", "C", "L"):
        operator.press(key)
    operator.wait(lambda: operator.state.settled and operator.state.loupe and operator.state.probe)
    operator.wait(lambda: captions(operator)[-1] == "Wiener − Bilinear · steady")
    operator.live.show_readings()
    assert operator.live.panels.probe.raw_label.text().startswith("Steadied")
    operator.wait(lambda: operator.live.panels.loupe.caption.text() == "Wiener · steady")
    operator.click(operator.button("Save figure"))
    operator.pick_file(path := tmp_path / "both.png")
    operator.wait(lambda: "Saved" in operator.window.statusBar().currentMessage())
    assert read_picture_record(path).provenance.settings["steady"]
    operator.click(operator.button("Steady"))
    operator.wait(lambda: captions(operator)[0] == "Wiener" and operator.state.raw.steadied is None)
