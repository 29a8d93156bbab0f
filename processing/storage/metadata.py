"""What Polarlab stores beside pixels, and how."""

import base64
import json
import zlib
from importlib.metadata import version
from typing import Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import CONVENTIONS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_MERGED_FRAMES, Merged, RawFrame, Steadied
from polarlab.processing.core.layout import Layout

_KEYS_OF_3 = {"steady", "hdr"}


class Record(BaseModel):
    """Stored data: frozen, and a key that is not known is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def to_json(self) -> str:
        """As pure ASCII, which every container can hold."""
        return json.dumps(self.model_dump())


class FileRecord(Record):
    """What every file says of itself. Each format fixes its own `format` and `version`."""

    format: str
    version: int
    polarlab_version: str = Field(default_factory=lambda: version("polarlab"))
    conventions: dict[str, str] = Field(default_factory=lambda: dict(CONVENTIONS))


class SteadyRecord(Record):
    """The numbers of a `Steadied`."""

    frames: PositiveInt
    exposures: float = Field(ge=1)


class MergeRecord(Record):
    """A `Merged`."""

    exposures_s: tuple[PositiveFloat, ...] = Field(min_length=1, max_length=MAX_MERGED_FRAMES)
    ratios: tuple[PositiveFloat, ...] = Field(min_length=1, max_length=MAX_MERGED_FRAMES)
    noise: tuple[NonNegativeFloat, NonNegativeFloat] | None
    step: NonNegativeFloat
    black_error: float
    moved: str | None
    """A bit for each sample, row by row and highest bit first, deflated and in Base64."""

    @classmethod
    def of(cls, merged: Merged) -> Self:
        moved = None if merged.moved is None else base64.b64encode(zlib.compress(np.packbits(merged.moved).data))
        return cls.model_validate(vars(merged) | {"moved": moved and moved.decode()})

    def merged_for(self, pixels: Array) -> Merged:
        moved = None
        if self.moved is not None:
            size = -(-pixels.size // 8)
            try:
                bits = zlib.decompressobj().decompress(base64.b64decode(self.moved), size + 1)
            except (ValueError, zlib.error):
                bits = b""
            if len(bits) != size:
                raise InputError("Its marks of motion are damaged. Copy the file again, or merge its bracket again.")
            moved = np.unpackbits(np.frombuffer(bits, np.uint8), count=pixels.size).reshape(pixels.shape) > 0
        return Merged(**self.model_dump(exclude={"moved"}), moved=moved)


class History(Record):
    """What was done to a stored mosaic since the sensor gave it."""

    averaged_frames: PositiveInt = 1
    dark_subtracted: bool = False
    corrected_clip_level: float | None = None
    """Where the calibrated samples are stored too, the value of those that clipped."""
    corrected_defects: tuple[NonNegativeInt, ...] = ()
    """Which of them the calibration replaced by their neighbours, counted row by row from 0."""
    steady: SteadyRecord | None = None
    hdr: MergeRecord | None = None

    @model_serializer(mode="wrap")
    def _without_later_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if key not in _KEYS_OF_3 or value is not None}

    @property
    def version(self) -> Literal[2, 3]:
        """Of the record that holds it."""
        return 3 if self.steady or self.hdr else 2

    @classmethod
    def of(cls, frame: RawFrame) -> Self | None:
        raw, clip_level = frame.uncorrected(), frame.clip_level if frame.correction else None
        defects = frame.correction.defects if frame.correction else None
        history = cls(
            averaged_frames=raw.averaged_frames,
            dark_subtracted=raw.dark_subtracted,
            corrected_clip_level=clip_level,
            corrected_defects=() if defects is None else tuple(np.flatnonzero(defects).tolist()),
            steady=SteadyRecord.model_validate(raw.steadied.stated) if raw.steadied else None,
            hdr=MergeRecord.of(raw.merged) if raw.merged else None,
        )
        return None if history == cls() else history


class MosaicRecord(FileRecord):
    """Version 2 adds the `history`, and 3 its `steady` and `hdr`. A file has the lowest that will do."""

    history: History | None = None

    @model_serializer(mode="wrap")
    def _without_empty_history(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if key != "history" or value is not None}


def version_needed(values: dict[str, Any]) -> int:
    """For what a stored `MosaicRecord` holds."""
    history = values.get("history")
    return 3 if isinstance(history, dict) and _KEYS_OF_3 & set(history) else 2 if "history" in values else 1


class FrameMetadata(Record):
    """All of a `RawFrame` but its pixels."""

    layout: str
    white_level: float
    black_level: float
    exposure_s: float | None
    gain_db: float | None
    time_s: float | None
    frame_id: int
    pixel_format: str | None
    sensor_offset: tuple[int, int]
    source: str
    simulated: bool
    serial_number: str = ""
    reflected: bool = False
    calibration: str | None = None
    """What corrected the frame before products were made of it. Samples that are stored as raw never are corrected."""

    @classmethod
    def of(cls, frame: RawFrame) -> Self:
        values = {name: getattr(frame, name) for name in FrameMetadata.model_fields}
        return cls.model_validate(values | {"layout": frame.layout.name})

    def frame_with(self, pixels: Array, history: History | None = None) -> RawFrame:
        done = history.model_dump(include={"averaged_frames", "dark_subtracted"}) if history else {}
        if history and history.steady:
            done["steadied"] = Steadied(history.steady.frames, history.steady.exposures)
        if history and history.hdr:
            done["merged"] = history.hdr.merged_for(pixels)
        return RawFrame(pixels, Layout.parse(self.layout), **self.model_dump(exclude={"layout", "calibration"}), **done)
