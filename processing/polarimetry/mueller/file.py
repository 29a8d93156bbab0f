"""The Mueller file: an NPZ of the matrices, their marks and their decomposition, beside a versioned record."""

import hashlib
import zipfile
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import MUELLER_CONVENTIONS
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.mueller.decomposition import QUANTITIES, decompose
from polarlab.processing.polarimetry.mueller.image import MuellerImage, MuellerMethod
from polarlab.processing.storage.archive import open_archive, read_record, write_archive
from polarlab.processing.storage.metadata import FileRecord

_KIND, _REMEDY = "Mueller file", "Run measure-mueller again."
_MAX_BYTES = 16e9
_IMAGE_ARRAYS = ("mueller", "validity", "noise")


class MuellerRecord(FileRecord):
    format: Literal["polarlab-mueller"] = "polarlab-mueller"
    version: Literal[1] = 1
    conventions: dict[str, str] = Field(default_factory=lambda: dict(MUELLER_CONVENTIONS))
    method: MuellerMethod
    sha256: dict[str, str]
    """Of each array's bytes, row by row."""


def write_mueller(path: Path, image: MuellerImage, *, overwrite: bool = False) -> None:
    """The decomposition is NaN where it is marked or not defined."""
    parts = decompose(image)
    arrays = {name: np.ascontiguousarray(getattr(image, name)) for name in _IMAGE_ARRAYS}
    arrays |= {name: parts.masked(name) for name in QUANTITIES}
    record = MuellerRecord(method=image.method, sha256={name: _checksum(each) for name, each in arrays.items()})
    write_archive(path, {"metadata": record, **arrays}, overwrite=overwrite)


def is_mueller_file(path: Path | str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"mueller.npy", "metadata.npy"} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def read_mueller(path: Path | str) -> MuellerImage:
    with open_archive(Path(path), _KIND, _REMEDY, _MAX_BYTES) as arrays:
        record = read_record(MuellerRecord, arrays["metadata"])
        mueller, validity, noise = read = [arrays[name] for name in _IMAGE_ARRAYS]
        is_whole = all(_checksum(each) == record.sha256[name] for name, each in zip(_IMAGE_ARRAYS, read, strict=True))
    shape = *mueller.shape[:2], len(record.method.optics)
    kinds = [((*shape, 4, 4), "float32"), (shape, "uint8"), (shape, "float32")]
    if not is_whole or [(each.shape, each.dtype.name) for each in read] != kinds or shape[-1] not in (1, 3):
        raise InputError(f"{path} was changed or damaged after it was written. {_REMEDY}")
    return MuellerImage(mueller, validity, noise, record.method)


def damaged_arrays(path: Path) -> dict[str, bool]:
    """For each array that the file should hold, whether it is missing or differs from its checksum."""
    with open_archive(path, _KIND, _REMEDY, _MAX_BYTES) as arrays:
        found = {}
        for name, checksum in read_record(MuellerRecord, arrays["metadata"]).sha256.items():
            try:
                found[name] = _checksum(arrays[name]) != checksum
            except (KeyError, ValueError, zipfile.BadZipFile):
                found[name] = True
    return found


def _checksum(array: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
