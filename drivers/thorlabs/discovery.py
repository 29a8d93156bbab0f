"""Finding Thorlabs motors. A port is written to only if its USB description names the device, or the operator did."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from polarlab.drivers.discovery import Found, Kind, Problem, Search
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.motors import FilterWheel, MotorInfo, Rotator
from polarlab.drivers.thorlabs import fw102c, k10cr1
from polarlab.drivers.thorlabs.port import DEFAULT_DEADLINES, Deadlines, PortError, connected_on, is_allowed, port_key

_Motor = TypeVar("_Motor", Rotator, FilterWheel)

_APT_USB_ID = (0x0403, 0xFAF0)
_WHEEL_DESCRIPTION = re.compile(r"FW ?(102|212)", re.IGNORECASE)
_ID_PREFIXES = {"rotator": "k10cr-", "wheel": "fw-"}

_NO_ROTATOR_REMEDIES = {
    "win32": "Plug it in. If it has no virtual COM port, open Device Manager, tick Load VCP under APT USB Device, "
    "Properties, Advanced, and replug it.",
    "linux": "Plug it in. If it has no virtual COM port (/dev/ttyUSB*), run `sudo modprobe ftdi_sio`, then "
    "`echo 0403 faf0 | sudo tee /sys/bus/usb-serial/drivers/ftdi_sio/new_id`.",
}
_NO_ROTATOR = Problem(
    "rotator",
    "No K10CR1 or K10CR2 was found.",
    _NO_ROTATOR_REMEDIES.get(sys.platform, "This system may give it no virtual COM port. Use Windows or Linux."),
)
_NO_WHEEL = Problem(
    "wheel",
    "No FW102C or FW212C was found.",
    "Plug it in and switch it on. If it shows only as a plain USB serial port, name that port: "
    "Polarlab does not write to ports that it cannot recognize.",
)


def find_rotators(extra_ports: Iterable[str] = (), deadlines: Deadlines = DEFAULT_DEADLINES) -> Search[Rotator]:
    def connect(port: str, _serial_number: str) -> Rotator:
        return k10cr1.K10CR1(port, deadlines)

    return _search(_NO_ROTATOR, extra_ports, lambda port, _: k10cr1.identify(port, _brief(deadlines)), connect)


def find_wheels(extra_ports: Iterable[str] = (), deadlines: Deadlines = DEFAULT_DEADLINES) -> Search[FilterWheel]:
    def connect(port: str, serial_number: str) -> FilterWheel:
        return fw102c.FW102C(port, deadlines, serial_number)

    return _search(
        _NO_WHEEL, extra_ports, lambda port, number: fw102c.identify(port, _brief(deadlines), number), connect
    )


def _brief(deadlines: Deadlines) -> Deadlines:
    """A named port may well hold the other kind of motor, which never answers."""
    return replace(deadlines, attempts=min(deadlines.attempts, 2))


def _described_kind(usb: ListPortInfo) -> Kind | None:
    if (usb.vid, usb.pid) == _APT_USB_ID and (usb.serial_number or "").startswith(k10cr1.SERIAL_PREFIX):
        return "rotator"
    return "wheel" if _WHEEL_DESCRIPTION.search(f"{usb.product} {usb.description}") else None


def _candidates(kind: Kind, extra_ports: Iterable[str]) -> list[tuple[str, str]]:
    """Ports that may be asked, each with its USB serial number."""
    listed = {port_key(usb.device): usb for usb in list_ports.comports() if is_allowed(usb.device)}
    names = {key: usb.device for key, usb in listed.items() if _described_kind(usb) == kind}
    for name in filter(None, map(str.strip, extra_ports)):
        usb = listed.get(port_key(name))
        # Text could pass for a command to any APT controller.
        is_apt = usb is not None and (usb.vid, usb.pid) == _APT_USB_ID
        if usb is None or (_described_kind(usb) in (None, kind) and not (is_apt and kind == "wheel")):
            names.setdefault(port_key(name), name)
    return [(name, (listed[key].serial_number or "") if key in listed else "") for key, name in names.items()]


def _search(
    none_found: Problem,
    extra_ports: Iterable[str],
    identify: Callable[[str, str], MotorInfo],
    connect: Callable[[str, str], _Motor],
) -> Search[_Motor]:
    kind = none_found.kind
    devices: list[Found[_Motor]] = []
    problems: list[Problem] = []
    for port, serial_number in _candidates(kind, extra_ports):
        try:
            info = connected_on(port) or identify(port, serial_number)
        except PortError as error:
            problems.append(Problem(kind, error.cause, error.remedy))
        except DeviceError as error:
            problems.append(Problem(kind, str(error), "Then search again."))
        else:
            if info.id.startswith(_ID_PREFIXES[kind]):
                opener = partial(_open_as, info, partial(connect, port, serial_number))
                devices.append(Found(info.id, kind, info.name, opener, info.serial_number, port))
    return Search(tuple(devices), tuple(problems) if devices or problems else (none_found,))


def _open_as(expected: MotorInfo, connect: Callable[[], _Motor]) -> _Motor:
    """Ports change hands when cables are replugged, and one stage must not get another's zero."""
    motor = connect()
    if motor.info.id != expected.id:
        motor.close()
        raise DeviceError(f"{expected.port} now leads to {motor.info.id}, not {expected.id}. Search for devices again.")
    return motor
