"""Products as 16-bit grey PNGs, one a plane, in a folder beside the JSON sidecar that gives their scales."""

import hashlib
import json
import math
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Literal

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile
from pydantic import Field

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.files.formats.png_writing import png_bytes
from polarlab.processing.files.formats.records.pictures import FIGURE
from polarlab.processing.files.formats.strips import Spool
from polarlab.processing.images.export_frame import (
    MAX_DESCRIPTION_BYTES,
    ExportFrame,
    from_planes,
    require_match,
)
from polarlab.processing.images.image import HDR
from polarlab.processing.images.products import EXPORT_PRODUCTS, array_names, planes_in
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.writing import OutputExistsError, atomic_write, cause_and_remedy, patiently

PLANE_KEY = "polarlab-plane"
"""The text chunk that names the plane of an export. A file that has it is no mosaic unless it says `raw`."""

_FORMAT = "polarlab-png16"
_VERSIONS = (1, 2)
_TOP_CODE = 65535
_USUAL_RANGES = {"s0": (0.0, 2.0), "s1": (-1.0, 1.0), "s2": (-1.0, 1.0), "s3": (-1.0, 1.0)}
_USUAL_RANGES |= {"ellipticity": (-45.0, 45.0), "handedness": (-1.0, 1.0)}


class StoredPlane(Record):
    file: str
    scale: float = Field(gt=0, strict=True)
    offset: float = Field(strict=True)
    sha256: str


class Sidecar(Record):
    format: Literal["polarlab-png16"] = "polarlab-png16"
    version: Literal[1, 2] = 2
    """Version 2 holds a provenance of version 3."""
    decoding: str = "value = code * scale + offset, with linear codes that use all 16 bits"
    planes: dict[str, StoredPlane]
    provenance: Provenance


def folder_of(sidecar: Path) -> Path:
    """`frame.png16.json` describes the planes in `frame.png16`."""
    return sidecar.with_suffix("")


def plane_files(sidecar: Path) -> list[Path]:
    return list(folder_of(sidecar).glob("[!.]*.png"))


def is_cut_off(sidecar: Path) -> bool:
    return any(map(FIGURE.is_cut_off, plane_files(sidecar)))


def write(path: Path, frame: ExportFrame, overwrite: bool) -> None:
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: A PNG export is named by its sidecar. End the name in .png16.json.")
    if HDR in frame.provenance.settings and set(frame.provenance.products) - {"dolp", "aop", "validity"}:
        raise InputError("16-bit PNGs would lose a merged frame's shadows. Use another format, or only dolp and aop.")
    folder, planes = folder_of(path), {}
    had_folder = folder.exists()
    try:
        # Nothing is renamed until all is written, and the sidecar, entered first, is renamed last.
        with ExitStack() as files:
            sidecar_file = files.enter_context(atomic_write(path, overwrite=overwrite))
            spool = files.enter_context(Spool(frame, path.parent))
            scales = {name: _scale_and_offset(name, spool) for name in frame.provenance.arrays}
            for plane in spool.planes:
                scale, offset = scales[plane.array]
                encoded, target = (
                    _encoded(plane.label, spool.plane(plane), scale, offset),
                    folder / f"{plane.label}.png",
                )
                if overwrite or not target.exists():
                    files.enter_context(atomic_write(target, overwrite=overwrite)).write(encoded)
                elif target.read_bytes() != encoded:  # An equal one is what a killed export left.
                    raise OutputExistsError(target)
                planes[plane.label] = StoredPlane(file=target.name, scale=scale, offset=offset, sha256=_sum(encoded))
            # The codes are rounded, so the planes' own checksums stand for those of the arrays.
            sidecar = Sidecar(planes=planes, provenance=frame.provenance.with_checksums({}))
            sidecar_file.write(json.dumps(sidecar.model_dump(), indent=2).encode() + b"\n")
        if overwrite:
            _remove_other_planes(folder, set(planes))
    finally:
        if not had_folder:
            with suppress(OSError):  # It goes only if it is empty.
                folder.rmdir()


