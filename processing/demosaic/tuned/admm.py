"""`admm`: joint chromatic and polarimetric demosaicing by sparse representation (Wen, Zheng and Lu, 2021).

The mosaic is y = M·x for the channels x. The chromatic view is x itself. The polarimetric view B·x keeps, at each
pixel, the four angles of the colour that the sensor has there. With scaled multipliers u, one iteration is

    C = D_rgb · OMP(x + u_C)            P = D_pol · OMP(B·x + u_P)
    x = argmin w‖y − M·x‖² + ρ_rgb/2 ‖x − C + u_C‖² + ρ_pol/2 ‖B·x − P + u_P‖²
    u_C += x − C                        u_P += B·x − P

Without noise, w = 1. With it, w is the share of a block's ‖y − M·C‖² that noise cannot explain.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.bands import ALONE
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic
from polarlab.processing.demosaic.tuned import wiener
from polarlab.processing.demosaic.tuned.adaptive_wiener import AdaptiveWiener
from polarlab.processing.demosaic.tuned.dictionary import Dictionary, PatchCoder
from polarlab.processing.demosaic.tuned.interpolation import Interpolation, cubic
from polarlab.processing.demosaic.tuned.low_rank import LowRankCoder
from polarlab.processing.noise import NoiseLevel


@dataclass(frozen=True)
class AdmmSettings:
    """The `wide` dictionary is tuned for these defaults; `PRESETS["paper"]` holds the paper's."""

    start: Literal["wiener", "bicubic"] = "wiener"
    dictionary: Literal["wide", "paper"] = "wide"
    """The chromatic dictionary: partly whitened 8×8 patches, or the paper's plain 4×4 ones."""
    chromatic_atoms: int = 10
    polarimetric_atoms: int = 2
    """How many atoms OMP gives each patch."""
    rho_chromatic: float = 0.6
    rho_polarimetric: float = 0.05
    most_iterations: int = 3
    tolerance: float = 1e-3
    """A 4×4 block stops once its multipliers change by less than this, as an RMS relative to its signal."""
    fit_samples: bool = True
    """End by spreading what is left of y − M·x through the Wiener filter, so that exact samples come back."""

    least_contrast: float = 0.2
    """OMP stops at an atom fainter than this, relative to its patch's brightness: it would only be fitting noise."""
    coder: Literal["omp", "low-rank"] = "omp"
    """How patches are coded. The low-rank coder disregards the numbers of atoms and `least_contrast`."""

    def __post_init__(self) -> None:
        if not (
            self.start in ("wiener", "bicubic")
            and self.dictionary in ("wide", "paper")
            and self.coder in ("omp", "low-rank")
            and 1 <= self.chromatic_atoms <= 32
            and 1 <= self.polarimetric_atoms <= 32
            and 1 <= self.most_iterations <= 200
            and 0 < self.rho_chromatic < np.inf
            and 0 <= self.rho_polarimetric < np.inf
            and self.tolerance >= 0
            and self.least_contrast >= 0
        ):
            raise InputError(
                "ADMM needs a wiener or bicubic start, the wide or paper dictionary, the omp or low-rank coder, "
                "1 to 32 atoms a patch, 1 to 200 iterations, a positive chromatic ρ, and nothing negative; "
                f"got {self}."
            )


PRESETS = {
    "default": AdmmSettings(),
    "paper": AdmmSettings("bicubic", "paper", 8, 8, 1.05, 1.05, 50, 1e-3, fit_samples=False, least_contrast=0.0),
    "low-rank": AdmmSettings(coder="low-rank"),
}

# Where each iteration's grid of chromatic patches starts, so that no edge between patches stays in one place.
OFFSETS = ((0, 0), (3, 3), (0, 3), (3, 0), (2, 2), (1, 1), (2, 1), (1, 2))

# A block's misfit is put down to noise up to this many times the variance, as that of 16 samples scatters widely.
NOISE_ALLOWANCE = 1.2

# Both of two bands code the patches that lie across their border.
_MIN_BAND_BLOCKS = 12


