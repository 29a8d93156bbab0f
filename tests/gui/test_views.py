import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, QPointF, QSizeF
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolButton

from polarlab.app.gui.composer.dialog import Composer
from polarlab.app.gui.viewer import tiles
from polarlab.app.gui.viewer.controls import display
from polarlab.app.gui.viewer.state import ViewerState
from polarlab.app.gui.widgets.viewport import Viewport, actual_size_scale
from polarlab.app.gui.workspaces.live import workspace
from polarlab.app.workflows.live.state import Phase
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.display import DisplaySettings
from polarlab.processing.products import offered_products
from polarlab.processing.render.colour_maps import colour_table
from support.window import LEFT, RIGHT, legends_in, write_mosaic


def colour_at(widget, point):
    return widget.grab().toImage().pixelColor(point * widget.devicePixelRatio()).getRgb()[:3]


def test_the_first_launch_shows_15_tiles_by_auto_from_a_marked_simulator(operator):
    channels = [f"{angle}° {colour}" for colour in "RGB" for angle in (0, 45, 90, 135)]
    assert [title for title in operator.titles() if "°" in title] == channels
    assert [title for title in operator.titles() if "°" not in title] == ["S0", "DoLP", "AoP"]
    view = operator.live.view
    assert (view.method, view.loupe, view.compare, view.steady) == ("auto", None, None, False)
    assert operator.live.source_bar.simulated_badge.isVisible()
    assert list(legends_in(operator.live.legends)) == ["Intensity", "S0", "DoLP", "AoP"]
    operator.wait(lambda: operator.live.status.camera.text().endswith("fps"))
    assert operator.live.status.skipped.text().startswith("Skipped")


def test_the_window_fits_a_small_laptop(operator):
    assert operator.window.minimumSizeHint().width() <= 1366 / 1.25
    assert operator.window.minimumSizeHint().height() <= 600
    assert all(operator.canvas.rect().contains(place.toRect()) for place in operator.canvas.tile_rects.values())


@pytest.mark.parametrize("size", [(64, 64), (72, 96)])
def test_with_panels_folded_15_tiles_fill_the_canvas_and_a_file_has_fitted_scales(idle, tmp_path, size):
    idle.window.resize(1366, 768)
    idle.open_as(write_mosaic(tmp_path / "weak.png", [[91, 100], [100, 109]], size=size), "imx250myr")
    assert idle.live.view.display.dolp_top == 0.1
    assert not idle.live.panels.camera.isVisible()
    idle.press("F9")
    idle.wait(lambda: idle.live.viewer.width() > 1300)
    places, canvas = idle.canvas.tile_rects.values(), idle.canvas
    assert len(places) == 15
    assert sum(each.width() * each.height() for each in places) >= 0.7 * canvas.width() * canvas.height()


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_slow_fit_leaves_the_window_free_shows_no_unfitted_tile_and_gives_way(
    idle, tmp_path, monkeypatch, is_restored
):
    may_end, fit, section = threading.Event(), display.fitted_display, idle.live.viewer.display
    monkeypatch.setattr(display, "fitted_display", lambda *given: may_end.wait(60) and fit(*given))
    frame = RawFrame.from_array(np.tile(np.uint8([[91, 100], [100, 109]]), (32, 32)), "imx250mzr")
    demosaic(frame, method="bilinear").save(tmp_path / "weak.npz")
    idle.drop(tmp_path / "weak.npz")
    idle.wait(lambda: idle.state.tiles)
    assert section.is_fitting
    assert not idle.canvas.tiles
    if is_restored:
        section.restore(DisplaySettings(dolp_top=0.7, brightness=3))
    else:
        section.boxes["brightness"].setValue(3)
    may_end.set()
    idle.wait(lambda: idle.live.is_filled and not idle.window.services.jobs.running)
    shown = {(tile.display.dolp_top, tile.display.brightness) for tile in idle.canvas.tiles.values()}
    assert shown == {(0.7 if is_restored else 0.1, 3)}


def test_the_scale_bar_of_a_binned_export_measures_the_sample(idle, tmp_path, monkeypatch):
    frame = RawFrame.from_array(np.full((64, 80), 90, np.uint8), "imx250mzr")
    demosaic(frame, method="bilinear").save(tmp_path / "binned.npz", binning=2)
    idle.drop(tmp_path / "binned.npz")
    idle.wait_until_filled()
    bars, exported, scale_bar = [], [], tiles.scale_bar
    monkeypatch.setattr(tiles, "scale_bar", lambda *given: bars.append(scale_bar(*given)) or bars[-1])
    monkeypatch.setattr(workspace, "export_live", lambda *given: exported.append(given[-1]))
    idle.live.viewer.set_pixel_size_um(12.5)
    idle.canvas.grab()
    # The frame is 1 mm wide, in 40 pixels of 25 µm.
    assert bars[-1] == (8, "200 µm")
    idle.live.export_action.trigger()
    assert exported == [12.5] == [idle.live.viewer.shown().pixel_size_um]
    assert idle.live.viewer.figure_action in idle.live.menus["&File"]
    idle.live.viewer.figure_action.trigger()
    assert idle.dialog(Composer).settings.pixel_size_um == 12.5


