from dataclasses import replace

import numpy as np
import pytest

from polarlab.processing import InputError, Invalid, RawFrame
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.grating.calibration import fit_matrices, states_behind_plate
from polarlab.processing.metaoptics.lab.bench import BenchCalibration
from polarlab.processing.metaoptics.lab.bench_fitting import calibrate_bench
from support.grating_bench import LAMPS, STATES, Bench, as_frame, small_design

STATE = np.array([0.8, 0.2, -0.3, 0.5])


@pytest.fixture(scope="module")
def bench():
    return Bench(small_design(), bandwidth_nm=3)


@pytest.fixture(scope="module")
def six(bench):
    return bench.six()


@pytest.fixture(scope="module")
def camera(bench, six):
    return calibrate_bench(bench.design, six)


def stokes_of(image):
    return np.array([image.s0, image.s1, image.s2, image.s3])


def unpolarized(s0):
    return np.array([1, 0, 0, 0])[:, None, None] * s0


@pytest.mark.parametrize("seed", range(5))
def test_any_matrix_and_any_lamps_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    matrix = np.c_[np.full(4, 2), [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]] + rng.uniform(-0.1, 0.1, (4, 4))
    lamps, states = rng.uniform(0.3, 3, (6, 1)), states_behind_plate([rng.uniform(60, 120)])
    found, levels = fit_matrices(lamps[..., None] * states @ matrix.T, states)
    np.testing.assert_allclose(found[0], matrix * lamps.mean())
    np.testing.assert_allclose(levels, lamps / lamps.mean())


def test_the_lamps_black_level_and_bandwidth_are_measured(camera):
    record = camera.record
    assert {name: levels[0] for name, levels in record.lamps.items()} == pytest.approx(LAMPS, abs=0.005)
    assert record.black_level == pytest.approx(64, abs=4)
    assert record.bandwidth_nm == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize(
    ("name", "pose"),
    [
        ("ordinary-light", {"turn_deg": -9, "scale": 0.9, "stray": 1}),
        ("ordinary-light", {"turn_deg": 180, "scale": 1, "shift_px": (0, 0), "border_px": 0}),
        ("ordinary-light-rgb", {"turn_deg": 2, "scale": 1.1}),
    ],
)
def test_a_scene_comes_out_upright_in_its_colours_at_any_pose(name, pose):
    bench = Bench(small_design(name), **pose)
    colours = len(bench.matrices)
    scene = np.zeros((colours, 4, 66, 66)) + STATE[:, None, None]
    scene[0, :, :30, :20] = np.array([0.5, -0.3, 0, -0.3])[:, None, None]
    image = calibrate_bench(bench.design, bench.six()).decode(bench.frame(scene))
    assert np.mean(image.validity == 0) > 0.8
    # Blue comes first in a design, and last in an image.
    np.testing.assert_allclose(stokes_of(image)[:, 4:24, 4:15, -1].mean((1, 2)), [0.5, -0.3, 0, -0.3], atol=0.02)
    np.testing.assert_allclose(stokes_of(image)[:, 36:60, 30:60].mean((1, 2)).T, [STATE] * colours, atol=0.02)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda bench, six: {"R": six["L"], "L": six["R"]}, "R and L seem to be swapped"),
        (lambda bench, six: {"H": six["D"], "D": six["H"]}, "names"),
        (lambda bench, six: {"L": six["R"]}, "names"),
        (lambda bench, six: {name: as_frame(each.pixels[:, ::-1]) for name, each in six.items()}, "names"),
        (lambda bench, six: {"D": bench.frame([1, -0.14, 0.99, 0])}, "miss the six states"),
        (lambda bench, six: bench.six({name: (1, *np.multiply(0.7, s[1:])) for name, s in STATES.items()}), "fully"),
        (lambda bench, six: {"R": bench.frame([5, 0, 0, 5])}, "Frame R is clipped"),
        (lambda bench, six: {"V": bench.frame([0, 0, 0, 0])}, "Frame V is too dark"),
        (lambda bench, six: {"H": bench.frame(np.outer([1, 1, 0, 0], np.linspace(0.3, 1.7, 66))[:, None])}, "uneven"),
        (lambda bench, six: {"A": as_frame(six["A"].pixels[1:])}, "differ in size"),
        (lambda bench, six: {name: as_frame(each.pixels[:, :150]) for name, each in six.items()}, "not found"),
        (lambda bench, six: {name: replace(each, black_level=200) for name, each in six.items()}, "black level"),
    ],
)
def test_wrong_frames_are_refused(bench, six, change, words):
    with pytest.raises(InputError, match=words):
        calibrate_bench(bench.design, six | change(bench, six))


