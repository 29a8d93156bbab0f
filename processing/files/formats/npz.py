"""Products as a NumPy archive that loads without pickle."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.raw.npy import read_header
from polarlab.processing.images.export_frame import MAX_DESCRIPTION_BYTES, ExportFrame, require_match
from polarlab.processing.images.provenance import Provenance


def write(path: Path, frame: ExportFrame) -> None:
    arrays: dict[str, Any] = {"provenance": np.array(frame.provenance.to_json()), **frame.arrays}
    # Noisy floats hardly shrink, so compressing them would only cost time.
    with path.open("wb") as file:
        np.savez(file, **arrays)


class NpzReader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._archive = resources.enter_context(ZipFile(path))

    def description(self, index: int) -> str | None:
        if "provenance.npy" not in self._archive.namelist():
            return None
        shape, dtype = self._header("provenance")
        is_text = shape == () and dtype.kind == "U" and dtype.itemsize <= MAX_DESCRIPTION_BYTES
        return str(self._load("provenance")) if is_text else None

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        shape, dtype = self._header(name)
        require_match((shape, dtype.name), (provenance.shape_of(name), provenance.type_of(name)))
        return np.asarray(self._load(name), dtype.name)

    def _header(self, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        with self._archive.open(f"{name}.npy") as member:
            shape, _, dtype = read_header(member)
        return shape, dtype

    def _load(self, name: str) -> Array:
        with self._archive.open(f"{name}.npy") as member:
            return npy.read_array(member, allow_pickle=False)
