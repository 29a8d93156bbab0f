"""Quick's shortcuts under a calibration, against the quick picture of the exactly corrected frame."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from polarlab.processing import Layout, RawFrame, Region
from polarlab.processing.calibration import Calibration
from polarlab.processing.images.preview import CLIPPED_BIT, FAULTY_BITS, quick_planes

SHAPE, BLACK, WHITE = (480, 600), 64.0, 4095.0


def light_of(kind, rng):
    """S0, DoLP and AoP, each blurred by a lens."""
    if kind == "edges":
        fields = [np.kron(rng.random((13, 17)), np.ones((37, 37)))[: SHAPE[0], : SHAPE[1]] for _ in range(3)]
    else:
        fields = [np.clip(0.5 + 1.5 * cv2.GaussianBlur(rng.standard_normal(SHAPE), (0, 0), s), 0, 1) for s in (2, 3, 9)]
    s0, dolp, doubled = 0.15 + 0.8 * fields[0], 0.8 * fields[1], 2 * np.pi * fields[2]
    return [cv2.GaussianBlur(s0 * each, (0, 0), 1) for each in (1, dolp * np.cos(doubled), dolp * np.sin(doubled))]


def sensed(kind, layout, spread_deg=1.0):
    """A frame of a vignetted sensor with patterns in its lines and pixels, its calibration, and an ideal sensor's."""
    rng, layout, (y, x) = np.random.default_rng(0), Layout.parse(layout), np.indices(SHAPE)

    def pattern(spread):
        return spread * (rng.standard_normal(SHAPE) + 0.3 * rng.standard_normal(SHAPE[1]) + 0.3 * (y % 2))

    corner = ((x - 300) ** 2 + (y - 240) ** 2) / (300**2 + 240**2)
    gain, dark = (1 - 0.6 * corner) * (1 + pattern(0.03)), BLACK + 15 + pattern(4)
    efficiency, error_deg = 0.98 - 0.03 * corner + pattern(0.003), 2 * (x / 600 - 0.5) + pattern(spread_deg)
    s0, s1, s2 = light_of(kind, rng)
    doubled = np.radians(90.0 * layout.angle_indices(*SHAPE) + 2 * error_deg)
    counts = dark + (WHITE - BLACK) * gain * (s0 + efficiency * (s1 * np.cos(doubled) + s2 * np.sin(doubled))) / 2
    defects = rng.random(SHAPE) < 0.001
    defects[:, 77] = True
    counts[defects], dark[defects] = 3000, 3000
    frame = RawFrame(np.rint(counts).astype(np.uint16), layout, WHITE, BLACK)
    calibration = Calibration.blank(frame).with_part("dark", defects, {"dark": dark, "dark_rate": 0 * dark})
    sweep = {"response": gain, "efficiency": efficiency, "angle_error_deg": error_deg}
    doubled = np.radians(90.0 * layout.angle_indices(*SHAPE))
    ideal = RawFrame(((s0 + s1 * np.cos(doubled) + s2 * np.sin(doubled)) / 2).astype(np.float32), layout, 1.0)
    return frame, calibration.with_part("sweep", defects, sweep), ideal


def errors(ours, theirs):
    """Of DoLP, and of AoP in degrees where DoLP is 0.2 or more, in each colour."""
    a, b = (2 * (c[0] - c[2] + 1j * (c[1] - c[3])) / c.sum(axis=0) for c in (ours.channels, theirs.channels))
    return np.abs(np.abs(a) - np.abs(b)), np.abs(np.angle(a / b, deg=True) / 2)[np.abs(b) >= 0.2]


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr"])
@pytest.mark.parametrize("kind", ["edges", "texture"])
@pytest.mark.parametrize("spread_deg", [0.3, 1.0, 3.0])
def test_dolp_and_aop_are_those_of_the_corrected_frame(kind, layout, spread_deg):
    frame, calibration, ideal = sensed(kind, layout, spread_deg)
    frame, ideal = (each.cropped(Region(3, 1, 594, 477)) for each in (frame, ideal))
    whole, region = calibration.apply(frame), Region(9, 6, 580, 470)
    for step in 3, 6.5, 12, 24:
        size = round(region.width / step), round(region.height / step)
        ours = calibration.preview(frame, region, *size)
        exact, truth = (quick_planes(each, region, *size) for each in (whole, ideal))
        differences = errors(ours, exact), errors(ours, truth), errors(exact, truth), (0.002, 0.2)
        for apart, our_error, exact_error, limit in zip(*differences, strict=True):
            assert np.quantile(apart, 0.85) < limit
            assert np.quantile(apart, 0.99) < (0.05 if step == 3 else 2.5) * limit
            # They part on edges, where the correction of single samples has to guess S1 and S2.
            assert rms(our_error) < rms(exact_error) + 0.2 * limit


def rms(values):
    return np.sqrt(np.mean(values**2))


def test_another_exposure_gets_its_own_dark():
    frame, calibration, _ = sensed("texture", "imx250myr")
    rate = np.random.default_rng(1).uniform(0, 4000, SHAPE)
    calibration = calibration.with_part("dark", calibration.defects, {"dark_rate": rate})
    for exposure_s in 0.001, 0.02, 0.001:
        exposed = replace(frame, exposure_s=exposure_s)
        ours = calibration.preview(exposed, frame.bounds, 150, 120)
        exact = quick_planes(calibration.apply(exposed), frame.bounds, 150, 120)
        assert np.abs(ours.channels - exact.channels).max() < 1e-4


@pytest.mark.parametrize("size", [(150, 120), (40, 32)])
def test_clipping_and_defects_that_the_calibration_lacks_are_still_caught(size):
    sound, calibration, _ = sensed("edges", "imx250myr")
    pixels = sound.pixels.copy()
    pixels[300:304, 400:404], pixels[20, 20] = WHITE, 3900
    pixels[:, 77] = pixels[:, 500] = BLACK
    frame = replace(sound, pixels=pixels)
    ours = calibration.preview(frame, frame.bounds, *size)
    assert np.array_equal(ours.marks, quick_planes(calibration.apply(frame), frame.bounds, *size).marks)
    assert ours.marks[302 * size[1] // 480, 402 * size[0] // 600] & CLIPPED_BIT
    assert not ours.marks[:, 77 * size[0] // 600].all()
    assert ours.marks[:, 500 * size[0] // 600].mean() > 0.9 * sum(FAULTY_BITS)
    unspoilt = calibration.preview(sound, sound.bounds, *size)
    assert np.abs(ours.channels - unspoilt.channels)[..., :10, :10].max() < 0.002
