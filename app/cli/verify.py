"""`polarlab verify`."""

from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.terminal import cancel_on_interrupt, print_result, show_progress


def verify(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", readable=False, help="An export, dataset, recording or snapshot.")
    ],
) -> None:
    """Check that an export, dataset, recording or snapshot is whole, and name what is not."""
    from polarlab.app.workflows.library import verify as workflow

    with cancel_on_interrupt() as cancel, show_progress("Verifying") as progress:
        verdict = workflow.verify(path, progress=progress, cancel=cancel)
    print_result(f"{path} is {'whole' if verdict.whole else 'NOT whole'}: {verdict.summary}.")
    for line in (*verdict.problems, *verdict.notes):
        print_result(f"  {line}")
    if not verdict.whole:
        raise typer.Exit(1)
