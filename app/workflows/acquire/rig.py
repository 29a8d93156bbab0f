"""The devices of an acquisition, each motor under the name of its role."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from polarlab.app.workflows.acquire.hand import HandRotator
from polarlab.drivers.camera import Camera
from polarlab.drivers.motors import CAMERA_PLATE, LIGHT_PLATE, ROTATOR, FilterWheel, Rotator
from polarlab.processing.files.dataset.format import DeviceIdentity

__all__ = ["CAMERA_PLATE", "LIGHT_PLATE", "ROTATOR", "WHEEL", "Rig", "SimulatedTable"]

WHEEL = "wheel"
"""The role of the colour filters' wheel, as datasets store it."""


class SimulatedTable(Protocol):
    """Where a simulator's scenes stand. A run does there what an operator would."""

    speed_up: float

    def set_out(self, number: int, words: Collection[str] = ()) -> None:
        """Scenes count from 1. On a bench with plates, 0 is the reference: air, or light polarized at 0°.

        `words` are the scene's name and tags, which may choose what it shows.
        """

    def cover_lens(self) -> None:
        """Until the next `set_out`."""


@dataclass(frozen=True)
class Rig:
    """Open or borrowed devices, which nothing else may use during a run. The run leaves them open."""

    camera: Camera
    rotators: Mapping[str, Rotator] = field(default_factory=dict)
    wheels: Mapping[str, FilterWheel] = field(default_factory=dict)
    bench: SimulatedTable | None = None

    @property
    def speed_up(self) -> float:
        return 1.0 if self.bench is None else self.bench.speed_up

    @property
    def by_hand(self) -> list[str]:
        """The roles that the operator turns."""
        return [role for role, rotator in self.rotators.items() if isinstance(rotator, HandRotator)]

    def identities(self) -> tuple[DeviceIdentity, ...]:
        state = {**self.camera.info.state, **self.camera.settings().lines}
        devices: list[tuple[str, Any, dict[str, Any]]] = [("camera", self.camera.info, state)]
        devices += [(role, each.info, asdict(each.mounting)) for role, each in self.rotators.items()]
        devices += [(role, each.info, {"slots": each.slot_count}) for role, each in self.wheels.items()]
        return tuple(
            DeviceIdentity(
                role=role,
                id=device.id,
                name=device.name,
                serial_number=device.serial_number,
                firmware=getattr(device, "firmware", ""),
                simulated=device.simulated,
                settings=settings,
            )
            for role, device, settings in devices
        )
