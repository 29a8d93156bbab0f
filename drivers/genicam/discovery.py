"""Finding GenICam cameras, and saying why one may be missing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from genicam import gentl

from polarlab.drivers.camera import Camera, CameraInfo
from polarlab.drivers.discovery import Found, Problem, Search
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.camera import GenICamCamera
from polarlab.drivers.genicam.models import model_named
from polarlab.drivers.genicam.nodes import FAULTS, cause_of
from polarlab.drivers.genicam.producers import Connection, list_devices, producer_files
from polarlab.processing.core.layout import Layout

_STATUS = gentl.DEVICE_ACCESS_STATUS_LIST
_TAKEN = (_STATUS.DEVICE_ACCESS_STATUS_READONLY, _STATUS.DEVICE_ACCESS_STATUS_BUSY)
_FREE_IT = "Close any other program that uses it, such as ArenaView or SpinView."
_REACH_IT = "Put a GigE camera on the adapter's subnet; for USB on Linux, install the maker's udev rules."
_INSTALL = (
    "Install Lucid's Arena SDK or FLIR's Spinnaker with its 64-bit GenTL producer, or name a .cti file: "
    "with 'Add a producer' in the window, or --cti on the command line."
)
# harvesters also lets plain errors out of a producer whose description file it cannot use.
_PRODUCER_FAULTS = (*FAULTS, OSError, ValueError, RuntimeError)


@dataclass(frozen=True)
class _Identity:
    model: str
    serial_number: str

    @staticmethod
    def of(device: Any) -> "_Identity":
        facts = device.property_dict
        return _Identity((facts["model"] or "Camera").strip(), (facts["serial_number"] or facts["id_"] or "").strip())

    @property
    def name(self) -> str:
        return f"{self.model} {self.serial_number}"

    def id(self, with_model: bool) -> str:
        text = f"{self.model.lower()}-{self.serial_number}" if with_model else self.serial_number
        return re.sub(r"[^\w.]+", "-", text).strip("-")


def find_cameras(extra_producers: Sequence[Path] = ()) -> Search[Camera]:
    """Search every producer, from any thread. Open cameras are listed too, and are not disturbed."""
    files = producer_files(extra_producers)
    problems = [] if files else [Problem("camera", "No GenTL producer is installed.", _INSTALL)]
    routes: dict[_Identity, list[Path]] = {}
    obstacles: dict[_Identity, list[Problem | None]] = {}
    for file in files:
        for device in _search(file, problems):
            identity = _Identity.of(device)
            routes.setdefault(identity, []).append(file)
            obstacles.setdefault(identity, []).append(_obstacle(identity, device))
    # A camera that two producers see needs only one of them to reach it.
    problems += [seen[0] for seen in obstacles.values() if all(seen) and seen[0]]
    if not routes and not problems:
        cause = f"No camera answered through {', '.join(file.name for file in files)}."
        problems.append(Problem("camera", cause, f"Check its cable and power. {_REACH_IT}"))

    found: list[Found[Camera]] = []
    for identity, through in routes.items():
        model, serial = model_named(identity.model), identity.serial_number
        if model.pixel_formats == ():
            problems.append(Problem("camera", f"{identity.name} sends no raw samples.", "Use a mono camera instead."))
            continue
        camera_id = identity.id(len(serial) < 4 or sum(other.serial_number == serial for other in routes) > 1)
        opener = partial(_open, identity, camera_id, tuple(dict.fromkeys(through)))
        found.append(
            Found(
                camera_id, "camera", identity.name, opener, serial, str(through[0]), model.simulated, not model.layout
            )
        )
    return Search(tuple(found), tuple(problems))


def _search(file: Path, problems: list[Problem]) -> list[Any]:
    try:
        if not file.is_file():
            problems.append(Problem("camera", f"There is no GenTL producer at {file}.", "Check the path."))
            return []
        devices, faults = list_devices(file)
    except _PRODUCER_FAULTS as error:
        remedy = "Check that it is a 64-bit .cti file, and reinstall the SDK that it belongs to."
        problems.append(Problem("camera", f"The GenTL producer {file} failed: {cause_of(error)}.", remedy))
        return []
    for cause in dict.fromkeys(map(cause_of, faults)):
        problems.append(Problem("camera", f"{file.name} could not search one of its interfaces: {cause}.", _REACH_IT))
    return devices


def _obstacle(identity: _Identity, device: Any) -> Problem | None:
    status = device.property_dict["access_status"]
    if status in _TAKEN:
        return Problem("camera", f"{identity.name} is in use.", _FREE_IT)
    if status == _STATUS.DEVICE_ACCESS_STATUS_NOACCESS:
        return Problem("camera", f"{identity.name} is in use or out of reach.", f"{_FREE_IT} {_REACH_IT}")
    return None


def _open(identity: _Identity, camera_id: str, files: Sequence[Path], layout: str | Layout | None = None) -> Camera:
    model = model_named(identity.model)
    layout = layout or model.layout
    if layout is None:
        raise DeviceError(
            f"The mosaic of {identity.name} is not known. Name its layout: imx250myr, imx250mzr, mono or its angles. "
            f"{model.advice}".strip()
        )
    info = CameraInfo(camera_id, identity.name, Layout.parse(layout), 0, 0, model.simulated, identity.serial_number)
    failure = DeviceError(f"{identity.name} is not connected. Check its cable and power.")
    for file in files:
        # A camera that was unplugged comes back as a new device, so it is looked up afresh.
        for device in _search(file, []):
            if _Identity.of(device) != identity:
                continue
            try:
                connection = Connection(device)
            except _PRODUCER_FAULTS as error:
                failure = DeviceError(f"{identity.name} could not be opened: {cause_of(error)}. {_FREE_IT} {_REACH_IT}")
            else:
                return GenICamCamera(connection, info, model)
    raise failure
