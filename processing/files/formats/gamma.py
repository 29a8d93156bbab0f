"""Undoing the gamma that a file states. Programs also add that tag without converting, so the user must confirm it."""

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.decoding import Gamma


class GammaNeededError(InputError):
    """The file states a gamma, and the user must say whether it holds."""


def is_linear(gamma: Gamma | None) -> bool:
    return gamma is None or (gamma != "srgb" and abs(gamma - 1) < 0.005)


def linearized(samples: Array, gamma: Gamma, white_level: float) -> Floats:
    """Black and white keep their codes."""
    shares = np.maximum(samples, 0).astype(np.float32) / np.float32(white_level)
    if gamma == "srgb":
        shares = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    else:
        shares **= np.float32(1 / gamma)
    linear: Floats = shares * np.float32(white_level)
    return linear


def require_stated(gamma: Gamma, choice: str | None) -> None:
    """The samples cannot settle it: a real sensor misses I0 + I90 = I45 + I135 by as much as a gamma makes it."""
    if choice is None:
        tag = "sRGB's gamma" if gamma == "srgb" else f"a gamma of {1 / gamma:.2g}"
        raise GammaNeededError(
            f"It is tagged with {tag}, but programs also put that tag on linear samples. Add --gamma undo if the "
            "camera or an editor applied a gamma, or --gamma ignore if they are the sensor's own counts."
        )
