"""What the device controller hands to a window."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Self

from polarlab.app.workflows.devices.settings import DeviceSettings
from polarlab.drivers.discovery import Search
from polarlab.drivers.motors import ROTATOR_ROLES, MotorInfo, Mounting, RotatorStatus

MotorKind = Literal["rotator", "wheel"]


class Activity(StrEnum):
    DISCONNECTED = "disconnected"
    CONNECTING = "connecting"
    READY = "ready"
    HOMING = "homing"
    MOVING = "moving"
    LOST = "lost"
    """It stopped answering, and is connected again as soon as it is back. It is never moved unasked."""


@dataclass(frozen=True)
class MotorState:
    activity: Activity = Activity.DISCONNECTED
    device_id: str | None = None
    """The device that is connected, being connected, or lost."""
    info: MotorInfo | None = None
    """None unless it is connected."""
    borrower: str | None = None
    """The job that has borrowed it. Meanwhile the operator can only stop it."""


@dataclass(frozen=True)
class RotatorState(MotorState):
    status: RotatorStatus | None = None
    """As last read, which is several times a second during a move."""
    mounting: Mounting = field(default_factory=Mounting)


@dataclass(frozen=True)
class WheelState(MotorState):
    slot: int | None = None
    """Counted from 1. None while it is not known."""
    slot_names: tuple[str, ...] = ()
    """One for every slot, empty where it has no name."""
    fast: bool = False


@dataclass(frozen=True)
class DevicesState:
    found: Search[Any] = field(default_factory=lambda: Search(()))
    """The result of the last search: cameras, rotators and wheels, with what is missing and why."""
    searching: bool = False
    rotators: Mapping[str, RotatorState] = field(default_factory=lambda: dict.fromkeys(ROTATOR_ROLES, RotatorState()))
    """One for every role, connected or not."""
    wheel: WheelState = field(default_factory=WheelState)
    settings: DeviceSettings = field(default_factory=DeviceSettings)
    """As of the last search."""
    errors: tuple[str, ...] = ()
    """Faults since the last state was taken, in the operator's words."""

    @property
    def rotator(self) -> RotatorState:
        """The polarizer's."""
        return self.rotators["rotator"]

    @property
    def motors(self) -> dict[str, MotorState]:
        """Every rotator and the wheel, by role."""
        return {**self.rotators, "wheel": self.wheel}

    def with_motor(self, role: str, motor: Any) -> Self:
        return replace(self, wheel=motor) if role == "wheel" else replace(self, rotators={**self.rotators, role: motor})


def motor_noun(role: str) -> str:
    """As in "the … has stopped answering"."""
    return role if role in ("rotator", "wheel") else f"rotator of the {ROTATOR_ROLES[role]}"
