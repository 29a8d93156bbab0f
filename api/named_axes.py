"""Results as xarray datasets, which netCDF can hold as they are."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
import xarray

from polarlab.processing import InputError, PolarImage, RawFrame
from polarlab.processing.core.conventions import ANGLES_DEG, CIRCULAR_CONVENTIONS, COLOUR_NAMES, CONVENTIONS
from polarlab.processing.files.inputs import Input
from polarlab.processing.images.products import axes_of
from polarlab.processing.measuring import Profile, RegionStatistics

MAX_STACK_BYTES = 2**32

_OF_FRAME = ("white_level", "black_level", "exposure_s", "gain_db", "time_s")
_LAST_AXES = {"stokes": ("parameter",), "covariance": ("parameter", "other_parameter")}
_STOKES = ["S0", "S1", "S2"]


def dataset_of(result: RawFrame | PolarImage | RegionStatistics | Profile | Input) -> xarray.Dataset:
    if isinstance(result, Input):
        return _of_input(result)
    if isinstance(result, Profile):
        return _of_statistics(result.statistics, "distance_px").assign_coords(distance_px=result.distance_px)
    if isinstance(result, RegionStatistics):
        return _of_statistics(result, "part")
    # Single values are coordinates rather than attributes, so that a stack keeps those of each frame.
    coords: dict[str, Any] = {"simulated": result.simulated}
    if isinstance(result, RawFrame):
        arrays, area = {"raw": result.pixels}, result.bounds
        coords |= {name: np.float64(getattr(result, name)) for name in _OF_FRAME}
        coords |= {"layout": result.layout.name, "calibration": result.calibration or ""}
    else:
        names = ("channels", "s0", "s1", "s2", "s3", "dolp", "dop", "aop", "ellipticity", "handedness", "validity")
        arrays, area = {name: each for name in names if (each := getattr(result, name)) is not None}, result.region
        origin = result.frame or result.frame_metadata
        coords |= {"angle": list(ANGLES_DEG), "colour": list(COLOUR_NAMES[result.colours])}
        coords |= {"method": result.method, "settings": json.dumps(dict(result.settings))}
        coords["calibration"] = (origin and origin.calibration) or ""
    coords |= {"y": area.y + np.arange(area.height), "x": area.x + np.arange(area.width)}
    return xarray.Dataset({name: (axes_of(name), each, _about(name)) for name, each in arrays.items()}, coords)


def _about(name: str) -> dict[str, str]:
    definition = CONVENTIONS.get(name) or CIRCULAR_CONVENTIONS.get(name)
    defined = {"definition": definition} if definition else {}
    return defined | ({"units": "degree"} if name.startswith(("aop", "ellipticity")) else {})


def _of_statistics(found: RegionStatistics, first_axis: str) -> xarray.Dataset:
    axes = (first_axis, "colour")[-found.s0.ndim :]
    variables = {}
    parts = [each for each in (found, found.circular) if each]
    for part, name in ((each, field.name) for each in parts for field in fields(each) if field.name != "circular"):
        last = ("bound",) if name.endswith("_interval") else _LAST_AXES.get(name, ())
        variables[name] = (
            (*axes, *last),
            getattr(part, name),
            _about(name) if name.startswith(("aop", "ellipticity")) else {},
        )
    coords = {"parameter": _STOKES, "other_parameter": _STOKES, "bound": ["low", "high"]}
    return xarray.Dataset(variables, coords | {"colour": list(found.colour_names)})


def _of_input(frames: Input) -> xarray.Dataset:
    each: list[xarray.Dataset] = []
    for item in frames:
        each.append(dataset_of(item))
        if each[-1].nbytes * len(frames) > MAX_STACK_BYTES:
            raise InputError(f"{frames.path} takes over {MAX_STACK_BYTES >> 30} GiB. Convert its frames one by one.")
        if each[-1].sizes != each[0].sizes or any(each[-1][axis][0] != each[0][axis][0] for axis in "xy"):
            raise InputError(f"The frames of {frames.path} differ in region or kind. Convert them one by one.")
    stack = xarray.concat(each, "frame", data_vars="all", coords="different", compat="equals", join="exact")
    return stack.assign_coords(frame=list(frames.scene_names or range(len(frames))))
