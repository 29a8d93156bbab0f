"""`polarlab meta library`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from polarlab.app.cli.options import OverwriteOption
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress

_MATERIALS, _SOLVER, _IMPORT = "Materials (lengths in micrometres)", "Solver", "Importing a table"


def _option(panel: str, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **limits)


def library(
    table: Annotated[
        Path | None, typer.Argument(metavar="TABLE", readable=False, help="Another solver's CSV or NPZ, to import.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The library to write.")] = Path(
        "atoms.npz"
    ),
    wavelength: Annotated[list[float] | None, _option(_MATERIALS, "Repeat for several: 0.4358, 0.5461, 0.7.")] = None,
    pillar_index: Annotated[list[float] | None, _option(_MATERIALS, "Once, or once a wavelength: 2.55.")] = None,
    substrate_index: Annotated[list[float] | None, _option(_MATERIALS, "Once, or once a wavelength: 1.45.")] = None,
    period: Annotated[float | None, _option(_MATERIALS, "Of the square lattice: 0.4.")] = None,
    height: Annotated[float | None, _option(_MATERIALS, "Of the pillars: 0.8.")] = None,
    side_range: Annotated[
        tuple[float, float] | None,
        _option(_MATERIALS, "The sides that designs use: 0.15 to 0.625 periods.", metavar="MIN MAX"),
    ] = None,
    steps: Annotated[int | None, _option(_SOLVER, "Values of a side over the whole cell: 36.", min=2, max=200)] = None,
    design_steps: Annotated[int | None, _option(_SOLVER, "Values within --side-range: 39.", min=7, max=200)] = None,
    orders: Annotated[int | None, _option(_SOLVER, "Fourier orders each side of zero: 10.", min=1, max=24)] = None,
    length_unit: Annotated[Literal["um", "nm"] | None, _option(_IMPORT, "Of a, b and the wavelength.")] = None,
    time_sign: Annotated[
        Literal["minus", "plus"] | None, _option(_IMPORT, "minus for exp(-iwt), as in MEEP; plus for exp(+iwt).")
    ] = None,
    phase_unit: Annotated[Literal["rad", "deg"] | None, _option(_IMPORT, "Needed if the table holds phases.")] = None,
    amplitude_scale: Annotated[
        float | None, _option(_IMPORT, "The factor after which |t|^2 is power: 1.", min=0.001, max=10)
    ] = None,
    lens_wavelength: Annotated[
        float | None, typer.Option(help="Of the metalens report, in micrometres: the shortest.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, max=100_000, help="The longest fit: 2000.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same split and starting weights.")] = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Solve or import a table of meta-atoms, and fit its surrogate. The defaults rebuild the shipped library."""
    from polarlab.app.workflows.meta.library import LibrarySettings, build_library
    from polarlab.processing.metaoptics.atom_import import TableConventions
    from polarlab.processing.metaoptics.atoms.surrogate_training import GOOD_R_SQUARED

    imported = None
    if table is None:
        if _named(True, length_unit=length_unit, time_sign=time_sign, phase_unit=phase_unit, scale=amplitude_scale):
            raise typer.BadParameter("Units, a time sign and a scale describe a TABLE. Name one, or leave them out.")
    else:
        if unused := _named(True, wavelength=wavelength, steps=steps, design_steps=design_steps, orders=orders):
            raise typer.BadParameter(f"An imported table is not solved again. Leave out {unused}.")
        missing = _named(
            False,
            length_unit=length_unit,
            time_sign=time_sign,
            period=period,
            height=height,
            pillar_index=pillar_index,
            substrate_index=substrate_index,
        )
        if missing or length_unit is None or time_sign is None:
            raise typer.BadParameter(f"A table's conventions and materials are never guessed. State {missing}.")
        imported = table, TableConventions(length_unit, time_sign, phase_unit, amplitude_scale or 1.0)
    given: dict[str, Any] = {
        "wavelengths_um": tuple(wavelength) if wavelength else None,
        "pillar_indices": tuple(pillar_index) if pillar_index else None,
        "substrate_indices": tuple(substrate_index) if substrate_index else None,
        "period_um": period,
        "height_um": height,
        "steps": steps,
        "design_steps": design_steps,
        "orders": orders,
        "epochs": epochs,
    }
    settings = LibrarySettings(
        output,
        side_range_um=side_range,
        imported=imported,
        lens_wavelength_um=lens_wavelength,
        seed=seed,
        overwrite=overwrite,
        **{name: value for name, value in given.items() if value is not None},
    )
    with cancel_on_interrupt() as cancel, show_progress("Building the library") as progress:
        result = build_library(settings, progress=progress, cancel=cancel)

    for wavelength_um, r_squared in zip(result.library.materials.wavelengths_um, result.library.r_squared, strict=True):
        print_result(f"Surrogate at {1000 * wavelength_um:g} nm: held-out R² {r_squared:.4f}")
    for source, levels in ("surrogate", result.levels), ("solver", result.solved_levels):
        if levels is not None:
            print_result(
                f"Metalens levels at {1000 * levels.wavelength_um:g} nm, by the {source}: R² {levels.r_squared:.4f}, "
                f"phase MSE {levels.phase_mse:.2g} rad², transmission {levels.transmission:.1%}"
            )
    for path in result.paths:
        print_result(path)
    if not min(result.library.r_squared) >= GOOD_R_SQUARED:
        print_message(
            f"Warning: the surrogate's R² is below {GOOD_R_SQUARED}, so designs may mislead. "
            "Use more atoms within the range of sides, more --epochs, or a narrower --side-range."
        )


def _named(present: bool, **options: object) -> str:
    """The flags of the options that were given, or of those that were not."""
    return ", ".join(f"--{name.replace('_', '-')}" for name, value in options.items() if (value is not None) == present)
