from dataclasses import astuple, replace

import numpy as np
import pytest

from polarlab.app.workflows.library.importing import ImportQuestion
from polarlab.app.workflows.meta.live import LiveSimulation, SimulationRequest
from polarlab.app.workflows.meta.live_path import Part, optical_path
from polarlab.app.workflows.meta.live_scenes import AxesNeededError, SceneKind, StreamFrame, read_scene
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.figure import Scales, stokes_rows
from polarlab.processing.metaoptics.scenes.converting import scene_of


def weak_scene(rng, s0, degree):
    scene = rng.uniform(-1, 1, (1, 4, 96, 96)).astype(np.float32) * s0 * degree
    scene[:, 0] = rng.uniform(0.5, 1, (96, 96)) * s0
    return scene


def scales_of(scene, held=None):
    return Scales.fitted(scene, scene[0, 0], scene, 1.05 * scene, held)


@pytest.mark.parametrize("seed", range(8))
def test_a_dim_weakly_polarized_scene_is_readable_beside_a_glint(seed):
    rng = np.random.default_rng(seed)
    scene = weak_scene(rng, s0=10 ** rng.uniform(-1.3, 0), degree=10 ** rng.uniform(-2, -0.5))
    scene[..., 40:46, 40:46] = np.reshape([1, 0.5, 0.5, 0.5], (4, 1, 1))
    true, recovered, _ = stokes_rows(scene[0], 1.05 * scene[0], scales_of(scene))
    for panel in true + recovered:
        assert np.median(panel.pixels.max(-1)) > 60, panel.title
        assert len(np.unique(panel.pixels)) > 25, panel.title


def test_scales_hold_still_under_flicker_and_follow_a_real_change():
    scene = weak_scene(np.random.default_rng(0), s0=0.2, degree=0.1)
    first = scales_of(scene)
    assert (first.s0, first.polarized) == (0.2, 0.02)
    assert scales_of(1.1 * scene).s0 == 0.3
    assert all(scales_of(gain * scene, first) == first for gain in (0.7, 1.1, 0.9, 1.2))
    assert [scales_of(gain * scene, first).s0 for gain in (0.1, 4)] == [0.02, 1]


def test_darkness_has_scales_and_a_small_object_sets_them():
    scene = np.zeros((1, 4, 64, 64), np.float32)
    assert min(astuple(scales_of(scene))) > 0
    scene[0, :2, 8:12, 8:12] = np.reshape([0.5, 0.1], (2, 1, 1))
    assert (scales_of(scene).s0, scales_of(scene).polarized) == (0.5, 0.1)


def test_a_stream_is_demosaiced_as_its_export_once_it_is_still():
    pixels = np.random.default_rng(0).uniform(0.3, 0.5, (96, 128)).astype(np.float32)
    frame, simulation = RawFrame.from_array(pixels, "imx250mzr"), LiveSimulation()
    request = SimulationRequest(load_design("stage1-mono-none"), SceneKind.STREAM, sensor_px=64, field_px=64)
    for paused, is_moving, method in ((False, True, "wiener"), (True, True, None), (False, False, None)):
        outcome = simulation.step(replace(request, paused=paused), StreamFrame(frame, is_moving=is_moving))
        assert outcome.method == method
        middle = demosaic(frame, method=method, region=(32, 16, 64, 64))
        np.testing.assert_allclose(outcome.scene, scene_of(middle, 64, 1), atol=1e-5)


def test_frames_that_are_taken_ahead_are_those_that_are_taken_in_turn():
    request = SimulationRequest(load_design("ordinary-light"))
    ahead, in_turn = LiveSimulation(), LiveSimulation()
    for asked in (*4 * [request], replace(request, bandwidth_nm=5)):
        np.testing.assert_allclose(ahead.step(asked).estimate, in_turn.step(replace(asked)).estimate, atol=1e-5)
    ahead.close()


def test_an_array_is_asked_about_as_a_mosaic_or_as_stokes_values(tmp_path):
    np.save(mosaic := tmp_path / "mosaic.npy", np.full((32, 40), 100, np.uint8))
    for axes in (None, "HWS"):
        assert isinstance(read_scene(mosaic, axes), ImportQuestion)
    assert not read_scene(mosaic, "HWS", ImportPreset(layout="imx250mzr")).knows_s3
    planes = np.full((4, 32, 40), 0.1, np.float32) * np.float32([5, 1, 1, 1])[:, None, None]
    np.save(stokes := tmp_path / "stokes.npy", planes)
    with pytest.raises(AxesNeededError, match="Array axes"):
        read_scene(stokes)
    assert read_scene(stokes, "SHW").knows_s3


def test_the_optical_path_follows_the_design():
    def path(name, sensor_px=None):
        design = load_design(name)
        return optical_path(design, design.system(sensor_px), design.recipe.light)

    assert [each.part for each in path("stage2-mono-none").elements][2:5] == [
        Part.METALENS,
        Part.OPENING,
        Part.METALENS,
    ]
    small, large = (float(path("stage1-mono-trained", side).elements[2].facts.split()[0]) for side in (128, 512))
    assert large == pytest.approx(4 * small, rel=0.01)
    # The grating equation: a first order's deflection is in proportion to its wavelength.
    assert [each.offset for each in path("ordinary-light-rgb").beams] == pytest.approx([435.8 / 700, 546.1 / 700, 1])
