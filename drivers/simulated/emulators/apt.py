"""What APT motor controllers have in common."""

import struct
import time
from abc import abstractmethod

from polarlab.drivers.simulated.emulators.base import Emulator
from polarlab.drivers.simulated.mechanics import StageMechanism

_ADDRESS, _HOST, _HAS_PAYLOAD = 0x50, 0x01, 0x80
_START_LAG_S = 0.11
_MOVING, _HOMING, _HOMED, _ENABLED = 0x10, 0x200, 0x400, 0x8000_0000
_VELOCITY_LAYOUT, _HOME_LAYOUT = struct.Struct("<H3l"), struct.Struct("<3H2l")
_PAYLOAD_BYTES = {0x0413: _VELOCITY_LAYOUT.size, 0x0440: _HOME_LAYOUT.size, 0x0453: 6}


class AptEmulator(Emulator):
    """Wakes up disabled, not homed and far too slow."""

    _counts_per_deg: float
    _per_deg_s: float
    _per_deg_s2: float
    _status_request: int
    stage_id = 0

    def __init__(self, stage: StageMechanism, model: str, serial_number: int, seed: int) -> None:
        self.stage = stage
        self.model, self.serial_number = model, serial_number
        self.announces_arrival = True
        self.bare_announcements = False
        """The message that a move is complete comes without its status."""
        self.end_error_deg = 0.0
        self.start_lag_s = _START_LAG_S / self.stage.speed_up
        """How long status goes on saying "at rest" after a command to move."""
        self._buffer = b""
        self._reset()
        super().__init__(seed)

    def power_cycle(self) -> None:
        self.stage.power_cycle()
        self._reset()

    def _reset(self) -> None:
        self._enabled = self._stuck = False
        self._velocity = _VELOCITY_LAYOUT.pack(1, 0, 1, 1000)
        self._homing = _HOME_LAYOUT.pack(1, 1, 4, 1000, 0)
        self._announcement: int | None = None
        self._lagging_until_s, self._lagging_status = 0.0, b""
        self._homing_reports = 0

    def _hear(self, data: bytes) -> None:
        self._buffer += data
        while len(self._buffer) >= 6:
            message_id, length, destination, source = struct.unpack_from("<HHBB", self._buffer)
            length = length if destination & _HAS_PAYLOAD else 0
            addressed = (destination & ~_HAS_PAYLOAD, source) == (_ADDRESS, _HOST)
            if not addressed or length != _PAYLOAD_BYTES.get(message_id, 0):
                self._buffer = self._buffer[1:]
                continue
            if len(self._buffer) < 6 + length:
                break
            message, self._buffer = self._buffer[: 6 + length], self._buffer[6 + length :]
            self.received.append(message)
            self._obey(message_id, message)
        if self._announcement and not self._stuck and not self.stage.reading().moving:
            message_id, self._announcement = self._announcement, None
            if self.announces_arrival:
                self._answer(message_id, b"" if message_id == 0x0444 or self.bare_announcements else self._status())

    def _obey(self, message_id: int, message: bytes) -> None:
        match message_id:
            case 0x0005:
                identity = (self.serial_number, self.model.encode(), 16, 3, 0, 1, 0, self.stage_id, 1, 0, 1)
                self._answer(0x0006, struct.pack("<l8sH4B58x4H", *identity))
            case 0x0210:
                self._enabled = message[3] == 1
            case 0x0413 if not self.faults.ignore_settings:
                self._velocity = message[6:]
            case 0x0414:
                self._answer(0x0415, self._velocity)
            case 0x0440 if not self.faults.ignore_settings:
                self._homing = message[6:]
            case 0x0441:
                self._answer(0x0442, self._homing)
            case 0x0443:
                self._begin(None)
            case 0x0453:
                self._begin(struct.unpack_from("<l", message, 8)[0] / self._counts_per_deg)
            case 0x0465:
                self.stage.stop()
                self._stuck, self._announcement, self._lagging_until_s, self._homing_reports = False, 0x0466, 0.0, 0
            case self._status_request:
                self._answer(message_id + 1, self._polled_status())

    def _begin(self, target_deg: float | None) -> None:
        """Home if there is no target."""
        if not self._enabled or self.faults.strikes("ignore_moves"):
            return
        self._lagging_status, self._lagging_until_s = self._status(), time.monotonic() + self.start_lag_s
        self._announcement = 0x0444 if target_deg is None else 0x0464
        self._stuck = self.faults.jammed
        if self._stuck:
            return
        short = self.faults.strikes("stop_short")
        if target_deg is None:
            self.stage.home(max(_HOME_LAYOUT.unpack(self._homing)[3], 1) / self._per_deg_s)
            self._homing_reports = 3
            if short:
                self.stage.stop()
            return
        if short:
            target_deg = (target_deg + self.stage.reading().stage_deg) / 2
        _, _, acceleration, velocity = _VELOCITY_LAYOUT.unpack(self._velocity)
        self.stage.move_to(
            target_deg + self.end_error_deg, max(velocity, 1) / self._per_deg_s, max(acceleration, 1) / self._per_deg_s2
        )

    def _polled_status(self) -> bytes:
        if time.monotonic() < self._lagging_until_s:
            return self._lagging_status
        # A real stage takes seconds to home, so polling sees it happen however great the speed-up.
        status = self._status(_HOMING if self._homing_reports else 0)
        self._homing_reports = max(self._homing_reports - 1, 0)
        return status

    def _status(self, flags: int = 0) -> bytes:
        stage_deg, moving, homing, homed = self.stage.reading()
        flags |= _MOVING * (moving or self._stuck) | _HOMING * homing | _HOMED * homed | _ENABLED * self._enabled
        return self._pack_status(round(stage_deg * self._counts_per_deg), flags)

    @abstractmethod
    def _pack_status(self, counts: int, flags: int) -> bytes: ...

    def _answer(self, message_id: int, payload: bytes) -> None:
        host = 0 if self.model == "K10CR2" else _HOST
        destination = host | _HAS_PAYLOAD if payload else host
        self._reply(struct.pack("<HHBB", message_id, len(payload) or 1, destination, _ADDRESS) + payload)
