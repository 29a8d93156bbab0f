import numpy as np

from polarlab import PolarImage


def test_s3_is_offered_shown_and_probed_only_where_the_image_has_it(operator, tmp_path):
    s0 = np.full((48, 64), 0.8)
    PolarImage.from_stokes(s0, 0.5 * s0, 0 * s0, -0.5 * s0).save(tmp_path / "light.npz")
    operator.drop(tmp_path / "light.npz")
    operator.press("0")
    operator.wait_for_tiles("S0", "DoLP", "AoP", "DoP", "Ellipticity", "Handedness")
    box = operator.live.view_bar.product_box
    operator.choose(box, "S3")
    operator.wait_for_tiles("S3")
    operator.wait(lambda: operator.state.probe)
    reading = operator.state.probe.total
    assert (round(reading.s3, 3), round(reading.ellipticity_deg, 1), reading.handedness) == (-0.4, -22.5, -1)

    PolarImage.from_stokes(s0, 0.5 * s0, 0 * s0).save(tmp_path / "linear.npz")
    operator.drop(tmp_path / "linear.npz")
    operator.wait_for_tiles("S0")
    assert box.findText("S3") < 0
