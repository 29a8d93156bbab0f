"""Adam over the optics and the decoder together, with validation, early stopping and checkpoints."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import torch
from torch import Tensor, nn

from polarlab.processing.arrays import Floats
from polarlab.processing.errors import CancelledError, InputError
from polarlab.processing.learning.network.graphs import load_weights
from polarlab.processing.metaoptics.data import image_names, load_split, require_memory
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.jones import polarized_part
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.system import System, with_noise
from polarlab.processing.metaoptics.training.checkpoint import TrainingState, read_checkpoint, write_checkpoint
from polarlab.processing.metaoptics.training.decoder import Decoder, reconstruction_loss
from polarlab.processing.metaoptics.training.optics import TrainableOptics
from polarlab.processing.progress import Progress

_SMOOTHNESS_WEIGHT = 0.01
_WARM_UP_SHARE = 0.05


class Camera(nn.Module):
    """From a scene to its estimate."""

    def __init__(self, recipe: Recipe, start: Design | None = None) -> None:
        super().__init__()
        self.recipe = recipe
        self.optics = TrainableOptics(recipe, load_library(Path(recipe.library) if recipe.library else None), start)
        self.decoder = Decoder(recipe)
        if start is not None:
            try:
                load_weights(self.decoder, start.decoder_onnx)
            except Exception as error:  # Protobuf, ONNX and torch each have errors of their own.
                raise start.decoder_fault() from error

    def target(self, stokes: Tensor) -> Tensor:
        target: Tensor = polarized_part(stokes) if self.recipe.light == "coherent" else stokes
        return target

    def loss(self, system: System, stokes: Tensor, rng: np.random.Generator) -> Tensor:
        recipe = self.recipe
        image = system.image(stokes, recipe.light, recipe.gauge)
        if self.training and (side := recipe.crop_px):
            top, left = rng.integers(recipe.sensor_px - side + 1, size=2)
            image, stokes = (each[..., top : top + side, left : left + side] for each in (image, stokes))
        noise = torch.tensor(rng.standard_normal(image.shape, np.float32), device=image.device)
        estimate = self.decoder(with_noise(image, noise, recipe.read_noise, recipe.full_well_e))
        return reconstruction_loss(estimate, self.target(stokes), recipe.l2_weight)

    @torch.no_grad()
    def fit_gain(self, stokes: Tensor) -> None:
        """Start the decoder at the right brightness, whatever the optics pass."""
        image = self.optics()[0].image(stokes, self.recipe.light, self.recipe.gauge)
        self.decoder.log_gain.add_((self.target(stokes)[:, :, 0].mean() / self.decoder(image)[:, :, 0].mean()).log())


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
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    resuming = checkpoint is not None and checkpoint.exists()
    start = _starting_design(recipe)
    torch.manual_seed(recipe.seed)
    camera = Camera(recipe, start).to(device)
    groups = [(camera.decoder, recipe.network_rate), (camera.optics, recipe.optics_rate)]
    optimizer = torch.optim.Adam([{"params": part.parameters()} for part, _ in groups], betas=(0.9, 0.99), fused=True)
    state = read_checkpoint(checkpoint, camera, recipe, optimizer) if checkpoint and resuming else TrainingState()
    state.image_names = state.image_names or image_names(recipe)
    require_memory(recipe.scenes, recipe.scene_px, len(recipe.wavelengths_um))
    training = load_split(recipe, "training", cancel=cancel, names=state.image_names)
    validation = load_split(recipe, "validation", cancel=cancel, names=state.image_names)
    if not resuming:
        camera.train(start is None).fit_gain(torch.tensor(training[:8], device=device))
    fixed = None if recipe.mask == "trained" else camera.optics()
    while state.step < recipe.steps and state.validations_since_best < recipe.patience:
        if cancel is not None and cancel.is_set():
            if checkpoint:
                write_checkpoint(checkpoint, camera, recipe, optimizer, state)
            raise CancelledError
        # Seeding by the step makes a resumed run the same as an unbroken one.
        rng = np.random.default_rng([recipe.seed, state.step, 1])
        torch.manual_seed(int(rng.integers(2**31)))
        for group, (_, rate) in zip(optimizer.param_groups, groups, strict=True):
            group["lr"] = rate * _schedule(state.step / recipe.steps)
        system, roughness = fixed or camera.optics()
        batch = torch.tensor(training[rng.integers(len(training), size=recipe.batch)], device=device)
        loss = camera.train().loss(system, batch, rng) + _SMOOTHNESS_WEIGHT * roughness
        if not math.isfinite(loss.item()):
            raise InputError(f"Training diverged at step {state.step}. Lower network_rate and optics_rate.")
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        state.step += 1
        state.recent_losses.append(loss.item())
        if state.step % recipe.validate_every == 0 or state.step == recipe.steps:
            state.history.append(
                (state.step, float(np.mean(state.recent_losses)), _validate(camera, validation, device))
            )
            state.recent_losses.clear()
            if state.validations_since_best == 0:
                state.best = deepcopy(camera.state_dict())
            if checkpoint:
                write_checkpoint(checkpoint, camera, recipe, optimizer, state)
            if on_validation:
                on_validation(*state.history[-1])
        if progress:
            progress(state.step / recipe.steps)
    camera.load_state_dict(state.best)
    design = camera.optics.design(camera.decoder.to_onnx(recipe.sensor_px), tuple(state.history))
    return replace(design, image_names=state.image_names)


def _starting_design(recipe: Recipe) -> Design | None:
    if not recipe.start_from:
        return None
    start = load_design(recipe.start_from)
    for key in "colours", "mask", "light", "widths":
        if getattr(start.recipe, key) != getattr(recipe, key):
            raise InputError(
                f"{recipe.start_from} has {key} = {getattr(start.recipe, key)}, but the recipe has "
                f"{getattr(recipe, key)}. Start from a design that matches, or from none."
            )
    if start.recipe.mask_cells != recipe.mask_cells:
        fitting = f"sensor_px = {start.recipe.sensor_px} and cell_px = {start.recipe.cell_px}"
        raise InputError(
            f"{recipe.start_from} has {start.recipe.mask_cells} mask cells a side, but the recipe gives "
            f"{recipe.mask_cells}. Use its sampling ({fitting}), or start from no design."
        )
    return start


def _schedule(done: float) -> float:
    """A short rise, then a half cosine."""
    return min((done + 1e-3) / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2


@torch.no_grad()
def _validate(camera: Camera, scenes: Floats, device: torch.device) -> float:
    system, rng = camera.eval().optics()[0], np.random.default_rng(0)
    batches = np.array_split(scenes, -(-len(scenes) // camera.recipe.batch))
    total = sum(camera.loss(system, torch.tensor(each, device=device), rng).item() * len(each) for each in batches)
    return total / len(scenes)
