"""An FW102C or FW212C, byte for byte."""

from polarlab.drivers.motors import slot_steps
from polarlab.drivers.simulated.emulators.base import Emulator
from polarlab.drivers.simulated.mechanics import WheelMechanism

_IDENTITY = "THORLABS FW102C/FW212C Filter Wheel version 1.04"
_UNKNOWN, _INVALID = "Command error CMD_NOT_DEFINED\n", "Command error CMD_ARG_INVALID\n"


class FW102CEmulator(Emulator):
    """Wakes up with its sensors lit and stray bytes in its input. Give it `bench.wheel` to turn that bench's wheel."""

    def __init__(
        self, wheel: WheelMechanism | None = None, *, speed_up: float = 1.0, slot_count: int = 6, seed: int = 0
    ) -> None:
        self.wheel = wheel or WheelMechanism(slot_count, speed_up)
        self.switches = {"sensors": 1, "trig": 0, "baud": 1}
        self.prompt = b"> "
        self.pause_s = 0.0
        """The silence before the echo, and again before the rest of the reply."""
        self._buffer = b"\xff\x00"
        self._turning = False
        super().__init__(seed)

    def _hear(self, data: bytes) -> None:
        self._buffer += data
        while self._is_ready() and b"\r" in self._buffer:
            command, self._buffer = self._buffer.split(b"\r", 1)
            self.received.append(command + b"\r")
            self._send(command + b"\r", self.pause_s)
            self._send(b"", 2 * self.pause_s)
            answer = self._obey(command.decode("latin-1"))
            if not self._turning:
                self._reply(answer.encode() + self.prompt)

    def _is_ready(self) -> bool:
        """Commands wait while the wheel turns, and the prompt marks its arrival."""
        if self._turning and not self.faults.jammed and not self.wheel.remaining_s():
            self._turning = False
            self._reply(self.prompt)
        return not self._turning

    def _obey(self, command: str) -> str:
        wheel = self.wheel
        values = {"*idn": _IDENTITY, "pos": wheel.slot(), "pcount": wheel.slot_count, "speed": int(wheel.fast)}
        values |= self.switches
        if command in ("", "save"):
            return ""
        if command.endswith("?") and command[:-1] in values:
            return f"{values[command[:-1]]}\r"
        name, equals, text = command.partition("=")
        if not equals or name not in values or name == "*idn":
            return _UNKNOWN
        allowed = {"pos": range(1, wheel.slot_count + 1), "pcount": (6, 12)}.get(name, (0, 1))
        if text not in map(str, allowed):
            return _INVALID
        if name == "pos":
            self._turn(int(text))
        elif not self.faults.ignore_settings:
            self._set(name, int(text))
        return ""

    def _set(self, name: str, value: int) -> None:
        if name == "speed":
            self.wheel.fast = bool(value)
        elif name == "pcount":
            self.wheel.slot_count = value
        else:
            self.switches[name] = value

    def _turn(self, slot: int) -> None:
        if self.faults.strikes("ignore_moves"):
            return
        self._turning = True
        steps = slot_steps(self.wheel.slot(), slot, self.wheel.slot_count)
        if steps and self.faults.strikes("stop_short"):
            slot = (slot - 1 - steps // abs(steps)) % self.wheel.slot_count + 1
        if not self.faults.jammed:
            self.wheel.move_to(slot)
