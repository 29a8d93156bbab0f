"""`admm`: joint chromatic and polarimetric demosaicing by sparse representation (Wen, Zheng and Lu, 2021).

The mosaic is y = M·x for the channels x. The chromatic view is x itself. The polarimetric view B·x keeps, at each
pixel, the four angles of the colour that the sensor has there. With scaled multipliers u, one iteration is

    C = D_rgb · OMP(x + u_C)            P = D_pol · OMP(B·x + u_P)
    x = argmin ‖y − M·x‖² + ρ_rgb/2 ‖x − C + u_C‖² + ρ_pol/2 ‖B·x − P + u_P‖²
    u_C += x − C                        u_P += B·x − P
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polarlab.processing import lanes
from polarlab.processing.arrays import Array, Floats
from polarlab.processing.compiled import kernel
from polarlab.processing.demosaic import wiener
from polarlab.processing.demosaic.dictionary import Dictionary, PatchCoder
from polarlab.processing.demosaic.interpolation import Interpolation, cubic
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic, Solver
from polarlab.processing.errors import InputError
from polarlab.processing.layout import Layout
from polarlab.processing.progress import raise_if_cancelled
from polarlab.processing.region import Region


@dataclass(frozen=True)
class AdmmSettings:
    """The defaults are the best measured; `PRESETS["paper"]` holds the paper's."""

    start: Literal["wiener", "bicubic"] = "wiener"
    dictionary: Literal["wide", "paper"] = "wide"
    """The chromatic dictionary: partly whitened 8×8 patches, or the paper's plain 4×4 ones."""
    chromatic_atoms: int = 10
    polarimetric_atoms: int = 4
    """How many atoms OMP gives each patch."""
    rho_chromatic: float = 0.6
    rho_polarimetric: float = 0.05
    most_iterations: int = 4
    tolerance: float = 1e-3
    """A 4×4 block stops once its multipliers change by less than this, as an RMS relative to its signal."""
    fit_samples: bool = True
    """End by spreading what is left of y − M·x through the Wiener filter, so that measured samples come back."""

    least_contrast: float = 0.2
    """OMP stops at an atom fainter than this, relative to its patch's brightness: it would only be fitting noise."""

    def __post_init__(self) -> None:
        if not (
            self.start in ("wiener", "bicubic")
            and self.dictionary in ("wide", "paper")
            and 1 <= self.chromatic_atoms <= 32
            and 1 <= self.polarimetric_atoms <= 32
            and 1 <= self.most_iterations <= 200
            and 0 < self.rho_chromatic < np.inf
            and 0 <= self.rho_polarimetric < np.inf
            and self.tolerance >= 0
            and self.least_contrast >= 0
        ):
            raise InputError(
                "ADMM needs a wiener or bicubic start, the wide or paper dictionary, 1 to 32 atoms a patch, "
                f"1 to 200 iterations, a positive chromatic ρ, and nothing negative; got {self}."
            )


PRESETS = {
    "default": AdmmSettings(),
    "paper": AdmmSettings("bicubic", "paper", 8, 8, 1.05, 1.05, 50, 1e-3, fit_samples=False, least_contrast=0.0),
}

# Where each iteration's grid of chromatic patches starts, so that no edge between patches stays in one place.
_OFFSETS = ((0, 0), (3, 3), (0, 3), (3, 0), (2, 2), (1, 1), (2, 1), (1, 2))


