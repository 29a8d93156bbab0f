"""`polarlab measure-reference` and `polarlab measure-rotation`."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.measure import options as shared
from polarlab.app.cli.terminal import cancel_on_interrupt, print_result, show_warnings
from polarlab.processing.core.errors import InputError

if TYPE_CHECKING:
    from polarlab.processing.applications import Scale


@with_groups
def measure_reference(
    file: shared.FileArgument = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="The reference to write.")],
    frames: shared.FramesOption = None,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Save the mean of frames without the sample, as a reference for rotation or birefringence."""
    from polarlab.app.workflows.measuring.outputs import require_outputs

    source = given.source(file)
    require_outputs({".npz": output}, [source], overwrite=overwrite)
    with show_warnings():
        reference = given.reader().take_reference(source, frames)
    reference.save(output, overwrite=overwrite)
    print_result(output)


@with_groups
def measure_rotation(
    file: shared.FileArgument = None,
    *,
    reference_file: shared.ReferenceOption,
    regions: shared.RegionOptions,
    path_dm: Annotated[float | None, typer.Option(metavar="DM", help="The cell's length: 100 mm is 1 dm.")] = None,
    path_uncertainty_dm: Annotated[
        float | None, typer.Option(metavar="DM", help="Its standard uncertainty, which the concentration inherits.")
    ] = None,
    specific_rotation: Annotated[
        str | None,
        typer.Option(
            metavar="A[,A,A]|sucrose",
            help="The solute's, in ° mL / (g dm) at each wavelength. With --path-dm and "
            "--wavelength-nm, it gives the concentration.",
        ),
    ] = None,
    wavelengths: shared.WavelengthOption = None,
    standards: Annotated[
        list[str] | None,
        typer.Option(
            "--standard",
            metavar="G_PER_ML=FILE",
            help="Frames of a known solution in the same cell, in place of --specific-rotation. Repeat for several.",
        ),
    ] = None,
    temperature_c: Annotated[
        float | None,
        typer.Option(
            metavar="C", help="The solution's temperature: recorded, and for sucrose counted in the uncertainty."
        ),
    ] = None,
    expected_deg: Annotated[
        float, typer.Option(metavar="DEG", help="Rotation repeats every 180°. Give the value nearest to this.")
    ] = 0.0,
    frames: shared.FramesOption = None,
    average: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Give a reading for every N frames, not one for all.")
    ] = None,
    as_json: options.JsonOption = False,
    csv_file: shared.LogOption = None,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Measure optical rotation against a reference, and a solution's concentration. Clockwise is positive."""
    from polarlab.app.workflows.measuring.outputs import provenance, require_outputs
    from polarlab.processing.experiments import OpticalRotation
    from polarlab.processing.experiments.reports import region_in_words
    from polarlab.processing.experiments.rotation import rotation_in_words

    asked = regions.read()
    shapes = asked.shapes
    source = given.source(file, has_reference=True)
    known = [_standard(each) for each in standards or ()]
    require_outputs({".csv": csv_file}, [source, reference_file, *(path for _, path in known)], overwrite=overwrite)
    scale = _stated_scale(specific_rotation, wavelengths, path_dm, path_uncertainty_dm)
    if scale and known:
        raise InputError("Concentration comes from --standard or from --specific-rotation. Give only one.")
    reader, account = given.reader(), None
    with ExitStack() as stack:
        stack.enter_context(show_warnings())
        reporter = stack.enter_context(shared.Reporter(csv_file, overwrite=overwrite))
        reference = reader.reference(reference_file, shapes.values())
        experiment = OpticalRotation(reference, scale, expected_deg, temperature_c, reference_name=reference_file.name)
        experiments = dict.fromkeys(shapes, experiment)
        if known:
            # What is expected of the sample says nothing about the standards.
            plain, solutions = replace(experiment, expected_deg=0.0), []
            for g_per_ml, path in known:
                origin, frame = reader.mean(path)
                result = asked.measure(plain, frame, origin)
                reporter.warn(f"{path.name}: {warning}" for warning in result.warnings)
                solutions.append((g_per_ml, result.regions))
            for name in shapes:
                experiments[name] = experiment.with_series([(g_per_ml, each[name]) for g_per_ml, each in solutions])
        if not isinstance(source, Path):
            source = replace(source, cancel=stack.enter_context(cancel_on_interrupt()))
        for origin, frame in stack.enter_context(closing(reader.means(source, frames, average))):
            if as_json and account is None:
                account = provenance(frame, source=source, reference=reference_file)
            for name in shapes:
                result = asked.measure(experiments[name], frame, origin, only=name)
                reporter.add(result, origin, account)
                if not as_json:
                    mean = f"mean of {len(origin.frames)} to frame {origin.frame}"
                    print_result(f"{shared.heading(result.regions[name], result)}, {mean}{shared.circumstances(frame)}")
                    print_result(region_in_words(result.regions[name], rotation_in_words))
    if as_json:
        reporter.print_json()


def _standard(text: str) -> tuple[float, Path]:
    number, _, file = text.partition("=")
    if not file or len(known := shared.parse_numbers(number, "--standard")) != 1:
        raise typer.BadParameter("Write it as 0.1=FILE.", param_hint="--standard")
    return known[0], Path(file).expanduser()


def _stated_scale(
    specific_rotation: str | None, wavelengths: str | None, path_dm: float | None, path_uncertainty_dm: float | None
) -> "Scale | None":
    from polarlab.processing.applications import Scale

    if (specific_rotation, wavelengths, path_dm, path_uncertainty_dm) == (None,) * 4:
        return None
    if specific_rotation is None or wavelengths is None or path_dm is None:
        raise InputError("Concentration needs --specific-rotation, --wavelength-nm and --path-dm. Give all three.")
    cell = shared.parse_numbers(wavelengths, "--wavelength-nm"), path_dm, path_uncertainty_dm or 0.0
    if specific_rotation.strip().lower() == "sucrose":
        return Scale.of_sucrose(*cell)
    return Scale.from_specific_rotation(shared.parse_numbers(specific_rotation, "--specific-rotation"), *cell)
