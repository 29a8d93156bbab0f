"""`polarlab record`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.text import Text

from polarlab.app.cli import options
from polarlab.app.cli.terminal import (
    PLAIN_PROGRESS_INTERVAL_S,
    cancel_on_interrupt,
    print_message,
    print_result,
    show_warnings,
)
from polarlab.processing.core.errors import CancelledError, PolarlabError
from polarlab.processing.core.region import Region

if TYPE_CHECKING:
    from polarlab.app.workflows.record.recorder import RecorderStatus


def record(
    camera_id: Annotated[
        str,
        typer.Option("--camera", metavar="ID", help=f"The camera's id in `polarlab devices`. {options.CAMERAS_HELP}"),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", readable=False, help="The file to write, such as run.tif.")
    ],
    frames: Annotated[int | None, typer.Option(min=1, max=10**12, metavar="N", help="End after N frames.")] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="End after S seconds. With no limit, Ctrl+C ends it.")
    ] = None,
    interval: Annotated[
        float | None, typer.Option(metavar="S", help="A time-lapse: one frame every S seconds.")
    ] = None,
    pre_trigger: Annotated[
        float | None, typer.Option(metavar="S", help="Wait for Enter, and keep the S seconds before it too.")
    ] = None,
    pre_trigger_mb: Annotated[
        int, typer.Option(min=1, metavar="MB", help="The most memory that the pre-trigger buffer may take.")
    ] = 1000,
    producers: options.ProducersOption = None,
    layout: options.CameraLayoutOption = None,
    exposure_ms: options.ExposureOption = None,
    gain_db: options.GainOption = None,
    frame_rate: Annotated[float | None, typer.Option(metavar="HZ", help="The frames a second to set.")] = None,
    pixel_format: Annotated[
        str | None, typer.Option(metavar="NAME", help="The pixel format to set, such as Mono8 or Mono12p.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="The part of the sensor to read, in pixels from the top left.")
    ] = None,
    trigger_line: options.TriggerOption = None,
    strobe_line: options.StrobeOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Record raw frames, with their ids, times and settings."""
    from polarlab.app.workflows.devices import open_camera
    from polarlab.app.workflows.library.verify import frames_in_words, losses_in_words
    from polarlab.app.workflows.record.plan import RecordingPlan
    from polarlab.app.workflows.record.run import record_frames, set_up_camera
    from polarlab.processing import Layout
    from polarlab.processing.storage.writing import require_free_name

    plan = RecordingPlan(frames, duration, interval, pre_trigger, pre_trigger_mb * 10**6)
    is_endless = frames is None and duration is None
    wanted_region = None if region is None else _parse_region(region)
    stated_layout = None if layout is None else Layout.parse(layout)
    require_free_name(output, overwrite=overwrite)
    connect = partial(open_camera, camera_id, producers=producers or (), layout=stated_layout)
    trigger, no_keyboard = Event(), Event()
    with show_warnings(), closing(connect()) as camera:
        info = camera.info
        settings = set_up_camera(
            camera,
            exposure_s=None if exposure_ms is None else exposure_ms / 1000,
            gain_db=gain_db,
            frame_rate_hz=frame_rate,
            pixel_format=pixel_format,
            region=wanted_region,
            trigger=trigger_line,
            strobe=strobe_line,
        )
        with cancel_on_interrupt() as cancel, _show_status() as watch:
            if pre_trigger is not None:
                Thread(target=_await_enter, args=(trigger, no_keyboard, cancel), daemon=True).start()
                print_message("Press Enter to trigger the recording.")
            if settings.trigger:
                print_message(f"Each pulse on {settings.trigger} takes a frame.")
            if is_endless:
                print_message("Press Ctrl+C to end the recording.")
            status = record_frames(
                camera, output, plan, overwrite=overwrite, watch=watch, trigger=trigger, cancel=cancel, reopen=connect
            )

    if status.written:
        print_result(output)
    early = status.before_trigger_frames if status.written else 0
    count = f"{status.written} of {frames_in_words(frames + early)}" if frames else frames_in_words(status.written)
    kept = f"Kept {count} in {output}." if status.written else "Nothing was kept."
    if status.losses.total and (status.written or status.losses.incomplete):
        print_message(f"Warning: {losses_in_words(status.losses)}")
    if status.written and status.buffer_is_full:
        print_message(
            f"Warning: Only {status.before_trigger_s:.2f} s fitted before the trigger. Raise --pre-trigger-mb."
        )
    if status.failure:
        raise PolarlabError(f"{status.failure} {kept}")
    if no_keyboard.is_set():
        raise PolarlabError(f"The input ended before Enter was pressed. {kept} Use --pre-trigger in a terminal.")
    if not (status.completed or (is_endless and status.written)):
        raise CancelledError(f"Cancelled. {kept}")
    source = f"{info.name}{' (simulated)' if info.simulated else ''}"
    before = f", {early} of them before the trigger" if pre_trigger else ""
    print_message(
        f"Recorded {frames_in_words(status.written)} from {source}{before}; {status.losses.total or 'none'} lost."
    )


def _await_enter(trigger: Event, no_keyboard: Event, cancel: Event) -> None:
    # A thread that waits inside `sys.stdin` holds its lock, which aborts the interpreter's exit.
    with suppress(OSError, ValueError, AttributeError):
        while typed := os.read(sys.stdin.fileno(), 1024):
            if b"\n" in typed:
                trigger.set()
                return
    # On Windows, Ctrl+C ends the read too.
    if not cancel.wait(0.2):
        no_keyboard.set()
        cancel.set()


@contextmanager
def _show_status() -> Iterator[Callable[["RecorderStatus"], None]]:
    """A terminal gets one line that keeps up, and a pipe or log gets a line now and then."""
    from polarlab.app.workflows.record.recorder import status_in_words

    console, shown_s = Console(stderr=True), time.monotonic()
    with console.status("Starting") as line:

        def show(status: "RecorderStatus") -> None:
            nonlocal shown_s
            share = "" if status.fraction is None or status.armed else f"{status.fraction:.0%} · "
            if console.is_interactive:
                line.update(Text(share + status_in_words(status)))
            elif (
                status.written or status.before_trigger_frames
            ) and time.monotonic() - shown_s >= PLAIN_PROGRESS_INTERVAL_S:
                shown_s = time.monotonic()
                print_message(share + status_in_words(status))

        yield show


def _parse_region(text: str) -> Region:
    try:
        return Region.of(map(int, text.split(",")))
    except ValueError:
        raise typer.BadParameter("Give four whole numbers, such as 0,0,640,480.", param_hint="--region") from None
