"""`polarlab measure-reference` and `polarlab measure-rotation`."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import measure_options as shared
from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_warnings

if TYPE_CHECKING:
    from polarlab.app.workflows.measuring.sources import Reading
    from polarlab.processing.applications import Reference, Scale
    from polarlab.processing.measuring import Shape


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
    from polarlab.app.workflows.measuring.applications import require_outputs
    from polarlab.processing.applications import Reference

    source = given.source(file)
    require_outputs({".npz": output}, [source], overwrite=overwrite)
    with show_warnings():
        frame = given.reading().mean(source, frames)
    Reference(frame).save(output, overwrite=overwrite)
    print_result(output)


@with_groups
def measure_rotation(
    file: shared.FileArgument = None,
    *,
    reference_file: shared.ReferenceOption,
    rectangles: shared.RectanglesOption = None,
    ellipses: shared.EllipsesOption = None,
    path_dm: Annotated[float | None, typer.Option(metavar="DM", help="The cell's length: 100 mm is 1 dm.")] = None,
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
        float | None, typer.Option(metavar="C", help="The solution's temperature: recorded, but not corrected for.")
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
    from polarlab.app.workflows.measuring.applications import checked, numbers, provenance, require_outputs
    from polarlab.app.workflows.measuring.log import MeasurementLog
    from polarlab.processing.applications import optical_rotation
    from polarlab.processing.applications.rotation import SIGN, WRAP
    from polarlab.processing.errors import InputError
    from polarlab.processing.measuring import measure_region

    shapes = shared.parse_shapes(rectangles, ellipses)
    source = given.source(file, has_reference=True)
    require_outputs({".csv": csv_file}, [source, reference_file], overwrite=overwrite)
    stated = _stated_scale(specific_rotation, wavelengths, path_dm)
    if stated and standards:
        raise InputError("Concentration comes from --standard or from --specific-rotation. Give only one.")
    if temperature_c is not None and not -100 <= temperature_c <= 300:
        raise InputError(f"A solution cannot be at {temperature_c:g} °C. Give its temperature in Celsius.")
    reading = given.reading()
    results, told, log, origin = [], set[str](), None, None
    with ExitStack() as stack:
        stack.enter_context(show_warnings())
        reference = reading.reference(reference_file)
        scales = _series(standards, reading, reference, shapes) if standards else dict.fromkeys(shapes, stated)
        if not isinstance(source, Path):
            source = replace(source, cancel=stack.enter_context(cancel_on_interrupt()))
        for measured, frame in stack.enter_context(closing(reading.means(source, frames, average))):
            about_reference = checked(reference, frame)
            origin = origin or provenance(frame, source=source, reference=reference_file)
            for name, shape in shapes.items():
                statistics, scale = measure_region(frame, shape), scales[name]
                turn = optical_rotation(statistics, measure_region(reference.frame, shape), expected_deg)
                values = {"rotation_deg": turn.degrees, "rotation_uncertainty_deg": turn.uncertainty_deg}
                warnings = [*about_reference, *turn.warnings]
                if scale:
                    found = scale.concentration(turn)
                    warnings += found.warnings
                    values["concentration_g_per_ml"] = found.g_per_ml
                    values["concentration_uncertainty_g_per_ml"] = found.uncertainty_g_per_ml
                    values["ambiguity_g_per_ml"] = found.ambiguity_g_per_ml
                for warning in (f"Warning: {name}: {each}" for each in warnings):
                    if warning not in told:
                        told.add(warning)
                        print_message(warning)
                if csv_file:
                    log = log or stack.enter_context(
                        MeasurementLog(csv_file, overwrite=overwrite, extra_columns=list(values))
                    )
                    log.write(
                        name,
                        shape,
                        statistics,
                        time_s=measured.time_s,
                        frame=measured.frame,
                        averaged_frames=measured.averaged_frames,
                        source=source.name,
                        simulated=frame.simulated,
                        calibration=frame.calibration or "",
                        extra={key: each.tolist() for key, each in values.items()},
                    )
                listed = {key: numbers(each) for key, each in values.items()}
                if as_json:
                    results.append(
                        {"version": 1, "region": name, "shape": str(shape), "colours": statistics.colour_names}
                        | {**listed, "rotation_interval_deg": numbers(turn.interval_deg), "warnings": warnings}
                        | {"frame": measured.frame, "averaged_frames": measured.averaged_frames}
                        | {"scale": scale.description if scale else None, "temperature_c": temperature_c}
                        | {"notes": [SIGN, WRAP], "provenance": origin}
                    )
                    continue
                mark = shared.marks(simulated=frame.simulated, calibration=frame.calibration)
                print_result(f"{name} ({shape}), mean of {measured.averaged_frames} to frame {measured.frame}{mark}")
                for colour, *row in zip(statistics.colour_names, *listed.values(), strict=True):
                    print_result(f"  {colour:4}  {_in_words(*row[:4])}")
    if as_json:
        print_result(json.dumps(results[0] if len(results) == 1 else results, indent=2, allow_nan=False))


def _in_words(
    degrees: float | None, spread: float | None, g_per_ml: float | None = None, g_spread: float | None = None
) -> str:
    if degrees is None or spread is None:
        return "no rotation can be told"
    sense = "" if abs(degrees) <= 2 * spread else " (dextrorotatory)" if degrees > 0 else " (levorotatory)"
    strength = "" if g_per_ml is None or g_spread is None else f"  {g_per_ml:z.5f} ± {g_spread:.5f} g/mL"
    return f"{degrees:+z.3f}° ± {spread:.2g}°{sense}{strength}"


def _stated_scale(specific_rotation: str | None, wavelengths: str | None, path_dm: float | None) -> "Scale | None":
    from polarlab.processing.applications import Scale, sucrose_specific_rotation
    from polarlab.processing.errors import InputError

    if specific_rotation is None and wavelengths is None and path_dm is None:
        return None
    if specific_rotation is None or wavelengths is None or path_dm is None:
        raise InputError("Concentration needs --specific-rotation, --wavelength-nm and --path-dm. Give all three.")
    wavelengths_nm = shared.parse_numbers(wavelengths, "--wavelength-nm")
    if specific_rotation.strip().lower() == "sucrose":
        values = tuple(map(sucrose_specific_rotation, wavelengths_nm))
    else:
        values = shared.parse_numbers(specific_rotation, "--specific-rotation")
    return Scale.from_specific_rotation(values, wavelengths_nm, path_dm)


def _series(
    standards: list[str], reading: "Reading", reference: "Reference", shapes: "dict[str, Shape]"
) -> "dict[str, Scale | None]":
    from polarlab.app.workflows.measuring.applications import checked
    from polarlab.processing.applications import Rotation, Scale, optical_rotation
    from polarlab.processing.measuring import measure_region

    points: dict[str, list[tuple[float, Rotation]]] = {name: [] for name in shapes}
    for standard in standards:
        text, _, file = standard.partition("=")
        if not file or len(known := shared.parse_numbers(text, "--standard")) != 1:
            raise typer.BadParameter("Write it as 0.1=FILE.", param_hint="--standard")
        frame = reading.mean(Path(file).expanduser())
        warnings = checked(reference, frame)
        for name, shape in shapes.items():
            turn = optical_rotation(measure_region(frame, shape), measure_region(reference.frame, shape))
            points[name].append((known[0], turn))
            warnings += turn.warnings
        for warning in dict.fromkeys(warnings):
            print_message(f"Warning: {file}: {warning}")
    return {name: Scale.from_series(series) for name, series in points.items()}
