"""Driving a live session as a window does."""

import queue
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.live.view import LoupeRequest, TileRequest, View
from polarlab.drivers.camera import CameraInfo, CameraLimits, CameraSettings, FrameCounters, Range
from polarlab.drivers.errors import DeviceError
from polarlab.processing import CancelledError, RawFrame, Region, demosaic
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.display import DisplaySettings
from polarlab.processing.files.inputs import Input
from polarlab.processing.products import ProductChoice
from support.playlists import playlist_of

# The first use compiles the demosaicers.
PATIENCE_S = 200
S0, DOLP, AOP, RAW = (ProductChoice(name) for name in ("s0", "dolp", "aop", "raw"))
LINEAR = DisplaySettings(gamma=1.0, mark_invalid=False)
OVERVIEW = View((TileRequest(S0, 24, 16), TileRequest(AOP, 24, 16)), display=LINEAR)
WITH_LOUPE = replace(OVERVIEW, loupe=LoupeRequest(ProductChoice("i45"), (50, 30), 32))


def random_frame(seed=0, layout="imx250myr"):
    pixels = np.random.default_rng(seed).integers(40, 200, (64, 96), np.uint8)
    return replace(RawFrame.from_array(pixels, layout), frame_id=seed)


class HandFedCamera:
    """Delivers the frames and faults put in `feed` or, given a radiance, exposes a flat scene one frame late."""

    info = CameraInfo("fed", "Test camera", IMX250MYR, 96, 64)

    def __init__(self, radiance=None, exposure_s=0.01):
        self.feed, self.threads, self.closed = queue.Queue(), set(), threading.Event()
        self.source = Source("fed", "Test camera", lambda: self)
        self._radiance, self._in_flight_s = radiance, exposure_s
        self._settings = CameraSettings(exposure_s, 0.0, 24.0, "Mono8", Region(0, 0, 96, 64))

    def settings(self):
        return self._settings

    def limits(self):
        return CameraLimits(Range(1e-5, 10), Range(0, 24), Range(1, 99), ("Mono8",), *[Range(0, 96)] * 4)

    def apply(self, settings):
        self.threads.add(threading.current_thread())
        if settings.pixel_format != "Mono8":
            raise DeviceError("Test camera has only Mono8.")
        self._settings = settings

    def start(self):
        self.threads.add(threading.current_thread())

    def next_frame(self, timeout_s):
        if self._radiance is not None:
            time.sleep(0.002)
            exposure_s, self._in_flight_s = self._in_flight_s, self._settings.exposure_s
            pixels = np.full((64, 96), min(int(255 * self._radiance * exposure_s), 255), np.uint8)
            return RawFrame(pixels, IMX250MYR, 255, exposure_s=exposure_s)
        try:
            item = self.feed.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item.set() if isinstance(item, threading.Event) else item

    def is_drained(self):
        """Waits until all that was fed has been passed on."""
        self.feed.put(reached := threading.Event())
        return reached.wait(PATIENCE_S)

    def counters(self):
        return FrameCounters()

    def close(self):
        self.threads.add(threading.current_thread())
        self.closed.set()


class WatchedDemosaic:
    """Records the slow workers' calls, and holds regions as wide as the frame back until `release` is set."""

    def __init__(self):
        self.calls, self.release, self.cancelled = [], threading.Event(), queue.Queue()
        self.holding = threading.Event()
        self.release.set()

    def __call__(self, frame, *, method, region=None, progress=None, cancel=None, **how):
        self.calls.append((method, region))
        while region.width == frame.width and not self.release.wait(0.005):
            self.holding.set()
            if cancel.is_set():
                self.cancelled.put(method)
                raise CancelledError
        return demosaic(frame, method=method, region=region, progress=progress, cancel=cancel, **how)


def wait(session, condition=lambda state: state.settled, errors=0):
    state = session.wait_until(lambda state: len(state.errors) > errors or condition(state), PATIENCE_S)
    assert len(state.errors) == errors, state.errors
    return state


def show_still(session, frame):
    session.play(playlist_of(Input(Path("still"), "frame", 1, lambda _: frame, "still")))


def stream(session, view=OVERVIEW):
    camera = HandFedCamera()
    session.set_view(view)
    session.open(camera.source)
    camera.feed.put(random_frame(0))
    return camera


def assert_shows(tile, linear_rgb):
    assert np.abs(tile.pixels[..., :3] - 255 * np.clip(linear_rgb, 0, 1)).max() < 0.55
