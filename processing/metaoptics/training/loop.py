"""Training the optics and the decoder together, with validation, early stopping and checkpoints."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import torch
from torch import Tensor

from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.progress import Progress
from polarlab.processing.learning.replay import Replayed, device_and_stream
from polarlab.processing.metaoptics.data import image_names, load_split, require_memory
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.fabrication.solving import with_solver_values
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.training.batches import SceneBatch, SceneBatches
from polarlab.processing.metaoptics.training.camera import TrainableCamera
from polarlab.processing.metaoptics.training.checkpoint import TrainingState, restore_state, save_state

_SMOOTHNESS_WEIGHT = 0.01
_WARM_UP_SHARE = 0.05
_DECAY_SHARE = 0.6
_MAX_GRADIENT_NORM = 0.1
_GPU_STEPS_BETWEEN_CHECKS = 100
_GAIN_SCENES = 8


def train_design(
    recipe: Recipe,
    checkpoint: Path | None = None,
    *,
    progress: Progress | None = None,
    on_validation: Callable[[int, float, float], None] | None = None,
    cancel: Event | None = None,
) -> Design:
    """Return the design with the lowest validation loss. A GPU is used where there is one.

    `checkpoint` is written at each validation and on cancelling; if it exists, training goes on from it.
    `on_validation` gets the step, the training loss and the validation loss.
    """
    device, stream = device_and_stream()
    with torch.cuda.stream(stream) if stream else nullcontext():
        return Training(recipe, checkpoint, device, cancel).run(progress, on_validation)


class Training:
    """One run of a recipe: its model, optimizers and scenes, from the start or from a checkpoint."""

    def __init__(self, recipe: Recipe, checkpoint: Path | None, device: torch.device, cancel: Event | None) -> None:
        self._recipe, self._checkpoint, self._device, self._cancel = recipe, checkpoint, device, cancel
        resuming = checkpoint is not None and checkpoint.exists()
        start = _starting_design(recipe)
        torch.manual_seed(recipe.seed)
        self._camera = camera = TrainableCamera(recipe, start).to(device)
        by_muon = set(camera.muon.kernels if camera.muon else ())
        groups = [each for each in camera.decoder.parameters() if each not in by_muon], camera.optics.parameters()
        self._adam = torch.optim.Adam([{"params": each} for each in groups], betas=(0.9, 0.99), fused=True)
        self._state = state = (
            restore_state(checkpoint, camera, recipe, self._adam) if checkpoint and resuming else TrainingState()
        )
        state.image_names = state.image_names or image_names(recipe)
        require_memory(recipe.scenes, recipe.scene_px, len(recipe.wavelengths_um))
        training = load_split(recipe, "training", cancel=self._cancel, names=state.image_names)
        validation = load_split(recipe, "validation", cancel=self._cancel, names=state.image_names)
        self._batches = SceneBatches(recipe, training, device)
        self._validation = torch.as_tensor(validation, device=device)
        if not resuming:
            camera.train(start is None).fit_gain(torch.as_tensor(training[:_GAIN_SCENES], device=device))
        self._fixed = None if recipe.mask == "trained" or recipe.width_error_nm else camera.optics()

    def run(self, progress: Progress | None, on_validation: Callable[[int, float, float], None] | None) -> Design:
        recipe, state, camera = self._recipe, self._state, self._camera
        steppers: dict[bool, Replayed] = {}
        while state.step < recipe.steps and state.validations_since_best(recipe) < recipe.patience:
            if self._cancel is not None and self._cancel.is_set():
                self._save()
                raise CancelledError
            tiles = state.step < recipe.tile_steps
            if tiles not in steppers:
                steppers = {tiles: Replayed(partial(self._step, tiles))}
            self._take_steps(steppers[tiles], range(state.step, self._next_stop()), tiles)
            if state.step % recipe.validate_every == 0 or state.step == recipe.steps:
                self._validate()
                if on_validation:
                    on_validation(*state.history[-1])
            if progress:
                progress(state.step / recipe.steps)
        camera.load_state_dict(state.best)
        design = camera.optics.design(camera.decoder_onnx(), tuple(state.history))
        library = camera.optics.library
        # Training exploits the surrogate's errors. Only our own solver's table is dense enough to stand in for it.
        if recipe.version > 1 and library.orders and design.has_pillars:
            design, _ = with_solver_values(design, library)
        return replace(design, image_names=state.image_names)

    def _next_stop(self) -> int:
        recipe, step = self._recipe, self._state.step
        check = step + (_GPU_STEPS_BETWEEN_CHECKS if self._device.type == "cuda" else 1)
        validation = step - step % recipe.validate_every + recipe.validate_every
        stops = check, validation, recipe.tile_steps, recipe.steps
        return min(stop for stop in stops if stop > step)

    def _take_steps(self, stepper: Replayed, steps: range, tiles: bool) -> None:
        recipe, state = self._recipe, self._state
        draws = self._batches.draws(steps, tiles)
        rates = np.array([_schedule(recipe, step / recipe.steps) for step in steps], np.float32)
        rows = np.concatenate([draws, np.broadcast_to(rates[:, None, None], (*draws.shape[:2], 1))], 2)
        if recipe.dropout:
            torch.manual_seed(int(np.random.default_rng([recipe.seed, steps.start, 1]).integers(2**31)))
        self._camera.train()
        # The losses are read together, so that the GPU never waits for the host between steps.
        values = torch.stack([stepper(row) for row in torch.as_tensor(rows, device=self._device)]).tolist()
        if not math.isfinite(sum(values)):
            raise InputError(f"Training diverged by step {steps.stop}. Lower network_rate and optics_rate.")
        state.step = steps.stop
        state.recent_losses += values

    def _step(self, tiles: bool, row: Tensor) -> Tensor:
        """`row` is the step's draws, and then the share of the peak rates. Nothing here waits for the GPU."""
        recipe, camera = self._recipe, self._camera
        batch, pace = self._batches.batch(row[:, :-1], tiles), row[0, -1]
        system, roughness = self._fixed or camera.optics(batch.error_um)
        loss = camera.loss(system, batch, tiles) + _SMOOTHNESS_WEIGHT * roughness
        camera.zero_grad()
        torch.autograd.backward(loss)
        for group, rate in zip(self._adam.param_groups, (recipe.network_rate, recipe.optics_rate), strict=True):
            group.update(lr=rate * pace, capturable=row.is_cuda and torch.cuda.is_current_stream_capturing())
        if camera.muon:
            torch.nn.utils.clip_grad_norm_(camera.decoder.parameters(), _MAX_GRADIENT_NORM)
            camera.muon.step(recipe.network_rate * pace)
        self._adam.step()
        stepped: Tensor = loss.detach()
        return stepped

    @torch.no_grad()
    def _validate(self) -> None:
        """On whole scenes in a dark surround, with no width error."""
        recipe, state, camera = self._recipe, self._state, self._camera.eval()
        system, rng = camera.optics()[0], np.random.default_rng(0)
        total = torch.zeros((), device=self._device)
        for scenes in self._validation.tensor_split(-(-len(self._validation) // recipe.batch)):
            noise = rng.standard_normal((len(scenes), recipe.sensor_px, recipe.sensor_px), np.float32)
            total += len(scenes) * camera.loss(system, SceneBatch(scenes, torch.as_tensor(noise, device=self._device)))
        state.history.append((state.step, float(np.mean(state.recent_losses)), total.item() / len(self._validation)))
        state.recent_losses.clear()
        if state.validations_since_best(recipe) == 0:
            state.best = deepcopy(camera.state_dict())
        self._save()

    def _save(self) -> None:
        if self._checkpoint:
            save_state(self._checkpoint, self._camera, self._recipe, self._adam, self._state)


def _starting_design(recipe: Recipe) -> Design | None:
    if not recipe.start_from:
        return None
    start = load_design(recipe.start_from)
    adds_colours = (start.recipe.colours, recipe.colours) == ("mono", "rgb")
    for key in "colours", "mask", "light", "decoder", "widths":
        if getattr(start.recipe, key) != getattr(recipe, key) and not (key == "colours" and adds_colours):
            raise InputError(
                f"{recipe.start_from} has {key} = {getattr(start.recipe, key)}, but the recipe has "
                f"{getattr(recipe, key)}. Start from a design that matches, or from none."
            )
    cells = recipe.model_copy(update={"colours": start.recipe.colours}).mask_cells
    if start.recipe.mask_cells != cells or (recipe.mask_cells - cells) % 2:
        fitting = f"sensor_px = {start.recipe.sensor_px} and cell_px = {start.recipe.cell_px}"
        raise InputError(
            f"{recipe.start_from} has {start.recipe.mask_cells} mask cells a side, but the recipe gives "
            f"{cells}. Use its sampling ({fitting}), or start from no design."
        )
    return start


def _schedule(recipe: Recipe, done: float) -> float:
    """A short rise, and then a half cosine for Adam, or for Muon a level stretch and a straight fall."""
    fall = min((1 - done) / _DECAY_SHARE, 1) if recipe.optimizer == "muon" else (1 + math.cos(math.pi * done)) / 2
    return min((done + 1e-3) / _WARM_UP_SHARE, 1) * fall
