from dataclasses import replace

import numpy as np
import polanalyser as pa
import pytest
from katsu import mueller as katsu
from katsu.polarimetry import full_mueller_polarimetry

from polarlab import InputError, PolarImage, RawFrame, merge
from polarlab.processing.polarimetry.mueller import (
    Instrument,
    MuellerMark,
    calibrate_on_air,
    join_colours,
    measure_mueller_region,
    mueller_angles,
    reduce_mueller,
    require_determined,
)
from polarlab.processing.polarimetry.mueller.fitting import fit_series
from support.mueller_frames import GEARED, IMPERFECT, MIXED, errors, field, plate, sweep

AIR = field(np.eye(4))
UNEVEN = np.tile(np.linspace(0.4, 0.9, 32), (32, 1))
LAYOUTS = ["mono", "imx250mzr", "imx250myr+1+2"]


def parts():
    """Edges, and texture in brightness."""
    sample = field(MIXED)
    sample[:, 19:], sample[23:] = plate(120, 10), pa.polarizer(0.5)
    return sample * np.random.default_rng(0).uniform(0.3, 1, (32, 32, 1, 1))


def test_a_quarter_wave_plate_by_hand():
    """At 0° it turns S2 into −S3, and S3 into S2. The samples follow from the convention's two equations alone."""
    a, b = np.radians(2 * np.array(GEARED)).T
    s1, s2, s3 = np.cos(a) ** 2, np.cos(a) * np.sin(a), np.sin(a)
    samples = 0.4 * (1 + np.cos(b) ** 2 * s1 + np.cos(b) * np.sin(b) * s3 + np.sin(b) * s2)
    image = reduce_mueller([np.full((2, 2), each) for each in samples], GEARED)
    expected = 0.8 * np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, -1, 0]])
    np.testing.assert_allclose(image.mueller[0, 0, 0], expected, atol=1e-5)


def test_it_agrees_with_polanalyser_on_noisy_frames():
    frames = sweep(parts(), seed=0)
    generators = [plate(90, first) @ pa.polarizer(0) * 2 for first, _ in GEARED]
    analysers = [pa.polarizer(0) @ plate(90, second) for _, second in GEARED]
    theirs = pa.calcMueller([each.normalized() for each in frames], generators, analysers)
    np.testing.assert_allclose(reduce_mueller(frames, GEARED).mueller[:, :, 0], theirs, atol=1e-5)


@pytest.mark.parametrize(("length", "unknowns", "pixels"), [(36, 16, 301), (17, 16, 5), (16, 16, 128), (9, 1, 150)])
def test_the_tuned_fit_is_least_squares(length, unknowns, pixels):
    rng = np.random.default_rng(0)
    design, samples = rng.standard_normal((length, unknowns), np.float32), rng.random((length, pixels), np.float32)
    expected = np.linalg.lstsq(design.astype(float), samples)[0]
    fitted, residuals, values = design @ expected, samples.copy(), np.empty((pixels, unknowns), np.float32)
    planes = fit_series(residuals, design, np.ascontiguousarray(np.linalg.pinv(design)), values)
    np.testing.assert_allclose(values, expected.T, atol=1e-4)
    np.testing.assert_allclose(residuals, samples - fitted, atol=1e-4)
    np.testing.assert_allclose(planes, [expected[0], fitted.mean(0), ((samples - fitted) ** 2).sum(0)], atol=1e-4)


