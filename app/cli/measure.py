"""`polarlab measure`."""

import json
import sys
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings

if TYPE_CHECKING:
    from collections.abc import Iterable

    from polarlab.processing.files.input import Item
    from polarlab.processing.measuring import Shape

_REPEAT = "Repeat for several, and name one as NAME=..."


def measure(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", readable=False, help="A frame, recording, export or angle set.")
    ] = None,
    layout: options.LayoutOption = None,
    bits: options.BitsOption = None,
    rectangles: Annotated[
        list[str] | None, typer.Option("--roi", metavar="X,Y,W,H", help=f"A rectangle. {_REPEAT}")
    ] = None,
    ellipses: Annotated[
        list[str] | None, typer.Option("--ellipse", metavar="X,Y,W,H", help="The ellipse that fills a rectangle.")
    ] = None,
    lines: Annotated[
        list[str] | None,
        typer.Option("--line", metavar="X0,Y0,X1,Y1[,WIDTH]", help="A band, 12 pixels wide unless stated."),
    ] = None,
    frames: Annotated[
        str | None,
        typer.Option(metavar="START:STOP[:STEP]", help="Counted from 0. With a camera, 0: runs until Ctrl+C."),
    ] = None,
    average: Annotated[int, typer.Option(min=1, metavar="N", help="Measure the mean of every N frames.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: an object, or a list of several.")] = False,
    csv_file: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Log every reading.")] = None,
    plots: Annotated[
        list[str] | None,
        typer.Option("--plot", metavar="KIND=FILE", help="Draw profile, curves or time, as .png, .pdf or .svg."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the log and plots if they exist.")] = False,
    camera_id: Annotated[
        str | None, typer.Option("--camera", metavar="ID", help="Measure live, in place of a file; sim is simulated.")
    ] = None,
    producers: Annotated[
        list[Path] | None, typer.Option("--cti", metavar="FILE", help="A GenTL producer to look for the camera in.")
    ] = None,
    exposure_ms: Annotated[float | None, typer.Option(metavar="MS", help="The camera's exposure time.")] = None,
    gain_db: Annotated[float | None, typer.Option(metavar="DB", help="The camera's gain.")] = None,
    calibration_choice: Annotated[
        str | None,
        typer.Option("--calibration", metavar="FILE|none", help="In place of the one stored for the camera."),
    ] = None,
    import_preset: options.ImportPresetOption = None,
    alignment: options.AlignmentOption = None,
    black_level: options.BlackLevelOption = None,
    size: options.SizeOption = None,
    pixel_format: options.PixelFormatOption = None,
    byte_order: options.ByteOrderOption = None,
    header_bytes: options.HeaderBytesOption = None,
    tiles: options.TilesOption = None,
) -> None:
    """Measure S0, DoLP and AoP in regions, with their uncertainties."""
    from polarlab.app.workflows.batch import FrameRange
    from polarlab.app.workflows.calibration import parse_choice
    from polarlab.app.workflows.devices import open_camera
    from polarlab.app.workflows.measuring.log import MeasurementLog
    from polarlab.app.workflows.measuring.regions import (
        calibrating,
        calibration_of,
        camera_frames,
        is_denoised,
        measure_frames,
        statistics_as_json,
        statistics_in_words,
    )
    from polarlab.app.workflows.record import set_up_camera
    from polarlab.processing import Layout
    from polarlab.processing.conventions import CONVENTIONS
    from polarlab.processing.errors import CancelledError, InputError
    from polarlab.processing.files.inputs import open_input
    from polarlab.processing.frames import RawFrame
    from polarlab.processing.measuring import Line, line_profile

    if (file is None) == (camera_id is None):
        raise InputError("Name one thing to measure: either a FILE or a --camera.")
    for_files = {"bits": bits, "alignment": alignment, "black_level": black_level, "size": size, "tiles": tiles}
    for_files |= {"byte_order": byte_order, "header_bytes": header_bytes}
    for_cameras = {"exposure_ms": exposure_ms, "gain_db": gain_db, "cti": producers or None}
    for option, value in (for_cameras if file else {**for_files, "import_preset": import_preset}).items():
        if value is not None:
            raise InputError(f"--{option.replace('_', '-')} is for {'cameras' if file else 'files'}. Leave it out.")
    shapes = parse_shapes(rectangles, ellipses, lines)
    plot_files = _plot_files(plots or [], has_line=bool(lines), overwrite=overwrite)
    if file and overwrite and any(p and p.exists() and p.samefile(file) for p in (csv_file, *plot_files.values())):
        raise InputError(f"{file} is the file being measured. Choose another name for the output.")
    chosen = FrameRange.parse(frames) if frames else FrameRange(0, None if file else average)
    results, history, item, log = [], [], None, None

    with ExitStack() as stack:
        stack.enter_context(show_warnings())
        cancel = stack.enter_context(cancel_on_interrupt())
        stream: Iterable[tuple[int, Item]]
        if file is not None:
            preset = options.import_preset_from(import_preset, layout=layout, pixel_format=pixel_format, **for_files)
            opened = stack.enter_context(open_input(file, preset))
            for note in opened.notes:
                print_message(note)
            if not (wanted := chosen.within(len(opened))):
                raise InputError(f"{file} has {len(opened)} frames, so {chosen} holds none. Count from 0.")
            source, stream = file.name, ((index, opened[index]) for index in wanted if not cancel.is_set())
        else:
            stated = None if layout is None else Layout.parse(layout)
            camera = stack.enter_context(closing(open_camera(str(camera_id), producers=producers or (), layout=stated)))
            exposure_s = None if exposure_ms is None else exposure_ms / 1000
            set_up_camera(camera, exposure_s=exposure_s, gain_db=gain_db, pixel_format=pixel_format)
            wanted = chosen.within(sys.maxsize)
            source, stream = camera.info.id, camera_frames(camera, wanted, cancel)
        is_endless = file is None and chosen.stop is None
        if is_endless:
            print_message("Press Ctrl+C to end the measurement.")
        progress = None if is_endless else stack.enter_context(show_progress("Measuring"))

        correct = calibrating(parse_choice(calibration_choice))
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
                    mark = ", simulated" * item.simulated + ", calibrated" * bool(calibration)
                    mark += ", denoised" * is_denoised(item)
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


def parse_shapes(
    rectangles: list[str] | None, ellipses: list[str] | None = None, lines: list[str] | None = None
) -> dict[str, "Shape"]:
    """The shapes of `--roi`, `--ellipse` and `--line`, by name."""
    from polarlab.processing.errors import InputError
    from polarlab.processing.measuring import Ellipse, Line, Rectangle

    shapes: dict[str, Shape] = {}
    for option, kind, texts in (
        ("--roi", Rectangle, rectangles),
        ("--ellipse", Ellipse, ellipses),
        ("--line", Line, lines),
    ):
        for text in texts or ():
            name, _, numbers = text.rpartition("=")
            name = name.strip() or f"Region {len(shapes) + 1}"
            if name in shapes:
                raise InputError(f"Two regions are named {name!r}. Give each its own name.")
            try:
                shapes[name] = kind(*map(int, numbers.split(",")))
            except InputError:
                raise
            except (TypeError, ValueError, OverflowError):
                raise typer.BadParameter("Give four whole numbers, such as 10,20,64,48.", param_hint=option) from None
    if not shapes:
        raise InputError("There is no region to measure. Add --roi X,Y,W,H, --ellipse or --line.")
    return shapes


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
