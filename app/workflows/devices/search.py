"""Finding devices of every kind, real and simulated, and opening them by id with their remembered settings."""

import logging
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from polarlab.app.workflows.devices.settings import DeviceSettings, load_settings
from polarlab.app.workflows.runtime.faults import close_quietly, missing_runtime, operator_message
from polarlab.drivers.camera import Camera
from polarlab.drivers.discovery import (
    DRIVERS,
    KINDS,
    Driver,
    Found,
    Kind,
    Problem,
    Search,
    SearchPlaces,
    is_built_in,
    simulated_devices,
)
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.motors import FilterWheel, Rotator
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout

_log = logging.getLogger(__name__)

# A port that one thread is asking would look busy to another, as when a window searches and connects at once.
_serial_ports = threading.Lock()


def find_devices(
    *, producers: Sequence[Path] = (), ports: Sequence[str] = (), kinds: Sequence[Kind] = KINDS
) -> Search[Any]:
    """Real devices, then simulated ones. `producers` and `ports` are tried besides the remembered ones.

    It can take seconds. A fault in one driver becomes a problem, and hides no other driver's devices.
    """
    settings = load_settings()
    drivers = [driver for kind in kinds for driver in DRIVERS.values() if driver.kind == kind]
    searches = [_search(driver, settings, producers, ports) for driver in drivers]
    real = [device for search in searches for device in search.devices]
    simulated = [device for device in simulated_devices() if device.kind in kinds]
    return Search((*real, *simulated), tuple(problem for search in searches for problem in search.problems))


def open_camera(camera_id: str, *, producers: Sequence[Path] = (), layout: Layout | None = None) -> Camera:
    """Open a camera on the thread that will own it. A missing one is a `DeviceError` that says what to do.

    `layout` names the mosaic of a model that Polarlab does not know, in place of any remembered one.
    """
    return open_found(find_one("camera", camera_id, producers, ()), layout=layout)  # type: ignore[no-any-return]


def open_rotator(rotator_id: str, *, ports: Sequence[str] = ()) -> Rotator:
    """Like `open_camera`. The rotator has its remembered mounting."""
    return open_found(find_one("rotator", rotator_id, (), ports))  # type: ignore[no-any-return]


def open_wheel(wheel_id: str, *, ports: Sequence[str] = ()) -> FilterWheel:
    """Like `open_camera`. The wheel has its remembered speed."""
    return open_found(find_one("wheel", wheel_id, (), ports))  # type: ignore[no-any-return]


def open_found(found: Found[Any], *, layout: Layout | None = None) -> Any:
    """Open what a search has found, with its remembered settings."""
    if found.kind == "camera":
        return _open_camera(found, layout)
    settings = load_settings()
    with nullcontext() if found.simulated else _serial_ports:
        motor = found.open()
    try:
        if found.kind == "rotator":
            motor.mounting = settings.mounting(found.id)
        elif (fast := settings.wheel(found.id).fast) is not None and fast != motor.is_fast():
            motor.set_fast(fast)
    except BaseException:
        close_quietly(motor.close, found.name)
        raise
    return motor


def _open_camera(found: Found[Camera], layout: Layout | None) -> Camera:
    if is_built_in(found):
        camera = found.open()
        if layout not in (None, camera.info.layout):
            camera.close()
            raise InputError(f"{found.name} has the layout {camera.info.layout}, not {layout}. Name no layout.")
        return camera
    if layout is None and (remembered := load_settings().camera(found.id).layout):
        layout = Layout.parse(remembered)
    return found.open() if layout is None else found.open(layout=layout)


def find_one(kind: Kind, device_id: str, producers: Sequence[Path], ports: Sequence[str]) -> Found[Any]:
    device_id = device_id.strip()
    for device in simulated_devices():
        if (device.kind, device.id) == (kind, device_id):
            return device
    search = find_devices(producers=producers, ports=ports, kinds=[kind])
    for device in search.devices:
        if device.id == device_id:
            return device
    raise missing_device(kind, device_id, search)


def missing_device(what: str, device_id: str, search: Search[Any]) -> DeviceError:
    parts = [f"No {what} has the id {device_id!r}."]
    if real_ids := [device.id for device in search.devices if not is_built_in(device)]:
        parts.append(f"Found: {', '.join(real_ids)}.")
    parts += [f"{problem.cause} {problem.remedy}" for problem in search.problems]
    parts.append("`polarlab devices` lists what is connected.")
    return DeviceError(" ".join(parts))


def _search(driver: Driver, settings: DeviceSettings, producers: Sequence[Path], ports: Sequence[str]) -> Search[Any]:
    if driver.search is None:
        return Search(())
    kind = driver.kind
    try:
        with nullcontext() if kind == "camera" else _serial_ports:
            remembered = () if kind == "camera" else settings.unchanged_ports()
            places = SearchPlaces(tuple(dict.fromkeys((*settings.producers, *producers))), (*remembered, *ports))
            found = driver.search(places)
        return Search(tuple(device for device in found.devices if device.kind == kind), tuple(found.problems))
    except ImportError as error:
        _log.exception("The driver %s did not load", driver.name)
        remedy = "Install the system libraries that it needs (the manual's Install page lists ours), and start again."
        cause = f"The {kind} driver did not load for {driver.title} ({error})."
        return Search((), (Problem(kind, cause, missing_runtime(error) or remedy),))
    except Exception as error:
        _log.exception("The search by the driver %s failed", driver.name)
        cause = operator_message(error, f"The search for {driver.title}")
        return Search((), (Problem(kind, cause, "Plug the device in again, and search once more."),))
