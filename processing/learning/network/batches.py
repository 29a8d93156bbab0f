"""Lessons for a network: crops of ground truth, varied in every way that a camera could have seen them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from polarlab.processing.arrays import Array
from polarlab.processing.demosaic.neural import SLOTS, Pairing
from polarlab.processing.demosaic.tiles import BLOCK
from polarlab.processing.layout import IMX250MYR, IMX250MZR
from polarlab.processing.learning.fine_polarization import rippled
from polarlab.processing.learning.patterns import log_uniform
from polarlab.processing.learning.scenes import faint_noise
from polarlab.processing.noise import IMX250, NoiseLevel

CROP_PX = 104
CROPS_A_BATCH = 8

_NOISY_SHARE = 0.4
_RIPPLED_SHARE = 0.08
_GAINS_DB = (-10, 36)


@dataclass(frozen=True)
class Sensor:
    """What one network serves."""

    colours: int
    pairing: Pairing

    @property
    def seen(self) -> Array:
        """The output that each of a block's 16 samples measures."""
        return (IMX250MYR if self.colours == 3 else IMX250MZR).channel_indices(BLOCK, BLOCK).ravel()

    @property
    def angles_rad(self) -> Array:
        """The analyser that each of the four outputs stands for."""
        cell_deg = IMX250MZR.angles_deg if self.pairing == "diagonal" else (0, 90, 45, 135)
        return np.asarray(np.radians(np.array(cell_deg)[np.argsort(SLOTS)]))


@dataclass(frozen=True)
class Batch:
    blocks: Tensor
    """(N, 16, h, w) noisy samples."""
    variances: Tensor
    """(N, 2, 1, 1): the noise that the network is told of."""
    truth: Tensor
    """(N, h, w, 16, 4·C)"""


def draw_batch(rng: Generator, scenes: Sequence[Array], sensor: Sensor) -> Batch:
    side = CROP_PX // BLOCK
    crops = [_varied_crop(rng, scenes[int(rng.integers(len(scenes)))], sensor) for _ in range(CROPS_A_BATCH)]
    truth = torch.stack([crop.reshape(side, BLOCK, side, BLOCK, -1).transpose(1, 2) for crop in crops]).flatten(3, 4)
    noisy, variances = [], []
    for samples in truth[..., np.arange(BLOCK * BLOCK), sensor.seen].numpy():
        stated, actual = _draw_noise(rng)
        noisy.append(actual.added_to(samples, rng))
        variances.append([stated.shot**2, stated.dark**2])
    blocks = torch.from_numpy(np.stack(noisy)).permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
    return Batch(blocks, torch.tensor(variances, dtype=torch.float32)[..., None, None], truth)


def _draw_noise(rng: Generator) -> tuple[NoiseLevel, NoiseLevel]:
    """The noise that is stated, and the noise that there is. Frames that state none still have some."""
    if rng.random() >= _NOISY_SHARE:
        if rng.random() < 0.1:
            return NoiseLevel(0), IMX250.noise_at(rng.uniform(0, 20), 255)
        return NoiseLevel(0), faint_noise(rng)
    stated = IMX250.noise_at(rng.uniform(*_GAINS_DB), rng.choice([255, 4095]))
    if rng.random() < 0.15:
        stated = NoiseLevel(0, log_uniform(rng, 0.001, 0.04))
    misjudgement = float(np.exp(rng.normal(0, 0.08)))
    return stated, NoiseLevel(stated.shot * misjudgement, stated.dark * misjudgement)


def _varied_crop(rng: Generator, scene: Array, sensor: Sensor) -> Tensor:
    top, left = rng.integers(np.array(scene.shape[:2]) - CROP_PX + 1)
    crop = torch.from_numpy(scene)[top : top + CROP_PX, left : left + CROP_PX]
    if sensor.colours == 1:
        crop = crop[..., rng.integers(scene.shape[3])]
        # A colour sensor samples each channel too sparsely to see such ripples.
        if rng.random() < _RIPPLED_SHARE:
            crop = torch.from_numpy(rippled(rng, crop.float().numpy()))
    crop = crop.float().flatten(2)
    crop = crop @ torch.tensor(np.kron(_angle_mixture(rng, sensor), _colour_mixture(rng, sensor.colours)).T).float()
    if rng.random() < 0.4:
        # Flatter tones, as under softer light, with the polarization scaled to match.
        s0 = crop.reshape(CROP_PX, CROP_PX, 4, -1).mean(2).clamp(min=0) + 0.01
        crop = (crop + 0.01) * (s0 ** rng.uniform(-0.5, 0)).repeat(1, 1, 4)
    if rng.random() < 0.5:
        crop = crop.transpose(0, 1)
    return crop.flip([axis for axis in (0, 1) if rng.random() < 0.5])


def _angle_mixture(rng: Generator, sensor: Sensor) -> Array:
    """From the four stored angles to the sensor's, for polarization that is turned and perhaps mirrored."""
    stored_rad, turn_rad = np.arange(4) * np.pi / 4, rng.uniform(0, np.pi)
    wanted_rad = rng.choice([1, -1]) * sensor.angles_rad[:, None] + turn_rad
    return np.asarray(0.25 + 0.5 * np.cos(2 * (wanted_rad - stored_rad)))


def _colour_mixture(rng: Generator, colours: int) -> Array:
    """Another white balance, and filters whose bands overlap more."""
    overlap = rng.uniform(0, 0.7) if rng.random() < 0.5 else 0.0
    order = np.eye(colours)[:: rng.choice([1, -1])]
    return np.asarray(np.exp(rng.normal(0, 0.08, (colours, 1))) * ((1 - overlap) * order + overlap / colours))
