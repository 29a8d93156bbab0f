import numpy as np
import pytest

from polarlab.processing import Invalid, Layout, RawFrame
from polarlab.processing.images.histogram import raw_histogram
from polarlab.processing.images.probe import probe_pixel


def uniform(light, layout, shape=(16, 16), dtype=np.float32):
    light = np.asarray(light)
    return Layout.parse(layout).mosaic(np.broadcast_to(light, (*shape, *light.shape))).astype(dtype)


@pytest.mark.parametrize("shape", [(16, 16), (901, 1203)])
def test_the_histogram_weighs_every_angle_alike_and_counts_every_clipped_sample(shape):
    light = np.array([[8, 1000, 2000], [8, 1000, 2000], [8, 1000, 2000], [3000, 1000, 2000]])
    pixels = uniform(light, "imx250myr+1+3", shape, np.uint16)
    counts = raw_histogram(RawFrame.from_array(pixels, "imx250myr+1+3", white_level=4095)).counts
    shares = {index: 16 * count / counts.sum() for index, count in np.ndenumerate(counts) if count}
    assert shares == {(0, 0): 3, (0, 187): 1, (1, 62): 8, (2, 125): 4}
    pixels[5, 7], pixels[6, 6] = 4094, 4090
    assert raw_histogram(RawFrame.from_array(pixels, "imx250myr", white_level=4095)).clipped_share == 1 / pixels.size


def test_the_probe_gives_hand_computed_values():
    channels = np.float32([[0.75, 0.5, 0.25, 0.5], [0.25, 0, 0.25, 0.5], [0, 0, 0, 0]]).T
    probe = probe_pixel(RawFrame.from_array(uniform(channels, "imx250myr"), "imx250myr"), 6, 5, channels, "wiener")
    red, green, blue = probe.colours
    assert (probe.raw_value, probe.raw_angle_deg, probe.raw_colour) == (0.5, 135, 1)
    assert (red.s0, red.dolp, red.aop_deg, green.dolp, green.aop_deg) == pytest.approx((1, 0.5, 0, 1, 135))
    assert (probe.total.s0, probe.total.dolp, probe.total.aop_deg) == pytest.approx((1.5, 0.5**0.5 / 1.5, 157.5))
    assert (red.validity, blue.validity, probe.validity) == (0, Invalid.DARK, 0)


def test_the_probe_marks_impossible_and_clipped_light():
    channels = np.float32([[0.4], [0.4], [0], [0]])
    frame = RawFrame.from_array(uniform(channels, "imx250mzr"), "imx250mzr")
    probe = probe_pixel(frame, 0, 0, channels, "wiener")
    assert (probe.total.dolp, probe.validity) == (1, Invalid.IMPOSSIBLE)
    plain = probe_pixel(RawFrame.from_array(np.full((8, 8), 255, np.uint8), "mono"), 7, 7, None, "raw")
    assert (plain.raw_value, plain.total, plain.validity) == (255, None, Invalid.CLIPPED)
