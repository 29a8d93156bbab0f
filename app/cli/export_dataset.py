"""`polarlab export-dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress, show_warnings
from polarlab.app.workflows.runtime.memory import loading_for_one_job


@with_groups
def export_dataset(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", readable=False, help=options.DATASET_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    export_format: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="NAME",
            help="tokyo or kaust (those benchmarks' MAT files), mosaics (TIFF), or results (each HDR, full Stokes or "
            "Mueller scene's own file).",
        ),
    ],
    layout: options.SensorOption = None,
    mono: options.MonoOption = False,
    *,
    selection: options.SceneOptions,
) -> None:
    """Write a dataset in a public benchmark's MAT layout, as simulated mosaics, or as its results alone."""
    with loading_for_one_job():
        from polarlab.app.workflows.datasets import export as workflow
        from polarlab.processing import Layout

    settings = workflow.DatasetExportSettings(
        dataset=dataset,
        output=output,
        format=export_format.lower(),
        layout=None if layout is None else Layout.parse(layout),
        mono=mono,
        **selection.settings(),
    )
    with cancel_on_interrupt() as cancel, show_warnings(), show_progress("Exporting") as progress:
        result = workflow.export_dataset(settings, progress=progress, cancel=cancel, on_note=print_message)
    for path in (*result.files, *result.contact_sheets, result.manifest):
        print_result(path)
