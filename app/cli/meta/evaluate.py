"""`polarlab meta evaluate` and `polarlab meta simulate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from polarlab.app.cli import options
from polarlab.app.cli.device_option import DeviceOption
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings

_SizeOption = Annotated[
    int | None, typer.Option("--size", metavar="PX", help="Another side for stage 1 designs, such as 512.")
]
_AxesOption = Annotated[
    str | None,
    typer.Option(
        "--axes",
        metavar="ORDER",
        help="The axes of Stokes arrays, such as HWSC: rows, columns, Stokes, colours (C from red, or L from blue).",
    ),
]
_BandwidthOption = Annotated[
    float | None,
    typer.Option(metavar="NM", help="For a grating, each line's full width at half height. By default, the design's."),
]
_SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same noise.")]


def evaluate(
    designs: Annotated[
        list[str] | None, typer.Argument(metavar="DESIGN", help="Files or shipped names. By default, all shipped.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Stokes arrays or four-angle scenes, in place of the held-out scenes."),
    ] = None,
    axes: _AxesOption = None,
    scenes: Annotated[int | None, typer.Option(min=1, max=10_000, metavar="N", help="Score this many scenes.")] = None,
    size: _SizeOption = None,
    atoms: Annotated[
        Literal["table", "solver"] | None,
        typer.Option(help="Take transmissions from the solver's table, or solve each pillar anew, which is slow."),
    ] = None,
    width_error: Annotated[
        float, typer.Option(min=0, max=100, metavar="NM", help="Also score pillars this much narrower and wider.")
    ] = 10,
    bandwidth_nm: _BandwidthOption = None,
    seed: _SeedOption = 0,
    device: DeviceOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score designs under coherent and ordinary light, beside guesses that need no optics."""
    from polarlab.app.workflows.meta import evaluate as workflow
    from polarlab.app.workflows.meta.tables import evaluation_tables

    if axes and not data:
        raise typer.BadParameter("--axes describes the arrays of --data. Name their folder too.")
    with cancel_on_interrupt() as cancel, show_progress("Scoring") as progress:
        results = workflow.evaluate(
            designs or (),
            size_px=size,
            scenes=scenes,
            data=data,
            axes=axes,
            seed=seed,
            atoms=atoms,
            width_error_nm=width_error,
            bandwidth_nm=bandwidth_nm,
            progress=progress,
            on_note=print_message,
            cancel=cancel,
        )
    print_result(json.dumps([each.to_json() for each in results], indent=2) if as_json else evaluation_tables(results))


def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write in.")],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="INPUT", readable=False, help="A frame or Stokes array. By default, a generated scene."),
    ] = None,
    design: Annotated[
        str | None,
        typer.Option(metavar="D", help="A file or shipped name: ordinary-light for frames, else stage1-rgb-trained."),
    ] = None,
    index: Annotated[int, typer.Option(min=0, metavar="N", help="Which frame, image or generated scene.")] = 0,
    size: _SizeOption = None,
    light: Annotated[Literal["coherent", "incoherent"] | None, typer.Option(help="By default, the design's.")] = None,
    gauge: Annotated[Literal["ex-real", "ey-real"] | None, typer.Option(help="The phase of coherent light.")] = None,
    bandwidth_nm: _BandwidthOption = None,
    read_noise: Annotated[float | None, typer.Option(help="As an intensity. By default, the design's.")] = None,
    full_well: Annotated[float | None, typer.Option(help="Electrons at an intensity of 1, for shot noise.")] = None,
    no_noise: Annotated[bool, typer.Option("--no-noise", help="Simulate a perfect sensor.")] = False,
    seed: _SeedOption = 0,
    axes: _AxesOption = None,
    layout: Annotated[
        str | None, typer.Option("--layout", metavar="LAYOUT", help=f"A frame's mosaic: {options.LAYOUTS_HELP}")
    ] = None,
    bits: options.BitsOption = None,
    import_preset: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Saved import settings. --layout and --bits override them.")
    ] = None,
    device: DeviceOption = None,
    as_json: options.JsonOption = False,
    lab_frames: Annotated[
        bool, typer.Option("--lab-frames", help="Also write a grating's frames for `meta calibrate` and `meta decode`.")
    ] = False,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Photograph one scene with a design. Write the coded image, the Stokes values, a figure and the scores."""
    from polarlab.app.workflows.meta import simulate as workflow
    from polarlab.app.workflows.meta.tables import scores_table

    if no_noise and (read_noise, full_well) != (None, None):
        raise typer.BadParameter("--no-noise contradicts --read-noise and --full-well. Leave one out.")
    settings = workflow.SimulateSettings(
        output=output,
        input=source,
        design=design,
        index=index,
        size_px=size,
        light=light,
        gauge=gauge,
        bandwidth_nm=bandwidth_nm,
        read_noise=read_noise,
        full_well_e=full_well,
        noise=not no_noise,
        seed=seed,
        axes=axes,
        importing=options.ImportOptions(import_preset, layout, bits).preset(),
        lab_frames=lab_frames,
        overwrite=overwrite,
    )
    with show_warnings():
        result = workflow.simulate(settings, print_message)
    table = scores_table(Path(result.design.name).stem, result.scores, result.zero_polarization, result.throughput)
    print_result(result.to_json() if as_json else table)
    print_message(f"Wrote {', '.join(workflow.FILE_NAMES + (workflow.LAB_FRAMES,) * lab_frames)} in {output}.")
