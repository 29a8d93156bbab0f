"""`neural`: a compact network that turns each 4×4 block of samples, and its surroundings, into all channels.

A network knows where a cell's orthogonal analysers lie, but not their angles: it has learned from scenes whose
polarization was turned and mirrored at random. So two networks serve all 24 orders of a cell.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MZR, Layout
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.bands import RowBands
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic
from polarlab.processing.gpu.networks import SessionCache
from polarlab.processing.noise import MAX_DEVIATIONS, NoiseLevel

Pairing = Literal["diagonal", "adjacent"]
PAIRINGS: tuple[Pairing, ...] = ("diagonal", "adjacent")
"""Where a cell's orthogonal analysers lie: across from each other as on Sony's sensors, or in one row."""

SLOTS = IMX250MZR.angle_indices(2, 2).ravel()
"""Where among a network's four outputs the analyser at each place of a cell comes."""

BORDER = 1
"""A network's output lacks this many blocks on each side."""

# In blocks. Levelling puts the mean noise of its samples back, so a noisy frame needs more of them.
LEVELLING_REACH, NOISY_LEVELLING_REACH = 3, 7

LEANING_DOLPS, MAX_LEANING = (0.2, 0.45), 0.25

# One thread a tile, like the other methods. A session keeps about 100 MB for each tile that it ever ran at once.
_SESSIONS = SessionCache(threads=1, idle_s=15.0)


@dataclass(frozen=True, eq=False)
class Network:
    """Takes `blocks` (1, 16, h, w) and `variances` (1, 2, 1, 1), shot then dark; gives `channels` (1, h, w, 64·C)."""

    onnx: bytes
    reach: int
    """How many blocks away a sample can still change a block's channels."""


def pairing_of(layout: Layout) -> Pairing:
    cell = layout.angle_indices(2, 2)
    return "diagonal" if (cell[0, 0] - cell[1, 1]) % 2 == 0 else "adjacent"


