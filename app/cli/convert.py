"""`polarlab convert`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.convert_display import DisplayOptions
from polarlab.app.cli.convert_pictures import PictureOptions, ReferenceOptions
from polarlab.app.cli.device_option import DeviceOption
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings
from polarlab.app.workflows.runtime.memory import loading_for_one_job, reuse_free_memory
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.figures.views import view_titles
from polarlab.processing.images.formats import FORMATS, Format, numeric_formats, picture_formats

if TYPE_CHECKING:
    from polarlab.app.workflows.batch import BatchPlan, OutputOutcome, Report


def _listed(formats: dict[str, Format]) -> str:
    return ", ".join(f"{name} ({each.help})" if each.help else name for name, each in formats.items())


_FORMATS = f"Numbers: {_listed(numeric_formats())}. Pictures: {_listed(picture_formats())}. The default is npz."
_PRODUCTS = (
    "What numeric formats hold, with commas: raw, channels, stokes, dolp, aop, validity. By default, all but raw. "
    "The validity mask goes with all but raw."
)
_VIEWS = (
    f"What pictures show: one of {', '.join(view_titles(has_s3=True))}, or several with commas. "
    "By default, channels; in plain pictures, s0; with --compare, overview. As in dolp@green, polarizer@45 and "
    "s0@strokes, a panel may have a colour, an angle or strokes. "
    "With --reference, there are also retardance, fast-axis, stress, fringe-order and retardance-uncertainty."
)


@with_groups
def convert(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", readable=False, help="Files, folders, recordings or datasets.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    *,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{options.METHODS_HELP} {options.BEST_HELP}")
    ] = None,
    noise: options.NoiseOption = "auto",
    smooth: Annotated[
        bool,
        typer.Option("--smooth", help=f"Let {options.DENOISERS} smooth more, which shrinks small, faint polarization."),
    ] = False,
    keep_specks: Annotated[
        bool, typer.Option("--keep-specks", help="Only mark hot and dead pixels, which may be stars. Replace none.")
    ] = False,
    steady: Annotated[
        bool,
        typer.Option(
            "--steady", help="Average each frame of a recording, stack or folder with earlier ones, where it is still."
        ),
    ] = False,
    preset: options.PresetOption = "default",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from `polarlab train`, in place of the shipped one.")
    ] = None,
    calibration: options.CalibrationOption = None,
    device: DeviceOption = None,
    formats: Annotated[
        list[str] | None, typer.Option("--format", metavar="NAME", help=f"{_FORMATS} Repeat for several.")
    ] = None,
    products: Annotated[list[str] | None, typer.Option(metavar="NAMES", help=_PRODUCTS)] = None,
    compress: Annotated[bool, typer.Option("--compress", help="Compress numbers without loss. It is slower.")] = False,
    half: Annotated[
        bool, typer.Option("--half", help="Store 16-bit floats: half the size, three digits, and AoP to 0.06°.")
    ] = False,
    binning: Annotated[
        int, typer.Option("--bin", metavar="N", help="Average the channels over N×N pixels, then derive the rest.")
    ] = 1,
    views: Annotated[
        list[str] | None, typer.Option("--view", metavar="NAME", help=f"{_VIEWS} Repeat for several.")
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(metavar="METHOD", help="Pictures also show this method, and the first method minus it."),
    ] = None,
    fps: Annotated[float | None, typer.Option(metavar="N", help="A video's frame rate, in place of real time.")] = None,
    frames: Annotated[
        str | None,
        typer.Option(
            metavar="START:STOP[:STEP]",
            help="The frames or scenes to export, counted from 0: 0:10 is the first ten. By default, all.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be written or skipped.")] = False,
    report_file: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Save what became of each input, as .json or .csv.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace outputs that are damaged or were made otherwise.")
    ] = False,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Demosaic on the Dask cluster at tcp://HOST:PORT. Needs the `cluster` extra."
        ),
    ] = None,
    pictures: PictureOptions,
    display: DisplayOptions,
    against: ReferenceOptions,
    importing: options.ImportOptions,
) -> None:
    """Export frames as channels, Stokes values, DoLP and AoP, or as pictures and videos. Finished work is skipped."""
    with loading_for_one_job():
        from polarlab.app.workflows.batch import ExportSettings, FrameRange, plan_batch, run_batch
        from polarlab.app.workflows.batch.report import require_report_name
        from polarlab.app.workflows.calibration.store import parse_choice
        from polarlab.app.workflows.computing import require_device
        from polarlab.processing.images.products import DEFAULT_PRODUCTS
        from polarlab.processing.noise import parse_noise
    reuse_free_memory()

    with show_warnings():
        experiment = against.experiment(importing.preset(), parse_choice(calibration))
    settings = ExportSettings(
        formats=_words(formats or ["figure" if pictures.figure_preset else "npz"]),
        figure=pictures.figure(),
        bits=8 if pictures.picture_bits is None else pictures.picture_bits,
        marks=pictures.marks,
        experiment=experiment,
        products=_words(products) if products else DEFAULT_PRODUCTS,
        views=tuple(views or (["overview"] if compare and not pictures.figure_preset else [])),
        compare=compare.lower() if compare else None,
        fps=fps,
        compress=compress,
        half=half,
        binning=binning,
        frames=None if frames is None else FrameRange.parse(frames),
        method=(method or "").lower(),
        noise=parse_noise(noise),
        smooth=smooth,
        steady=steady,
        keep_specks=keep_specks,
        preset=preset.lower(),
        model=model,
        calibration=parse_choice(calibration),
        importing=importing.preset(),
        overwrite=overwrite,
    )
    if views and not settings.has_pictures:
        raise InputError("--view chooses what pictures show. Add --format figure, picture or mp4.")
    pictures.refuse_unused({name for name in settings.formats if FORMATS[name].is_picture})
    if experiment and not settings.needs_reference:
        raise InputError("--reference is for pictures of retardance. Add --format figure --view retardance.")
    if products and not settings.has_numbers:
        raise InputError("--products chooses what numeric formats hold. For pictures, use --view.")
    if fps is not None and not any(FORMATS[name].is_video for name in settings.formats):
        raise InputError("--fps sets the pace of a video. Add --format mp4.")
    if not scheduler:
        require_device(list(settings.methods))
    if report_file is not None:
        require_report_name(report_file, overwrite=overwrite)

    settings = display.applied_to(settings, inputs, output, has_preset=pictures.figure_preset is not None)

    with cancel_on_interrupt() as cancel, show_warnings():
        with show_progress("Checking") as progress:
            plan = plan_batch(inputs, output, settings, progress=progress, cancel=cancel)
        _name_calibrations(plan)
        stated = {"--method": method, "--noise": noise != "auto", "--preset": preset != "default", "--model": model}
        _warn_of_unused(
            [flag for flag, value in (*stated.items(), ("--smooth", smooth), ("--keep-specks", keep_specks)) if value],
            plan,
        )
        if dry_run:
            report = _show_plan(plan)
        else:
            with show_progress("Converting") as progress:
                report = run_batch(plan, scheduler=scheduler, progress=progress, cancel=cancel, on_outcome=_Printer())
    _summarise(report, dry_run)
    if report_file is not None:
        report.save(report_file, overwrite=overwrite)
    if report.cancelled:
        raise CancelledError
    if report.failures:
        raise typer.Exit(1)


class _Printer:
    """Says a fault once, though it may fail every format of an input."""

    def __init__(self) -> None:
        self._last_message = ""

    def __call__(self, outcome: "OutputOutcome") -> None:
        if outcome.status == "written":
            print_result(outcome.output)
        elif outcome.status == "failed" and outcome.message != self._last_message:
            self._last_message = outcome.message
            print_message(f"Error: {outcome.message}")


def _words(values: list[str]) -> tuple[str, ...]:
    return tuple(" ".join(values).replace(",", " ").split())


def _name_calibrations(plan: "BatchPlan") -> None:
    found = (job.source.calibration for job in plan.jobs)
    for message, inputs in Counter(each.message for each in found if each and each.calibration).items():
        print_message(message if inputs == len(plan.jobs) else f"{inputs} of {len(plan.jobs)} inputs: {message}")


def _warn_of_unused(flags: list[str], plan: "BatchPlan") -> None:
    if "--model" in flags and plan.model is None:
        print_message(f"Warning: {plan.settings.method} learns nothing, so --model is not used.")
    whole = [job.source.path for job in plan.jobs if job.has_whole_images]
    if flags and whole:
        inputs = f"{whole[0]} holds" if len(whole) == 1 else f"{whole[0]} and {len(whole) - 1} more hold"
        print_message(
            f"Warning: {inputs} whole images and no raw mosaic, so {' and '.join(flags)} cannot change them. "
            "To demosaic or denoise afresh, convert the raw frames."
        )


def _show_plan(plan: "BatchPlan") -> "Report":
    from rich.filesize import decimal

    report, print_failure = plan.report(), _Printer()
    for outcome in report.outcomes:
        if outcome.status == "planned":
            details = [f"{outcome.files} files"] * (outcome.files > 1) + [f"about {decimal(outcome.size_bytes)}"]
            details += [f"{outcome.finished_before} already finished"] * (outcome.finished_before > 0)
            print_result(f"write {outcome.output} ({', '.join(details)})")
        elif outcome.status == "skipped":
            print_result(f"skip {outcome.output} (finished)")
        else:
            print_failure(outcome)
    print_result(f"About {decimal(plan.size_bytes)} would be written, and {decimal(plan.free_bytes)} are free.")
    if plan.size_bytes > plan.free_bytes:
        print_message("Warning: That may not fit. Choose fewer products or frames, or another disk.")
    return report


def _summarise(report: "Report", dry_run: bool) -> None:
    if (finished := sum(outcome.finished_before for outcome in report.outcomes)) and not dry_run:
        print_message(f"Skipped {finished} finished file{'s' * (finished > 1)}.")
    sources = len({outcome.source for outcome in report.outcomes})
    if (failed := len({outcome.source for outcome in report.failures})) and sources > 1:
        print_message(f"{failed} of {sources} inputs {'would fail' if dry_run else 'were not converted'}.")