def test_another_design_and_a_lit_dark_frame_are_refused(six, camera):
    with pytest.raises(InputError, match="Only a grating"):
        calibrate_bench(load_design("stage1-mono-none"), six)
    with pytest.raises(InputError, match="Check the design"):
        calibrate_bench(small_design("ordinary-light-rgb"), six)
    with pytest.raises(InputError, match="light reached it"):
        camera.decode(six["H"], six["V"])


def test_a_plate_of_stated_retardance_serves(bench, six):
    frames = six | {"R": bench.frame([1, 0.5, 0, 0.866]), "L": bench.frame([1, 0.5, 0, -0.866])}
    image = calibrate_bench(bench.design, frames, retardance_deg=60).decode(bench.frame(STATE))
    found = stokes_of(image).mean((1, 2, 3))
    np.testing.assert_allclose(found / found[0], STATE / STATE[0], atol=0.015)


def test_dust_and_hot_pixels_are_corrected_or_marked(bench, six):
    def spoiled(frame):
        counts = frame.pixels.astype(float)
        counts[80:83, 95:98] = 64 + 0.5 * (counts[80:83, 95:98] - 64)
        counts[150, 170] += 500
        return as_frame(counts)

    dark = spoiled(bench.frame([0, 0, 0, 0]))
    camera = calibrate_bench(bench.design, {name: spoiled(each) for name, each in six.items()}, dark)
    image = camera.decode(spoiled(bench.frame([1, 0, 0, 0])))
    degree = np.linalg.norm(stokes_of(image)[1:], axis=0) / image.s0
    assert degree.max() > 0.15
    assert degree[image.validity == 0].max() < 0.05
    assert np.mean(image.validity == 0) > 0.8


def test_glints_edges_and_dim_light_leave_no_false_polarization_unmarked(bench, camera):
    s0 = np.full((66, 66), 1.5)
    s0[:30, 30:], s0[50:, :14], s0[42:45, 44:47] = 0.25, 0.005, 40
    image = camera.decode(bench.frame(unpolarized(s0)))
    degree = np.linalg.norm(stokes_of(image)[1:], axis=0) / image.s0
    assert image.validity[42, 44] & Invalid.CLIPPED
    assert image.validity[58, 5] & Invalid.DARK
    assert degree[image.validity == 0].max() < 0.08
    assert np.mean(image.validity == 0) > 0.5


def test_a_frame_that_the_calibration_does_not_fit_is_refused_or_marked(bench, camera):
    counts = bench.frame(STATE).pixels
    for frame, words in (
        (as_frame(np.roll(counts, 2, 0)), "has moved"),
        (as_frame(counts[:-2]), "size"),
        (RawFrame.from_array(counts, "mono", white_level=65535), "white level"),
        (RawFrame.from_array(counts, "imx250mzr", white_level=4095), "mosaic"),
        (RawFrame.from_array(counts.astype(float), "mono"), "far above"),
    ):
        with pytest.raises(InputError, match=words):
            camera.decode(frame)
    assert camera.decode(as_frame(counts + 100)).validity.all()


def test_a_calibration_is_stored_whole_and_damage_is_refused(camera, six, tmp_path):
    camera.save(tmp_path / "a.npz")
    loaded = BenchCalibration.load(tmp_path / "a.npz")
    assert (loaded.checksum, loaded.record.version) == (camera.checksum, 1)
    np.testing.assert_array_equal(loaded.decode(six["R"]).s3, camera.decode(six["R"]).s3)
    replace(camera, matrices=camera.matrices * [1, 1, 1, 0]).save(tmp_path / "b.npz")
    with pytest.raises(InputError, match="damaged"):
        BenchCalibration.load(tmp_path / "b.npz")
