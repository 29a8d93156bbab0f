"""The live session, driven as a window drives it."""

import gc
import threading
import time
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from polarlab.app.workflows.live import calibrator, solved
from polarlab.app.workflows.live.rates import RateCounter, RateMeter
from polarlab.app.workflows.live.session import LiveSession
from polarlab.app.workflows.live.sources import Source, available_sources
from polarlab.app.workflows.live.state import Phase
from polarlab.app.workflows.live.view import QUICK, LoupeRequest, TileRequest, View
from polarlab.app.workflows.runtime.state_store import join_all
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.processing import InputError, Region, demosaic
from polarlab.processing.figures.views import channel_choices
from polarlab.processing.images.image import PolarImage
from support.live import (
    AOP,
    DOLP,
    OVERVIEW,
    PATIENCE_S,
    RAW,
    S0,
    WITH_LOUPE,
    HandFedCamera,
    assert_shows,
    random_frame,
    show_still,
    stream,
    wait,
)


@pytest.mark.parametrize(("source", "channels"), list(zip(available_sources(160, 128)[:2], (12, 4), strict=True)))
def test_a_simulated_camera_fills_every_view(session, source, channels):
    session.open(source)
    layout = wait(session, lambda state: state.camera).camera.info.layout
    products = (*channel_choices(layout), S0, DOLP, AOP)
    session.set_view(View(tuple(TileRequest(p, 40, 40) for p in products), loupe=LoupeRequest(AOP, side=32)))
    session.change_camera(exposure_s=0.002)
    state = wait(session, lambda state: state.settled and state.frame.exposure_s == 0.002 and state.rates.display_hz)
    assert state.phase is Phase.STREAMING
    assert state.camera.settings.exposure_s == 0.002
    assert len(state.tiles) == channels + 3
    assert {(t.pixels.shape, t.method, t.frame_id) for t in state.tiles} == {((32, 40, 4), QUICK, state.frame.frame_id)}
    assert (state.loupe.method, state.loupe.region) == ("admm", Region(64, 48, 32, 32))
    assert state.rates.camera_hz > 0


def test_a_still_settles_to_the_default_method_and_is_never_demosaiced_again(session, watched):
    frame = random_frame()
    truth = demosaic(frame)
    session.set_view(WITH_LOUPE)
    show_still(session, frame)
    state = wait(session)
    assert (state.phase, state.progress, [tile.method for tile in state.tiles]) == (Phase.STILL, None, ["neural"] * 2)
    assert_shows(state.loupe, truth.channels[14:46, 34:66, 1])
    assert_shows(state.tiles[0], truth.s0.reshape(16, 4, 24, 4, 3).mean(axis=(1, 3)) / 2)

    calls = len(watched.calls)
    moved = replace(WITH_LOUPE.loupe, centre=(999, -5))
    session.set_view(replace(WITH_LOUPE, region=Region(81, -4, 20, 14), loupe=moved, probe=(7, 9)))
    state = wait(session)
    assert state.tiles[0].region == Region(81, 0, 15, 10)
    assert_shows(state.tiles[0], truth.s0[:10, 81:] / 2)
    assert_shows(state.loupe, truth.channels[:32, 64:, 1])
    assert state.probe.method == "neural"
    assert [reading.dolp for reading in state.probe.colours] == pytest.approx(truth.dolp[9, 7], abs=1e-6)
    assert len(watched.calls) == calls


def test_a_stream_is_solved_only_where_it_shows_and_leaves_no_ghosts(session, watched):
    view = replace(WITH_LOUPE, method="wiener", region=Region(11, 5, 24, 16), probe=(34, 20))
    camera = stream(session, replace(view, tiles=(*view.tiles, TileRequest(RAW, 24, 16))))
    wait(session)
    camera.feed.put(frame := random_frame(1))
    state = wait(session, lambda state: state.frame is frame and state.loupe.frame_id == 1)
    wiener = demosaic(frame, method="wiener")
    assert [tile.method for tile in state.tiles] == ["wiener", "wiener", "raw"]
    assert_shows(state.tiles[0], wiener.s0[5:21, 11:35] / 2)
    assert_shows(state.tiles[2], frame.pixels[5:21, 11:35, None] / 255)
    assert_shows(state.loupe, wiener.channels[14:46, 34:66, 1])
    assert (state.probe.method, state.probe.raw_value) == ("wiener", frame.pixels[20, 34])
    assert state.probe.total.s0 == pytest.approx(wiener.s0[20, 34].sum())
    assert set(watched.calls) == {("wiener", view.region), ("wiener", state.loupe.region)}


def test_pausing_holds_the_frame_on_screen_while_the_camera_runs_on(session):
    camera = stream(session)
    shown = wait(session).frame
    session.pause()
    for seed in (1, 2):
        camera.feed.put(random_frame(seed))
    assert camera.is_drained()
    state = wait(session)
    assert (state.phase, state.frame, state.tiles[0].method) == (Phase.PAUSED, shown, "neural")
    session.resume()
    camera.feed.put(random_frame(5))
    state = wait(session, lambda state: state.frame.frame_id == 5 and state.rates.lost_frames == 2)
    assert (state.phase, state.tiles[0].method) == (Phase.STREAMING, QUICK)


