from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.drivers.simulated.flawed import FlawedCamera
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing import Region
from polarlab.processing.calibration import Calibration
from polarlab.processing.demosaic import demosaic
from polarlab.processing.images.preview import quick_planes


@pytest.fixture(scope="module", params=["imx250myr", "imx250mzr"])
def calibrated(request, tmp_path_factory):
    """A frame with texture, glints and noise, cropped off the grid; its calibration; and that one's file."""
    rng = np.random.default_rng(0)
    shapes = np.kron(rng.random((2, 75, 75)) ** 3, np.ones((6, 6)))[:, :422, :442]
    scene = Scene.of_shapes(shapes, np.array([[0.2, 0.1, 0.0], [0.2, -0.1, 0.1]])[:, :, None].repeat(3, 2))
    with closing(FlawedCamera(request.param, 440, 420, scene=scene)) as camera:
        camera.apply(replace(camera.settings(), gain_db=18.0))
        frame, truth = camera.capture(), camera.sensor_truth
    known, ones = truth.hot_light > 0.3, np.ones(frame.pixels.shape)
    dark = frame.black_level + truth.black_offset * (frame.white_level - frame.black_level)
    sweep = {"response": truth.gain, "efficiency": truth.efficiency * ones, "angle_error_deg": truth.angle_error_deg}
    calibration = Calibration.blank(frame).with_part("dark", known, {"dark": dark, "dark_rate": 0 * ones})
    path = tmp_path_factory.mktemp("calibration") / "camera.npz"
    calibration.with_part("sweep", known, sweep).save(path)
    return frame.cropped(Region(3, 1, 435, 417)), Calibration.load(path), path


@pytest.mark.parametrize("method", ["wiener", "admm", "neural"])
def test_a_region_is_made_from_its_surroundings_alone_to_the_same_bits(calibrated, method):
    frame, calibration, path = calibrated
    whole = calibration.apply(frame)
    for region in Region(191, 190, 34, 35), Region(420, 0, 15, 9):
        partly = Calibrator(path).corrected_for(frame, region, method)
        assert (partly.pixels[-8:, :8] == 0).all()
        # The solvers refuse to read these.
        partly.correction.samples[partly.pixels == 0] = np.nan
        ours, theirs = (demosaic(each, method=method, region=region, threads=1) for each in (partly, whole))
        assert np.array_equal(ours.channels, theirs.channels)
        assert np.array_equal(ours.validity, theirs.validity)
        assert ours.settings == theirs.settings


def test_parts_add_up_to_the_whole(calibrated):
    frame, calibration, path = calibrated
    calibrator, rng = Calibrator(path), np.random.default_rng(1)
    for x, y in rng.integers(0, 400, (3, 2)).tolist():
        calibrator.corrected_for(frame, Region(x, y, 5, 5), "bilinear")
    assert np.array_equal(calibrator.corrected(frame).pixels, calibration.apply(frame).pixels)
    assert calibrator.corrected(frame).uncorrected() is frame
    assert Calibrator("none").corrected_for(frame, frame.bounds, "admm") is frame


def test_the_preview_is_that_of_the_corrected_frame(calibrated):
    frame, calibration, path = calibrated
    whole, rng = calibration.apply(frame), np.random.default_rng(2)
    regions = [frame.bounds, Region(434, 416, 1, 1), Region(0, 0, 2, 3)]
    regions += [Region(*rng.integers(0, 200, 2).tolist(), *rng.integers(9, 217, 2).tolist()) for _ in range(8)]
    for region in regions:
        size = [int(rng.integers(1, side // 3 + 2)) for side in region[2:]]
        ours, theirs = Calibrator(path).preview(frame, region, *size), quick_planes(whole, region, *size)
        assert np.array_equal(ours.channels, theirs.channels)
        assert np.array_equal(ours.marks, theirs.marks)
