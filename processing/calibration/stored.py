"""The calibration file: an .npz of per-pixel maps, with a JSON description."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal
from zipfile import ZipFile

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from polarlab.processing.calibration.contrast import MIN_DOLP, checked_dolp, dolp_by_colour
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import MAX_PIXELS
from polarlab.processing.core.layout import Layout
from polarlab.processing.storage.archive import open_archive, read_record
from polarlab.processing.storage.metadata import FileRecord, FrameMetadata
from polarlab.processing.storage.writing import atomic_write

SUFFIX = ".npz"
_DESCRIPTION = "calibration.json"
_MAX_DESCRIPTION_BYTES = 2**20
_MAX_BYTES = 32 * MAX_PIXELS
_MAPS_OF = {"dark": ("dark", "dark_rate"), "flat": ("flat",), "sweep": ("response", "efficiency", "angle_error_deg")}

Part = Literal["dark", "flat", "sweep"]


class CalibrationInfo(FileRecord):
    format: Literal["polarlab-calibration"] = "polarlab-calibration"
    version: Literal[1, 2] = 2
    created_s: float
    """When its last part was fitted, in seconds since 1970 UTC."""
    frame: FrameMetadata
    """The first frame of its first part: the camera, its settings, and the place on the sensor."""
    width: PositiveInt
    height: PositiveInt
    parts: tuple[Part, ...] = ()
    exposure_range_s: tuple[float, float] | None = None
    """The exposures at which its darks hold."""
    sweep_angles_deg: tuple[float, ...] = ()
    angles_estimated: bool = False
    # The rest is new in version 2.
    dark_frames: PositiveInt = 1
    """How many exposures the darks are known to be the mean of."""
    polarizer_dolp: Annotated[tuple[float, ...] | None, AfterValidator(checked_dolp)] = None
    """As the operator stated it: one figure, or one for each colour. `efficiency` already allows for it."""
    min_efficiency: Annotated[float, Field(ge=MIN_DOLP, lt=1)] | None = None
    """As the operator stated it, for a sensor that is known to be poor."""
    possible_dark_light: float | None = None
    """How much of the darks may be light, as a share of white."""
    possible_false_dolp: float | None = None
    """What unpolarized light may read, where the polarizer's angles were not known."""

    @property
    def map_types(self) -> dict[str, type]:
        return {"defects": np.bool_, **{name: np.float32 for part in self.parts for name in _MAPS_OF[part]}}


def write(path: Path, info: CalibrationInfo, maps: Mapping[str, Array], overwrite: bool) -> None:
    with atomic_write(path, overwrite=overwrite) as file, ZipFile(file, "w") as archive:
        archive.writestr(_DESCRIPTION, info.model_copy(update={"version": 2}).to_json())
        for name, values in maps.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(values), (1, 0), allow_pickle=False)


def read(path: Path) -> tuple[CalibrationInfo, dict[str, Array]]:
    with open_archive(path, "calibration", "Copy it again, or recalibrate.", _MAX_BYTES) as arrays:
        archive = arrays.zip
        assert archive is not None
        with archive.open(_DESCRIPTION) as member:
            info = read_record(CalibrationInfo, member.read(_MAX_DESCRIPTION_BYTES))
        dolp_by_colour(info.polarizer_dolp, Layout.parse(info.frame.layout).colours)
        if info.width * info.height > MAX_PIXELS:
            raise ValueError("size")
        maps: dict[str, Array] = {}
        shape = (info.height, info.width)
        for name, kind in info.map_types.items():
            with archive.open(f"{name}.npy") as member:
                np.lib.format.read_magic(member)
                if np.lib.format.read_array_header_1_0(member) != (shape, False, np.dtype(kind)):
                    raise ValueError(name)
                data = member.read(info.height * info.width * np.dtype(kind).itemsize + 1)
            values: Array = np.frombuffer(data, kind).reshape(shape)
            maps[name] = values
            if not np.isfinite(values).all() or (name in ("flat", "response", "efficiency") and values.min() <= 0):
                raise ValueError(name)
        if maps["defects"].all():
            raise ValueError("defects")
        return info, maps
