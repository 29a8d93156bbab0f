"""Scenes of a dataset side by side on a sheet."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.stokes import dolp_and_aop, stokes
from polarlab.processing.display import DisplaySettings
from polarlab.processing.products.intensity import S0
from polarlab.processing.products.polarization import DOLP
from polarlab.processing.render.page import draw_sheet
from polarlab.processing.render.painting import painted
from polarlab.processing.render.sheet import Panel, Sheet, in_rows, size_within

_THUMBNAIL_PX = 160


def prepare_drawing() -> None:
    """Load the kernels, fonts and matplotlib. That takes a second, which can pass while the first scene is decoded."""
    contact_sheet("", [scene_panels("", np.ones((8, 8, 4, 3), np.float32))])


def scene_panels(name: str, channels: Floats) -> tuple[Panel, Panel]:
    """S0 and DoLP of (H, W, 4, C) channels, both under the scene's name."""
    size, display = size_within(channels.shape[1], len(channels), _THUMBNAIL_PX), DisplaySettings()
    # The rows first, as one plane, which spares a full copy of each angle.
    rows = channels.reshape(len(channels), -1)
    low = cv2.resize(rows, (rows.shape[1], size[1]), interpolation=cv2.INTER_AREA).reshape(-1, *channels.shape[1:])
    small = [np.atleast_3d(cv2.resize(low[:, :, k], size, interpolation=cv2.INTER_AREA)) for k in range(4)]
    values = stokes(np.stack(small, axis=2))
    dolp, _ = dolp_and_aop(*(each.sum(axis=2) for each in values))
    grey, scale = S0.legend(display, 1), DOLP.legend(display, 1)
    return Panel(name, painted(values[0], grey), grey), Panel("", painted(dolp, scale), scale)


def contact_sheet(title: str, scenes: Sequence[tuple[Panel, Panel]]) -> Bytes:
    columns = 2 * max(2, math.ceil(math.sqrt(len(scenes) / 2)))
    return draw_sheet(Sheet(in_rows((panel for pair in scenes for panel in pair), columns), title), _THUMBNAIL_PX)
