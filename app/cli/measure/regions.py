"""`polarlab measure`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.measure import options as shared
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings
from polarlab.processing.core.errors import CancelledError, InputError


@with_groups
def measure(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", readable=False, help="A frame, recording, export or angle set. Or give --camera."
        ),
    ] = None,
    *,
    regions: shared.RegionOptions,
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
    from polarlab.app.workflows.calibration.store import parse_choice
    from polarlab.app.workflows.measuring.outputs import region_provenance, require_output
    from polarlab.app.workflows.measuring.series import means_of
    from polarlab.app.workflows.measuring.sources import camera_frames, file_frames, frames_within
    from polarlab.processing.experiments import Experiment
    from polarlab.processing.experiments.experiment import is_denoised
    from polarlab.processing.experiments.reports import region_in_words, statistics_in_words
    from polarlab.processing.files.inputs import open_input
    from polarlab.processing.measuring import Line

    source = given.source(file)
    asked = regions.read(lines)
    has_line = any(isinstance(shape, Line) for shape in asked.shapes.values())
    plot_files = _plot_files(plots, has_line=has_line) if plots else {}
    for path in filter(None, (csv_file, *plot_files.values())):
        require_output(path, [source], overwrite=overwrite)
    chosen = FrameRange.parse(frames) if frames else FrameRange(0, None if file else average)
    history, result = [], None

    with ExitStack() as stack:
        stack.enter_context(show_warnings())
        cancel = stack.enter_context(cancel_on_interrupt())
        reporter = stack.enter_context(shared.Reporter(csv_file, overwrite=overwrite))
        if isinstance(source, Path):
            opened = stack.enter_context(open_input(source, given.preset(), prefer_raw=given.calibration is not None))
            for note in opened.notes:
                print_message(note)
            stream = file_frames(opened, wanted := frames_within(opened, chosen), cancel)
        else:
            camera, wanted = stack.enter_context(source.camera()), chosen.within(sys.maxsize)
            stream = camera_frames(camera, source.name, wanted, cancel)
        is_endless = file is None and chosen.stop is None
        if is_endless:
            print_message("Press Ctrl+C to end the measurement.")
        progress = None if is_endless else stack.enter_context(show_progress("Measuring"))

        for origin, item in means_of(stream, average, parse_choice(given.calibration), asked.shapes.values()):
            result = asked.measure(Experiment(), item, origin)
            circumstances = shared.circumstances(item, denoised=is_denoised(item))
            if as_json:
                sha256 = opened.source(origin.frame).sha256 if file else None
                reporter.add(result, origin, region_provenance(item, source.name, sha256))
            else:
                reporter.add(result, origin)
                for region in result.regions.values():
                    print_result(f"{shared.heading(region, result)}, frame {origin.frame}{circumstances}")
                    print_result(region_in_words(region, statistics_in_words))
            if "time" in plot_files:
                history.append((origin.frame, result.time_s, result.regions))
            if progress:
                progress((wanted.index(origin.frame) + 1) / len(wanted))

    if result is None:
        raise CancelledError
    if as_json:
        reporter.print_json()
    for kind, path in plot_files.items():
        from polarlab.app.workflows.measuring.plots import PLOTS, Moment, save_plot

        figure = PLOTS[kind](result, [Moment(*each) for each in history])
        save_plot(figure, path, title=source.name + circumstances, overwrite=overwrite)
    if cancel.is_set() and not is_endless:
        raise CancelledError


def _plot_files(plots: list[str], *, has_line: bool) -> dict[str, Path]:
    from polarlab.app.workflows.measuring.plots import PLOT_SUFFIXES, PLOTS

    files: dict[str, Path] = {}
    for text in plots:
        kind, _, name = text.partition("=")
        if kind not in PLOTS or not name:
            raise InputError(f"Cannot plot {text!r}. Write profile=FILE, curves=FILE or time=FILE.")
        path = Path(name).expanduser()
        if kind in files or path in files.values():
            raise InputError(f"--plot {text} repeats a kind or a file. Give each plot once, with its own file.")
        if kind == "profile" and not has_line:
            raise InputError("A profile runs along a line. Add --line X0,Y0,X1,Y1.")
        if path.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"Cannot save a plot as {path.name}. End its name with .png, .pdf or .svg.")
        files[kind] = path
    return files
