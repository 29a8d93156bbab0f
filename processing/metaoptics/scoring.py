"""Photographing scenes with a design, and how close its estimates come. Nothing here needs torch."""

import math
import statistics
import time
from dataclasses import dataclass
from threading import Event

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.images.metrics import ssim
from polarlab.processing.metaoptics.design import Design, ImagingSystem
from polarlab.processing.metaoptics.grating.calibration import CALIBRATION_STATES, calibrate_grating
from polarlab.processing.metaoptics.optics.jones import Gauge, polarized_part
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.system import Coherence, with_noise

_MIN_MSE = 1e-20
_MIN_POWER = 1e-12
_BATCH_SENSOR_PIXELS = 32_768
_TYPICAL_INTENSITY = 0.05
_NOISE_BLOCK = 65_536
_MIN_TIMED_FRAMES, _MAX_TIMED_FRAMES, _TIMED_S = 3, 15, 0.25


@dataclass(frozen=True)
class DesignScores:
    """Over all scenes, colours and Stokes planes together."""

    psnr: float
    """−10·log10(mse): the peak is 1, whatever the scenes hold."""
    ssim: float
    mse: float
    skills: tuple[float | None, ...]
    """1 − MSE_k / mean(S_k²) for S0 to S3: 1 is exact, and 0 no better than zero. None where the truth is all zero."""


@dataclass(frozen=True)
class SensorNoise:
    """As in a recipe: an intensity of 1 frees `full_well_e` electrons, and `read_noise` is an intensity."""

    read_noise: float = 0.0
    full_well_e: float = math.inf

    def __post_init__(self) -> None:
        if not (0 <= self.read_noise <= 1 and self.full_well_e >= 1):
            raise InputError("The read noise must lie within 0 to 1, and the full well be at least 1 electron.")

    @property
    def typical_variance(self) -> float:
        return self.read_noise**2 + _TYPICAL_INTENSITY / self.full_well_e

    def added_to(self, image: Array, rng: np.random.Generator, *, quickly: bool = False) -> Floats:
        """It writes over `image` where it can. `quickly` suits a large sensor, and gives a seed other noise."""
        noisy: Floats = np.require(image, np.float32, ["C", "W"])
        if self != SensorNoise():
            # Blocks stay in the processor's cache.
            for block in np.split(noisy.reshape(-1), range(_NOISE_BLOCK, noisy.size, _NOISE_BLOCK)):
                normal = _box_muller(rng, block.size) if quickly else rng.standard_normal(block.size, np.float32)
                block[:] = with_noise(block, normal, self.read_noise, self.full_well_e)
        return noisy

    @staticmethod
    def of(recipe: Recipe) -> "SensorNoise":
        return SensorNoise(recipe.read_noise, recipe.full_well_e)


def _box_muller(rng: np.random.Generator, count: int) -> Array:
    """Standard normal values, faster than numpy's own."""
    first, second = rng.random((2, (count + 1) // 2), np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - first)), 2 * math.pi * second
    return np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])[:count]


@dataclass(frozen=True, eq=False)
class Exposure:
    coded: Floats
    """(scenes, rows, columns), with noise."""
    estimate: Floats
    truth: Floats
    """Both are (scenes, wavelengths, 4, side, side)."""
    throughput: float
    """The share of the truth's S0 that reaches the sensor."""


def truth_under(light: Coherence, scenes: Array) -> Floats:
    """A coherent field stands only for the polarized part of a scene."""
    return np.asarray(polarized_part(scenes) if light == "coherent" else scenes, np.float32)


