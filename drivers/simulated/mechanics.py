"""The moving parts of the bench. Where they are is a function of time, so they need no thread.

Times are readings of `time.perf_counter`. Any thread may call any method.
"""

import math
import threading
import time
from collections import deque
from typing import NamedTuple

from polarlab.drivers.motors import (
    STAGE_ACCELERATION_DEG_S2,
    STAGE_SPEED_DEG_S,
    slot_steps,
    turn_time_s,
    wheel_time_s,
)
from polarlab.drivers.simulated.cable import Cable

_REMEMBERED_MOVES = 256
_HOME_SEARCH_DEG = 8.0
"""Homing runs 4° past zero to its switch, and back."""


class _Move(NamedTuple):
    began_s: float
    ends_s: float
    start: float
    end: float
    ramp: float = 0.5
    """The share of the time spent in speeding up, and again in slowing down."""

    def at(self, time_s: float) -> float:
        if time_s >= self.ends_s:
            return self.end
        if time_s <= self.began_s:
            return self.start
        share = (time_s - self.began_s) / (self.ends_s - self.began_s)
        near = min(share, 1 - share)
        covered = (near**2 / (2 * self.ramp) if near < self.ramp else near - self.ramp / 2) / (1 - self.ramp)
        return self.start + (self.end - self.start) * (covered if share <= 0.5 else 1 - covered)


class _Axis:
    def __init__(self, position: float, speed_up: float) -> None:
        self.speed_up = speed_up
        self.cable = Cable()
        self.worked_s = 0.0
        """How long the moves so far would take at real speed."""
        self._lock = threading.RLock()
        now_s = time.perf_counter()
        self._moves = deque([_Move(now_s, now_s, position, position)], maxlen=_REMEMBERED_MOVES)

    def position(self, time_s: float | None = None) -> float:
        """Where it truly is, or was when a frame that is read only now was exposed."""
        with self._lock:
            when_s = time.perf_counter() if time_s is None else time_s
            return next((move for move in reversed(self._moves) if move.began_s <= when_s), self._moves[0]).at(when_s)

    def remaining_s(self) -> float:
        with self._lock:
            return max(self._moves[-1].ends_s - time.perf_counter(), 0.0)

    def _go(self, end: float, duration_s: float, ramp: float = 0.5) -> None:
        now_s = time.perf_counter()
        self.worked_s += duration_s
        self._moves.append(_Move(now_s, now_s + duration_s / self.speed_up, self.position(now_s), end, ramp))


class StageReading(NamedTuple):
    stage_deg: float
    moving: bool
    homing: bool
    homed: bool


class StageMechanism(_Axis):
    """A stepper stage. Its position is in degrees; until it is homed, its counter reads 0 wherever it woke up."""

    def __init__(self, speed_up: float = 1.0, position_deg: float = 23.0) -> None:
        super().__init__(position_deg, speed_up)
        self._counter_zero_deg = position_deg
        self._homing = self._homed = False

    def reading(self) -> StageReading:
        with self._lock:
            moving = self.remaining_s() > 0
            if self._homing and not moving:
                self._counter_zero_deg, self._homing, self._homed = self.position(), False, True
            return StageReading(self.position() - self._counter_zero_deg, moving, self._homing, self._homed)

    def home(
        self, speed_deg_s: float = STAGE_SPEED_DEG_S, acceleration_deg_s2: float = STAGE_ACCELERATION_DEG_S2
    ) -> None:
        with self._lock:
            position_deg = self.position()
            switch_deg = 360.0 * math.floor(position_deg / 360)
            self._homing, self._homed = True, False
            self._turn(switch_deg, position_deg - switch_deg + _HOME_SEARCH_DEG, speed_deg_s, acceleration_deg_s2)

    def move_to(
        self,
        stage_deg: float,
        speed_deg_s: float = STAGE_SPEED_DEG_S,
        acceleration_deg_s2: float = STAGE_ACCELERATION_DEG_S2,
    ) -> None:
        with self._lock:
            step_deg = stage_deg - self.reading().stage_deg
            self._homing = False
            self._turn(stage_deg + self._counter_zero_deg, step_deg, speed_deg_s, acceleration_deg_s2)

    def stop(self) -> None:
        with self._lock:
            self.reading()
            self._homing = False
            self._go(self.position(), 0.0)

    def power_cycle(self) -> None:
        with self._lock:
            self.stop()
            self._counter_zero_deg, self._homed = self.position(), False

    def _turn(self, end_deg: float, distance_deg: float, speed_deg_s: float, acceleration_deg_s2: float) -> None:
        duration_s = turn_time_s(distance_deg, speed_deg_s, acceleration_deg_s2)
        ramp_s = speed_deg_s / acceleration_deg_s2
        self._go(end_deg, duration_s, ramp_s / max(duration_s, 2 * ramp_s))


class WheelMechanism(_Axis):
    """A filter wheel. Its position is in slots, from 0, and does not wrap."""

    def __init__(self, slot_count: int = 6, speed_up: float = 1.0) -> None:
        super().__init__(0.0, speed_up)
        self.slot_count = slot_count
        self.fast = True

    def slot(self, time_s: float | None = None) -> int:
        """The slot nearest to the beam, from 1."""
        return round(self.position(time_s)) % self.slot_count + 1

    def move_to(self, slot: int) -> None:
        with self._lock:
            nearest = round(self.position())
            current = nearest % self.slot_count + 1
            end = nearest + slot_steps(current, slot, self.slot_count)
            self._go(end, wheel_time_s(current, slot, self.slot_count, self.fast))
