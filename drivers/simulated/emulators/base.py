"""A device at the far end of a pseudo-terminal, which real drivers open as a serial port. Not on Windows."""

import os
import random
import select
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from polarlab.drivers.errors import DeviceError

_TICK_S = 0.002
_KEPT_MESSAGES = 10_000


@dataclass
class Faults:
    """Set these from any thread. Each count runs down as its fault happens."""

    stalled: bool = False
    """It hears nothing and says nothing."""
    jammed: bool = False
    """A move that begins never ends."""
    drop_replies: int = 0
    garble_replies: int = 0
    """One byte of each is changed."""
    delay_replies: int = 0
    """Each comes `delay_s` late, and holds up those behind it."""
    delay_s: float = 0.5
    ignore_moves: int = 0
    stop_short: int = 0
    """Moves that end early, and are announced as complete."""
    ignore_settings: bool = False

    def strikes(self, name: str) -> bool:
        remaining: int = getattr(self, name)
        if remaining > 0:
            setattr(self, name, remaining - 1)
        return remaining > 0


class Emulator(ABC):
    """Runs from its construction until `close` or `vanish`. A subclass calls this constructor last."""

    def __init__(self, seed: int) -> None:
        self.faults = Faults()
        self.received: deque[bytes] = deque(maxlen=_KEPT_MESSAGES)
        """The latest commands, byte for byte."""
        self._random = random.Random(seed)
        self._outbox: deque[tuple[float, bytes]] = deque(maxlen=_KEPT_MESSAGES)
        self._closing = threading.Event()
        self._near, self._far, self.port = _open_terminal()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def vanish(self) -> None:
        """As when the cable is pulled."""
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=10)

    @abstractmethod
    def _hear(self, data: bytes) -> None:
        """Called with whatever has arrived, and at every tick with nothing."""

    def _reply(self, reply: bytes) -> None:
        if self.faults.strikes("drop_replies"):
            return
        if self.faults.strikes("garble_replies"):
            damaged = bytearray(reply)
            damaged[self._random.randrange(len(reply))] ^= 1 << self._random.randrange(8)
            reply = bytes(damaged)
        self._send(reply, self.faults.delay_s if self.faults.strikes("delay_replies") else 0.0)

    def _send(self, data: bytes, delay_s: float = 0.0) -> None:
        self._outbox.append((time.monotonic() + delay_s, data))

    def _run(self) -> None:
        try:
            while not self._closing.is_set():
                readable, _, _ = select.select([self._near], [], [], _TICK_S)
                data = os.read(self._near, 4096) if readable else b""
                if self.faults.stalled:
                    continue
                self._hear(data)
                while self._outbox and self._outbox[0][0] <= time.monotonic():
                    with suppress(BlockingIOError):
                        os.write(self._near, self._outbox.popleft()[1])
        finally:
            os.close(self._near)
            os.close(self._far)


def _open_terminal() -> tuple[int, int, str]:
    if sys.platform == "win32":
        raise DeviceError("Motor emulators need a pseudo-terminal, which Windows lacks. Use the simulated motors.")
    import tty

    near, far = os.openpty()
    tty.setraw(far)
    os.set_blocking(near, False)
    return near, far, os.ttyname(far)
