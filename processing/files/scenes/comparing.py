"""What the images of a set say of one another: whether a polarizer turned between them, and whether each is a mosaic.

One image cannot tell: a Bayer pattern can equal the cell of polarized light, and a mosaic of unpolarized light has no
pattern. But a turning polarizer changes the level of whole images, and the pattern of mosaics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from polarlab.processing.checks.malus import unexplained_basis
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import Layout

_BLOCKS_ACROSS = 12
_MIN_SIDE, _MAX_SIDE = 16, 32
# A pattern or a change counts if it is this share of the light, and this many times what texture and noise give.
_MIN_SHARE, _OVER_CHANCE = 0.01, 4.0
_MAX_GREEN_MISMATCH = _MAX_FLAW = 0.15
_MIN_CROSS = 0.02
_MAX_STEADY_CHANGE = 0.3
_MAX_MISFIT, _MAX_CLOSE_MISFIT = 0.5, 0.05


@dataclass(frozen=True)
class AngleEvidence:
    """All false where the images are too small to tell."""

    has_pattern: bool = False
    """They repeat every two or four pixels."""
    is_pattern_steady: bool = False
    """It keeps its contrast while the level changes, so it belongs to the scene or to colour filters."""
    greens: tuple[str, ...] = ()
    """If the pattern can be a Bayer pattern, the orders that put green where two samples of each cell agree."""
    is_bayer: bool = False
    is_turned: bool = False
    """Their levels differ, and not plainly against Malus's law."""
    obeys_malus: bool = False
    """They have angles to spare, and follow it closely."""

    @property
    def are_mosaics(self) -> bool:
        return self.has_pattern and not (self.is_bayer or self.is_pattern_steady)

    def is_bayer_under(self, layout: Layout | None) -> bool:
        """A colour mosaic's colours repeat every four pixels, so under a colour layout less evidence will do."""
        return self.is_bayer or bool(layout and layout.colours == 3 and self.greens and self.is_turned)


def is_grey(samples: Array) -> bool:
    # A colour scene nearly always shows itself in a few rows.
    return all(bool((part == part[..., :1]).all()) for part in (samples[::64], samples))


def compare_planes(planes: Sequence[Array], angles_deg: Sequence[float]) -> AngleEvidence:
    """Of (H, W, C) images of one shape, in their stored codes."""
    if min(planes[0].shape[:2]) < _MIN_SIDE:
        return AngleEvidence()
    blocks = np.stack([_blocks(plane) for plane in planes])
    side = blocks.shape[2]
    spectra = np.fft.rfft2(blocks.mean(-1) * _taper(side))
    brightness = np.abs(spectra[..., 0, 0].real).mean(0)
    if not (np.isfinite(spectra).all() and brightness.any()):
        return AngleEvidence()
    spectra /= (brightness + 0.1 * brightness.mean())[:, None, None]

    half, quarter, near = side // 2, side // 4, 2 if side < _MAX_SIDE else 3
    # Edges put as much beside a mosaic's frequencies as on them, so blocks that hold edges count for less.
    beside = spectra[..., [0, half - near, half - near], [half - near, 0, half - near]]
    roughness = np.sqrt(np.mean(np.abs(beside) ** 2, (0, 2)))
    weights = 1 / np.maximum(roughness, max(1.5 * np.median(roughness), _MIN_SHARE / _OVER_CHANCE))
    weights /= _rms(weights)
    spectra *= weights[:, None, None]
    levels, across, down, cross = (spectra[..., y, x].real for y in (0, half) for x in (0, half))
    chance = max(_rms(beside[..., index] * weights) for index in range(beside.shape[2]))
    floor = max(_MIN_SHARE, _OVER_CHANCE * chance)
    diagonal, antidiagonal = across + down, across - down
    weaker, stronger = sorted(map(_rms, (diagonal, antidiagonal)))
    # Crossed analysers add up alike along both diagonals, but for a sensor's flaws. Colours seldom do.
    has_cross = _rms(cross) > max(floor, _MIN_CROSS, _MAX_FLAW * stronger)
    has_colour_cells = any(
        _rms(spectra[..., y * quarter, x * quarter])
        > max(_MIN_SHARE, *(_OVER_CHANCE * _rms(spectra[..., y * k, x * k]) for k in (quarter - near, quarter + near)))
        for y, x in ((0, 1), (1, 0), (1, 1))
    )
    swing, spare = _rms(levels - levels.mean(0)), unexplained_basis(angles_deg)
    # Images that hardly differ would give no polarization at all, so less will do to doubt them.
    is_faint = stronger > max(0.6 * floor, 3 * swing)
    has_pattern = is_grey(blocks) and (max(stronger, _rms(cross)) > floor or is_faint or has_colour_cells)

    misfit = _rms(spare.T @ levels) if spare.size else 0.0
    is_turned = swing > max(_MIN_SHARE / 2, _OVER_CHANCE * _rms(spectra[..., half - near, half - near]))
    is_turned = is_turned and misfit < _MAX_MISFIT * swing
    patterns = np.stack([diagonal, antidiagonal, cross])
    contrast = (patterns * levels).sum(1, keepdims=True) / np.maximum((levels**2).sum(0), 1e-12)
    is_steady = is_turned and _rms(patterns - contrast * levels) < _MAX_STEADY_CHANGE * swing

    greens: tuple[str, ...] = ()
    if has_pattern and not has_colour_cells and weaker < max(floor, _MAX_GREEN_MISMATCH * (stronger + _rms(cross))):
        greens = ("RGGB", "BGGR") * (_rms(antidiagonal) < max(floor, 2 * weaker))
        greens += ("GRBG", "GBRG") * (_rms(diagonal) < max(floor, 2 * weaker))
    return AngleEvidence(
        has_pattern,
        has_pattern and is_steady and not has_colour_cells,
        greens,
        bool(greens) and (has_cross or is_steady),
        is_turned,
        is_turned and bool(spare.size) and misfit < _MAX_CLOSE_MISFIT * swing,
    )


@cache
def _taper(side: int) -> Array:
    window = np.hanning(side + 1)[:-1]
    return np.outer(window, window).astype(np.float32) / np.float32(window.sum() ** 2)


def _blocks(plane: Array) -> Array:
    """(blocks, side, side, C), spread evenly, each beginning on a whole period."""
    side = _MAX_SIDE if min(plane.shape[:2]) >= 2 * _MAX_SIDE else _MIN_SIDE
    rows, columns = (
        np.linspace(0, size - side, min(size // side, _BLOCKS_ACROSS), dtype=int) // 4 * 4 for size in plane.shape[:2]
    )
    return np.array([plane[y : y + side, x : x + side] for y in rows for x in columns], np.float32)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.vdot(values, values).real / values.size))
