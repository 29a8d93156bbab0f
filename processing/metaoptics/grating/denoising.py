"""Taking noise out of Stokes images where colour and polarization are locally even, and nowhere else.

Around each pixel, a plane is fitted as one multiple of the brightness, which keeps all of its texture. What the fit
leaves is kept as far as it exceeds the noise. That is read from the image, so that a clean one stays as it is, but
only up to the sensor's own, so that a fine pattern is not taken for noise.
"""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats

_FIT_WINDOW_PX, _MISFIT_WINDOW_PX = 5, 3
_NOISE_MARGIN = 1.1
"""A misfit up to this many times the noise's variance is taken for noise."""
_TINY = np.float32(1e-30)


def remove_noise(stokes: Floats, max_variances: Array) -> None:
    """From (wavelengths, 4, H, W), in place. `max_variances` is (wavelengths, 4)."""
    brightness = stokes[:, 0].mean(0)
    scale = brightness / (_mean(brightness * brightness, _FIT_WINDOW_PX) + _TINY)
    groups = [(planes[1:], variances[1:]) for planes, variances in zip(stokes, max_variances, strict=True)]
    if len(stokes) > 1:
        groups.append((stokes[:, 0], max_variances[:, 0]))
    for planes, variances in groups:
        misfits = [each - scale * _mean(each * brightness, _FIT_WINDOW_PX) for each in planes]
        variance = _mean((misfits[0] ** 2 + misfits[1] ** 2 + misfits[2] ** 2) / 3, _MISFIT_WINDOW_PX)
        noise = np.float32(_NOISE_MARGIN * min(np.median(variance[::5, ::5]), variances.mean()))
        share = noise / np.maximum(variance, noise + _TINY)
        for plane, misfit in zip(planes, misfits, strict=True):
            plane -= share * misfit


def _mean(values: Array, side_px: int) -> Array:
    return cv2.blur(values, (side_px, side_px))
