"""`polarlab measure-birefringence` and `polarlab measure-bands`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.measure import options as shared
from polarlab.app.cli.terminal import print_message, print_result, show_warnings
from polarlab.processing.core.errors import InputError

if TYPE_CHECKING:
    from polarlab.processing.applications import Bands, Specimen

HandednessOption = Annotated[
    Literal["right", "left"], typer.Option(help="Of the circular light. Right turns clockwise, as the camera sees it.")
]
WidthOption = Annotated[
    str | None,
    typer.Option(
        "--band-width-nm",
        metavar="NM[,NM,NM]",
        help="The bands' standard deviation, 0.42 of their width at half height. Found, unless it is stated.",
    ),
]
BandsOption = Annotated[
    Path | None,
    typer.Option("--bands", metavar="FILE.npz", help="From `polarlab measure-bands`, in place of --wavelength-nm."),
]


@with_groups
def measure_birefringence(
    file: shared.FileArgument = None,
    *,
    reference_file: shared.ReferenceOption,
    handedness: HandednessOption,
    regions: shared.RegionOptions,
    wavelengths: shared.WavelengthOption = None,
    widths: WidthOption = None,
    bands_file: BandsOption = None,
    max_nm: Annotated[
        float | None, typer.Option(metavar="NM", help="A retardance that the part is known not to pass.")
    ] = None,
    thickness_mm: Annotated[
        str | None, typer.Option(metavar="MM[+-MM]", help="The part's thickness, and perhaps its uncertainty.")
    ] = None,
    coefficient_brewster: Annotated[
        str | None,
        typer.Option(
            metavar="C[+-C]",
            help="The stress-optic coefficient in 1e-12/Pa, and perhaps its uncertainty. With --thickness-mm, it gives "
            "the stress.",
        ),
    ] = None,
    output: shared.MapsOption = None,
    figure: shared.FigureOption = None,
    frames: shared.FramesOption = None,
    as_json: options.JsonOption = False,
    csv_file: shared.LogOption = None,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Map retardance, fringe order, fast axis and stress. It needs circular light and an empty reference."""
    from polarlab.app.workflows.measuring.outputs import provenance, require_outputs
    from polarlab.processing.applications import Handedness
    from polarlab.processing.applications.retardance_maps import assumptions_in_words
    from polarlab.processing.experiments import Photoelasticity
    from polarlab.processing.experiments.birefringence import (
        ILLUMINATION,
        bands_in_words,
        retardance_in_words,
    )
    from polarlab.processing.experiments.reports import region_in_words, write_maps
    from polarlab.processing.render.page import write_picture

    asked = regions.read(may_be_empty=not csv_file)
    if not (asked.shapes or output or figure):
        raise InputError("Nothing was asked for. Add --roi X,Y,W,H, --output FILE.npz or --figure FILE.png.")
    source = given.source(file, has_reference=True)
    files = {"source": source, "reference": reference_file, **({"bands": bands_file} if bands_file else {})}
    require_outputs({".npz": output, ".png": figure, ".csv": csv_file}, list(files.values()), overwrite=overwrite)
    bands, specimen = parse_bands(wavelengths, widths, bands_file), parse_specimen(thickness_mm, coefficient_brewster)
    reader = given.reader()
    with show_warnings():
        reference, (origin, frame) = reader.reference(reference_file), reader.mean(source, frames)
    names = {"reference_name": reference_file.name, "bands_name": bands_file.name if bands_file else ""}
    experiment = Photoelasticity(reference, Handedness(handedness), bands, specimen, max_nm, **names)
    result = asked.measure(experiment, frame, origin)
    description = experiment.description(result, provenance(frame, **files))
    with shared.Reporter(csv_file, overwrite=overwrite) as reporter:
        reporter.add(result, origin)
        reporter.warn(description["warnings"])
    if output:
        write_maps(output, experiment.arrays(result.solution), description, overwrite=overwrite)
    if figure:
        title = f"{source.name} against {reference_file.name}{shared.circumstances(frame)}"
        write_picture(figure, experiment.figure(result.solution, title), overwrite=overwrite)
    if as_json:
        print_result(json.dumps(description, indent=2, allow_nan=False))
        return
    print_message(f"{ILLUMINATION} {bands_in_words(result.solution)} {assumptions_in_words(result.solution)}".strip())
    for region in result.regions.values():
        print_result(f"{shared.heading(region, result)}{shared.circumstances(frame)}")
        print_result(region_in_words(region, retardance_in_words))


