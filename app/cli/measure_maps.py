"""`polarlab measure-birefringence` and `polarlab measure-views`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from polarlab.app.cli import measure_options as shared
from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import print_message, print_result, show_warnings

MapsOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE.npz", help="Write the maps as arrays.")
]
FigureOption = Annotated[Path | None, typer.Option("--figure", metavar="FILE.png", help="Draw the maps, with legends.")]


@with_groups
def measure_birefringence(
    file: shared.FileArgument = None,
    *,
    reference_file: shared.ReferenceOption,
    handedness: Annotated[
        Literal["right", "left"],
        typer.Option(help="Of the circular light. Right turns clockwise, as the camera sees it."),
    ],
    rectangles: shared.RectanglesOption = None,
    ellipses: shared.EllipsesOption = None,
    wavelengths: shared.WavelengthOption = None,
    output: MapsOption = None,
    figure: FigureOption = None,
    frames: shared.FramesOption = None,
    as_json: options.JsonOption = False,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Map retardance, up to a quarter wave, and the fast axis. It needs circular light and an empty reference."""
    from polarlab.app.workflows.measuring.applications import (
        birefringence_in,
        checked,
        provenance,
        require_outputs,
        write_maps,
    )
    from polarlab.processing.applications import birefringence, image_of
    from polarlab.processing.applications.figure import axis_panel, figure_of, retardance_panel
    from polarlab.processing.applications.retardance import ILLUMINATION, RANGE
    from polarlab.processing.conventions import COLOURS
    from polarlab.processing.errors import InputError
    from polarlab.processing.sheets import write_picture

    if not (rectangles or ellipses or output or figure):
        raise InputError("Nothing was asked for. Add --roi X,Y,W,H, --output FILE.npz or --figure FILE.png.")
    shapes = shared.parse_shapes(rectangles, ellipses) if rectangles or ellipses else {}
    source = given.source(file, has_reference=True)
    require_outputs({".npz": output, ".png": figure}, [source, reference_file], overwrite=overwrite)
    reading = given.reading()
    with show_warnings():
        reference, frame = reading.reference(reference_file), reading.mean(source, frames)
    warnings = checked(reference, frame)
    result = birefringence(image_of(frame), reference.image(), handedness)
    if result.near_limit.any():
        warnings.append(f"{result.near_limit.sum()} values lie near a quarter wave: retardance may have folded back.")
    colours = COLOURS if frame.layout.colours == len(COLOURS) else ("grey",)
    maps = {name: getattr(result, name) for name in ("retardance_deg", "fast_axis_deg", "valid", "near_limit")}
    wavelengths_nm = shared.parse_numbers(wavelengths, "--wavelength-nm") if wavelengths else None
    regions = {name: {"shape": str(shape), **birefringence_in(result, shape)} for name, shape in shapes.items()}
    warnings += [
        f"{name} has pixels that are clipped, dark or not in circular light. They are left out."
        for name, region in regions.items()
        if any(region["left_out_pixels"])
    ]
    if wavelengths_nm:
        wavelengths_nm *= len(colours) if len(wavelengths_nm) == 1 else 1
        maps["retardance_nm"] = result.retardance_nm(wavelengths_nm)
        for region in regions.values():
            pairs = zip(region["retardance_deg"], wavelengths_nm, strict=True)
            region["retardance_nm"] = [degrees and degrees * nm / 360 for degrees, nm in pairs]
    description = {
        "format": "polarlab-birefringence",
        "version": 1,
        "colours": colours,
        "handedness": handedness,
        "wavelengths_nm": wavelengths_nm,
        "illumination": ILLUMINATION,
        "range": RANGE,
        "method": "bilinear",
        "regions": regions,
        "warnings": warnings,
        "provenance": provenance(frame, source=source, reference=reference_file),
    }
    mark = shared.marks(simulated=frame.simulated, calibration=frame.calibration)
    if output:
        write_maps(output, maps, description, overwrite=overwrite)
    if figure:
        shown = len(colours) // 2
        title = (
            f"{source.name} against {reference_file.name}: {colours[shown]}, {handedness}-handed circular light{mark}"
        )
        panels = retardance_panel(result, shown), axis_panel(result, shown)
        write_picture(figure, figure_of(panels, [title, RANGE]), overwrite=overwrite)
    for warning in warnings:
        print_message(f"Warning: {warning}")
    if as_json:
        print_result(json.dumps(description, indent=2, allow_nan=False))
        return
    print_message(f"{ILLUMINATION} {RANGE}")
    for name, region in regions.items():
        print_result(f"{name} ({region['shape']}){mark}")
        for index, colour in enumerate(colours):
            degrees, axis_deg = region["retardance_deg"][index], region["fast_axis_deg"][index]
            text = "no valid pixel" if degrees is None else f"retardance {degrees:.2f}°"
            text += f" ({region['retardance_nm'][index]:.1f} nm)" if wavelengths_nm and degrees else ""
            text += "" if axis_deg is None else f"  fast axis {round(axis_deg, 2) % 180:.2f}°"
            used, left_out, near = (region[f"{kind}_pixels"][index] for kind in ("valid", "left_out", "near_limit"))
            print_result(f"  {colour:4}  {text}  ({used} pixels, {left_out} left out, {near} near the limit)")


