"""The demosaicing networks' loss function."""

import numpy as np
import torch
from torch import Tensor

from polarlab.processing.demosaic.tuned.neural import BORDER
from polarlab.processing.learning.network.batches import Batch, SensorKind

_BIAS_WEIGHT = 25.0
_POLARIZATION_WEIGHT = 0.75
_SHRINKAGE_WEIGHT = 0.5
_TEACHER_SHARE = 0.5
_UNSCORED_BLOCKS = 3
"""Near a crop's edge, the network sees padding."""


class Loss:
    """Each crop's error in decibels, of the channels and of S1/S0 and S2/S0, which is how methods are judged.

    To that is added the share of faint polarization that is lost.
    """

    def __init__(self, sensor: SensorKind, device: torch.device) -> None:
        to_polarized = np.column_stack([np.cos(2 * sensor.angles_rad), np.sin(2 * sensor.angles_rad)])
        self._to_polarized, self._to_s0 = (
            torch.tensor(np.kron(each, np.eye(sensor.colours)), dtype=torch.float32, device=device)
            for each in (to_polarized, np.full((4, 2), 0.5))
        )

    def __call__(self, outputs: list[Tensor], batch: Batch) -> Tensor:
        """The sum over several networks. The first teaches the others, whose targets are then less noisy."""
        truth, faint = (_scored(each, _UNSCORED_BLOCKS).flatten(1, 3) for each in (batch.truth, batch.faint))
        per_s0 = ((truth @ self._to_s0).abs() + 0.02).reciprocal()
        errors = [_scored(each, _UNSCORED_BLOCKS - BORDER).reshape(truth.shape) - truth for each in outputs]
        taught = _TEACHER_SHARE * errors[0].detach()
        taught_relative = taught @ self._to_polarized * per_s0
        losses = []
        for index, error in enumerate(errors):
            shrinkage = (error[: len(faint)] * faint).sum((1, 2)).mean()
            # The floors keep crops that are nearly perfect already from taking all the attention.
            channels = _log_power(error, taught if index else None, 1.5e-5)
            polarization = _log_power(error @ self._to_polarized * per_s0, taught_relative if index else None, 4e-5)
            losses.append((channels + _POLARIZATION_WEIGHT * polarization).mean() + _SHRINKAGE_WEIGHT * shrinkage**2)
        return torch.stack(losses).sum()


def _scored(by_block: Tensor, trim: int) -> Tensor:
    return by_block[:, trim:-trim, trim:-trim]


def _log_power(errors: Tensor, target: Tensor | None, floor: float) -> Tensor:
    """The logarithm of each crop's power. With another target, that keeps its weight but pulls towards the target."""
    if target is None:
        return (_power(errors) + floor).log()
    return _power(errors - target) / (_power(errors.detach()) + floor)


def _power(errors: Tensor) -> Tensor:
    """Of (crops, pixels, values). What a whole crop shares counts far more, since averaging will not remove it."""
    return errors.square().mean((1, 2)) + _BIAS_WEIGHT * errors.mean(1).square().mean(1)
