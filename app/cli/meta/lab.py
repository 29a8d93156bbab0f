"""`polarlab meta calibrate` and `polarlab meta decode`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings

_DarkOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A frame with the lens capped, at the same exposure and gain.")
]


@with_groups
def calibrate(
    frames: Annotated[
        list[str],
        typer.Argument(metavar="FRAMES", help="A folder or files named H, V, D, A, R, L and dark, or such as H=a.tif."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The calibration to write, an NPZ.")],
    importing: options.ImportOptions,
    design: Annotated[str, typer.Option(metavar="D", help="The grating's file or shipped name.")] = "ordinary-light",
    dark: _DarkOption = None,
    retardance_deg: Annotated[
        str, typer.Option(metavar="DEG", help="Of the plate that made R and L: one, or one a colour, as in 93,90,86.")
    ] = "90",
    bandwidth_nm: Annotated[
        float | None, typer.Option(min=0, metavar="NM", help="The lines' width. By default, it is measured.")
    ] = None,
    as_json: options.JsonOption = False,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Calibrate a grating camera that you have built, from six frames of uniform light."""
    from polarlab.app.workflows.meta import calibrate as workflow
    from polarlab.processing.storage.writing import require_free_name

    require_free_name(output, overwrite=overwrite)
    with show_warnings(), cancel_on_interrupt() as cancel, show_progress("Calibrating") as progress:
        found = workflow.calibrate_metasurface(
            design,
            frames,
            dark,
            retardance_deg=workflow.parse_retardances(retardance_deg),
            bandwidth_nm=bandwidth_nm,
            preset=importing.preset(),
            progress=progress,
            cancel=cancel,
        )
    found.save(output, overwrite=overwrite)
    print_result(
        json.dumps(workflow.calibration_facts(found), indent=2) if as_json else workflow.calibration_summary(found)
    )
    print_message(f"Wrote {output}.")


@with_groups
def decode(
    frame: Annotated[Path, typer.Argument(metavar="FRAME", readable=False, help="A file of the sensor's frames.")],
    calibration: Annotated[Path, typer.Option(metavar="FILE", help="From `polarlab meta calibrate`.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Its suffix names the format. A .png is a picture.")
    ],
    importing: options.ImportOptions,
    dark: _DarkOption = None,
    index: Annotated[int | None, typer.Option(min=0, metavar="N", help="Which frame. By default, all.")] = None,
    keep_noise: Annotated[bool, typer.Option("--keep-noise", help="Decode linearly, and remove no noise.")] = False,
    products: Annotated[str, typer.Option(metavar="LIST", help="Which numbers to save.")] = "stokes,dolp,aop",
    overwrite: options.OverwriteOption = False,
) -> None:
    """Turn a calibrated grating camera's frames into S0 to S3, with their validity."""
    from polarlab.app.workflows.meta.decode import decode_frames, save_decoded

    with show_warnings(), cancel_on_interrupt() as cancel, show_progress("Decoding") as progress:
        frames = decode_frames(frame, calibration, dark, index, importing.preset(), denoise=not keep_noise)
        first = save_decoded(output, frames, products=products, overwrite=overwrite, progress=progress, cancel=cancel)
    print_result(f"{first.title}: {first.marks}")
    print_message(f"Wrote {output}.")