class Admm:
    tile_size = (416, 416)

    def __init__(
        self, layout: Layout, linear: wiener.Wiener, dictionaries: Mapping[str, Dictionary], settings: AdmmSettings
    ) -> None:
        self._settings, self._linear = settings, linear
        self._start: Solver = linear if settings.start == "wiener" else Interpolation(layout, cubic)
        chromatic = dictionaries[settings.dictionary]
        self._chromatic = PatchCoder(chromatic, settings.chromatic_atoms, chromatic.side // 2, settings.least_contrast)
        self._polarimetric = PatchCoder(dictionaries["polarimetric"], settings.polarimetric_atoms, stride=BLOCK)
        self._angle_at = layout.angle_indices(BLOCK, BLOCK)
        self._colour_at = layout.colour_indices(BLOCK, BLOCK)

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        settings, reach = self._settings, self._chromatic.side
        # Each iteration looks one patch further, so the part that must be right shrinks towards the tile.
        tile = tile._replace(width=max(tile.width, wiener.LEAST_WIDTH))
        needed = tile.grown(wiener.MARGIN if settings.fit_samples else 0)
        solved = needed.grown(reach * (settings.most_iterations - 1)).intersection(mosaic.bounds)
        # Beyond the frame there is nothing to solve for: patches that overhang it see the starting estimate.
        extent = solved.grown(reach).union(needed)
        start, _ = self._start.solve(mosaic, extent)
        state = _State(start, mosaic.samples(extent), self._angle_at, self._colour_at)
        for iteration in range(settings.most_iterations):
            raise_if_cancelled(mosaic.cancel)
            zone = needed.grown(reach * (settings.most_iterations - 1 - iteration)).intersection(solved)
            state.keep_running_only(zone.relative_to(extent))
            if not state.running.any():
                break
            self._iterate(state, _OFFSETS[iteration % len(_OFFSETS)])
        channels, unexplained = state.finish()
        if not settings.fit_samples:
            return channels, extent
        fitted = self._linear.filter(np.ascontiguousarray(unexplained[needed.relative_to(extent).slices]))
        fitted += channels[tile.relative_to(extent).slices]
        return fitted, tile

    def _iterate(self, state: "_State", offset: tuple[int, int]) -> None:
        settings = self._settings
        state.chromatic_fit.fill(0)
        self._chromatic.add_approximation(state.chromatic, state.running, offset, state.chromatic_fit)
        if settings.rho_polarimetric:
            fill_colour_means(state.polarimetric, self._colour_at, state.polarimetric_fit)
            detail = state.polarimetric - state.polarimetric_fit
            self._polarimetric.add_approximation(detail, state.running, (0, 0), state.polarimetric_fit)
        _update(
            state.samples,
            self._angle_at,
            self._colour_at,
            state.chromatic_fit,
            state.polarimetric_fit,
            state.chromatic,
            state.polarimetric,
            state.multipliers,
            state.running,
            np.float32(settings.rho_chromatic),
            np.float32(settings.rho_polarimetric),
            settings.tolerance,
        )


class _State:
    """One tile's variables. Outside B, x = C − u_C at every step, so u_C stays 0 there and is not stored."""

    def __init__(self, start: Floats, samples: Floats, angle_at: Array, colour_at: Array) -> None:
        height, width, _ = start.shape
        self.samples, self._angle_at, self._colour_at = samples, angle_at, colour_at
        self.chromatic = start
        """x + u_C"""
        self.polarimetric = polarimetric_view(start, colour_at)
        """B·x + u_P"""
        self.chromatic_fit, self.polarimetric_fit = np.empty_like(start), np.zeros_like(self.polarimetric)
        self.multipliers = np.zeros((height, width, 2, 4), np.float32)
        """B·u_C and u_P"""
        self.running = np.ones((height // BLOCK, width // BLOCK), np.bool_)

    def keep_running_only(self, zone: Region) -> None:
        inside = np.zeros_like(self.running)
        inside[Region(*(value // BLOCK for value in zone)).slices] = True
        self.running &= inside

    def finish(self) -> tuple[Floats, Floats]:
        """x, and y − M·x."""
        _finish(self.samples, self._angle_at, self._colour_at, self.chromatic, self.multipliers)
        return self.chromatic, self.samples


@kernel
def polarimetric_view(channels: Floats, colour_at: Array) -> Floats:
    """B·x as (H, W, 4), for (H, W, 4·C) channels and the colours of a block."""
    height, width, count = channels.shape
    view = np.empty((height, width, 4), np.float32)
    for y in range(height):
        for x in range(width):
            for angle in range(4):
                view[y, x, angle] = channels[y, x, angle * (count // 4) + colour_at[y % BLOCK, x % BLOCK]]
    return view


@kernel
def fill_colour_means(view: Floats, colour_at: Array, means: Floats) -> None:
    """Each block's mean of each angle and colour. Taken out, they leave a uniform scene nothing to code."""
    shares = (1 / np.bincount(colour_at.ravel())).astype(np.float32)
    totals = np.empty((3, 4), np.float32)
    for top in range(0, view.shape[0] - BLOCK + 1, BLOCK):
        for left in range(0, view.shape[1] - BLOCK + 1, BLOCK):
            totals[:] = 0
            for y in range(BLOCK):
                for x in range(BLOCK):
                    for angle in range(4):
                        totals[colour_at[y, x], angle] += view[top + y, left + x, angle]
            for y in range(BLOCK):
                for x in range(BLOCK):
                    for angle in range(4):
                        means[top + y, left + x, angle] = totals[colour_at[y, x], angle] * shares[colour_at[y, x]]


@kernel
def _update(
    samples: Floats,
    angle_at: Array,
    colour_at: Array,
    chromatic_fit: Floats,
    polarimetric_fit: Floats,
    chromatic: Floats,
    polarimetric: Floats,
    multipliers: Floats,
    running: Array,
    rho_chromatic: np.float32,
    rho_polarimetric: np.float32,
    tolerance: float,
) -> None:
    """The x step, which is a weighted mean because M and B only select; the multipliers; the stopping rule."""
    count = chromatic.shape[2]
    two, zero = np.float32(2), np.float32(0)
    guessed = np.float32(1) / (rho_chromatic + rho_polarimetric)
    measured = np.float32(1) / (two + rho_chromatic + rho_polarimetric)
    for row in range(running.shape[0]):
        for column in range(running.shape[1]):
            if not running[row, column]:
                continue
            signal = chromatic_change = polarimetric_change = 0.0
            for dy in range(BLOCK):
                y = row * BLOCK + dy
                line = (y * samples.shape[1] + column * BLOCK) * count
                for at in range(line, line + BLOCK * count, lanes.WIDTH):
                    lanes.store(chromatic, at, lanes.load(chromatic_fit, at))
                for dx in range(BLOCK):
                    x = column * BLOCK + dx
                    sample = samples[y, x]
                    signal += float(sample) ** 2
                    for angle in range(4):
                        channel = angle * (count // 4) + colour_at[dy, dx]
                        c, p = chromatic_fit[y, x, channel], polarimetric_fit[y, x, angle]
                        u_c, u_p = multipliers[y, x, 0, angle], multipliers[y, x, 1, angle]
                        pull = rho_chromatic * (c - u_c) + rho_polarimetric * (p - u_p)
                        value = (pull + two * sample) * measured if angle == angle_at[dy, dx] else pull * guessed
                        step_c, step_p = value - c, value - p if rho_polarimetric else zero
                        multipliers[y, x, 0, angle], multipliers[y, x, 1, angle] = u_c + step_c, u_p + step_p
                        chromatic[y, x, channel], polarimetric[y, x, angle] = value + u_c + step_c, value + u_p + step_p
                        chromatic_change += float(step_c) ** 2
                        polarimetric_change += float(step_p) ** 2
            change = np.sqrt(chromatic_change / count) + np.sqrt(polarimetric_change / 4)
            running[row, column] = change > tolerance * np.sqrt(signal)


@kernel
def _finish(samples: Floats, angle_at: Array, colour_at: Array, chromatic: Floats, multipliers: Floats) -> None:
    """Turn x + u_C into x, and y into y − M·x."""
    height, width, count = chromatic.shape
    for y in range(height):
        for x in range(width):
            colour = colour_at[y % BLOCK, x % BLOCK]
            for angle in range(4):
                chromatic[y, x, angle * (count // 4) + colour] -= multipliers[y, x, 0, angle]
            samples[y, x] -= chromatic[y, x, angle_at[y % BLOCK, x % BLOCK] * (count // 4) + colour]
