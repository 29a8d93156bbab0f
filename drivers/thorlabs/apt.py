"""APT messages to and from one stepper stage. The only module that imports thorlabs-apt-device (GPL-3.0).

It uses that package's encoders and parser. Its device classes are left out: their thread hides a pulled cable,
cannot tell fresh status from old, and can hold back a stop command.
"""

import io
import math
import struct
import time
from threading import Event
from typing import Any, NamedTuple

from thorlabs_apt_device import protocol

from polarlab.drivers.thorlabs.port import Deadlines, Port
from polarlab.processing.core.progress import raise_if_cancelled

_ROUTE = {"source": 0x01, "dest": 0x50}
_CHANNEL = {**_ROUTE, "chan_ident": 1}
_KEEP_ALIVE_S = 0.9
_ENABLE, _RAMPED = 1, 2
# 10°/s, 10°/s², and home 4° from the reverse switch: what Thorlabs' own software writes to a K10CR1.
_VELOCITY = {"min_velocity": 0, "acceleration": 15_020, "max_velocity": 73_300_775}
_HOMING = {"home_dir": 2, "limit_switch": 1, "home_velocity": 73_300_775, "offset_distance": 546_133}

STOP: bytes = protocol.mot_move_stop(**_CHANNEL, stop_mode=_RAMPED)
HOME: bytes = protocol.mot_move_home(**_CHANNEL)


class Identity(NamedTuple):
    serial_number: str
    model: str
    firmware: str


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
        self._kept_alive_s = time.monotonic()

    def identity(self, cancel: Event | None = None) -> Identity:
        reply = self._ask(protocol.hw_req_info(**_ROUTE), "hw_get_info", cancel)
        model = reply.model_number.split(b"\0")[0].decode("ascii", "replace").strip()
        return Identity(str(reply.serial_number), model, ".".join(map(str, reply.firmware_version[-3:])))

    def configure(self, cancel: Event | None) -> bool:
        """Enable the stage, write its speeds and its homing, and say whether they were read back."""
        self._port.write(protocol.hw_stop_updatemsgs(**_ROUTE))
        self._port.write(protocol.mod_set_chanenablestate(**_CHANNEL, enable_state=_ENABLE))
        self._port.write(protocol.mot_set_velparams(**_CHANNEL, **_VELOCITY))
        velocity = self._ask(protocol.mot_req_velparams(**_CHANNEL), "mot_get_velparams", cancel)
        self._port.write(protocol.mot_set_homeparams(**_CHANNEL, **_HOMING))
        homing = self._ask(protocol.mot_req_homeparams(**_CHANNEL), "mot_get_homeparams", cancel)
        read = velocity._asdict() | homing._asdict()
        return all(math.isclose(read[name], value, rel_tol=1e-3) for name, value in (_VELOCITY | _HOMING).items())

    def status(self, cancel: Event | None = None) -> Status:
        if self._reply_overdue:
            # Replies keep their order, so any late status comes before the answer to this.
            self.identity(cancel)
        if time.monotonic() - self._kept_alive_s > _KEEP_ALIVE_S:
            self._port.write(protocol.mot_ack_dcstatusupdate(**_ROUTE))
            self._kept_alive_s = time.monotonic()
        reply = self._ask(protocol.mot_req_statusupdate(**_CHANNEL), "mot_get_statusupdate", cancel)
        motions = (reply.moving_forward, reply.moving_reverse, reply.jogging_forward, reply.jogging_reverse)
        return Status(reply.position, any(motions) or reply.homing, reply.homed)

    def _ask(self, request: bytes, reply_name: str, cancel: Event | None = None) -> Any:
        for attempt in range(self._deadlines.attempts):
            self._port.discard_input()
            self._unpacker.buf = b""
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
        self._unpacker.buf += self._port.read()
        while True:
            try:
                message = next(self._unpacker, None)
            except (struct.error, ValueError, IndexError):
                # A message too short for its kind, such as a bare "move completed". The parser has consumed it.
                continue
            if message is None or message.msg == name:
                return message
