"""`polarlab measure-mueller`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.measure import options as shared
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings
from polarlab.processing.core.errors import InputError

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import Instrument

_FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


@with_groups
def measure_mueller(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER",
            readable=False,
            help="Frames named for the fast axes of the light's plate and the camera's, such as 30_150.tif. "
            "Or a file that this command wrote.",
        ),
    ],
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.npz", help="Write the matrices and their maps.")
    ] = None,
    air: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Such frames without the sample. They calibrate the plates and the light."),
    ] = None,
    retardance_deg: Annotated[
        str | None,
        typer.Option(metavar="D[,D]", help="Without --air: of both plates, or the light's and the camera's. Else 90."),
    ] = None,
    analyser_deg: Annotated[
        float | None, typer.Option(metavar="A", help="Without --air: the polarizer before a plain camera. Else 0.")
    ] = None,
    regions: shared.RegionOptions,
    grid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the 4×4 elements into a .png, .pdf or .svg file.")
    ] = None,
    maps: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw diattenuation, retardance, axis and depolarization.")
    ] = None,
    colour: Annotated[
        str | None, typer.Option(metavar="R|G|B", help="By default, figures show green and regions every colour.")
    ] = None,
    as_json: options.JsonOption = False,
    calibration: options.CalibrationOption = None,
    overwrite: options.OverwriteOption = False,
    importing: options.ImportOptions,
) -> None:
    """Measure a Mueller matrix at each pixel. The light passes a polarizer at 0°, a plate, the sample and a plate."""
    from polarlab.app.workflows.calibration.store import parse_choice
    from polarlab.app.workflows.polarimetry import mueller as workflow
    from polarlab.processing.polarimetry import mueller
    from polarlab.processing.storage.writing import prepare_output

    asked, instrument = regions.read(may_be_empty=True), _stated(retardance_deg, analyser_deg)
    outputs = [(output, "numbers", (".npz",)), (grid, "grid", _FIGURE_SUFFIXES), (maps, "maps", _FIGURE_SUFFIXES)]
    wanted = {path: view for path, view, _ in outputs if path}
    if len(wanted) < sum(bool(path) for path, _, _ in outputs):
        raise InputError("Two outputs have the same name. Give each its own.")
    if not wanted and not asked.shapes:
        raise InputError("Nothing is asked for. Give -o FILE.npz, --grid, --maps or --roi.")
    for path, _, suffixes in outputs:
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"{path} cannot hold this. End its name in {' or '.join(suffixes)}.")
    for path in wanted:
        prepare_output(path, overwrite=overwrite)
    if mueller.is_mueller_file(source):
        if air or instrument or calibration or importing.stated():
            raise InputError(f"{source} is already reduced. Give the folder of frames to read them in another way.")
        image = mueller.read_mueller(source)
    else:
        with cancel_on_interrupt() as cancel, show_warnings(), show_progress("Reducing") as progress:
            image = workflow.measure_mueller(
                source,
                air,
                instrument=instrument,
                preset=importing.preset(),
                calibration=parse_choice(calibration),
                progress=progress,
                cancel=cancel,
            )
    if asked.stored:
        asked.stored.require_size(image.width, image.height)
    colours = range(image.colours) if colour is None else [image.colour_index(colour)]
    measured = [
        (name, mueller.measure_mueller_region(image, shape, each))
        for name, shape in asked.shapes.items()
        for each in colours
    ]
    for path, view in wanted.items():
        image.save(path, view=view, colour=colour, overwrite=overwrite)
    if as_json:
        method = image.method.model_dump(exclude={"sources", "air_sources"})
        rows = [{"name": name} | region.row() for name, region in measured]
        print_result(json.dumps(method | {"marked_shares": image.marked_shares(), "regions": rows}, indent=2))
    for line in image.describe():
        (print_message if as_json else print_result)(line)
    for name, region in [] if as_json else measured:
        print_result(f"\n{name}: " + "\n  ".join(region.lines()))
    for path in wanted:
        print_message(f"Wrote {path}")


def _stated(retardance_deg: str | None, analyser_deg: float | None) -> "Instrument | None":
    from polarlab.processing.polarimetry.mueller import Instrument

    if retardance_deg is None and analyser_deg is None:
        return None
    try:
        numbers = [float(each) for each in (retardance_deg or "90").split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 2):
        raise InputError(f"{retardance_deg!r} is no retardance. Give one in degrees, or the light's and the camera's.")
    return Instrument.stated(numbers[0], numbers[-1], analyser_deg or 0.0)