class Admm:
    tile_size = (416, 416)

    def __init__(
        self, layout: Layout, covariance: Array, dictionaries: Mapping[str, Dictionary], settings: AdmmSettings
    ) -> None:
        self._settings, self._linear = settings, AdaptiveWiener(layout, covariance)
        self._bicubic = Interpolation(layout, cubic)
        chromatic, polarimetric = dictionaries[settings.dictionary], dictionaries["polarimetric"]
        stride, balanced = chromatic.side // 2, settings.dictionary == "wide"
        self._chromatic: PatchCoder | LowRankCoder
        self._polarimetric: PatchCoder | LowRankCoder
        if settings.coder == "omp":
            self._chromatic = PatchCoder(
                chromatic, settings.chromatic_atoms, stride, settings.least_contrast, balanced=balanced
            )
            self._polarimetric = PatchCoder(polarimetric, settings.polarimetric_atoms, BLOCK)
        else:
            self._chromatic = LowRankCoder(chromatic, stride, balanced=balanced)
            self._polarimetric = LowRankCoder(polarimetric, BLOCK)
        self._angle_at = layout.angle_indices(BLOCK, BLOCK)
        self._colour_at = layout.colour_indices(BLOCK, BLOCK)

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        settings = self._settings
        tile = tile._replace(width=max(tile.width, wiener.MIN_WIDTH))
        needed = tile.grown(wiener.MARGIN if settings.fit_samples else 0)
        zones, extent = self._zones(needed, mosaic.bounds)
        surroundings = mosaic.samples(extent.grown(wiener.MARGIN))
        shares = self._linear.shares(surroundings)
        if settings.start == "wiener":
            start = self._linear.filter(surroundings, shares, mosaic.bands)
        else:
            start, _ = self._bicubic.solve(mosaic, extent)
        samples = surroundings[wiener.MARGIN : -wiener.MARGIN, wiener.MARGIN : -wiener.MARGIN].copy()
        state = _starting_state(start, samples, self._angle_at, self._colour_at)
        origin = mosaic.bounds.relative_to(extent)
        # The low-rank coder's groups reach across bands.
        bands = mosaic.bands if settings.coder == "omp" else ALONE
        for zone, offset in zip(zones, cycle(OFFSETS)):
            raise_if_cancelled(mosaic.cancel)
            state.keep_running_only(zone.relative_to(extent))
            if not state.running.any():
                break
            step = partial(self._iterate, state, state.running.copy(), origin, offset, mosaic.noise)
            bands.map(step, 0, len(state.running), _MIN_BAND_BLOCKS)
            state = state._replace(chromatic=state.chromatic_fit, chromatic_fit=state.chromatic)
        _finish(state)
        channels, unexplained = state.chromatic, state.samples
        if not settings.fit_samples:
            return channels, extent
        fitted = self._linear.filter(
            np.ascontiguousarray(unexplained[needed.relative_to(extent).slices]),
            np.ascontiguousarray(shares[_in_blocks(tile.relative_to(extent)).slices]),
            mosaic.bands,
        )
        fitted += channels[tile.relative_to(extent).slices]
        return fitted, tile

    def _zones(self, needed: Region, frame: Region) -> tuple[list[Region], Region]:
        """What each iteration must get right, which is what the next one's patches cover; and all that they read."""
        zones: list[Region] = []
        extent = needed
        for iteration in reversed(range(self._settings.most_iterations)):
            # Beyond the frame there is nothing to solve for: patches that overhang it see the starting estimate.
            zone = needed.intersection(frame)
            down, across = (self._chromatic.reach(offset) for offset in OFFSETS[iteration % len(OFFSETS)])
            needed = Region(zone.x - across, zone.y - down, zone.width + 2 * across, zone.height + 2 * down)
            if isinstance(self._polarimetric, LowRankCoder):
                needed = needed.union(zone.grown(self._polarimetric.reach()))
            zones, extent = [zone, *zones], extent.union(needed)
        return zones, extent

    def _iterate(
        self,
        state: "_State",
        running: Array,
        origin: Region,
        offset: tuple[int, int],
        noise: NoiseLevel | None,
        first: int,
        stop: int,
    ) -> None:
        """For a band of rows of blocks. The new x + u_C takes the place of C, since other bands still read the old."""
        settings, rows, wanted = self._settings, slice(first * BLOCK, stop * BLOCK), np.zeros_like(running)
        wanted[first:stop] = running[first:stop]
        corner = origin.y + offset[0], origin.x + offset[1]
        state.chromatic_fit[rows] = 0
        self._chromatic.add_approximation(state.chromatic, wanted, corner, state.chromatic_fit, noise)
        if settings.rho_polarimetric:
            fill_colour_means(state.polarimetric[rows], self._colour_at, state.polarimetric_fit[rows])
            np.subtract(state.polarimetric[rows], state.polarimetric_fit[rows], out=state.detail[rows])
            self._polarimetric.add_approximation(state.detail, wanted, (origin.y, origin.x), state.polarimetric_fit)
        shot, dark = (NOISE_ALLOWANCE * noise.shot**2, NOISE_ALLOWANCE * noise.dark**2) if noise else (0.0, 0.0)
        rhos = np.float32(settings.rho_chromatic), np.float32(settings.rho_polarimetric)
        _update(state, first, stop, rhos, settings.tolerance, shot, dark)


