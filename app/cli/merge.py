"""`polarlab merge`."""

from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli import options
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.terminal import print_message, print_result, show_progress, show_warnings
from polarlab.processing.core.errors import InputError


@with_groups
def merge(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="The bracket's raw frames: files, a stack or a folder.")
    ],
    *,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.tif", help="The merged frame.")],
    exposures_ms: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,...",
            help="Each frame's exposure, in the order given. By default, what it records, or a name such as 2.5ms.png.",
        ),
    ] = None,
    overwrite: options.OverwriteOption = False,
    importing: options.ImportOptions,
) -> None:
    """Merge a bracket of exposures into one raw frame, on the shortest exposure's scale."""
    from polarlab.app.workflows.polarimetry.bracket import merge_files, require_merge_output, save_merged
    from polarlab.processing.hdr import merge_in_words

    try:
        exposures_s = None if exposures_ms is None else [float(each) / 1000 for each in exposures_ms.split(",")]
    except ValueError:
        raise InputError(f"{exposures_ms!r} is no list of exposures. Write milliseconds, such as 0.5,2,8.") from None
    require_merge_output(output, files, overwrite=overwrite)
    with show_warnings(), show_progress("Merging") as progress:
        frame = merge_files(files, exposures_s, importing.preset(), progress=progress)
    save_merged(output, frame, overwrite=overwrite)
    for sentence in merge_in_words(frame):
        print_message(sentence)
    print_result(output)
