"""How noisy a frame's samples are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame

MAX_DEVIATIONS = 4.0
"""Noise is all but never larger than this many standard deviations, so no method moves a sample further."""

_GAINS_DB = (-6, 48)
_MAX_DEVIATION = 0.5
# Floats with a lower white are shares of it, not a converter's counts.
_MIN_WHITE_COUNT = 255
_SAMPLED_SIDE = 64


@dataclass(frozen=True)
class NoiseLevel:
    """With black at 0 and white at 1, a sample of value x has the variance shot²·x + dark²."""

    shot: float
    """The standard deviation of shot noise at white."""
    dark: float = 0.0
    """The standard deviation at black, from reading and rounding."""

    def __post_init__(self) -> None:
        if not (0 <= self.shot < math.inf and 0 <= self.dark < math.inf):
            raise InputError(f"A noise level is two numbers of 0 or more, not {self.shot} and {self.dark}.")

    def variance(self, samples: Floats) -> Floats:
        return np.asarray(self.shot**2 * np.maximum(samples, 0) + self.dark**2, np.float32)

    def merged_variance(self, samples: Array, ratios: Sequence[float]) -> Floats:
        """At most that of a merged frame's samples, since shorter exposures add a little to the one that counts."""
        scales = ratios_holding(ratios, samples)
        return np.asarray(self.variance(samples * scales) / scales**2)

    def of_mean(self, exposures: float) -> "NoiseLevel":
        share = exposures**-0.5
        return NoiseLevel(share * self.shot, share * self.dark)

    def of_bracket(self, ratios: Sequence[float], index: int) -> "NoiseLevel":
        """Of a merged sample that the exposures up to `index` hold, on the scale of that one."""
        shares = np.array(ratios[: index + 1]) / ratios[index]
        return NoiseLevel(self.shot / math.sqrt(shares.sum()), self.dark / math.sqrt(shares @ shares))

    def added_to(self, samples: Floats, rng: Generator) -> Floats:
        return np.asarray(samples + np.sqrt(self.variance(samples)) * rng.standard_normal(samples.shape, np.float32))


Noise = NoiseLevel | Literal["auto"] | None
"""What demosaicing is to remove: a stated level, the frame's own, or nothing."""


@dataclass(frozen=True)
class SensorModel:
    full_well_e: float
    read_noise_e: float

    def noise_at(self, gain_db: float, steps: float = math.inf) -> NoiseLevel:
        """The noise of samples that are rounded to `steps` steps between black and white."""
        per_electron = 10 ** (gain_db / 20) / self.full_well_e
        return NoiseLevel(math.sqrt(per_electron), math.hypot(self.read_noise_e * per_electron, 12**-0.5 / steps))


IMX250 = SensorModel(full_well_e=10_500, read_noise_e=2.4)


def noise_of(frame: RawFrame) -> NoiseLevel | None:
    """The noise that Sony's polarization sensors have at the frame's gain.

    Too high a level would blur real detail, so whatever is in doubt gives None: a gain that is missing or beyond
    these sensors, another sensor, and a mean of an unknown number of exposures.
    Of a steadied frame, it is the noise of each frame that went in. Of a merged frame, it is that of each exposure,
    which the bracket itself tells where the gain does not.
    """
    if frame.merged:
        return NoiseLevel(*frame.merged.noise).of_mean(frame.averaged_frames) if frame.merged.noise else None
    gain_db = frame.gain_db
    if gain_db is None or single_exposure_noise(frame) is None:
        return None
    sensed = frame.correction.original if frame.correction else frame
    sensed = sensed.unsteadied()
    is_float = sensed.pixels.dtype.kind == "f"
    if is_float and frame.white_level < _MIN_WHITE_COUNT:
        steps = math.inf
    elif is_float and not sensed.steadied and not _sums_whole_counts(sensed):
        return None
    else:
        steps = (frame.white_level - frame.black_level) / counts_per_step(frame.white_level)
    return IMX250.noise_at(gain_db, steps).of_mean(frame.averaged_frames)


def single_exposure_noise(frame: RawFrame) -> NoiseLevel | None:
    """Before rounding and averaging, if the frame is from one of Sony's polarization sensors and says its gain."""
    if frame.merged and frame.merged.noise:
        return NoiseLevel(*frame.merged.noise)
    gain_db = frame.gain_db
    if gain_db is None or not _is_possible(gain_db) or not frame.layout.is_polarized:
        return None
    return IMX250.noise_at(gain_db)


def ratios_holding(ratios: Sequence[float], levels: Array) -> Floats:
    """For each level of a merged frame, with white at 1, the ratio of the longest exposure that it does not clip."""
    rising = np.sort(ratios).astype(np.float32)
    return rising[np.maximum(np.searchsorted(rising, 1 / np.maximum(levels, 1e-12)) - 1, 0)]


def noise_at_gain(gain_db: float) -> NoiseLevel:
    """Of one exposure by Sony's polarization sensors, before rounding."""
    if not _is_possible(gain_db):
        min_db, max_db = _GAINS_DB
        raise InputError(f"These sensors have no gain of {gain_db:g} dB. Choose from {min_db} to {max_db} dB.")
    return IMX250.noise_at(gain_db)


def parse_noise(text: str) -> Noise:
    """`auto`, `none`, a gain such as `24dB`, or a level as `SHOT` or `SHOT,DARK`."""
    bare = text.strip().lower()
    if bare in ("auto", "none"):
        return "auto" if bare == "auto" else None
    try:
        if bare.endswith("db"):
            numbers = [float(bare.removesuffix("db").replace(",", "."))]
        else:
            numbers = [float(part) for part in bare.split(",")]
    except ValueError:
        numbers = []
    if numbers and bare.endswith("db"):
        return noise_at_gain(numbers[0])
    # A bare 0 or 24 is more likely a gain that has lost its unit.
    if len(numbers) <= 2 and any(numbers) and all(0 <= number <= _MAX_DEVIATION for number in numbers):
        return NoiseLevel(*numbers)
    raise InputError(
        f"{text!r} is not a noise level. Write auto, none, a gain such as 24dB, or the standard deviations of shot "
        f"and dark noise as shares of white, up to {_MAX_DEVIATION}, such as 0.01,0.001."
    )


def noise_text(noise: Noise) -> str:
    """What `parse_noise` turns back into the same choice."""
    if isinstance(noise, NoiseLevel):
        return f"{float(noise.shot)},{float(noise.dark)}" if noise.shot or noise.dark else "none"
    return noise or "none"


def _is_possible(gain_db: float) -> bool:
    # Cameras read their limits back with rounding errors.
    return _GAINS_DB[0] - 0.1 <= gain_db <= _GAINS_DB[1] + 0.1


def counts_per_step(white_level: float) -> int:
    """A converter that fills only the top bits shows in the white level: 12 bits in 16 end at 65520."""
    gap = 2 ** math.ceil(math.log2(max(white_level, 1) + 1)) - white_level
    return int(gap) if gap in (4, 16, 64, 256) and white_level >= 255 * gap else 1


def _sums_whole_counts(frame: RawFrame) -> bool:
    """Files do not say how many exposures they average, but a mean gives itself away by its fractions."""
    rows, columns = (max(side // _SAMPLED_SIDE, 1) for side in frame.pixels.shape)
    sums = frame.pixels[::rows, ::columns].astype(np.float64) * frame.averaged_frames
    return bool(np.allclose(sums, np.rint(sums), rtol=2e-7, atol=0))
