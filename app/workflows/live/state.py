"""What a live session hands to a window."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.live.playlist import PlayedItem
from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.record.recorder import Recorder
from polarlab.drivers.camera import CameraInfo, CameraLimits, CameraSettings, Feature
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.display import DisplaySettings, Legend
from polarlab.processing.figures.views import Side
from polarlab.processing.files.opened import Item
from polarlab.processing.files.recording.reader import Gap
from polarlab.processing.images.histogram import Histogram
from polarlab.processing.images.items import layout_of
from polarlab.processing.images.probe import Probe
from polarlab.processing.products import ProductChoice


class Phase(StrEnum):
    IDLE = "idle"
    """Nothing is open, or the source failed before its first frame."""
    OPENING = "opening"
    STREAMING = "streaming"
    PAUSED = "paused"
    RECONNECTING = "reconnecting"
    """The camera stopped answering, and is being looked for. Its last frame stays."""
    STILL = "still"
    """A file, or the last frame of a camera that failed."""
    PLAYING = "playing"
    """Stored items follow each other. Paused, they are `STILL`."""


@dataclass(frozen=True)
class Playback:
    count: int
    rate_hz: float
    """At a speed of 1."""
    playing: bool = False
    position: int = 0
    """What is asked for. `LiveState.shown` says what is on screen."""
    speed: float = 1.0
    loop: bool = True
    keeps_pace: bool = False
    start_s: float | None = None
    """When a recording's first frame was taken."""
    gaps: tuple[Gap, ...] = ()
    trigger_position: int | None = None
    paths: tuple[Path, ...] = ()
    counts: tuple[int, ...] = ()
    """How many items each of `paths` has."""


@dataclass(frozen=True, eq=False)
class Tile:
    product: ProductChoice
    pixels: Bytes
    """(height, width, 4), contiguous opaque RGBA, never written again. Stretch it over `region`."""
    region: Region
    """The part of the frame that the pixels cover exactly. There are never more of them than it has pixels."""
    frame_id: int
    method: str
    """`QUICK`, one of `METHODS`, or `raw` where nothing was interpolated."""
    model: ChosenModel | None = None
    """The operator's own model, if it made these pixels."""
    side: Side = Side.FIRST
    subtracted: str | None = None
    """In a difference, the method whose picture was taken from that of `method`."""
    strokes: Floats | None = None
    """(N, 2, 2): both ends of each line to draw over it, as (x, y) in the frame's pixels."""
    legend: Legend | None = None
    """Of a map against a reference, whose scale the product alone does not tell."""
    note: str = ""
    """What its values rest on, or why it is empty."""
    is_suspect: bool = False
    """A scene's checks found fault with this plane."""
    experiment: object = None
    """The one that made a map."""
    fitted_top: float | None = None
    """The top of the scale that would suit this frame's map."""
    display: DisplaySettings | None = None
    """What it was painted with."""


@dataclass(frozen=True)
class MapProbe:
    """One pixel of a map against a reference."""

    title: str
    value: float
    uncertainty: float | None
    unit: str
    marks: str
    is_valid: bool

    def __str__(self) -> str:
        error = "" if self.uncertainty is None or not self.is_valid else f" ± {self.uncertainty:.2g}"
        number = f"{self.value:.4g}{error}{' ' * self.unit.isalpha()}{self.unit}"
        return f"{self.title} {number if math.isfinite(self.value) else '–'}" + f" ({self.marks})" * bool(self.marks)


@dataclass(frozen=True)
class CameraState:
    info: CameraInfo
    settings: CameraSettings
    limits: CameraLimits
    has_features: bool = False


@dataclass(frozen=True)
class Rates:
    camera_hz: float = 0.0
    display_hz: float = 0.0
    """New frames whose tiles the window took."""
    loupe_hz: float = 0.0
    skipped_frames: int = 0
    """Frames of this source that arrived while streaming and were never shown."""
    lost_frames: int = 0
    """Frames that the camera took and did not deliver."""
    incomplete_frames: int = 0
    """Of the lost frames, those that arrived damaged, by the camera's own count."""
    missing_frames: int = 0
    """Of the lost frames, those that never arrived."""


@dataclass(frozen=True, eq=False)
class LiveState:
    """All that a window shows. A part that has not changed is the same object as before, so compare with `is`."""

    phase: Phase = Phase.IDLE
    source: Source | None = None
    camera: CameraState | None = None
    auto_exposing: bool = False
    features: tuple[Feature, ...] | None = None
    """None until `list_features` has been answered. Listed again after every `set_feature` and reconnection."""
    borrower: str | None = None
    """The job that has borrowed the camera. Changes asked for meanwhile wait for its end."""
    recorder: Recorder | None = None
    """The camera's latest recording, under way or over. Ask it for its status."""
    playback: Playback | None = None
    shown: PlayedItem | None = None
    """Where `frame` was read from, in playback."""
    frame: Item | None = None
    """The frame behind `tiles`, and the one that a snapshot saves. It is set even when no tile is asked for."""
    calibration: Calibration | None = None
    """The one in force: it fits `frame`, and the views show its result. `frame` itself stays raw."""
    calibration_fault: str | None = None
    """Why the stored or chosen calibration is not applied."""
    tiles: tuple[Tile, ...] = ()
    """In the order asked for, without products that the sensor lacks. Empty when the region misses the frame."""
    loupe: Tile | None = None
    histogram: Histogram | None = None
    focus: float | None = None
    """The `focus_measure` of the middle of the view. It peaks at best focus; its size depends on the scene."""
    probe: Probe | None = None
    map_readings: tuple[MapProbe, ...] = ()
    """The maps in view, at `probe`."""
    probe_model: ChosenModel | None = None
    probe_square_px: int = 1
    """Above 1, the picture came reduced from the GPU, and `probe` holds the mean of a square with this side."""
    model_fault: bool = False
    """The chosen model is unreadable or does not fit this sensor, so all that needs it stays empty."""
    rates: Rates = field(default_factory=Rates)
    progress: float | None = None
    """The finished fraction of the whole frame's demosaicing, or None when there is none under way."""
    progress_method: str | None = None
    settled: bool = False
    """Every view shows what was last asked for, by its final method, or has failed with a message.

    On a stream any recent frame counts. It is never true without a frame, so watch `errors` too.
    """
    errors: tuple[str, ...] = ()
    """Faults since the last state was taken, in the operator's words."""

    @property
    def raw(self) -> RawFrame | None:
        """`frame`, unless it is a whole image."""
        return self.frame if isinstance(self.frame, RawFrame) else None

    def unsteadied(self) -> "LiveState":
        """With the last true exposure, for work that needs frames whose noise is their own."""
        raw = self.raw
        return replace(self, frame=raw.unsteadied()) if raw and raw.steadied else self

    @property
    def layout(self) -> Layout | None:
        return None if self.frame is None else layout_of(self.frame)

    @property
    def is_plain(self) -> bool:
        """Whether `frame` comes from a sensor without polarizers."""
        return self.raw is not None and not self.raw.layout.is_polarized
