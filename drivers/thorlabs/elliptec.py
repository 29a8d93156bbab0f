"""The Elliptec bus: up to 16 modules on one serial port, each with a hexadecimal digit for its address."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from polarlab.drivers.thorlabs.port import Deadlines, Port, port_key
from polarlab.processing.core.progress import raise_if_cancelled

ADDRESSES = "0123456789ABCDEF"

_BAUD = 9600
_REPLY = re.compile(rb"([0-9A-F])(?:(GS)([0-9A-F]{2})|(PO)([0-9A-F]{8})|(IN)([0-9A-F]{30}))\r\n")
_SCAN_SHARE = 0.2
"""Of a reply's deadline, for which a search listens to each address. An identity takes 37 ms on the wire."""
_TURN_SLICE_S = 0.02

_buses: dict[str, "ElliptecBus"] = {}
_buses_lock = threading.Lock()


class ElliptecReply(NamedTuple):
    kind: str
    """GS for a status, PO for a position, or IN for an identity."""
    digits: str

    @property
    def number(self) -> int:
        return int.from_bytes(bytes.fromhex(self.digits), signed=self.kind == "PO")


def is_open_bus(port_name: str) -> bool:
    return port_key(port_name) in _buses


class ElliptecBus:
    """Shared by the threads that own its modules. All answer on one wire, so only one may be spoken to at a time."""

    def __init__(self, port_name: str) -> None:
        self.port = Port(port_name, "The Elliptec bus", baud=_BAUD)
        self.claimed: set[str] = set()
        """The addresses that a driver has open."""
        self._key = port_key(port_name)
        self._turn = threading.RLock()
        self._users = 0
        self._heard = b""

    @staticmethod
    def join(port_name: str) -> "ElliptecBus":
        """Open the port, or share it if it is open. Each call needs its `leave`."""
        with _buses_lock:
            bus = _buses.get(key := port_key(port_name))
            if bus is not None and bus.port.is_lost:
                # A module that has yet to notice must not keep the others from coming back.
                _buses.pop(key).port.close()
                bus = None
            if bus is None:
                bus = _buses[key] = ElliptecBus(port_name)
            bus._users += 1
            return bus

    def leave(self) -> None:
        with _buses_lock:
            self._users -= 1
            if not self._users and _buses.get(self._key) is self:
                _buses.pop(self._key).port.close()

    @contextmanager
    def turn(self, cancel: threading.Event | None = None) -> Iterator[None]:
        """Every holder's work has a deadline, and so has this wait."""
        while not self._turn.acquire(timeout=_TURN_SLICE_S):
            raise_if_cancelled(cancel)
        try:
            yield
        finally:
            self._turn.release()

    def send(self, address: str, command: str) -> None:
        self.port.discard_input()
        self._heard = b""
        # A carriage return clears what a module has half received.
        self.port.write(f"\r{address}{command}".encode())

    def receive(self, address: str, wait_s: float) -> Iterator[ElliptecReply]:
        """The module's sound replies, as they come."""
        deadline_s = time.monotonic() + wait_s
        while time.monotonic() < deadline_s:
            self._heard += self.port.read()
            while match := _REPLY.search(self._heard):
                self._heard = self._heard[match.end() :]
                sender, kind, digits = (part.decode() for part in match.groups() if part)
                if sender == address:
                    yield ElliptecReply(kind, digits)

    def scan(self, deadlines: Deadlines) -> list[str]:
        """The addresses from which anything like an identity came, even a damaged or a late one."""
        heard = b""
        with self.turn():
            self.port.discard_input()
            for address in ADDRESSES:
                self.port.write(request := f"\r{address}in".encode())
                deadline_s = time.monotonic() + deadlines.reply_s * _SCAN_SHARE
                whole = re.compile(address.encode() + rb"IN.*\n")
                while time.monotonic() < deadline_s and not whole.search(heard):
                    heard += self.port.read()
                if request[1:] in heard or b"Command error" in heard:
                    return []  # Some other device, which echoes or complains.
        return [address for address in ADDRESSES if f"{address}IN".encode() in heard]
