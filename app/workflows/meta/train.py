"""Training a design from a recipe, here or in a process of its own. Torch is imported only where the work is done."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from polarlab.app.workflows.runtime.child_process import CHECKPOINT_GRACE_S, Report, run_in_process
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.extras import require_extra
from polarlab.processing.core.progress import Progress
from polarlab.processing.learning.checkpoint import open_checkpoint
from polarlab.processing.metaoptics.data import holds_out_seen_scenes, source_notes
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design, save_design
from polarlab.processing.metaoptics.grating_design import design_grating
from polarlab.processing.metaoptics.recipe import CheckpointHeader, Recipe
from polarlab.processing.storage.writing import discard, prepare_output, require_free_name

OnLosses = Callable[[int, float, float], None]
"""Gets the step, the training loss and the validation loss. On resuming, the earlier ones come first."""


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
    A grating needs neither torch nor a checkpoint.
    """
    require_free_name(output, overwrite=overwrite)
    if recipe.mask == "grating":
        for note in source_notes(recipe):
            on_note(note)
        prepare_output(output, overwrite=overwrite)
        design = design_grating(recipe, progress, cancel)
        save_design(output, design, overwrite=overwrite)
        return design
    require_extra("train", "Training")
    for note in source_notes(recipe):
        on_note(note)
    start = load_design(recipe.start_from) if recipe.start_from else None
    if start and holds_out_seen_scenes(recipe, start.recipe, start.image_names):
        on_note(
            f"{start.name} has learned from scenes that this recipe holds out, which will flatter the scores. "
            "Use its seed and scenes, or score the new design on other data."
        )
    prepare_output(output, overwrite=overwrite)
    checkpoint = checkpoint_of(output)
    _announce_resuming(checkpoint, recipe, on_losses, on_note)

    def hear(report: float | tuple[int, float, float]) -> None:
        if isinstance(report, tuple):
            on_losses(*report)
        elif progress:
            progress(report)

    work = partial(_learn, recipe, checkpoint)
    if in_subprocess:
        design = run_in_process(work, hear, cancel, less_memory="a smaller batch", grace_s=CHECKPOINT_GRACE_S)
    else:
        design = work(hear, cancel)
    save_design(output, design, overwrite=overwrite)
    discard(checkpoint)
    return design


def _learn(recipe: Recipe, checkpoint: Path, report: Report, cancel: Event | None) -> Design:
    from polarlab.processing.metaoptics.training.loop import train_design

    return train_design(recipe, checkpoint, progress=report, on_validation=lambda *row: report(row), cancel=cancel)


def _announce_resuming(checkpoint: Path, recipe: Recipe, on_losses: OnLosses, on_note: Callable[[str], None]) -> None:
    try:
        with open_checkpoint(checkpoint, CheckpointHeader) as (header, _):
            is_ours = header.recipe == recipe
    except InputError:
        return  # Training says what is wrong with a checkpoint that it cannot use.
    if is_ours:
        on_note(f"Resuming from step {header.step} of {recipe.steps}.")
        for row in header.history:
            on_losses(*row)
