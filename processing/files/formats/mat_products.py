"""Products as MATLAB variables, in version 5 files, which MATLAB, Octave and SciPy all load."""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.raw.mat import mat_arrays
from polarlab.processing.images.export_frame import MAX_DESCRIPTION_BYTES, ExportFrame, require_match
from polarlab.processing.images.provenance import Provenance

_MAX_VARIABLE_BYTES = 2**31 - 2**10


def write(path: Path, frame: ExportFrame) -> None:
    if max(values.nbytes for values in frame.arrays.values()) > _MAX_VARIABLE_BYTES:
        raise InputError("A MAT variable holds at most 2 GB. Export as HDF5, which MATLAB also reads.")
    # Provenance goes last, so a file that was cut short has none.
    with path.open("wb") as file:
        scipy.io.savemat(file, {**frame.arrays, "provenance": frame.provenance.to_json()})


class MatReader:
    """Also reads an export that MATLAB loaded and saved again, in any version."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._variables = mat_arrays(path, resources)

    def description(self, index: int) -> str | None:
        text = self._variables.get("provenance")
        if text is None or not text.is_text or math.prod(text.shape) > MAX_DESCRIPTION_BYTES:
            return None
        return text.whole().astype("<u4").tobytes().decode("utf-32-le", "replace")

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        shape, dtype, variable = provenance.shape_of(name), provenance.type_of(name), self._variables[name]
        # MATLAB drops the last axes if their length is 1, and has no half floats.
        stored_shape = variable.shape + (1,) * (len(shape) - len(variable.shape))
        require_match((stored_shape, variable.dtype.name), (shape, "float64" if dtype == "float16" else dtype))
        return np.ascontiguousarray(variable.whole().reshape(shape), dtype)
