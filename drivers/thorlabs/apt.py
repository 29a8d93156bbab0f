"""APT messages to and from one stage. The only module that imports thorlabs-apt-device (GPL-3.0).

It uses that package's encoders and parser. Its device classes are left out: their thread hides a pulled cable,
cannot tell fresh status from old, and can hold back a stop command.
"""

import io
import math
import struct
import time
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

from thorlabs_apt_device import protocol

from polarlab.drivers.thorlabs.port import Deadlines, Port
from polarlab.processing.core.progress import raise_if_cancelled

_ROUTE = {"source": 0x01, "dest": 0x50}
_CHANNEL = {**_ROUTE, "chan_ident": 1}
_KEEP_ALIVE_S = 0.9
_ENABLE, _RAMPED = 1, 2
_INFO_HEADER, _STAGE_ID_OFFSET = bytes.fromhex("06 00 54 00"), 82

STOP: bytes = protocol.mot_move_stop(**_CHANNEL, stop_mode=_RAMPED)
HOME: bytes = protocol.mot_move_home(**_CHANNEL)


@dataclass(frozen=True, kw_only=True)
class AptModel:
    """A kind of stage. Its speeds and its home offset are in the controller's own units."""

    title: str
    id_prefix: str
    serial_prefix: str
    counts_per_deg: float
    velocity: int
    acceleration: int
    home_offset: int
    is_servo: bool = False
    """A servo has its own status message, and hunts by a few counts at rest."""


class Identity(NamedTuple):
    serial_number: str
    model: str
    firmware: str
    stage_id: int
    """The stage that a servo controller is set to drive."""


class Status(NamedTuple):
    counts: int
    moving: bool
    homed: bool


def move_message(counts: int) -> bytes:
    return bytes(protocol.mot_move_absolute(**_CHANNEL, position=counts))


class AptLink:
    def __init__(self, port: Port, deadlines: Deadlines) -> None:
        self._port, self._deadlines = port, deadlines
        self._unpacker = protocol.Unpacker(io.BytesIO())
        self._reply_overdue = False
        self._heard = b""
        self._kept_alive_s = self._quiet_until_s = time.monotonic()

    def identity(self, cancel: Event | None = None) -> Identity:
        reply = self._ask(protocol.hw_req_info(**_ROUTE), "hw_get_info", cancel)
        model = reply.model_number.split(b"\0")[0].decode("ascii", "replace").strip()
        # The parser drops these two bytes.
        start = self._heard.find(_INFO_HEADER) + _STAGE_ID_OFFSET
        stage_id = int.from_bytes(self._heard[start : start + 2], "little")
        return Identity(str(reply.serial_number), model, ".".join(map(str, reply.firmware_version[-3:])), stage_id)

    def configure(self, model: AptModel, cancel: Event | None) -> bool:
        """Enable the stage, write its speeds and its homing where they differ, and say whether they were read back."""
        self._tell(protocol.hw_stop_updatemsgs(**_ROUTE))
        self._tell(protocol.mod_set_chanenablestate(**_CHANNEL, enable_state=_ENABLE))
        velocity = {"min_velocity": 0, "acceleration": model.acceleration, "max_velocity": model.velocity}
        # In reverse, to the reverse switch.
        homing = {
            "home_dir": 2,
            "limit_switch": 1,
            "home_velocity": model.velocity,
            "offset_distance": model.home_offset,
        }
        return self._set("velparams", velocity, cancel) and self._set("homeparams", homing, cancel)

    def send(self, message: bytes) -> None:
        self._wait_for_quiet()
        self._port.write(message)

    def keep_alive(self) -> None:
        """Call it when no command is about to follow, since one would have to wait."""
        if time.monotonic() - self._kept_alive_s > _KEEP_ALIVE_S:
            self._tell(protocol.mot_ack_dcstatusupdate(**_ROUTE))
            self._kept_alive_s = time.monotonic()

    def close(self) -> None:
        self._wait_for_quiet()
        self._port.close(last_words=STOP)

    def status(self, model: AptModel, cancel: Event | None = None) -> Status:
        if self._reply_overdue:
            # Replies keep their order, so any late status comes before the answer to this.
            self.identity(cancel)
        reply = self._get("dcstatusupdate" if model.is_servo else "statusupdate", cancel)
        motions = (reply.moving_forward, reply.moving_reverse, reply.jogging_forward, reply.jogging_reverse)
        return Status(reply.position, any(motions) or reply.homing, reply.homed)

    def _wait_for_quiet(self) -> None:
        time.sleep(max(self._quiet_until_s - time.monotonic(), 0))

    def _tell(self, message: bytes) -> None:
        """Send a command that has no reply."""
        self.send(message)
        self._quiet_until_s = time.monotonic() + self._deadlines.pause_s

    def _get(self, subject: str, cancel: Event | None) -> Any:
        return self._ask(getattr(protocol, f"mot_req_{subject}")(**_CHANNEL), f"mot_get_{subject}", cancel)

    def _set(self, subject: str, values: dict[str, int], cancel: Event | None) -> bool:
        def is_set() -> bool:
            read = self._get(subject, cancel)
            return all(math.isclose(getattr(read, name), value, rel_tol=1e-3) for name, value in values.items())

        if is_set():
            return True
        self._tell(getattr(protocol, f"mot_set_{subject}")(**_CHANNEL, **values))
        return is_set()

    def _ask(self, request: bytes, reply_name: str, cancel: Event | None = None) -> Any:
        for attempt in range(self._deadlines.attempts):
            self._wait_for_quiet()
            self._port.discard_input()
            self._unpacker.buf = self._heard = b""
            self._reply_overdue = True
            self._port.write(request)
            deadline_s = time.monotonic() + self._deadlines.reply_s
            while time.monotonic() < deadline_s:
                raise_if_cancelled(cancel)
                if (reply := self._receive(reply_name)) is not None:
                    self._reply_overdue = attempt > 0
                    return reply
        raise self._port.lose("does not answer")

    def _receive(self, name: str) -> Any:
        data = self._port.read()
        self._unpacker.buf += data
        self._heard += data
        while True:
            try:
                message = next(self._unpacker, None)
            except (struct.error, ValueError, IndexError):
                # A message too short for its kind, such as a bare "move completed". The parser has consumed it.
                continue
            if message is None or message.msg == name:
                return message
