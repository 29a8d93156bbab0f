import numpy as np
import pytest

from polarlab import InputError, Invalid, PolarImage, RawFrame
from polarlab.processing.polarimetry.elements import polarizer, retarder
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.stokes import calibrate_plate, reduce_stokes
from support.plate_sweeps import AXES_DEG, even, frame_of, patch_errors, patches, stokes_of, sweep_of

MONO, COLOUR, PLAIN = "imx250mzr", "imx250myr", "mono"


def plain_frames(levels):
    return [RawFrame.from_array(np.full((8, 8), level), PLAIN) for level in levels]


def test_right_handed_light_has_positive_s3_by_hand():
    # The field turns clockwise as the camera sees it, so y leads x by a quarter turn. A fast axis along x gives that
    # lead to x too, which leaves both in step: linear light at 45° from the fast axis. Malus's law does the rest.
    axes_deg = [0, 22.5, 45, 90, 135]
    frames = plain_frames([0.4, 0.4 - 0.4 * np.sqrt(0.5), 0, 0.4, 0.8])
    assert stokes_of(reduce_stokes(frames, axes_deg, 90).image)[:, 4, 4, 0] == pytest.approx([0.8, 0, 0, 0.8], abs=1e-5)
    assert retarder(90, 0) @ [1, 0, 0, 1] == pytest.approx([1, 0, 1, 0])


def test_frames_from_the_peers_matrices_give_their_stokes_values():
    polanalyser, katsu = pytest.importorskip("polanalyser"), pytest.importorskip("katsu.mueller")
    light, axes = np.array([0.8, 0.2, -0.3, 0.5]), np.radians(AXES_DEG)
    ours = polarizer(0) @ retarder(80, AXES_DEG)
    by_katsu = [katsu.linear_polarizer(0.0) @ katsu.linear_retarder(axis, np.radians(80)) for axis in axes]
    by_polanalyser = [polanalyser.polarizer(0) @ polanalyser.retarder(np.radians(80), axis) for axis in axes]
    for matrices in np.array(by_katsu), np.array(by_polanalyser):
        assert matrices == pytest.approx(ours)
        frames = plain_frames(matrices[:, 0] @ light)
        theirs = polanalyser.calcStokes(np.array([frame.pixels for frame in frames]), matrices)
        found = stokes_of(reduce_stokes(frames, AXES_DEG, 80).image)[:, 3, 3, 0]
        assert found == pytest.approx(theirs[3, 3], abs=1e-5)
        assert found == pytest.approx(light, abs=1e-5)


@pytest.mark.parametrize(
    ("layout", "retardance_deg"),
    [(MONO, [100]), (COLOUR, [80, 90, 100]), (f"{COLOUR}+1+3", [100, 95, 80]), (PLAIN, [80])],
)
@pytest.mark.parametrize("texture", [0, 0.4])
def test_an_imperfect_plate_is_fitted_through_noise_edges_and_texture(layout, retardance_deg, texture):
    rng = np.random.default_rng(len(layout))
    truth = patches(rng, len(retardance_deg), texture=texture)
    frames = sweep_of(truth, layout, retardance_deg, -2, rng=rng)
    found = reduce_stokes(iter(frames), AXES_DEG, retardance_deg if layout == PLAIN else None)
    assert found.plate.retardance_deg == pytest.approx(retardance_deg, abs=0.4)
    assert found.plate.axis_offset_deg == pytest.approx(-2, abs=0.1)
    assert patch_errors(found.image, truth).max() < 0.01
    assert np.mean(found.image.validity > 0) < 0.02


def test_a_mono_sensor_is_exact_at_every_pixel_of_an_edge():
    truth = patches(np.random.default_rng(1), side=48, texture=0.4)
    found = reduce_stokes(sweep_of(truth, MONO, 80, 2), AXES_DEG)
    assert np.abs(stokes_of(found.image) - truth).max() < 1e-3


