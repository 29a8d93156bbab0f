"""Pictures of the simulated camera and of its optics. They are made off the window's thread."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from polarlab.app.workflows.meta.live import SimulatedExposure, SimulationRequest
from polarlab.processing.core.arrays import Array
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.metaoptics.design import Design, ImagingSystem
from polarlab.processing.metaoptics.figure import Scales, degree_of_polarization, grey_panel, stokes_rows, unknown_panel
from polarlab.processing.metaoptics.grating.system import GratingSystem
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Panel, Sheet

_SHOWN_SPREAD_SHARE = 0.9
_MIN_SPREAD_REACH_PX = 12
_SPREAD_GAMMA = 3.0
_SPREAD = Legend("Spread of S0 / its peak", ColourMap.GREY, gamma=_SPREAD_GAMMA)
_ORDER_REACH_PX = 16
_MOVING_SENSOR_PX = _MAP_PX = 384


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
def optics_sheet(design: Design, system: ImagingSystem, colour: int) -> Sheet:
    if isinstance(system, GratingSystem):
        return _grating_sheet(system, colour)
    spread = _bright_middle(system.point_spread[colour])
    signed = Legend("Spread of S1 to S3 / that peak", ColourMap.SIGNED, -1, 1, gamma=_SPREAD_GAMMA)
    spreads = [
        panel_of_values(f"Point spread of S{i}, {len(values)} px across", values, signed if i else _SPREAD)
        for i, values in enumerate(spread / max(spread[0].max(), 1e-30))
    ]
    mask = design.mask
    return Sheet(
        [_pillars("Mask", mask.a_um, mask.b_um, mask.theta_rad), spreads] if mask else [spreads], shows_cells=True
    )


def _pillars(name: str, a_um: Array, b_um: Array, theta_rad: Array) -> list[Panel]:
    sides_nm = 1000 * np.stack([a_um, b_um])
    low_nm, high_nm = 10 * (sides_nm.min() // 10), 10 * (sides_nm.max() // 10 + 1)
    side = Legend("Sides a and b", ColourMap.VIRIDIS, low_nm, high_nm, " nm")
    return [
        panel_of_values(f"{name}: side a", sides_nm[0], side),
        panel_of_values(f"{name}: side b", sides_nm[1], side),
        panel_of_values(f"{name}: rotation θ", np.degrees(theta_rad) % 180, Legend.wheel("Rotation θ")),
    ]


def _grating_sheet(system: GratingSystem, colour: int) -> Sheet:
    """A square of the grating, each image's share of each Stokes value, and each image's blur."""
    grating, geometry, mask = system.grating, system.grating.geometry, system.grating.mask
    along = np.arange(max(geometry.period_pillars))
    cells = np.ix_(*(along // size % count for size, count in zip(geometry.cell_pillars, geometry.cells, strict=True)))
    pillars = _pillars("Grating", mask.a_um[cells], mask.b_um[cells], mask.theta_rad[cells])

    matrix, corners_px = (
        grating.matrices(system.bandwidth_nm)[colour],
        np.round(geometry.corners_px[colour]).astype(int),
    )
    step = max(max(geometry.sensor_shape) // _MAP_PX, 1)
    maps = np.zeros((4, *np.floor_divide(geometry.sensor_shape, step)), np.float32)
    for shares, (top, left) in zip(matrix, corners_px // step, strict=True):
        maps[:, top : top + geometry.scene_px // step, left : left + geometry.scene_px // step] = shares[:, None, None]
    reach = float(f"{100 * matrix.max():.2g}")
    share = Legend("Share that an image takes", ColourMap.SIGNED, -reach, reach, "%")
    shares = [panel_of_values(f"Where S{i} lands", 100 * values, share) for i, values in enumerate(maps)]

    spread, reach_px = system.point_spread[colour, 0], min(_ORDER_REACH_PX, geometry.scene_px // 2 - 1)
    offsets_px = np.arange(-reach_px, reach_px + 1) + geometry.scene_px // 2
    points = np.stack([spread[np.ix_(top + offsets_px, left + offsets_px)] for top, left in corners_px])
    # A single pixel rings when it moves by part of a pixel, which a spot of two does not.
    points = np.stack([cv2.GaussianBlur(each, (3, 3), 0) for each in points])
    spreads = [
        panel_of_values(f"Blur of image {i}, {len(values)} px shown", values, _SPREAD)
        for i, values in enumerate(points / points.max(), 1)
    ]
    return Sheet([pillars, shares, spreads], shows_cells=True)


def _bright_middle(spread: Array) -> Array:
    """The smallest square about the point that holds most of the light."""
    middle = spread.shape[-1] // 2
    offsets_px = np.abs(np.arange(spread.shape[-1]) - middle)
    within = np.bincount(np.maximum.outer(offsets_px, offsets_px).ravel(), spread[0].ravel()).cumsum()
    reach = min(int(np.searchsorted(within, _SHOWN_SPREAD_SHARE * within[-1])) + _MIN_SPREAD_REACH_PX, middle - 1)
    return spread[:, middle - reach : middle + reach + 1, middle - reach : middle + reach + 1]
