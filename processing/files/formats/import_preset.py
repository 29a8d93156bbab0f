"""What the user states about files that do not describe themselves."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, StrictBool, StrictFloat, StrictInt, ValidationError, field_validator, model_validator

from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout, without_signs
from polarlab.processing.core.pixel_formats import PixelFormat
from polarlab.processing.storage.decoding import require_within_limit
from polarlab.processing.storage.faults import fault_with_advice
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.toml import read_toml, require_known_version
from polarlab.processing.storage.writing import save_bytes

_VERSION = 2
_KEYS_OF_VERSION_2 = {"gamma", "trailer_bytes", "angles", "axes", "array", "row_order", "series", "insist"}
_MAX_BYTES = 2**16
_MAX_ANGLES = 720
_SIZE = re.compile(r"\s*(\d{1,9})\s*[x×*,]\s*(\d{1,9})\s*", re.IGNORECASE)
# Three or more between semicolons, with fractions that nobody takes for an angle: "0; 22,5; 45" or "0,0; 22,5; 45,0".
_DECIMAL_COMMAS = re.compile(
    "|".join(rf"{each}(?:\s*;\s*{each}){{2,}}" for each in (r"[-+]?\d+(?:,(?:[1-9]|25|75))?", r"[-+]?\d+,\d"))
)
_REPLACES = {"tiles": ("layout", "angles"), "layout": ("tiles",), "angles": ("tiles",)}
_WANTED = {
    "format": '"polarlab-import"',
    "version": "1 or 2",
    "layout": 'a name in quotes, such as "imx250myr"',
    "bits": "a whole number from 8 to 16, without quotes",
    "alignment": '"left" or "right"',
    "black_level": "a number of 0 or more, without quotes",
    "gamma": '"undo" or "ignore"',
    "size": 'a width and a height, such as "2448x2048"',
    "pixel_format": 'a name in quotes, such as "Mono12p"',
    "byte_order": '"little" or "big"',
    "header_bytes": "a whole number of 0 or more, without quotes",
    "trailer_bytes": "a whole number of 0 or more, without quotes",
    "angles": "three or more different angles in degrees, with decimal points, such as [0, 22.5, 45, 90]",
    "axes": 'the letters H and W, with any of N (frames), A (angles) and C (colours), such as "HWN"',
    "array": 'a name in quotes, such as "camera/frames"',
    "row_order": '"top-down" or "bottom-up"',
    "series": "true or false, without quotes",
    "insist": "true or false, without quotes",
    "tiles": "each of 0, 45, 90 and 135 once, row by row, such as [90, 45, 135, 0]",
}


class ImportPreset(Record):
    """None means not stated. What a file records of itself wins. `of`, `load` and `changed` raise `InputError`."""

    format: Literal["polarlab-import"] = "polarlab-import"
    version: Literal[2] = 2
    layout: str | None = None
    bits: Annotated[StrictInt, Field(ge=8, le=16)] | None = None
    alignment: Literal["left", "right"] | None = None
    """Where `bits` lie in a 16-bit sample. Unless it is stated, the samples decide."""
    black_level: Annotated[StrictFloat, Field(ge=0)] | None = None
    """In the units of the stored samples."""
    gamma: Literal["undo", "ignore"] | None = None
    """What to do about a gamma that a file is tagged with."""
    size: tuple[StrictInt, StrictInt] | None = None
    """(width, height). This and the next four concern headerless files only."""
    pixel_format: str | None = None
    byte_order: Literal["little", "big"] | None = None
    header_bytes: Annotated[StrictInt, Field(ge=0)] | None = None
    """How much to skip at the start of the file."""
    trailer_bytes: Annotated[StrictInt, Field(ge=0)] | None = None
    """How much to skip after each frame."""
    tiles: tuple[StrictInt, ...] | None = None
    """For four pictures in one image, their angles row by row. It takes the place of `layout`."""
    angles: tuple[StrictFloat, ...] | None = None
    """The polarizer's angle in degrees, for each of a file's pages, planes or interleaved channels."""
    axes: str | None = None
    """A letter for each axis of an array: N (frames), A (angles), H, W and C (colours)."""
    array: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    """Which of a container's arrays to read."""
    row_order: Literal["top-down", "bottom-up"] | None = None
    """Which way the rows run in a FITS file that does not say."""
    series: StrictBool = False
    """Whether a folder's numbered frames are one series, and not separate inputs."""
    insist: StrictBool = False
    """Whether to follow the other keys even where the samples seem to contradict them."""

    @field_validator("version", mode="before")
    @classmethod
    def _migrated(cls, version: object) -> object:
        """Version 2 only added keys."""
        return _VERSION if version == 1 else version

    @field_validator("angles", mode="before")
    @classmethod
    def _angles_from_text(cls, value: object) -> object:
        if isinstance(value, str):
            text = without_signs(value).strip()
            if _DECIMAL_COMMAS.fullmatch(text):
                text = text.replace(",", ".")
            # With two kinds of separator, as in "0,45; 90,135", a comma may be either a separator or a decimal mark.
            if re.search(r"\d,\d", text) and re.search(r"[;\s]", text):
                raise ValueError
            return [float(part) for part in re.split(r"\s*[,;]\s*|\s+", text)]
        return value.tolist() if isinstance(value, np.ndarray) else value

    @field_validator("angles")
    @classmethod
    def _enough_angles(cls, angles: tuple[float, ...] | None) -> tuple[float, ...] | None:
        """A polarizer repeats itself after 180°, and three unknowns need three positions."""
        if angles is not None and (len(angles) > _MAX_ANGLES or len({round(a % 180, 6) % 180 for a in angles}) < 3):
            raise ValueError
        return angles

    @field_validator("axes")
    @classmethod
    def _axis_letters(cls, axes: str | None) -> str | None:
        if axes is None:
            return None
        axes = re.sub(r"[\s,]", "", axes).upper().translate(str.maketrans("YXT", "HWN"))
        if len(set(axes)) < len(axes) or not set("HW") <= set(axes) <= set("NAHWC"):
            raise ValueError
        return axes

    @field_validator("layout", mode="before")
    @classmethod
    def _layout_name(cls, value: object) -> object:
        return Layout.parse(value).name if isinstance(value, str | Layout) else value

    @field_validator("pixel_format")
    @classmethod
    def _format_name(cls, value: str | None) -> str | None:
        return None if value is None else PixelFormat.parse(value).name

    @field_validator("alignment", "byte_order", "gamma", "row_order", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("size", "tiles", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        parts = match.groups() if (match := _SIZE.fullmatch(value)) else without_signs(value).split(",")
        return [int(part) if re.fullmatch(r"\s*[-+]?\d{1,19}\s*", part) else part for part in parts]

    @field_validator("size")
    @classmethod
    def _possible_size(cls, size: tuple[int, int] | None) -> tuple[int, int] | None:
        if size is not None:
            if min(size) < 1:
                raise ValueError
            require_within_limit(*size)
        return size

    @field_validator("tiles")
    @classmethod
    def _each_angle_once(cls, tiles: tuple[int, ...] | None) -> tuple[int, ...] | None:
        tiles = tiles and tuple(angle % 180 for angle in tiles)
        if tiles is not None and sorted(tiles) != list(ANGLES_DEG):
            raise ValueError
        return tiles

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.tiles and self.layout:
            raise InputError("layout and tiles: An image is either a mosaic or four tiles. State only one of the two.")
        if self.tiles and self.angles:
            raise InputError("angles and tiles: Angles lie either in planes or in tiles. State only one of the two.")
        if self.alignment and not (self.bits or self.pixel_format):
            raise InputError("alignment: It says where the bits lie, but not how many. State bits too, such as 12.")
        return self

    @property
    def parsed_layout(self) -> Layout | None:
        return None if self.layout is None else Layout.parse(self.layout)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        require_known_version(values, "an import preset", _VERSION)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise InputError(fault_with_advice(error, values, _WANTED, "an import preset", wanted=_WANTED)) from None

    def changed(self, **values: Any) -> Self:
        """A checked copy, in which None clears a key. Tiles replace a layout or angles, and the other way round."""
        replaced = {key: None for new, keys in _REPLACES.items() if values.get(new) is not None for key in keys}
        return self.of(
            {
                key: value
                for key, value in (self.model_dump() | replaced | values).items()
                if value is not None or key not in type(self).model_fields
            }
        )

    @classmethod
    def load(cls, path: Path | str) -> Self:
        if_empty = 'Write at least one, such as `layout = "imx250myr"`.'
        return read_toml(path, cls.of, "import preset", _MAX_BYTES, if_empty)

    def as_stored(self) -> dict[str, Any]:
        """What is stated, as JSON values, under the lowest version that will do, which earlier releases read."""
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return {"format": self.format, "version": _VERSION if _KEYS_OF_VERSION_2 & set(stated) else 1} | stated

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        values = self.as_stored()
        if self.size:
            values["size"] = "{}x{}".format(*self.size)
        save_bytes(Path(path), tomli_w.dumps(values).encode(), overwrite=overwrite)
