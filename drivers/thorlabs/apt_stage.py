"""A rotation stage that speaks APT.

Only polled status is trusted: the messages that announce the end of a move are sometimes absent.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Event
from typing import ClassVar

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.motors import (
    STAGE_TOLERANCE_DEG,
    MotorInfo,
    Mounting,
    RotatorStatus,
    require_homed,
    require_reachable,
    turn_time_s,
)
from polarlab.drivers.thorlabs import apt
from polarlab.drivers.thorlabs.port import DEFAULT_DEADLINES, Deadlines, Port, PortError
from polarlab.drivers.thorlabs.readings import agreed_counts
from polarlab.processing.core.progress import raise_if_cancelled

_LONGEST_HOME_DEG = 370.0
_MOVE_ATTEMPTS = 2
_SERVO_JITTER_DEG = 0.005


def read_identity(port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES) -> apt.Identity | None:
    """Ask which APT controller is on a port, if any, and change nothing."""
    with closing(_open(port_name)) as port:
        return _identity(apt.AptLink(port, deadlines))


def _open(port_name: str) -> Port:
    return Port(port_name, "The rotator", rtscts=True)


def _identity(link: apt.AptLink) -> apt.Identity | None:
    try:
        # APT has no checksum, and settings are remembered under this number.
        identity = link.identity()
        return identity if identity == link.identity() else link.identity()
    except DeviceLostError:
        return None


class AptStage(ABC):
    """Opening it moves nothing."""

    model: ClassVar[apt.AptModel]

    def __init__(self, port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES) -> None:
        self.mounting = Mounting()
        self.on_progress: Callable[[RotatorStatus], None] = lambda status: None
        self._deadlines = deadlines
        self._counts_per_deg = self.model.counts_per_deg
        self._jitter_counts = round(_SERVO_JITTER_DEG * self._counts_per_deg) if self.model.is_servo else 0
        port = _open(port_name)
        self._link = apt.AptLink(port, deadlines)
        try:
            self.info = self.describe(_identity(self._link), port_name)
            self._label = f"{self.info.name} {self.info.serial_number}"
            port.identified_as(self.info)
            self._configure(None)
        except BaseException:
            port.close()
            raise

    @staticmethod
    @abstractmethod
    def stage_name(identity: apt.Identity, port_name: str) -> str:
        """Raises `PortError` if the controller drives some other stage."""

    @classmethod
    def describe(cls, identity: apt.Identity | None, port_name: str) -> MotorInfo:
        if identity is None:
            raise PortError(f"No {cls.model.title} answers on {port_name}.", "Check the port, and replug it.")
        if not (number := identity.serial_number).startswith(cls.model.serial_prefix):
            raise PortError(
                f"{port_name} leads to a {identity.model} ({number}), not a {cls.model.title}.",
                "Name the rotator's port.",
            )
        name = f"Thorlabs {cls.stage_name(identity, port_name)}"
        return MotorInfo(cls.model.id_prefix + number, name, number, identity.firmware, port_name)

    def status(self) -> RotatorStatus:
        status = self._confirmed_status(None)
        self._link.keep_alive()
        return self._described(status)

    def home(self, cancel: Event | None = None) -> RotatorStatus:
        raise_if_cancelled(cancel)
        self._configure(cancel)
        return self._drive(apt.HOME, 0, self._at_rest(cancel), cancel, homing=True)

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        before = self._at_rest(cancel)
        require_homed(self._label, before.homed)
        return self._move(self.mounting.stage_deg(angle_deg), before, cancel)

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus:
        # Sent as an absolute move, which is safe to repeat.
        before = self._at_rest(cancel)
        return self._move(before.counts / self._counts_per_deg + self.mounting.direction * step_deg, before, cancel)

    def move_time_s(self, step_deg: float) -> float:
        return turn_time_s(step_deg) / self._deadlines.speed_up

    def stop(self) -> RotatorStatus:
        return self._described(self._halt())

    def close(self) -> None:
        self._link.close()

    def _configure(self, cancel: Event | None) -> None:
        if not any(self._link.configure(self.model, cancel) for _ in range(self._deadlines.attempts)):
            raise DeviceError(
                f"{self._label} did not keep its speed and homing settings. Replug it, and connect again."
            )

    def _described(self, status: apt.Status) -> RotatorStatus:
        stage_deg = status.counts / self._counts_per_deg
        return RotatorStatus(self.mounting.angle_deg(stage_deg), stage_deg, status.moving, status.homed)

    def _confirmed_status(self, cancel: Event | None) -> apt.Status:
        """A damaged reply can look sound, so a stage at rest must repeat itself."""
        previous = self._link.status(self.model, cancel)
        readings = [previous.counts]
        for _ in range(2 * self._deadlines.attempts):
            status = self._link.status(self.model, cancel)
            if status.moving and previous.moving:
                return status
            is_alike = (status.moving, status.homed) == (previous.moving, previous.homed)
            readings = [*readings, status.counts] if is_alike else [status.counts]
            if (counts := agreed_counts(readings, self._jitter_counts)) is not None:
                return status._replace(counts=counts)
            previous = status
        raise DeviceError(f"{self._label} gives replies that contradict each other. Try another USB cable or port.")

    def _at_rest(self, cancel: Event | None) -> apt.Status:
        raise_if_cancelled(cancel)
        status = self._confirmed_status(cancel)
        return self._halt() if status.moving else status

    def _halt(self) -> apt.Status:
        deadline_s = time.monotonic() + self._deadlines.motion_s(1.0)
        resend_s = 0.0
        while (now_s := time.monotonic()) < deadline_s:
            if now_s >= resend_s:
                self._link.send(apt.STOP)
                resend_s = now_s + self._deadlines.start_s
            if not (status := self._confirmed_status(None)).moving:
                return status
            time.sleep(self._deadlines.poll_s)
        raise DeviceError(f"{self._label} does not stop. Unplug it.")

    def _move(self, stage_deg: float, before: apt.Status, cancel: Event | None) -> RotatorStatus:
        require_reachable(self._label, stage_deg)
        target = round(stage_deg * self._counts_per_deg)
        return self._drive(apt.move_message(target), target, before, cancel, homing=False)

    def _drive(
        self, command: bytes, target: int, status: apt.Status, cancel: Event | None, *, homing: bool
    ) -> RotatorStatus:
        must_be_homed = homing or status.homed
        ever_started = False
        try:
            for _ in range(_MOVE_ATTEMPTS):
                self._link.send(command)
                status, started = self._follow(target, status, cancel, homing)
                ever_started |= started
                if homing and not started:
                    # A stage that lost steps still says "homed at 0", so only a homing that was seen counts.
                    continue
                if self._is_near(status, target) and (status.homed or not must_be_homed):
                    return self._described(status)
                if must_be_homed and not (homing or status.homed):
                    raise DeviceError(f"{self._label} lost its home during a move. Check its power, and home it.")
        except BaseException:
            with suppress(DeviceError):
                self._halt()
            raise
        if not ever_started:
            raise DeviceError(f"{self._label} did not start to move. Replug it, connect again, and home it.")
        goal = "home" if homing else f"{self.mounting.angle_deg(target / self._counts_per_deg):.2f}°"
        raise DeviceError(
            f"{self._label} stopped at {self._described(status).angle_deg:.2f}°, short of {goal}. "
            "Check that it turns freely, and home it."
        )

    def _follow(self, target: int, before: apt.Status, cancel: Event | None, homing: bool) -> tuple[apt.Status, bool]:
        """Poll until the stage has arrived, or has stood still for too long. Also says whether it ever started."""
        distance_deg = _LONGEST_HOME_DEG if homing else (target - before.counts) / self._counts_per_deg
        allowed_s = self._deadlines.motion_s(turn_time_s(distance_deg))
        began_s = active_s = time.monotonic()
        # For a moment after a command, status still shows the stage at rest where it was.
        started = not homing and abs(before.counts - target) <= self._jitter_counts
        while True:
            asked_s = time.monotonic()
            status = self._confirmed_status(cancel)
            started = started or self._differs(status, before)
            if status.moving:
                self.on_progress(self._described(status))
                self._link.keep_alive()
                active_s = time.monotonic()
                if asked_s - began_s > allowed_s:
                    raise DeviceError(
                        f"{self._label} was still {'homing' if homing else 'moving'} after {allowed_s:.1f} s. "
                        "Check that it turns freely, and home it."
                    )
            elif (started and self._is_near(status, target) and (status.homed or not homing)) or (
                asked_s - active_s > self._deadlines.start_s
            ):
                return status, started
            time.sleep(self._deadlines.poll_s)

    def _is_near(self, status: apt.Status, target: int) -> bool:
        return abs(status.counts - target) <= STAGE_TOLERANCE_DEG * self._counts_per_deg

    def _differs(self, status: apt.Status, before: apt.Status) -> bool:
        has_moved = abs(status.counts - before.counts) > self._jitter_counts
        return has_moved or (status.moving, status.homed) != (before.moving, before.homed)
