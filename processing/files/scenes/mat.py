"""Scenes in MATLAB files, as the Tokyo Tech and KAUST datasets store them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.stokes import exact_dolp_and_aop, intensity_behind_polarizer, stokes
from polarlab.processing.files.formats.deflating import in_parallel
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.mat_writing import MatWriter
from polarlab.processing.files.scenes.decoding import from_arrays, require_scene_shape
from polarlab.processing.files.stores.mat import mat_arrays
from polarlab.processing.images.image import PolarImage
from polarlab.processing.storage.decoding import decoding
from polarlab.processing.storage.writing import atomic_write

_TOKYO = tuple(f"RGB_{angle}" for angle in ANGLES_DEG)
_KAUST = ("Itot", "DoLP", "AoLP")
_RESIDUAL, _VALIDITY = "polarlab_residual", "polarlab_validity"
_BAND_COLUMNS = 16


def holds_scene(path: Path) -> bool:
    """Judged by the names of its variables alone."""
    with decoding(path):
        return bool(_wanted(_shapes(path)))


def read_mat(path: Path, preset: ImportPreset | None = None, *, simulated: bool = False) -> PolarImage:
    """From a file of either layout, in any version up to 7.3."""
    with decoding(path):
        shapes = _shapes(path)
        names = _wanted(shapes)
        masks = (_VALIDITY,) * (_VALIDITY in shapes)
        if not names or len({shapes[name] for name in names + masks}) != 1:
            raise InputError("Its images are missing or differ in size. Save them at one size.")
        require_scene_shape(shapes[names[0]])
        arrays = _read(path, names + masks)
        mask = np.atleast_3d(arrays.pop()).astype(np.uint8) if masks else None
        if names == _KAUST:
            _require_degrees(arrays[2])
        image = from_arrays(arrays if names == _TOKYO else _from_polarization(*arrays), preset or ImportPreset())
        validity = None if mask is None else image.validity | mask[..., : image.colours]
        return replace(image, known_validity=validity, from_simulation=simulated)


def write_tokyo(path: Path, image: PolarImage) -> None:
    _write(path, {name: image.channels[:, :, index] for index, name in enumerate(_TOKYO)}, image.validity)


def write_kaust(path: Path, image: PolarImage) -> None:
    names = (*_KAUST, _RESIDUAL)
    # Column by column, as the file wants them, and in bands that stay in the cache.
    turned = np.empty((len(names), image.colours, image.width, image.height))

    def fill(left: int) -> None:
        columns = slice(left, left + _BAND_COLUMNS)
        planes = np.ascontiguousarray(image.channels[:, columns].transpose(2, 3, 1, 0), np.float64)
        s0, s1, s2 = stokes(np.moveaxis(planes, 0, -2))
        # Noise can take DoLP past 1. Limiting it would change the angle images that a loader derives.
        values = s0, *exact_dolp_and_aop(s0, s1, s2), (planes[0] + planes[2]) - (planes[1] + planes[3])
        np.stack(values, out=turned[:, :, columns])

    list(in_parallel(fill, range(0, image.width, _BAND_COLUMNS)))
    _write(path, {name: values.T for name, values in zip(names, turned, strict=True)}, image.validity)


def _write(path: Path, images: Mapping[str, Array], validity: Bytes) -> None:
    shape = validity.shape if validity.shape[2] > 1 else validity.shape[:2]
    with atomic_write(path) as file:
        writer = MatWriter(file, "MATLAB 5.0 MAT-file, written by Polarlab", compress=True)
        for name, values in images.items():
            writer.add(name, shape, np.float64, np.moveaxis(values, 2, 0))
        writer.add(_VALIDITY, shape, np.uint8, np.moveaxis(validity, 2, 0))


def _require_degrees(aop: Array) -> None:
    """Noise alone spreads a real scene's angles over a half turn."""
    angles = aop[np.isfinite(aop)]
    if angles.size and np.ptp(angles) > np.pi / 2 and np.abs(angles).max() <= np.pi + 1e-3:
        raise InputError("Its AoLP stays within ±π, so it seems to be in radians. Save it in degrees.")


def _from_polarization(s0: Array, dolp: Array, aop_deg: Array, residual: Array | float = 0.0) -> list[Array]:
    if s0.dtype.kind != "f":
        raise InputError(f"Its Itot is {s0.dtype}. Save it as floats, on which white is 2.")
    # Black pixels have no DoLP, and MATLAB's 0/0 stores NaN for it.
    polarized, doubled_rad = np.where(s0 == 0, 0, dolp) * s0, 2 * np.radians(np.where(s0 == 0, 0, aop_deg))
    if not (np.isfinite(polarized).all() and np.isfinite(doubled_rad).all()):
        raise InputError("Some values are NaN or infinite. Replace them with numbers first.")
    s1, s2 = polarized * np.cos(doubled_rad), polarized * np.sin(doubled_rad)
    return [
        (intensity_behind_polarizer(s0, s1, s2, angle) + (-1) ** index * residual / 4).astype(np.float32)
        for index, angle in enumerate(ANGLES_DEG)
    ]


def _wanted(shapes: Mapping[str, object]) -> tuple[str, ...]:
    if all(name in shapes for name in _TOKYO):
        return _TOKYO
    if all(name in shapes for name in _KAUST):
        return (*_KAUST, _RESIDUAL) if _RESIDUAL in shapes else _KAUST
    for names in (_TOKYO, _KAUST):
        if sum(name in shapes for name in names) > 1:
            missing = ", ".join(name for name in names if name not in shapes)
            raise InputError(f"It lacks {missing}. Save {', '.join(names)} in it.")
    return ()


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    with ExitStack() as resources:
        return {name: each.shape for name, each in mat_arrays(path, resources).items()}


def _read(path: Path, names: Sequence[str]) -> list[Array]:
    with ExitStack() as resources:
        arrays = mat_arrays(path, resources)
        if unfit := [name for name in names if arrays[name].is_text or arrays[name].dtype.kind not in "uif"]:
            raise InputError(f"Its {unfit[0]} is not a full array of real numbers. Save it as one.")
        return [arrays[name].whole() for name in names]
