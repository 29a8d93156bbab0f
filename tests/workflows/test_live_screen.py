"""Work follows the screen: shared pieces, refinement, comparisons and the probe."""

import functools
import itertools
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from polarlab.app.workflows.live import auto, demosaic_workers, inputs, preview_worker, solved
from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.solved import Solved, SolveSettings
from polarlab.app.workflows.live.view import AUTO, QUICK, LoupeRequest, TileRequest, View
from polarlab.processing import Region, demosaic
from polarlab.processing.figures.views import Side
from polarlab.processing.files.inputs import Input
from polarlab.processing.images.validity import Invalid
from support.live import DOLP, LINEAR, PATIENCE_S, S0, assert_shows, random_frame, show_still, stream, wait
from support.playlists import playlist_of

ZOOMED = View((TileRequest(S0, 24, 16),), Region(11, 5, 24, 16), LINEAR)


@pytest.fixture
def any_speed_will_do(monkeypatch):
    monkeypatch.setattr(auto.Demand, "budget_s", 1e4)


def glinting_frame(layout="imx250myr"):
    frame = random_frame(3, layout)
    pixels = frame.pixels.copy()
    pixels[20:26, 40:46], pixels[45:, :30], pixels[50, 12] = 255, 0, 250
    return replace(frame, pixels=pixels, gain_db=18.0)


@pytest.mark.parametrize("layout", ["imx250myr", "imx250mzr"])
@pytest.mark.parametrize("method", ["wiener", "admm", "neural"])
def test_pieces_in_any_order_add_up_to_the_export(method, layout):
    frame, rng = glinting_frame(layout), np.random.default_rng(0)
    store = Solved(frame, SolveSettings(method, None, "auto", "cpu", Calibrator("none")))
    regions = [Region(*rng.integers(0, 60, 2).tolist(), 30, 21).intersection(frame.bounds) for _ in range(4)]
    for index, region in enumerate((*regions, frame.bounds)):
        store.solve(region, 1, threading.Event(), held=index > 1)
        assert store.missing(region) == []
    truth = demosaic(frame, method=method, device="cpu")
    channels, validity = zip(*(store.pixel(x, y) for y, x in np.ndindex(64, 96)), strict=True)
    assert np.array_equal(np.reshape(channels, truth.channels.shape), truth.channels)
    assert np.array_equal(np.reshape(validity, truth.validity.shape), truth.validity)


def test_a_region_without_another_leaves_exactly_the_rest():
    rng = np.random.default_rng(0)
    for _ in range(300):
        region, hole = (Region(*rng.integers(0, 9, 2).tolist(), *rng.integers(1, 9, 2).tolist()) for _ in range(2))
        wanted, counts = np.zeros((2, 18, 18), int)
        wanted[region.slices] = 1
        wanted[hole.slices] = 0
        for part in region.without(hole):
            counts[part.slices] += 1
        assert np.array_equal(counts, wanted)
        assert hole.contains(region) == (not wanted.any())


def test_auto_gives_a_zoomed_stream_admm_and_a_pause_never_shows_quick(session, any_speed_will_do):
    camera = stream(session, replace(ZOOMED, probe=(20, 10)))
    wait(session)
    camera.feed.put(frame := random_frame(1))
    state = wait(session, lambda state: state.frame is frame)
    truth = demosaic(frame, method="admm")
    assert (state.tiles[0].method, state.probe.method) == ("admm", "admm")
    assert_shows(state.tiles[0], truth.s0[ZOOMED.region.slices] / 2)
    assert [reading.channels for reading in state.probe.colours] == list(map(tuple, truth.channels[10, 20].T))

    seen = set()
    with session.changed:
        session.pause()
        state = wait(session, lambda state: seen.add(state.tiles[0].method) or state.settled)
    assert seen == {"admm", "neural"}
    assert_shows(state.tiles[0], demosaic(frame).s0[ZOOMED.region.slices] / 2)


