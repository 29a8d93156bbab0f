"""The instrument matrices of a grating as it was made, from six uniform frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.metaoptics.grating.part import Grating
from polarlab.processing.metaoptics.grating.sensor import images_of

CALIBRATION_STATES = {
    "H": (1, 1, 0, 0),
    "V": (1, -1, 0, 0),
    "D": (1, 0, 1, 0),
    "A": (1, 0, -1, 0),
    "R": (1, 0, 0, 1),
    "L": (1, 0, 0, -1),
}


@dataclass(frozen=True, eq=False)
class MetaCalibration:
    matrices: Array
    """(wavelengths, 4 images, S0 to S3)"""


class _Design(Protocol):
    @property
    def grating(self) -> Grating | None: ...


def calibrate_grating(design: _Design, frames: Mapping[str, Array]) -> MetaCalibration:
    """From images of the six `CALIBRATION_STATES` on the design's own sensor. Their mean light has an S0 of 1.

    Nothing is checked. Frames from a real sensor go to `calibrate_bench`.
    """
    assert design.grating is not None
    geometry = design.grating.geometry
    means = image_means(np.array([images_of(geometry, frames[name]) for name in CALIBRATION_STATES]))
    return MetaCalibration(fit_matrices(means, states_behind_plate([90] * len(geometry.wavelengths_um)))[0])


def states_behind_plate(retardances_deg: Sequence[float]) -> Array:
    """(6 frames, wavelengths, 4), where R and L come from a polarizer at 0° and a plate that is turned to ±45°."""
    states = np.repeat(np.array(list(CALIBRATION_STATES.values()), float)[:, None], len(retardances_deg), 1)
    states[4:, :, 1] = np.cos(np.radians(retardances_deg))
    states[4:, :, 3] *= np.sin(np.radians(retardances_deg))
    return states


def efficiencies(matrices: Array) -> Array:
    """For each colour, its analysers' mean diattenuation. Calibrating in partly polarized light lowers it as much."""
    return np.asarray((np.linalg.norm(matrices[..., 1:], axis=-1) / matrices[..., 0]).mean(-1))


def image_means(images: Array) -> Array:
    """Over the middle of each, which no edge and no neighbour reaches."""
    middle = slice(images.shape[-1] // 4, -images.shape[-1] // 4)
    return np.asarray(images[..., middle, middle].mean((-2, -1), dtype=float))


def fit_matrices(means: Array, states: Array) -> tuple[Array, Array]:
    """The matrices, and the (6 frames, wavelengths) brightness of the lamps, from means that are shaped like `states`.

    Six states obey two linear relations, such as H + V = D + A. So do their means at equal brightness, in each of four
    images, which fixes the ratios of the lamps.
    """
    matrices, lamps = [], []
    for seen, given in zip(means.swapaxes(0, 1), states.swapaxes(0, 1), strict=True):
        relations = np.linalg.svd(given.T)[2][4:]
        shares = seen / seen.sum(1, keepdims=True)
        weights = np.abs(np.linalg.svd((relations[:, None] * shares.T).reshape(8, 6))[2][-1]).clip(min=0.02)
        brightness = seen.sum(1) / weights
        lamps.append(brightness / brightness.mean())
        matrices.append(np.linalg.lstsq(given, seen / lamps[-1][:, None])[0].T)
    return np.array(matrices), np.transpose(lamps)
