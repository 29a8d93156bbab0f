"""What every camera offers, whether real or simulated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Literal, Protocol, runtime_checkable

from polarlab.drivers.errors import DeviceError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region

FALLING, INVERTED = ":falling", ":inverted"
"""After a line's name: a trigger on the falling edge, and a strobe that is low during the exposure."""
MAX_TRIGGER_WAIT_S = 60.0
"""How long a capture waits for a pulse."""


@dataclass(frozen=True)
class CameraInfo:
    id: str
    """Names the camera on the command line and in remembered settings."""
    name: str
    layout: Layout
    """Of the whole sensor; each frame carries the layout of its own region."""
    sensor_width: int
    sensor_height: int
    simulated: bool = False
    serial_number: str = ""
    state: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The features that keep the data linear, as read back from the camera."""


@dataclass(frozen=True)
class FrameCounters:
    """Frames lost since the camera was opened. Each is counted once, and leaves a gap in the ids."""

    incomplete: int = 0
    """Arrived damaged, and were thrown away."""
    missing: int = 0
    """Never arrived."""


@dataclass(frozen=True)
class Range:
    minimum: float
    maximum: float
    step: float = 0.0
    """Allowed values lie whole steps above the minimum; 0 allows any."""

    def nearest(self, value: float) -> float:
        value = min(max(value, self.minimum), self.maximum)
        if not self.step:
            return value
        value = self.minimum + round((value - self.minimum) / self.step) * self.step
        return value if value <= self.maximum + 1e-9 * self.step else value - self.step


@dataclass(frozen=True)
class CameraSettings:
    """A setting that the camera lacks is None."""

    exposure_s: float | None
    gain_db: float | None
    frame_rate_hz: float | None
    pixel_format: str
    region: Region
    trigger: str | None = None
    """The input on which each pulse starts one exposure. The pulses then set the pace, so there is no frame rate."""
    strobe: str | None = None
    """The output that is active during each exposure."""

    @property
    def lines(self) -> dict[str, str]:
        """Those in use, as files record them beside the camera's state."""
        return {use: line for use, line in (("Trigger", self.trigger), ("Strobe", self.strobe)) if line}


@dataclass(frozen=True)
class CameraLimits:
    """What may be asked for now. A setting that the camera lacks has no range."""

    exposure_s: Range | None
    gain_db: Range | None
    frame_rate_hz: Range | None
    pixel_formats: tuple[str, ...]
    width: Range
    height: Range
    offset_x: Range
    offset_y: Range
    triggers: tuple[str, ...] = ()
    """Such as Line0 and Line0:falling."""
    strobes: tuple[str, ...] = ()
    """Such as Line1 and Line1:inverted."""

    def require_settable(self, camera: str, asked: CameraSettings) -> None:
        """Refuse what has no nearest allowed value: another pixel format or line, or NaN."""
        if asked.pixel_format not in self.pixel_formats:
            raise DeviceError(
                f"{camera} has no raw format {asked.pixel_format!r}. Use {', '.join(self.pixel_formats)}."
            )
        for name, value in ("exposure", asked.exposure_s), ("gain", asked.gain_db), ("frame rate", asked.frame_rate_hz):
            if value is not None and math.isnan(value):
                raise DeviceError(f"{camera} cannot set its {name} to NaN. Give a number.")
        for use, line, offered in ("trigger", asked.trigger, self.triggers), ("strobe", asked.strobe, self.strobes):
            if line is not None and line not in offered:
                remedy = f"Use {', '.join(offered)}." if offered else f"It has none, so leave the {use} out."
                raise DeviceError(f"{camera} has no {use} line {line!r}. {remedy}")
        if asked.trigger and asked.strobe and line_of(asked.trigger) == line_of(asked.strobe):
            raise DeviceError(f"{line_of(asked.strobe)} of {camera} cannot be both trigger and strobe. Use two lines.")

    def with_lines(self, settings: CameraSettings, trigger: str | None, strobe: str | None) -> CameraSettings:
        """Take lines as they are typed: `line0` and `0` are Line0, `off` is none, and None changes nothing."""
        return replace(
            settings,
            trigger=settings.trigger if trigger is None else _as_offered(trigger, self.triggers),
            strobe=settings.strobe if strobe is None else _as_offered(strobe, self.strobes),
        )

    def nearest_region(self, region: Region) -> Region:
        """The allowed region closest to the one asked for."""
        x, width = _nearest_span(region.x, region.width, self.offset_x, self.width)
        y, height = _nearest_span(region.y, region.height, self.offset_y, self.height)
        return Region(x, y, width, height)


