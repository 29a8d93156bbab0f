"""The atom library: a table of pillars, their materials and the surrogate fitted to them, in one NPZ file."""

import hashlib
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from polarlab import resources
from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.atoms.surrogate import Surrogate
from polarlab.processing.metaoptics.atoms.table import AtomTable, check_side_range
from polarlab.processing.metaoptics.rcwa import Materials
from polarlab.processing.storage.archive import open_archive, write_archive

SHIPPED_LIBRARY = Path(resources.__file__).with_name("atoms.npz")
FORMAT = "polarlab-atoms"
VERSION = 1
CONVENTION = "exp(-i omega t); light from the substrate, polarized along a; |t|^2 is power; lengths in micrometres"

_MAX_UNPACKED_BYTES = 256 * 2**20


@dataclass(frozen=True, eq=False)
class AtomLibrary:
    """`orders` is the solver's truncation, or None for an imported table. `r_squared` is held out, per wavelength."""

    materials: Materials
    table: AtomTable
    surrogate: Surrogate
    r_squared: tuple[float, ...]
    orders: int | None

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of what a design depends on: the materials and the surrogate."""
        digest = hashlib.sha256()
        weights = [part for layer in self.surrogate.layers for part in layer]
        for values in (*asdict(self.materials).values(), self.surrogate.side_range_um, *weights):
            digest.update(np.asarray(values, "<f8").tobytes())
        return digest.hexdigest()


def save_library(library: AtomLibrary, path: Path, *, overwrite: bool = False) -> None:
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "convention": CONVENTION,
        **asdict(library.materials),
        "orders": library.orders or 0,
        "sides_um": library.table.sides_um,
        "transmission": library.table.transmission,
        "side_range_um": library.surrogate.side_range_um,
        "r_squared": library.r_squared,
        "layers": len(library.surrogate.layers),
        "checksum": library.checksum,
    }
    for number, (weights, biases) in enumerate(library.surrogate.layers):
        arrays |= {f"weights_{number}": weights, f"biases_{number}": biases}
    write_archive(path, arrays, overwrite=overwrite, compress=True)


def load_library(path: str | Path | None = None) -> AtomLibrary:
    """Read a library, by default the shipped one."""
    path = Path(path or SHIPPED_LIBRARY)
    arrays = read_arrays(path)
    if str(arrays.get("format")) != FORMAT:
        raise InputError(f"{path} is not an atom library. Build or import one with `polarlab meta library`.")
    if str(arrays.get("version")) != str(VERSION):
        raise InputError(f"{path} is an atom library of version {arrays.get('version')}. Update Polarlab to read it.")
    try:
        return _from_arrays(arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Build it again with `polarlab meta library`.") from error


def read_arrays(path: Path) -> dict[str, Any]:
    """All arrays of an NPZ file that is small enough to hold atoms."""
    remedy = "Save or copy it again, as an NPZ file of plain arrays."
    with open_archive(path, "table of atoms", remedy, _MAX_UNPACKED_BYTES) as arrays:
        return dict(arrays)


def _from_arrays(arrays: dict[str, Any]) -> AtomLibrary:
    def plain(name: str) -> Any:
        values = arrays[name].astype(float)
        return tuple(values.tolist()) if values.ndim else float(values)

    materials = Materials(**{field.name: plain(field.name) for field in fields(Materials)})
    layers = tuple(
        (arrays[f"weights_{number}"].astype(np.float32), arrays[f"biases_{number}"].astype(np.float32))
        for number in range(int(arrays["layers"]))
    )
    surrogate = Surrogate(plain("side_range_um"), layers)
    check_side_range(surrogate.side_range_um, materials.period_um)
    table = AtomTable(arrays["sides_um"], arrays["transmission"])
    library = AtomLibrary(materials, table, surrogate, plain("r_squared"), int(arrays["orders"]) or None)
    if library.checksum != str(arrays["checksum"]):
        raise ValueError("its checksum does not match")
    if table.transmission.shape != (len(materials.wavelengths_um), len(table.sides_um)):
        raise ValueError("its table is incomplete")
    return library