def _in_blocks(region: Region) -> Region:
    return Region(*(value // BLOCK for value in region))


class _State(NamedTuple):
    """One tile's variables. Outside B, x = C − u_C at every step, so u_C stays 0 there and is not stored."""

    samples: Floats
    viewed: Array  # B: the flat places of a block's 64 viewed values, from the block's first.
    measured: Array  # M: which 16 of those are measured.
    chromatic: Floats  # x + u_C
    polarimetric: Floats  # B·x + u_P
    chromatic_fit: Floats  # C
    polarimetric_fit: Floats  # P
    detail: Floats  # Room for B·x + u_P less its colours' means.
    multipliers: Floats  # B·u_C and u_P, block by block.
    running: Array
    trust: Floats  # The weight w of each block's samples.

    def keep_running_only(self, zone: Region) -> None:
        inside = np.zeros_like(self.running)
        inside[_in_blocks(zone).slices] = True
        self.running[:] &= inside


def _starting_state(start: Floats, samples: Floats, angle_at: Array, colour_at: Array) -> _State:
    height, width, count = start.shape
    y, x, angle = np.indices((BLOCK, BLOCK, 4))
    view, blocks = polarimetric_view(start, colour_at), (height // BLOCK, width // BLOCK)
    return _State(
        samples=samples,
        viewed=((y * width + x) * count + angle * (count // 4) + colour_at[y, x]).ravel().astype(np.uintp),
        measured=np.flatnonzero(angle == angle_at[y, x]).astype(np.uintp),
        chromatic=start,
        polarimetric=view,
        chromatic_fit=simd.empty(start.shape),
        polarimetric_fit=np.zeros_like(view),
        detail=np.empty_like(view),
        multipliers=np.zeros((2, *blocks, angle.size), np.float32),
        running=np.ones(blocks, np.bool_),
        trust=np.ones(blocks, np.float32),
    )


@kernel
def polarimetric_view(channels: Floats, colour_at: Array) -> Floats:
    """B·x as (H, W, 4), for (H, W, 4·C) channels and the colours of a block."""
    height, width, count = channels.shape
    view = np.empty((height, width, 4), np.float32)
    for y in range(height):
        for x in range(width):
            for angle in range(4):
                view[y, x, angle] = channels[y, x, np.uintp(angle * (count // 4) + colour_at[y % BLOCK, x % BLOCK])]
    return view


@kernel
def fill_colour_means(view: Floats, colour_at: Array, means: Floats) -> None:
    """Each block's mean of each angle and colour. Taken out, they leave a uniform scene nothing to code."""
    # For each colour and row of a block: which of the row's 16 values have that colour, and their share of its mean.
    counts = np.bincount(colour_at.ravel())
    shares = np.zeros((len(counts), BLOCK, simd.WIDTH), np.float32)
    for y in range(BLOCK):
        for lane in range(simd.WIDTH):
            shares[colour_at[y, lane // 4], y, lane] = 1 / counts[colour_at[y, lane // 4]]
    members, pitch = np.sign(shares), view.shape[1] * 4
    sums, zero = np.empty((len(counts), simd.WIDTH), np.float32), simd.repeated(np.float32(0))
    for top in range(0, view.shape[0] - BLOCK + 1, BLOCK):
        for left in range(0, view.shape[1] - BLOCK + 1, BLOCK):
            corner = top * pitch + left * 4
            for colour in range(len(counts)):
                total = zero
                for y in range(BLOCK):
                    share = simd.load(shares, (colour * BLOCK + y) * simd.WIDTH)
                    total = simd.multiply_add(share, simd.load(view, corner + y * pitch), total)
                simd.store(sums, colour * simd.WIDTH, total)
                for angle in range(4):
                    mean = (sums[colour, angle] + sums[colour, 4 + angle]) + (
                        sums[colour, 8 + angle] + sums[colour, 12 + angle]
                    )
                    for x in range(BLOCK):
                        sums[colour, 4 * x + angle] = mean
            for y in range(BLOCK):
                total = zero
                for colour in range(len(counts)):
                    member = simd.load(members, (colour * BLOCK + y) * simd.WIDTH)
                    total = simd.multiply_add(member, simd.load(sums, colour * simd.WIDTH), total)
                simd.store(means, corner + y * pitch, total)


@kernel
def _update(
    state: _State,
    first: int,
    stop: int,
    rhos: tuple[np.float32, np.float32],
    tolerance: float,
    shot_variance: float,
    dark_variance: float,
) -> None:
    """The weight w; the x step, which is a weighted mean because M and B only select; the multipliers; stopping."""
    samples, viewed, measured, running, trust = state.samples, state.viewed, state.measured, state.running, state.trust
    chromatic, chromatic_fit, chromatic_multipliers = state.chromatic, state.chromatic_fit, state.multipliers[0]
    polarimetric, polarimetric_fit = state.polarimetric, state.polarimetric_fit
    polarimetric_multipliers, (rho_chromatic, rho_polarimetric) = state.multipliers[1], rhos
    width, count = chromatic.shape[1:]
    flat_fit = chromatic_fit.reshape(-1)
    # A block's viewed values, and its samples with their weights, which are 0 where nothing was measured.
    values, seen, weights = np.empty(64, np.float32), np.zeros(64, np.float32), np.zeros(64, np.float32)
    inverses, changes = np.full(64, 1 / (rho_chromatic + rho_polarimetric), np.float32), np.empty(32, np.float32)
    rho_c, rho_p = simd.repeated(rho_chromatic), simd.repeated(rho_polarimetric)
    zero, uses_p = simd.repeated(np.float32(0)), simd.repeated(np.float32(rho_polarimetric > 0))
    for row in range(first, stop):
        for column in range(running.shape[1]):
            corner = (row * width + column) * BLOCK
            if not running[row, column]:
                for pixel in range(corner, corner + BLOCK * width, width):
                    for place in range(pixel * count, (pixel + BLOCK) * count, simd.WIDTH):
                        simd.store(chromatic_fit, place, simd.load(chromatic, place))
                continue
            for i in range(64):
                values[i] = flat_fit[np.uintp(corner * count) + viewed[i]]
            signal = misfit = noise = 0.0
            for i in range(16):
                sample, fit = samples[row * BLOCK + i // BLOCK, column * BLOCK + i % BLOCK], values[measured[i]]
                seen[measured[i]] = sample
                signal += float(sample) ** 2
                misfit += float(sample - fit) ** 2
                noise += shot_variance * max(fit, 0) + dark_variance
            trust[row, column] = 1 - noise / max(misfit, noise) if noise > 0 else 1
            weight = np.float32(2) * trust[row, column]
            inverse = np.float32(1) / (weight + rho_chromatic + rho_polarimetric)
            for i in range(16):
                weights[measured[i]], inverses[measured[i]] = weight, inverse

            change_c = change_p = zero
            for y in range(BLOCK):
                at, pixel = y * simd.WIDTH, corner + y * width
                stored = (row * running.shape[1] + column) * 64 + at
                c, u_c = simd.load(values, at), simd.load(chromatic_multipliers, stored)
                p, u_p = simd.load(polarimetric_fit, 4 * pixel), simd.load(polarimetric_multipliers, stored)
                x = simd.multiply(simd.load(weights, at), simd.load(seen, at))
                x = simd.multiply_add(rho_c, simd.subtract(c, u_c), x)
                x = simd.multiply(simd.multiply_add(rho_p, simd.subtract(p, u_p), x), simd.load(inverses, at))
                step_c, step_p = simd.subtract(x, c), simd.multiply(simd.subtract(x, p), uses_p)
                u_c, u_p = simd.add(u_c, step_c), simd.add(u_p, step_p)
                simd.store(chromatic_multipliers, stored, u_c)
                simd.store(polarimetric_multipliers, stored, u_p)
                simd.store(values, at, simd.add(x, u_c))
                simd.store(polarimetric, 4 * pixel, simd.add(x, u_p))
                change_c = simd.multiply_add(step_c, step_c, change_c)
                change_p = simd.multiply_add(step_p, step_p, change_p)
            for i in range(64):
                flat_fit[np.uintp(corner * count) + viewed[i]] = values[i]

            simd.store(changes, 0, change_c)
            simd.store(changes, 16, change_p)
            squares_c = squares_p = np.float32(0)
            for i in range(16):
                squares_c, squares_p = squares_c + changes[i], squares_p + changes[16 + i]
            change = np.sqrt(squares_c / count) + np.sqrt(squares_p / 4)
            # Samples of little weight move the multipliers little, however much noise is left to remove.
            running[row, column] = change > tolerance * np.sqrt(signal) or trust[row, column] < 0.5


@kernel
def _finish(state: _State) -> None:
    """Turn x + u_C into x, and y into w·(y − M·x)."""
    samples, viewed, measured, trust = state.samples, state.viewed, state.measured, state.trust
    chromatic, multipliers = state.chromatic, state.multipliers[0]
    width, count = chromatic.shape[1:]
    flat = chromatic.reshape(-1)
    for row in range(trust.shape[0]):
        for column in range(trust.shape[1]):
            first = np.uintp((row * width + column) * BLOCK * count)
            for i in range(64):
                flat[first + viewed[i]] -= multipliers[row, column, i]
            for i in range(16):
                y, x = row * BLOCK + i // BLOCK, column * BLOCK + i % BLOCK
                samples[y, x] = trust[row, column] * (samples[y, x] - flat[first + viewed[measured[i]]])
