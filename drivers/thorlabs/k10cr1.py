"""The K10CR1 and K10CR2 rotation stages.

Only polled status is trusted: the messages that announce the end of a move are sometimes absent.
"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Event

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
from polarlab.processing.core.progress import raise_if_cancelled

COUNTS_PER_DEG = 409_600 / 3
SERIAL_PREFIX = "55"

_LONGEST_HOME_DEG = 370.0
_MOVE_ATTEMPTS = 2


def identify(port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES) -> MotorInfo:
    """Ask who is on a port, and change nothing."""
    with closing(_open(port_name)) as port:
        return _identity(port, apt.AptLink(port, deadlines))


def _open(port_name: str) -> Port:
    return Port(port_name, "The rotator", rtscts=True)


def _identity(port: Port, link: apt.AptLink) -> MotorInfo:
    try:
        # APT has no checksum, and settings are remembered under this number.
        identity = link.identity()
        if identity != link.identity():
            identity = link.identity()
    except DeviceLostError as error:
        raise PortError(f"No K10CR1 or K10CR2 answers on {port.name}.", "Check the port, and replug it.") from error
    if not identity.serial_number.startswith(SERIAL_PREFIX):
        raise PortError(
            f"{port.name} leads to a {identity.model} ({identity.serial_number}), not a K10CR1 or K10CR2.",
            "Name the rotator's port.",
        )
    model = identity.model if identity.model.startswith("K10CR") else "K10CR1"
    number = identity.serial_number
    return MotorInfo(f"k10cr-{number}", f"Thorlabs {model}", number, identity.firmware, port.name)


class K10CR1:
    """Opening it moves nothing."""

    def __init__(self, port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES) -> None:
        self.mounting = Mounting()
        self.on_progress: Callable[[RotatorStatus], None] = lambda status: None
        self._deadlines = deadlines
        self._port = _open(port_name)
        self._link = apt.AptLink(self._port, deadlines)
        try:
            self.info = _identity(self._port, self._link)
            self._port.identified_as(self.info)
            self._configure(None)
        except BaseException:
            self._port.close()
            raise

    def status(self) -> RotatorStatus:
        return self._described(self._confirmed_status(None))

    def home(self, cancel: Event | None = None) -> RotatorStatus:
        raise_if_cancelled(cancel)
        self._configure(cancel)
        return self._drive(apt.HOME, 0, self._at_rest(cancel), cancel, homing=True)

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        before = self._at_rest(cancel)
        require_homed(self.info.name, before.homed)
        return self._move(self.mounting.stage_deg(angle_deg), before, cancel)

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus:
        # Sent as an absolute move, which is safe to repeat.
        before = self._at_rest(cancel)
        return self._move(before.counts / COUNTS_PER_DEG + self.mounting.direction * step_deg, before, cancel)

    def move_time_s(self, step_deg: float) -> float:
        return turn_time_s(step_deg) / self._deadlines.speed_up

    def stop(self) -> RotatorStatus:
        return self._described(self._halt())

    def close(self) -> None:
        self._port.close(last_words=apt.STOP)

    def _configure(self, cancel: Event | None) -> None:
        if not any(self._link.configure(cancel) for _ in range(self._deadlines.attempts)):
            raise DeviceError(
                f"{self.info.name} did not keep its speed and homing settings. Replug it, and connect again."
            )

    def _described(self, status: apt.Status) -> RotatorStatus:
        stage_deg = status.counts / COUNTS_PER_DEG
        return RotatorStatus(self.mounting.angle_deg(stage_deg), stage_deg, status.moving, status.homed)

    def _confirmed_status(self, cancel: Event | None) -> apt.Status:
        """A damaged reply can look sound, so a stage at rest must say the same twice running."""
        previous = self._link.status(cancel)
        for _ in range(2 * self._deadlines.attempts):
            status = self._link.status(cancel)
            if status == previous or (status.moving and previous.moving):
                return status
            previous = status
        raise DeviceError(f"{self.info.name} gives replies that contradict each other. Try another USB cable or port.")

    def _at_rest(self, cancel: Event | None) -> apt.Status:
        raise_if_cancelled(cancel)
        status = self._confirmed_status(cancel)
        return self._halt() if status.moving else status

    def _halt(self) -> apt.Status:
        deadline_s = time.monotonic() + self._deadlines.motion_s(1.0)
        resend_s = 0.0
        while (now_s := time.monotonic()) < deadline_s:
            if now_s >= resend_s:
                self._port.write(apt.STOP)
                resend_s = now_s + self._deadlines.start_s
            if not (status := self._confirmed_status(None)).moving:
                return status
            time.sleep(self._deadlines.poll_s)
        raise DeviceError(f"{self.info.name} does not stop. Unplug it.")

    def _move(self, stage_deg: float, before: apt.Status, cancel: Event | None) -> RotatorStatus:
        require_reachable(self.info.name, stage_deg)
        target = round(stage_deg * COUNTS_PER_DEG)
        return self._drive(apt.move_message(target), target, before, cancel, homing=False)

    def _drive(
        self, command: bytes, target: int, status: apt.Status, cancel: Event | None, *, homing: bool
    ) -> RotatorStatus:
        must_be_homed = homing or status.homed
        ever_started = False
        try:
            for _ in range(_MOVE_ATTEMPTS):
                self._port.write(command)
                status, started = self._follow(target, status, cancel, homing)
                ever_started |= started
                if homing and not started:
                    # A stage that lost steps still says "homed at 0", so only a homing that was seen counts.
                    continue
                if _is_near(status, target) and (status.homed or not must_be_homed):
                    return self._described(status)
                if must_be_homed and not (homing or status.homed):
                    raise DeviceError(f"{self.info.name} lost its home during a move. Check its power, and home it.")
        except BaseException:
            with suppress(DeviceError):
                self._halt()
            raise
        if not ever_started:
            raise DeviceError(f"{self.info.name} did not start to move. Replug it, connect again, and home it.")
        goal = "home" if homing else f"{self.mounting.angle_deg(target / COUNTS_PER_DEG):.2f}°"
        raise DeviceError(
            f"{self.info.name} stopped at {self._described(status).angle_deg:.2f}°, short of {goal}. "
            "Check that it turns freely, and home it."
        )

    def _follow(self, target: int, before: apt.Status, cancel: Event | None, homing: bool) -> tuple[apt.Status, bool]:
        """Poll until the stage has arrived, or has stood still for too long. Also says whether it ever started."""
        distance_deg = _LONGEST_HOME_DEG if homing else (target - before.counts) / COUNTS_PER_DEG
        allowed_s = self._deadlines.motion_s(turn_time_s(distance_deg))
        began_s = active_s = time.monotonic()
        # For a moment after a command, status still shows the stage at rest where it was.
        started = not homing and before.counts == target
        while True:
            asked_s = time.monotonic()
            status = self._confirmed_status(cancel)
            started = started or status != before
            if status.moving:
                self.on_progress(self._described(status))
                active_s = time.monotonic()
                if asked_s - began_s > allowed_s:
                    raise DeviceError(
                        f"{self.info.name} was still {'homing' if homing else 'moving'} after {allowed_s:.1f} s. "
                        "Check that it turns freely, and home it."
                    )
            elif (started and _is_near(status, target) and (status.homed or not homing)) or (
                asked_s - active_s > self._deadlines.start_s
            ):
                return status, started
            time.sleep(self._deadlines.poll_s)


def _is_near(status: apt.Status, target: int) -> bool:
    return abs(status.counts - target) <= STAGE_TOLERANCE_DEG * COUNTS_PER_DEG
