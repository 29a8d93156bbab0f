"""Steady: still parts are averaged, changes leave no trail, and nothing loses its mark."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from polarlab import InputError, Invalid, Region, Steadier, demosaic, measure, steady
from polarlab.processing.files.export_reading import read_export, read_provenance
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.inputs import open_input
from polarlab.processing.measuring.averaging import FrameAverager
from polarlab.processing.noise import noise_of
from polarlab.processing.steady.kernels import weigh_evidence
from support.series import X, Y, exposed, lit, still

DEVIATION = 0.0178  # Of a sample at 0.2 and 24 dB: 132 electrons in a well of 662, read with 2.4.
TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).random((64, 200)), (0, 0), 0.8)


def last(frames):
    return list(steady(frames))[-1]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("how", [{}, {"gain_db": 0}, {"gain_db": 36}, {"gain_db": 12, "black": 4, "white": 255}])
def test_a_still_scene_gives_the_plain_mean_from_black_to_bright(how, stated):
    frames = still(16, 0.7 * (X / 96) ** 2 * TEXTURE[:, :96] * 1.6, stated=stated, **how)
    frame = last(frames)
    np.testing.assert_allclose(frame.pixels, np.mean([each.pixels for each in frames], 0), rtol=1e-5)
    assert (frame.steadied.frames, frame.steadied.exposures, frame.unsteadied()) == (16, 16, frames[-1])


def test_the_stated_exposures_match_the_noise_that_is_left():
    frame = last(still(70, lit(0.4)))
    assert frame.steadied.exposures == pytest.approx(31, abs=0.1)
    assert rms(frame.normalized() - 0.2) == pytest.approx(DEVIATION / 31**0.5, rel=0.04)
    assert noise_of(frame) == noise_of(frame.unsteadied())


def test_the_evidence_matches_its_definition_at_ragged_edges():
    rng = np.random.default_rng(0)
    mean, new = rng.uniform(50, 90, (2, 21, 27)).astype(np.float32)
    variances, weights = rng.uniform(0.1, 1, (2, 3, 4)).astype(np.float32)
    v, w = (each.repeat(8, 0).repeat(8, 1)[:21, :27] for each in (variances, weights))
    z = (new - mean) / np.sqrt(np.maximum(2 * (mean + w * (new - mean)) - 3, 130) * (1 + v))
    y, x = np.mgrid[:21, :27]
    signs = [(-1.0) ** each for each in (0 * x, y, x, x + y, y // 2, x // 2, x // 2 + y // 2)]
    planes = np.pad([z**0, z**2, *(z * each for each in signs)], ((0, 0), (0, 3), (0, 5)))
    peaks = planes[1].reshape(3, 2, 4, 4, 2, 4).sum((2, 5)).max((1, 3))
    new.flags.writeable = mean.flags.writeable = False
    found = weigh_evidence(new, mean, variances, weights, *np.float32([2, -3, 130]))
    np.testing.assert_allclose(found, [*planes.reshape(9, 3, 8, 4, 8).sum((2, 4)), peaks], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(
    "after",
    [lit(0.8), lit(0.44), lit(0.4, 0.12), lit(0.4, 0.12, 45), lit(0.4) * (1 + 0.2 * (X % 4 < 2) * (Y % 4 < 2))],
    ids=["bright", "faint", "s1", "s2", "red"],
)
def test_a_patch_that_changes_is_let_go_at_once_and_the_rest_stays(after, stated):
    light = np.where(X < 32, after, lit(0.4))
    frames = still(20, lit(0.4), stated=stated) + still(2, light, 20, stated=stated)
    frame, fresh = last(frames), np.mean([each.pixels for each in frames[-2:]], 0)
    is_fresh = np.isclose(frame.pixels, fresh) | (frame.pixels == frames[-1].pixels)
    assert is_fresh[:, :32].all()
    assert rms((frame.normalized() - light)[:, 64:]) < DEVIATION / 4


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(
    "scene",
    [
        lambda i: 0.2 + 0.3 * (3 * i > X),
        lambda i: 0.2 + 0.03 * (3 * i > X + Y),
        lambda i: 0.2 + 0.08 * (3 * i + Y // 3 == X),
        lambda i: 0.2 + 0.6 * (TEXTURE[:, 3 * i : 3 * i + 96] - 0.5),
        lambda i: lit(0.4 + 0.002 * i),
        lambda i: lit(0.4 + 0.02 * (-1) ** i),
        lambda i: lit(0.4, 0.5, 0.3 * i),
    ],
    ids=["edge", "faint edge", "thin line", "pan", "drift", "flicker", "turning"],
)
def test_what_changes_leaves_no_trail(scene, stated):
    frame = last(exposed(scene(i), i, stated=stated) for i in range(24))
    errors, lag = frame.normalized() - scene(23), np.mean([scene(i) for i in range(16, 23)], 0) - scene(23)
    moved = np.abs(lag) > 1e-6
    assert abs(np.mean(errors[moved] * np.sign(lag[moved]))) < 0.2 * DEVIATION
    assert rms(errors[moved]) < 1.1 * rms((frame.unsteadied().normalized() - scene(23))[moved])


@pytest.mark.parametrize("change", [{"exposure_s": 0.0101}, {"gain_db": 24.1}, {"sensor_offset": (4, 0)}])
def test_other_settings_start_afresh(change):
    frames = still(4)
    frame = last([*frames[:3], replace(frames[3], **change)])
    assert frame.steadied.frames == 1
    np.testing.assert_array_equal(frame.pixels, frames[3].pixels)


@pytest.mark.parametrize("stated", [True, False])
def test_clipped_cut_off_and_hot_samples_stay_marked(stated):
    light = np.where(X < 32, lit(0.98, 0.95), np.where(X < 64, lit(0.04, 1.0), lit(0.4)))
    light[30, 84] = 0.6
    frames = still(20, light, stated=stated, black=0)
    frame = last(frames)
    np.testing.assert_array_equal(frame.pixels >= frame.clip_level, frames[-1].pixels >= frame.clip_level)
    marks, single = (demosaic(each, method="bilinear").validity for each in (frame, frames[-1]))
    assert (marks[:, :28] & Invalid.CLIPPED).all()
    assert (
        (marks[:, 46:50] & Invalid.CUT_OFF > 0).mean() >= 0.95 * (single[:, 46:50] & Invalid.CUT_OFF > 0).mean() > 0.5
    )
    assert (marks[30, 84] & Invalid.DEFECTIVE).all()


def test_a_sample_that_once_clipped_or_was_no_number_leaves_nothing_behind():
    frames = [replace(each, pixels=each.pixels.astype(np.float32)) for each in still(6, lit(0.4))]
    spoiled = frames[3].pixels.copy()
    spoiled[5, 5], spoiled[40, 60] = np.nan, 4095
    frame = last([*frames[:3], replace(frames[3], pixels=spoiled), *frames[4:]])
    assert np.abs(frame.normalized() - 0.2).max() < 4 * DEVIATION


@pytest.fixture(scope="module")
def half_moved():
    light = np.where(X < 40, lit(0.8, 0.3), lit(0.4, 0.3))
    return last([*still(20), exposed(light, 20)])


@pytest.mark.parametrize("method", ["admm", "neural"])
def test_each_part_is_denoised_by_its_own_noise_in_any_region(half_moved, method):
    image, single = (demosaic(each, method=method) for each in (half_moved, half_moved.unsteadied()))
    assert rms(image.dolp[:, :32] - 0.3) == pytest.approx(rms(single.dolp[:, :32] - 0.3), rel=0.05)
    assert rms(image.dolp[:, 64:] - 0.3) < rms(single.dolp[:, 64:] - 0.3) / 2
    for region in Region(3, 5, 20, 30), Region(37, 9, 40, 31), Region(70, 0, 26, 64):
        part = demosaic(half_moved, method=method, region=region)
        np.testing.assert_array_equal(part.channels, image.channels[region.slices])


def test_intervals_cover_the_truth_where_the_noise_is_uneven():
    misses = 0
    for run in range(30):
        frames = [*still(8, first=9 * run), exposed(np.where(X < 16, lit(0.5, 0.3), lit(0.4, 0.3)), 9 * run + 8)]
        low, high = measure(last(frames), (8, 8, 64, 48)).dolp_interval.T
        misses += np.count_nonzero((low > 0.3) | (high < 0.3))
    assert misses <= 9  # Of 90, at 95%.


def test_a_crop_or_mirror_takes_the_last_frame_and_the_exposures_along(half_moved):
    region = Region(35, 3, 50, 20)
    part = half_moved.cropped(region).mirrored().flipped()
    np.testing.assert_array_equal(part.unsteadied().pixels, half_moved.unsteadied().pixels[region.slices][::-1, ::-1])
    expected = half_moved.steadied.exposures_in(region)[::-1, ::-1]
    np.testing.assert_array_equal(part.steadied.exposures_in(part.bounds), expected)
    assert expected.min() == 1 < expected.max()


def test_files_say_that_they_are_steadied_and_are_not_steadied_twice(half_moved, tmp_path):
    image, stated = demosaic(half_moved, method="bilinear"), half_moved.steadied.stated
    image.save(tmp_path / "products.npz")
    image.save(tmp_path / "raw.npz", products=["raw"])
    write_raw_tiff(tmp_path / "raw.tif", half_moved)
    records = [read_provenance(tmp_path / name) for name in ("products.npz", "raw.npz")]
    assert [(each.version, each.settings["steady"]) for each in records] == [(3, stated), (3, stated)]
    with open_input(tmp_path / "raw.tif") as file:
        for frame in read_export(tmp_path / "raw.npz"), file[0]:
            np.testing.assert_array_equal(frame.pixels, half_moved.pixels)
            assert (frame.steadied.stated, noise_of(frame)) == (stated, noise_of(half_moved))
            with pytest.raises(InputError, match="saved steadied"):
                Steadier().push(frame)


def test_a_mean_of_steadied_frames_counts_each_exposure_once():
    averager, frames = FrameAverager(4), still(4)
    for frame in steady(frames):
        averager.push(frame)
    np.testing.assert_allclose(averager.mean().pixels, np.mean([each.pixels for each in frames], 0))


def test_what_is_no_series_of_raw_frames_is_refused(half_moved):
    with pytest.raises(InputError, match="series of frames"):
        steady(half_moved)
    with pytest.raises(InputError, match="raw frames"):
        next(steady([demosaic(half_moved, method="bilinear")]))