def test_a_chosen_method_neither_starves_the_loupe_nor_outlives_the_choice(session, watched):
    watched.release.clear()
    camera = stream(session, replace(WITH_LOUPE, method="admm"))
    assert watched.holding.wait(PATIENCE_S)
    camera.feed.put(random_frame(1))
    state = wait(session, lambda state: state.frame.frame_id == 1 and state.loupe and state.loupe.frame_id == 1)
    assert (state.settled, state.tiles[0].method) == (False, QUICK)
    assert watched.cancelled.empty()

    session.set_view(replace(WITH_LOUPE, method="bilinear"))
    assert watched.cancelled.get(timeout=PATIENCE_S) == "admm"
    watched.release.set()
    assert [(tile.method, tile.frame_id) for tile in wait(session).tiles] == [("bilinear", 1)] * 2


def test_another_source_or_closing_cancels_slow_work(session, watched):
    watched.release.clear()
    session.set_view(OVERVIEW)
    show_still(session, random_frame(1))
    assert watched.holding.wait(PATIENCE_S)
    show_still(session, random_frame(2))
    assert watched.cancelled.get(timeout=PATIENCE_S) == "neural"
    watched.holding.clear()
    assert watched.holding.wait(PATIENCE_S)
    assert wait(session, lambda state: state.tiles).tiles[0].frame_id == 2
    assert session.close(PATIENCE_S)
    assert watched.cancelled.get_nowait() == "neural"


def test_a_whole_frame_is_let_go_once_no_view_shows_it(session, monkeypatch):
    made = []

    def noted(frame, **how):
        image = demosaic(frame, **how)
        made.append(weakref.ref(image.channels))
        return image

    monkeypatch.setattr(solved, "demosaic", noted)
    session.set_view(replace(OVERVIEW, method="bilinear"))
    show_still(session, random_frame())
    assert wait(session).tiles[0].method == "bilinear"
    session.set_view(View())
    wait(session, lambda state: state.settled and not state.tiles)
    assert session.close(PATIENCE_S)
    assert [each() for each in made] == [None]


def test_a_plain_sensor_shows_intensity_alone(session, watched):
    frame = random_frame(layout="mono")
    session.set_view(replace(WITH_LOUPE, method="admm", probe=(1, 2)))
    show_still(session, frame)
    state = wait(session)
    assert [tile.product for tile in state.tiles] == [S0]
    assert_shows(state.tiles[0], frame.pixels.reshape(16, 4, 24, 4, 1).mean(axis=(1, 3)) / 255)
    assert (state.loupe.method, state.probe.total, watched.calls) == ("raw", None, [])


def test_a_busy_window_is_notified_once_and_then_gets_the_newest_frame():
    notices = []
    with LiveSession(lambda: notices.append(1)) as session:
        camera = stream(session)
        for seed in range(1, 31):
            camera.feed.put(random_frame(seed))
        assert camera.is_drained()
        assert len(notices) == 1
        assert wait(session, lambda state: state.frame and state.frame.frame_id == 30).tiles[0].frame_id == 30
        wait(session, lambda state: state.rates.skipped_frames >= 28)
    assert camera.closed.is_set()


@pytest.mark.parametrize(("radiance", "start_s"), [(4e3, 1.0), (3.0, 1e-5), (100.0, 0.012), (100.0, 0.0085)])
def test_auto_exposure_converges_from_clipped_or_black(session, radiance, start_s):
    camera = HandFedCamera(radiance, start_s)
    session.open(camera.source)
    session.auto_expose()
    state = wait(session, lambda state: not state.auto_exposing)
    assert 0.78 < radiance * state.camera.settings.exposure_s < 0.92


@pytest.mark.parametrize(("radiance", "advice"), [(0.0, "Add light"), (1e9, "close the iris")])
def test_auto_exposure_says_when_no_exposure_will_do(session, radiance, advice):
    session.open(HandFedCamera(radiance).source)
    session.auto_expose()
    state = wait(session, lambda state: not state.auto_exposing, errors=1)
    assert advice in state.errors[0]
    assert state.camera.settings.exposure_s <= 1


def test_a_refused_setting_is_reported_and_a_lost_camera_leaves_its_last_frame(session):
    camera = stream(session)
    frame = wait(session).frame
    with pytest.raises(InputError, match="no setting 'iso'"):
        session.change_camera(iso=100)
    session.change_camera(pixel_format="RGB8")
    assert wait(session, lambda state: state.errors, errors=1).phase is Phase.STREAMING
    camera.feed.put(DeviceLostError("Test camera stopped answering."))
    state = wait(session, lambda state: state.phase is Phase.STILL and state.settled, errors=1)
    assert (state.errors, state.frame, state.camera) == (("Test camera stopped answering.",), frame, None)
    assert camera.closed.is_set()
    assert [thread.name for thread in camera.threads] == ["live: camera"]


