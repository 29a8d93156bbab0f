"""Random ground-truth scenes, from which the shipped models are learned.

A scene is a pile of painted, metal and glass things, seen through an imperfect lens. Some are lit by polarized
lamps. Others stand before a screen, where stressed plastic changes colour and polarization together.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.stokes import intensity_behind_polarizer
from polarlab.processing.learning.dense_texture import add_dense_texture
from polarlab.processing.learning.fine_polarization import add_fringes, add_glitter, add_moulding
from polarlab.processing.learning.materials import Setting, glass, glints, metal, paint, random_slopes, screen
from polarlab.processing.learning.patterns import log_uniform, random_outline
from polarlab.processing.noise import NoiseLevel

_OVERSAMPLING = 2
_BACKLIT_SHARE = 0.22
_POLARIZED_LAMPS_SHARE = 0.15
# Room around a thing for its rim, blur and shadow, in oversampled pixels.
_SURROUND = 10


def generate_scenes(count: int, seed: int, size: int = 128) -> Iterator[Floats]:
    """Scenes as (size, size, 4, 3) channels. Each depends only on the seed and its place in the sequence."""
    for index in range(count):
        yield generate_scene(np.random.default_rng([seed, index]), size)


def generate_scene(rng: Generator, size: int = 128) -> Floats:
    """A scene with the faint noise that even averaged ground truth has."""
    shot = log_uniform(rng, 0.0005, 0.008)
    noise = NoiseLevel(shot, shot * log_uniform(rng, 0.05, 0.7))
    return np.clip(noise.added_to(noiseless_scene(rng, size), rng), 0, 1)


def noiseless_scene(
    rng: Generator, size: int, *, fine_polarization: bool = False, dense_texture: bool = False
) -> Floats:
    """`fine_polarization` and `dense_texture` add what only a network can learn to tell apart."""
    side = size * _OVERSAMPLING
    backlit = rng.random() < _BACKLIT_SHARE * (1.6 if fine_polarization else 1)
    polarized_lamps = rng.random() < _POLARIZED_LAMPS_SHARE
    setting = Setting.draw(rng, side, rng.uniform(0.2, 0.95) if polarized_lamps else log_uniform(rng, 0.005, 0.1))
    everywhere = np.ones((side, side), np.float32)
    light = screen(setting, everywhere.shape) if backlit else paint(setting, random_slopes(setting, everywhere))
    shares = [0.12, 0.03, 0.85] if backlit else rng.dirichlet([2.5, 0.4, 0.5])
    if fine_polarization and backlit:
        for _ in range(rng.integers(1, 4)):
            add_fringes(setting, light)
    for _ in range(int(log_uniform(rng, 1, 8) if fine_polarization else log_uniform(rng, 3, 24))):
        _add_thing(setting, light, rng.choice(["paint", "metal", "glass"], p=shares))
    if dense_texture and not backlit:
        for _ in range(rng.integers(1, 3)):
            add_dense_texture(setting, light)
    if fine_polarization and not backlit:
        for _ in range(rng.integers(1, 4)):
            (add_glitter if rng.random() < 0.17 else add_moulding)(setting, light)
    if rng.random() < 0.35:
        light += glints(setting, side)
    if not backlit:
        light *= np.exp(rng.uniform(0, 0.4) * setting.piece(setting.swells, everywhere.shape))
    return _photograph(rng, light, size)


def _add_thing(setting: Setting, light: Floats, material: str) -> None:
    rng = setting.rng
    cover = random_outline(rng, light.shape[-1])
    x, y, width, height = cv2.boundingRect((cover > 0).astype(np.uint8))
    box = np.s_[max(y - _SURROUND, 0) : y + height + _SURROUND, max(x - _SURROUND, 0) : x + width + _SURROUND]
    cover, behind = np.ascontiguousarray(cover[box]), light[:, :, *box]
    slopes = random_slopes(setting, cover)
    if material == "glass":
        thing = glass(setting, slopes, behind)
    else:
        thing = (paint if material == "paint" else metal)(setting, slopes)
        if rng.random() < 0.5:
            softness_px = 2 * int(rng.integers(1, _SURROUND // 2)) + 1
            behind *= 1 - rng.uniform(0.2, 1) * cv2.blur(cv2.blur(cover, (softness_px,) * 2), (softness_px,) * 2)
    thing -= behind
    thing *= cover
    if rng.random() < 0.15:
        defocus_px = rng.uniform(1, 0.35 * _SURROUND)
        for plane in thing.reshape(-1, *cover.shape):
            plane[:] = cv2.GaussianBlur(plane, (0, 0), defocus_px)
    behind += thing


def _photograph(rng: Generator, light: Floats, size: int) -> Floats:
    """Apply a lens whose focus and position differ a little between colours, then the filters and the sensor."""
    blur_px = log_uniform(rng, 0.3, 1.3) * np.exp(rng.normal(0, log_uniform(rng, 0.02, 0.2), 3))
    shifts_px = rng.normal(0, log_uniform(rng, 0.02, 0.25), (3, 2, 1))
    # A halo around the core of the blur; a negative one stands for sharpening or shrinking.
    halo = rng.uniform(-0.15, 0.3)
    taps_px = np.arange(-12, 13) / _OVERSAMPLING
    seen = np.empty((size, size, 3, 3), np.float32)
    for colour in range(3):
        widths_px = blur_px[colour] * np.array([1, 2.2])[:, None, None]
        core, wide = np.exp(-0.5 * ((taps_px - shifts_px[colour]) / widths_px) ** 2)
        across, down = (1 - halo) * core / core.sum(1, keepdims=True) + halo * wide / wide.sum(1, keepdims=True)
        for component in range(3):
            blurred = cv2.sepFilter2D(light[component, colour], -1, across, down)
            seen[:, :, component, colour] = blurred[::_OVERSAMPLING, ::_OVERSAMPLING]
    # Raw colours are not balanced: most sensors see green best.
    seen *= np.exp(rng.normal(0, 0.13, 3) - rng.uniform(0, 1) ** 3 * np.array([0.7, 0, 0.7])).astype(np.float32)
    seen += log_uniform(rng, 0.003, 0.25) * seen[::4, ::4].mean((0, 1)) * np.array([[1], [0.5], [0.5]], np.float32)
    angles_deg = np.array(ANGLES_DEG)[:, None]
    channels = intensity_behind_polarizer(seen[:, :, :1], seen[:, :, 1:2], seen[:, :, 2:], angles_deg)
    channels *= rng.uniform(0.3, 1.05) / np.percentile(channels[::4, ::4], rng.choice([97, 99.5, 99.9]))
    return np.asarray(np.clip(channels, 0, 1), np.float32)
