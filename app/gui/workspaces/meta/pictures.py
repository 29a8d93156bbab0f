"""Pictures of the simulated camera and of its optics. They are made off the window's thread."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from polarlab.app.workflows.meta.live import SimulatedExposure, SimulationRequest
from polarlab.processing.core.arrays import Array
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.figure import Scales, degree_of_polarization, grey_panel, stokes_rows, unknown_panel
from polarlab.processing.metaoptics.system import System
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Sheet

_SHOWN_SPREAD_SHARE = 0.9
_MIN_SPREAD_REACH_PX = 12
_SPREAD_GAMMA = 3.0
_MOVING_SENSOR_PX = 384


def sheet_of(request: SimulationRequest, outcome: SimulatedExposure) -> Sheet:
    colour = min(request.colour, len(outcome.truth) - 1)
    if request.shows_optics:
        return optics_sheet(outcome.design, outcome.system, colour)
    scales = outcome.scales
    polarized, error = request.polarized_top or scales.polarized, request.error_top or scales.error
    return camera_sheet(outcome, colour, replace(scales, polarized=polarized, error=error))


def camera_sheet(outcome: SimulatedExposure, colour: int, scales: Scales) -> Sheet:
    scene, image = outcome.scene, outcome.image
    rows = stokes_rows(outcome.truth[colour], outcome.estimate[colour], scales)
    if outcome.light == "coherent":
        rows[0][0] = replace(rows[0][0], title="True S0, polarized part")
    if not outcome.knows_s3:
        rows[0][3] = unknown_panel("S3 unknown, taken as 0", scene.shape[-2:])
    if not outcome.is_held and (step := max(image.shape) // _MOVING_SENSOR_PX) > 1:
        image = image[::step, ::step]
    intensity = np.moveaxis(scene[::-1, 0], 0, -1) if len(scene) == 3 else scene[colour, 0]
    degree = Legend("Degree of polarization", ColourMap.VIRIDIS, 0, scales.degree)
    firsts = (
        grey_panel("Scene", intensity, scales.scene),
        grey_panel("Sensor image", image, scales.sensor),
        panel_of_values(degree.title, degree_of_polarization(scene[colour]), degree),
    )
    return Sheet([[first, *row] for first, row in zip(firsts, rows, strict=True)], shows_cells=True)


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
