"""`polarlab record`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings


def record(
    camera_id: Annotated[
        str, typer.Option("--camera", metavar="ID", help="An id from `polarlab devices`; sim is the simulated camera.")
    ],
    frames: Annotated[int, typer.Option(min=1, max=10**12, metavar="N", help="How many frames to store.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", readable=False, help="The file to write, such as run.tif.")
    ],
    producers: Annotated[
        list[Path] | None, typer.Option("--cti", metavar="FILE", help="A GenTL producer to look for the camera in.")
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(
            "--layout",
            metavar="LAYOUT",
            help="For a model that Polarlab does not know: imx250myr, imx250mzr, mono, or a cell such as 0,45,135,90.",
        ),
    ] = None,
    exposure_ms: Annotated[float | None, typer.Option(metavar="MS", help="The exposure time.")] = None,
    gain_db: Annotated[float | None, typer.Option(metavar="DB", help="The gain.")] = None,
    frame_rate: Annotated[float | None, typer.Option(metavar="HZ", help="Frames a second.")] = None,
    pixel_format: Annotated[str | None, typer.Option(metavar="NAME", help="One of the camera's formats.")] = None,
    region: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="The part of the sensor to read.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Record raw frames, with their ids, times and settings."""
    from polarlab.app.workflows.devices import open_camera
    from polarlab.app.workflows.record import record_frames, set_up_camera
    from polarlab.app.workflows.verify import frames_in_words, losses_in_words
    from polarlab.processing import Layout
    from polarlab.processing.errors import CancelledError, PolarlabError
    from polarlab.processing.files.recording_writer import require_free_name
    from polarlab.processing.region import Region

    wanted_region = None if region is None else Region(*_four_numbers(region))
    stated_layout = None if layout is None else Layout.parse(layout)
    require_free_name(output, overwrite=overwrite)
    with show_warnings(), closing(open_camera(camera_id, producers=producers or (), layout=stated_layout)) as camera:
        info = camera.info
        set_up_camera(
            camera,
            exposure_s=None if exposure_ms is None else exposure_ms / 1000,
            gain_db=gain_db,
            frame_rate_hz=frame_rate,
            pixel_format=pixel_format,
            region=wanted_region,
        )
        with cancel_on_interrupt() as cancel, show_progress("Recording") as progress:
            status = record_frames(camera, output, frames, overwrite=overwrite, progress=progress, cancel=cancel)

    if status.written:
        print_result(output)
    kept = f"Kept {status.written} of {frames_in_words(frames)} in {output}." if status.written else "Nothing was kept."
    if status.losses.total and (status.written or status.losses.incomplete):
        print_message(f"Warning: {losses_in_words(status.losses)}")
    if status.failure:
        raise PolarlabError(f"{status.failure} {kept}")
    if status.written < frames:
        raise CancelledError(f"Cancelled. {kept}")
    source = f"{info.name}{' (simulated)' if info.simulated else ''}"
    print_message(f"Recorded {frames_in_words(frames)} from {source}; {status.losses.total or 'none'} lost.")


def _four_numbers(text: str) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise typer.BadParameter("Give four whole numbers, such as 0,0,640,480.", param_hint="--region") from None
    return x, y, width, height
