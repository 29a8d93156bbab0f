"""Scenes for two experiments with known answers: sugar solutions, and a stressed part under circular light."""

import numpy as np

from polarlab.drivers.simulated import optics
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.region import Region

PATH_DM = 1.0
CONCENTRATIONS_G_PER_ML = (0.1, 0.2, 0.3, 0.4)
"""Sucrose in the four cells, in reading order."""
SCREEN_AOP_DEG = 20.0
"""The stronger solutions turn it through 0°, where AoP wraps."""

CENTRE_RETARDANCE_NM = 45.0
PLATE_RETARDANCE_NM = optics.WAVELENGTHS_NM[1] / 8
PLATE_FAST_AXIS_DEG = 30.0
_LIGHT = (0.032, -0.024, float(np.sqrt(1 - 0.04**2)))
"""S1, S2 and S3 of right-handed light from a slightly imperfect circular polarizer."""


def cell_region(index: int, width: int, height: int) -> Region:
    """A square well inside one of the four cells."""
    side = min(width, height) // 5
    return Region(
        width * (1 + 2 * (index % 2)) // 4 - side // 2, height * (1 + 2 * (index // 2)) // 4 - side // 2, side, side
    )


def sugar_cells(width: int, height: int, *, filled: bool) -> Scene:
    """Four tubes, seen end-on before a polarized screen. Unless `filled` with solutions, they hold water."""
    rows, columns = np.ogrid[-1 : height + 1, -1 : width + 1]
    radius = 0.2 * min(width, height)
    shapes, lights = [], []
    screen = np.ones((height + 2, width + 2))
    for index, concentration in enumerate(CONCENTRATIONS_G_PER_ML):
        x, y, side, _ = cell_region(index, width, height)
        distance = np.hypot(columns - x - side / 2, rows - y - side / 2)
        screen -= _inside(distance - 1.08 * radius)
        shapes.append(_inside(distance - radius))
        turns = [optics.sucrose_rotation_deg(concentration * filled, PATH_DM, nm) for nm in optics.WAVELENGTHS_NM]
        lights.append(0.75 * optics.linear_light(SCREEN_AOP_DEG - np.array(turns)))
    lights.append(0.85 * optics.linear_light(np.full(3, SCREEN_AOP_DEG)))
    return Scene.of_shapes(np.array([*shapes, screen]), np.array(lights))


def stress_truth(width: int, height: int) -> tuple[Array, Array]:
    """Retardance in nm and fast axis in degrees, as (H, W), of a squeezed disc beside an eighth-wave plate."""
    rows, columns = np.mgrid[:height, :width].astype(np.float32)
    radius = min(0.3 * width, 0.42 * height)
    x, y = (columns - 0.36 * width) / radius, (height / 2 - rows) / radius
    stress, tensile_deg = optics.loaded_disc_stress(x, y)
    # Capping stands for the plastic's yielding under the jaws. As in polycarbonate, the tensile axis is the slow one.
    retardance_nm = CENTRE_RETARDANCE_NM * np.minimum(stress, 6) * (np.hypot(x, y) < 1)
    plate = (np.abs(columns - 0.83 * width) < 0.1 * width) & (np.abs(y) < 0.5)
    return np.where(plate, PLATE_RETARDANCE_NM, retardance_nm), np.where(
        plate, PLATE_FAST_AXIS_DEG, (tensile_deg + 90) % 180
    )


def circular_field(width: int, height: int, *, loaded: bool) -> Scene:
    """A right-handed circular backlight: empty, or `loaded` with the parts of `stress_truth`."""
    retardance_nm, axis_deg = (np.pad(each, 1, mode="edge").astype(np.float32) for each in stress_truth(width, height))
    _, cosine, sine = optics.linear_light(axis_deg)
    along, across = _LIGHT[0] * cosine + _LIGHT[1] * sine, _LIGHT[1] * cosine - _LIGHT[0] * sine
    shapes = []
    for wavelength_nm in optics.WAVELENGTHS_NM:
        delay_rad = 2 * np.pi * loaded / wavelength_nm * retardance_nm
        turned = across * np.cos(delay_rad) + _LIGHT[2] * np.sin(delay_rad)
        shapes += [np.ones_like(along), along * cosine - turned * sine, along * sine + turned * cosine]
    lights = [0.85 * np.outer(unit, band) for band in np.eye(3) for unit in np.eye(3)]
    return Scene.of_shapes(np.array(shapes), np.array(lights))


def _inside(distance_px: Array) -> Array:
    share: Array = np.clip(0.5 - distance_px / 4, 0, 1)
    return share
