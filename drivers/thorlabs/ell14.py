"""The Elliptec ELL14 rotation mount.

It counts within one turn, and says neither that it is homed nor where it is during a move. So the driver keeps the
whole turns, and trusts only a homing that it asked for. A move cannot be stopped, but ends within a second.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import NamedTuple

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.motors import (
    STAGE_TOLERANCE_DEG,
    MotorInfo,
    Mounting,
    RotatorStatus,
    require_homed,
    require_reachable,
)
from polarlab.drivers.thorlabs.elliptec import ADDRESSES, ElliptecBus, ElliptecReply
from polarlab.drivers.thorlabs.port import DEFAULT_DEADLINES, Deadlines, PortError
from polarlab.drivers.thorlabs.readings import agreed_counts
from polarlab.processing.core.progress import raise_if_cancelled

ID_PREFIX = "ell14-"

_MODULE_TYPE = 14
_SPEED_DEG_S, _SETTLING_S = 430.0, 0.1
_LONGEST_HOME_DEG = 500.0
_MOVE_ATTEMPTS = 3
_JITTER_COUNTS = 4
_BUSY = 9
_REFERENCE_FAULTS = (7, 10)
_FAULTS = {
    1: "a broken command",
    2: "a mechanical time-out",
    3: "an unknown command",
    4: "a value out of range",
    5: "that it is isolated",
    7: "a failed start",
    8: "overheating",
    10: "a sensor fault",
    11: "a motor fault",
    12: "a position out of range",
    13: "too much current",
}


class _Identity(NamedTuple):
    info: MotorInfo
    counts_per_turn: int


def identify_all(port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES) -> dict[str, MotorInfo | PortError]:
    """Ask who is at each address of a port, and change nothing. Mounts that are open stay so."""
    bus = ElliptecBus.join(port_name)
    try:
        found: dict[str, MotorInfo | PortError] = {}
        for address in bus.scan(deadlines):
            try:
                found[address] = _identity(bus, address, deadlines).info
            except PortError as error:
                found[address] = error
        return found
    finally:
        bus.leave()


def _ask(bus: ElliptecBus, address: str, command: str, kind: str, wait_s: float) -> ElliptecReply | None:
    """A module that is busy answers anything with that status."""
    with bus.turn():
        bus.send(address, command)
        replies = bus.receive(address, wait_s)
        return next((reply for reply in replies if reply.kind == kind or _is_busy(reply)), None)


def _is_busy(reply: ElliptecReply) -> bool:
    return reply.kind == "GS" and reply.number == _BUSY


def _identity(bus: ElliptecBus, address: str, deadlines: Deadlines) -> _Identity:
    # There is no checksum, and both the scale and the key to the remembered zero come from this reply.
    place, seen = f"address {address} of {bus.port.name}", set()
    for _ in range(deadlines.attempts + 1):
        reply = _ask(bus, address, "in", "IN", deadlines.reply_s)
        if reply is not None and _is_busy(reply):
            time.sleep(deadlines.reply_s)
        elif reply in seen:
            break
        elif reply is not None:
            seen.add(reply)
    else:
        raise PortError(
            f"No ELL14 answers clearly at {place}.",
            "Check its cable and power. If two mounts share that address, give each its own in Thorlabs' ELLO.",
        )
    assert reply is not None
    digits = reply.digits
    module, travel_deg, counts_per_turn = int(digits[:2], 16), int(digits[18:22], 16), int(digits[22:], 16)
    if module != _MODULE_TYPE:
        raise PortError(f"There is an ELL{module} at {place}, not an ELL14.", "Polarlab leaves it alone.")
    if travel_deg != 360 or counts_per_turn * STAGE_TOLERANCE_DEG < 360 * _JITTER_COUNTS:
        raise PortError(
            f"The ELL14 at {place} states {counts_per_turn} counts in {travel_deg}°, which no ELL14 has.",
            "Check it in Thorlabs' ELLO.",
        )
    number = digits[2:10]
    info = MotorInfo(ID_PREFIX + number, "Thorlabs ELL14", number, digits[14:16], f"{bus.port.name}, address {address}")
    return _Identity(info, counts_per_turn)


class ELL14:
    """Opening it moves nothing. Mounts on one port may belong to different threads, and move one after another."""

    def __init__(self, port_name: str, address: str = "0", deadlines: Deadlines = DEFAULT_DEADLINES) -> None:
        self.mounting = Mounting()
        self._address, self._deadlines = str(address).upper(), deadlines
        if self._address not in set(ADDRESSES):
            raise DeviceError(f"An ELL14 cannot have the address {address!r}. Give one of 0 to 9 and A to F.")
        self._homed = self._closed = False
        self._lost = ""
        self._stage_deg = 0.0
        """As last read, with its whole turns."""
        self._target_deg: float | None = None
        """Of a move whose end has yet to be read."""
        self._bus = ElliptecBus.join(port_name)
        try:
            with self._bus.turn():
                if self._address in self._bus.claimed:
                    raise PortError(f"The ELL14 at address {address} of {port_name} is in use.", "Close it first.")
                self.info, self._counts_per_turn = _identity(self._bus, self._address, deadlines)
                self._bus.claimed.add(self._address)
        except BaseException:
            self._bus.leave()
            raise
        self._label = f"{self.info.name} {self.info.serial_number}"

    def status(self) -> RotatorStatus:
        with self._turn():
            return self._read()

    def home(self, cancel: Event | None = None) -> RotatorStatus:
        with self._turn(cancel):
            self._at_rest()
            return self._drive(None, cancel)

    def move_to(self, angle_deg: float, cancel: Event | None = None) -> RotatorStatus:
        with self._turn(cancel):
            require_homed(self._label, self._at_rest().homed)
            return self._drive(self.mounting.stage_deg(angle_deg), cancel)

    def move_by(self, step_deg: float, cancel: Event | None = None) -> RotatorStatus:
        # Sent as an absolute move, which is safe to repeat.
        with self._turn(cancel):
            return self._drive(self._at_rest().stage_deg + self.mounting.direction * step_deg, cancel)

    def move_time_s(self, step_deg: float) -> float:
        return (min(abs(step_deg), 360) / _SPEED_DEG_S + _SETTLING_S) / self._deadlines.speed_up

    def stop(self) -> RotatorStatus:
        with self._turn():
            return self._at_rest()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._bus.claimed.discard(self._address)
            self._bus.leave()

    @contextmanager
    def _turn(self, cancel: Event | None = None) -> Iterator[None]:
        if self._closed:
            raise DeviceError(f"{self._label} is closed. Open it again.")
        if self._lost:
            raise DeviceLostError(self._lost)
        raise_if_cancelled(cancel)
        with self._bus.turn(cancel):
            yield

    def _request(self, command: str, kind: str) -> ElliptecReply:
        for _ in range(self._deadlines.attempts):
            if reply := _ask(self._bus, self._address, command, kind, self._deadlines.reply_s):
                return reply
        # The port stays usable, since the other mounts on it may be sound.
        self._lost = (
            f"{self._label} on {self.info.port} does not answer. Check its cable and power, then connect again."
        )
        raise DeviceLostError(self._lost)

    def _counts(self) -> int | None:
        """None while it moves. Replies keep their order, so the status comes after any position that is late."""
        status = self._request("gs", "GS")
        self._homed &= status.number not in _REFERENCE_FAULTS
        if _is_busy(status) or _is_busy(position := self._request("gp", "PO")):
            return None
        return position.number

    def _read(self) -> RotatorStatus:
        readings: list[int] = []
        was_busy = False
        for _ in range(2 * self._deadlines.attempts):
            if (counts := self._counts()) is None:
                if was_busy:
                    return self._described(moving=True)
                was_busy, readings = True, []
                continue
            was_busy = False
            readings.append(counts)
            if (counts := agreed_counts(readings, _JITTER_COUNTS)) is not None:
                self._note(counts * 360 / self._counts_per_turn)
                return self._described(moving=False)
        raise DeviceError(f"{self._label} gives replies that contradict each other. Check its cable and its address.")

    def _note(self, reading_deg: float) -> None:
        if self._target_deg is None and _is_same(reading_deg, 0) and not _is_same(self._stage_deg, 0):
            self._homed = False  # A count that returns to 0 unasked tells of a power cut.
        near_deg = self._stage_deg if self._target_deg is None else self._target_deg
        self._stage_deg, self._target_deg = reading_deg + 360 * round((near_deg - reading_deg) / 360), None

    def _described(self, *, moving: bool) -> RotatorStatus:
        return RotatorStatus(self.mounting.angle_deg(self._stage_deg), self._stage_deg, moving, self._homed)

    def _at_rest(self) -> RotatorStatus:
        allowed_s = self._deadlines.motion_s(_LONGEST_HOME_DEG / _SPEED_DEG_S)
        deadline_s = time.monotonic() + allowed_s
        while True:
            is_late = time.monotonic() > deadline_s
            if not (status := self._read()).moving:
                return status
            if is_late:
                self._homed = False
                raise DeviceError(
                    f"{self._label} was still moving after {allowed_s:.1f} s. "
                    "Check that it turns freely, switch it off and on, and home it."
                )
            time.sleep(self._deadlines.poll_s)

    def _drive(self, target_deg: float | None, cancel: Event | None) -> RotatorStatus:
        """Home if there is no target."""
        homing, stage_deg = target_deg is None, target_deg or 0.0
        require_reachable(self._label, stage_deg)
        counts = round(stage_deg * self._counts_per_turn / 360) % self._counts_per_turn
        must_be_homed, fault = self._homed and not homing, 0
        for _ in range(_MOVE_ATTEMPTS):
            if must_be_homed and not self._homed:
                self._drive(None, cancel)
            self._homed &= not homing
            reply = self._run("ho0" if homing else f"ma{counts:08X}", stage_deg)
            status = self._at_rest()
            announced = reply is not None and reply.kind == "PO"
            fault = 0 if reply is None or announced else reply.number
            if homing:
                self._homed = announced and _is_same(status.stage_deg, 0)
            elif fault in _REFERENCE_FAULTS or (reply is None and _is_same(status.stage_deg, 0)):
                self._homed = False  # After a power cut it reads 0 wherever it stands.
            raise_if_cancelled(cancel)
            if not fault and _is_same(status.stage_deg, stage_deg) and (self._homed or not (homing or must_be_homed)):
                return self._described(moving=False)
        goal = "home" if homing else f"{self.mounting.angle_deg(stage_deg):.2f}°"
        report = f" It reports {_FAULTS.get(fault, f'fault {fault}')}." if fault else ""
        raise DeviceError(
            f"{self._label} stopped at {status.angle_deg:.2f}°, and did not confirm {goal}.{report} "
            "Check that it turns freely, and home it."
        )

    def _run(self, command: str, target_deg: float) -> ElliptecReply | None:
        """Send a move, and keep the wire quiet for the position or the fault that ends it."""
        self._target_deg = target_deg
        self._bus.send(self._address, command)
        wait_s = 2 * _LONGEST_HOME_DEG / _SPEED_DEG_S / self._deadlines.speed_up + self._deadlines.start_s
        replies = self._bus.receive(self._address, wait_s)
        return next(
            (one for one in replies if one.kind == "PO" or (one.kind == "GS" and one.number not in (0, _BUSY))), None
        )


def _is_same(first_deg: float, second_deg: float) -> bool:
    return abs(math.remainder(first_deg - second_deg, 360)) <= STAGE_TOLERANCE_DEG
