"""Giving back the faint polarization that a learned method takes for noise or texture.

`wiener` is linear, so it keeps faint polarization as well as strong, but it also turns fine detail of brightness
into polarization. Where the brightness has no such detail, a method's polarization is therefore made to agree with
that of `wiener` on all but the finest scale. `plain.faint` defines the step, and `FaintKeeper` runs it.
"""

import math

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic, Solver
from polarlab.processing.demosaic.tuned.wiener import MARGIN, MIN_WIDTH, Wiener
from polarlab.processing.noise import MAX_DEVIATIONS, NoiseLevel

FLAT_CONTRAST = 0.005
"""Brightness counts as flat while the RMS of its detail is below this share of its level..."""

NOISE_SHARES = {1: 0.33, 3: 0.2}
"""...or its variance below the share of the samples' noise that a method may leave in it, by the number of colours."""

_F = np.float32
_STRIP_ROWS, _MIN_BAND_BLOCKS = 96, 12
_MIN_SIGMA_PX, _MAX_SIGMA_PX = 1.9, 4.6
_LOW_GAIN_DEVIATION = 0.005  # Of a sample at a quarter of white, on Sony's sensors at 0 dB.


def _gaussian(sigma_px: float) -> Floats:
    reach = int(2.8 * sigma_px)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_px) ** 2)
    return np.asarray(weights / weights.sum(), _F)


DETAIL_TAPS, NOISE_TAPS = _gaussian(1.5), _gaussian(2.8)


def agreement_taps(noise: NoiseLevel | None) -> Floats:
    """The blur on whose scale the two methods agree. It widens with the noise, or it would bring the noise back."""
    deviation = math.hypot(noise.shot / 2, noise.dark) if noise else 0.0
    return _gaussian(min(_MIN_SIGMA_PX * max(deviation / _LOW_GAIN_DEVIATION, 1) ** 0.7, _MAX_SIGMA_PX))