def test_a_source_that_will_not_open_does_not_stop_the_next(session):
    def refuse():
        raise DeviceError("It is in use.")

    session.open(Source("busy", "Busy camera", refuse))
    assert wait(session, lambda state: state.phase is Phase.IDLE, errors=1).errors == ("It is in use.",)
    stream(session)
    assert wait(session).tiles


def test_a_fault_in_a_worker_is_logged_and_reported_once_and_the_worker_lives(session, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(calibrator, "quick_planes", lambda *_: 1 / 0)
        camera = stream(session)
        assert "The preview failed" in wait(session, errors=1).errors[0]
        camera.feed.put(random_frame(1))
        assert not wait(session, lambda state: state.frame.frame_id == 1).tiles
    camera.feed.put(random_frame(2))
    assert wait(session, lambda state: state.frame.frame_id == 2).tiles
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]


@pytest.mark.parametrize("seed", range(6))
def test_any_flurry_of_requests_ends_with_what_was_last_asked_for(session, seed):
    rng = np.random.default_rng(seed)
    views = [OVERVIEW, WITH_LOUPE, View(), replace(WITH_LOUPE, method="bicubic", region=Region(500, 0, 9, 9))]
    actions = [
        lambda: session.open(HandFedCamera(50.0).source),
        lambda: show_still(session, random_frame(1)),
        session.pause,
        session.resume,
        *(lambda view=view: session.set_view(view) for view in views),
    ]
    for index in (0, *rng.integers(0, len(actions), 60)):
        actions[index]()
        time.sleep(rng.choice([0, 0.002]))
    session.set_view(WITH_LOUPE)
    session.pause()
    state = wait(session)
    assert [(tile.product, tile.method) for tile in state.tiles] == [(S0, "neural"), (AOP, "neural")]
    assert_shows(state.loupe, demosaic(state.frame).channels[14:46, 34:66, 1])


def test_rates_are_measured_and_fall_to_zero_when_frames_stop(monkeypatch):
    now_s = [0.0]
    monkeypatch.setattr("polarlab.app.workflows.live.rates.time", SimpleNamespace(perf_counter=lambda: now_s[0]))
    meter = RateMeter()
    for index in range(100):
        now_s[0] = index / 25
        meter.tick()
    assert meter.hz() == pytest.approx(25)
    now_s[0] += 2
    assert meter.hz() == 0

    counter = RateCounter()
    for frame_id in (7, 8, 9, 12, 13):
        counter.count_arrival(frame_id, offered=True)
    for serial in (1, 1, 5):
        counter.count_shown(serial)
    assert (counter.now().skipped_frames, counter.now().lost_frames) == (3, 2)


def test_a_whole_image_is_shown_and_probed_as_it_is_stored(session, watched):
    image = PolarImage.from_channels(np.random.default_rng(0).uniform(0.2, 0.8, (64, 96, 4, 3)))
    session.set_view(replace(WITH_LOUPE, method="admm", probe=(7, 9)))
    show_still(session, image)
    state = wait(session)
    assert (state.frame, state.raw, watched.calls) == (image, None, [])
    assert {each.method for each in (*state.tiles, state.loupe, state.probe)} == {"stored"}
    assert_shows(state.loupe, image.channels[14:46, 34:66, 1])
    assert [reading.dolp for reading in state.probe.colours] == pytest.approx(image.dolp[9, 7], abs=1e-6)
    assert state.histogram.counts.sum() == image.channels.size
    assert state.focus is not None


def test_a_replaced_source_ends_its_threads_and_frees_its_frame(session):
    session.set_view(WITH_LOUPE)
    session.open(HandFedCamera(50.0).source)
    wait(session)
    session.pause()
    frame = weakref.ref(wait(session).frame)
    threads = [thread for thread in threading.enumerate() if thread.name.startswith("live")]
    gc.disable()
    try:
        show_still(session, random_frame(1))
        assert wait(session).frame.frame_id == 1
        assert join_all(tuple(threads), PATIENCE_S)
        assert frame() is None
    finally:
        gc.enable()


def test_pausing_on_the_frame_being_demosaiced_does_not_demosaic_it_twice(session, watched):
    watched.release.clear()
    stream(session, replace(OVERVIEW, method="bilinear"))
    assert watched.holding.wait(PATIENCE_S)
    session.pause()
    watched.release.set()
    assert wait(session).tiles[0].method == "bilinear"
    assert watched.calls == [("bilinear", Region(0, 0, 96, 64))]


@pytest.mark.parametrize(("is_demanding", "threads"), [(False, None), (True, 1)])
def test_slow_work_leaves_the_cores_to_a_demanding_recording(session, monkeypatch, is_demanding, threads):
    asked = []

    def noted(frame, **how):
        asked.append(how["threads"])
        return demosaic(frame, **how)

    monkeypatch.setattr(solved, "demosaic", noted)
    show_still(session, random_frame())
    wait(session)
    with session.changing():
        session.state = replace(session.state, recorder=SimpleNamespace(is_demanding=is_demanding))
    session.set_view(replace(WITH_LOUPE, method="bilinear"))
    wait(session)
    assert asked == [threads]
