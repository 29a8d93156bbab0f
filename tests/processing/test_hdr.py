"""Merging brackets, against light whose Stokes values are known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import polarlab
from polarlab import InputError, Invalid, Region
from polarlab.processing.calibration import fit_dark
from polarlab.processing.display import DisplaySettings
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.reading import read_frame
from polarlab.processing.hdr import bracket_for
from polarlab.processing.images.preview import MOVED_BIT, flags_of, quick_planes
from polarlab.processing.noise import noise_of
from polarlab.processing.products import intensity_legend
from polarlab.processing.render.fitting import fitted_display
from polarlab.processing.render.painting import painted
from support.brackets import EXPOSURES_S, bracket, exposed, mosaic_of, ramp

LIGHT = mosaic_of(ramp(), 0.5, 30)
BRIGHTEST, DARKEST = (4, 4, 48, 40), (428, 4, 48, 40)
HALVES = np.where(np.arange(160) < 80, 1.1, 3.5e-5) * np.ones((48, 1))


@pytest.fixture(scope="module")
def merged():
    return polarlab.merge(bracket(LIGHT))


@pytest.fixture(scope="module")
def with_motion():
    """A patch at columns 200 to 220 turns its polarization, but keeps its brightness, for the third exposure."""
    aop_deg = np.full(LIGHT.shape, 30.0)
    aop_deg[16:32, 200:220] = 50
    frames = bracket(LIGHT)
    frames[2] = exposed(mosaic_of(ramp(), 0.5, aop_deg), EXPOSURES_S[2], np.random.default_rng(9))
    return polarlab.merge(frames)


def test_a_hand_computed_sample():
    """With shot noise alone, the best estimate is all the counts over all the time: (100 + 440) / 5."""
    short, long = np.full((64, 64), 100, np.uint16), np.full((64, 64), 400, np.uint16)
    long[9, 9] = 440
    frames = [replace(bracket(LIGHT, gain_db=0)[0], pixels=each) for each in (long, short)]
    frame = polarlab.merge(frames, [4e-3, 1e-3])
    assert (frame.exposure_s, frame.white_level, frame.pixels[0, 0]) == (1e-3, 4095, pytest.approx(100))
    assert frame.pixels[9, 9] == pytest.approx(108, abs=0.1)


def test_both_ends_of_90_db_are_measured_and_demosaiced(merged):
    image = polarlab.demosaic(merged, method="neural")
    assert not image.validity[:, :-1].any()
    for region, s0 in (BRIGHTEST, 1.1), (DARKEST, 1.1 / 10**4.5):
        found = polarlab.measure(merged, region)
        assert not found.marks.any()
        assert found.s0 == pytest.approx(s0, rel=0.005)
        assert np.abs(found.dolp - 0.5).max() < min(0.01, 4 * found.dolp_uncertainty.max())
    assert np.abs(image.dolp.reshape(48, -1, 8, 3).mean((0, 2, 3)) - 0.5).max() < 0.01


def test_a_shadow_between_two_exposures_is_right_or_marked_beside_bright_light():
    light = mosaic_of(np.where(np.arange(96) < 32, 1.0, 1e-3) * np.ones((48, 1)), 0.5, 30)
    rng = np.random.default_rng(3)
    image = polarlab.demosaic(polarlab.merge([exposed(light, EXPOSURES_S[0] * 16**i, rng) for i in range(4)]))
    errors = np.abs(image.dolp - 0.5)[:, 36:][image.validity[:, 36:] == 0]
    assert errors.size > 48 * 40 * 3
    assert np.percentile(errors, 99) < 0.05


@pytest.mark.parametrize(
    "sensor", [{}, {"black": 200}, {"white": 255}, {"full": 3600}, {"seed": None}, {"layout": "mono"}], ids=str
)
def test_exposures_that_are_a_little_off_leave_no_steps(sensor):
    true_s = np.array(EXPOSURES_S) * [1, 1.05, 0.97, 1.03, 1.09]
    frame = polarlab.merge(bracket(LIGHT, true_s, **sensor), EXPOSURES_S)
    assert frame.merged.ratios == pytest.approx(true_s / true_s[0], rel=0.005)
    assert frame.merged.moved is None
    assert (frame.normalized() / LIGHT).reshape(48, -1, 16).mean((0, 2)) == pytest.approx(1, abs=0.008)


@pytest.mark.parametrize("s0", [ramp(), HALVES])
def test_a_black_level_that_nobody_stated_is_found(s0):
    frame = polarlab.merge(replace(each, black_level=0) for each in bracket(mosaic_of(s0, 0.5, 30), black=64))
    assert frame.merged.black_error == pytest.approx(64, abs=0.7)
    assert polarlab.measure(frame, (frame.width - 52, 4, 48, 40)).dolp == pytest.approx(0.5, abs=0.01)


def test_the_noise_is_known_without_a_gain_and_is_what_the_samples_have(merged):
    noise = noise_of(merged)
    assert noise.shot == pytest.approx(10_500**-0.5, rel=0.05)
    deviations = (merged.normalized() - LIGHT) / np.sqrt(noise.merged_variance(LIGHT, merged.exposure_ratios))
    assert 0.85 < deviations.std() < 1.1
    part = Region(*DARKEST)
    kept, removed = (polarlab.demosaic(merged, region=part, noise=each).dolp.std() for each in (None, "auto"))
    assert removed < 0.9 * kept


def test_a_shadow_beside_sunlight_is_right_or_marked_in_any_region():
    frame = polarlab.merge(bracket(mosaic_of(HALVES, 0.5, 30)))
    image = polarlab.demosaic(frame)
    errors, is_valid = np.abs(image.dolp - 0.5)[:, 80:], image.validity[:, 80:] == 0
    assert errors[is_valid].max() < 0.06
    assert is_valid[:, 28:].all()
    region = Region(83, 5, 30, 20)
    part = polarlab.demosaic(frame, region=region)
    assert np.array_equal(part.channels, image.channels[region.slices])
    assert np.array_equal(part.validity, image.validity[region.slices])


def test_what_no_exposure_holds_is_marked():
    frame = polarlab.merge(bracket(LIGHT * 2, EXPOSURES_S[:3]))
    validity = polarlab.demosaic(frame, method="bilinear").validity
    for region, mark in (BRIGHTEST, Invalid.CLIPPED), (DARKEST, Invalid.DARK):
        assert (polarlab.measure(frame, region).marks & mark).all()
        assert (validity[Region(*region).slices] & mark).all()


@pytest.mark.parametrize(
    ("name", "products"), [("raw.tif", None), ("a.npz", ("raw",)), ("b.h5", ("stokes", "validity"))]
)
def test_motion_is_marked_also_after_saving(with_motion, tmp_path, name, products):
    if products:
        polarlab.demosaic(with_motion, method="wiener").save(tmp_path / name, products=products)
    else:
        write_raw_tiff(tmp_path / name, with_motion)
    with polarlab.open(tmp_path / name) as opened:
        item = opened[0]
    moved = polarlab.demosaic(item).validity & Invalid.MOVED > 0
    assert moved[16:32, 200:220].all()
    assert not moved[:, :180].any()
    assert not moved[:, 240:].any()
    assert (polarlab.measure(item, (190, 8, 40, 32)).marks & Invalid.MOVED).all()
    darkest = polarlab.measure(item, DARKEST)
    assert not darkest.marks.any()
    assert darkest.dolp_uncertainty.max() < 0.01


def test_motion_follows_crops_and_mirrors_and_shows_in_the_quick_view(with_motion):
    part = with_motion.cropped(Region(192, 0, 96, 48)).mirrored()
    planes = quick_planes(part, part.bounds, 24, 12)
    assert not (planes.marks[:, :12] & MOVED_BIT).any()
    assert (flags_of(planes.marks[6, 19], planes.channels[:, :, 6, 19]) == Invalid.MOVED).all()


def test_a_scene_that_shifts_does_not_drag_the_ratios():
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((64, 160)), (0, 0), 3)
    light, rng = mosaic_of(0.02 * np.exp(15 * (texture - 0.5)), 0.3, 0), np.random.default_rng(1)
    frames = [exposed(np.roll(light, 4 * i, 1), 1e-4 * 4**i, rng, gain_db=0) for i in range(3)]
    merged = polarlab.merge(frames).merged
    assert (merged.ratios, merged.black_error) == (pytest.approx((1, 4, 16)), 0)
    assert merged.moved.mean() > 0.9


def test_a_calibration_takes_dark_current_from_the_shadows():
    rng, current, light = np.random.default_rng(0), 1e-6, mosaic_of(HALVES, 0.5, 30)
    darks = [exposed(np.full(light.shape, current), each, rng, black=64, gain_db=18) for each in [1e-4, 0.5] * 8]
    frame = polarlab.merge(bracket(light + current, black=64, gain_db=18))
    assert polarlab.measure(frame, (104, 4, 48, 40)).dolp.max() < 0.48
    calibration = fit_dark(darks)
    assert polarlab.measure(calibration.apply(frame), (104, 4, 48, 40)).dolp == pytest.approx(0.5, abs=0.01)


def test_damaged_marks_are_refused(with_motion, tmp_path):
    write_raw_tiff(path := tmp_path / "raw.tif", with_motion)
    path.write_bytes(path.read_bytes().replace(b'"moved": "eJ', b'"moved": "AA'))
    with pytest.raises(InputError, match="marks of motion are damaged"):
        read_frame(path)


@pytest.mark.parametrize("options", [{"format": "png16"}, {"half": True}])
def test_formats_that_would_lose_the_shadows_are_refused(tmp_path, options):
    frame = polarlab.merge(bracket(LIGHT[:16, :16], [1e-4, 1.0]))
    with pytest.raises(InputError, match="shadows"):
        polarlab.demosaic(frame).save(tmp_path / ("a.npz" if "half" in options else "a.png16.json"), **options)


def _with_gamma(frame):
    return replace(frame, pixels=np.rint(4095 * frame.normalized() ** (1 / 2.2)).astype(np.uint16))


@pytest.mark.parametrize(
    ("change", "exposures_s", "words"),
    [
        (list, EXPOSURES_S[::-1], "their samples differ by"),
        (list, [1, 4, 16, 64, 256], "their samples differ by"),
        (list, [1, 8], "5 frames but 2 exposures"),
        (list, [0, 1, 2, 3, float("nan")], "above zero"),
        (lambda frames: map(_with_gamma, frames), None, "gamma"),
        (lambda frames: frames[:1], None, "2 to 32 frames"),
        (lambda frames: [frames[0], replace(frames[1], exposure_s=None)], None, "Frame 2 does not say its exposure"),
        (lambda frames: [frames[0], replace(frames[1], gain_db=6)], None, "differ in their gain"),
        (lambda frames: [frames[0], frames[1].cropped(Region(0, 0, 8, 8))], None, "differ in their size"),
        (lambda frames: [polarlab.merge(frames[:2]), frames[2]], None, "already merged"),
    ],
)
def test_refusals(change, exposures_s, words):
    with pytest.raises(InputError, match=words):
        polarlab.merge(change(bracket(LIGHT[:16])), exposures_s)


@pytest.mark.parametrize("start_s", [2e-5, 1e-2, 2.0])
def test_the_automatic_bracket_spans_the_scene_from_any_start(start_s):
    rng = np.random.default_rng(0)

    def expose(exposure_s):
        frame = exposed(LIGHT, exposure_s, rng)
        pixels = frame.pixels.copy()
        pixels[5, 300] = 4095
        return replace(frame, pixels=pixels)

    frames = bracket_for(expose, start_s, 1e-5)
    frame = polarlab.merge(frames)
    assert len(frames) <= 8
    assert frame.exposure_s > 2e-5
    assert not any(polarlab.measure(frame, region).marks.any() for region in (BRIGHTEST, DARKEST))


def test_the_fitted_tone_map_shows_every_decade_and_its_legend_reads_true(merged):
    display = fitted_display(merged, DisplaySettings())
    legend = intensity_legend(display)
    decades = np.array([[2e-5, 2e-4, 2e-3, 2e-2, 0.2]], np.float32)
    greys = painted(decades, legend)[0, :, 0].astype(int)
    assert greys[0] > 15
    assert np.diff(greys).min() > 20
    assert np.abs(painted(decades, legend, bits=16)[0, :, 0] / 257 - greys).max() <= 1
    straight = intensity_legend(DisplaySettings(gamma=1, tone_map=10))
    assert straight.label_at(0.5) == "0.03"  # (2⁵ − 1) / (2¹⁰ − 1)
    assert painted(np.array([[31 / 1023]]), straight)[0, 0, 0] in (127, 128)
    assert fitted_display(bracket(LIGHT)[0], display).tone_map == 0
