"""How an export was made."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from polarlab.processing.core.conventions import CIRCULAR_CONVENTIONS, CONVENTIONS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import HDR, INSISTED, NO_METHOD, PolarImage
from polarlab.processing.images.products import CORRECTED, EXPORT_PRODUCTS, array_names, axes_of, planes_in
from polarlab.processing.storage.metadata import FrameMetadata, History, MosaicRecord, Record, version_needed

PROVENANCE_FORMAT = "polarlab-products"

Precision = Literal["single", "half"]

# Written only where they say something, so that a picture's provenance stays one that earlier releases read.
_USUALLY = {"history": None, "precision": "single", "checksums": None, "description_crc32": None}


class SourceFile(Record):
    name: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls(name=path.name, sha256=hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"{path}: Cannot read the file ({error.strerror}). Check that it is there.") from error


class Provenance(MosaicRecord):
    format: Literal["polarlab-products"] = "polarlab-products"
    version: Literal[1, 2, 3] = 1
    """Version 3 adds checksums, half precision, S3, and steadied and merged frames."""
    source: SourceFile | None
    source_frame: NonNegativeInt | None = None
    """The frame's place in a source that holds several, counted from 0."""
    frame: FrameMetadata | None
    """The mosaic's layout, levels and camera settings; None where the channels were measured whole."""
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]
    """The (x, y, width, height) of the frame that the arrays cover."""
    calibration: str | None = None
    """The calibration behind every product but raw, which is never corrected."""
    method: str
    settings: dict[str, Any]
    simulated: bool
    colours: Literal[1, 3]
    products: tuple[str, ...] = ()
    """Those stored as numbers: none, in a picture."""
    axes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    planes: tuple[str, ...] = ()
    raw_type: str | None = Field(None, pattern=r"^(u?int(8|16|32|64)|float(16|32|64))$")
    frame_count: PositiveInt = 1
    """How many frames this one file holds."""
    request: dict[str, Any] = Field(default_factory=dict)
    """What was asked for, in the asker's own terms, so that finished work can be recognised."""
    precision: Precision = "single"
    """Of every array but the mosaics and the mask."""
    checksums: dict[str, int] | None = None
    """The CRC-32 of each array's little-endian bytes in C order. PNG planes have their own, in the sidecar."""
    description_crc32: int | None = None
    """Of all the rest of this record."""

    @model_serializer(mode="wrap")
    def _without_empty_history(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if (key, value) not in _USUALLY.items()}

    @model_validator(mode="after")
    def _require_consistent(self) -> Self:
        if self.products != tuple(name for name in EXPORT_PRODUCTS if name in self.products):
            raise ValueError(f"products must be among {', '.join(EXPORT_PRODUCTS)}, in that order")
        if self.planes != tuple(plane.label for plane in planes_in(self.arrays, self.colours)):
            raise ValueError("planes do not match products")
        if "raw" in self.products and (self.frame is None or self.raw_type is None):
            raise ValueError("raw needs frame and raw_type")
        return self

    @property
    def has_s3(self) -> bool:
        """Whether the Stokes values go on to S3."""
        return "s3" in self.axes

    @property
    def arrays(self) -> tuple[str, ...]:
        return _arrays(self.products, self.history, self.has_s3)

    @classmethod
    def of(
        cls,
        image: PolarImage | RawFrame,
        source: SourceFile | None,
        *,
        source_frame: int | None = None,
        products: Sequence[str] = (),
        frame_count: int = 1,
        request: Mapping[str, Any] | None = None,
        precision: Precision = "single",
    ) -> Self:
        """`products` is what `choose_products` gives."""
        frame: RawFrame | None
        settings: dict[str, Any]
        if isinstance(image, RawFrame):
            frame, region, colours, remembered = image, image.bounds, image.layout.colours, None
            method, settings = NO_METHOD, {}
            if image.steadied:
                settings["steady"] = image.steadied.stated
            if image.merged:
                settings[HDR] = image.merged.stated
        else:
            frame, region, colours, remembered = image.frame, image.region, image.colours, image.frame_metadata
            method, settings = image.method, dict(image.settings)
        if frame is not None and frame.insisted:
            settings[INSISTED] = True
        history = History.of(frame.cropped(region)) if frame is not None and "raw" in products else None
        has_s3 = isinstance(image, PolarImage) and image.s3 is not None and "stokes" in products
        arrays = _arrays(products, history, has_s3)
        metadata = remembered if frame is None else FrameMetadata.of(frame)
        calibration = next((each.calibration for each in (metadata, remembered) if each and each.calibration), None)
        return cls(
            version=3 if has_s3 or precision == "half" else history.version if history else 1,
            conventions=dict(CONVENTIONS) | (dict(CIRCULAR_CONVENTIONS) if has_s3 else {}),
            history=history,
            source=source,
            source_frame=source_frame,
            frame=metadata and metadata.model_copy(update={"calibration": calibration}),
            calibration=calibration,
            region=region,
            method=method,
            settings=settings,
            simulated=image.simulated,
            colours=3 if colours == 3 else 1,
            products=tuple(products),
            axes={name: axes_of(name) for name in arrays},
            planes=tuple(plane.label for plane in planes_in(arrays, colours)),
            raw_type=frame.uncorrected().pixels.dtype.name if frame is not None and "raw" in products else None,
            frame_count=frame_count,
            request=dict(request or {}),
            precision=precision,
        )

    def with_checksums(self, checksums: Mapping[str, int]) -> Self:
        summed = self.model_copy(update={"version": 3, "checksums": dict(checksums)})
        return summed.model_copy(update={"description_crc32": description_crc32(json.loads(summed.to_json()))})

    def shape_of(self, array: str) -> tuple[int, ...]:
        """For one frame."""
        lengths = {"y": self.region[3], "x": self.region[2], "angle": 4, "colour": self.colours}
        return tuple(lengths[axis] for axis in axes_of(array))

    def type_of(self, array: str) -> str:
        computed = "float16" if self.precision == "half" else "float32"
        return {"raw": self.raw_type or "", CORRECTED: "float32", "validity": "uint8"}.get(array, computed)


def description_crc32(values: Mapping[str, Any]) -> int:
    """Of a stored provenance, however its JSON was laid out."""
    others = {key: value for key, value in values.items() if key != "description_crc32"}
    return zlib.crc32(json.dumps(others, sort_keys=True).encode())


def provenance_version(values: dict[str, Any]) -> int:
    """The one that a stored provenance needs for what it holds."""
    has_s3 = isinstance(axes := values.get("axes"), dict) and "s3" in axes
    return 3 if has_s3 or {"precision", "checksums", "description_crc32"} & set(values) else version_needed(values)


def _arrays(products: Sequence[str], history: History | None, has_s3: bool) -> tuple[str, ...]:
    corrected = history is not None and history.corrected_clip_level is not None
    return array_names(products, corrected=corrected, has_s3=has_s3)
