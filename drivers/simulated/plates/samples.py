"""What stands on the plate bench. Each sample is a Mueller matrix at each pixel, as (H, W, 3, 4, 4)."""

from collections.abc import Callable

import cv2
import numpy as np

from polarlab.drivers.simulated.experiments import stress_truth
from polarlab.drivers.simulated.optics import WAVELENGTHS_NM
from polarlab.drivers.simulated.plates.jones import ellipse, optical_rotator, polarizer, retarder
from polarlab.drivers.simulated.scene import Scene
from polarlab.drivers.simulated.table import table_scene
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.region import Region

DISPERSION = WAVELENGTHS_NM[1] / np.array(WAVELENGTHS_NM)
"""A zero-order plate's retardance in R, G and B, over that in green."""

PARTS = {
    "air": np.eye(4),
    "polarizer": 0.9 * polarizer(30.0),
    "partial polarizer": 0.9 * polarizer(120.0, leak=0.25),
    "quarter-wave plate": 0.95 * retarder(90 * DISPERSION, 20.0),
    "thick plate": 0.95 * retarder(140 * DISPERSION, 110.0),
    "depolarizer": 0.8 * np.diag([1, 0.6, 0.6, 0.3]),
    "rotator": 0.9 * optical_rotator(-25 * DISPERSION**2),
    "stack": np.diag([1, 0.8, 0.7, 0.6]) @ retarder(60 * DISPERSION, 65.0) @ polarizer(10.0, leak=0.5),
}
"""The patches of `parts`, in reading order."""

ELLIPSES = {
    "right circular": ellipse(0.0, 45.0),
    "left circular": ellipse(0.0, -45.0),
    "linear": ellipse(30.0, 0.0),
    "unpolarized": ellipse(0.0, 0.0, 0.0),
    "right elliptical": ellipse(60.0, 20.0),
    "left elliptical": ellipse(150.0, -30.0),
    "partly right": ellipse(100.0, 15.0, 0.5),
    "faintly left": ellipse(10.0, -25.0, 0.1),
}
"""The patches of `ellipses`, in reading order."""

_COLUMNS, _ROWS = 4, 2
_LENS_BLUR_PX = 0.9


def patch_region(index: int, width: int, height: int) -> Region:
    """The middle of a patch of `parts` or `ellipses`."""
    row, column = divmod(index, _COLUMNS)
    across, down = width / _COLUMNS, height / _ROWS
    return Region(round((column + 0.25) * across), round((row + 0.25) * down), round(across / 2), round(down / 2))


def glowing(stokes: Array) -> Floats:
    """A sample that sends out these (..., 4) Stokes values for each unit of S0 that falls on it."""
    mueller = np.zeros((*stokes.shape, 4), np.float32)
    mueller[..., 0] = stokes
    return mueller


def of_scene(scene: Scene) -> Floats:
    """A scene of linear light, as it is at time 0."""
    return glowing(np.pad(scene.stokes().swapaxes(2, 3), [(0, 0)] * 3 + [(0, 1)]))


def air(width: int, height: int, number: int = 0) -> Floats:
    return np.broadcast_to(np.eye(4, dtype=np.float32), (height, width, 3, 4, 4))


def parts(width: int, height: int, number: int = 0) -> Floats:
    """Optical parts in an opaque holder."""
    return _patches(list(PARTS.values()), width, height)


def ellipses(width: int, height: int, number: int = 0) -> Floats:
    """Windows that each glow with one state of polarization."""
    return _patches([glowing(0.9 * stokes) for stokes in ELLIPSES.values()], width, height)


def stress(width: int, height: int, number: int = 0) -> Floats:
    """A squeezed disc beside an eighth-wave plate."""
    retardance_nm, axis_deg = stress_truth(width, height)
    return _imaged(_birefringent(retardance_nm * 360 / WAVELENGTHS_NM[1], axis_deg))


def tissue(width: int, height: int, number: int = 0) -> Floats:
    """A stained section: wandering birefringent fibres, which polarize a little and scatter in places."""
    rng = np.random.default_rng([number, 11])
    size_px = min(width, height)
    axis_deg = 180 * _field(rng, width, height, size_px / 2)
    fibres = _field(rng, width, height, size_px / 16)
    kept = 1 - 0.6 * _field(rng, width, height, size_px / 3)
    mueller = _birefringent(130 * fibres, axis_deg) @ polarizer(axis_deg, 1 - 0.4 * fibres)[:, :, None].astype("f4")
    mueller[..., 1:, :] *= kept[..., None, None, None]
    stain = _field(rng, width, height, size_px / 8)[..., None] * rng.uniform(0.3, 1.2, 3)
    mueller *= np.exp(-stain)[..., None, None]
    return _imaged(mueller)


def still_life(width: int, height: int, number: int = 0) -> Floats:
    """A table of objects under a polarized lamp, behind crumpled film that turns linear light elliptical."""
    rng = np.random.default_rng([number, 12])
    retardance_deg, axis_deg = (160 * _field(rng, width, height, min(width, height) / 3) for _ in range(2))
    table = of_scene(table_scene(number, width, height, polarized=True))
    return _birefringent(retardance_deg, axis_deg) @ table


SAMPLES: dict[str, Callable[[int, int, int], Floats]] = {
    "air": air,
    "parts": parts,
    "ellipses": ellipses,
    "stress": stress,
    "tissue": tissue,
    "still-life": still_life,
}
"""From a width, a height and a number, which varies the last two."""


def _patches(matrices: list[Array], width: int, height: int) -> Floats:
    mueller = np.zeros((height, width, 3, 4, 4), np.float32)
    across, down = width / _COLUMNS, height / _ROWS
    for index, matrix in enumerate(matrices):
        row, column = divmod(index, _COLUMNS)
        rows = slice(round((row + 0.04) * down), round((row + 0.96) * down))
        mueller[rows, round((column + 0.04) * across) : round((column + 0.96) * across)] = matrix
    return _imaged(mueller)


def _birefringent(green_deg: Array, axis_deg: Array) -> Floats:
    return np.stack([retarder(green_deg * share, axis_deg).astype(np.float32) for share in DISPERSION], 2)


def _field(rng: np.random.Generator, width: int, height: int, scale_px: float) -> Floats:
    """Smooth (H, W) values from 0 to 1."""
    scale_px = max(scale_px, 6.0)
    knots = rng.random((int(height / scale_px) + 2, int(width / scale_px) + 2), np.float32)
    return np.asarray(np.clip(cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC), 0, 1), np.float32)


def _imaged(mueller: Floats) -> Floats:
    planes = mueller.reshape(*mueller.shape[:2], -1)
    return np.asarray(cv2.GaussianBlur(planes, (7, 7), _LENS_BLUR_PX), np.float32).reshape(mueller.shape)
