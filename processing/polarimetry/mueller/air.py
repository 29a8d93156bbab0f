"""Calibration on air, whose matrix is the identity: the plates, the polarizers, and the light at each pixel."""

from collections.abc import Sequence
from itertools import product
from threading import Event
from typing import Any

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.polarimetry.mueller.angles import Pairs, angle_pairs
from polarlab.processing.polarimetry.mueller.instrument import AirLight, Instrument, PlateOptics
from polarlab.processing.polarimetry.mueller.marks import MAX_ELEMENT_ERROR
from polarlab.processing.polarimetry.mueller.solving import WHOLE_AREA_PX, sampled_series, solve_series
from polarlab.processing.polarimetry.mueller.strips import part_of
from polarlab.processing.polarimetry.mueller.sweep import Frames, Place, PlateSweep

_IDENTITY = np.eye(4).ravel()
# An element that is off by 1 changes the samples by about a sixth of S0, in the root mean square.
_HARM = 6.0
_MIN_FRAMES = 8
_MAX_AXIS_DEG = 30.0
_MIN_CONTRAST, _MAX_CONTRAST = 0.9, 1.02
_MAX_FROM_QUARTER_DEG = 65.0
_MIN_USABLE_SHARE = 0.02
_MIN_UNEVENNESS, _MIN_OFFSET_PX = 0.05, 32
_CHANCE_DEVIATIONS = 3.0
_START_AXES_DEG = (0, 90, 45, -45)


def calibrate_on_air(
    frames: Frames, angle_pairs_deg: Pairs, *, progress: Progress | None = None, cancel: Event | None = None
) -> Instrument:
    """From a sweep with no sample in place. Its angles need not be the sample's.

    Air looks the same if both plates' fast and slow axes are swapped, so each is taken to lie near its stated one.
    """
    pairs = angle_pairs(angle_pairs_deg)
    if len(pairs) < _MIN_FRAMES:
        raise InputError(
            f"{len(pairs)} frames of air are too few to calibrate on. Take the whole sweep without a sample."
        )
    sweep = PlateSweep.read(frames, len(pairs), part_of(progress, 0, 0.6), cancel)
    places, optics, errors = sweep.places(), [], []
    for colour, name in enumerate(COLOUR_NAMES[sweep.colours]):
        raise_if_cancelled(cancel)
        air = "The air's frames" + f" in {name}" * (sweep.colours > 1)
        fitted, error = _AirFit(sweep, [each for each in places if each.colour == colour], pairs, air).solve()
        optics.append(fitted)
        errors.append(error)
    designs = [optics[each.colour].design(pairs, each.analysers_deg) @ _IDENTITY[:, None] for each in places]
    solved = solve_series(sweep, places, designs, harm=_HARM, progress=part_of(progress, 0.6, 1), cancel=cancel)
    light = AirLight(solved.values[..., 0], solved.marks, sweep.sensor, *sweep.settings)
    return Instrument(tuple(optics), light, max(errors))


