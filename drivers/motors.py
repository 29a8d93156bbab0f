"""What every polarizer mount and filter wheel offers, whether real or simulated.

One thread owns each device. Every call has a deadline, and every fault is a `DeviceError`. Setting `cancel`
stops the motion, where the device can be stopped, and raises `CancelledError`.
"""

from dataclasses import dataclass
from threading import Event
from typing import Protocol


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
    """How a polarizer sits in its mount: stage angle = zero_deg + direction × polarizer angle."""

    zero_deg: float = 0.0
    direction: int = 1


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
