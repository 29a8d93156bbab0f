"""The low-rank coder of Wen, Zheng and Lu's equations 9 and 10.

For a group of patches Y, one a column, it finds codes X and an error E ≥ 0 that minimize

    ‖X‖* + λ‖E‖₁ + ‖G‖² / 2τ        where  Y = D·X + E + N + G

by the inexact augmented Lagrange multiplier method (ALM; Lin, Chen and Ma, 2010). The nuclear norm stands in for
the rank, and ‖E‖₁ for the count of errors. N is free, but holds only what no atom can express: atoms have no mean,
so without it E could be nothing but 0. Both norms grow in step with Y, so λ suits every exposure.
G is the sensor's noise, and τ follows its level. For exact samples both are 0, as in the paper.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.demosaic.tiles import BLOCK
from polarlab.processing.demosaic.tuned.dictionary import Dictionary, empty_levels, gather, patch_window
from polarlab.processing.noise import NoiseLevel

GROUP_SIDE = 4
"""A group is a square of so many patches a side: one patch to each vector lane."""

_ROWS_AT_ONCE = 4
# A direction in which the atoms are this much weaker than in their strongest is only rounding.
_MIN_STRENGTH = 1e-4


@dataclass(frozen=True)
class LowRankSettings:
    """Weights apply to atoms scaled so that their singular values have a geometric mean of 1."""

    error_weight: float = 0.6
    """λ, times the square root of the number of values in a patch."""
    noise_weight: float = 1.0
    """τ, over the largest singular value that noise alone gives a group."""
    steps: int = 12
    first_penalty: float = 4.0
    """ALM's μ, for a group of length 1."""
    penalty_growth: float = 1.4


class LowRankSolver:
    """Splits groups of 16 signals over one set of (count, size) atoms. The size is a multiple of 4."""

    def __init__(self, atoms: Array, settings: LowRankSettings) -> None:
        # The best X lies in the atoms' row space, so the work is done in their singular vectors.
        _, strengths, axes = np.linalg.svd(atoms.astype(np.float64), full_matrices=False)
        rank = int((strengths > _MIN_STRENGTH * strengths[0]).sum())
        padding = -rank % _ROWS_AT_ONCE
        strengths = strengths[:rank] / np.exp(np.log(strengths[:rank]).mean())
        self._strengths = np.pad(strengths, (0, padding)).astype(np.float32)
        self._to_axes = np.pad(axes[:rank], ((0, padding), (0, 0))).astype(np.float32, order="C")
        self._from_axes = np.ascontiguousarray(self._to_axes.T)
        self._error_weight = settings.error_weight / np.sqrt(atoms.shape[1])
        self._slack_by_noise = settings.noise_weight * (np.sqrt(rank) + np.sqrt(simd.WIDTH))
        self._penalties = settings.first_penalty * settings.penalty_growth ** np.arange(settings.steps, dtype=float)

    def split(self, signals: Floats, noise: float = 0.0) -> tuple[Floats, Floats]:
        """D·X and E for (size, 16) signals, whose values have a standard deviation of `noise`."""
        length = np.float32(np.sqrt(np.square(signals, dtype=np.float64).sum()))
        if length == 0:
            return np.zeros_like(signals), np.zeros_like(signals)
        unit = np.ascontiguousarray(signals / length, np.float32)
        slack = float(self._slack_by_noise * noise / length)
        fit, error = _alm(
            unit, self._to_axes, self._from_axes, self._strengths, self._error_weight, slack, self._penalties
        )
        return fit * length, error * length