def test_auto_does_not_keep_a_stream_waiting_for_a_method(session, any_speed_will_do, monkeypatch):
    camera, entered, release = stream(session, ZOOMED), threading.Event(), threading.Event()
    assert wait(session).tiles[0].method == "admm"

    def stuck(frame, **how):
        entered.set()
        release.wait(PATIENCE_S)
        return demosaic(frame, **how)

    monkeypatch.setattr(solved, "demosaic", stuck)
    camera.feed.put(random_frame(1))
    assert entered.wait(PATIENCE_S)
    with monkeypatch.context() as patch:
        patch.setattr(auto.AutoMethod, "patience_s", 0.0)
        camera.feed.put(random_frame(2))
        assert wait(session, lambda state: state.frame.frame_id == 2).tiles[0].method == QUICK
    release.set()
    assert wait(session, lambda state: state.tiles[0].method == "admm").tiles[0].frame_id == 2


def test_a_pan_solves_only_what_is_new(session, watched):
    view = replace(ZOOMED, method="wiener")
    stream(session, view)
    wait(session)
    for x in (16, 11, 13):
        session.set_view(replace(view, region=Region(x, 5, 24, 16)))
        state = wait(session, lambda state, x=x: state.settled and state.tiles[0].region.x == x)
        assert_shows(state.tiles[0], demosaic(state.frame, method="wiener").s0[5:21, x : x + 24] / 2)
    assert watched.calls == [("wiener", view.region), ("wiener", Region(35, 5, 5, 16))]


@pytest.mark.parametrize("region", [Region(70, 40, 24, 16), None])
def test_a_held_frame_is_refined_from_the_view_outwards(session, watched, monkeypatch, region):
    monkeypatch.setattr(demosaic_workers, "_piece_width", lambda: 32)
    monkeypatch.setattr(demosaic_workers, "_PIECE_HEIGHT", 32)
    frame, view = random_frame(), replace(ZOOMED, region=region, method="wiener")
    session.set_view(view)
    show_still(session, frame)
    state = wait(session)
    assert (state.tiles[0].method, state.progress) == ("wiener", None)
    pieces = [piece for _, piece in watched.calls]
    assert sum(piece.area for piece in pieces) < 1.1 * frame.bounds.area
    assert region is None or (pieces[0], pieces[-1][:2]) == (region, (0, 0))

    session.set_view(replace(view, region=None, tiles=(TileRequest(S0, 96, 64),)))
    assert_shows(wait(session).tiles[0], demosaic(frame, method="wiener").s0 / 2)
    assert len(watched.calls) == len(pieces)


@pytest.mark.parametrize(("first", "second"), [("wiener", "bilinear"), (QUICK, "wiener"), ("wiener", QUICK)])
def test_every_side_of_a_comparison_comes_from_one_frame(session, first, second):
    tiles = tuple(TileRequest(S0, 24, 16, side) for side in Side)
    view = replace(ZOOMED, tiles=tiles, method=first, compare=second, probe=(20, 10), probe_side=Side.SECOND)
    camera = stream(session, view)
    wait(session)
    camera.feed.put(frame := random_frame(1))
    state = wait(session, lambda state: state.frame is frame)
    assert [(tile.side, tile.method, tile.subtracted, tile.frame_id) for tile in state.tiles] == [
        (Side.FIRST, first, None, 1),
        (Side.SECOND, second, None, 1),
        (Side.DIFFERENCE, first, second, 1),
    ]
    assert state.probe.method == second
    assert state.tiles[2].pixels.shape == (16, 24, 4)
    assert state.tiles[2].pixels.std(axis=(0, 1)).any()
    for tile in state.tiles[:2]:
        if tile.method != QUICK:
            assert_shows(tile, demosaic(frame, method=tile.method).s0[view.region.slices] / 2)


def test_no_difference_is_shown_while_quick_stands_in(session, watched):
    watched.release.clear()
    stream(session, View(tuple(TileRequest(S0, 24, 16, side) for side in Side), method="wiener", compare="bilinear"))
    state = wait(session, lambda state: state.tiles)
    assert [(tile.side, tile.method) for tile in state.tiles] == [(Side.FIRST, QUICK), (Side.SECOND, QUICK)]
    watched.release.set()
    assert len(wait(session).tiles) == 3