def test_it_agrees_with_katsu_on_frames_of_its_matrices():
    thetas, sample = (
        np.radians(np.arange(36) * 5.0),
        katsu.linear_retarder(0.4, 1.1) @ katsu.linear_diattenuator(1, 0.5),
    )
    lit, passed = katsu.linear_polarizer(0)[:, 0], katsu.linear_polarizer(0)[0]
    turned = [(katsu.linear_retarder(each, np.pi / 2), katsu.linear_retarder(5 * each, np.pi / 2)) for each in thetas]
    power = np.array([passed @ second @ sample @ first @ lit for first, second in turned])
    ours = reduce_mueller([np.full((1, 1), each) for each in power], GEARED).mueller[0, 0, 0]
    np.testing.assert_allclose(2 * ours, full_mueller_polarimetry(thetas, power, 5), atol=1e-5)
    np.testing.assert_allclose(2 * ours, sample, atol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_air_calibrates_imperfect_plates_for_other_samples(layout):
    rig = {"plates": IMPERFECT, "light": UNEVEN}
    instrument = calibrate_on_air(sweep(AIR, layout, seed=1, **rig), GEARED)
    for optics, light_deg, camera_deg in zip(instrument.optics, (80, 88, 100), (100, 93, 81), strict=False):
        found = optics.light_retardance_deg, optics.camera_retardance_deg, optics.light_axis_deg, optics.camera_axis_deg
        assert found == pytest.approx((light_deg, camera_deg, 2, -2), abs=0.2)
    image = reduce_mueller(sweep(parts(), layout, **rig), GEARED, instrument)
    assert (image.validity == 0).mean() > 0.6
    assert errors(image, parts())[image.validity == 0].max() < 0.005
    noisy = reduce_mueller(sweep(field(MIXED), layout, seed=2, **rig), GEARED, instrument)
    assert not noisy.validity.any()
    for colour in range(noisy.colours):
        region = measure_mueller_region(noisy, (0, 0, 32, 32), colour)
        assert region.m00 == pytest.approx(MIXED[0, 0], abs=0.003)
        assert np.all(np.abs(region.matrix - MIXED / MIXED[0, 0]) <= 4 * region.matrix_uncertainty)
        assert region.matrix_uncertainty.max() < 0.003


def test_air_finds_a_crossed_analyser_and_may_have_other_angles():
    pairs, rig = mueller_angles(25), {"plates": IMPERFECT, "analyser_deg": 88}
    instrument = calibrate_on_air(sweep(AIR, "mono", pairs, **rig), pairs)
    assert instrument.optics[0].analyser_deg == pytest.approx(88, abs=0.01)
    assert errors(reduce_mueller(sweep(parts(), **rig), GEARED, instrument), parts()).max() < 1e-3
    stated = reduce_mueller(sweep(parts(), analyser_deg=90), GEARED, Instrument.stated(analyser_deg=90))
    assert errors(stated, parts()).max() < 1e-4


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_a_sweep_that_needs_all_four_analysers_marks_its_edges(layout):
    pairs, sample = mueller_angles(16), field(MIXED, 16)
    sample[:, 19:] = plate(120, 10)
    instrument = calibrate_on_air(sweep(AIR[:16], layout, pairs, plates=IMPERFECT), pairs)
    image = reduce_mueller(sweep(sample, layout, pairs, plates=IMPERFECT), pairs, instrument)
    assert (image.validity == 0).mean() > 0.7
    assert set(np.unique(image.validity)) == {0, MuellerMark.MIXED}
    assert errors(image, sample)[image.validity == 0].max() < 0.015


def test_whole_angle_images_reduce_too():
    angles = [sweep(parts(), analyser_deg=angle) for angle in (0, 45, 90, 135)]
    images = [PolarImage.from_channels(np.dstack([one.pixels for one in each])) for each in zip(*angles, strict=True)]
    np.testing.assert_allclose(reduce_mueller(images, GEARED).mueller[:, :, 0], 0.8 * parts(), atol=1e-5)


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        (lambda: sweep(field(plate(20, 30))), "do not fit two wave plates"),
        (lambda: sweep(field(np.diag([1, 0.5, 0.5, 0.5]))), "contrast of 0.50"),
        (lambda: [each.pixels + 0.02 for each in sweep(AIR, light=UNEVEN)], "black 2.0% of white above"),
        (lambda: sweep(AIR, plates=IMPERFECT | {"light_deg": (175,) * 3}), "175° of retardance in the light's"),
        (lambda: sweep(AIR, light=2), "clipped"),
        (lambda: sweep(AIR, light=0.001), "too dark"),
        (lambda: sweep(AIR, plates=IMPERFECT | {"axes_deg": (90, 0)}), "fast from slow"),
        (lambda: sweep(AIR, "imx250mzr", [(second, first) for first, second in GEARED]), "comes first"),
    ],
)
def test_what_is_not_sound_air_is_refused(frames, words):
    with pytest.raises(InputError, match=words):
        calibrate_on_air(frames(), GEARED)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_clipping_darkness_and_motion_are_marked(layout):
    def moving(number):
        sample = field(MIXED, 48, 48)
        sample[:8, :8] *= 4
        sample[:8, 40:] *= 0.002
        sample[32:, 20 + number // 9 :] = plate(70, 50)
        return sample

    image = reduce_mueller(sweep(moving, layout, seed=3), GEARED)
    assert np.all(image.validity[:8, :8] & MuellerMark.CLIPPED)
    assert np.all(image.validity[:8, 40:] & MuellerMark.DARK)
    assert np.all(image.validity[32:, 20:23] & MuellerMark.MISFIT)
    assert not image.validity[12:25].any()


def test_a_drift_below_the_noise_of_a_pixel_is_marked_and_its_frame_named():
    image = reduce_mueller(sweep(lambda number: field(MIXED) * (1 + 0.08 * (number == 11)), light=0.2, seed=4), GEARED)
    assert np.all(image.validity & MuellerMark.MISFIT)
    assert "most at 55° and 95°" in " ".join(image.describe())
    assert measure_mueller_region(image, (0, 0, 32, 32)).values["retardance_deg"] is None


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_a_plate_that_stood_still_is_told_from_a_depolarizer(layout):
    for name, turns in {"light": (0, 1), "camera": (1, 0)}.items():
        image = reduce_mueller(sweep(field(MIXED), layout, np.multiply(GEARED, turns), seed=5), GEARED)
        assert image.method.still_plate == name
        assert image.validity.all()
    assert reduce_mueller(sweep(field(np.diag([1, 0, 0, 0])), layout, seed=5), GEARED).method.still_plate is None


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_hot_pixel_is_marked_and_does_not_spread(layout):
    hot = np.zeros((32, 32), np.float32)
    hot[15, 15] = 0.2
    image = reduce_mueller([replace(each, pixels=each.pixels + hot) for each in sweep(field(MIXED), layout)], GEARED)
    assert np.count_nonzero(image.validity) == np.count_nonzero(image.validity[15, 15] & MuellerMark.DEFECTIVE) == 1
    assert errors(image, MIXED)[image.validity == 0].max() < 1e-4


def test_merged_brackets_reach_into_the_dark():
    sample = field(MIXED, 144, 16)
    sample[72:] *= 0.004
    brackets = zip(*(sweep(sample, light=0.8 * 16**step, seed=step) for step in range(3)), strict=True)
    image = reduce_mueller((merge(each, [0.001, 0.016, 0.256]) for each in brackets), GEARED)
    for top in 0, 72:
        region = measure_mueller_region(image, (0, top, 16, 72))
        assert not region.marks
        np.testing.assert_allclose(region.matrix, MIXED / MIXED[0, 0], atol=0.01)


def test_the_uneven_noise_of_merged_brackets_is_no_misfit_but_a_drift_is():
    def reduced(sample):
        brackets = zip(*(sweep(sample, light=0.07 * 16**step, seed=step) for step in range(2)), strict=True)
        return reduce_mueller((merge(each, [0.001, 0.016]) for each in brackets), GEARED)

    assert (reduced(field(np.eye(4), 32, 64)).validity & MuellerMark.MISFIT > 0).mean() < 0.003
    assert reduced(lambda number: parts() * (1 + 0.08 * (number % 5 == 0))).validity.all()


def test_colours_whose_frames_disagree_are_not_called_dark():
    image = reduce_mueller(sweep(lambda number: field(MIXED) * (1 + 0.1 * (number == 11)), LAYOUTS[2]), GEARED)
    assert np.all(image.validity & MuellerMark.MISFIT)
    assert not np.any(image.validity & MuellerMark.DARK)
    np.testing.assert_allclose(image.mueller[..., 0, 0], 0.8 * MIXED[0, 0], rtol=0.1)


def test_a_fault_of_the_instrument_marks_even_the_parts_that_hide_it():
    sample = field(MIXED)
    sample[16:] = pa.polarizer(0.5)
    assert reduce_mueller(sweep(sample, pairs=np.add(GEARED, (2, 0)), seed=6), GEARED).validity.all()


def test_blocks_show_unphysical_matrices_that_a_pixel_hides_in_its_noise():
    image = reduce_mueller(sweep(AIR, plates=IMPERFECT | {"light_deg": (94,) * 3, "axes_deg": (0, 0)}, seed=7), GEARED)
    assert np.all(image.validity == MuellerMark.UNPHYSICAL)


def test_stated_exposures_are_allowed_for():
    def exposed(frames, times_s):
        return [RawFrame(one.pixels * t, one.layout, 1.0, exposure_s=t) for one, t in zip(frames, times_s, strict=True)]

    instrument = calibrate_on_air(exposed(sweep(AIR), [0.5] * 36), GEARED)
    image = reduce_mueller(exposed(sweep(parts()), [1, 0.7] * 18), GEARED, instrument)
    np.testing.assert_allclose(image.mueller[:, :, 0], parts(), atol=1e-4)
    assert join_colours([image] * 3).mueller.shape == (32, 32, 3, 4, 4)


def test_chosen_angles_determine_the_matrix_and_others_are_refused():
    assert list(mueller_angles()) == GEARED
    for count in 16, 17, 24, 40:
        assert len(set(mueller_angles(count))) == count
        require_determined(mueller_angles(count), is_polarized=False)
    for pairs in [(each, each) for each, _ in GEARED], [(45 * (n % 4), 25 * n) for n in range(36)], GEARED[:15]:
        with pytest.raises(InputError, match="do not determine"):
            reduce_mueller(sweep(AIR, pairs=pairs), pairs)
    with pytest.raises(InputError, match="36 pairs of angles, but 35 frames"):
        reduce_mueller(sweep(AIR)[1:], GEARED)
    with pytest.raises(InputError, match="air's frames differ"):
        reduce_mueller(sweep(AIR[1:]), GEARED, calibrate_on_air(sweep(AIR), GEARED))