def test_whole_images_and_stated_exposures_are_taken():
    truth = even((0.3, 0.4, -0.5), side=16)
    cells = [frame.pixels[:2, :2].ravel()[[3, 1, 0, 2]] for frame in sweep_of(truth, MONO, 100, 1)]
    images = [PolarImage.from_channels(np.tile(cell, (16, 16, 1))) for cell in cells]
    assert stokes_of(reduce_stokes(images, AXES_DEG).image) == pytest.approx(truth, abs=1e-3)
    frames = sweep_of(truth, PLAIN)
    frames = [RawFrame(f.pixels / (1 + i % 2), f.layout, 1, exposure_s=1 / (1 + i % 2)) for i, f in enumerate(frames)]
    assert stokes_of(reduce_stokes(frames, AXES_DEG, 90).image) == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize(
    ("state", "layout", "true_axes", "named_axes", "stated", "words"),
    [
        ((0, 0, 1), MONO, AXES_DEG, AXES_DEG, None, "does not determine the plate"),
        ((0, 0, 0), MONO, AXES_DEG, AXES_DEG, None, "does not determine the plate"),
        ((0.5, 0, 0.5), PLAIN, AXES_DEG, AXES_DEG, None, "one fixed polarizer"),
        ((0.5, 0, 0.5), PLAIN, [0, 45, 90, 135], [0, 45, 90, 135], 80, "do not determine all four"),
        ((0.5, 0, 0.5), MONO, AXES_DEG, AXES_DEG, 180, "do not determine all four"),
        ((0.5, 0, 0.5), MONO, AXES_DEG, AXES_DEG, 90, "not the stated 90"),
        ((0.5, 0, 0.5), MONO, AXES_DEG, -AXES_DEG, 80, "turns against"),
        ((0.5, 0, 0.5), MONO, 0 * AXES_DEG, AXES_DEG, 80, "plate turned"),
        ((0.5, 0, 0.5), MONO, AXES_DEG + 40, AXES_DEG, None, "slow one"),
        ((0.5, 0, 0.5), MONO, AXES_DEG[1:], AXES_DEG, None, "11 frames for 12"),
    ],
)
def test_what_the_sweep_cannot_tell_is_refused(state, layout, true_axes, named_axes, stated, words):
    frames = sweep_of(even(state), layout, 80, 0, true_axes, np.random.default_rng(2))
    with pytest.raises(InputError, match=words):
        reduce_stokes(frames, named_axes, stated)


def test_a_colour_without_linear_light_is_marked():
    truth = even((0.5, 0.3, 0.6), 3)
    truth[1:3, ..., 2] = 0
    validity = reduce_stokes(sweep_of(truth, COLOUR, [80, 90, 100]), AXES_DEG).image.validity
    assert not validity[..., :2].any()
    assert (validity[..., 2] == Invalid.UNDETERMINED).all()


@pytest.mark.parametrize("layout", [MONO, PLAIN])
def test_a_glint_and_a_moving_spot_are_marked_and_spoil_nothing_else(layout):
    rng, truth, frames = np.random.default_rng(3), even((0.5, -0.3, 0.6), side=96), []
    for index, axis_deg in enumerate(AXES_DEG):
        light = truth.copy()
        light[:, 10:14, 10:14] *= 3
        light[:, 70:76, 60 + index : 66 + index] *= 0.6
        frames.append(frame_of(light, layout, 80, axis_deg + 2, rng))
    image = reduce_stokes(frames, AXES_DEG, 80).image
    assert (image.validity[10:14, 10:14] & Invalid.CLIPPED).all()
    assert (image.validity[70:76, 61:76] & Invalid.MOVED).all()
    assert image.validity[25:50].mean() < 0.5
    assert patch_errors(image, truth)[:, 1].max() < 0.005


def test_drift_is_divided_out_where_it_shows_and_marked_where_it_does_not():
    rng, truth = np.random.default_rng(4), even((0.5, -0.3, 0.6), side=48)
    seen, hidden = (
        reduce_stokes([frame_of(truth * (1 + a / 1800), layout, 80, a, rng) for a in AXES_DEG], AXES_DEG, 80)
        for layout in (MONO, PLAIN)
    )
    assert seen.drift == pytest.approx(165 / 1800, abs=0.005)
    assert patch_errors(seen.image, truth).max() < 0.01
    assert hidden.image.validity.all()


