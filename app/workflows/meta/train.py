"""Training a design from a recipe, here or in a process of its own. Torch is imported only where the work is done."""

import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.app.workflows.training_process import Report, require_torch, run_in_process
from polarlab.processing.errors import InputError
from polarlab.processing.files.writing import OutputExistsError, make_folder
from polarlab.processing.metaoptics.data import source_notes
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import save_design
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.progress import Progress

OnLosses = Callable[[int, float, float], None]
"""Gets the step, the training loss and the validation loss. On resuming, the earlier ones come first."""

_CHECKPOINT_GRACE_S = 3.0


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def train(
    recipe: Recipe,
    output: Path,
    *,
    overwrite: bool = False,
    in_subprocess: bool = False,
    progress: Progress | None = None,
    on_losses: OnLosses = lambda step, training, validation: None,
    on_note: Callable[[str], None] = lambda note: None,
    cancel: Event | None = None,
) -> Design:
    """Block until the design is written to `output`. Callbacks run on this thread.

    Cancelling raises `CancelledError` and leaves a checkpoint beside `output`, from which the same call goes on.
    With `in_subprocess`, torch stays out of this process, and cancelling takes a few seconds at most.
    """
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name the design's file, such as design.npz.")
    if output.exists() and not overwrite:
        raise OutputExistsError(output)
    require_torch()
    for note in source_notes(recipe):
        on_note(note)
    make_folder(output.parent)
    checkpoint = checkpoint_of(output)
    _announce_resuming(checkpoint, recipe, on_losses, on_note)

    def hear(report: float | tuple[int, float, float]) -> None:
        if isinstance(report, tuple):
            on_losses(*report)
        elif progress:
            progress(report)

    work = partial(_learn, recipe, checkpoint)
    if in_subprocess:
        design = run_in_process(work, hear, cancel, less_memory="a smaller batch", grace_s=_CHECKPOINT_GRACE_S)
    else:
        design = work(hear, cancel)
    save_design(output, design, overwrite=overwrite)
    with suppress(OSError):
        checkpoint.unlink()
    return design


def _learn(recipe: Recipe, checkpoint: Path, report: Report, cancel: Event | None) -> Design:
    from polarlab.processing.metaoptics.training.loop import train_design

    return train_design(recipe, checkpoint, progress=report, on_validation=lambda *row: report(row), cancel=cancel)


def _announce_resuming(checkpoint: Path, recipe: Recipe, on_losses: OnLosses, on_note: Callable[[str], None]) -> None:
    try:
        with checkpoint.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
        earlier, step, history = Recipe.model_validate(header["recipe"]), header["step"], header["history"]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        return  # Training says what is wrong with a checkpoint that it cannot use.
    if earlier == recipe:
        on_note(f"Resuming from step {step} of {recipe.steps}.")
        for row in history:
            on_losses(*row)
