"""`polarlab train`."""

from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.terminal import cancel_on_interrupt, print_result, show_progress


def train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The model to write.")] = Path(
        "demosaic.npz"
    ),
    scenes: Annotated[int, typer.Option(min=1, max=100_000, help="How many scenes to generate.")] = 600,
    patches: Annotated[int, typer.Option(min=1000, max=500_000, help="Patches for each dictionary.")] = 60_000,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="Rounds of K-SVD.")] = 50,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same scenes and patches.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model if it exists.")] = False,
) -> None:
    """Fit the filters and dictionaries to generated scenes. The defaults rebuild the shipped model."""
    from polarlab.processing.files.writing import OutputExistsError, make_folder
    from polarlab.processing.learning.scenes import generate_scenes
    from polarlab.processing.learning.training import train_model

    if output.exists() and not overwrite:
        raise OutputExistsError(output)
    make_folder(output.parent)
    with cancel_on_interrupt() as cancel, show_progress("Training") as progress:
        model = train_model(
            generate_scenes(scenes, seed),
            scenes,
            f"{scenes} generated scenes, seed {seed}",
            patches=patches,
            rounds=rounds,
            seed=seed,
            progress=progress,
            cancel=cancel,
        )
    model.save(output, overwrite=overwrite)
    print_result(output)
