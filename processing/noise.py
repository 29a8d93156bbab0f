"""How noisy a frame's samples are."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from polarlab.processing.arrays import Floats
from polarlab.processing.errors import InputError
from polarlab.processing.frames import RawFrame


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

    def added_to(self, samples: Floats, rng: Generator) -> Floats:
        noisy: Floats = samples + np.sqrt(self.variance(samples)) * rng.standard_normal(samples.shape, np.float32)
        return noisy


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
    """The noise that Sony's polarization sensors have at the frame's gain. Without a gain it is unknown."""
    if frame.gain_db is None:
        return None
    return IMX250.noise_at(frame.gain_db, frame.white_level - frame.black_level)
