"""Pictures of the simulated camera and of its optics. They are made off the window's thread."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from polarlab.app.workflows.meta.live import SimulatedExposure, SimulationRequest
from polarlab.processing.core.arrays import Array
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.system import System
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Sheet

_SHOWN_SPREAD_SHARE = 0.9
_MIN_SPREAD_REACH_PX = 12
_SPREAD_GAMMA = 3.0


def sheet_of(request: SimulationRequest, outcome: SimulatedExposure) -> Sheet:
    colour = min(request.colour, len(outcome.truth) - 1)
    if request.shows_optics:
        return optics_sheet(outcome.design, outcome.system, colour)
    return camera_sheet(outcome, colour, request.error_top)


def camera_sheet(outcome: SimulatedExposure, colour: int, error_top: float) -> Sheet:
    grey = Legend("Scene and S0", ColourMap.GREY, gamma=2.2)
    signed = Legend("S1, S2 and S3", ColourMap.SIGNED, -0.5, 0.5)
    error = Legend("Recovered − true", ColourMap.SIGNED, -error_top, error_top)
    degree = Legend("Degree of polarization", ColourMap.VIRIDIS)
    # Whole powers of two keep the scale from flickering with the scene.
    sensor = replace(
        grey, title="Sensor image", high=2.0 ** math.ceil(math.log2(max(float(outcome.image.max()), 1e-3)))
    )
    scene, truth, estimate = outcome.scene[colour], outcome.truth[colour], outcome.estimate[colour]
    scales = (grey, signed, signed, signed)
    true_titles = [f"True S{index}" for index in range(4)]
    if outcome.light == "coherent":
        true_titles[0] = "True S0, polarized part"
    if not outcome.knows_s3:
        true_titles[3] = "S3 unknown, taken as 0"
    polarized_share = np.sqrt((scene[1:] ** 2).sum(0)) / np.maximum(scene[0], 1e-6)
    rows = (
        [panel_of_values("Scene", np.dstack(list(outcome.scene[::-1, 0])), grey)],
        [panel_of_values(sensor.title, outcome.image, sensor)],
        [panel_of_values(degree.title, polarized_share, degree)],
    )
    for i in range(4):
        rows[0].append(panel_of_values(true_titles[i], truth[i], scales[i]))
        rows[1].append(panel_of_values(f"Recovered S{i}", estimate[i], scales[i]))
        rows[2].append(panel_of_values(f"Error of S{i}", estimate[i] - truth[i], error))
    return Sheet(rows, shows_cells=True)


@lru_cache(maxsize=1)
def optics_sheet(design: Design, system: System, colour: int) -> Sheet:
    rows = []
    if mask := design.mask:
        sides_nm = 1000 * np.stack([mask.a_um, mask.b_um])
        low_nm, high_nm = 10 * (sides_nm.min() // 10), 10 * (sides_nm.max() // 10 + 1)
        side, turn = Legend("Sides a and b", ColourMap.VIRIDIS, low_nm, high_nm, " nm"), Legend.wheel("Rotation θ")
        maps = ("Mask: side a", sides_nm[0], side), ("Mask: side b", sides_nm[1], side)
        rows.append([panel_of_values(*each) for each in maps])
        rows[0].append(panel_of_values("Mask: rotation θ", np.degrees(mask.theta_rad) % 180, turn))
    spread = _bright_middle(system.point_spread[colour])
    grey = Legend("Spread of S0 / its peak", ColourMap.GREY, gamma=_SPREAD_GAMMA)
    signed = Legend("Spread of S1 to S3 / that peak", ColourMap.SIGNED, -1, 1, gamma=_SPREAD_GAMMA)
    rows.append(
        [
            panel_of_values(f"Point spread of S{i}, {len(values)} px across", values, signed if i else grey)
            for i, values in enumerate(spread / max(spread[0].max(), 1e-30))
        ]
    )
    return Sheet(rows, shows_cells=True)


def _bright_middle(spread: Array) -> Array:
    """The smallest square about the point that holds most of the light."""
    middle = spread.shape[-1] // 2
    offsets_px = np.abs(np.arange(spread.shape[-1]) - middle)
    within = np.bincount(np.maximum.outer(offsets_px, offsets_px).ravel(), spread[0].ravel()).cumsum()
    reach = min(int(np.searchsorted(within, _SHOWN_SPREAD_SHARE * within[-1])) + _MIN_SPREAD_REACH_PX, middle - 1)
    return spread[:, middle - reach : middle + reach + 1, middle - reach : middle + reach + 1]
