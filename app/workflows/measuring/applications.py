"""The results of the applications: their regions, their provenance and their files."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from polarlab.app.workflows.measuring.sources import LiveSource, Source
from polarlab.processing.applications import Birefringence, Reference, matching
from polarlab.processing.arrays import Array
from polarlab.processing.conventions import CONVENTIONS
from polarlab.processing.errors import InputError
from polarlab.processing.files.metadata import FrameMetadata
from polarlab.processing.files.provenance import SourceFile
from polarlab.processing.files.writing import OutputExistsError, atomic_write
from polarlab.processing.frames import RawFrame
from polarlab.processing.measuring import Shape


def checked(reference: Reference, frame: RawFrame) -> list[str]:
    """The warnings about a reference. One that does not fit is refused."""
    return matching(reference, frame).warnings(frame)


def provenance(frame: RawFrame, **files: Source) -> dict[str, object]:
    return {
        "polarlab": version("polarlab"),
        **{
            role: {"camera": path.name} if isinstance(path, LiveSource) else SourceFile.of(path).model_dump()
            for role, path in files.items()
        },
        "frame": FrameMetadata.of(frame.uncorrected()).model_dump(mode="json"),
        "calibration": frame.calibration,
        "conventions": dict(CONVENTIONS),
    }


def numbers(values: Array) -> Any:
    """For JSON, where what is not known is null."""
    return np.where(np.isfinite(values), np.asarray(values).astype(object), np.array(None)).tolist()


def birefringence_in(result: Birefringence, shape: Shape) -> dict[str, Any]:
    """Retardance is averaged as a vector along twice its axis, so that noise cancels and axes do not wrap."""
    rows, columns = result.valid.shape[:2]
    shape.require_inside(columns, rows)
    inside = shape.contains(np.arange(columns) + 0.5, np.arange(rows)[:, None] + 0.5)
    valid = result.valid[inside]
    vectors = result.retardance_deg[inside] * np.exp(2j * np.radians(result.fast_axis_deg[inside], dtype=float))
    mean = np.where(valid.any(0), (vectors * valid).sum(0) / np.maximum(valid.sum(0), 1), np.nan)
    # Interpolated pixels share their noise, so only about one in a 4×4 period counts as independent.
    noise = np.sqrt(16 * (np.abs(vectors - mean) ** 2 * valid).sum(0)) / np.maximum(valid.sum(0), 1)
    has_axis = np.abs(mean) > 3 * noise
    return {
        "retardance_deg": numbers(np.abs(mean)),
        "fast_axis_deg": numbers(np.where(has_axis, np.degrees(np.angle(mean)) / 2 % 180 % 180, np.nan)),
        "valid_pixels": valid.sum(0).tolist(),
        "left_out_pixels": (~valid).sum(0).tolist(),
        "near_limit_pixels": result.near_limit[inside].sum(0).tolist(),
    }


def require_outputs(outputs: Mapping[str, Path | None], inputs: list[Source], *, overwrite: bool) -> None:
    """Refuse unfit names before any work is done. `outputs` is by suffix."""
    for suffix, path in outputs.items():
        if path is not None and path.suffix.lower() != suffix:
            raise InputError(f"{path} will be a {suffix} file. End its name with {suffix}.")
        if path is not None and path.exists():
            if any(isinstance(each, Path) and each.exists() and path.samefile(each) for each in inputs):
                raise InputError(f"{path} is being read. Choose another name for the output.")
            if not overwrite:
                raise OutputExistsError(path)


def write_maps(path: Path, maps: Mapping[str, Array], description: Mapping[str, object], *, overwrite: bool) -> None:
    arrays: dict[str, Any] = {"description": np.array(json.dumps(description)), **maps}
    with atomic_write(path, overwrite=overwrite) as file:
        np.savez(file, **arrays)