def line_of(choice: str) -> str:
    """A trigger's or a strobe's line, without its sense."""
    return choice.partition(":")[0]


def no_pulse_error(camera: str, trigger: str) -> DeviceError:
    return DeviceError(
        f"{camera} got no pulse on {line_of(trigger)} in {MAX_TRIGGER_WAIT_S:.0f} s. "
        "Check the wiring and the source of the pulses, or turn the trigger off."
    )


def _as_offered(typed: str, offered: tuple[str, ...]) -> str | None:
    key = "".join(typed.casefold().split()).removesuffix(":rising")
    return None if key == "off" else next((one for one in offered if one.casefold() in (key, f"line{key}")), typed)


def _nearest_span(offset: int, size: int, offsets: Range, sizes: Range) -> tuple[int, int]:
    size = round(sizes.nearest(size))
    room = Range(offsets.minimum, min(offsets.maximum, sizes.maximum - size), offsets.step)
    return round(room.nearest(offset)), size


class Camera(Protocol):
    """An open camera. One thread owns it, and every fault is a `DeviceError`."""

    @property
    def info(self) -> CameraInfo: ...

    def settings(self) -> CameraSettings: ...

    def limits(self) -> CameraLimits: ...

    def apply(self, settings: CameraSettings) -> CameraSettings:
        """Set the nearest allowed values, streaming or not, and return those read back.

        Every later frame carries the settings that it was really taken with.
        """

    def start(self) -> None:
        """Begin free-running or, with a trigger, taking a frame at each pulse from now on."""

    def next_frame(self, timeout_s: float) -> RawFrame | None:
        """The next whole frame, or None if none came in time. Ids rise by one, so a gap means lost frames."""

    def capture(self, cancel: Event | None = None) -> RawFrame:
        """One frame whose exposure began after this call did. A camera that was free-running goes on afterwards.

        With a trigger it is the frame of a later pulse.
        The wait is bounded, and raises `CancelledError` once `cancel` is set.
        """

    def counters(self) -> FrameCounters: ...

    def stop(self) -> None: ...

    def close(self) -> None:
        """Stop and let go of the camera. Safe to call twice, and after a fault."""


FeatureValue = bool | int | float | str
FeatureKind = Literal["boolean", "integer", "float", "enumeration", "string", "command"]


@dataclass(frozen=True)
class Feature:
    """One of a camera's own features, as it stood when it was listed."""

    name: str
    label: str
    category: tuple[str, ...]
    """The branches of the tree above it, outermost first."""
    kind: FeatureKind
    value: FeatureValue | None
    """None for a command, and for a feature that cannot be read now."""
    description: str = ""
    unit: str = ""
    range: Range | None = None
    choices: tuple[str, ...] = ()
    refusal: str = ""
    """Why it cannot be changed; empty if it can."""

    @property
    def writable(self) -> bool:
        return not self.refusal


@runtime_checkable
class FeatureCamera(Protocol):
    """A camera with features beyond `CameraSettings`. Call these on the thread that owns it."""

    def features(self) -> tuple[Feature, ...]: ...

    def set_feature(self, name: str, value: FeatureValue | None = None) -> Feature:
        """Set a feature, or run a command, and return it as read back. Text is read as the feature's own type.

        Raises `DeviceError`, with the reason, for a change that would falsify the data or write to the camera's memory.
        """
