"""S3 in areas of an image that has it, and what follows from it."""

from dataclasses import dataclass

import numpy as np

from polarlab.processing.core.arrays import Array

_HAND_WORDS = {1: "right", -1: "left", 0: "no hand"}


@dataclass(frozen=True, eq=False)
class CircularStatistics:
    """Shaped as the arrays of its `RegionStatistics`, with standard uncertainties and 95% intervals."""

    s3: Array
    s3_uncertainty: Array
    s3_interval: Array
    dop: Array
    """Less the upward bias that noise gives it. It passes 1 only where it is marked impossible."""
    dop_uncertainty: Array
    dop_interval: Array
    ellipticity: Array
    """In degrees, within ±45. NaN where the polarization cannot be told from none."""
    ellipticity_uncertainty: Array
    ellipticity_interval: Array
    handedness: Array
    """+1 for right, −1 for left, and 0 where the interval of S3 holds 0."""

    def hand_in_words(self, *at: int) -> str:
        return _HAND_WORDS.get(self.handedness[at], "")

    @staticmethod
    def of(stokes: Array, scatter: Array, allowance: Array, circular: Array, factor: Array) -> "CircularStatistics":
        """From an `Estimate`'s values, and the factor that turns a standard uncertainty into half an interval."""
        s3, s3_scatter, s3_allowance = np.moveaxis(circular, -1, 0)
        vector = np.concatenate([stokes[..., 1:], s3[..., None]], -1)
        chance = np.concatenate([np.diagonal(scatter, 0, -2, -1)[..., 1:], s3_scatter[..., None]], -1)
        covariance, s3_variance = scatter + allowance, s3_scatter + s3_allowance
        with np.errstate(divide="ignore", invalid="ignore"):
            s0 = np.where(stokes[..., 0] > 0, stokes[..., 0], np.nan)
            length, linear = np.linalg.norm(vector, axis=-1), np.hypot(stokes[..., 1], stokes[..., 2])
            turn, tilt = np.arctan2(stokes[..., 2], stokes[..., 1]), np.arctan2(s3, linear)

            def deviation(of_s0: Array, of_linear: Array, of_s3: Array) -> Array:
                # S3 comes from a wave of its own, so its error is taken to be independent.
                weights = np.stack([of_s0, of_linear * np.cos(turn), of_linear * np.sin(turn)], -1)
                others = np.maximum(np.einsum("...i,...ij,...j", weights, covariance, weights), 0)
                return np.asarray(np.sqrt(others + of_s3**2 * s3_variance))

            dop_sd = deviation(-length / s0, np.cos(tilt), np.sin(tilt)) / s0
            sideways = np.nansum(chance * (1 - (vector / length[..., None]) ** 2), -1)
            dop = np.sqrt(np.maximum(length**2 - sideways, 0)) / s0
            is_polarized = length / s0 > np.fmax(1.5 * factor * dop_sd, 1e-6)
            angle = np.where(is_polarized, np.degrees(tilt) / 2, np.nan)
            angle_sd = np.degrees(deviation(0 * s0, -np.sin(tilt), np.cos(tilt)) / length) / 2 + 0 * angle
        s3_sd, ends = np.sqrt(s3_variance), factor[..., None] * [-1, 1]
        return CircularStatistics(
            s3=s3,
            s3_uncertainty=s3_sd,
            s3_interval=s3[..., None] + ends * s3_sd[..., None],
            dop=dop,
            dop_uncertainty=dop_sd,
            dop_interval=np.maximum(dop[..., None] + ends * dop_sd[..., None], 0),
            ellipticity=angle,
            ellipticity_uncertainty=angle_sd,
            ellipticity_interval=np.clip(angle[..., None] + ends * angle_sd[..., None], -45, 45),
            handedness=np.sign(s3) * (np.abs(s3) > np.maximum(factor * s3_sd, 1e-6 * s0)),
        )
