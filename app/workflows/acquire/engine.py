"""The one way in which frames are acquired: move, settle, read back, expose, average."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from threading import Event
from typing import Any, Self

from polarlab.app.workflows.acquire.averaging import Average, MixedFramesError, average
from polarlab.app.workflows.acquire.rig import Rig
from polarlab.app.workflows.devices.metering import AutoExposure, Meter, NoExposureError
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.motors import STAGE_TOLERANCE_DEG, RotatorStatus
from polarlab.processing.core.errors import CancelledError, InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled

DEFAULT_SETTLE_S = 0.2

_STREAM_RESTART_S = 0.2
_POLL_S = 0.02
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    positions: Mapping[str, float] = field(default_factory=dict)
    """By role, a rotator's angle in degrees or a wheel's slot. A motor that is not named is not waited for."""
    exposure_s: float | None = None
    """None keeps the camera's."""
    frames: int = 1
    meter: Meter | None = None
    """Finds the exposure at this position, starting from `exposure_s`."""
    meter_above: float | None = None
    """If given, it does so only where the level of the first frame passes this."""
    prepare: Callable[[RawFrame], RawFrame] = lambda frame: frame
    """Applied to each frame before it is averaged."""


@dataclass(frozen=True, eq=False)
class Shot:
    """What a step gave, and where its motors were read to be."""

    average: Average
    rotators: Mapping[str, RotatorStatus]
    slots: Mapping[str, int]
    settled_s: float