def expose(
    design: Design,
    system: ImagingSystem,
    scenes: Array,
    light: Coherence | None = None,
    *,
    gauge: Gauge | None = None,
    noise: SensorNoise | None = None,
    seed: int = 0,
    lit_surround: bool = False,
    cancel: Event | None = None,
) -> Exposure:
    """Image and decode (scenes, wavelengths, 4, side, side). Light, gauge and noise are the design's unless given.

    `system` is `design.system(size)`. Noise is added to the light that the optics really pass. With `lit_surround`,
    each scene goes on past its edges as in a mirror, so that a decoder learns nothing from a dark border.
    """
    recipe = design.recipe
    light, gauge, noise = light or recipe.light, gauge or recipe.gauge, noise or SensorNoise.of(recipe)
    rng, batch = np.random.default_rng(seed), max(_BATCH_SENSOR_PIXELS // math.prod(system.sensor_shape), 1)
    noise_share = noise.typical_variance / max(SensorNoise.of(recipe).typical_variance, _MIN_POWER)
    coded, estimates, passed = [], [], 0.0
    for first in range(0, len(scenes), batch):
        raise_if_cancelled(cancel)
        shown = scenes[first : first + batch]
        if lit_surround:
            shown = np.pad(shown, 3 * [(0, 0)] + 2 * [(system.surround_px,) * 2], "symmetric")
        image = system.image(shown, light, gauge)
        passed += float(image.sum(dtype=float))
        coded.append(image := noise.added_to(image, rng, quickly=design.grating is not None))
        estimates.append(design.denoised(design.decode(image), noise_share))
    truth = truth_under(light, scenes)
    offered = float(truth[:, :, 0].sum(dtype=float))
    images, estimate = (each[0] if len(each) == 1 else np.concatenate(each) for each in (coded, estimates))
    return Exposure(images, estimate, truth, passed / offered if offered > 0 else 0.0)


def self_calibrated(design: Design, seed: int = 0) -> Design:
    """A grating with the calibration that six simulated uniform frames of it give, with the recipe's noise."""
    system, recipe, rng = design.system(), design.recipe, np.random.default_rng([seed, 1])
    shape = (1, len(recipe.wavelengths_um), 4, recipe.scene_px, recipe.scene_px)
    frames = {}
    for name, state in CALIBRATION_STATES.items():
        scene = np.broadcast_to(np.array(state, np.float32)[:, None, None], shape)
        frames[name] = SensorNoise.of(recipe).added_to(system.image(scene, "incoherent")[0], rng, quickly=True)
    return design.calibrated(calibrate_grating(design, frames))


def score(estimate: Array, truth: Array) -> DesignScores:
    """Both are (..., 4, H, W). Nothing is clipped or rescaled first."""
    estimate, truth = (values.reshape(-1, *truth.shape[-3:]) for values in (estimate, truth))
    errors = np.square(estimate - truth).mean((0, 2, 3), dtype=float).tolist()
    powers = np.square(truth).mean((0, 2, 3), dtype=float).tolist()
    similarity = statistics.fmean(ssim(truth[index], estimate[index]) for index in np.ndindex(truth.shape[:2]))
    return _scores(errors, powers, similarity)


def quick_scores(estimate: Floats, truth: Floats) -> tuple[DesignScores, DesignScores]:
    """`score` and `baseline_scores` of one (wavelengths, 4, H, W) scene, but with NaN for SSIM, which is slow."""
    errors, powers = (
        (np.einsum("wkyx,wkyx->wky", values, values).mean((0, 2), dtype=float) / values.shape[-1]).tolist()
        for values in (estimate - truth, truth)
    )
    return _scores(errors, powers, math.nan), _scores([0.0, *powers[1:]], powers, math.nan)


def _scores(errors: list[float], powers: list[float], similarity: float) -> DesignScores:
    """From each Stokes component's mean squared error and mean square."""
    mse, pairs = statistics.fmean(errors), zip(errors, powers, strict=True)
    skills = tuple(1 - error / power if power > _MIN_POWER else None for error, power in pairs)
    return DesignScores(-10 * math.log10(max(mse, _MIN_MSE)), similarity, mse, skills)


def mean_polarization(truth: Array) -> Floats:
    """(wavelengths, 4): the scenes' mean Stokes vector over their mean S0."""
    means = truth.mean((0, 3, 4), dtype=float)
    return np.asarray(means / np.maximum(means[:, :1], _MIN_POWER), np.float32)


def baseline_scores(truth: Array, polarization: Array | None = None) -> DesignScores:
    """Of a guess that is given the true S0, and multiplies it by one `mean_polarization`, or by none at all."""
    state = np.array([1, 0, 0, 0], np.float32) if polarization is None else polarization
    return score(truth[..., :1, :, :] * state[..., None, None], truth)


def decoder_fps(design: Design, coded: Array) -> float:
    """Frames a second, one at a time, from the median. The simulated optics are not timed: real ones take no time."""
    durations_s: list[float] = []
    for index in range(_MAX_TIMED_FRAMES):
        if index >= _MIN_TIMED_FRAMES and sum(durations_s) > _TIMED_S:
            break
        started_s = time.perf_counter()
        design.denoised(design.decode(coded[index % len(coded)][None]))
        durations_s.append(time.perf_counter() - started_s)
    return 1 / statistics.median(durations_s)
