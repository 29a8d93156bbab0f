"""Detecting a calibration that was made in unfit light. New and stored ones get the same checks."""

import numpy as np

from polarlab.processing.calibration import balance, darks
from polarlab.processing.calibration.channels import block_means, channel_means, polarization
from polarlab.processing.calibration.contrast import contrast_fault
from polarlab.processing.calibration.maps import CalibrationMaps
from polarlab.processing.core.arrays import Array

COVER_THE_LENS = "Cover the lens fully, and take the darks again."
_MAX_UNPROVEN_OFFSET = 0.01
_LOCAL_SLACK = 0.015
"""Slanting rays cost the corners a little efficiency."""


def find_fault(calibration: CalibrationMaps) -> str | None:
    return dark_fault(calibration) or (_unswept_fault if calibration.efficiency is None else _sweep_fault)(calibration)


def dark_fault(calibration: CalibrationMaps) -> str | None:
    """A pattern is the sensor's own only if darks at two exposures show it to be."""
    if calibration.dark is None or calibration.knows_dark_current:
        return None
    made = calibration.info.frame
    dark = calibration.dark / np.float32(made.white_level - made.black_level)
    if spread := darks.pattern(dark, calibration.layout, ~calibration.defects, made.gain_db, made.exposure_s):
        return (
            f"The darks differ by {spread:.2%} of white between colours, angles or places, so light leaks in. "
            f"{COVER_THE_LENS} If the pattern is the sensor's own, add darks at a second exposure."
        )
    return None


def mean_efficiency(calibration: CalibrationMaps) -> Array:
    """Of each colour, in a calibration that has a sweep."""
    means = channel_means(_aligned_efficiency(calibration), calibration.layout, ~calibration.defects)
    return np.asarray(means.mean(axis=0))


def dark_offset(calibration: CalibrationMaps) -> float:
    """How far the darks lie above the stated black, as a share of white."""
    assert calibration.dark is not None
    made = calibration.info.frame
    level = float(calibration.dark.mean(where=~calibration.defects, dtype=np.float64))
    return (level - made.black_level) / (made.white_level - made.black_level)


def _aligned_efficiency(calibration: CalibrationMaps) -> Array:
    """The part along each pixel's nominal axis, which noise does not lift as it does a length."""
    assert calibration.efficiency is not None
    assert calibration.angle_error_deg is not None
    return np.asarray(calibration.efficiency * np.cos(np.radians(2 * calibration.angle_error_deg)))


def _sweep_fault(calibration: CalibrationMaps) -> str | None:
    stated = calibration.info.polarizer_dolp, calibration.info.min_efficiency
    blocks, error = block_means(_aligned_efficiency(calibration), calibration.layout, ~calibration.defects)
    return contrast_fault(np.nanmean(blocks, axis=(0, 1)), *stated) or contrast_fault(
        blocks.mean(axis=1), *stated, _LOCAL_SLACK + 3 * error, " in part of the view"
    )


def _unswept_fault(calibration: CalibrationMaps) -> str | None:
    """Without a sweep, nothing else speaks for the darks or the flat light."""
    layout = calibration.layout
    is_unproven = calibration.dark is not None and not calibration.knows_dark_current
    if is_unproven and (offset := dark_offset(calibration)) > _MAX_UNPROVEN_OFFSET:
        return (
            f"The darks lie {offset:.1%} of white above the black level, which may be light. "
            "State the black level, or add darks at a second exposure."
        )
    if calibration.flat is not None and layout.is_polarized:
        dolp = np.abs(polarization(channel_means(calibration.flat, layout, ~calibration.defects))).max()
        if dolp > balance.max_untold_dolp(calibration.flat.size, layout.colours):
            return f"The flat field reads DoLP {dolp:.3f}, which may be its light's. Add a sweep of a polarizer."
    return None