def margin_for(noise: NoiseLevel | None) -> int:
    """How many pixels the step takes off each side: whole blocks."""
    reach = max(len(agreement_taps(noise)) // 2, 2 * (len(DETAIL_TAPS) // 2), len(NOISE_TAPS) // 2)
    return reach + -reach % BLOCK


class FaintKeeper:
    """Any solver, followed by the step."""

    def __init__(self, solver: Solver, linear: Wiener) -> None:
        self._solver, self._linear = solver, linear
        self.tile_size = solver.tile_size

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        margin, taps, layout = margin_for(mosaic.noise), agreement_taps(mosaic.noise), mosaic.layout
        solved, covered = self._solver.solve(mosaic, tile.grown(margin))
        angle_at, colour_at = layout.angle_indices(BLOCK, BLOCK), layout.colour_indices(BLOCK, BLOCK)
        channels = np.empty((tile.height, tile.width, solved.shape[2]), _F)
        noise, noise_share = mosaic.noise or NoiseLevel(0), _F(NOISE_SHARES[layout.colours])
        shot, dark = (_F((MAX_DEVIATIONS * part) ** 2) for part in (noise.shot, noise.dark))
        grown = tile.grown(margin)
        surroundings = mosaic.samples(grown._replace(width=max(grown.width, MIN_WIDTH)).grown(MARGIN))

        def fill_strip(top: int, bottom: int) -> None:
            out, x, y = channels[top:bottom], grown.x - covered.x, grown.y + top - covered.y
            around = surroundings[top : bottom + 2 * (margin + MARGIN)]
            linear = self._linear.filter(around)
            samples = np.ascontiguousarray(around[MARGIN:-MARGIN, MARGIN : MARGIN + grown.width])
            lost, brightness, imbalance = _planes(solved, x, y, linear, samples, angle_at)
            reach = len(DETAIL_TAPS) // 2
            level = _blurred(brightness, DETAIL_TAPS, margin - reach, 1)
            inside = np.s_[margin - reach : reach - margin, margin - reach : reach - margin]
            with np.errstate(over="ignore"):
                detail = _blurred(np.square(brightness[inside] - level), DETAIL_TAPS, reach, 1)
            flatness = _flatness(level, detail, _blurred(imbalance, NOISE_TAPS, margin, 1), noise_share)
            lost = _blurred(lost, taps, margin, 2 * layout.colours)
            _add(solved, x + margin, y + margin, lost, flatness, samples, angle_at, colour_at, shot, dark, out)

        def fill_band(first: int, stop: int) -> None:
            # Strips keep the planes in the cache.
            for top in range(first * BLOCK, stop * BLOCK, _STRIP_ROWS):
                fill_strip(top, min(top + _STRIP_ROWS, stop * BLOCK))

        mosaic.bands.map(fill_band, 0, tile.height // BLOCK, _MIN_BAND_BLOCKS)
        return channels, tile


@kernel
def _planes(
    solved: Floats, left: int, top: int, linear: Floats, samples: Floats, angle_at: Array
) -> tuple[Floats, Floats, Floats]:
    """The lost polarization as (h, w·2·C), the brightness, and each cell's squared imbalance."""
    (height, width), count = samples.shape, solved.shape[2]
    half = count // 2
    lost = np.empty((height, width * half), _F)
    brightness, imbalance = np.empty((height, width), _F), np.empty((height, width), _F)
    signs = (0.5 - angle_at % 2).astype(_F)
    for y in range(height):
        own, other, out = solved[top + y, left:].reshape(-1), linear[y].reshape(-1), lost[y]
        for x in range(width):
            total = _F(0)
            for i in range(half):
                a, b = np.uintp(x * count + i), np.uintp(x * count + half + i)
                out[np.uintp(x * half + i)] = ((other[a] - own[a]) - (other[b] - own[b])) * _F(0.5)
                total += own[a] + own[b]
            brightness[y, x] = total / _F(count)
    for y in range(0, height, 2):
        for x in range(0, width, 2):
            total = signs[0, 0] * samples[y, x] + signs[0, 1] * samples[y, x + 1]
            total += signs[1, 0] * samples[y + 1, x] + signs[1, 1] * samples[y + 1, x + 1]
            imbalance[y, x] = imbalance[y, x + 1] = imbalance[y + 1, x] = imbalance[y + 1, x + 1] = total * total
    return lost, brightness, imbalance


@kernel
def _blurred(values: Floats, taps: Floats, margin: int, depth: int) -> Floats:
    """Inside a margin, for rows that hold `depth` values a pixel. Every sum has one order, wherever it lies."""
    first = margin - len(taps) // 2
    out = np.zeros((len(values) - 2 * margin, values.shape[1] - 2 * margin * depth), _F)
    line = np.empty(values.shape[1], _F)
    for y in range(len(out)):
        line[:] = 0
        for i in range(len(taps)):
            _add_scaled(line, values[first + y + i], taps[i])
        for i in range(len(taps)):
            _add_scaled(out[y], line[(first + i) * depth :], taps[i])
    return out


@kernel
def _add_scaled(sums: Floats, values: Floats, weight: _F) -> None:
    for x in range(sums.size):
        sums[x] += weight * values[x]


@kernel
def _flatness(level: Floats, detail: Floats, variance: Floats, noise_share: _F) -> Floats:
    reach, flatness = (len(level) - len(detail)) // 2, np.empty_like(detail)
    for y in range(len(detail)):
        levels = level[reach + y, reach:]
        for x in range(detail.shape[1]):
            ratio = detail[y, x] / ((_F(FLAT_CONTRAST) * levels[x]) ** 2 + noise_share * variance[y, x])
            flatness[y, x] = _F(1) / (_F(1) + (ratio * ratio) ** 2) if ratio < _F(1e4) else _F(0)
    return flatness


@kernel
def _add(
    solved: Floats,
    left: int,
    top: int,
    lost: Floats,
    flatness: Floats,
    samples: Floats,
    angle_at: Array,
    colour_at: Array,
    shot: _F,
    dark: _F,
    out: Floats,
) -> None:
    height, width, count = out.shape
    half, colours, margin = count // 2, count // 4, (len(samples) - height) // 2
    for y in range(height):
        own, changes, line = solved[top + y, left:].reshape(-1), lost[y], out[y].reshape(-1)
        for x in range(width):
            angle, measured = angle_at[y % BLOCK, x % BLOCK], colour_at[y % BLOCK, x % BLOCK]
            for colour in range(colours):
                at, to = np.uintp(x * half + colour), np.uintp(x * count + colour)
                step = np.uintp(colours)
                first, second = flatness[y, x] * changes[at], flatness[y, x] * changes[at + step]
                excess = _F(0)
                if colour == measured:
                    sample, estimate = samples[margin + y, margin + x], own[to + np.uintp(angle) * step]
                    leeway, miss = np.sqrt(shot * max(sample, estimate, _F(0)) + dark), sample - estimate
                    wanted = (second if angle % 2 else first) * _F(1 if angle < 2 else -1)
                    excess = wanted - min(max(wanted, min(miss - leeway, _F(0))), max(miss + leeway, _F(0)))
                of_first, of_second = (_F(0), excess) if angle % 2 else (excess, _F(0))
                for change in (first - of_first, second - of_second, -first - of_first, -second - of_second):
                    line[to] = own[to] + change
                    to += step
