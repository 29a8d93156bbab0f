import itertools
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.view import TileRequest, View
from polarlab.drivers.simulated.flawed import FlawedCamera
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing import Region
from polarlab.processing.calibration import Calibration
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.reduced import demosaic_reduced
from polarlab.processing.files.inputs import Input
from polarlab.processing.images.preview import quick_planes
from support.live import LINEAR, S0, HandFedCamera, assert_shows, wait
from support.playlists import playlist_of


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


def test_a_reduced_view_is_that_of_the_corrected_frame(calibrated):
    frame, calibration, path = calibrated
    region = Region(191, 190, 64, 48)
    frames = Calibrator(path).corrected_for(frame, region, "neural"), calibration.apply(frame)
    ours, theirs = (demosaic_reduced(each, "neural", region, 2, device="cpu") for each in frames)
    assert np.array_equal(ours.channels, theirs.channels)
    assert np.array_equal(ours.validity, theirs.validity)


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
        size = [int(rng.integers(side // 5 + 1, side // 3 + 2)) for side in region[2:]]
        ours, theirs = Calibrator(path).preview(frame, region, *size), quick_planes(whole, region, *size)
        assert np.abs(ours.channels - theirs.channels).max() < 1e-4
        assert np.array_equal(ours.marks, theirs.marks)


@pytest.mark.parametrize("is_playback", [False, True], ids=["camera", "playback"])
def test_whatever_changes_meanwhile_the_view_settles_on_what_an_export_gives(calibrated, session, is_playback):
    first, calibration, path = calibrated
    rng, numbers = np.random.default_rng(0), itertools.count()
    view = View((TileRequest(S0, 24, 16),), Region(200, 190, 24, 16), LINEAR, "neural", probe=(210, 195))

    def frame_at(number):
        noise = np.random.default_rng(number).integers(0, 3, first.pixels.shape, first.pixels.dtype)
        return replace(
            first, pixels=np.minimum(first.pixels, first.white_level - 3).astype(noise.dtype) + noise, frame_id=number
        )

    def pick(*options):
        return options[rng.integers(len(options))]

    def advance():
        session.step(pick(1, 1, -1, 7)) if is_playback else camera.feed.put(frame_at(next(numbers)))

    def change_view():
        region = view.region._replace(x=pick(190, 200, 205))
        noises.append(pick("auto", None))
        session.set_view(replace(view, region=region, noise=noises[-1], steady=pick(True, True, False)))

    session.set_view(view)
    session.choose_calibration(path)
    noises, camera = ["auto"], HandFedCamera()
    if is_playback:
        session.play(playlist_of(Input(Path("series"), "frame", 99, frame_at, "series")))
    else:
        session.open(camera.source)
        advance()
    for _ in range(3):
        session.resume()
        for _ in range(8):
            pick(advance, advance, change_view, lambda: session.choose_calibration(pick(path, path, "none")))()
            time.sleep(pick(0, 0.01))
        wait(session, lambda state: state.frame)
        session.pause()
        state, is_calibrated = wait(session), session.calibration_choice == path
        (tile,), probe = state.tiles, state.probe
        truth = demosaic(
            state.frame, region=tile.region, noise=noises[-1], calibration=calibration if is_calibrated else None
        )
        assert (tile.method, probe.method, state.calibration is not None) == ("neural", "neural", is_calibrated)
        assert_shows(tile, truth.s0 / 2)
        channels = np.array([colour.channels for colour in probe.colours]).T
        assert np.array_equal(channels, truth.channels[5, 210 - tile.region.x])