def _remove_other_planes(folder: Path, kept: set[str]) -> None:
    """Those of the export that is being replaced would pass for part of the new one."""
    arrays = array_names(EXPORT_PRODUCTS, corrected=True, has_s3=True)
    for label in {plane.label for colours in (1, 3) for plane in planes_in(arrays, colours)} - kept:
        stale = folder / f"{label}.png"
        try:
            patiently(partial(stale.unlink, missing_ok=True))
        except OSError as error:
            raise PolarlabError(f"Cannot delete the former export's {stale}: {cause_and_remedy(error)}") from error


def _scale_and_offset(name: str, spool: Spool) -> tuple[float, float]:
    """One pair for all planes of an array, so that they can be compared as they are. Zero is always a whole code."""
    if name == "aop":
        return 180 / (_TOP_CODE + 1), 0.0
    low, high = spool.range_of(name)
    if not math.isfinite(high - low):
        raise InputError("Some values are NaN or infinite, which PNG cannot hold. Choose another format.")
    if np.dtype(spool.provenance.type_of(name)).kind in "ui":
        if high - min(low, 0) > _TOP_CODE:
            raise InputError("The raw samples need more than 16 bits. Choose another format.")
        return 1.0, min(low, 0.0)
    usual_low, usual_high = _USUAL_RANGES.get(name, (0.0, 1.0))
    low, high = min(low, usual_low), max(high, usual_high)
    if low == 0:
        return high / _TOP_CODE, 0.0
    scale = (high - low) / (_TOP_CODE - 1)
    return scale, math.floor(low / scale + 1e-6) * scale


def _encoded(label: str, pixels: Array, scale: float, offset: float) -> bytes:
    def codes_of(band: Array) -> Array:
        codes = np.subtract(band, offset, dtype=np.float64)
        codes /= scale
        # Only AoP can reach the code past the top, where 180° is 0° again.
        return np.asarray(np.rint(codes, out=codes), np.int32)

    return png_bytes(pixels, 16, {PLANE_KEY: label, "Comment": _formula(label, scale, offset)}, codes_of)


def _formula(label: str, scale: float, offset: float) -> str:
    return f"{label} = code * {scale!r} + {offset!r}"


def _sum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Png16Reader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._folder = folder_of(path)
        self._values = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_DESCRIPTION_BYTES else None

    def description(self, index: int) -> str | None:
        if not isinstance(self._values, dict) or self._values.get("format") != _FORMAT:
            return None
        if self._values.get("version") not in _VERSIONS:
            raise InputError(f"Its format version is {self._values.get('version')!r}, not 1 or 2. Update Polarlab.")
        self._sidecar = Sidecar.model_validate(self._values)
        require_match(set(self._sidecar.planes), set(self._sidecar.provenance.planes))
        for label, plane in self._sidecar.planes.items():
            require_match(plane.file, f"{label}.png")
            if not (self._folder / plane.file).is_file():
                raise InputError(f"{self._folder / plane.file} is missing. Keep that folder beside the sidecar.")
        return json.dumps(self._values["provenance"])

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        def read_plane(label: str) -> Array:
            plane = self._sidecar.planes[label]
            values: Array = imagecodecs.png_decode(self._checked(label)) * plane.scale + plane.offset
            return values

        return from_planes(name, provenance, read_plane)

    def check(self, name: str, index: int, provenance: Provenance) -> None:
        for plane in planes_in([name], provenance.colours):
            self._checked(plane.label)

    def _checked(self, label: str) -> bytes:
        plane = self._sidecar.planes[label]
        with (self._folder / plane.file).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != plane.sha256:
                raise InputError(f"{plane.file} was changed or damaged after the export. Export it again.")
            file.seek(0)
            header = PngImageFile(file)
            stated = (self._sidecar.provenance.region[2:], _formula(label, plane.scale, plane.offset))
            require_match((header.size, header.info.get("Comment")), stated)
            file.seek(0)
            return file.read()
