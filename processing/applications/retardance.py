"""Retardance and fast axis of a clear sample under circular light.

A linear retarder turns the Poincaré sphere about an axis in its equator. One such turn takes the reference's light
to the sample's, so the small linear part that a real circular polarizer leaves is removed exactly. S3 is not
measured: it follows from the light being fully polarized, and from its stated handedness.
"""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.errors import InputError
from polarlab.processing.image import PolarImage
from polarlab.processing.validity import Invalid

MAX_RETARDANCE_DEG = 90.0
MAX_REFERENCE_DOLP = 0.3
NEAR_LIMIT_DOLP = 0.98

ILLUMINATION = (
    "Needs fully polarized circular light behind the sample, no analyser, and a sample that neither scatters nor "
    "polarizes. The camera cannot tell circular light from unpolarized, nor its handedness: the wrong one turns "
    "every axis by 90°."
)
RANGE = (
    "Retardance is read from 0° to 90°, a quarter wave. More folds back: 100° reads as 80°, and from 180° to 360° "
    "the axis also turns by 90°. Noise raises readings near 0°."
)


class Handedness(StrEnum):
    RIGHT = "right"
    """The electric field turns clockwise as the camera sees it."""
    LEFT = "left"


@dataclass(frozen=True, eq=False)
class Birefringence:
    """Maps shaped (H, W, C), finite everywhere."""

    retardance_deg: Floats
    fast_axis_deg: Floats
    """In [0, 180), counter-clockwise from image right. It means nothing where there is no retardance."""
    valid: Array
    """False where either image is clipped or dark, or the reference's light is not circular."""
    near_limit: Array
    """True within about 11° of a quarter wave, where noise is magnified and the retardance may have folded back."""
    handedness: Handedness

    def retardance_nm(self, wavelengths_nm: tuple[float, ...]) -> Floats:
        """The path difference, given each colour's wavelength."""
        if len(wavelengths_nm) != self.valid.shape[2] or not all(100 <= each <= 3000 for each in wavelengths_nm):
            raise InputError(f"Give one wavelength in nm, from 100 to 3000, a colour: {self.valid.shape[2]} in all.")
        return np.asarray(self.retardance_deg * np.array(wavelengths_nm, np.float32) / 360, np.float32)


def birefringence(sample: PolarImage, reference: PolarImage | None, handedness: Handedness | str) -> Birefringence:
    """Compare a sample with the empty field. Both images are made in one way, as `Reference.image` does."""
    if reference is None:
        raise InputError("Birefringence needs a reference. Take the sample out and record the empty field first.")
    if handedness not in tuple(Handedness):
        raise InputError(f"Circular light is right or left, not {handedness!r}. State one of the two.")
    if sample.s0.shape != reference.s0.shape:
        raise InputError("The reference differs from the sample in size or colours. Record a new reference.")
    valid = circular_area(reference) & _lit(sample)
    (q0, u0, v0), (q, u, v) = _on_sphere(reference), _on_sphere(sample)
    direction_rad = np.arctan2(u - u0, q - q0)
    cosine, sine = np.cos(direction_rad), np.sin(direction_rad)
    turn_rad = np.arctan2(q * cosine + u * sine, v) - np.arctan2(q0 * cosine + u0 * sine, v0)
    # Right-handed light leaves polarized 45° counter-clockwise of the fast axis.
    axis_deg = (np.degrees(direction_rad) / 2 + (135 if handedness == Handedness.RIGHT else 225)) % 180
    retardance_deg = np.degrees(np.abs(turn_rad))
    near_limit = valid & (sample.dolp > NEAR_LIMIT_DOLP)
    return Birefringence(retardance_deg, axis_deg, valid, near_limit, Handedness(handedness))


def circular_area(reference: PolarImage) -> Array:
    """(H, W, C): where a reference can serve. One that mostly shows other light is refused."""
    lit = _lit(reference)
    if not lit.any():
        raise InputError("The reference is clipped or dark everywhere. Change the exposure and record it again.")
    # Smoothing keeps noise from passing for linear light.
    s0, s1, s2 = (np.atleast_3d(cv2.blur(each, (5, 5))) for each in (reference.s0, reference.s1, reference.s2))
    circular: Array = lit & (s1 * s1 + s2 * s2 <= (MAX_REFERENCE_DOLP * s0) ** 2)
    if 2 * np.count_nonzero(circular) < np.count_nonzero(lit):
        raise InputError(
            f"The reference does not show circular light: its DoLP is {np.median(reference.dolp[lit]):.2f}, and must "
            f"be under {MAX_REFERENCE_DOLP}. Light the empty field through a circular polarizer and record it again."
        )
    return circular


def _lit(image: PolarImage) -> Array:
    lit: Array = (image.validity & np.uint8(Invalid.CLIPPED | Invalid.DARK)) == 0
    return lit


def _on_sphere(image: PolarImage) -> tuple[Array, Array, Array]:
    """S1, S2 and the size of S3, for light with an S0 of 1."""
    length = np.maximum(np.maximum(image.s0, np.hypot(image.s1, image.s2)), np.float32(1e-20))
    q, u = image.s1 / length, image.s2 / length
    return q, u, np.sqrt(np.maximum(1 - q * q - u * u, 0))
