"""The optics as trainable parameters."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.library import AtomLibrary
from polarlab.processing.metaoptics.metalens import CORRECTION_TERMS, Metalens
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.optics.sampling import BLUE_UM, FOCAL_SLACK
from polarlab.processing.metaoptics.phase_levels import choose_phase_levels
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.system import System
from polarlab.processing.metaoptics.three_sector import three_sector_pillars
from polarlab.processing.metaoptics.training.lens_start import lens_pillars

_Part = TypeVar("_Part", Mask, Metalens)

# A full turn of phase takes a small change of side, and a distance is far touchier still.
_SIDE_PACE, _LENS_PACE, _DISTANCE_PACE = 0.2, 0.03, 0.03

# For each uniform start: how many of 40 steps it keeps from the ends of the sides' range, and its jitter in µm and rad.
_STARTS = {"diattenuator": (2, (0.004, 0.004, 0.6)), "half-wave": (4, (0.01, 0.01, 0.5))}
_WEAK_AMPLITUDE = 0.3
_LENS_LEVELS = 256
_CANDIDATES_A_SIDE = 64


class TrainableOptics(nn.Module):
    """Sides are kept within the surrogate's range by a sigmoid. Baseline masks leave all the optics fixed."""

    mask_start: Tensor
    lens_start: Tensor
    start_um: Tensor
    colours: Tensor

    def __init__(self, recipe: Recipe, library: AtomLibrary, start: Design | None = None) -> None:
        super().__init__()
        self.recipe, self.library, self.sampling = recipe, library, recipe.sampling
        colours = [library.materials.band(each) for each in recipe.wavelengths_um]
        self.register_buffer("colours", torch.tensor(colours), persistent=False)
        cells, margin_um = recipe.mask_cells, recipe.width_error_nm / 1000
        low_um, high_um = library.surrogate.side_range_um
        self._range_um = low_um + margin_um, high_um - margin_um
        if self._range_um[0] >= self._range_um[1]:
            raise InputError("The atom library's range of sides leaves no room for width_error_nm. Lower it.")
        a_um, b_um, theta_rad = self._first_mask(start)
        self.register_buffer("mask_start", torch.stack([self._logit(a_um), self._logit(b_um), theta_rad]))
        # Changes at several scales let broad shapes form in few steps, where single cells would only add noise.
        coarse = [size for size in (5, 9, 17, 33) if size < cells]
        knots = [*coarse, cells] if recipe.mask == "trained" else []
        self.mask_changes = nn.ParameterList(torch.zeros(1, 3, size, size) for size in knots)
        self.register_buffer("start_um", torch.full((2,), self.sampling.focal_um, dtype=torch.float64))
        self.stretch = nn.Parameter(torch.zeros(recipe.stage, dtype=torch.float64))
        if recipe.stage == 2:
            sides_um = self._first_lens()
            self.register_buffer("lens_start", self._logit(sides_um))
            self.lens_changes = nn.Parameter(torch.zeros(2, *sides_um.shape))
            self.lens_corrections = nn.Parameter(torch.zeros(2, CORRECTION_TERMS, dtype=torch.float64))
        self.requires_grad_(recipe.mask == "trained")

    def _first_mask(self, start: Design | None) -> Tensor:
        recipe, cells = self.recipe, self.recipe.mask_cells
        low_um, high_um = self._range_um
        if start is not None and start.mask is not None:
            # Longer wavelengths reach farther out than a mono design's cells.
            more = (cells - len(start.mask.a_um)) // 2
            geometry = np.stack([start.mask.a_um, start.mask.b_um, start.mask.theta_rad])
            return torch.tensor(np.pad(geometry, ((0, 0), (more, more), (more, more)), "reflect")).float()
        if recipe.mask == "three-sector":
            return torch.tensor(np.stack(three_sector_pillars(recipe, self.library)))
        if "random" in (recipe.mask, recipe.start):
            draws = torch.rand(3, cells, cells, generator=torch.Generator().manual_seed(recipe.seed))
            return torch.cat([low_um + (high_um - low_um) * draws[:2], torch.pi * draws[2:]])
        inset, spread = _STARTS[recipe.start]
        a_um, b_um = torch.cartesian_prod(*2 * [torch.linspace(low_um, high_um, 40)[inset:-inset]]).T
        t_a, t_b = self._offered(a_um, b_um).unbind(1)
        # Against a lossless pillar at zero frequency, one Stokes component makes no signal to first order.
        diattenuation = t_a.abs() - 2 * (t_b.abs() - _WEAK_AMPLITUDE).abs()
        best = (diattenuation if recipe.start == "diattenuator" else (t_a - t_b).abs()).mean((0, 1)).argmax()
        uniform = torch.stack([a_um[best], b_um[best], torch.tensor(0.0)])[:, None, None]
        jitter = torch.randn(3, cells, cells, generator=torch.Generator().manual_seed(recipe.seed))
        return uniform + recipe.start_jitter * torch.tensor(spread)[:, None, None] * jitter

    def _first_lens(self) -> Tensor:
        """(2, levels): the sides for each phase."""
        if self.recipe.version == 1:
            levels = choose_phase_levels(self.library, BLUE_UM)
            return torch.tensor(np.stack([levels.a_um, levels.b_um]), dtype=torch.float32)
        sides_um = torch.cartesian_prod(*2 * [torch.linspace(*self._range_um, _CANDIDATES_A_SIDE)]).T
        return sides_um[:, lens_pillars(self._offered(*sides_um).numpy(), _LENS_LEVELS)]

    def _offered(self, a_um: Tensor, b_um: Tensor) -> Tensor:
        """(width errors, 2 axes, wavelengths, ...): the transmissions of pillars, first as drawn."""
        error_um = self.recipe.width_error_nm / 1000
        errors_um = [0, -error_um, -error_um / 2, error_um / 2, error_um] if error_um else [0]
        return torch.stack([torch.stack(self._transmissions(a_um + each, b_um + each)) for each in errors_um])

    def _logit(self, side_um: Tensor) -> Tensor:
        low_um, high_um = self._range_um
        # A pillar that was chosen at an end of the range must still be able to leave it.
        return torch.logit((side_um - low_um) / (high_um - low_um), 1e-4)

    def _side_um(self, logit: Tensor) -> Tensor:
        low_um, high_um = self._range_um
        return low_um + (high_um - low_um) * torch.sigmoid(logit)

    def _transmissions(self, a_um: Tensor, b_um: Tensor) -> tuple[Tensor, Tensor]:
        t_a, t_b = self.library.surrogate.transmissions(a_um, b_um)
        return t_a.index_select(0, self.colours), t_b.index_select(0, self.colours)

    def mask(self, error_um: Tensor | float = 0) -> Mask | None:
        if self.recipe.mask == "none":
            return None
        change, size = torch.zeros_like(self.mask_start), self.mask_start.shape[1:]
        for knots in self.mask_changes:
            change = change + functional.interpolate(knots, size, mode="bilinear", align_corners=True)[0]
        a_um, b_um = self._side_um(self.mask_start[:2] + _SIDE_PACE * change[:2]) + error_um
        return Mask(a_um, b_um, self.mask_start[2] + change[2], *self._transmissions(a_um, b_um))

    def metalenses(self, error_um: Tensor | float = 0) -> tuple[Metalens, Metalens] | None:
        if self.recipe.stage == 1:
            return None
        sampling, lenses = self.sampling, []
        for change, correction_rad in zip(self.lens_changes, self.lens_corrections, strict=True):
            a_um, b_um = self._side_um(self.lens_start + _LENS_PACE * change) + error_um
            t_a, t_b = self._transmissions(a_um, b_um)
            width_um = sampling.grid_px * sampling.pitch_um
            lenses.append(Metalens(a_um, b_um, t_a, t_b, correction_rad, sampling.focal_um, BLUE_UM, width_um))
        return lenses[0], lenses[1]

    def distances_um(self) -> Tensor:
        pace = 1 if self.recipe.stage == 1 else _DISTANCE_PACE
        return self.start_um * (1 + FOCAL_SLACK * torch.tanh(pace * self.stretch))

    def forward(self, error_um: Tensor | float = 0) -> tuple[System, Tensor]:
        """The system with its pillars wider by `error_um`, and for the paper's loss its mask's total variation."""
        mask, roughness = self.mask(error_um), self.mask_start.new_zeros(())
        if mask is not None and self.recipe.loss == "paper":
            geometry = torch.stack([mask.a_um, mask.b_um, mask.theta_rad])
            roughness = geometry.diff(dim=1).abs().mean() + geometry.diff(dim=2).abs().mean()
        jones = None if mask is None else mask.jones()
        lenses = self.metalenses(error_um)
        return System(self.sampling, self.recipe.wavelengths_um, self.distances_um(), jones, lenses), roughness

    @torch.no_grad()
    def design(self, decoder_onnx: bytes, history: tuple[tuple[int, float, float], ...]) -> Design:
        mask, lenses = self.mask(), self.metalenses()
        return Design(
            self.recipe,
            self.distances_um().cpu().numpy(),
            None if mask is None else _in_numpy(mask),
            None if lenses is None else (_in_numpy(lenses[0]), _in_numpy(lenses[1])),
            decoder_onnx,
            self.library.checksum,
            history,
        )


def _in_numpy(part: _Part) -> _Part:
    arrays: dict[str, Any] = {k: v.detach().cpu().numpy().copy() for k, v in vars(part).items() if torch.is_tensor(v)}
    return replace(part, **arrays)
