"""Serial ports whose faults are `DeviceError`s, and the deadlines of the drivers that use them."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath

import serial
from serial.tools import list_ports

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.motors import MotorInfo

ALLOWED_PORTS_VARIABLE = "POLARLAB_SERIAL_PORTS"
"""Comma-separated patterns. When it is set, no other port is listed or opened."""

_READ_SLICE_S = 0.02

if sys.platform == "win32":
    _PORT_FAULTS = (OSError,)
else:
    import termios

    _PORT_FAULTS = (OSError, termios.error)

_connected: dict[str, MotorInfo] = {}


@dataclass(frozen=True)
class Deadlines:
    reply_s: float = 0.5
    attempts: int = 4
    """How often a request is sent before the device counts as lost."""
    start_s: float = 1.0
    """How long a stage may stand still after it was told to move."""
    margin_s: float = 2.0
    poll_s: float = 0.01
    speed_up: float = 1.0
    """How many times faster than the real device an emulator moves."""
    pause_s: float = 0.2
    """After an APT command that has no reply. A controller that is spoken to sooner can lock up."""

    def motion_s(self, real_time_s: float) -> float:
        return 2 * real_time_s / self.speed_up + self.margin_s


DEFAULT_DEADLINES = Deadlines()


class PortError(DeviceError):
    """A port cannot be opened, or does not lead to the device expected."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause, self.remedy = cause, remedy


def port_key(name: str) -> str:
    """The same for every name of one port, such as a link in /dev/serial/by-id."""
    return name.upper().removeprefix("\\\\.\\") if sys.platform == "win32" else os.path.realpath(name)


def port_label(name: str) -> str:
    """Stands in for a serial number. A link's own name is kept, since it follows the device."""
    return port_key(name) if sys.platform == "win32" else PurePosixPath(name).name


def usb_identity(port: str) -> str:
    """What is plugged in under a port's name now, or nothing if that is no USB device."""
    found = (usb for usb in list_ports.comports() if port_key(usb.device) == port_key(port) and usb.vid is not None)
    return next((f"{usb.vid}:{usb.pid}:{usb.serial_number}" for usb in found), "")


def is_allowed(name: str) -> bool:
    patterns = os.environ.get(ALLOWED_PORTS_VARIABLE)
    return not patterns or any(fnmatch(port_key(name), port_key(each.strip())) for each in patterns.split(","))


def connected_on(name: str) -> MotorInfo | None:
    """The device that this program has open on a port."""
    return _connected.get(port_key(name))


def explain_refusal(name: str, error: Exception) -> PortError:
    code = getattr(error, "errno", None)
    # On Windows, pyserial keeps only the text of the error, and a busy port is "access denied".
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return PortError(
            f"Serial port {name} is in use.",
            "Close the program that holds it, such as Kinesis, the wheel's own software or another Polarlab.",
        )
    if code in (errno.EACCES, errno.EPERM):
        return PortError(
            f"You have no permission to open serial port {name}.",
            "Run `sudo usermod -aG dialout $USER` (the group is uucp on Arch), then log out and in.",
        )
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        return PortError(f"There is no serial port {name}.", "Check its name, the cable and the power.")
    return PortError(f"{name} cannot be opened as a serial port ({error}).", "Check its name, and replug the cable.")


class Port:
    def __init__(self, name: str, device: str, *, baud: int = 115_200, rtscts: bool = False) -> None:
        self.name, self.device = name, device
        self._key = port_key(name)
        self._lost = ""
        if not is_allowed(name):
            raise PortError(
                f"There is no serial port {name} among those that {ALLOWED_PORTS_VARIABLE} allows.",
                "Check its name, or add it to that variable.",
            )
        try:
            self._serial = serial.Serial(
                name, baud, timeout=_READ_SLICE_S, write_timeout=1.0, rtscts=rtscts, exclusive=True
            )
        except (*_PORT_FAULTS, ValueError) as error:
            raise explain_refusal(name, error) from error

    @property
    def is_lost(self) -> bool:
        return bool(self._lost)

    def identified_as(self, info: MotorInfo) -> None:
        self.device = info.name
        _connected[self._key] = info

    def write(self, message: bytes) -> None:
        with self._guarded():
            self._serial.write(message)

    def read(self) -> bytes:
        """What has arrived. Waits a moment for the first byte."""
        with self._guarded():
            return bytes(self._serial.read(max(self._serial.in_waiting, 1)))

    def discard_input(self) -> None:
        with self._guarded():
            self._serial.reset_input_buffer()

    def lose(self, cause: str) -> DeviceLostError:
        """Refuse all further use, since late replies could pass for fresh ones."""
        self._lost = f"{self.device} on {self.name} {cause}. Check its cable and power, then connect again."
        return DeviceLostError(self._lost)

    def close(self, last_words: bytes = b"") -> None:
        """`last_words` go even to a device that has stopped answering, since it may still listen."""
        if not self._serial.is_open:
            return
        _connected.pop(self._key, None)
        with suppress(*_PORT_FAULTS):
            self._serial.write(last_words)
        with suppress(*_PORT_FAULTS):
            self._serial.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        if self._lost:
            raise DeviceLostError(self._lost)
        if not self._serial.is_open:
            raise DeviceError(f"{self.device} is closed. Open it again.")
        try:
            yield
        except _PORT_FAULTS as error:
            raise self.lose("was disconnected") from error