def test_a_reference_gives_the_plate_behind_a_fixed_polarizer():
    rng, truth = np.random.default_rng(5), even((0.3, 0.6, 0), side=96)
    plate = calibrate_plate(sweep_of(even((1, 0, 0), side=96), PLAIN, 100, 2, rng=rng), AXES_DEG)
    frames = sweep_of(truth, PLAIN, 100, 2, rng=rng)
    assert patch_errors(reduce_stokes(frames, AXES_DEG, plate=plate).image, truth).max() < 0.01
    assert reduce_stokes(frames, AXES_DEG, 100).plate.is_axis_assumed


@pytest.mark.parametrize("layout", [MONO, PLAIN])
def test_angles_set_by_hand_are_found_where_the_frames_can_be_read_again(layout):
    rng = np.random.default_rng(6)
    truth, slips_deg = patches(rng, texture=0.3), rng.normal(0, 1, 12) + 8 * (AXES_DEG == 45)
    frames = sweep_of(truth, layout, 80, 2, AXES_DEG + slips_deg, rng)
    found = reduce_stokes(frames, AXES_DEG, 80)
    assert patch_errors(found.image, truth).max() < 0.01
    assert np.mean(found.image.validity > 0) < 0.02
    assert "most at 45°" in found.notes[0]
    assert reduce_stokes(iter(frames), AXES_DEG, 80).image.validity.all()


def test_dark_bars_beside_bright_light_have_not_moved():
    rng, truth = np.random.default_rng(7), even((0.5, -0.3, 0.6), side=96)
    truth[:, :, np.arange(96) // 6 % 3 == 0] *= 0.03
    assert reduce_stokes(sweep_of(truth, MONO, 80, rng=rng), AXES_DEG).moved_share < 0.005


@pytest.mark.parametrize("axes_deg", [AXES_DEG, np.array([0, 30, 60, 135])])
def test_a_plain_camera_marks_frames_that_are_all_alike(axes_deg):
    frames = sweep_of(even((0.5, 0, 0.5)), PLAIN, axes_deg=0 * axes_deg, rng=np.random.default_rng(8))
    found = reduce_stokes(frames, axes_deg, 90)
    assert any("all alike" in note for note in found.notes)
    assert (found.image.validity & Invalid.UNDETERMINED).all()


@pytest.mark.parametrize("layout", [MONO, COLOUR])
def test_a_short_sweep_pools_its_noise_and_does_not_mark_it(layout):
    axes_deg, truth = [0, 60, 120], even((0.4, -0.5, -0.6), 3 if layout == COLOUR else 1, s0=0.4)
    image = reduce_stokes(sweep_of(truth, layout, 80, 0, axes_deg, np.random.default_rng(9)), axes_deg, 80).image
    assert not image.validity.any()
    assert np.std(image.s3 / image.s0) < 0.02


def test_flicker_behind_one_analyser_is_not_taken_for_wrong_angles():
    rng, axes_deg = np.random.default_rng(7), np.arange(8) * 22.5
    truth = patches(rng, side=48)
    frames = [frame_of(truth * rng.normal(1, 0.01), PLAIN, 80, axis_deg, rng) for axis_deg in axes_deg]
    found = reduce_stokes(frames, axes_deg, 80)
    assert found.image.validity.all()
    assert not any("stood" in note for note in found.notes)


def test_edges_through_the_cells_are_no_still_plate():
    truth, plate = even((0.1, 0.1, 0.6), 3, side=64), WavePlate((80.0,))
    truth[:, :, (np.arange(64) + 1) // 4 % 2 == 0] *= 0.2
    frames = sweep_of(truth, COLOUR, 80, rng=np.random.default_rng(10))
    assert patch_errors(reduce_stokes(frames, AXES_DEG, plate=plate).image, truth, 1).max() < 0.01
    with pytest.raises(InputError, match="plate turned"):
        reduce_stokes(sweep_of(even((0.5, 0, 0.5)), MONO, 80, 45), AXES_DEG, plate=plate)
