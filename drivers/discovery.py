"""What a search for devices finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

Kind = Literal["camera", "rotator", "wheel"]
_Device = TypeVar("_Device", covariant=True)


@dataclass(frozen=True)
class Found(Generic[_Device]):
    id: str
    kind: Kind
    name: str
    open: Callable[..., _Device] = field(compare=False)
    """Called on the thread that will own the device. A camera's takes `layout=`, for models that are not known."""
    serial_number: str = ""
    connection: str = ""
    """The port, or the GenTL producer."""
    simulated: bool = False
    needs_layout: bool = False


@dataclass(frozen=True)
class Problem:
    """Why a device is, or may be, missing."""

    kind: Kind
    cause: str
    remedy: str


@dataclass(frozen=True)
class Search(Generic[_Device]):
    devices: tuple[Found[_Device], ...]
    problems: tuple[Problem, ...] = ()
