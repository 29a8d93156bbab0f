"""A design's file: an NPZ of plain arrays with a JSON header. The shipped designs are opened by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from polarlab import resources
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import S3_CONVENTION
from polarlab.processing.metaoptics.design import AtomValues, Design
from polarlab.processing.metaoptics.grating.decoder import RINGS
from polarlab.processing.metaoptics.grating.geometry import GratingGeometry
from polarlab.processing.metaoptics.grating.part import Grating
from polarlab.processing.metaoptics.metalens import CORRECTION_TERMS, Metalens
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.storage.archive import open_archive, read_record, write_archive
from polarlab.processing.storage.metadata import FileRecord

SHIPPED_DESIGNS = Path(resources.__file__).with_name("designs")

_MAX_BYTES = 2_000_000_000
_GRATING_ARRAYS = ("dispersion_per_nm", "lattice_um", "spectra")
_LENS_NUMBERS = ("focal_um", "wavelength_um", "width_um")


class _Header(FileRecord):
    format: Literal["polarlab-design"] = "polarlab-design"
    version: Literal[1, 2, 3] = 3
    conventions: dict[str, str] = Field(default_factory=lambda: {"s3": S3_CONVENTION})
    recipe: Recipe
    library_checksum: str
    history: tuple[tuple[int, float, float], ...]
    decoder_negates_s3: bool = False
    atom_values: AtomValues = "surrogate"
    grating: GratingGeometry | None = None


def shipped_design_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED_DESIGNS.glob("*.npz"))


def save_design(path: Path, design: Design, *, overwrite: bool = False) -> None:
    write_archive(path, design_contents(design), overwrite=overwrite, compress=True)


def design_contents(design: Design) -> dict[str, object]:
    header = _Header(
        recipe=design.recipe,
        library_checksum=design.library_checksum,
        history=design.history,
        decoder_negates_s3=design.decoder_negates_s3,
        atom_values=design.atom_values,
        grating=design.grating.geometry if design.grating else None,
    )
    arrays = {"distances_um": design.distances_um, "decoder_onnx": np.frombuffer(design.decoder_onnx, np.uint8)}
    parts = dict(zip(("mask", "lens1", "lens2"), (design.mask, *(design.metalenses or ())), strict=False))
    if grating := design.grating:
        parts |= {"mask": grating.mask, "designed": grating.designed}
        arrays |= {f"grating.{field}": np.asarray(getattr(grating, field)) for field in _GRATING_ARRAYS}
    for name, part in parts.items():
        arrays |= {f"{name}.{field}": np.asarray(value) for field, value in (vars(part) if part else {}).items()}
    if design.image_names:
        arrays["image_names"] = np.array(design.image_names)
    return {"header": header, **arrays}


def design_path(name_or_path: str | Path) -> Path:
    return SHIPPED_DESIGNS / f"{name_or_path}.npz" if name_or_path in shipped_design_names() else Path(name_or_path)


def load_design(name_or_path: str | Path) -> Design:
    remedy = "Make one with `polarlab meta train`."
    if_absent = f"Name a file, or one of: {', '.join(shipped_design_names())}."
    with open_archive(design_path(name_or_path), "design", remedy, _MAX_BYTES, if_absent) as arrays:
        return design_of(arrays, str(name_or_path))


def design_of(arrays: Mapping[str, Array], design_name: str) -> Design:
    header = read_record(_Header, arrays["header"])
    recipe = header.recipe

    def part(name: str, **shapes: tuple[int, ...]) -> dict[str, Array]:
        values = {field: arrays[f"{name}.{field}"] for field in shapes}
        if any(value.shape != shapes[field] or not np.isfinite(value).all() for field, value in values.items()):
            raise ValueError("arrays of the wrong shape")
        return values

    def lengths_um(key: str, *shape: int) -> Array:
        values = arrays[key].reshape(shape)
        if not (np.isfinite(values) & (values > 0)).all():
            raise ValueError("lengths that cannot be")
        return values

    def pillars(name: str, shape: tuple[int, ...], **others: tuple[int, ...]) -> dict[str, Array]:
        by_wavelength = (len(recipe.wavelengths_um), *shape)
        return part(name, a_um=shape, b_um=shape, t_a=by_wavelength, t_b=by_wavelength, **others)

    def lens(name: str) -> Metalens:
        focal_um, wavelength_um, width_um = (float(lengths_um(f"{name}.{field}")) for field in _LENS_NUMBERS)
        values = pillars(name, (len(arrays[f"{name}.a_um"]),), correction_rad=(CORRECTION_TERMS,))
        return Metalens(**values, focal_um=focal_um, wavelength_um=wavelength_um, width_um=width_um)

    def grating() -> Grating:
        geometry = recipe.geometry
        if header.grating != geometry:
            raise ValueError("a geometry that is not its recipe's")
        shape = geometry.cells
        mask, designed = (Mask(**pillars(name, shape, theta_rad=shape)) for name in ("mask", "designed"))
        (dispersion,) = part("grating", dispersion_per_nm=(2, len(recipe.wavelengths_um), *shape)).values()
        lattice_um, spectra = float(lengths_um("grating.lattice_um")), lengths_um("grating.spectra", 2, RINGS)
        return Grating(
            geometry, mask, designed, dispersion, lattice_um, recipe.pitch_um, recipe.pupil_f_number, spectra
        )

    cells = (recipe.mask_cells,) * 2
    return Design(
        recipe,
        lengths_um("distances_um", 2),
        None if recipe.mask in ("none", "grating") else Mask(**pillars("mask", cells, theta_rad=cells)),
        (lens("lens1"), lens("lens2")) if recipe.stage == 2 else None,
        arrays["decoder_onnx"].tobytes(),
        header.library_checksum,
        header.history,
        design_name,
        tuple(map(str, arrays.get("image_names", ()))),
        header.decoder_negates_s3 or header.version == 1,
        header.atom_values,
        grating() if recipe.mask == "grating" else None,
    )
