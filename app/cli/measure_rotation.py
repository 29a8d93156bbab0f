"""`polarlab measure-reference` and `polarlab measure-rotation`, and the options that the applications share."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.measure import parse_shapes
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_warnings

if TYPE_CHECKING:
    from polarlab.app.workflows.measuring.applications import Reading, Source
    from polarlab.processing.applications import Reference, Scale
    from polarlab.processing.measuring import Shape

FileArgument = Annotated[
    Path | None, typer.Argument(metavar="FILE", readable=False, help="A raw frame or a recording.")
]
ReferenceOption = Annotated[
    Path, typer.Option("--reference", metavar="FILE", help="A saved reference, or frames without the sample.")
]
RectanglesOption = Annotated[
    list[str] | None, typer.Option("--roi", metavar="[NAME=]X,Y,W,H", help="A rectangle. Repeat for several.")
]
EllipsesOption = Annotated[
    list[str] | None, typer.Option("--ellipse", metavar="[NAME=]X,Y,W,H", help="The ellipse that fills a rectangle.")
]
FramesOption = Annotated[
    str | None,
    typer.Option("--frames", metavar="START:STOP[:STEP]", help="Those to average: a file's all, or a camera's next 8."),
]
WavelengthOption = Annotated[
    str | None, typer.Option("--wavelength-nm", metavar="NM[,NM,NM]", help="The light's, or those of R, G and B.")
]
CalibrationOption = Annotated[
    str | None, typer.Option("--calibration", metavar="FILE|none", help="In place of the one stored for the camera.")
]
CameraOption = Annotated[str | None, typer.Option("--camera", metavar="ID", help="Measure live, in place of a file.")]
ProducersOption = Annotated[
    list[Path] | None, typer.Option("--cti", metavar="FILE", help="A GenTL producer to look for the camera in.")
]
ExposureOption = Annotated[float | None, typer.Option("--exposure-ms", metavar="MS", help="The camera's exposure.")]
GainOption = Annotated[float | None, typer.Option("--gain-db", metavar="DB", help="The camera's gain.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def source_from(
    file: Path | None,
    camera_id: str | None,
    producers: list[Path] | None,
    layout: str | None,
    exposure_ms: float | None,
    gain_db: float | None,
) -> "Source":
    from polarlab.app.workflows.measuring.applications import LiveSource
    from polarlab.processing.errors import InputError

    if (file is None) == (camera_id is None):
        raise InputError("Name one thing to measure: either a FILE or a --camera.")
    if file is None:
        return LiveSource(str(camera_id), tuple(producers or ()), layout, exposure_ms, gain_db)
    if producers or exposure_ms is not None or gain_db is not None:
        raise InputError("--cti, --exposure-ms and --gain-db are for cameras. Leave them out.")
    return file


def reading_from(
    import_preset: Path | None, layout: str | None, bits: int | None, calibration: str | None
) -> "Reading":
    from polarlab.app.workflows.calibration import parse_choice
    from polarlab.app.workflows.measuring.applications import Reading

    return Reading(options.import_preset_from(import_preset, layout=layout, bits=bits), parse_choice(calibration))


def parse_numbers(text: str, option: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise typer.BadParameter("Give numbers with decimal points, parted by commas.", param_hint=option) from None


def measure_reference(
    file: FileArgument = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="The reference to write.")],
    frames: FramesOption = None,
    overwrite: OverwriteOption = False,
    calibration: CalibrationOption = None,
    camera_id: CameraOption = None,
    producers: ProducersOption = None,
    exposure_ms: ExposureOption = None,
    gain_db: GainOption = None,
    layout: options.LayoutOption = None,
    bits: options.BitsOption = None,
    import_preset: options.ImportPresetOption = None,
) -> None:
    """Save the mean of frames without the sample, as a reference for rotation or birefringence."""
    from polarlab.app.workflows.measuring.applications import require_outputs
    from polarlab.processing.applications import Reference

    source = source_from(file, camera_id, producers, layout, exposure_ms, gain_db)
    require_outputs({".npz": output}, [source], overwrite=overwrite)
    with show_warnings():
        frame = reading_from(import_preset, layout, bits, calibration).mean(source, frames)
    Reference(frame).save(output, overwrite=overwrite)
    print_result(output)


def measure_rotation(
    file: FileArgument = None,
    *,
    reference_file: ReferenceOption,
    rectangles: RectanglesOption = None,
    ellipses: EllipsesOption = None,
    path_dm: Annotated[float | None, typer.Option(metavar="DM", help="The cell's length: 100 mm is 1 dm.")] = None,
    specific_rotation: Annotated[
        str | None, typer.Option(metavar="A[,A,A]|sucrose", help="In ° mL / (g dm), at each wavelength.")
    ] = None,
    wavelengths: WavelengthOption = None,
    standards: Annotated[
        list[str] | None,
        typer.Option("--standard", metavar="G_PER_ML=FILE", help="A known solution in the same cell. Repeat it."),
    ] = None,
    temperature_c: Annotated[float | None, typer.Option(metavar="C", help="Recorded, but not corrected for.")] = None,
    expected_deg: Annotated[float, typer.Option(metavar="DEG", help="Give the rotation within 90° of this.")] = 0.0,
    frames: FramesOption = None,
    average: Annotated[int | None, typer.Option(min=1, metavar="N", help="A reading for every N frames.")] = None,
    as_json: JsonOption = False,
    csv_file: Annotated[Path | None, typer.Option("--csv", metavar="FILE.csv", help="Log every reading.")] = None,
    overwrite: OverwriteOption = False,
    calibration: CalibrationOption = None,
    camera_id: CameraOption = None,
    producers: ProducersOption = None,
    exposure_ms: ExposureOption = None,
    gain_db: GainOption = None,
    layout: options.LayoutOption = None,
    bits: options.BitsOption = None,
    import_preset: options.ImportPresetOption = None,
) -> None:
    """Measure optical rotation against a reference, and a solution's concentration. Clockwise is positive."""
    from polarlab.app.workflows.measuring.applications import checked, numbers, provenance, require_outputs
    from polarlab.app.workflows.measuring.log import MeasurementLog
    from polarlab.processing.applications import optical_rotation
    from polarlab.processing.applications.rotation import SIGN, WRAP
    from polarlab.processing.errors import InputError
    from polarlab.processing.measuring import measure_region

    shapes = parse_shapes(rectangles, ellipses)
    source = source_from(file, camera_id, producers, layout, exposure_ms, gain_db)
    require_outputs({".csv": csv_file}, [source, reference_file], overwrite=overwrite)
    stated = _stated_scale(specific_rotation, wavelengths, path_dm)
    if stated and standards:
        raise InputError("Concentration comes from --standard or from --specific-rotation. Give only one.")
    if temperature_c is not None and not -100 <= temperature_c <= 300:
        raise InputError(f"A solution cannot be at {temperature_c:g} °C. Give its temperature in Celsius.")
    reading = reading_from(import_preset, layout, bits, calibration)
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
                mark = ", simulated" * frame.simulated + ", calibrated" * bool(frame.calibration)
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
    wavelengths_nm = parse_numbers(wavelengths, "--wavelength-nm")
    if specific_rotation.strip().lower() == "sucrose":
        values = tuple(map(sucrose_specific_rotation, wavelengths_nm))
    else:
        values = parse_numbers(specific_rotation, "--specific-rotation")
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
        if not file or len(known := parse_numbers(text, "--standard")) != 1:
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
