"""Products as MATLAB variables, in version 5 files, which MATLAB, Octave and SciPy all load."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from scipy import io

from polarlab.processing.arrays import Array
from polarlab.processing.errors import InputError
from polarlab.processing.files.export_frame import MAX_DESCRIPTION_BYTES, ExportFrame, require_match
from polarlab.processing.files.provenance import Provenance
from polarlab.processing.files.writing import atomic_write

_MAX_VARIABLE_BYTES = 2**31 - 2**10
_CLASSES = {"float32": "single", "float64": "double", "float16": "double"}


def write(path: Path, frame: ExportFrame, *, overwrite: bool) -> None:
    if max(values.nbytes for values in frame.arrays.values()) > _MAX_VARIABLE_BYTES:
        raise InputError(f"{path}: A MAT variable holds at most 2 GB. Export as HDF5, which MATLAB also reads.")
    # Provenance goes last, so a file that was cut short has none.
    with atomic_write(path, overwrite=overwrite) as file:
        io.savemat(file, {**frame.arrays, "provenance": frame.provenance.to_json()})


class Reader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._file = resources.enter_context(path.open("rb"))
        is_version_5 = io.matlab.matfile_version(self._file)[0] == 1
        listed = io.whosmat(self._file, chars_as_strings=False) if is_version_5 else []
        self._variables = {name: (_without_trailing_ones(shape), kind) for name, shape, kind in listed}

    def description(self, index: int) -> str | None:
        shape, kind = self._variables.get("provenance", ((), ""))
        if kind != "char" or len(shape) != 2 or shape[0] * shape[1] > MAX_DESCRIPTION_BYTES:
            return None
        return str(self._load("provenance")[0])

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        shape, dtype = provenance.shape_of(name), provenance.type_of(name)
        require_match(self._variables.get(name), (_without_trailing_ones(shape), _CLASSES.get(dtype, dtype)))
        return np.ascontiguousarray(self._load(name).reshape(shape), dtype)

    def _load(self, name: str) -> Array:
        values: Array = io.loadmat(self._file, variable_names=[name])[name]
        return values


def _without_trailing_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB drops those axes when it saves."""
    return _without_trailing_ones(shape[:-1]) if shape[-1:] == (1,) else tuple(shape)