def test_keys_buttons_and_lists_choose_every_view(operator):
    operator.press("2")
    operator.wait_for_tiles("0°", "45°", "90°", "135°")
    operator.click(operator.button("Overview"))
    operator.wait_for_tiles("S0", "DoLP", "AoP")
    operator.press("4")
    operator.wait_for_tiles("AoP and DoLP")
    assert legends_in(operator.live.legends)["AoP and DoLP"].rim_dolp == 1
    operator.press("5")
    operator.wait_for_tiles("Raw mosaic")
    bar = operator.live.view_bar
    for product in offered_products(operator.state.layout):
        operator.choose(bar.product_box, product.title)
        operator.wait(lambda product=product: [each.name for each in operator.canvas.tiles] == [product.name])
        assert bar.angle_box.isVisible() == product.takes_angle
        operator.window.repaint()
    operator.choose(bar.product_box, "135°")
    operator.choose(operator.live.view_bar.colour_box, "Blue")
    operator.wait_for_tiles("135° B")


def test_a_double_click_enlarges_a_tile_and_returns(operator):
    grid = operator.titles()
    QTest.mouseDClick(operator.canvas, LEFT, pos=operator.tile("45° G").center().toPoint())
    operator.wait_for_tiles("45° G")
    QTest.mouseDClick(operator.canvas, LEFT, pos=operator.canvas.rect().center())
    operator.wait_for_tiles(*grid)


def test_pan_and_zoom_are_linked_and_survive_a_change_of_view(operator):
    whole = operator.state.frame.bounds
    at = operator.point("DoLP", 100, 200)
    operator.wheel(operator.canvas, at, 8)
    zoomed = operator.live.view.region
    assert zoomed.width < whole.width / 5
    assert (zoomed.x + zoomed.width * 100 / 384, zoomed.y + zoomed.height * 200 / 320) == pytest.approx(
        (100, 200), abs=4
    )

    assert zoomed.intersection(Region(*operator.live.view.probe, 1, 1)).area

    start = operator.tile("0° R").center().toPoint()
    operator.drag(operator.canvas, start, start - QPoint(40, 0))
    panned = operator.live.view.region
    assert panned.x - zoomed.x == pytest.approx(40 / operator.canvas.viewport.scale, abs=1)
    operator.wait(lambda: {tile.region for tile in operator.canvas.tiles.values()} == {panned})

    viewer = operator.live.viewer
    stored = viewer.state().to_json()
    operator.press("5")
    operator.press("F")
    viewer.restore(ViewerState.model_validate_json(stored))
    assert (len(operator.titles()), operator.live.view.region) == (15, panned)

    operator.press("2")
    assert tuple(operator.live.view.region) == pytest.approx(tuple(panned), abs=2)
    operator.press("Z")
    assert operator.live.view_bar.zoom.label.text() == "100%"
    operator.press("3")
    operator.window.resize(1300, 660)
    assert operator.live.view_bar.zoom.label.text() == "100%"
    operator.press("F")
    assert operator.live.view.region == whole


def test_the_loupe_moves_by_its_marker_by_right_click_and_by_hand(operator):
    pane = operator.live.panels.loupe.pane
    assert not pane.isVisible()
    menu = operator.live.viewer.saving_menu
    QTest.mousePress(operator.canvas, RIGHT, pos=(corner := operator.point("S0", 2, 2)))
    QApplication.sendEvent(operator.canvas, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, corner, corner))
    assert not menu.isVisible()
    QTest.mouseRelease(operator.canvas, RIGHT, pos=corner)
    next(each for each in menu.actions() if each.text() == "Open the loupe here").trigger()
    menu.close()
    operator.wait(lambda: pane.tile and pane.tile.region == (0, 0, 256, 256))
    operator.drag(operator.canvas, operator.point("90° B", 100, 100), operator.point("90° B", 160, 140))
    assert tuple(pane.region) == pytest.approx((60, 40, 256, 256), abs=3)
    moved = pane.region
    operator.drag(pane, QPoint(100, 100), QPoint(120, 110))
    operator.wait(lambda: pane.tile.region == moved._replace(x=moved.x - 20, y=moved.y - 10))
    operator.press("Shift+Right")
    assert pane.region.x == moved.x + 12


def test_a_folded_or_closed_loupe_is_not_computed_and_an_open_one_is_remembered(operator, launch):
    loupe = operator.live.panels.loupe
    operator.open_loupe()
    assert loupe.caption.text().startswith("ADMM")
    heading = next(each for each in loupe.parent().findChildren(QToolButton) if each.text() == "Loupe")
    operator.click(heading)
    assert operator.live.view.loupe is None
    operator.click(heading)
    assert operator.live.view.loupe is not None
    operator.click(loupe.close_button)
    assert (operator.live.view.loupe, operator.canvas.loupe) == (None, None)
    operator.press("L")
    operator.window.shut_down()
    assert launch(source=False).live.panels.loupe.isVisible()


