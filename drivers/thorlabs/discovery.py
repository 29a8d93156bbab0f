"""Finding Thorlabs motors. A port is written to only if its USB description names the device, or the operator did."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from polarlab.drivers.discovery import Found, Kind, Problem, Search
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.motors import FilterWheel, MotorInfo, Rotator
from polarlab.drivers.thorlabs import ell14, fw102c
from polarlab.drivers.thorlabs.apt_stage import AptStage, read_identity
from polarlab.drivers.thorlabs.elliptec import is_open_bus
from polarlab.drivers.thorlabs.k10cr1 import K10CR1
from polarlab.drivers.thorlabs.kdc101 import KDC101
from polarlab.drivers.thorlabs.port import DEFAULT_DEADLINES, Deadlines, PortError, connected_on, is_allowed, port_key

_Motor = TypeVar("_Motor", Rotator, FilterWheel)

_APT_USB_ID = (0x0403, 0xFAF0)
_ELLIPTEC_USB_ID = (0x0403, 0x6015)
"""Many other adapters have this chip too, so such a port must still be named."""
_WHEEL_DESCRIPTION = re.compile(r"FW ?(102|212)", re.IGNORECASE)
_APT_STAGES: tuple[type[AptStage], ...] = (K10CR1, KDC101)

_NO_ROTATOR_REMEDIES = {
    "win32": "Plug it in. If it has no virtual COM port, open Device Manager, tick Load VCP under APT USB Device, "
    "Properties, Advanced, and replug it.",
    "linux": "Plug it in. If it has no virtual COM port (/dev/ttyUSB*), run `sudo modprobe ftdi_sio`, then "
    "`echo 0403 faf0 | sudo tee /sys/bus/usb-serial/drivers/ftdi_sio/new_id`.",
}
_NO_ROTATOR = Problem(
    "rotator",
    "No K10CR1, K10CR2, KDC101 or ELL14 was found.",
    _NO_ROTATOR_REMEDIES.get(sys.platform, "This system may give it no virtual COM port. Use Windows or Linux.")
    + " An ELL14 shows only as a plain USB serial port: name that port.",
)
_NO_WHEEL = Problem(
    "wheel",
    "No FW102C or FW212C was found.",
    "Plug it in and switch it on. If it shows only as a plain USB serial port, name that port: "
    "Polarlab does not write to ports that it cannot recognize.",
)


def find_rotators(extra_ports: Iterable[str] = (), deadlines: Deadlines = DEFAULT_DEADLINES) -> Search[Rotator]:
    return _search(_NO_ROTATOR, extra_ports, partial(_rotators_on, deadlines))


def find_wheels(extra_ports: Iterable[str] = (), deadlines: Deadlines = DEFAULT_DEADLINES) -> Search[FilterWheel]:
    return _search(_NO_WHEEL, extra_ports, partial(_wheels_on, deadlines))


def _rotators_on(deadlines: Deadlines, port: str, usb: ListPortInfo | None) -> Iterator[Found[Rotator] | PortError]:
    if info := connected_on(port):
        for known in _APT_STAGES:
            if info.id.startswith(known.model.id_prefix):
                yield _found("rotator", info, partial(known, port, deadlines))
        return
    usb_id = usb and (usb.vid, usb.pid)
    may_be_apt = usb_id != _ELLIPTEC_USB_ID and not is_open_bus(port)
    if may_be_apt and (identity := read_identity(port, _brief(deadlines))):
        if (stage := _apt_stage(identity.serial_number)) is None:
            cause = f"{port} leads to a {identity.model} ({identity.serial_number}), which Polarlab does not drive."
            raise PortError(cause, "Name the rotator's port.")
        yield _found("rotator", stage.describe(identity, port), partial(stage, port, deadlines))
        return
    # Text could pass for a command to any APT controller.
    mounts = {} if usb_id == _APT_USB_ID else ell14.identify_all(port, _brief(deadlines))
    if not mounts:
        raise PortError(f"No rotator answers on {port}.", "Check the port and the power, and replug it.")
    for address, mount in mounts.items():
        connect = partial(ell14.ELL14, port, address, deadlines)
        yield mount if isinstance(mount, PortError) else _found("rotator", mount, connect)


def _wheels_on(deadlines: Deadlines, port: str, usb: ListPortInfo | None) -> Iterator[Found[FilterWheel]]:
    if is_open_bus(port):
        return
    serial_number = (usb and usb.serial_number) or ""
    info = connected_on(port) or fw102c.identify(port, _brief(deadlines), serial_number)
    if info.id.startswith("fw-"):
        yield _found("wheel", info, partial(fw102c.FW102C, port, deadlines, serial_number))


def _found(kind: Kind, info: MotorInfo, connect: Callable[[], _Motor]) -> Found[_Motor]:
    return Found(info.id, kind, info.name, partial(_open_as, info, connect), info.serial_number, info.port)


def _brief(deadlines: Deadlines) -> Deadlines:
    """A named port may well hold the other kind of motor, which never answers."""
    return replace(deadlines, attempts=min(deadlines.attempts, 2))


def _apt_stage(serial_number: str) -> type[AptStage] | None:
    return next((stage for stage in _APT_STAGES if serial_number.startswith(stage.model.serial_prefix)), None)


def _described_kind(usb: ListPortInfo) -> Kind | None:
    if (usb.vid, usb.pid) == _APT_USB_ID and _apt_stage(usb.serial_number or ""):
        return "rotator"
    return "wheel" if _WHEEL_DESCRIPTION.search(f"{usb.product} {usb.description}") else None


def _candidates(kind: Kind, extra_ports: Iterable[str]) -> list[tuple[str, ListPortInfo | None]]:
    """Ports that may be asked, each with what USB says of it."""
    listed = {port_key(usb.device): usb for usb in list_ports.comports() if is_allowed(usb.device)}
    names = {key: usb.device for key, usb in listed.items() if _described_kind(usb) == kind}
    for name in filter(None, map(str.strip, extra_ports)):
        usb = listed.get(port_key(name))
        # Text could pass for a command to any APT controller.
        is_apt = usb is not None and (usb.vid, usb.pid) == _APT_USB_ID
        if usb is None or (_described_kind(usb) in (None, kind) and not (is_apt and kind == "wheel")):
            names.setdefault(port_key(name), name)
    return [(name, listed.get(key)) for key, name in names.items()]


def _search(
    none_found: Problem,
    extra_ports: Iterable[str],
    motors_on: Callable[[str, ListPortInfo | None], Iterator[Found[_Motor] | PortError]],
) -> Search[_Motor]:
    kind = none_found.kind
    devices: list[Found[_Motor]] = []
    problems: list[Problem] = []
    for port, usb in _candidates(kind, extra_ports):
        try:
            for found in motors_on(port, usb):
                if isinstance(found, PortError):
                    problems.append(Problem(kind, found.cause, found.remedy))
                else:
                    devices.append(found)
        except PortError as error:
            problems.append(Problem(kind, error.cause, error.remedy))
        except DeviceError as error:
            problems.append(Problem(kind, str(error), "Then search again."))
    return Search(tuple(devices), tuple(problems) if devices or problems else (none_found,))


def _open_as(expected: MotorInfo, connect: Callable[[], _Motor]) -> _Motor:
    """Ports change hands when cables are replugged, and one stage must not get another's zero."""
    motor = connect()
    if motor.info.id != expected.id:
        motor.close()
        raise DeviceError(f"{expected.port} now leads to {motor.info.id}, not {expected.id}. Search for devices again.")
    return motor
