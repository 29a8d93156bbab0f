"""The instrument matrices of a grating as it was made, from six uniform frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from polarlab.processing.core.arrays import Array

if TYPE_CHECKING:
    from polarlab.processing.metaoptics.design import Design

CALIBRATION_STATES = {
    "H": (1, 1, 0, 0),
    "V": (1, -1, 0, 0),
    "D": (1, 0, 1, 0),
    "A": (1, 0, -1, 0),
    "R": (1, 0, 0, 1),
    "L": (1, 0, 0, -1),
}


@dataclass(frozen=True, eq=False)
class MetaCalibration:
    matrices: Array
    """(wavelengths, 4 images, S0 to S3)"""


def calibrate_grating(design: "Design", frames: Mapping[str, Array]) -> MetaCalibration:
    """From sensor images of the six `CALIBRATION_STATES`, each with an S0 of 1 in every colour."""
    assert design.grating is not None
    geometry = design.grating.geometry
    quarter_px = geometry.scene_px // 4
    corners_px = np.round(geometry.corners_px).astype(int).reshape(-1, 2) + quarter_px
    means = [
        [frames[name][y : y + 2 * quarter_px, x : x + 2 * quarter_px].mean(dtype=float) for y, x in corners_px]
        for name in CALIBRATION_STATES
    ]
    rows = np.linalg.lstsq(np.array(list(CALIBRATION_STATES.values()), float), np.array(means))[0]
    return MetaCalibration(rows.T.reshape(-1, 4, 4))