class Engine:
    """Runs steps on a rig. On leaving its `with` block, moves are stopped and the camera's settings are put back.

    Each motor moves on a thread of its own, so that the others, and the camera, can get ready meanwhile. It is read
    on the calling thread only while it has no move in hand.
    `ask_to_turn` gets the angles, by role, that are to be set by hand, and returns once they are.
    """

    def __init__(
        self,
        rig: Rig,
        cancel: Event | None = None,
        settle_s: float | None = None,
        ask_to_turn: Callable[[Mapping[str, float]], None] | None = None,
    ) -> None:
        if rig.by_hand and ask_to_turn is None:
            raise InputError(f"The {rig.by_hand[0]} is turned by hand, but nobody can be asked to. Connect a motor.")
        self._ask_to_turn = ask_to_turn
        self._set_by_hand: dict[str, float] = {}
        if settle_s is None:  # A simulated stage does not ring.
            settle_s = 0.0 if all(each.info.simulated for each in rig.rotators.values()) else DEFAULT_SETTLE_S
        self.rig, self._camera = rig, rig.camera
        self._cancel, self._settle_s = cancel or Event(), settle_s / rig.speed_up
        self._original = self._settings = rig.camera.settings()
        self._requests_s: dict[float, float] = {}
        """By exposure, the request that gave it. A camera that rounds down may not accept its own reading back."""
        self._threads = ThreadPoolExecutor(len(rig.rotators) + len(rig.wheels) or 1, "acquire-motor")
        self._stop_moves = Event()
        self._moves: dict[str, Future[Any]] = {}
        self._targets: dict[str, float] = {}
        self._unsettled: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_moves.set()
        self._threads.shutdown()
        try:
            if self._settings is not self._original:
                self._camera.apply(self._original)
        except PolarlabError as error:  # A camera that was lost must not hide why the run ended.
            _log.info("The camera's settings were not put back: %s", error)

    @property
    def exposure_s(self) -> float:
        """As read back, or 0 for a camera that has none to set."""
        return self._settings.exposure_s or 0.0

    def run(self, steps: Sequence[Step], progress: Progress | None = None) -> Iterator[Shot]:
        """Home what needs it, and take each step when its shot is asked for. Progress counts frames."""
        self.home()
        total, done = sum(step.frames for step in steps), count(1)
        report = progress or (lambda _: None)
        return (self.take(step, lambda: report(next(done) / total)) for step in steps)

    def take(self, step: Step, on_frame: Callable[[], None] = lambda: None) -> Shot:
        """One step, for a kind that chooses the next by what it sees."""
        spare_s = self.start_moves(step.positions)
        restarts = step.exposure_s is not None and self.set_exposure(step.exposure_s)
        if restarts and not self._settings.trigger and spare_s > _STREAM_RESTART_S + self.exposure_s:
            # A change restarts a real camera's stream. A frame thrown away during the move gets that over with.
            self._capture()
        settled_s = self._settle(set(step.positions))
        rotators = {role: self._read_angle(role) for role in step.positions if role in self.rig.rotators}
        slots = {role: self._read_slot(role) for role in step.positions if role in self.rig.wheels}

        def frames() -> Iterator[RawFrame]:
            for index in range(step.frames):
                yield step.prepare(self._capture() if index else self._metered(step))
                on_frame()

        try:
            return Shot(average(frames(), self._cancel), rotators, slots, settled_s)
        except MixedFramesError as error:
            raise DeviceError(f"{self._camera.info.name} changed its settings by itself. Connect it again.") from error

    def home(self, announce: Callable[[str], None] = lambda activity: None) -> None:
        for role, rotator in self.rig.rotators.items():
            if not rotator.status().homed:
                announce(f"Homing the {role}")
                rotator.home(self._cancel)
        self.read_positions()

    def read_positions(self) -> dict[str, float]:
        """By role. They are read afresh, since a wheel can be turned by hand between scenes."""
        for role in list(self._moves):
            self._finish(role)
        self._targets = {role: rotator.status().angle_deg for role, rotator in self.rig.rotators.items()}
        self._targets |= {role: wheel.slot() for role, wheel in self.rig.wheels.items()}
        self._unsettled, self._set_by_hand = set(self._targets), {}
        return dict(self._targets)

    def start_moves(self, positions: Mapping[str, float]) -> float:
        """Without waiting for them. Returns how long the longest should take."""
        raise_if_cancelled(self._cancel)
        durations_s = [0.0]
        for role, target in positions.items():
            if role not in self.rig.rotators and role not in self.rig.wheels:
                raise InputError(f"A step moves the {role}, but there is none. Connect one.")
            before = self._targets[role] if self._targets else self.read_positions()[role]
            if abs(target - before) < STAGE_TOLERANCE_DEG / 10:
                continue
            self._finish(role)
            if (rotator := self.rig.rotators.get(role)) is not None:
                durations_s.append(rotator.move_time_s(target - before))
                self._moves[role] = self._threads.submit(rotator.move_to, target, self._stop_moves)
            else:
                durations_s.append(self.rig.wheels[role].move_time_s(round(before), round(target)))
                self._moves[role] = self._threads.submit(self.rig.wheels[role].move_to, round(target), self._stop_moves)
            self._targets[role] = target
            self._unsettled.add(role)
        return max(durations_s)

    def use_full_depth(self) -> None:
        """Leave the 8 bits of a quick preview for 12, or for the nearest that the camera has."""
        self._camera.stop()
        if _bits(self._settings.pixel_format) < 12:
            best = max(self._camera.limits().pixel_formats, key=lambda name: (min(_bits(name), 12), -_bits(name)))
            self._settings = self._camera.apply(replace(self._settings, pixel_format=best))
        # An exposure that was set elsewhere could not be asked for again, so begin from one of our own.
        self._request_exposure(float(f"{self.exposure_s:.2g}"))

    def use_lines(self, trigger: str | None, strobe: str | None) -> None:
        """As a plan names them. None leaves a line as it is set."""
        wanted = self._camera.limits().with_lines(self._settings, trigger, strobe)
        if wanted != self._settings:
            self._settings = self._camera.apply(wanted)

    def set_exposure(self, exposure_s: float) -> bool:
        """Returns whether the camera had to be told."""
        if exposure_s in (self.exposure_s, self._requests_s.get(self.exposure_s)):
            return False
        had_it = exposure_s in self._requests_s
        self._request_exposure(self._requests_s.get(exposure_s, exposure_s))
        if had_it and self.exposure_s != exposure_s:
            raise DeviceError(f"{self._camera.info.name} cannot return to an exposure that it had. Connect it again.")
        return True

    def _request_exposure(self, request_s: float) -> None:
        self._settings = self._camera.apply(replace(self._settings, exposure_s=request_s))
        self._requests_s[self.exposure_s] = request_s

    def _capture(self) -> RawFrame:
        frame = self._camera.capture(self._cancel)
        if frame.exposure_s and self.exposure_s and not math.isclose(frame.exposure_s, self.exposure_s, rel_tol=1e-4):
            raise DeviceError(f"{self._camera.info.name} changed its exposure by itself. Connect it again.")
        return frame

    def _metered(self, step: Step) -> RawFrame:
        """A step's first frame. Where no exposure will do it has the nearest, and the caller's checks say why."""
        frame, meter = self._capture(), step.meter
        if meter is None or (step.meter_above is not None and meter.level(frame) <= step.meter_above):
            return frame
        if allowed := self._camera.limits().exposure_s:
            search = AutoExposure(meter.max_exposure_s, allowed, meter)
            with suppress(NoExposureError):
                while (next_s := search.next_exposure_s(frame, self.exposure_s)) and self.set_exposure(next_s):
                    frame = self._capture()
        return frame

    def _settle(self, roles: set[str]) -> float:
        """Returns the time at which these motors had come to rest."""
        for role in sorted(roles, key=lambda role: role in self.rig.rotators):
            self._finish(role)
        wanted = {role: self._targets[role] % 360 for role in self.rig.by_hand if role in roles}
        turns = {role: angle_deg for role, angle_deg in wanted.items() if self._set_by_hand.get(role) != angle_deg}
        if turns and self._ask_to_turn:
            self._ask_to_turn(turns)
            self._set_by_hand |= turns
        if roles & self._unsettled and self._cancel.wait(self._settle_s):
            raise CancelledError
        self._unsettled -= roles
        return time.time()

    def _finish(self, role: str) -> None:
        if (move := self._moves.pop(role, None)) is not None:
            # The drivers bound each move.
            while not wait([move], _POLL_S).done:
                raise_if_cancelled(self._cancel)
            move.result()

    def _read_angle(self, role: str) -> RotatorStatus:
        rotator, target_deg = self.rig.rotators[role], self._targets[role]
        status = rotator.status()
        if status.moving or not status.homed or abs(status.angle_deg - target_deg) > STAGE_TOLERANCE_DEG:
            raise DeviceError(
                f"{rotator.info.name} reads {status.angle_deg:.2f}°, and is not at rest at {target_deg:g}°. "
                "Check that it turns freely, and home it."
            )
        return status

    def _read_slot(self, role: str) -> int:
        wheel, target = self.rig.wheels[role], self._targets[role]
        if (slot := wheel.slot()) != target:
            raise DeviceError(f"{wheel.info.name} is at slot {slot}, not {target:g}. Leave its buttons alone.")
        return slot


def _bits(pixel_format: str) -> int:
    return int((re.findall(r"\d+", pixel_format) or [8])[-1])
