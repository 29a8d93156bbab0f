"""Building or importing an atom library, and writing it with its plots and its report."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import Any

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.extras import require_extra
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.metaoptics import library_plots
from polarlab.processing.metaoptics.atom_import import TableConventions, import_table
from polarlab.processing.metaoptics.atoms.surrogate_training import DEFAULT_EPOCHS, SurrogateFit, fit_surrogate
from polarlab.processing.metaoptics.atoms.table import AtomTable, check_side_range, design_range_um, table_sides
from polarlab.processing.metaoptics.library import AtomLibrary, save_library
from polarlab.processing.metaoptics.phase_levels import PhaseLevels, choose_phase_levels, solve_phase_levels
from polarlab.processing.metaoptics.rcwa import DEFAULT_ORDERS, Materials, solve_atoms
from polarlab.processing.storage.writing import atomic_write, prepare_output, require_free_name, save_bytes

_MAX_WAVELENGTHS = 16
_COMPANIONS = ("report.json", "table.png", "loss.png", "regression.png", "phase-levels.png")


@dataclass(frozen=True)
class LibrarySettings:
    """The defaults rebuild the shipped library. One index serves all wavelengths.

    `imported` names a table that replaces the solver's and brings its own wavelengths, in rising order.
    """

    output: Path
    wavelengths_um: tuple[float, ...] = Materials.wavelengths_um
    pillar_indices: tuple[float, ...] = Materials.pillar_indices[:1]
    substrate_indices: tuple[float, ...] = Materials.substrate_indices[:1]
    period_um: float = Materials.period_um
    height_um: float = Materials.height_um
    side_range_um: tuple[float, float] | None = None
    imported: tuple[Path, TableConventions] | None = None
    steps: int = 36
    design_steps: int = 39
    orders: int = DEFAULT_ORDERS
    epochs: int = DEFAULT_EPOCHS
    lens_wavelength_um: float | None = None
    seed: int = 0
    overwrite: bool = False


@dataclass(frozen=True)
class LibraryResult:
    """`solved_levels` holds the solver's values for `levels`, unless the table was imported."""

    library: AtomLibrary
    levels: PhaseLevels
    solved_levels: PhaseLevels | None
    paths: tuple[Path, ...]


def build_library(settings: LibrarySettings, *, progress: Progress, cancel: Event | None = None) -> LibraryResult:
    """Whatever can be refused is refused before the long work starts."""
    output = settings.output
    if output.suffix.lower() != ".npz":
        raise InputError(f"A library is an NPZ file, unlike {output}. End its name with .npz.")
    paths = (output, *(output.with_name(f"{output.stem}-{name}") for name in _COMPANIONS))
    for path in paths:
        require_free_name(path, overwrite=settings.overwrite)
    table: AtomTable | None = None
    wavelengths_um = settings.wavelengths_um
    if settings.imported:
        if output.resolve() == settings.imported[0].resolve():
            raise InputError(f"The library would replace its own table, {output}. Choose another name.")
        wavelengths_um, table = import_table(*settings.imported)
    materials = _materials(settings, wavelengths_um)
    side_range_um = settings.side_range_um or design_range_um(materials.period_um)
    check_side_range(side_range_um, materials.period_um)
    if table is not None and not 0 <= table.sides_um.min() <= table.sides_um.max() <= materials.period_um + 1e-6:
        raise InputError(
            f"The table's sides run from {table.sides_um.min():g} to {table.sides_um.max():g} um, "
            f"but the period is {materials.period_um:g} um. Check the period and the length unit."
        )
    lens_wavelength_um = min(wavelengths_um) if settings.lens_wavelength_um is None else settings.lens_wavelength_um
    materials.band(lens_wavelength_um)
    require_extra("train", "Fitting a surrogate")
    prepare_output(output, overwrite=settings.overwrite)

    orders, solving = (settings.orders, 0.9) if table is None else (None, 0.0)
    if table is None:
        sides_um = table_sides(materials.period_um, side_range_um, settings.steps, settings.design_steps)
        a_um, b_um = sides_um.T
        along_a, _ = solve_atoms(
            materials, a_um, b_um, settings.orders, progress=lambda done: progress(solving * done), cancel=cancel
        )
        table = AtomTable(sides_um, along_a.astype("complex64"))
    fit = fit_surrogate(
        table,
        side_range_um,
        epochs=settings.epochs,
        seed=settings.seed,
        progress=lambda done: progress(solving + (0.98 - solving) * done),
        cancel=cancel,
    )
    library = AtomLibrary(materials, table, fit.surrogate, fit.r_squared, orders)
    levels = choose_phase_levels(library, lens_wavelength_um)
    result = LibraryResult(library, levels, solve_phase_levels(library, levels, orders) if orders else None, paths)
    raise_if_cancelled(cancel)
    _write(result, fit, settings.overwrite)
    progress(1.0)
    return result


def _materials(settings: LibrarySettings, wavelengths_um: tuple[float, ...]) -> Materials:
    if len(wavelengths_um) > _MAX_WAVELENGTHS:
        raise InputError(f"There are {len(wavelengths_um)} wavelengths. Keep at most {_MAX_WAVELENGTHS}.")

    def per_wavelength(indices: Sequence[float]) -> tuple[float, ...]:
        return tuple(indices) * (len(wavelengths_um) if len(indices) == 1 else 1)

    pillar, substrate = per_wavelength(settings.pillar_indices), per_wavelength(settings.substrate_indices)
    return Materials(wavelengths_um, pillar, substrate, settings.period_um, settings.height_um)


def _write(result: LibraryResult, fit: SurrogateFit, overwrite: bool) -> None:
    library = result.library
    library_path, report_path, *picture_paths = result.paths
    save_library(library, library_path, overwrite=overwrite)
    save_bytes(report_path, json.dumps(_report(result, fit), indent=2).encode(), overwrite=overwrite)
    figures = (
        library_plots.table_figure(library),
        library_plots.loss_figure(fit),
        library_plots.regression_figure(fit, library.materials.wavelengths_um),
        library_plots.phase_levels_figure(result.levels, result.solved_levels),
    )
    for figure, path in zip(figures, picture_paths, strict=True):
        with atomic_write(path, overwrite=overwrite) as file:
            figure.savefig(file, format="png", dpi=120)


def _report(result: LibraryResult, fit: SurrogateFit) -> dict[str, Any]:
    def scores(levels: PhaseLevels) -> dict[str, float]:
        return {"r_squared": levels.r_squared, "phase_mse_rad2": levels.phase_mse, "transmission": levels.transmission}

    library, kept = result.library, int(fit.validation_loss.argmin())
    return {
        "version": 1,
        "checksum": library.checksum,
        "materials": asdict(library.materials),
        "atoms": len(library.table.sides_um),
        "orders": library.orders,
        "surrogate": {
            "side_range_um": library.surrogate.side_range_um,
            "held_out_r_squared": library.r_squared,
            "held_out_atoms": fit.test_truth.shape[1],
            "epoch_kept": kept + 1,
            "training_loss": fit.training_loss[kept],
            "validation_loss": fit.validation_loss[kept],
        },
        "phase_levels": {
            "wavelength_um": result.levels.wavelength_um,
            "by_surrogate": scores(result.levels),
            "by_solver": scores(result.solved_levels) if result.solved_levels else None,
            "a_um": result.levels.a_um.round(7).tolist(),
            "b_um": result.levels.b_um.round(7).tolist(),
        },
    }
