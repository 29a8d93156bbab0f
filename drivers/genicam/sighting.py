"""What one producer sees, as plain data, and opening a camera through it. Both load it into the calling process."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genicam import gentl

from polarlab.drivers.camera import CameraInfo
from polarlab.drivers.discovery import Problem
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.nodes import FAULTS, cause_of
from polarlab.drivers.genicam.producers import Connection, list_devices, vendor_of

if TYPE_CHECKING:
    from polarlab.drivers.genicam.camera import GenICamCamera

REACH_IT = "Put a GigE camera on the adapter's subnet; for USB on Linux, install the maker's udev rules."
_FREE_IT = "Close any other program that uses it, such as ArenaView or SpinView."
_STATUS = gentl.DEVICE_ACCESS_STATUS_LIST
_TAKEN = (_STATUS.DEVICE_ACCESS_STATUS_READONLY, _STATUS.DEVICE_ACCESS_STATUS_BUSY)
# harvesters also lets plain errors out of a producer whose description file it cannot use.
_PRODUCER_FAULTS = (*FAULTS, OSError, ValueError, RuntimeError)


@dataclass(frozen=True)
class CameraIdentity:
    model: str
    serial_number: str

    @staticmethod
    def of(device: Any) -> "CameraIdentity":
        return CameraIdentity(
            _text(device, "model") or "Camera", _text(device, "serial_number") or _text(device, "id_")
        )

    @property
    def name(self) -> str:
        return f"{self.model} {self.serial_number}"

    def id(self, with_model: bool) -> str:
        text = f"{self.model.lower()}-{self.serial_number}" if with_model else self.serial_number
        return re.sub(r"[^\w.]+", "-", text).strip("-")


@dataclass(frozen=True)
class Sighting:
    identity: CameraIdentity
    vendor: str
    obstacle: Problem | None


@dataclass(frozen=True)
class Sightings:
    producer_vendor: str = ""
    cameras: tuple[Sighting, ...] = ()
    problems: tuple[Problem, ...] = ()


def sight(file: Path) -> Sightings:
    try:
        devices, faults = list_devices(file)
    except _PRODUCER_FAULTS as error:
        remedy = "Check that it is a 64-bit .cti file, and reinstall the SDK that it belongs to."
        return Sightings(problems=(Problem("camera", f"The GenTL producer {file} failed: {cause_of(error)}.", remedy),))
    problems = tuple(
        Problem("camera", f"{file.name} could not search one of its interfaces: {cause}.", REACH_IT)
        for cause in dict.fromkeys(map(cause_of, faults))
    )
    cameras = tuple(
        Sighting(CameraIdentity.of(device), _text(device, "vendor"), _obstacle(device)) for device in devices
    )
    return Sightings(vendor_of(file), cameras, problems)


def connect(file: Path, identity: CameraIdentity, info: CameraInfo) -> "GenICamCamera":
    # A search does without these, and without numba behind them.
    from polarlab.drivers.genicam.camera import GenICamCamera
    from polarlab.drivers.genicam.models import model_named

    failure = DeviceError(f"{identity.name} is not connected. Check its cable and power.")
    try:
        # A camera that was unplugged comes back as a new device, so it is looked up afresh.
        devices, _ = list_devices(file)
    except _PRODUCER_FAULTS as error:
        raise DeviceError(f"The GenTL producer {file} failed: {cause_of(error)}. Reinstall its SDK.") from error
    for device in devices:
        if CameraIdentity.of(device) == identity:
            try:
                connection = Connection(device)
            except _PRODUCER_FAULTS as error:
                is_contested = isinstance(error, gentl.GenericException)
                remedy = f"{_FREE_IT} {REACH_IT}" if is_contested else "Use its maker's newest producer and firmware."
                failure = DeviceError(f"{identity.name} could not be opened: {cause_of(error)}. {remedy}")
            else:
                return GenICamCamera(connection, info, model_named(identity.model))
    raise failure


def _text(device: Any, fact: str) -> str:
    """Some producers leave rubbish after a string's end."""
    return re.split(r"[\0\ud800-\udfff]", device.property_dict[fact] or "")[0].strip()


def _obstacle(device: Any) -> Problem | None:
    name, status = CameraIdentity.of(device).name, device.property_dict["access_status"]
    if status in _TAKEN:
        return Problem("camera", f"{name} is in use.", _FREE_IT)
    if status == _STATUS.DEVICE_ACCESS_STATUS_NOACCESS:
        return Problem("camera", f"{name} is in use or out of reach.", f"{_FREE_IT} {REACH_IT}")
    return None