def test_pausing_or_choosing_a_method_changes_what_the_views_say(operator):
    def methods():
        return {tile.method for tile in operator.canvas.tiles.values()}

    operator.press("Space")
    operator.wait(lambda: operator.state.phase is Phase.PAUSED and methods() == {"neural"})
    operator.click(operator.button("Resume"))
    operator.choose(operator.live.method_box, "Quick")
    operator.wait(lambda: methods() == {"quick"})
    operator.choose(operator.live.method_box, "Bilinear")
    operator.wait(lambda: methods() == {"bilinear"})


def test_the_probe_shows_hand_computed_values(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    probe = idle.live.panels.probe
    idle.press("3")
    QTest.mouseMove(idle.canvas, idle.point("DoLP", 5, 5))
    QTest.mouseMove(idle.canvas, idle.point("DoLP", 10, 12))
    idle.wait(lambda: probe.place_label.text() == "x 10, y 12 · Neural")
    QTest.mouseClick(idle.canvas, LEFT, pos=idle.point("DoLP", 20, 31))
    idle.press("Right")
    QTest.mouseMove(idle.canvas, idle.point("DoLP", 60, 50))
    idle.wait(lambda: probe.place_label.text().startswith("x 21, y 31"))
    assert probe.raw_label.text() == "Raw 150 at 0°"
    angles_deg, intensities = probe.curves["Grey"].getData()
    assert intensities == pytest.approx((100 + 50 * np.cos(np.radians(2 * angles_deg))) / 255, abs=1e-3)

    idle.press("Ctrl+C")
    names, values = (line.split("\t") for line in QApplication.clipboard().text().splitlines()[1:])
    copied = dict(zip(names, values, strict=True))
    assert (float(copied["S0"]), float(copied["DoLP"])) == pytest.approx((200 / 255, 0.5), abs=1e-3)


def test_tiles_are_painted_in_the_colours_of_their_legends(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250mzr")
    assert legends_in(idle.live.legends)["DoLP"].high == 0.5
    fitted = idle.state.tiles
    idle.click(idle.live.panels.display.reset_button)
    idle.wait(lambda: idle.state.tiles is not fitted and idle.live.is_filled)
    legends = legends_in(idle.live.legends)
    assert colour_at(idle.canvas, idle.point("DoLP", 10, 10)) == pytest.approx(
        colour_table(legends["DoLP"].colours)[128], abs=3
    )
    assert colour_at(idle.canvas, idle.point("AoP", 10, 10)) == pytest.approx(
        colour_table(legends["AoP"].colours)[0], abs=3
    )


def test_clipped_pixels_are_marked_until_the_marks_are_hidden(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "white.png", [[255, 255], [255, 255]]), "imx250mzr")
    at = idle.point("S0", 0, 10)
    assert colour_at(idle.canvas, at) == legends_in(idle.live.legends)["S0"].marks.clipped
    idle.press("M")
    idle.wait(lambda: colour_at(idle.canvas, at) == (255, 255, 255))


def test_a_plain_sensor_shows_intensity_and_offers_nothing_that_cannot_apply(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "plain.png"), "mono")
    assert idle.titles() == ["S0"]
    bar = idle.live.view_bar
    assert "intensity only" in bar.mode_actions["Channels"].toolTip()
    assert bar.mode_actions["Channels"] not in bar.actions()
    assert [bar.product_box.itemText(row) for row in range(bar.product_box.count())] == ["Intensity", "Raw mosaic"]
    assert not any(each.isVisible() for each in (bar.colour_box, bar.strokes_action, idle.live.method_box))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    frame=st.tuples(st.integers(1, 5000), st.integers(1, 5000)),
    tile=st.tuples(st.integers(8, 2000), st.integers(8, 2000)),
    moves=st.lists(st.tuples(st.floats(1e-3, 1e3), st.floats(-3000, 3000), st.floats(-3000, 3000)), max_size=4),
)
def test_no_pan_or_zoom_loses_the_frame(frame, tile, moves):
    viewport = Viewport()
    viewport.frame, viewport.tile = QSizeF(*frame), QSizeF(*tile)
    assert viewport.visible_region() == (0, 0, *frame)
    for scale, x, y in moves:
        viewport.set_scale(scale, viewport.middle / 2)
        viewport.pan(QPointF(x, y))
        viewport.visible_region().require_inside(*frame)


@pytest.mark.parametrize(("ratio", "screen_pixels"), [(1, 1), (1.25, 1), (1.5, 2), (2, 2)])
def test_actual_size_covers_whole_screen_pixels(ratio, screen_pixels):
    assert actual_size_scale(ratio) * ratio == pytest.approx(screen_pixels)