class Neural:
    tile_size = (832, 512)

    def __init__(self, layout: Layout, network: Network) -> None:
        cell = layout.angle_indices(2, 2)
        # A cell whose orthogonal analysers share a column is the transpose of one where they share a row.
        self._transposed = bool((cell[0, 0] - cell[1, 0]) % 2 == 0)
        slots = SLOTS[np.argsort((cell.T if self._transposed else cell).ravel())]
        self._sources = (slots[:, None] * layout.colours + np.arange(layout.colours)).ravel()
        self._seen = layout.channel_indices(BLOCK, BLOCK)
        self._reach = network.reach
        try:
            self._session = _SESSIONS.get(network.onnx)
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # The runtime's errors share no narrower base.
            raise _damaged() from error

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        noise = mosaic.noise or NoiseLevel(0)
        levelling_reach = NOISY_LEVELLING_REACH if mosaic.noise else LEVELLING_REACH
        margin = (self._reach + levelling_reach) * BLOCK
        samples = mosaic.samples(tile.grown(margin))
        folded = self._run_in_bands(samples.T if self._transposed else samples, noise, mosaic.bands)
        if self._transposed:
            folded = np.ascontiguousarray(folded.transpose(1, 0, 3, 2, 4))
        offsets = _levelling(_weighted_misses(samples, folded, self._reach, self._seen, self._sources), levelling_reach)
        if not np.isfinite(offsets).all():
            raise InputError("The network gave no numbers: the samples are too large, or the model is damaged.")
        channels = np.empty((tile.height, tile.width, len(self._sources)), np.float32)
        _unfold(folded, margin // BLOCK - BORDER, self._sources, offsets, channels)
        if len(self._sources) == 4 and not mosaic.noise:
            _lean_on_neighbours(samples, margin, self._seen, channels)
        shot, dark = (np.float32((MAX_DEVIATIONS * part) ** 2) for part in (noise.shot, noise.dark))
        _hold_to_samples(samples, margin, self._seen, shot, dark, channels)
        return channels, tile

    def _run_in_bands(self, samples: Floats, noise: NoiseLevel, bands: RowBands) -> Floats:
        reach, rows = self._reach, len(samples) // BLOCK

        def run(first: int, stop: int) -> Floats:
            folded = self._run(samples[(first - reach) * BLOCK : (stop + reach) * BLOCK], noise)
            # Its outer rows lack their surroundings. Those of the tile are kept, though never read.
            unsound = reach - BORDER
            return folded[unsound * (first > reach) : len(folded) - unsound * (stop < rows - reach)]

        parts = bands.map(run, reach, rows - reach, 3 * reach)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _run(self, samples: Floats, noise: NoiseLevel) -> Floats:
        """The channels by block, as (rows, columns, 4, 4, 4·C)."""
        rows, columns = (side // BLOCK for side in samples.shape)
        blocks = samples.reshape(rows, BLOCK, columns, BLOCK).transpose(1, 3, 0, 2).reshape(1, -1, rows, columns)
        variances = np.square([noise.shot, noise.dark]).astype(np.float32).reshape(1, 2, 1, 1)
        shape = (rows - 2 * BORDER, columns - 2 * BORDER, BLOCK, BLOCK, len(self._sources))
        try:
            (folded,) = self._session.run(["channels"], {"blocks": blocks, "variances": variances})
            return np.asarray(folded, np.float32).reshape(shape)
        except MemoryError:
            raise
        except Exception as error:
            raise _damaged() from error


def _damaged() -> InputError:
    return InputError("The model's network does not run. Copy the model again, or make one with `polarlab train`.")


@kernel
def _weighted_misses(samples: Floats, folded: Floats, reach: int, seen: Array, sources: Array) -> Floats:
    """For each sound block, its samples less their estimates by channel, times a weight; and last, that weight.

    Dark blocks weigh most, so that the larger misses of a bright patch do not spill into a dark one beside it.
    """
    count, skipped = len(sources), reach - BORDER
    shares = (1 / np.bincount(seen.ravel())).astype(np.float32)
    misses = np.zeros((folded.shape[0] - 2 * skipped, folded.shape[1] - 2 * skipped, count + 1), np.float32)
    for row in range(misses.shape[0]):
        for column in range(misses.shape[1]):
            size = np.float32(0)
            for y in range(BLOCK):
                for x in range(BLOCK):
                    estimate = folded[skipped + row, skipped + column, y, x, sources[seen[y, x]]]
                    miss = samples[(reach + row) * BLOCK + y, (reach + column) * BLOCK + x] - estimate
                    misses[row, column, seen[y, x]] += miss
                    size += abs(estimate) + abs(miss)
            weight = misses[row, column, count] = np.float32(1) / max(size, np.float32(1e-30))
            for channel in range(count):
                misses[row, column, channel] *= weight * shares[channel]
    return misses


def _levelling(misses: Floats, reach: int) -> Floats:
    """What each block's channels lack, for their mean over a wider area to be that of their samples.

    In doubt, a network leans towards common scenes. That lowers each pixel's error, but would bias a region's DoLP.
    """
    weights = (0.5, *[1] * (2 * reach - 1), 0.5)
    for _ in range(2):
        count = len(misses) - 2 * reach
        shifted = [weight * misses[first : first + count] for first, weight in enumerate(weights)]
        misses = np.swapaxes(sum(shifted), 0, 1)
    return np.ascontiguousarray(misses[..., :-1] / misses[..., -1:])


@kernel
def _unfold(folded: Floats, skipped: int, sources: Array, offsets: Floats, channels: Floats) -> None:
    count = channels.shape[2]
    for row in range(offsets.shape[0]):
        for column in range(offsets.shape[1]):
            block, offset = folded[skipped + row, skipped + column], offsets[row, column]
            for channel in range(count):
                source, lift = sources[channel], offset[channel]
                for y in range(BLOCK):
                    for x in range(BLOCK):
                        channels[row * BLOCK + y, column * BLOCK + x, channel] = block[y, x, source] + lift


@kernel
def _lean_on_neighbours(samples: Floats, margin: int, seen: Array, channels: Floats) -> None:
    """In strongly polarized light one angle says less about another, so move each towards its own nearest samples.

    Only a mono sensor has those near enough, and denoising would get their noise back.
    """
    weak, strong = LEANING_DOLPS
    for y in range(channels.shape[0]):
        above, level, below = samples[margin + y - 1], samples[margin + y], samples[margin + y + 1]
        for x in range(channels.shape[1]):
            pixel, left, right = channels[y, x], margin + x - 1, margin + x + 1
            s0 = (np.float64(pixel[0]) + pixel[1] + pixel[2] + pixel[3]) / 2
            polarized = np.sqrt(np.float64(pixel[0] - pixel[2]) ** 2 + np.float64(pixel[1] - pixel[3]) ** 2)
            if s0 <= 0 or polarized <= weak * s0:
                continue
            share = MAX_LEANING * min((polarized / s0 - weak) / (strong - weak), 1.0)
            beside, under, across = seen[y % 2, 1 - x % 2], seen[1 - y % 2, x % 2], seen[1 - y % 2, 1 - x % 2]
            pixel[beside] += share * ((level[left] + level[right]) / 2 - pixel[beside])
            pixel[under] += share * ((above[margin + x] + below[margin + x]) / 2 - pixel[under])
            pixel[across] += share * ((above[left] + above[right] + below[left] + below[right]) / 4 - pixel[across])


@kernel
def _hold_to_samples(
    samples: Floats, margin: int, seen: Array, shot: np.float32, dark: np.float32, channels: Floats
) -> None:
    """Keep each measured channel within √(shot·value + dark) of its sample, which without noise restores it."""
    for y in range(channels.shape[0]):
        for x in range(channels.shape[1]):
            channel, sample = seen[y % BLOCK, x % BLOCK], samples[margin + y, margin + x]
            estimate = channels[y, x, channel]
            leeway = np.sqrt(shot * max(estimate, sample, np.float32(0)) + dark)
            channels[y, x, channel] = min(max(estimate, sample - leeway), sample + leeway)
