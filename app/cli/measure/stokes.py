"""`polarlab measure-stokes`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings
from polarlab.processing.core.errors import InputError


@with_groups
def measure_stokes(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Frames named for the plate's fast axis in degrees, as 30.tif.")
    ],
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.npz", help="Where s0 to s3 go, in the suffix's format.")
    ],
    retardance_deg: Annotated[
        str | None, typer.Option(metavar="D|R,G,B", help="The plate's retardance. By default it is fitted.")
    ] = None,
    axis_offset_deg: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="The true fast axis less the named one. By default it is fitted."),
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A sweep of light that is linear at 0°, from which the plate is fitted."),
    ] = None,
    calibration: options.CalibrationOption = None,
    as_json: options.JsonOption = False,
    overwrite: options.OverwriteOption = False,
    given: options.ImportOptions,
) -> None:
    """Measure S0 to S3 from frames taken through a turning wave plate."""
    from polarlab.app.workflows.calibration.store import parse_choice
    from polarlab.app.workflows.measuring.outputs import require_output
    from polarlab.app.workflows.polarimetry import stokes
    from polarlab.app.workflows.polarimetry.folder import open_sweep
    from polarlab.processing.images.formats import output_for

    try:
        stated_deg = None if retardance_deg is None else [float(part) for part in retardance_deg.split(",")]
    except ValueError:
        raise InputError(f"{retardance_deg!r} is no retardance. Give degrees, such as 90 or 84,90,97.") from None
    if not ((chosen := output_for(output)) and chosen.is_numeric):
        raise InputError(f"{output} names no format for numbers. End its name with .npz, .h5 or .mat.")
    require_output(output, open_sweep(folder).files, overwrite=overwrite)
    with show_warnings(), cancel_on_interrupt() as cancel, show_progress("Reading the sweep") as progress:
        result = stokes.measure_stokes(
            folder,
            retardance_deg=stated_deg,
            axis_offset_deg=axis_offset_deg,
            reference=reference,
            calibration=parse_choice(calibration),
            preset=given.preset(),
            progress=progress,
            cancel=cancel,
        )
    result.save(output, overwrite=overwrite)
    for note in result.notes:
        print_message(f"Warning: {note}")
    if as_json:
        print_result(json.dumps({"output": str(output), **result.summary()}, indent=2))
    else:
        print_result(f"{output}: {result.plate.in_words()}")
