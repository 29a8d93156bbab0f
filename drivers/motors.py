"""What every rotator and filter wheel offers, whether real or simulated.

One thread owns each device. Every call has a deadline, and every fault is a `DeviceError`. Setting `cancel`
stops the motion, where the device can be stopped, and raises `CancelledError`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from threading import Event
from typing import Protocol, runtime_checkable

from polarlab.drivers.errors import DeviceError
from polarlab.processing.core.errors import InputError

STAGE_RANGE_DEG = 15_000.0
"""How far from home a stage may go. A K10CR1's 32-bit counter overflows a little beyond."""
STAGE_TOLERANCE_DEG = 0.1
"""How far from its target a move may end. The status returned holds the angle really reached."""
STAGE_SPEED_DEG_S = 10.0
STAGE_ACCELERATION_DEG_S2 = 10.0

ROTATOR, LIGHT_PLATE, CAMERA_PLATE = "rotator", "light-plate", "camera-plate"
ROTATOR_ROLES = {ROTATOR: "polarizer", LIGHT_PLATE: "light's plate", CAMERA_PLATE: "camera's plate"}
"""Each role of a rotator, as settings and datasets store it, and the optic that it turns there."""


@dataclass(frozen=True)
class MotorInfo:
    id: str
    """Names the device on the command line and in remembered settings. It follows the serial number, not the port."""
    name: str
    serial_number: str
    firmware: str = ""
    port: str = ""
    simulated: bool = False


@dataclass(frozen=True)
class Mounting:
    """How a polarizer or a wave plate sits in its mount: stage angle = zero_deg + direction × the optic's angle."""

    zero_deg: float = 0.0
    direction: int = 1

    def __post_init__(self) -> None:
        if not math.isfinite(self.zero_deg) or self.direction not in (1, -1):
            raise InputError(
                f"A polarizer cannot have zero {self.zero_deg}° and direction {self.direction}. "
                "Give a finite zero, and a direction of 1 or -1."
            )

    def stage_deg(self, angle_deg: float) -> float:
        return self.zero_deg + self.direction * angle_deg

    def angle_deg(self, stage_deg: float) -> float:
        return self.direction * (stage_deg - self.zero_deg) + 0.0  # Adding zero turns -0.0 into 0.0.


@dataclass(frozen=True)
class RotatorStatus:
    angle_deg: float
    """The polarizer's angle, through the mounting. It does not wrap."""
    stage_deg: float
    """The stage's own reading, counted from home."""
    moving: bool
    homed: bool


class Rotator(Protocol):
    mounting: Mounting

    @property
    def info(self) -> MotorInfo: ...

    def status(self) -> RotatorStatus:
        """As the device reports it after this call began."""

    def home(self, cancel: Event | None = None) -> RotatorStatus: ...

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        """Return once fresh status shows the polarizer at rest at that angle. The stage must be homed."""

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus: ...

    def move_time_s(self, step_deg: float) -> float:
        """How long a move of this size should take."""

    def stop(self) -> RotatorStatus: ...

    def close(self) -> None:
        """Stop and let go of the device. Safe to call twice, and after a fault."""


@runtime_checkable
class ReportsProgress(Protocol):
    on_progress: Callable[[RotatorStatus], None]
    """Called on the owning thread with readings taken while the stage turns. They are for display only."""


class FilterWheel(Protocol):
    @property
    def info(self) -> MotorInfo: ...

    @property
    def slot_count(self) -> int: ...

    def slot(self) -> int:
        """The slot in the beam, counted from 1, as the device reports it now."""

    def move_to(self, slot: int, cancel: Event | None = None) -> int:
        """Return once the slot has been read back."""

    def move_time_s(self, from_slot: int, to_slot: int) -> float:
        """How long this move should take."""

    def is_fast(self) -> bool: ...

    def set_fast(self, fast: bool) -> None: ...

    def close(self) -> None:
        """Let go of the device. Safe to call twice, and after a fault."""


def turn_time_s(
    step_deg: float, speed_deg_s: float = STAGE_SPEED_DEG_S, acceleration_deg_s2: float = STAGE_ACCELERATION_DEG_S2
) -> float:
    """From rest to rest: speed up, cruise if there is room, and slow down."""
    distance_deg = abs(step_deg)
    if distance_deg * acceleration_deg_s2 < speed_deg_s**2:
        return 2 * math.sqrt(distance_deg / acceleration_deg_s2)
    return distance_deg / speed_deg_s + speed_deg_s / acceleration_deg_s2


def slot_steps(from_slot: int, to_slot: int, slot_count: int) -> int:
    """The short way round a wheel, negative when it is backwards."""
    forward = (to_slot - from_slot) % slot_count
    return forward if 2 * forward <= slot_count else forward - slot_count


def wheel_time_s(from_slot: int, to_slot: int, slot_count: int, fast: bool) -> float:
    return abs(slot_steps(from_slot, to_slot, slot_count)) * (1.0 if fast else 2.0)


def require_reachable(device: str, stage_deg: float) -> None:
    if not abs(stage_deg) <= STAGE_RANGE_DEG:
        raise DeviceError(f"{device} cannot turn to {stage_deg:g}°. Stay within ±{STAGE_RANGE_DEG:g}° of home.")


def require_homed(device: str, homed: bool) -> None:
    if not homed:
        raise DeviceError(f"{device} has not been homed since it was switched on. Home it first.")


def require_slot(device: str, slot: int, slot_count: int) -> None:
    if isinstance(slot, bool) or not isinstance(slot, Integral) or not 1 <= slot <= slot_count:
        raise DeviceError(f"{device} has no slot {slot!r}. Use a whole number from 1 to {slot_count}.")
