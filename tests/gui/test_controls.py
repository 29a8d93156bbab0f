import pytest

from polarlab.app.workflows.live.saving.snapshot import save_raw
from polarlab.processing.display import DisplaySettings
from support.window import legends_in


def test_camera_settings_reach_the_frames(operator):
    camera = operator.live.panels.camera
    operator.type_into(camera.exposure_box, "2.5")
    operator.type_into(camera.gain_box, "6")
    operator.type_into(camera.rate_box, "12")
    operator.choose(camera.format_box, "BayerRG8")
    operator.wait(lambda: operator.state.frame.pixel_format == "BayerRG8")
    assert (operator.state.frame.exposure_s, operator.state.frame.gain_db) == pytest.approx((0.0025, 6), rel=0.01)
    assert operator.state.camera.settings.frame_rate_hz == pytest.approx(12)


def test_a_box_returns_to_what_the_camera_read_back(operator):
    left_box = operator.live.panels.camera.region_boxes[0]
    operator.type_into(left_box, "40")
    assert left_box.value() == 40
    operator.wait(lambda: left_box.value() == 0)  # The whole width leaves no room to move.


def test_scrolling_past_a_box_does_not_change_it(operator):
    box = operator.live.panels.camera.gain_box
    operator.wheel(box, box.rect().center(), 3)
    assert box.value() == 0


def test_cropping_to_the_view_and_back(operator):
    camera = operator.live.panels.camera
    operator.wheel(operator.canvas, operator.point("S0", 300, 200), 4)
    visible = operator.live.view.region
    operator.click(camera.crop_button)
    operator.wait(lambda: operator.state.frame.width < 384)
    frame = operator.state.frame
    assert (*frame.sensor_offset, frame.width, frame.height) == pytest.approx(tuple(visible), abs=8)
    assert operator.live.view.region == frame.bounds
    operator.click(camera.whole_button)
    operator.wait(lambda: operator.state.frame.bounds == (0, 0, 384, 320))


def test_auto_exposure_rescues_a_clipped_frame(operator):
    camera, histogram = operator.live.panels.camera, operator.live.panels.histogram
    operator.type_into(camera.exposure_box, "60")
    operator.wait(lambda: operator.state.histogram.clipped_share > 0.2)
    operator.wait(lambda: histogram.clipped_label.text().endswith("% clipped"))
    operator.press("E")
    operator.wait(lambda: operator.state.histogram.clipped_share < 0.02 and not operator.state.auto_exposing)
    assert camera.exposure_box.value() < 30


def test_display_settings_reach_the_views_and_legends(operator):
    display = operator.live.panels.display
    operator.type_into(display.boxes["gamma"], "1")
    operator.type_into(display.boxes["dolp_top"], "0.25")
    operator.choose(display.map_box, "HSV")
    operator.press("W")
    shown = operator.live.view.display
    assert (shown.gamma, shown.aop_map) == (1, "hsv")
    assert shown.white_balance != (1, 1, 1)
    assert legends_in(operator.live.legends)["DoLP"].high == 0.25
    operator.click(display.reset_button)
    assert operator.live.view.display == DisplaySettings()


def test_a_file_shows_the_settings_that_it_states(operator, tmp_path):
    camera = operator.live.panels.camera
    operator.type_into(camera.exposure_box, "2.5")
    operator.wait(lambda: operator.state.frame.exposure_s == pytest.approx(0.0025, rel=0.01))
    operator.drop(save_raw(operator.state.frame, tmp_path))
    operator.wait(lambda: operator.state.shown and not camera.isVisible())
    operator.live.show_readings()
    size, _, exposure, gain = operator.live.status.frame.text().split(" · ")
    assert (size, gain) == ("384×320", "0 dB")
    assert float(exposure.removesuffix(" ms")) == pytest.approx(2.5, rel=0.01)
    operator.show("Library")
    assert not operator.live.status.frame.isVisible()
