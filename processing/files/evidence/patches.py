"""The pattern that repeats every four pixels, measured in small patches of an image.

A sensor's pattern lies at multiples of a quarter cycle a pixel, while edges, texture and noise spread over the
frequencies around those. What lies around them therefore says how much of a patch's pattern is chance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from polarlab.processing.core.arrays import Array

SIDE = 32
"""Of a patch, in pixels."""

MAX_BARE_SHARE = 0.25
"""A pattern that more of the lit patches lack is not the sensor's."""

_MAX_PATCHES_ACROSS = 24
_WINDOW = np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE) ** 2 / (SIDE / 2)
# Around each of the pattern's frequencies. The window smears each over its two neighbours, which are left out.
_AROUND = np.array([0, -4, -3, -2, 2, 3, 4])
_BINS = np.add.outer(np.arange(4) * SIDE // 4, _AROUND).ravel()
_TRANSFORM = (_WINDOW * np.exp(-2j * np.pi * np.outer(_BINS, np.arange(SIDE)) / SIDE)).astype(np.complex64)
_FLOAT_STEP = 1e-3
_TELLING_CONTRAST = 0.3
_MAX_CUT_SHARE = 0.02
_MIN_EXCESS_PATCHES = 16
_MIN_EXCESS, _MAX_EXCESS = 0.003, 0.03


@dataclass(frozen=True, eq=False)
class PatternPatches:
    means: Array
    """(N, 4, 4): the mean at each place in the period, counted from the image's first pixel."""
    chance: Array
    """(N,): the standard deviation that noise and detail alone would give such means."""
    is_cut: Array
    """(N,): whether samples pile up at the image's lowest or highest value, as clipped ones do."""
    step: float
    """Between neighbouring codes. Rounding and fixed-pattern noise make patterns of about this size."""

    def __len__(self) -> int:
        return len(self.means)

    @property
    def levels(self) -> Array:
        levels: Array = self.means.mean(axis=(1, 2))
        return levels

    @property
    def cells(self) -> Array:
        """(N, 4): the means at the four places of a 2×2 cell, row by row."""
        cells: Array = self.means.reshape(-1, 2, 2, 2, 2).mean(axis=(1, 3)).reshape(-1, 4)
        return cells

    def is_plain(self, size: Array, contrast: float, times_chance: float = 2.0) -> Array:
        """Where a pattern of this RMS `size` is at least that share of the level, and beyond chance and rounding."""
        least = np.maximum(contrast * np.abs(self.levels), times_chance * self.chance)
        is_plain: Array = size > np.maximum(least, self.step)
        return is_plain

    def share_without(self, has_pattern: Array) -> float:
        """Of the patches that are lit and calm enough to show a pattern, those that do not."""
        would_show = ~self.is_cut & self.is_plain(_TELLING_CONTRAST * (self.levels - self.means.min()), 0, 3)
        return int((would_show & ~has_pattern).sum()) / max(int((would_show | has_pattern).sum()), 1)

    def has_sensors_excess(self) -> bool:
        """Whether one diagonal of the cells is a little brighter throughout, as a real sensor's is in any light."""
        cells = self.cells[~self.is_cut & (self.levels > self.step)]
        if len(cells) < _MIN_EXCESS_PATCHES:
            return False
        # Gamma unbalances polarized light too, so the least polarized patches decide.
        calm = cells[np.argsort(cells.std(1) / cells.mean(1))[: len(cells) // 4]]
        low, middle, high = np.percentile(calm @ [1, -1, -1, 1] / calm.sum(1), [25, 50, 75])
        return bool(max(_MIN_EXCESS, high - low) < abs(middle) < _MAX_EXCESS)


def patches_of(pixels: Array) -> PatternPatches:
    """At most 576 patches, spread evenly over an (H, W) image. There are none if it is smaller than one."""
    if min(pixels.shape) < SIDE or pixels.dtype.kind not in "uif":
        return _NO_PATCHES
    samples = sliding_window_view(pixels, (SIDE, SIDE))[np.ix_(*map(_starts, pixels.shape))].reshape(-1, SIDE, SIDE)
    lowest, highest = float(samples.min()), float(samples.max())
    if not -1e15 < lowest <= highest < 1e15:
        return _NO_PATCHES
    spectrum = (_TRANSFORM @ samples.astype(np.float32) @ _TRANSFORM.T).reshape(-1, 4, len(_AROUND), 4, len(_AROUND))
    means = np.fft.ifft2(spectrum[:, :, 0, :, 0].astype(complex), norm="forward").real
    power = np.square(np.abs(spectrum), dtype=float)
    # A level or upright edge puts all its power on one line.
    around = np.maximum.reduce(
        [power[:, :, 1:, :, 1:].mean(axis=(2, 4)), power[:, :, 0, :, 1:].mean(3), power[:, :, 1:, :, 0].mean(2)]
    )
    chance = np.sqrt(around.reshape(-1, 16)[:, 1:].sum(1))
    is_cut = np.maximum(*((samples == end).mean(axis=(1, 2)) for end in (lowest, highest))) > _MAX_CUT_SHARE
    if pixels.dtype.kind == "f":
        return PatternPatches(means, chance, is_cut, _FLOAT_STEP if highest <= 2 else 1.0)
    used = int(np.bitwise_or.reduce(samples, axis=None))
    return PatternPatches(means, chance, is_cut, float(min(max(used & -used, 1), 256)))


def rms(values: Array) -> Array:
    """Over all axes but the first."""
    size: Array = np.sqrt(np.square(values).mean(axis=tuple(range(1, values.ndim))))
    return size


def _starts(length: int) -> Array:
    count = min(length // (SIDE // 2) - 1, _MAX_PATCHES_ACROSS)
    starts: Array = np.linspace(0, length - SIDE, count).astype(int) // 4 * 4
    return starts


_NO_PATCHES = PatternPatches(np.zeros((0, 4, 4)), np.zeros(0), np.zeros(0, bool), 1.0)
