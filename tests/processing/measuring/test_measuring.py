from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.images.image import PolarImage
from polarlab.processing.measuring import (
    Ellipse,
    FrameAverager,
    Line,
    Rectangle,
    line_profile,
    marks_in_words,
    measure_region,
)

WHOLE = Rectangle(0, 0, 32, 32)


def light(s0, dolp, aop_deg, layout="imx250mzr", size=32):
    angles_deg = 45 * Layout.parse(layout).angle_indices(size, size)
    return s0 / 2 * (1 + dolp * np.cos(np.radians(2 * (angles_deg - aop_deg))))


def frame(pixels, layout="imx250mzr"):
    return RawFrame.from_array(pixels, layout)


def test_a_hand_computed_cell_also_at_an_odd_offset():
    cells = RawFrame.from_array(np.tile([[10, 20], [30, 40]], (16, 16)), "imx250mzr", white_level=100)
    for shape in (WHOLE, Rectangle(3, 5, 9, 8), Ellipse(1, 2, 20, 11), Line(2, 3, 30, 20)):
        found = measure_region(cells, shape)
        assert found.stokes[0] == pytest.approx([0.5, 0.3, -0.1])
        assert (found.dolp[0], found.aop[0]) == pytest.approx((0.632456, 170.78253))
    assert found.curve([0, 45, 90, 135])[:, 0] == pytest.approx([0.4, 0.2, 0.1, 0.3])


def test_stokes_values_are_averaged_and_never_angles():
    def pair(*angles_deg):
        channels = 0.4 * np.cos(np.radians(np.subtract.outer(angles_deg, [0, 45, 90, 135]))) ** 2
        return measure_region(PolarImage.from_channels(channels[None]), Rectangle(0, 0, 2, 1))

    assert (pair(1, 179).aop[0] + 90) % 180 == pytest.approx(90, abs=1e-4)
    assert pair(0, 90).dolp[0] == pytest.approx(0, abs=1e-6)
    assert not pair(0, 90).has_angle[0]


@pytest.mark.parametrize("layout", ["imx250mzr", "imx250myr", "imx250myr+1+3", "0,45,90,135"])
def test_a_brightness_gradient_is_not_polarization(layout):
    y, x = np.indices((32, 32))
    ramp = frame(0.05 + 0.01 * x + 0.015 * y, layout)
    for shape in (WHOLE, Ellipse(3, 3, 25, 20)):
        assert measure_region(ramp, shape).dolp_uncorrected.max() < 1e-6
    assert line_profile(ramp, Line(8, 8, 24, 20)).statistics.dolp_uncorrected.max() < 1e-5


def test_clipped_cells_are_left_out_and_counted_by_colour():
    pixels = light(0.6, 0.5, 30, "imx250myr")
    pixels[0, 0] = pixels[4, 6] = pixels[5, 7] = 1
    found = measure_region(frame(pixels, "imx250myr"), WHOLE)
    assert (found.cells.tolist(), found.clipped_cells.tolist()) == ([63, 127, 64], [1, 1, 0])
    assert found.dolp == pytest.approx([0.5] * 3)
    assert np.isnan(measure_region(frame(np.ones((32, 32))), WHOLE).dolp[0])


@pytest.mark.parametrize(
    ("layout", "dolp"), [("imx250mzr", 0), ("imx250mzr", 0.005), ("imx250myr", 0.03), ("imx250myr", 0.95)]
)
def test_intervals_cover_the_truth_95_times_in_100(layout, dolp):
    random, electrons = np.random.default_rng(7), 500
    truth = light(0.6, dolp, 10, layout) * electrons
    hits = []
    for _ in range(1000):
        found = measure_region(frame(random.normal(random.poisson(truth), 2) / electrons, layout), WHOLE)
        turned = np.abs((found.aop - 10 + 90) % 180 - 90) > found.aop_interval[:, 1] - found.aop
        held = [
            (ends[:, 0] <= true) & (true <= ends[:, 1])
            for ends, true in ((found.s0_interval, 0.6), (found.dolp_interval, dolp))
        ]
        hits.append([*held, ~turned if dolp else ~found.has_angle])
    coverage = np.mean(hits, 0)
    assert ((coverage >= 0.93) & (coverage <= 0.97)).all(), coverage


def test_the_bias_of_a_low_dolp_is_removed():
    random = np.random.default_rng(1)
    trials = [measure_region(frame(random.normal(light(0.5, 0.01, 70), 0.03)), WHOLE) for _ in range(600)]
    assert np.mean([each.dolp_uncorrected for each in trials]) > 0.011
    assert np.mean([each.dolp for each in trials]) == pytest.approx(0.01, abs=0.0006)


def test_texture_does_not_pass_for_noise():
    random = np.random.default_rng(2)
    texture = 0.3 + gaussian_filter(random.normal(0, 0.6, (128, 128)), 4)
    found = measure_region(frame(random.normal(texture, 0.005)), Rectangle(0, 0, 128, 128))
    assert found.s0_uncertainty[0] == pytest.approx(0.005 / 64, rel=0.1)


def test_demosaiced_pixels_do_not_count_as_independent():
    noise = np.random.default_rng(3).normal(0.3, 0.01, (192, 192, 4))
    smooth = PolarImage.from_channels(gaussian_filter(noise, (1, 1, 0)), method="bilinear")
    for image in (PolarImage.from_channels(noise), smooth):
        assert measure_region(image, Rectangle(0, 0, 192, 192)).s0_uncertainty[0] == pytest.approx(0.01 / 192, rel=0.2)


def test_a_profile_follows_a_turning_angle():
    turning = frame(light(0.6, 0.8, 20 + 0.5 * (np.arange(64) + 0.5), size=64))
    profile = line_profile(turning, Line(8, 30, 56, 30))
    assert profile.statistics.aop[:, 0] == pytest.approx(24 + 0.5 * profile.distance_px, abs=0.05)


def test_averaging_slides_keeps_clipping_and_restarts():
    averager, frames = FrameAverager(2), [frame(np.full((4, 4), level)) for level in (1.0, 0.2, 0.4)]
    means = []
    for each in (*frames, replace(frames[1], exposure_s=0.1)):
        averager.push(each)
        means.append(averager.mean().pixels[0, 0])
    assert means == pytest.approx([1, 1, 0.3, 0.2])
    assert averager.count == 1


def test_what_cannot_be_measured_is_refused_or_unknown():
    with pytest.raises(InputError, match="inside"):
        measure_region(frame(np.zeros((8, 8))), WHOLE)
    with pytest.raises(InputError, match="no polarization"):
        measure_region(frame(np.zeros((32, 32)), "mono"), WHOLE)
    assert np.isnan(measure_region(frame(np.zeros((32, 32))), WHOLE).dolp[0])
    assert not measure_region(frame(np.zeros((32, 32)), "imx250myr"), Rectangle(1, 1, 1, 1)).cells.any()


def test_marks_are_said_in_words():
    found = [measure_region(frame(np.full((32, 32), level)), WHOLE).marks[0] for level in (0.3, 1.0, 0.001)]
    assert [marks_in_words(marks) for marks in found] == ["", "clipped", "too dark"]
    assert marks_in_words(found[1] | found[2]) == "clipped, too dark"


def test_words_keep_an_angle_under_180_and_say_what_is_missing():
    assert "AoP 0.000° ±" in repr(measure_region(frame(light(0.6, 0.9, 179.9998)), WHOLE))
    assert "no DoLP, AoP no angle" in repr(measure_region(frame(np.zeros((32, 32))), WHOLE))
