"""`polarlab measure`."""

import json
import sys
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import measure_options as shared
from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings

if TYPE_CHECKING:
    from collections.abc import Iterable

    from polarlab.processing.files.input import Item


@with_groups
def measure(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", readable=False, help="A frame, recording, export or angle set. Or give --camera."
        ),
    ] = None,
    *,
    rectangles: shared.RectanglesOption = None,
    ellipses: shared.EllipsesOption = None,
    lines: Annotated[
        list[str] | None,
        typer.Option(
            "--line",
            metavar="[NAME=]X0,Y0,X1,Y1[,W]",
            help=f"A band between two points, W pixels wide: by default 12. {options.REPEAT_HELP}",
        ),
    ] = None,
    frames: Annotated[
        str | None,
        typer.Option(
            metavar="START:STOP[:STEP]",
            help="Counted from 0: 0:10 is the first ten. By default all of a file, or one reading of a camera, "
            "for which 0: runs until Ctrl+C.",
        ),
    ] = None,
    average: Annotated[int, typer.Option(min=1, metavar="N", help="Measure the mean of every N frames.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: an object, or a list of several.")] = False,
    csv_file: shared.LogOption = None,
    plots: Annotated[
        list[str] | None,
        typer.Option(
            "--plot",
            metavar="KIND=FILE",
            help="Draw profile (along a --line), curves (against a polarizer's angle) or time, into a .png, .pdf or "
            f".svg file. {options.REPEAT_HELP}",
        ),
    ] = None,
    overwrite: options.OverwriteOption = False,
    given: shared.SourceOptions,
) -> None:
    """Measure S0, DoLP and AoP in regions, with their uncertainties."""
    from polarlab.app.workflows.batch import FrameRange
    from polarlab.app.workflows.calibration import parse_choice
    from polarlab.app.workflows.measuring.log import MeasurementLog
    from polarlab.app.workflows.measuring.regions import (
        calibrating,
        calibration_of,
        is_denoised,
        measure_frames,
        statistics_as_json,
        statistics_in_words,
    )
    from polarlab.app.workflows.measuring.sources import camera_frames, frames_within
    from polarlab.processing.conventions import CONVENTIONS
    from polarlab.processing.errors import CancelledError, InputError
    from polarlab.processing.files.inputs import open_input
    from polarlab.processing.frames import RawFrame
    from polarlab.processing.measuring import Line, line_profile

    origin = given.source(file)
    shapes = shared.parse_shapes(rectangles, ellipses, lines)
    plot_files = _plot_files(plots or [], has_line=bool(lines), overwrite=overwrite)
    if file and overwrite and any(p and p.exists() and p.samefile(file) for p in (csv_file, *plot_files.values())):
        raise InputError(f"{file} is the file being measured. Choose another name for the output.")
    chosen = FrameRange.parse(frames) if frames else FrameRange(0, None if file else average)
    results, history, item, log = [], [], None, None

    with ExitStack() as stack:
        stack.enter_context(show_warnings())
        cancel = stack.enter_context(cancel_on_interrupt())
        stream: Iterable[tuple[int, Item]]
        if isinstance(origin, Path):
            opened = stack.enter_context(open_input(origin, given.preset()))
            for note in opened.notes:
                print_message(note)
            wanted = frames_within(opened, chosen)
            source, stream = origin.name, ((index, opened[index]) for index in wanted if not cancel.is_set())
        else:
            camera, wanted = stack.enter_context(origin.camera()), chosen.within(sys.maxsize)
            source, stream = camera.info.id, camera_frames(camera, wanted, cancel)
        is_endless = file is None and chosen.stop is None
        if is_endless:
            print_message("Press Ctrl+C to end the measurement.")
        progress = None if is_endless else stack.enter_context(show_progress("Measuring"))

        correct = calibrating(parse_choice(given.calibration))
        for measured, item in measure_frames(stream, shapes, average=average, correct=correct):
            if csv_file and log is None:
                log = stack.enter_context(MeasurementLog(csv_file, overwrite=overwrite))
            calibration = calibration_of(item)
            for name, statistics in measured.regions.items():
                if log:
                    log.write(
                        name,
                        shapes[name],
                        statistics,
                        time_s=measured.time_s,
                        frame=measured.frame,
                        averaged_frames=measured.averaged_frames,
                        source=source,
                        simulated=item.simulated,
                        calibration=calibration,
                    )
                if not as_json:
                    mark = shared.marks(simulated=item.simulated, calibration=calibration, denoised=is_denoised(item))
                    print_result(f"{name} ({shapes[name]}), frame {measured.frame}{mark}")
                    print_result("\n".join(f"  {line}" for line in statistics_in_words(statistics)))
                    continue
                provenance = {
                    "polarlab": version("polarlab"),
                    "source": source,
                    "sha256": opened.source(measured.frame).sha256 if file else None,
                    "layout": item.layout.name if isinstance(item, RawFrame) else None,
                    "simulated": item.simulated,
                    "calibration": calibration or None,
                    "denoised": is_denoised(item),
                    "conventions": {key: CONVENTIONS[key] for key in ("s0", "s1", "s2", "dolp", "aop")},
                }
                results.append(
                    {"version": 1, "region": name, "shape": str(shapes[name]), **statistics_as_json(statistics)}
                    | {"frame": measured.frame, "time_s": measured.time_s, "averaged_frames": measured.averaged_frames}
                    | {"provenance": provenance}
                )
            if "time" in plot_files:
                history.append(measured)
            if progress:
                progress((wanted.index(measured.frame) + 1) / len(wanted))

    if item is None:
        raise CancelledError
    if as_json:
        print_result(json.dumps(results[0] if len(results) == 1 else results, indent=2, allow_nan=False))
    for kind, path in plot_files.items():
        from polarlab.app.workflows.measuring.plots import curves_figure, profile_figure, save_plot, time_figure

        if kind == "profile":
            figure = profile_figure({k: line_profile(item, v) for k, v in shapes.items() if isinstance(v, Line)})
        else:
            figure = curves_figure(measured.regions) if kind == "curves" else time_figure(history)
        save_plot(figure, path, title=source + " (simulated)" * item.simulated, overwrite=overwrite)
    if cancel.is_set() and not is_endless:
        raise CancelledError


def _plot_files(plots: list[str], *, has_line: bool, overwrite: bool) -> dict[str, Path]:
    from polarlab.processing.errors import InputError

    files: dict[str, Path] = {}
    for text in plots:
        from polarlab.app.workflows.measuring.plots import PLOTS, require_plot_name

        kind, _, name = text.partition("=")
        if kind not in PLOTS or not name:
            raise InputError(f"Cannot plot {text!r}. Write profile=FILE, curves=FILE or time=FILE.")
        if kind in files or Path(name).expanduser() in files.values():
            raise InputError(f"--plot {text} repeats a kind or a file. Give each plot once, with its own file.")
        if kind == "profile" and not has_line:
            raise InputError("A profile runs along a line. Add --line X0,Y0,X1,Y1.")
        files[kind] = Path(name).expanduser()
        require_plot_name(files[kind], overwrite=overwrite)
    return files
