"""`polarlab convert`."""

from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.options import BitsOption, LayoutOption
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings


def convert(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", readable=False, help="Raw PNG or TIFF files, or folders of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    layout: LayoutOption = None,
    bits: BitsOption = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="bilinear, bicubic, wiener or admm.")] = "admm",
    preset: Annotated[str, typer.Option(metavar="NAME", help="ADMM's settings: default or paper.")] = "default",
    model: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A model from `polarlab train`, in place of the shipped one.")
    ] = None,
    output_format: Annotated[str, typer.Option("--format", metavar="NAME", help="The format to write: npz.")] = "npz",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace outputs that already exist.")] = False,
) -> None:
    """Turn raw frames into channels, Stokes values, DoLP and AoP."""
    from polarlab.app.workflows.convert import ConvertSettings, convert_all, plan_conversions
    from polarlab.processing import Layout

    settings = ConvertSettings(
        layout=None if layout is None else Layout.parse(layout),
        bits=bits,
        method=method.lower(),
        preset=preset.lower(),
        model=model,
        format=output_format.lower(),
        overwrite=overwrite,
    )
    failures = 0
    with cancel_on_interrupt() as cancel, show_warnings(), show_progress("Converting") as progress:
        conversions = plan_conversions(inputs, output, settings)
        for outcome in convert_all(conversions, settings, progress=progress, cancel=cancel):
            if outcome.failure is None:
                print_result(outcome.conversion.output)
            else:
                failures += 1
                print_message(f"Error: {outcome.failure}")
    if failures:
        if len(conversions) > 1:
            print_message(f"{failures} of {len(conversions)} files were not converted.")
        raise typer.Exit(1)
