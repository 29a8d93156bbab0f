"""Judging whether the light of a step is fit to calibrate with."""

import numpy as np

from polarlab.app.workflows.acquire.averaging import Average
from polarlab.processing.calibration.channels import sites
from polarlab.processing.calibration.contrast import PolarizerDolp, contrast_fault, dolp_by_colour
from polarlab.processing.calibration.darks import uncut
from polarlab.processing.calibration.errors import UnfitLightError
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.stokes import exact_dolp_and_aop, stokes

# Stuck and hot pixels clip in any light, and are far rarer than this.
MAX_CLIPPED_SHARE = 0.002
MIN_LEVEL = 0.1
MAX_DARK_LEVEL = 0.03
# An uncalibrated sensor shows a little DoLP of its own.
MAX_FLAT_DOLP = 0.05
# A sweep by hand relies on the flat light.
MAX_FLAT_DOLP_BY_HAND = 0.02
# One angle shows the gains that the whole sweep takes out, so it is judged less strictly.
_ONE_ANGLE_SLACK = 0.025
MAX_FLICKER = 0.05


def cell_levels(reading: Average, dark: Average | None = None) -> Array:
    """(P, P): the level of each place in the mosaic's period, where white is 1. Hot pixels do not count."""
    samples, layout = reading.above(dark), reading.frame.layout
    return np.reshape([_trimmed_mean(samples[pixels]) for pixels, _, _ in sites(layout)], (layout.period, -1))


def channel_levels(reading: Average, dark: Average | None = None) -> Array:
    """(4, C): the level of each angle and colour."""
    layout, cell = reading.frame.layout, cell_levels(reading, dark)
    indices = layout.channel_indices(layout.period, layout.period).ravel()
    return np.reshape(np.bincount(indices, cell.ravel()) / np.bincount(indices), (4, layout.colours))


def dolp_and_aop_deg(channels: Array) -> tuple[Array, Array]:
    """Of levels whose first axis is the four angles."""
    s0, s1, s2 = (values[..., 0] for values in stokes(np.moveaxis(channels, 0, -1)[..., None]))
    return exact_dolp_and_aop(np.maximum(s0, 1e-9), s1, s2)


def wrapped_deg(difference_deg: Array | float) -> Array:
    """From -90° to 90°."""
    return np.asarray((difference_deg + 90) % 180 - 90)


def raw_mosaic(frame: RawFrame) -> RawFrame:
    if not frame.layout.is_polarized:
        raise InputError("A plain mono sensor measures no polarization. Calibrate a polarization camera.")
    return frame.uncorrected()


def raw_dark(frame: RawFrame) -> RawFrame:
    return uncut(raw_mosaic(frame))


def require_dark(reading: Average) -> None:
    if (level := cell_levels(reading).max()) > MAX_DARK_LEVEL:
        raise UnfitLightError(
            f"The dark frames read {level:.1%} of white, so light leaks in or the black level is wrong. "
            "Cover the lens fully, and repeat the step."
        )


def require_flat(reading: Average, dark: Average | None, max_dolp: float) -> None:
    require_usable(reading, dark)
    dolp, _ = dolp_and_aop_deg(channel_levels(reading, dark))
    if dolp.max() > max_dolp:
        raise UnfitLightError(
            f"The flat light is polarized (DoLP {dolp.max():.3f}; at most {max_dolp} will do). Take any "
            "polarizer away, and use a diffuser seen head-on, not a screen or the sky."
        )


def require_polarized(
    reading: Average, dark: Average | None, polarizer_dolp: PolarizerDolp, min_efficiency: float | None
) -> None:
    require_usable(reading, dark)
    dolp, _ = dolp_and_aop_deg(channel_levels(reading, dark))
    efficiency = dolp / dolp_by_colour(polarizer_dolp, len(dolp))
    if fault := contrast_fault(efficiency, polarizer_dolp, min_efficiency, _ONE_ANGLE_SLACK):
        hint = " The quick check tells whether the layout is wrong." * bool(dolp.min() < 0.75)
        raise UnfitLightError(fault + hint)


def require_usable(reading: Average, dark: Average | None = None) -> None:
    """Neither clipped, dim nor flickering."""
    if (clipped_share := max(each.clipped_share for each in reading.readings)) > MAX_CLIPPED_SHARE:
        raise UnfitLightError(f"{clipped_share:.1%} of the pixels clip. Dim the light, and repeat the step.")
    cell, layout = cell_levels(reading, dark), reading.frame.layout
    colours = layout.colour_indices(layout.period, layout.period)
    if (level := min(cell[colours == colour].max() for colour in range(layout.colours))) < MIN_LEVEL:
        raise UnfitLightError(
            f"The light is too dim: its weakest colour reaches {max(level, 0):.0%} of white, and {MIN_LEVEL:.0%} "
            "is needed. Uncover the lens, or use a brighter white light."
        )
    if (flicker := np.ptp([each.level for each in reading.readings]) / cell.mean()) > MAX_FLICKER:
        raise UnfitLightError(
            f"The light changed by {flicker:.0%} between frames. Use a steady lamp, and keep everything still."
        )


def _trimmed_mean(samples: Array) -> float:
    low, high = np.quantile(samples, (0.01, 0.99))
    return float(np.clip(samples, low, high).mean(dtype=np.float64))
