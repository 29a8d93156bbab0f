"""Random ground-truth scenes, from which the shipped models are learned.

A scene is a pile of overlapping shapes made of a few materials, seen through an imperfect lens. Some are lit by
polarized light, often through stressed plastic, where colour and polarization change together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.conventions import ANGLES_DEG
from polarlab.processing.stokes import intensity_behind_polarizer

_WAVELENGTHS_NM = np.array([610, 540, 465], np.float32)
_OVERSAMPLING = 2


def generate_scenes(count: int, seed: int, size: int = 128) -> Iterator[Floats]:
    """Scenes as (size, size, 4, 3) channels. Each depends only on the seed and its place in the sequence."""
    for index in range(count):
        yield generate_scene(np.random.default_rng([seed, index]), size)


def generate_scene(rng: Generator, size: int = 128) -> Floats:
    side = size * _OVERSAMPLING
    style = _Style.draw(rng)
    materials = [_material(rng, side, style) for _ in range(rng.integers(2, 6))]
    stokes = materials[0].copy()
    for _ in range(int(log_uniform(rng, 3, 40))):
        mask = random_shape(rng, side) > 0
        stokes[mask] = materials[rng.integers(len(materials))][mask] * np.float32(log_uniform(rng, 0.5, 1.3))
    stokes *= np.exp(rng.uniform(0, 0.5) * random_field(rng, side, rng.uniform(60, 200)))[..., None, None]
    if rng.random() < 0.5:
        stokes += _highlights(rng, side)
    return _photograph(rng, stokes, size)


@dataclass(frozen=True)
class _Style:
    """What the materials of one scene share."""

    light_colour: Array
    light_aop_rad: float
    polarized_share: float
    saturation: float
    texture_contrast: float

    @staticmethod
    def draw(rng: Generator) -> "_Style":
        return _Style(
            light_colour=np.exp(rng.normal(0, 0.15, 3)),
            light_aop_rad=rng.uniform(0, np.pi),
            polarized_share=rng.choice([0.0, 0.4, 1.0], p=[0.7, 0.15, 0.15]),
            saturation=log_uniform(rng, 0.08, 0.9),
            texture_contrast=log_uniform(rng, 0.01, 0.4),
        )


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_field(rng: Generator, side: int, scale_px: float, stretch: float = 1.0) -> Floats:
    """Smooth noise of about unit variance, whose features are `scale_px` wide and `stretch` times as long."""
    knots = rng.standard_normal((int(1.5 * side / scale_px) + 6,) * 2, np.float32)
    turn = rng.uniform(0, np.pi)
    to_knots = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn) / stretch, np.cos(turn) / stretch]]) / scale_px
    matrix = np.column_stack([to_knots, len(knots) / 2 - to_knots @ [side / 2, side / 2]])
    return np.asarray(cv2.warpAffine(knots, matrix, (side, side), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP))


def random_texture(rng: Generator, side: int) -> Floats:
    """Noise at all scales, sometimes with a grain like that of wood or brushed metal."""
    slope, stretch = rng.uniform(0, 0.7), rng.choice([1.0, 1.0, 4.0])
    scales_px = log_uniform(rng, 2, 5) * 2.5 ** np.arange(4)
    weights = scales_px**slope / np.linalg.norm(scales_px**slope)
    layers = [
        weight * random_field(rng, side, scale, stretch) for scale, weight in zip(scales_px, weights, strict=True)
    ]
    return np.asarray(np.sum(layers, axis=0), np.float32)


def random_colour(rng: Generator, saturation: float) -> Array:
    # Reflectance spectra are smooth, so red against blue varies more than green against both.
    tint = saturation * (rng.normal() * np.array([1, 0, -1]) + 0.45 * rng.normal() * np.array([-0.5, 1, -0.5]))
    return np.asarray(np.exp(tint - tint.max()) * log_uniform(rng, 0.06, 1), np.float32)


def _material(rng: Generator, side: int, style: _Style) -> Floats:
    """Stokes values as (side, side, 3 components, 3 colours)."""
    if rng.random() < style.polarized_share:
        s0, polarized = _stressed_plastic(rng, side, style)
    else:
        s0, polarized = _reflecting_surface(rng, side, style)
    return np.asarray(np.stack([s0, polarized.real, polarized.imag], axis=2) * style.light_colour, np.float32)


def _reflecting_surface(rng: Generator, side: int, style: _Style) -> tuple[Array, Array]:
    """S0 and S1 + i·S2 of a coloured body under a colourless, more strongly polarized sheen."""
    contrast = style.texture_contrast * log_uniform(rng, 0.3, 2)
    texture = random_texture(rng, side)[..., None]
    body = random_colour(rng, style.saturation) * np.exp(contrast * texture * rng.normal(1, 0.15, 3).astype(np.float32))
    if rng.random() < 0.35:
        body[_print(rng, side) > 0] = random_colour(rng, style.saturation)
    if rng.random() < 0.3:
        blend = 1 / (1 + np.exp(-log_uniform(rng, 1, 8) * random_field(rng, side, log_uniform(rng, 8, 80))))[..., None]
        body = body * blend + random_colour(rng, style.saturation) * (1 - blend)
    sheen = log_uniform(rng, 0.002, 0.08) * np.exp(
        0.5 * random_field(rng, side, 80) + contrast * random_texture(rng, side)
    )
    aop_rad = rng.uniform(0, np.pi) + rng.uniform(0, 0.7) * random_field(rng, side, log_uniform(rng, 30, 200))
    polarized = rng.uniform(0, 0.8) * sheen[..., None] + rng.choice([-1, 1]) * log_uniform(rng, 0.005, 0.12) * body
    return body + sheen[..., None], polarized * np.exp(2j * aop_rad)[..., None]


def _stressed_plastic(rng: Generator, side: int, style: _Style) -> tuple[Array, Array]:
    """S0 and S1 + i·S2 of polarized light after a retarder, which may be absent or of even thickness."""
    contrast = 0.3 * style.texture_contrast
    s0 = random_colour(rng, 0.5 * style.saturation) * np.exp(contrast * random_texture(rng, side))[..., None]
    scale_px, unevenness = log_uniform(rng, 50, 300), rng.choice([0.0, 0.1, 1.0])
    retardance_nm = (
        rng.choice([0, 1, 1]) * log_uniform(rng, 30, 900) * (1 + unevenness * random_field(rng, side, scale_px))
    )
    axis = np.exp(2j * (rng.uniform(0, np.pi) + 0.5 * unevenness * random_field(rng, side, scale_px)))[..., None]
    incident = np.exp(2j * style.light_aop_rad) / axis
    leaving = incident.real + 1j * incident.imag * np.cos(2 * np.pi * retardance_nm[..., None] / _WAVELENGTHS_NM)
    return s0, rng.uniform(0.4, 1) * s0 * leaving * axis


def _print(rng: Generator, side: int) -> Array:
    """A mask of lettering, stripes or specks."""
    kind = rng.integers(3)
    if kind == 0:
        mask = np.zeros((side, side), np.uint8)
        scale = log_uniform(rng, 0.6, 3)
        for row in range(0, side, int(36 * scale)):
            text = "".join(map(chr, rng.integers(48, 123, 24)))
            cv2.putText(mask, text, (0, row), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,), int(1.5 + scale * rng.random()))
        turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.choice([0, 90]) + rng.normal(0, 15), 1)
        return cv2.warpAffine(mask, turn, (side, side)) > 127
    if kind == 1:
        y, x = np.ogrid[:side, :side]
        turn_rad = rng.uniform(0, np.pi)
        across_px = x * np.cos(turn_rad) + y * np.sin(turn_rad) + rng.uniform(0, 10) * random_field(rng, side, 100)
        return np.asarray(across_px / log_uniform(rng, 8, 60) % 1 < rng.uniform(0.1, 0.5))
    return np.asarray(random_field(rng, side, log_uniform(rng, 4, 20), rng.choice([1, 5])) > rng.uniform(0.3, 1.5))


def random_shape(rng: Generator, side: int) -> Array:
    """A mask of an ellipse, a bar, a polygon or an arc."""
    mask = np.zeros((side, side), np.uint8)
    centre = rng.uniform(0, side, 2)
    length = log_uniform(rng, 0.08, 1.2) * side
    # Made things stand upright more often than not.
    turn_deg = rng.choice([0, 90]) + rng.normal(0, 4) if rng.random() < 0.4 else rng.uniform(0, 180)
    box = (tuple(centre), (length, max(length * log_uniform(rng, 0.03, 1), 2)), turn_deg)
    kind = rng.integers(4)
    if kind < 2:
        cv2.ellipse(mask, box, (1,), -1 if kind else int(log_uniform(rng, 2, 8)))
    else:
        corners = cv2.boxPoints(box) if kind == 2 else centre + length / 2 * rng.normal(size=(3, 2))
        cv2.fillPoly(mask, [corners.astype(np.int32)], (1,))
    return mask


def _highlights(rng: Generator, side: int) -> Floats:
    """Small, colourless, partly polarized glints."""
    glints = np.maximum(random_field(rng, side, log_uniform(rng, 4, 30), rng.choice([1, 6])) - rng.uniform(1.3, 2.2), 0)
    glints *= random_field(rng, side, 80) > 0.3
    polarized = rng.uniform(0, 0.6) * np.exp(1j * (rng.uniform(0, 2 * np.pi) + random_field(rng, side, 40)))
    stokes = np.stack([glints, glints * polarized.real, glints * polarized.imag], axis=2)
    return np.asarray(log_uniform(rng, 0.1, 2) * stokes[..., None], np.float32)


def _photograph(rng: Generator, stokes: Floats, size: int) -> Floats:
    """Apply a lens whose focus and position differ a little between colours, then the analysers and the sensor."""
    blur_px = log_uniform(rng, 0.35, 1.5) * np.exp(rng.normal(0, rng.uniform(0, 0.15), 3))
    shifts_px = rng.normal(0, log_uniform(rng, 0.02, 0.2), (3, 2))
    taps_px = np.arange(-12, 13) / _OVERSAMPLING
    seen = np.empty((size, size, 3, 3), np.float32)
    for colour in range(3):
        across, down = np.exp(-0.5 * ((taps_px - shifts_px[colour, :, None]) / blur_px[colour]) ** 2)
        blurred = cv2.sepFilter2D(
            np.ascontiguousarray(stokes[..., colour]), -1, across / across.sum(), down / down.sum()
        )
        seen[..., colour] = blurred[::_OVERSAMPLING, ::_OVERSAMPLING]
    angles_deg = np.array(ANGLES_DEG)[:, None]
    channels = intensity_behind_polarizer(seen[:, :, :1], seen[:, :, 1:2], seen[:, :, 2:], angles_deg)
    channels *= rng.uniform(0.4, 1.05) / np.percentile(channels[::2, ::2], 99.5)
    noise = log_uniform(rng, 0.001, 0.008) * np.sqrt(np.maximum(channels, 0) + 0.02)
    return np.asarray(np.clip(channels + noise * rng.standard_normal(channels.shape), 0, 1), np.float32)
