"""Products as MATLAB variables, in version 5 files, which MATLAB, Octave and SciPy all load."""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.formats.mat_writing import MatWriter, require_fits
from polarlab.processing.files.formats.strips import Spool
from polarlab.processing.files.stores.mat import mat_arrays
from polarlab.processing.images.export_frame import (
    MAX_DESCRIPTION_BYTES,
    DamagedExportError,
    ExportFrame,
    require_match,
)
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.decoding import DAMAGED, read_bytes

_TITLE = "MATLAB 5.0 MAT-file, products exported by Polarlab"


def write(path: Path, frame: ExportFrame) -> None:
    described = frame.provenance
    for name in described.arrays:
        require_fits(described.shape_of(name), described.type_of(name))
    with Spool(frame, path.parent) as spool, path.open("wb") as file:
        writer = MatWriter(file, _TITLE, compress=frame.compression)
        for name in described.arrays:
            planes = sorted((each for each in spool.planes if each.array == name), key=lambda each: each.position[::-1])
            writer.add(name, described.shape_of(name), described.type_of(name), map(spool.plane, planes))
        # Provenance goes last, so a file that was cut short has none.
        writer.add_text("provenance", spool.provenance.to_json())


class MatReader:
    """Also reads an export that MATLAB loaded and saved again, in any version."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        is_titled = read_bytes(path, 0, len(_TITLE)) == _TITLE.encode()
        try:
            self._variables = mat_arrays(path, resources)
            if is_titled:
                require_match(self.description(0) is not None, True)
        except Exception as error:  # Its raw mosaic must never pass for another program's.
            if is_titled:
                raise DamagedExportError(DAMAGED) from error
            raise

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
