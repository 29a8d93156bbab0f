"""A GenICam camera. It has run against simulator producers only; docs/hardware.md lists what is left to confirm."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event
from typing import Literal

from polarlab.drivers.camera import (
    MAX_TRIGGER_WAIT_S,
    CameraInfo,
    CameraLimits,
    CameraSettings,
    Feature,
    FeatureValue,
    FrameCounters,
    no_pulse_error,
)
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.genicam.controls import Controls
from polarlab.drivers.genicam.features import FeatureTree
from polarlab.drivers.genicam.lines import select_frame_trigger
from polarlab.drivers.genicam.models import CameraModel
from polarlab.drivers.genicam.nodes import FAULTS, Nodes, cause_of
from polarlab.drivers.genicam.packets import STANDARD_BYTES, fit_packets
from polarlab.drivers.genicam.producers import Connection
from polarlab.drivers.genicam.stream import Arrival, Stream
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled

POLL_S = 0.05
PROBE_EVERY_S = 0.5
TRANSFER_S = 0.2
"""Allowed for a frame to be read out and to arrive. A full 16-bit frame takes half of it over GigE."""
PATIENCE_S = 4.0
"""How long past its due time a whole frame is waited for."""
_TRIGGER_ATTEMPTS = 3
_Mode = Literal["free", "pulsed", "triggered"]
"""Free-running, started by pulses on a line, or started by software."""


class GenICamCamera:
    def __init__(self, connection: Connection, info: CameraInfo, model: CameraModel) -> None:
        self._connection, self._info = connection, info
        self._nodes = Nodes(connection.acquirer.remote_device.node_map)
        self._mode: _Mode | None = None
        self._running = self._closed = self._skip_one = False
        self._lost = ""
        self._clear_at_s = self._probed_s = self._waited_s = 0.0
        self._damaged_before = 0
        try:
            with self._talking("be set up"):
                if not all(map(self._nodes.readable, ("Width", "Height", "PixelFormat"))):
                    raise DeviceError(f"{info.name} does not describe an image. Update its producer and firmware.")
                # A program that crashed may have left it running, with its settings locked.
                with suppress(*FAULTS):
                    if self._nodes.writable("AcquisitionStop"):
                        self._nodes.execute("AcquisitionStop")
                    self._nodes.write("TLParamsLocked", 0)
                self._stream = Stream(connection.acquirer, self._nodes, info.name)
                packet_bytes = 0 if self._stream.negotiates_packets else fit_packets(self._nodes)
                self._controls = Controls(self._nodes, info.name, model, info.layout)
                if packet_bytes > STANDARD_BYTES and not self._stream.delivers(self.settings(), PATIENCE_S / 2):
                    # A switch on the way takes no jumbo frames.
                    fit_packets(self._nodes, STANDARD_BYTES)
                    self._controls.write(self.settings())
                if packet_bytes > STANDARD_BYTES:
                    self._expect_stragglers()
                self._features = FeatureTree(self._nodes, self._controls, info.name)
        except BaseException:
            connection.close()
            raise
        whole = self.settings().region
        self._info = replace(info, sensor_width=whole.width, sensor_height=whole.height)

    @property
    def info(self) -> CameraInfo:
        state = dict(self._controls.linear.values)
        if self.settings().trigger:
            state = {name: value for name, value in state.items() if not name.startswith("TriggerMode")}
        return replace(self._info, state=state)

    def settings(self) -> CameraSettings:
        return self._controls.settings

    def limits(self) -> CameraLimits:
        return self._controls.limits

    def counters(self) -> FrameCounters:
        return self._stream.counters

    def apply(self, settings: CameraSettings) -> CameraSettings:
        with self._talking("take these settings"):
            self.limits().require_settable(self._info.name, settings)
            if settings != (before := self.settings()):
                # Frames do not say what they were taken with, so none may straddle a change.
                self._halt()
                with self._or_back_to(before):
                    self._controls.write(settings)
        return self.settings()

    def start(self) -> None:
        with self._talking("start"):
            self._run()
            while self._mode == "pulsed" and self._skip_one:
                self._poll(POLL_S)
            self._running = True

    def next_frame(self, timeout_s: float) -> RawFrame | None:
        with self._talking("send a frame"):
            if not self._running:
                raise DeviceError(f"{self._info.name} is not streaming. Start it first.")
            deadline_s = time.monotonic() + timeout_s
            self._run()
            while True:
                arrival = self._poll(min(deadline_s - time.monotonic(), POLL_S))
                if arrival is not None:
                    return self._frame(arrival)
                if time.monotonic() >= deadline_s:
                    return None

    def capture(self, cancel: Event | None = None) -> RawFrame:
        """Stays armed afterwards, so a burst is quick. `next_frame` goes back to free-running."""
        with self._talking("capture a frame"):
            raise_if_cancelled(cancel)
            try:
                if self._mode == "triggered" or (not self.settings().trigger and self._arm()):
                    return self._frame(self._triggered(cancel))
                return self._frame(self._restarted(cancel))
            except (CancelledError, DeviceError, *FAULTS):
                # The frame may yet come, and must not pass for the answer to the next trigger.
                self._expect_stragglers()
                with suppress(*FAULTS):
                    self._halt()
                raise

    def stop(self) -> None:
        self._running = False
        if not self._closed and not self._lost:
            with self._talking("stop"):
                self._halt()

    def close(self) -> None:
        if not self._closed:
            with suppress(DeviceError):
                self.stop()
                with self._talking("release its lines"):
                    self._controls.lines.use(None, None)
            self._closed = True
            self._connection.close()

    def features(self) -> tuple[Feature, ...]:
        with self._talking("list its features"):
            return self._features.listed()

    def set_feature(self, name: str, value: FeatureValue | None = None) -> Feature:
        with self._talking(f"set {name}"):
            before, typed = self._features.checked(name, value)
            self._halt()
            with self._or_back_to(self.settings()):
                self._features.write(before, typed)
            return self._features.described(name)

    def _run(self, *, is_continuous: bool = True) -> None:
        trigger = self.settings().trigger
        if self._mode == ("pulsed" if trigger else "free"):
            return
        self._halt()
        if trigger:
            self._controls.lines.aim_trigger(trigger)
            self._nodes.write("TriggerMode", "On")
            if self._nodes.read("TriggerMode") != "On":
                raise DeviceError(f"{self._info.name} cannot wait for pulses on {trigger}. Turn the trigger off.")
            self._clear_at_s, self._skip_one = max(self._clear_at_s, time.monotonic() + TRANSFER_S), True
        self._begin("pulsed" if trigger else "free", is_continuous=is_continuous)

    def _begin(self, mode: _Mode, *, is_continuous: bool = False) -> None:
        self._mode = mode
        self._reset_patience()
        try:
            self._stream.start(is_continuous=is_continuous)
        except FAULTS:
            self._halt()
            raise

    def _halt(self) -> None:
        mode, self._mode = self._mode, None
        if mode is not None:
            self._stream.stop()
        if mode in ("free", "pulsed"):
            self._expect_stragglers()
        if mode in ("pulsed", "triggered"):
            self._nodes.write("TriggerMode", "Off")
        self._controls.restore_rate()

    def _expect_stragglers(self) -> None:
        """A camera finishes the exposure that it has begun, and may send it into the next stream."""
        self._clear_at_s = max(self._clear_at_s, time.monotonic() + (self.settings().exposure_s or 0) + TRANSFER_S)
        self._skip_one = True

    def _arm(self) -> bool:
        """Start a stream that waits for software triggers, if the camera has them."""
        self._halt()
        nodes = self._nodes
        if nodes.find("TriggerSoftware") is None or not select_frame_trigger(nodes):
            return False
        nodes.write("TriggerSource", "Software")
        if nodes.read("TriggerSource") != "Software":
            return False
        # First, since triggering may lock the rate.
        self._controls.lift_rate()
        nodes.write("TriggerMode", "On")
        if nodes.read("TriggerMode") != "On":
            self._controls.restore_rate()
            return False
        self._clear_at_s = max(self._clear_at_s, time.monotonic() + TRANSFER_S)
        self._begin("triggered")
        return True

    def _triggered(self, cancel: Event | None) -> Arrival:
        exposure_s = self.settings().exposure_s or 0
        for attempts_left in reversed(range(_TRIGGER_ATTEMPTS)):
            self._wait_for_silence(cancel)
            self._wait_until(self._is_armed, cancel, "never became ready for a trigger")
            self._reset_patience()
            triggered_s, began_s = time.time(), time.monotonic()
            self._nodes.execute("TriggerSoftware")
            arrival = None
            while arrival is None and self.counters().incomplete == self._damaged_before:
                raise_if_cancelled(cancel)
                arrival = self._poll(POLL_S)
                if arrival is None and attempts_left and self._waited_s > PATIENCE_S / 2 + 1.5 * exposure_s:
                    # A busy camera ignores a trigger, and a network can lose a whole frame. The restart flushes both.
                    self._stream.stop()
                    self._begin("triggered")
                    break
            # A frame that came sooner than it could be exposed is an old one. The clock is coarse on Windows.
            if arrival is not None and time.monotonic() - began_s >= exposure_s - 0.02:
                return replace(arrival, time_s=triggered_s)
            self._expect_stragglers()
        raise self._damaged()

    def _is_armed(self) -> bool:
        is_armed = not self._nodes.readable("TriggerArmed") or self._nodes.read_afresh("TriggerArmed")
        return bool(is_armed) and self._nodes.writable("TriggerSoftware")

    def _wait_for_silence(self, cancel: Event | None) -> None:
        def silent() -> bool:
            was_due = time.monotonic() >= self._clear_at_s
            if self._stream.discard(0 if was_due else POLL_S):
                self._clear_at_s = max(self._clear_at_s, time.monotonic() + TRANSFER_S)
                return False
            return was_due

        self._wait_until(silent, cancel, "keeps sending frames without a trigger, so none is provably fresh")
        self._skip_one = False

    def _wait_until(self, condition: Callable[[], bool], cancel: Event | None, failure: str) -> None:
        deadline_s = max(time.monotonic(), self._clear_at_s) + PATIENCE_S
        while not condition():
            raise_if_cancelled(cancel)
            self._probe()
            if time.monotonic() > deadline_s:
                raise DeviceError(f"{self._info.name} {failure}. Unplug it, and connect again.")
            time.sleep(0.001)

    def _restarted(self, cancel: Event | None) -> Arrival:
        """Without a software trigger, a fresh frame is one from a stream that began after the call."""
        self._halt()
        self._expect_stragglers()
        self._run(is_continuous=self._running)
        trigger, deadline_s = self.settings().trigger, self._clear_at_s + MAX_TRIGGER_WAIT_S
        while (arrival := self._poll(POLL_S)) is None:
            raise_if_cancelled(cancel)
            if trigger and time.monotonic() > deadline_s:
                is_damaged = self.counters().incomplete > self._damaged_before
                raise self._damaged() if is_damaged else no_pulse_error(self._info.name, trigger)
        if not self._running:
            self._halt()
        return arrival

    def _poll(self, timeout_s: float) -> Arrival | None:
        began_s, settings = time.monotonic(), self.settings()
        if self._mode == "pulsed" and self._skip_one:
            self._flush(timeout_s)
        elif self._skip_one or began_s < self._clear_at_s:
            if self._stream.discard(timeout_s):
                self._skip_one = False
                self._reset_patience()
        elif (arrival := self._stream.take(timeout_s, settings.region)) is not None:
            self._reset_patience()
            return arrival
        # Only time spent waiting counts: a caller that was busy elsewhere has not been let down.
        self._waited_s += time.monotonic() - began_s
        self._probe()
        period_s = 1 / settings.frame_rate_hz if settings.frame_rate_hz and self._mode == "free" else 0
        # Pulses may pause for as long as they like.
        if self._mode != "pulsed" and self._waited_s > PATIENCE_S + 1.5 * max(period_s, settings.exposure_s or 0):
            if self.counters().incomplete > self._damaged_before:
                self._reset_patience()
                raise self._damaged()
            raise self._lose("sends no frames. Check its cable and, for GigE, the firewall and the packet size.")
        return None

    def _flush(self, timeout_s: float) -> None:
        """The first frame may be that of the only pulse, so stragglers are told by their time alone."""
        if (left_s := self._clear_at_s - time.monotonic()) > 0:
            self._stream.discard(min(timeout_s, left_s))
            return
        self._stream.discard_waiting()
        self._skip_one = False

    def _reset_patience(self) -> None:
        self._waited_s, self._damaged_before = 0.0, self.counters().incomplete
        self._probed_s = time.monotonic()

    def _probe(self) -> None:
        if time.monotonic() - self._probed_s > PROBE_EVERY_S:
            self._require_answer()
            self._probed_s = time.monotonic()

    def _require_answer(self) -> None:
        if not self._nodes.answers():
            raise self._lose("stopped answering. Check its cable and power.")

    def _lose(self, reason: str) -> DeviceLostError:
        self._lost = f"{self._info.name} {reason}"
        return DeviceLostError(self._lost)

    def _damaged(self) -> DeviceError:
        return DeviceError(
            f"{self._info.name} sends no usable frames ({self.counters().incomplete} incomplete so far). "
            "Lower the frame rate, and check the cable and, for GigE, jumbo frames."
        )

    def _frame(self, arrival: Arrival) -> RawFrame:
        settings, linear, form = self.settings(), self._controls.linear, arrival.pixel_format
        white_level = form.white_level(linear.converter_bits)
        return RawFrame(
            arrival.pixels,
            self._info.layout.cropped(settings.region.x, settings.region.y),
            white_level,
            linear.black_fraction * white_level,
            settings.exposure_s,
            settings.gain_db,
            arrival.time_s,
            arrival.frame_id,
            form.name,
            (settings.region.x, settings.region.y),
            self._info.name,
            self._info.simulated,
            self._info.serial_number,
        )

    @contextmanager
    def _or_back_to(self, settings: CameraSettings) -> Iterator[None]:
        """After a change that failed half way, what frames say of themselves must still be true."""
        try:
            yield
        except (DeviceError, *FAULTS):
            try:
                self._controls.write(settings)
                self._controls.restore_linear()
            except (DeviceError, *FAULTS) as error:
                self._require_answer()
                raise self._lose("is in an unknown state after a refused change. Connect again.") from error
            raise

    @contextmanager
    def _talking(self, task: str) -> Iterator[None]:
        if self._closed:
            raise DeviceError(f"{self._info.name} is closed. Open it again.")
        if self._lost:
            raise DeviceLostError(self._lost)
        try:
            yield
        except FAULTS as error:
            self._require_answer()
            raise DeviceError(
                f"{self._info.name} could not {task}: {cause_of(error)}. Try again, or reconnect it."
            ) from error
