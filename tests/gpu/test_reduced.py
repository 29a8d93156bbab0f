"""Zoomed-out views that the GPU reduces, from the arrays to the live session."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from polarlab.app.workflows.live.auto import AutoMethod
from polarlab.app.workflows.live.inputs import Inputs
from polarlab.app.workflows.live.session import LiveSession
from polarlab.app.workflows.live.view import QUICK, TileRequest, View
from polarlab.processing import Layout, RawFrame, Region, demosaic
from polarlab.processing.demosaic import on_gpu
from polarlab.processing.demosaic.agreement import trial_scene
from polarlab.processing.demosaic.reduced import demosaic_reduced
from polarlab.processing.gpu import GpuError, adapter, choice
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.preview import FAULTY_BITS, quick_planes
from polarlab.processing.images.validity import MAX_SPOILED_DOLP, Invalid
from support.live import OVERVIEW, S0, assert_shows, random_frame, stream, wait

COLOUR, MONO = Layout.parse("imx250myr"), Layout.parse("imx250mzr")


def squares(values, side):
    return values.reshape(len(values) // side, side, -1, side, *values.shape[2:])


@pytest.fixture
def proven(monkeypatch):
    """Auto has a card that passed its trials."""
    monkeypatch.setattr(choice, "_process", choice._Process("auto", {"neural": True, "admm": True}))


@pytest.mark.parametrize(("method", "layout", "shrink"), [("neural", COLOUR.cropped(1, 2), 2), ("admm", MONO, 4)])
def test_it_is_the_mean_of_the_full_result(gpu, method, layout, shrink, monkeypatch):
    monkeypatch.setattr(on_gpu, "_TILE_SIZES", ((64, 64),))
    frame, _ = trial_scene(layout, (120, 60), None)
    reduced = demosaic_reduced(frame, method, Region(9, 7, 100, 41), shrink, noise=None, device="gpu")
    full = demosaic(frame, method=method, region=reduced.region, noise=None, device="cpu")
    assert reduced.region.contains(Region(9, 7, 100, 41))
    errors = np.abs(reduced.channels - squares(full.channels, shrink).mean((1, 3)))
    assert np.median(errors) < 1e-6
    assert errors.max() < (1e-5 if method == "neural" else 0.01)


@pytest.mark.parametrize("layout", [COLOUR, COLOUR.cropped(3, 1), MONO], ids=["colour", "cropped", "mono"])
@pytest.mark.parametrize(("method", "shrink"), [("neural", 2), ("admm", 4)])
def test_marks_reach_as_far_as_at_full_size(method, layout, shrink):
    pixels = np.full((130, 203), 200, np.uint16)
    pixels[40:46, 20:26] = pixels[91:96, 121:125] = 4095
    pixels[:, 170:] = 5
    frame = RawFrame.from_array(pixels, layout, white_level=4095)
    # The first glint lies outside it.
    reduced = demosaic_reduced(frame, method, Region(32, 8, 160, 112), shrink, device="cpu")
    full = squares(demosaic(frame, method=method, region=reduced.region).validity, shrink)
    clipped, dark = (full & Invalid.CLIPPED > 0).any((1, 3)), (full & Invalid.DARK > 0).all((1, 3))
    assert clipped[:, 0].any()
    assert (reduced.validity[clipped] & Invalid.CLIPPED).all()
    assert (reduced.validity[dark] & Invalid.DARK).all()
    assert dark.any()
    assert np.count_nonzero(reduced.validity & Invalid.CLIPPED) < 1.6 * clipped.sum()


@pytest.mark.parametrize("layout", [COLOUR, MONO], ids=str)
@pytest.mark.parametrize("shrink", [2, 4])
def test_a_hot_pixel_leaves_no_wrong_number_unmarked(layout, shrink):
    frame, _ = trial_scene(layout, (96, 96), None)
    dim = RawFrame.from_array(frame.normalized() * 0.1 + 0.02, layout)
    pixels = dim.pixels.copy()
    pixels[13::23, 11::21] = 0.9
    clean, hot = (
        demosaic_reduced(each, "neural", dim.bounds, shrink, device="cpu")
        for each in (dim, replace(dim, pixels=pixels))
    )
    errors = np.abs(PolarImage.from_channels(hot.channels).dolp - PolarImage.from_channels(clean.channels).dolp)
    assert errors[hot.validity == 0].max() < MAX_SPOILED_DOLP
    assert np.mean(hot.validity == 0) > 0.5


def test_the_quick_paths_overshoot_at_an_edge_is_no_defect():
    angles = np.radians(45 * COLOUR.angle_indices(64, 64) - 22.5)
    pixels = np.where(np.arange(64) % 16 < 7, 0.8, 0.03) * (0.01 + np.cos(angles) ** 2)
    frame = RawFrame.from_array(pixels.astype(np.float32), COLOUR)
    assert (quick_planes(frame, frame.bounds, 32, 32).marks & FAULTY_BITS[0]).any()
    assert not (demosaic_reduced(frame, "neural", frame.bounds, 2, device="cpu").validity & Invalid.DEFECTIVE).any()


def test_a_stream_fetches_only_means_and_a_pause_fetches_every_pixel(gpu, monkeypatch):
    monkeypatch.setattr(choice, "_process", choice._Process("gpu"))
    fetched, run = [], on_gpu.run_on_gpu

    def noted(*arguments):
        outputs = run(*arguments)
        fetched.extend(values.shape for values in outputs.values())
        return outputs

    monkeypatch.setattr(on_gpu, "run_on_gpu", noted)
    truth = demosaic(random_frame(0), device="cpu")
    means = squares(truth.s0, 4).mean((1, 3))
    with LiveSession() as session:
        stream(session, replace(OVERVIEW, method="neural", probe=(14, 9)))
        state = wait(session)
        assert (set(fetched), choice.latest_device()) == ({(16, 32, 4, 3)}, str(gpu))
        assert (state.tiles[0].method, state.probe.method, state.probe_square_px) == ("neural", "neural", 4)
        assert_shows(state.tiles[0], means / 2)
        assert [colour.s0 for colour in state.probe.colours] == pytest.approx(means[2, 3], abs=1e-5)
        session.pause()
        state = wait(session)
        assert state.probe_square_px == 1
        assert [colour.s0 for colour in state.probe.colours] == pytest.approx(truth.s0[9, 14], abs=1e-5)


def test_a_failing_gpu_gives_way_with_a_message(proven, monkeypatch, caplog):
    def fail(*_):
        raise GpuError("The GPU ran out of memory.")

    monkeypatch.setattr(adapter, "_search", lambda: adapter.Gpu("Test card", "1", False, 2**33))
    monkeypatch.setattr(on_gpu, "run_on_gpu", fail)
    # Neither end of the region lies on a square's edge.
    view = replace(OVERVIEW, tiles=(TileRequest(S0, 20, 12),), region=Region(6, 2, 80, 48), method="neural")
    with caplog.at_level(logging.WARNING), LiveSession() as session:
        stream(session, view)
        tile = wait(session).tiles[0]
    assert (tile.method, choice.latest_device()) == ("neural", "cpu")
    assert_shows(tile, squares(demosaic(random_frame(0)).s0[2:50, 6:86], 4).mean((1, 3)) / 2)
    assert caplog.messages == ["The GPU ran out of memory. The CPU has taken over, and nothing is lost."]


@pytest.mark.parametrize(("width", "seconds", "chosen"), [(40, 0.03, "admm"), (40, 0.2, QUICK), (20, 0.03, QUICK)])
def test_auto_takes_a_halved_view_if_it_keeps_up(proven, width, seconds, chosen):
    inputs, auto = Inputs(random_frame(), view=View((TileRequest(S0, width, 99),))), AutoMethod(lambda: 0.0)
    auto.choose(demand := inputs.demand(24))
    while trial := auto.next_trial():
        auto.note_trial(trial, demand.work, seconds)
    assert auto.choose(demand) == chosen
    assert [each.recipe.shrink for each in inputs.planned(chosen).solved.values()] == [2] * (chosen != QUICK)
