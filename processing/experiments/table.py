"""Results as rows: one a region and colour, each with every input of its numbers. Logs and copies are made of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments.experiment import (
    CIRCULAR_KEYS,
    EXTENT_KEYS,
    Experiment,
    Input,
    Result,
    is_denoised,
    time_in_words,
)
from polarlab.processing.experiments.result import metadata_of
from polarlab.processing.images.image import PolarImage
from polarlab.processing.storage.spreadsheet import spreadsheet_text

LOG_VERSION = 2
_FIRST = ("time_utc", "frame", "averaged_frames", "region", "shape", "colour")
_SETTINGS = ("serial_number", "layout", "black_level", "white_level", "exposure_s", "gain_db", "pixel_format")
_LAST = (
    *("experiment", "source", "source_folder", "frames", "simulated", "calibration", *_SETTINGS),
    *("sensor_x", "sensor_y", "reflected", "method", "denoised", "convention", "polarlab_version", "log_version"),
)
# These are written by Polarlab alone, and scripts read them as they are.
_VERBATIM = (
    "time_utc",
    "frames",
    "reference_time_utc",
    "reference_sha256",
    "series_g_per_ml",
    "series_rotation_deg",
    "polarlab_version",
)
_CONVENTION = "AoP in [0, 180) counter-clockwise from image right"

Row = dict[str, str | float | None]


@dataclass(frozen=True)
class Origin:
    """Where a measured frame came from."""

    source: str = ""
    """A file's name or a camera's id."""
    frames: tuple[int, ...] = (0,)
    """Those that were averaged: their places in the file, from 0, or their numbers in the camera's stream."""
    folder: str = ""
    warnings: tuple[str, ...] = ()
    """About the reading itself, such as a stored calibration that did not fit."""
    is_as_stored: bool = False
    """It is the mosaic behind an export's numbers, to which no further calibration is applied."""
    last_frame: RawFrame | None = None
    """Of a mean, for `Experiment.measure`."""

    @staticmethod
    def of_file(path: Path, frames: Sequence[int] = (0,)) -> "Origin":
        return Origin(path.name, tuple(frames), str(path.absolute().parent))

    @property
    def frame(self) -> int:
        """A mean is named for its last frame."""
        return self.frames[-1]


def columns_of(experiment: Experiment) -> tuple[str, ...]:
    measured = (key for column in experiment.columns for key in column.keys)
    return (*_FIRST, *measured, "marks", "warnings", *experiment.inputs(), *_LAST, *EXTENT_KEYS, *CIRCULAR_KEYS)


def rows_of(result: Result, origin: Origin | None = None) -> list[Row]:
    """With the keys of `columns_of`. What is not known is None, and a region that was refused has one such row."""
    experiment, rows = result.experiment, []
    origin = origin or Origin(getattr(metadata_of(result.source), "source", ""))
    columns, inputs = columns_of(experiment), experiment.inputs()
    shared = _circumstances(result.source, origin) | {"experiment": experiment.name}
    for region in result.regions.values():
        warnings = " ".join((*origin.warnings, *region.warnings))
        for index, (colour, marks) in enumerate([*zip(region.colours, region.marks, strict=True)] or [("", "refused")]):
            row = shared | {"region": region.name, "shape": str(region.shape), "colour": colour}
            row |= {key: numbers(values[index]) for key, values in region.values.items()}
            row |= {key: _for_colour(value, index) for key, value in inputs.items()}
            row |= {"marks": marks, "warnings": warnings}
            rows.append({key: row.get(key) for key in columns})
    return rows


def cells_of(row: Row) -> list[str]:
    """For a spreadsheet, which must not take a name for a formula."""
    return [_cell(key, value) for key, value in row.items()]


def calibration_of(source: RawFrame | PolarImage) -> str:
    """The name of the calibration behind the numbers, also one applied before an export; empty for none."""
    known = (source,) if isinstance(source, RawFrame) else (source.frame, source.frame_metadata)
    return next((each.calibration for each in known if each and each.calibration), "")


def numbers(values: Array) -> Any:
    """As Python's own numbers, with None for what is not known."""
    values = np.asarray(values)
    is_known = np.isfinite(values) if values.dtype.kind == "f" else True
    return np.where(is_known, values.astype(object), np.array(None)).tolist()


def frames_in_words(frames: Sequence[int]) -> str:
    """Such as "7", "0..3", "0..8 by 2" or "4 5 9"."""
    steps = set(np.diff(frames).tolist())
    if len(steps) != 1 or (step := steps.pop()) < 1:
        return " ".join(map(str, frames))
    return f"{frames[0]}..{frames[-1]}" + f" by {step}" * (step > 1)


@cache
def polarlab_version() -> str:
    return version("polarlab")


def _circumstances(source: RawFrame | PolarImage, origin: Origin) -> Row:
    known = metadata_of(source)
    row: Row = {key: getattr(known, key, None) for key in _SETTINGS}
    if known:
        row["layout"] = known.layout if isinstance(known.layout, str) else known.layout.name
        row |= {"sensor_x": known.sensor_offset[0], "sensor_y": known.sensor_offset[1], "reflected": +known.reflected}
    return row | {
        "time_utc": time_in_words(known.time_s if known else None),
        "frame": origin.frame,
        "averaged_frames": len(origin.frames),
        "frames": frames_in_words(origin.frames),
        "source": origin.source,
        "source_folder": origin.folder,
        "simulated": int(source.simulated),
        "calibration": calibration_of(source),
        "method": source.method if isinstance(source, PolarImage) and source.frame is None else "raw",
        "denoised": int(is_denoised(source)),
        "convention": _CONVENTION,
        "polarlab_version": polarlab_version(),
        "log_version": LOG_VERSION,
    }


def _for_colour(value: Input, index: int) -> str | float | None:
    if not isinstance(value, tuple):
        return value
    return value[min(index, len(value) - 1)] if value else None


def _cell(key: str, value: str | float | None) -> str:
    if isinstance(value, str):
        return value if key in _VERBATIM or not value else spreadsheet_text(value)
    if value is None or not math.isfinite(value):
        return ""
    return str(int(value)) if isinstance(value, int) else f"{value:z.9g}"