@with_groups
def measure_bands(
    file: shared.FileArgument = None,
    *,
    reference_file: shared.ReferenceOption,
    handedness: HandednessOption,
    retardances: Annotated[
        list[str],
        typer.Option(
            "--retardance-nm",
            metavar="NM[+-NM]",
            help="A plate's retardance, and its uncertainty, by default 1. Give it for each --roi in turn.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.npz", help="Where to save the bands.")],
    rectangles: shared.RectanglesOption = None,
    regions_file: shared.RegionsOption = None,
    wavelengths: shared.WavelengthOption = None,
    widths: WidthOption = None,
    bands_file: BandsOption = None,
    frames: shared.FramesOption = None,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Calibrate the light's bands on plates of known retardance. With --bands, add to an earlier calibration."""
    from polarlab.app.workflows.measuring.outputs import require_outputs
    from polarlab.processing.applications import Handedness
    from polarlab.processing.applications.specimen import parse_with_uncertainty
    from polarlab.processing.experiments import Photoelasticity

    if rectangles and regions_file:
        raise InputError("The plates are taken in the order of their regions. Give --roi or --regions, not both.")
    asked = shared.RegionOptions(rectangles, regions_file=regions_file).read()
    shapes, bands = asked.shapes, parse_bands(wavelengths, widths, bands_file)
    known_nm = [parse_with_uncertainty(each, "plate's retardance", 1.0) for each in retardances]
    if len(known_nm) != len(shapes):
        raise InputError("Each plate has a --roi and a --retardance-nm. Give as many of one as of the other.")
    if bands is None:
        raise InputError("Calibration starts from the wavelengths. Add --wavelength-nm, as nearly as they are known.")
    source = given.source(file, has_reference=True)
    require_outputs({".npz": output}, [source, reference_file], overwrite=overwrite)
    reader = given.reader()
    with show_warnings():
        reference, (origin, frame) = reader.reference(reference_file), reader.mean(source, frames)
    experiment = Photoelasticity(reference, Handedness(handedness), bands)
    result = replace(asked, shapes={}).measure(experiment, frame, origin)
    for warning in result.warnings:
        print_message(f"Warning: {warning}")
    for shape, known in zip(shapes.values(), known_nm, strict=True):
        bands = result.solution.calibrated_bands(shape, *known, bands=bands)
    bands.save(output, overwrite=overwrite)
    print_message(bands.calibration_in_words)
    print_result(output)


def parse_bands(wavelengths: str | None, widths: str | None, file: Path | None) -> "Bands | None":
    from polarlab.processing.applications import Bands

    if file and (wavelengths or widths):
        raise InputError("--bands holds the wavelengths and widths. Leave out --wavelength-nm and --band-width-nm.")
    if widths and not wavelengths:
        raise InputError("--band-width-nm needs the bands' centres. Add --wavelength-nm.")
    if not wavelengths:
        return Bands.load(file) if file else None
    widths_nm = shared.parse_numbers(widths, "--band-width-nm") if widths else None
    return Bands(shared.parse_numbers(wavelengths, "--wavelength-nm"), widths_nm)


def parse_specimen(thickness: str | None, coefficient: str | None) -> "Specimen | None":
    from polarlab.processing.applications import Specimen

    if thickness is None and coefficient is None:
        return None
    if thickness is None or coefficient is None:
        raise InputError("Stress needs --thickness-mm and --coefficient-brewster. Give both.")
    return Specimen.parse(thickness, coefficient)
