"""What is remembered about devices, for the window and the command line alike.

Devices are keyed by their ids, which follow serial numbers, so a setting stays with its device on any port.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from polarlab.app.workflows.runtime.places import settings_folder
from polarlab.drivers.discovery import KINDS
from polarlab.drivers.motors import ROTATOR_ROLES, Mounting
from polarlab.drivers.thorlabs.port import usb_identity
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.layout import Layout
from polarlab.processing.storage.faults import first_fault
from polarlab.processing.storage.writing import patiently, save_bytes

_file_lock = threading.RLock()


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def changed(self, **changes: Any) -> Self:
        """A checked copy."""
        try:
            return self.model_validate(dict(self) | changes)
        except ValidationError as error:
            raise InputError(f"That device setting is not allowed ({first_fault(error)}). Correct it.") from error


class CameraMemory(_Stored):
    layout: Annotated[str, AfterValidator(lambda name: Layout.parse(name).name)] | None = None
    """For a model that Polarlab does not know."""


class WheelMemory(_Stored):
    slot_names: tuple[str, ...] = ()
    """From slot 1 on. An empty name leaves its slot unnamed."""
    fast: bool | None = None
    """None leaves the wheel's speed as it is."""

    def names_for(self, slot_count: int) -> tuple[str, ...]:
        return (self.slot_names + ("",) * slot_count)[:slot_count]


def _known_role(role: str) -> str:
    if role not in (*KINDS, *ROTATOR_ROLES):
        raise ValueError(f"there is no role {role!r}")
    return role


class DeviceSettings(_Stored):
    version: Annotated[Literal[1, 2], AfterValidator(lambda _: 2)] = 2
    """Version 1 lacks only the roles of the plates."""
    producers: tuple[Path, ...] = ()
    """GenTL producers to load besides those that are found unaided."""
    ports: tuple[str, ...] = ()
    """Serial ports to try besides those that are recognised."""
    port_identities: dict[str, str] = Field(default_factory=dict)
    """The USB device that each port led to when it was named."""
    cameras: dict[str, CameraMemory] = Field(default_factory=dict)
    rotators: dict[str, Mounting] = Field(default_factory=dict)
    wheels: dict[str, WheelMemory] = Field(default_factory=dict)
    connected: dict[Annotated[str, AfterValidator(_known_role)], str] = Field(default_factory=dict)
    """The id of the device in each role that the operator last left connected."""

    def unchanged_ports(self) -> tuple[str, ...]:
        """Names such as COM5 pass to other devices, which must not be written to."""
        return tuple(port for port in self.ports if usb_identity(port) == self.port_identities.get(port, ""))

    def camera(self, device_id: str) -> CameraMemory:
        return self.cameras.get(device_id, CameraMemory())

    def mounting(self, device_id: str) -> Mounting:
        return self.rotators.get(device_id, Mounting())

    def wheel(self, device_id: str) -> WheelMemory:
        return self.wheels.get(device_id, WheelMemory())


def settings_file() -> Path:
    return settings_folder() / "devices.json"


def load_settings() -> DeviceSettings:
    """A file that cannot be read is an error, since a default in place of a polarizer's zero would falsify angles."""
    path = settings_file()
    try:
        with _file_lock:
            return DeviceSettings.model_validate_json(patiently(lambda: path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return DeviceSettings()
    except (OSError, ValueError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else error
        raise PolarlabError(
            f"Cannot read the device settings in {path} ({cause}). Correct the file, or delete it to start afresh."
        ) from error


def update_settings(change: Callable[[DeviceSettings], DeviceSettings]) -> DeviceSettings:
    """Change the file as it is now, which keeps what another window or command has stored meanwhile."""
    with _file_lock:
        before = load_settings()
        if (after := change(before)) != before:
            save_bytes(settings_file(), after.model_dump_json(indent=2).encode(), overwrite=True)
        return after


def remember_producer(path: Path, *, keep: bool = True) -> DeviceSettings:
    """Add a GenTL producer to every search, or with `keep=False` drop it."""
    return update_settings(lambda old: old.changed(producers=_listed(old.producers, Path(path).absolute(), keep)))


def remember_port(port: str, *, keep: bool = True) -> DeviceSettings:
    """Add a serial port to every search, or with `keep=False` drop it."""
    port = port.strip()

    def change(old: DeviceSettings) -> DeviceSettings:
        ports, identities = _listed(old.ports, port, keep), old.port_identities | {port: usb_identity(port)}
        return old.changed(ports=ports, port_identities={name: identities.get(name, "") for name in ports})

    return update_settings(change)


def remember_layout(camera_id: str, layout: Layout | str) -> DeviceSettings:
    memory = CameraMemory(layout=Layout.parse(layout).name)
    return update_settings(lambda old: old.changed(cameras=old.cameras | {camera_id: memory}))


def remember_mounting(rotator_id: str, mounting: Mounting) -> DeviceSettings:
    # As fields, so that they are checked and NumPy's numbers become plain ones.
    return update_settings(lambda old: old.changed(rotators=old.rotators | {rotator_id: vars(mounting)}))


def remember_wheel(wheel_id: str, **changes: Any) -> DeviceSettings:
    """Store new values of fields of `WheelMemory`."""
    return update_settings(
        lambda old: old.changed(wheels=old.wheels | {wheel_id: old.wheel(wheel_id).changed(**changes)})
    )


def remember_connected(role: str, device_id: str | None) -> DeviceSettings:
    """The device gives up any other role. None says that the operator disconnected the one in this role."""

    def change(old: DeviceSettings) -> DeviceSettings:
        others = {key: id_ for key, id_ in old.connected.items() if key != role and id_ != device_id}
        return old.changed(connected=others | ({role: device_id} if device_id else {}))

    return update_settings(change)


_Item = TypeVar("_Item")


def _listed(items: tuple[_Item, ...], item: _Item, keep: bool) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys((*items, item))) if keep else tuple(other for other in items if other != item)
