"""AoP as strokes.

Strokes are (N, 2, 2): both ends of each as (x, y), with y down and the picture's corner at (0, 0). One shows the mean
light of a square, and is longer where DoLP is higher. Squares that are dark, mostly spoiled, impossible or polarized
less than 5% have none.
"""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import dolp_and_aop
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.light import Light
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, Planes
from polarlab.processing.images.validity import DARK_CELL_SUM, IMPOSSIBLE_DOLP, Invalid
from polarlab.processing.render.sheet import Panel, size_within

STROKES_ACROSS = 32
"""How many fit along a picture's longer side, unless a spacing is given."""
STROKE_RGB = (255, 255, 255)
"""Edged in black. Any hue would pass for a value of the map beneath."""

_MIN_DOLP = 0.05
_SPOILED = Invalid.CLIPPED | Invalid.DEFECTIVE | Invalid.MOVED
_SUBPIXEL_BITS = 4
_PX_PER_THICKNESS = 600


def aop_strokes(image: PolarImage, spacing: int) -> Floats:
    """Over all colours, in squares of `spacing` pixels."""
    if spacing < 1:
        raise InputError(f"Strokes cannot lie {spacing} pixels apart. Use a spacing of 1 or more.")
    rows, columns = image.height // spacing, image.width // spacing
    usable = ~(image.validity & _SPOILED).any(2)
    planes = np.stack([usable, *(usable * values.mean(2) for values in (image.s0, image.s1, image.s2))])
    squares = planes[:, : rows * spacing, : columns * spacing].reshape(4, rows, spacing, columns, spacing)
    return _strokes(*squares.mean((2, 4))) * np.float32(spacing)


def strokes_of(planes: Planes, region: Region, colour: int | None = None, dolp_top: float = 1.0) -> Floats:
    """In the pixels of `planes`, which show `region`. The squares are the same at every size that it is shown in.

    A stroke fills its square from `dolp_top` up.
    """
    height, width = planes.marks.shape
    count = planes.channels.shape[1]
    colours = range(count) if colour is None or count == 1 else range(colour, colour + 1)
    light, marks = Light(planes.channels[:, colours.start : colours.stop], is_summed=True), planes.marks
    dark, spoiled = sum(DARK_BITS[each] for each in colours), CLIPPED_BIT | sum(FAULTY_BITS[each] for each in colours)
    usable = (marks & spoiled == 0) & (marks & dark != dark)
    means = (np.where(usable, each[0] / len(colours), 0) for each in (light.s0, light.s1, light.s2))
    size = size_within(region.width, region.height, min(STROKES_ACROSS, max(width, height)))
    share, s0, s1, s2 = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in (usable, *means)
    )
    return _strokes(share, s0, s1, s2, (width / size[0], height / size[1]), dolp_top)


def with_strokes_drawn(panel: Panel) -> Array:
    """Its pixels, in 8 or 16 bits, for a file that holds nothing else."""
    if panel.strokes is None:
        return panel.pixels
    pixels = np.array(panel.pixels, order="C")
    draw_strokes(pixels, panel.strokes, max(round(max(pixels.shape[:2]) / _PX_PER_THICKNESS), 1))
    return pixels


def draw_strokes(pixels: Array, strokes: Array, thickness_px: int) -> None:
    lines, scale = (
        list(np.rint((strokes - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)),
        np.iinfo(pixels.dtype).max // 255,
    )
    for rgb, width in (((0, 0, 0), 2 * thickness_px + 1), (STROKE_RGB, thickness_px)):
        cv2.polylines(pixels, lines, False, [scale * each for each in (*rgb, 255)], width, cv2.LINE_AA, _SUBPIXEL_BITS)


def _strokes(
    share: Array, s0: Array, s1: Array, s2: Array, cell: tuple[float, float] = (1, 1), dolp_top: float = 1.0
) -> Floats:
    """From each square's usable share, and its mean with the rest at zero. A cell need not be quite square."""
    dolp, aop_deg = dolp_and_aop(s0, s1, s2)
    shown = (share >= 0.5) & (s0 >= share * DARK_CELL_SUM / 2) & (dolp >= _MIN_DOLP)
    shown &= np.hypot(s1, s2) <= IMPOSSIBLE_DOLP * s0
    centres = (np.argwhere(shown)[:, ::-1] + 0.5) * cell
    angle_rad = np.radians(aop_deg[shown])
    length = np.sqrt(np.minimum(dolp[shown] / dolp_top, 1))
    half = 0.45 * min(cell) * length[:, None] * np.stack([np.cos(angle_rad), -np.sin(angle_rad)], 1)
    return np.asarray(np.stack([centres - half, centres + half], 1), np.float32)
