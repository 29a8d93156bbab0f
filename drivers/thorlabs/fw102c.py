"""The FW102C and FW212C filter wheels."""

import re
import time
from collections.abc import Container
from threading import Event

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.motors import MotorInfo, require_slot, wheel_time_s
from polarlab.drivers.thorlabs.port import DEFAULT_DEADLINES, Deadlines, Port, PortError, port_label
from polarlab.processing.core.progress import raise_if_cancelled

_BAUD_RATES = (115_200, 9600)
_MODELS = {6: "FW102C", 12: "FW212C"}
_IDENTITY = re.compile(r"FW(?:102|212)C.*?(\d+\.\d+)?\s*$", re.IGNORECASE)
# After the echo: perhaps a line of text, then the prompt, whose ">" sometimes goes missing.
_AFTER_ECHO = rb"\r\n?(?:([^\r\n> ][^\r\n]*)[\r\n]+)?[> ]"
_KEPT_BYTES = 1024
_MOVE_ATTEMPTS = 2


class _Console:
    """The wheel's command line."""

    def __init__(self, port: Port, deadlines: Deadlines) -> None:
        self.port, self._deadlines = port, deadlines
        self._received = b""
        self._awaited: tuple[re.Pattern[bytes], float] | None = None
        self._reply_overdue = False

    def send(self, command: str, allowed_s: float, cancel: Event | None = None) -> str | None:
        """The text of the reply, or None if no prompt came in time."""
        self._wait(cancel)
        self.port.discard_input()
        self._received = b""
        self.port.write(command.encode("ascii") + b"\r")
        self._awaited = re.compile(re.escape(command.encode("ascii")) + _AFTER_ECHO), time.monotonic() + allowed_s
        return self._wait(cancel)

    def ask(self, query: str, cancel: Event | None = None) -> str:
        if self._reply_overdue and query != "*idn?":
            # Replies keep their order, so any late one comes before the answer to this.
            self.ask("*idn?", cancel)
        for attempt in range(self._deadlines.attempts):
            self._reply_overdue = True
            reply = self.send(query, self._deadlines.reply_s, cancel)
            # Stray bytes that were waiting in the wheel spoil one command.
            if reply and not reply.startswith("Command error"):
                self._reply_overdue = attempt > 0
                return reply
        raise self.port.lose("does not answer")

    def number(self, name: str, allowed: Container[int], cancel: Event | None = None) -> int:
        """A damaged digit is still a digit, so the wheel must say the same twice running."""
        previous = None
        for _ in range(2 * self._deadlines.attempts):
            reply = self.ask(f"{name}?", cancel)
            if reply == previous and reply.isdecimal() and int(reply) in allowed:
                return int(reply)
            previous = reply
        raise DeviceError(f"{self.port.device} answers {previous!r} to {name}?. Switch it off and on.")

    def set_switch(self, name: str, value: int) -> None:
        for _ in range(self._deadlines.attempts):
            self.send(f"{name}={value}", self._deadlines.reply_s)
            if self.number(name, (0, 1)) == value:
                return
        raise DeviceError(f"{self.port.device} did not keep {name}={value}. Switch it off and on.")

    def _wait(self, cancel: Event | None) -> str | None:
        """A cancelled wait is taken up again before the next command, since a turning wheel cannot be stopped."""
        while self._awaited is not None:
            pattern, deadline_s = self._awaited
            raise_if_cancelled(cancel)
            overdue = time.monotonic() > deadline_s
            self._received = (self._received + self.port.read())[-_KEPT_BYTES:]
            match = pattern.search(self._received)
            if match or overdue:
                self._awaited = None
            if match:
                return (match[1] or b"").decode("ascii", "replace").strip()
        return None


def _connect(port_name: str, serial_number: str, deadlines: Deadlines) -> tuple[_Console, MotorInfo, int]:
    for baud in _BAUD_RATES:
        console = _Console(Port(port_name, "The filter wheel", baud=baud), deadlines)
        try:
            console.send("", deadlines.reply_s)
            replies = (console.ask("*idn?") for _ in range(2))
            if identity := next(filter(None, map(_IDENTITY.search, replies)), None):
                slot_count = console.number("pcount", _MODELS)
                # The wheel does not know its serial number; only its USB chip does.
                label = serial_number or port_label(port_name)
                name = f"Thorlabs {_MODELS[slot_count]}"
                return console, MotorInfo(f"fw-{label}", name, serial_number, identity[1] or "", port_name), slot_count
        except DeviceLostError:
            pass
        except BaseException:
            console.port.close()
            raise
        console.port.close()
    raise PortError(f"No FW102C or FW212C answers on {port_name}.", "Switch the wheel on, and check the port.")


def identify(port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES, serial_number: str = "") -> MotorInfo:
    """Ask who is on a port, and change nothing."""
    console, info, _ = _connect(port_name, serial_number, deadlines)
    console.port.close()
    return info


class FW102C:
    """Opening it darkens its position sensors and moves nothing. Its power-up defaults are never written."""

    def __init__(self, port_name: str, deadlines: Deadlines = DEFAULT_DEADLINES, serial_number: str = "") -> None:
        self._deadlines = deadlines
        self._console, self.info, self.slot_count = _connect(port_name, serial_number, deadlines)
        try:
            self._console.port.identified_as(self.info)
            self._console.set_switch("sensors", 0)
            self._fast = self._console.number("speed", (0, 1)) == 1
        except BaseException:
            self.close()
            raise

    def slot(self, cancel: Event | None = None) -> int:
        return self._console.number("pos", range(1, self.slot_count + 1), cancel)

    def move_to(self, slot: int, cancel: Event | None = None) -> int:
        require_slot(self.info.name, slot, self.slot_count)
        raise_if_cancelled(cancel)
        # Its buttons move it too, so the last slot asked for says nothing.
        current = self.slot(cancel)
        # The deadline allows for the long way round, at the slow speed.
        allowed_s = self._deadlines.motion_s(self.slot_count - 1.0)
        for _ in range(_MOVE_ATTEMPTS):
            if current != slot:
                self._console.send(f"pos={slot}", allowed_s, cancel)
                current = self.slot(cancel)
        if current != slot:
            raise DeviceError(
                f"{self.info.name} stopped at slot {current}, short of slot {slot}. Check that it turns freely."
            )
        return current

    def move_time_s(self, from_slot: int, to_slot: int) -> float:
        return wheel_time_s(from_slot, to_slot, self.slot_count, self._fast) / self._deadlines.speed_up

    def is_fast(self) -> bool:
        self._fast = self._console.number("speed", (0, 1)) == 1
        return self._fast

    def set_fast(self, fast: bool) -> None:
        self._console.set_switch("speed", int(fast))
        self._fast = fast

    def close(self) -> None:
        self._console.port.close()
