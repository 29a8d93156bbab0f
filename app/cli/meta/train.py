"""`polarlab meta train`."""

from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.options import OverwriteOption
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress
from polarlab.processing.core.errors import CancelledError


def train(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A TOML file, or a shipped recipe such as two-cores or paper-scale.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The design to write.")] = Path(
        "design.npz"
    ),
    overwrite: OverwriteOption = False,
) -> None:
    """Train a mask and its decoder. After Ctrl+C or a crash, the same command goes on from its checkpoint."""
    from polarlab.app.workflows.meta import train as workflow
    from polarlab.processing.metaoptics.recipe_file import load_recipe

    settings = load_recipe(recipe)

    def show_losses(step: int, training: float, validation: float) -> None:
        print_message(f"Step {step} of {settings.steps}: training loss {training:.4f}, validation {validation:.4f}")

    with cancel_on_interrupt() as cancel, show_progress("Training") as progress:
        try:
            design = workflow.train(
                settings,
                output,
                overwrite=overwrite,
                progress=progress,
                on_losses=show_losses,
                on_note=print_message,
                cancel=cancel,
            )
        except CancelledError:
            if workflow.checkpoint_of(output).exists():
                raise CancelledError("Cancelled. Run the same command again to go on from here.") from None
            raise
    if design.grating:
        print_message(design.grating_summary)
        print_result(output)
        return
    if (last_step := design.history[-1][0]) < settings.steps:
        print_message(f"Stopped early at step {last_step}, as the validation loss no longer fell.")
    best_step = min((row for row in design.history if row[0] > settings.tile_steps), key=lambda row: row[2])[0]
    print_message(f"Kept the design of step {best_step}, which validated best.")
    print_result(output)