class _AirFit:
    """Of one colour, to the mean series behind each analyser. Each has a brightness of its own."""

    def __init__(self, sweep: PlateSweep, places: Sequence[Place], pairs: Array, name: str) -> None:
        self.pairs, self.name, self.is_polarized = pairs, name, sweep.is_polarized
        self.analysers = [angle for place in places for angle in place.analysers_deg]
        means, variances = zip(*(self._mean_series(sweep, place) for place in places), strict=True)
        self.series, self.variance = np.hstack(means), float(np.mean(variances))

    def solve(self) -> tuple[PlateOptics, float]:
        """The optics, and how far off they may leave an element."""
        fit = self._refined(np.array([90, 90, 0, 0, 0, 1.0]))
        if self._misfit(fit) > MAX_ELEMENT_ERROR / 10 or np.abs(fit.x[2:4]).max() > _MAX_AXIS_DEG:
            starts = product([90], [90], (0, 30, -30), _START_AXES_DEG, _START_AXES_DEG, [1.0])
            nearest = sorted(map(np.array, starts), key=lambda start: np.sum(self._residuals(start) ** 2))[:6]
            other = min(map(self._refined, nearest), key=lambda each: float(each.cost))
            fit = other if other.cost < 0.9 * fit.cost else fit
        if (misfit := self._misfit(fit)) > MAX_ELEMENT_ERROR:
            worst = np.argmax((fit.fun.reshape(len(self.pairs), -1) ** 2).sum(1))
            raise InputError(
                f"{self.name} do not fit two wave plates, least of all at {self.pairs[worst, 0]:g}° and "
                f"{self.pairs[worst, 1]:g}°: elements could be {misfit:.3f} off. Take the sample out, let the light "
                "settle, and check the black level and that the light's angle comes first in each name."
            )
        optics = self._optics(_nearest_stated(fit.x))
        for plate, retardance in {"light": optics.light_retardance_deg, "camera": optics.camera_retardance_deg}.items():
            if abs(retardance - 90) > _MAX_FROM_QUARTER_DEG:
                raise InputError(
                    f"{self.name} show {retardance:.0f}° of retardance in the {plate}'s plate. Check that it turns, "
                    "and that it is near a quarter wave for this light."
                )
        if (doubt := self._doubt(fit)) > MAX_ELEMENT_ERROR / 2:
            raise InputError(
                f"{self.name} do not determine the plates. Use more light, and 36 frames in which the light's plate "
                "steps by 5° and the camera's by 25°."
            )
        if max(abs(optics.light_axis_deg), abs(optics.camera_axis_deg)) > _MAX_AXIS_DEG:
            raise InputError(
                f"{self.name} show a plate's fast axis over {_MAX_AXIS_DEG:g}° from its stated angle, and air cannot "
                "tell fast from slow. Mount both plates with their fast axes at the rotators' zero."
            )
        if not _MIN_CONTRAST <= optics.contrast <= _MAX_CONTRAST:
            raise InputError(
                f"{self.name} show a contrast of {optics.contrast:.2f}, where polarizers give 1. Take the sample out, "
                "and check the black level and for stray light."
            )
        return optics, float(np.hypot(misfit, doubt))

    def _mean_series(self, sweep: PlateSweep, place: Place) -> tuple[Array, float]:
        """(frames, analysers) with a mean of 1, and its variance. Dust and a holder's rim are left out."""
        samples, marks = sampled_series(sweep, place)
        levels = samples.mean(0)
        usable = (marks == 0) & (levels > sweep.dark_s0 / 2) & (levels > np.percentile(levels, 95) / 8)
        if usable.mean() < _MIN_USABLE_SHARE:
            cause, remedy = ("clipped", "Shorten") if marks.mean() > 0.5 else ("too dark", "Lengthen")
            raise InputError(f"{self.name} are {cause}. {remedy} the exposure, and take them again.")
        series, levels = samples[:, usable].astype(np.float64), levels[usable]
        distances = np.mean((series / levels - np.median(series / levels, axis=1)[:, None]) ** 2, axis=0) * levels
        kept = distances <= 4 * np.median(distances)
        series, levels = series[:, kept], levels[kept]
        mean = series.sum(1) / series.sum() * len(series)
        scatter = np.mean((series - mean[:, None] * levels) ** 2) / len(levels)
        if abs(offset := _offset(series, mean, scatter * len(levels))) > MAX_ELEMENT_ERROR * levels.mean():
            raise InputError(
                f"{self.name} have their black {abs(offset):.1%} of white {'above' if offset > 0 else 'below'} the "
                "stated level. State the camera's black level, and shut out stray light."
            )
        variance = scatter * (WHOLE_AREA_PX if len(place.analysers_deg) > 1 else 1) + sweep.rounding_variance / 4
        return mean.reshape(len(self.pairs), -1), float(variance / levels.mean() ** 2)

    def _optics(self, x: Array) -> PlateOptics:
        free = "polarizer_deg" if self.is_polarized else "analyser_deg"
        names = "light_retardance_deg", "camera_retardance_deg", "light_axis_deg", "camera_axis_deg", free, "contrast"
        return PlateOptics(**dict(zip(names, x.tolist(), strict=True)))

    def _residuals(self, x: Array) -> Array:
        model = (self._optics(x).design(self.pairs, self.analysers) @ _IDENTITY).reshape(self.series.shape)
        brightness = (model * self.series).sum(0) / np.maximum((model**2).sum(0), 1e-12)
        return np.asarray(self.series - model * brightness).ravel()

    def _refined(self, start: Array) -> Any:
        return scipy.optimize.least_squares(self._residuals, start, x_scale=(60, 60, 30, 30, 30, 1), max_nfev=60)

    def _misfit(self, fit: Any) -> float:
        """As an error of an element. The mean sample is about half of S0."""
        freedom = max(fit.fun.size - fit.x.size - len(self.analysers), 1)
        chance = self.variance * (1 + _CHANCE_DEVIATIONS * (2 / freedom) ** 0.5)
        return float(_HARM / 2 * max(2 * fit.cost / freedom - chance, 0) ** 0.5)

    def _doubt(self, fit: Any) -> float:
        """The standard deviation of the least certain parameter, as an error of an element."""
        to_error = np.r_[np.radians([1, 1, 2, 2, 2]), 1]
        strengths = np.linalg.svd(fit.jac / to_error, compute_uv=False)
        # Frames without noise must still depend on every parameter.
        return float(max(self.variance**0.5, 1e-4) / max(strengths[-1], 1e-12))


def _offset(series: Array, mean: Array, variance: float) -> float:
    """What is added to every sample. In even light that looks like poor contrast, so only uneven light shows it."""
    pattern = mean - mean.mean()
    if (size := pattern @ pattern) < _MIN_UNEVENNESS**2 * len(mean):
        return 0.0
    swings = pattern @ series / size
    spread = swings.std()
    if len(swings) < _MIN_OFFSET_PX or spread < max(_MIN_UNEVENNESS * swings.mean(), 20 * (variance / size) ** 0.5):
        return 0.0
    return float(np.polyfit(swings, series.mean(0), 1)[1])


def _nearest_stated(x: Array) -> Array:
    """Of all the parameters that look the same on air: retardances under half a wave, and the smallest axes."""
    retardances = (x[:2] + 180) % 360 - 180
    axes = x[2:4] + 90 * (retardances < 0)
    choices = [(axes + turn + 90) % 180 - 90 for turn in (0, 90)]
    # A negative contrast is the crossed polarizer's positive one.
    angle = (x[4] + 90 * (x[5] < 0) + 45) % 180 - 45
    return np.asarray(np.r_[np.abs(retardances), min(choices, key=lambda each: np.abs(each).max()), angle, abs(x[5])])
