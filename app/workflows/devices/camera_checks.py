"""The self-test of a camera."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from polarlab.app.workflows.devices.metering import AutoExposure, Meter, NoExposureError
from polarlab.app.workflows.devices.report import Checklist, Verdict, skipped, verdict
from polarlab.drivers.camera import Camera
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled

_STREAMED_FRAMES = 30
_MAX_STREAM_S = 3.0
_FRAME_TIMEOUT_S = 10.0
_MIN_RATE_FRACTION = 0.8
_MAX_EXPOSURE_S = 1.0
_BRIGHT_LEVEL = 0.7
_MIN_SIGNAL = 0.02
_MAX_NONLINEARITY = 0.02
_FRESHNESS_ROUNDS = 3


def camera_checklist(camera: Camera, cancel: Event) -> Checklist:
    checks = _CameraChecks(camera, cancel)
    steps = {"Identity": checks.identity, "State": checks.state}
    steps |= {f"Format {name}": partial(checks.pixel_format, name) for name in camera.limits().pixel_formats}
    steps |= {"Frame rate": checks.stream, "Fresh frames": checks.freshness, "Linearity": checks.linearity}
    return steps | {"Put back": checks.put_back}


class _CameraChecks:
    def __init__(self, camera: Camera, cancel: Event) -> None:
        self._camera, self._cancel = camera, cancel
        self._found = camera.settings()
        # The checks cannot count on pulses, and must not fire a flash at full rate.
        self._before = replace(self._found, trigger=None, strobe=None)

    def identity(self) -> Verdict:
        info = self._camera.info
        serial = f", serial number {info.serial_number}" if info.serial_number else ""
        return verdict(True, f"{info.name}{serial}, {info.sensor_width}×{info.sensor_height}, layout {info.layout}")

    def state(self) -> Verdict:
        before, after = self._found, self._camera.apply(self._found)
        facts = {name: value for name, value in vars(after).items() if value is not None} | {**self._camera.info.state}
        detail = ", ".join(f"{name}={value}" for name, value in facts.items())
        return verdict(after == before, detail if after == before else f"wrote {before}, but read back {detail}")

    def pixel_format(self, name: str) -> Verdict:
        settings = self._camera.apply(replace(self._before, pixel_format=name))
        frame = self._camera.capture(self._cancel)
        lowest, highest = frame.pixels.min(), frame.pixels.max()
        is_right = frame.pixel_format == name and (frame.width, frame.height) == settings.region[2:]
        return verdict(
            is_right and highest <= frame.white_level,
            f"{frame.width}×{frame.height} {frame.pixel_format}, samples {lowest} to {highest}, "
            f"black {frame.black_level:g}, white {frame.white_level:g}",
        )

    def stream(self) -> Verdict:
        camera = self._camera
        settings, counted = camera.apply(self._before), camera.counters()
        arrivals_s: list[float] = []
        camera.start()
        try:
            while len(arrivals_s) < 3 or (
                len(arrivals_s) < _STREAMED_FRAMES and arrivals_s[-1] - arrivals_s[0] < _MAX_STREAM_S
            ):
                if not self._await_frame():
                    return verdict(False, f"frames stopped after {len(arrivals_s)}. Check the cable and the firewall.")
                arrivals_s.append(time.perf_counter())
        finally:
            camera.stop()
        counters, set_hz = camera.counters(), settings.frame_rate_hz
        incomplete, missing = counters.incomplete - counted.incomplete, counters.missing - counted.missing
        rate_hz = (len(arrivals_s) - 1) / (arrivals_s[-1] - arrivals_s[0])
        detail = f"{len(arrivals_s)} frames at {rate_hz:.1f} a second" + (f" (set: {set_hz:.1f})" if set_hz else "")
        detail += f", {incomplete} incomplete, {missing} missing"
        if not incomplete + missing and rate_hz >= _MIN_RATE_FRACTION * (set_hz or 0):
            return verdict(True, detail)
        if camera.info.simulated and not incomplete:
            return skipped(f"{detail}. A simulated camera is only as fast as this computer.")
        return verdict(False, f"{detail}. Check the cable and the port's speed, or lower the frame rate.")

    def freshness(self) -> Verdict:
        """A stale frame shows the brightness of the exposure before its own."""
        if isinstance(exposure_s := self._bright_exposure_s(), str):
            return skipped(exposure_s)
        levels = []
        self._camera.start()
        try:
            for _ in range(_FRESHNESS_ROUNDS):
                for fraction in (1.0, 0.25):
                    # Free-running meanwhile leaves frames of the last exposure waiting.
                    self._await_frame()
                    levels.append(float(_samples(self._expose(fraction * exposure_s)).mean()))
        finally:
            self._camera.stop()
        long, short = levels[0::2], levels[1::2]
        listed = ", ".join(f"{level:.3f}" for level in levels)
        return verdict(min(long) > 1.5 * max(short), f"long and short exposures in turn gave mean levels of {listed}")

    def linearity(self) -> Verdict:
        if isinstance(exposure_s := self._bright_exposure_s(), str):
            return skipped(exposure_s)
        # The first exposure comes again last, to tell a changing scene from a crooked response.
        frames = (self._expose(fraction * exposure_s) for fraction in (1.0, 0.125, 0.25, 0.5, 0.75, 1.0))
        times_s, samples = zip(*((frame.exposure_s, _samples(frame)) for frame in frames), strict=True)
        unclipped = np.maximum(samples[0], samples[-1]) < 0.95
        levels = np.array([plane[unclipped].mean(dtype=np.float64) for plane in samples])
        if (drift := abs(levels[-1] / levels[0] - 1)) > _MAX_NONLINEARITY / 2:
            return skipped(f"the light changed by {drift:.1%} meanwhile. Aim at a still, steadily lit scene.")
        if len(set(times_s)) < 4:
            return skipped("the scene allows too few exposures. Dim the light.")
        slope, offset = np.polyfit(times_s, levels, 1)
        deviation = np.abs(levels - slope * np.array(times_s) - offset).max() / levels.max()
        return verdict(
            bool(deviation <= _MAX_NONLINEARITY and abs(offset) <= 0.5 * levels.max()),
            f"within {deviation:.2%} of a straight line from {min(times_s) * 1e3:.3g} to {max(times_s) * 1e3:.3g} ms, "
            f"which gives {offset:+.4f} of white at no exposure",
        )

    def put_back(self) -> Verdict:
        self._camera.stop()
        after = self._camera.apply(self._found)
        return verdict(after == self._found, "settings as before" if after == self._found else f"now {after}")

    def _bright_exposure_s(self) -> float | str:
        """An exposure that is bright and hardly clips, or why there is none."""
        exposure_s, allowed = self._before.exposure_s, self._camera.limits().exposure_s
        if exposure_s is None or allowed is None:
            return "the camera has no exposure to set"
        # The check of linearity goes down to an eighth.
        allowed = replace(allowed, minimum=min(8 * allowed.minimum, allowed.maximum))
        meter = Meter(_samples, 0.02, _BRIGHT_LEVEL, (0.4, 0.95), _MAX_EXPOSURE_S)
        search = AutoExposure(exposure_s, allowed, meter)
        next_s: float | None = allowed.nearest(exposure_s)
        with suppress(NoExposureError):
            while next_s is not None:
                frame = self._expose(tried_s := next_s)
                next_s = search.next_exposure_s(frame, frame.exposure_s or tried_s)
        if meter.level(frame) > 0.95:
            return "the scene is too bright. Dim the light, or close the aperture."
        if _samples(frame).mean() < _MIN_SIGNAL:
            return "the scene is too dark. Take off the lens cap, or add light."
        return tried_s

    def _expose(self, exposure_s: float) -> RawFrame:
        self._camera.apply(replace(self._before, exposure_s=exposure_s))
        return self._camera.capture(self._cancel)

    def _await_frame(self) -> bool:
        settings = self._camera.settings()
        period_s = max(settings.exposure_s or 0, 1 / (settings.frame_rate_hz or 1))
        deadline_s = time.monotonic() + _FRAME_TIMEOUT_S + 2 * period_s
        while time.monotonic() < deadline_s:
            raise_if_cancelled(self._cancel)
            if self._camera.next_frame(0.1) is not None:
                return True
        return False


def _samples(frame: RawFrame) -> Floats:
    """Some 100,000 pixels, with black at 0 and white at 1. An odd step meets every channel of a mosaic."""
    step = int((frame.pixels.size / 100_000) ** 0.5) | 1
    return replace(frame, pixels=frame.pixels[::step, ::step]).normalized()