class LowRankCoder:
    """Replaces an image by the weighted mean of its overlapping patches, coded in groups. Patches keep their means.

    Unlike OMP, it makes a patch depend on its whole group. For results that do not depend on the tile, the caller
    counts `offset` from one fixed point of the frame, and provides `reach` pixels around every wanted block.
    """

    def __init__(self, dictionary: Dictionary, stride: int, *, balanced: bool = False) -> None:
        self.side, self._stride, self._balanced = dictionary.side, stride, balanced
        self._span = (GROUP_SIDE - 1) * stride + self.side
        atoms = dictionary.patches.reshape(len(dictionary.patches), -1)
        self._solver = LowRankSolver(atoms, LowRankSettings())
        self._window = patch_window(self.side, stride, 1).reshape(self.side, self.side)

    def reach(self, _offset: int = 0) -> int:
        return -(-(self._span - 1) // BLOCK) * BLOCK

    def add_approximation(
        self, image: Floats, wanted_blocks: Array, offset: tuple[int, int], out: Floats, noise: NoiseLevel | None = None
    ) -> None:
        """Add to `out` every group, on a grid that passes through `offset`, that touches a wanted block."""
        period, span = GROUP_SIDE * self._stride, self._span
        tops, lefts = (
            range(at % period, size - span + 1, period) for at, size in zip(offset, image.shape[:2], strict=True)
        )
        for top, left in product(tops, lefts):
            if wanted_blocks[
                top // BLOCK : -(-(top + span) // BLOCK), left // BLOCK : -(-(left + span) // BLOCK)
            ].any():
                signals, levels, brightness = _gather(image, top, left, self.side, self._stride, self._balanced)
                # Each sample stands in for all channels of its pixel, and so does its noise.
                variance = image.shape[2] * (noise.shot**2 * brightness + noise.dark**2) if noise else 0
                fit, _ = self._solver.split(signals, variance**0.5)
                _scatter(fit, levels, self._window, top, left, self._stride, out)


@kernel
def _gather(image: Floats, top: int, left: int, side: int, stride: int, balanced: bool) -> tuple[Floats, Floats, float]:
    """A group's signals as (size, 16), their means and gains, and its brightness."""
    line = side * image.shape[2]
    signals, levels = np.empty((simd.WIDTH, side * line), np.float32), empty_levels(simd.WIDTH, line)
    brightness = 0.0
    for patch in range(simd.WIDTH):
        y, x = top + patch // GROUP_SIDE * stride, left + patch % GROUP_SIDE * stride
        brightness += float(gather(image, y * image.shape[1] + x, side, balanced, signals, levels, patch))
    return np.ascontiguousarray(signals.T), levels, brightness / simd.WIDTH


@kernel
def _scatter(fit: Floats, levels: Floats, window: Floats, top: int, left: int, stride: int, out: Floats) -> None:
    side, channels = len(window), out.shape[2]
    for patch in range(simd.WIDTH):
        y, x = top + patch // GROUP_SIDE * stride, left + patch % GROUP_SIDE * stride
        means, gains = levels[patch, 0], levels[patch, 1]
        for dy in range(side):
            for dx in range(side):
                for channel in range(channels):
                    value = fit[(dy * side + dx) * channels + channel, patch] * gains[channel] + means[channel]
                    out[y + dy, x + dx, channel] += window[dy, dx] * value


@kernel
def _alm(
    signals: Floats,
    to_axes: Floats,
    from_axes: Floats,
    strengths: Floats,
    error_weight: float,
    slack: float,
    penalties: Array,
) -> tuple[Floats, Floats]:
    """One step for each penalty μ. Multipliers are kept divided by μ. J is the copy of X that bears the norm."""
    size, rank = from_axes.shape
    error, fit_multipliers = np.zeros_like(signals), np.zeros_like(signals)
    codes = np.zeros((rank, simd.WIDTH), np.float32)
    low_rank, code_multipliers, pushed = np.zeros_like(codes), np.zeros_like(codes), np.zeros_like(codes)
    target = signals.copy()
    for step, penalty in enumerate(penalties):
        carried = np.float32(penalty / penalties[min(step + 1, len(penalties) - 1)])
        # X, N and G: least squares, which is diagonal along the axes.
        stiffness = np.float32(1 / (1 + penalty * slack))
        unexplained = _product(to_axes, target)
        for axis in range(rank):
            strength = strengths[axis]
            share = np.float32(1) / (np.float32(1) + stiffness * strength * strength)
            for patch in range(simd.WIDTH):
                along, multiplier = unexplained[axis, patch], code_multipliers[axis, patch]
                code = share * (stiffness * strength * along + low_rank[axis, patch] - multiplier)
                unexplained[axis, patch] = stiffness * (along - strength * code)
                codes[axis, patch], pushed[axis, patch] = code, code + multiplier
        # J, and the multipliers of X = J.
        low_rank = shrink_singular_values(pushed, 1 / penalty)
        for axis in range(rank):
            for patch in range(simd.WIDTH):
                code_multipliers[axis, patch] = carried * (pushed[axis, patch] - low_rank[axis, patch])
        # E, and the multipliers of the fit.
        residual, threshold = _product(from_axes, unexplained), np.float32(error_weight / penalty)
        for row in range(size):
            for patch in range(simd.WIDTH):
                excess = error[row, patch] + residual[row, patch]
                error[row, patch] = max(excess - threshold, np.float32(0))
                fit_multipliers[row, patch] = carried * min(excess, threshold)
                target[row, patch] = signals[row, patch] - error[row, patch] + fit_multipliers[row, patch]
    return _product(from_axes, low_rank * strengths.reshape(-1, 1)), error


@kernel
def shrink_singular_values(matrix: Floats, amount: float) -> Floats:
    """Lower each singular value of a (4·n, 16) matrix by `amount`, but not below 0."""
    squares, vectors = np.linalg.eigh(_product(matrix.T, matrix).astype(np.float64))
    kept = 1 - amount / np.sqrt(np.maximum(squares, amount * amount))
    mixing = _product((vectors * kept).astype(np.float32), np.ascontiguousarray(vectors.T).astype(np.float32))
    return _product(matrix, mixing)


@kernel
def _product(left: Floats, right: Floats) -> Floats:
    """(4·n, k) times C-ordered (k, 16). Not through BLAS, whose rounding depends on its number of threads."""
    out = np.empty((len(left), simd.WIDTH), np.float32)
    for row in range(0, len(left), _ROWS_AT_ONCE):
        a = b = c = d = simd.repeated(np.float32(0))
        for k in range(len(right)):
            line = simd.load(right, k * simd.WIDTH)
            a = simd.multiply_add(simd.repeated(left[row, k]), line, a)
            b = simd.multiply_add(simd.repeated(left[row + 1, k]), line, b)
            c = simd.multiply_add(simd.repeated(left[row + 2, k]), line, c)
            d = simd.multiply_add(simd.repeated(left[row + 3, k]), line, d)
        simd.store(out, row * simd.WIDTH, a)
        simd.store(out, (row + 1) * simd.WIDTH, b)
        simd.store(out, (row + 2) * simd.WIDTH, c)
        simd.store(out, (row + 3) * simd.WIDTH, d)
    return out
