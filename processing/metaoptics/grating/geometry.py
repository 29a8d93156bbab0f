"""Where a grating's orders put their images. Pairs are (rows, columns) of the upright sensor image."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from pydantic import Field

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.metadata import Record

MAX_SENSOR_SIDE_PX = 8192
STOP_CLEARANCE_PX = 1
"""The field stop opens this far past each edge of the scene."""

_MONO_ORDERS = ((-1, 1), (-1, 2), (0, 1), (0, 2))
_COLOUR_ORDERS = ((-2, 1), (-1, 1), (0, 1), (1, 1))
_MAX_PERIOD_RATIO = 24

Pair = tuple[int, int]


class GratingGeometry(Record):
    """Order (n, m) moves the upright image n steps down and m steps right. Steps grow with the wavelength."""

    scene_px: int = Field(ge=16, le=1024)
    guard_px: int = Field(ge=4, le=256)
    """The least gap between two images."""
    wavelengths_um: tuple[float, ...]
    cells: Pair
    """Of the supercell, which repeats across the pupil."""
    cell_pillars: Pair
    """A cell is a block of like pillars."""
    orders: tuple[Pair, Pair, Pair, Pair]
    """Those that are decoded, in the order of the instrument matrix's rows."""

    @property
    def period_pillars(self) -> Pair:
        return self.cells[0] * self.cell_pillars[0], self.cells[1] * self.cell_pillars[1]

    @property
    def stop_px(self) -> int:
        """The side of the square field stop, in the plane of the scene."""
        return self.scene_px + 2 * STOP_CLEARANCE_PX

    @property
    def steps_px(self) -> Array:
        """(wavelengths, 2): how far apart neighbouring orders land."""
        periods = np.array(self.period_pillars)
        first_px = (self.scene_px + self.guard_px) * periods[0] / periods
        return np.asarray(np.divide(self.wavelengths_um, self.wavelengths_um[0])[:, None] * first_px)

    @property
    def shifts_px(self) -> Array:
        """(wavelengths, 4, 2): how far each decoded image lies from the zero order."""
        return np.asarray(self.steps_px[:, None] * self.orders)

    @property
    def zero_order_px(self) -> Array:
        """Where the scene's first pixel would land undeflected, which is off the sensor."""
        return np.asarray(self.guard_px // 2 - np.floor(self.shifts_px.min((0, 1)) + 1e-9))

    @property
    def corners_px(self) -> Array:
        """(wavelengths, 4, 2): where the scene's first pixel lands in each decoded image, with its fraction."""
        return np.asarray(self.zero_order_px + self.shifts_px)

    @property
    def sensor_shape(self) -> Pair:
        rows, columns = np.ceil(self.corners_px.max((0, 1)) - 1e-9) + self.scene_px + self.guard_px // 2
        return int(rows), int(columns)

    def orders_on_sensor(self, colour: int, reach_px: float = 0) -> list[Pair]:
        """All whose image, grown by `reach_px` on each side, touches the sensor."""
        low = np.ceil((-self.scene_px - reach_px - self.zero_order_px) / self.steps_px[colour]).astype(int)
        high = np.floor((reach_px + (self.sensor_shape - self.zero_order_px)) / self.steps_px[colour]).astype(int)
        return list(product(range(low[0], high[0] + 1), range(low[1], high[1] + 1)))

    @property
    def keeps_images_apart(self) -> bool:
        colours, apart_px = range(len(self.wavelengths_um)), self.scene_px + self.guard_px - 1e-6
        all_px = np.concatenate([self.steps_px[each] * self.orders_on_sensor(each, self.guard_px) for each in colours])
        distances_px = np.abs(self.shifts_px.reshape(-1, 1, 2) - all_px).max(-1)
        return bool(((distances_px < apart_px).sum(1) == 1).all())


def plan_geometry(scene_px: int, wavelengths_um: Sequence[float], cell_pillars: int) -> GratingGeometry:
    """The smallest deflections that keep all images apart. Each colour takes a column of its own."""
    common = {"scene_px": scene_px, "guard_px": 4 + 2 * math.ceil(scene_px / 64), "wavelengths_um": wavelengths_um}
    if len(wavelengths_um) == 1:
        return GratingGeometry.model_validate(
            common | {"cells": (16, 16), "cell_pillars": (cell_pillars,) * 2, "orders": _MONO_ORDERS}
        )
    for tall in range(cell_pillars, _MAX_PERIOD_RATIO * cell_pillars // 2 + 1):
        geometry = GratingGeometry.model_validate(
            common | {"cells": (16, 8), "cell_pillars": (tall, cell_pillars), "orders": _COLOUR_ORDERS}
        )
        if not geometry.keeps_images_apart:
            continue
        if max(geometry.sensor_shape) > MAX_SENSOR_SIDE_PX:
            raise InputError(
                f"These images need a sensor {max(geometry.sensor_shape)} pixels wide, and the limit is "
                f"{MAX_SENSOR_SIDE_PX}. Choose a smaller sensor_px, or wavelengths that lie farther apart."
            )
        return geometry
    raise InputError(
        "One colour's images would fall on another's. Choose wavelengths that differ by 5% of the shortest or more, "
        "with none near twice another."
    )
