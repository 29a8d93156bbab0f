import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest

from polarlab.processing import Invalid, Layout, RawFrame, Region
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, flags_of, quick_planes
from polarlab.processing.images.quick.defect_watch import SWEEP_S, DefectWatch


def scene(layout, dtype, white, seed=0):
    """Dim, noisy, shaded and cut by an edge."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:200, :236]
    light = cv2.GaussianBlur(0.03 + 0.0002 * x + 0.2 * (y > 0.4 * x + 110), (0, 0), 1.0)
    light += 0.01 * np.sqrt(light) * rng.standard_normal(light.shape)
    pixels = light * white if dtype == np.float32 else np.rint(light * white)
    return RawFrame(pixels.astype(dtype), Layout.parse(layout), white)


def with_samples(frame, places, level):
    pixels = frame.pixels.copy()
    pixels[tuple(np.transpose(places))] = level * frame.white_level
    return replace(frame, pixels=pixels)


@pytest.mark.parametrize("layout", ["imx250myr", "imx250myr+1+3", "imx250mzr"])
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 4095), (np.uint16, 65535), (np.float32, 1)])
def test_hot_and_dead_pixels_do_not_show(layout, dtype, white):
    sound = scene(layout, dtype, white)
    hot = [(0, 0), (199, 235), (1, 117), (80, 234), (15, 16), (48, 47), (50, 53), (90, 150), (190, 20)]
    spoilt = with_samples(with_samples(sound, hot, 0.7), [(180, 60), (171, 11)], 0.0)
    for region, size in (sound.bounds, (59, 50)), (sound.bounds, (15, 13)), (Region(37, 41, 130, 90), (40, 28)):
        ours, truth = (quick_planes(frame, region, *size) for frame in (spoilt, sound))
        assert np.abs(ours.channels - truth.channels).max() < 0.005
        assert not ours.marks.any()


def test_a_stand_in_among_wild_samples_is_marked_in_its_colour():
    pixels = np.random.default_rng(0).uniform(0.005, 0.035, (64, 64)).astype(np.float32)
    frame = with_samples(RawFrame(pixels, Layout.parse("imx250myr"), 1.0), [(32, 32)], 0.9)
    planes = quick_planes(frame, frame.bounds, 20, 20)
    assert planes.channels.max() < 0.04
    assert planes.marks[10, 10] & FAULTY_BITS[0]
    assert not planes.marks[:6].any()


@pytest.mark.parametrize("layout", ["imx250myr+1+3", "imx250mzr"])
@pytest.mark.parametrize(
    "line", [np.s_[:, 101], np.s_[:, 0], np.s_[:, 235], np.s_[58, :], np.s_[199, :], np.s_[90:, 30]]
)
def test_a_dead_line_is_marked_wherever_it_shows(layout, line):
    sound = scene(layout, np.uint16, 4095)
    pixels = sound.pixels.copy()
    pixels[line] = 0
    for size in (59, 50), (15, 13):
        ours, truth = (quick_planes(each, sound.bounds, *size) for each in (replace(sound, pixels=pixels), sound))
        change = np.abs(ours.channels / truth.channels - 1).max(axis=(0, 1))
        is_marked = ours.marks & FAULTY_BITS[0] > 0
        # A line that ends inside the frame is found only from half a run past its end.
        assert is_marked[change > 0].mean() >= (0.85 if line == np.s_[90:, 30] else 1)
        assert not is_marked[change == 0].any()


def test_a_dark_thread_is_no_dead_line():
    light = np.full((64, 64), 0.5, np.float32)
    light[:, 29:32] = 0
    frame = RawFrame(cv2.GaussianBlur(light, (0, 0), 0.6), Layout.parse("imx250mzr"), 1.0)
    assert not quick_planes(frame, frame.bounds, 8, 8).marks.any()


def test_a_speck_of_light_is_kept():
    light = np.full((64, 64), 0.05, np.float32)
    light[33, 30] = 4
    frame = RawFrame(cv2.GaussianBlur(light, (0, 0), 0.8), Layout.parse("imx250mzr"), 2.0)
    planes = quick_planes(frame, frame.bounds, 8, 8)
    assert planes.channels.mean() == pytest.approx(frame.normalized().mean(), rel=1e-4)


def test_a_stream_keeps_its_defects_and_finds_a_new_one_within_a_sweep():
    watch = DefectWatch(itertools.count(0, SWEEP_S / 5).__next__)
    for number in range(30):
        sound = scene("imx250myr", np.uint16, 4095, seed=number)
        frame = with_samples(sound, [(20, 30), (190, 200)] + [(100, 90)] * (number >= 7), 0.6)
        ours, truth = quick_planes(frame, frame.bounds, 40, 34, watch), quick_planes(sound, sound.bounds, 40, 34)
        assert np.abs(ours.channels - truth.channels).max() < 0.005 or 7 <= number < 11


def test_marks_become_each_colours_flags():
    channels = np.ones((4, 3), np.float32)
    channels[:, 0] = 1, 0, 0, 0
    flags = flags_of(FAULTY_BITS[0] | DARK_BITS[1] | FAULTY_BITS[2], channels)
    assert flags.tolist() == [Invalid.IMPOSSIBLE, Invalid.DARK, Invalid.DEFECTIVE]
    assert flags_of(CLIPPED_BIT, channels[:, 1:2]).tolist() == [Invalid.CLIPPED]