@with_groups
def measure_views(
    file: shared.FileArgument = None,
    *,
    polarizer_deg: Annotated[
        float, typer.Option(metavar="DEG", help="The virtual polarizer's angle, counter-clockwise from image right.")
    ] = 0.0,
    stroke_spacing: Annotated[
        int | None,
        typer.Option(min=4, metavar="PIXELS", help="The distance between strokes. By default, 32 fit across."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=options.METHODS_HELP)] = "wiener",
    noise: options.NoiseOption = "auto",
    output: MapsOption = None,
    figure: FigureOption = None,
    frames: shared.FramesOption = None,
    as_json: options.JsonOption = False,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Look through a virtual polarizer, remove glare, and draw AoP as strokes."""
    from polarlab.app.workflows.measuring.applications import provenance, require_outputs, write_maps
    from polarlab.app.workflows.methods import require_denoiser
    from polarlab.processing import applications, demosaic
    from polarlab.processing.applications.figure import figure_of, intensity_panel
    from polarlab.processing.arrays import Array
    from polarlab.processing.errors import InputError
    from polarlab.processing.noise import parse_noise
    from polarlab.processing.sheets import write_picture

    if not (output or figure):
        raise InputError("Nothing was asked for. Add --output FILE.npz or --figure FILE.png.")
    require_denoiser([method], level := parse_noise(noise))
    source = given.source(file)
    require_outputs({".npz": output, ".png": figure}, [source], overwrite=overwrite)
    with show_warnings():
        frame = given.reading().mean(source, frames)
    image = demosaic(frame, method=method, noise=level)
    clipped = int((frame.pixels >= frame.clip_level).sum())
    warnings = [f"{clipped} samples clip, and the views are wrong there. Shorten the exposure."] if clipped else []
    for warning in warnings:
        print_message(f"Warning: {warning}")
    spacing = stroke_spacing or max(4, max(frame.pixels.shape) // 32)
    maps: dict[str, Array] = {
        "polarizer": applications.virtual_polarizer(image, polarizer_deg),
        "least": applications.least_intensity(image),
        "greatest": applications.greatest_intensity(image),
        "strokes": applications.aop_strokes(image, spacing),
        "validity": image.validity,
    }
    description = {
        "format": "polarlab-views",
        "version": 1,
        "polarizer_deg": polarizer_deg,
        "stroke_spacing_px": spacing,
        "method": method,
        "noise": image.settings.get("noise"),
        "warnings": warnings,
        "provenance": provenance(frame, source=source),
    }
    if output:
        write_maps(output, maps, description, overwrite=overwrite)
    if figure:
        panels = (
            intensity_panel(f"Behind a polarizer at {polarizer_deg:g}°", maps["polarizer"]),
            intensity_panel("S0 / 2, with AoP strokes that grow with DoLP", image.s0 / 2, maps["strokes"]),
            intensity_panel("Least intensity: glare removed", maps["least"]),
            intensity_panel("Greatest intensity", maps["greatest"]),
        )
        mark = shared.marks(simulated=frame.simulated, calibration=frame.calibration, denoised=image.denoised)
        caption = (
            f"{source.name}: {method}{mark}. Angles run counter-clockwise from the right; the sensor's white is 1."
        )
        write_picture(figure, figure_of(panels, [caption]), overwrite=overwrite)
    written = "\n".join(str(path) for path in (output, figure) if path)
    print_result(json.dumps(description, indent=2, allow_nan=False) if as_json else written)