@pytest.mark.parametrize("pixel", [(0, 0), (95, 63), (42, 22), (67, 9)])
def test_the_probe_reads_the_quick_picture_under_it_and_demosaics_nothing(session, watched, pixel):
    session.set_view(View((TileRequest(S0, 24, 16),), display=LINEAR, method=QUICK, probe=pixel))
    show_still(session, glinting_frame())
    state = wait(session)
    assert (state.probe.method, watched.calls) == (QUICK, [])
    shown = state.tiles[0].pixels[pixel[1] // 4, pixel[0] // 4, :3]
    assert [255 * reading.s0 / 2 for reading in state.probe.colours] == pytest.approx(shown, abs=0.55)
    assert bool(state.probe.validity & Invalid.CLIPPED) == (pixel == (42, 22))


def test_a_probe_in_the_loupe_reads_the_loupe(session):
    view = replace(ZOOMED, method=QUICK, loupe=LoupeRequest(DOLP, (50, 30), 16), probe=(52, 31), probe_in_loupe=True)
    stream(session, view)
    state = wait(session)
    assert (state.tiles[0].method, state.loupe.method, state.probe.method) == (QUICK, "admm", "admm")
    assert state.probe.total.s0 == pytest.approx(demosaic(state.frame, method="admm").s0[31, 52].sum())
    session.set_view(replace(view, probe=(20, 10)))
    assert wait(session).probe.method == QUICK


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_asked_each_tile_is_what_its_caption_says(session, any_speed_will_do, seed):
    rng, camera, frames = np.random.default_rng(seed), stream(session, ZOOMED), itertools.count(1)
    truth = functools.cache(lambda frame_id, method: demosaic(random_frame(frame_id), method=method).s0 / 2)

    def pick(*options):
        return options[rng.integers(len(options))]

    def change_view():
        tiles = tuple(TileRequest(S0, 24, 16, side) for side in (Side.FIRST, Side.SECOND))
        region = Region(*rng.integers(-8, 56, 2).tolist(), 24, 16)
        method, loupe = pick(AUTO, QUICK, "wiener"), pick(None, LoupeRequest(S0, side=16))
        session.set_view(View(tiles, region, LINEAR, method, loupe, probe=(30, 30), compare=pick(None, "bilinear")))

    def is_truthful_and_settled(state):
        for tile in filter(None, (*state.tiles, state.loupe)):
            assert tile is state.loupe or tile.frame_id == state.frame.frame_id
            if tile.method != QUICK:
                assert_shows(tile, truth(tile.frame_id, tile.method)[tile.region.slices])
        return state.settled

    for _ in range(40):
        pick(change_view, change_view, session.toggle_pause, lambda: camera.feed.put(random_frame(next(frames))))()
        if rng.random() < 0.3:
            wait(session, is_truthful_and_settled)
        is_truthful_and_settled(session.take_state())
    session.pause()
    session.set_view(ZOOMED)
    state = wait(session, is_truthful_and_settled)
    assert (state.tiles[0].method, state.tiles[0].region, state.progress) == ("neural", ZOOMED.region, None)


def test_a_jump_across_a_stream_does_not_flash_quick(session, monkeypatch):
    monkeypatch.setattr(inputs.Picture, "is_recent", True)
    view, far, seen = replace(ZOOMED, method="wiener"), Region(70, 40, 24, 16), set()
    stream(session, view)
    wait(session)
    session.set_view(replace(view, region=far))
    wait(session, lambda state: seen.add(state.tiles[0].method) or state.tiles[0].region == far)
    assert seen == {"wiener"}


@pytest.mark.parametrize("steady", [False, True])
def test_pausing_and_stepping_playback_never_flash_quick(session, monkeypatch, steady):
    monkeypatch.setattr(preview_worker, "_STEP_PATIENCE_S", PATIENCE_S)
    painted, render = [], preview_worker.TileRenderer.render

    def noted(*arguments, **how):
        tiles = render(*arguments, **how)
        painted.extend((tile.frame_id, tile.method) for tile in tiles)
        return tiles

    monkeypatch.setattr(preview_worker.TileRenderer, "render", noted)
    session.set_view(replace(ZOOMED, method="wiener", steady=steady))
    session.play(playlist_of(Input(Path("series"), "frame", 500, random_frame, "series")))
    wait(session)
    painted.clear()
    session.change_playback(speed=100)
    session.resume()
    wait(session, lambda state: state.shown.position > 3)
    with session.changed:
        held = session.state.frame
        session.pause()
    assert wait(session).frame is held
    for position in (held.frame_id + 1, held.frame_id + 2):
        session.step(1)
        state = wait(session)
        assert state.tiles[0].frame_id == position
        assert_shows(state.tiles[0], demosaic(state.frame, method="wiener").s0[5:21, 11:35] / 2)
    assert {method for _, method in painted} == {"wiener"}
