"""Named regions as they are stored: in a file of their own, or within another record."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, PositiveInt, ValidationError, model_validator

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS, RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.lengths import MAX_PIXEL_SIZE_UM, MIN_PIXEL_SIZE_UM
from polarlab.processing.measuring.shapes import Shape, parse_shape
from polarlab.processing.storage.archive import open_archive
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.toml import require_known_version
from polarlab.processing.storage.writing import save_bytes

PROJECT_SUFFIX = ".polarlab"
MAX_PROJECT_BYTES = 35 * MAX_PIXELS
"""Two references, and their records."""

_FORMAT = "polarlab-regions"
_MAX_BYTES = 1_000_000


def _as_shape(value: object) -> Shape:
    return value if isinstance(value, Shape) else parse_shape(str(value))


StoredShape = Annotated[Shape, PlainValidator(_as_shape), PlainSerializer(str, return_type=str)]
"""Stored as on the command line and in logs: "rectangle 40,40,80,80"."""
PixelSize = Annotated[float, Field(ge=MIN_PIXEL_SIZE_UM, le=MAX_PIXEL_SIZE_UM, strict=True)]


class RegionSet(Record):
    """Shapes by name, for frames of one size."""

    format: Literal["polarlab-regions"] = "polarlab-regions"
    version: Literal[1] = 1
    width: PositiveInt
    height: PositiveInt
    pixel_size_um: PixelSize | None = None
    """The size on the sample of one sensor pixel."""
    shapes: dict[Annotated[str, Field(min_length=1)], StoredShape] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _lie_inside(self) -> Self:
        for shape in self.shapes.values():
            shape.require_inside(self.width, self.height)
        return self

    @classmethod
    def of(cls, source: RawFrame | PolarImage, shapes: Mapping[str, Shape], pixel_size_um: float | None = None) -> Self:
        return cls._checked(
            {"width": source.width, "height": source.height, "pixel_size_um": pixel_size_um, "shapes": dict(shapes)}
        )

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """From a file of regions, or from a project."""
        data = _of_project(Path(path)) if Path(path).suffix.lower() == PROJECT_SUFFIX else b""
        try:
            if not data:
                with Path(path).open("rb") as file:
                    data = file.read(_MAX_BYTES + 1)
            if len(data) > _MAX_BYTES:
                raise InputError("It is over 1 MB, too large for a file of regions. Check that it is the right file.")
            values = json.loads(data, object_pairs_hook=_each_once)
            if not isinstance(values, dict) or values.get("format") != _FORMAT:
                raise InputError("It is not a file of regions. Choose one that Measure saved.")
            require_known_version(values, "a file of regions")
            return cls._checked(values)
        except OSError as error:
            raise InputError(f"Cannot read the regions in {path} ({error.strerror}). Check the path.") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: It is not valid JSON: {error}. Choose a file that Measure saved.") from None

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        save_bytes(Path(path), json.dumps(self.model_dump(), indent=2).encode() + b"\n", overwrite=overwrite)

    def require_size(self, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise InputError(
                f"These regions were drawn on a frame of {self.width}×{self.height}, and this one is {width}×{height}. "
                "Open frames of that size, or draw the regions again."
            )

    @classmethod
    def _checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error") or f"{first['msg']}. Correct it."
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"{place}: {cause}" if place else str(cause)) from None


def _of_project(path: Path) -> bytes:
    with open_archive(path, "project", "Choose a file that Save project wrote.", MAX_PROJECT_BYTES) as arrays:
        text = str(arrays["regions"]) if "regions" in arrays else ""
    if not text:
        raise InputError(f"The project {path} has no regions. Draw them in Measure, and save it again.")
    return text.encode()


def _each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep the last of two regions with one name."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise InputError(f"{key!r:.60} stands twice. Give each region its own name.")
        values[key] = value
    return values
