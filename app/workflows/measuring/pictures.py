"""The picture of the Measure workspace, at the size of the screen."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from polarlab.processing.applications.retardance_maps import RetardanceMaps, assumptions_in_words, key_of
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.display import DisplaySettings
from polarlab.processing.experiments import Photoelasticity, Result
from polarlab.processing.files.opened import Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of, preview_planes
from polarlab.processing.images.preview import CLIPPED_BIT, FAULTY_BITS, Planes
from polarlab.processing.images.validity import Invalid
from polarlab.processing.products import PRODUCTS, ProductChoice
from polarlab.processing.render.painting import Painter
from polarlab.processing.render.sheet import Panel, size_within
from polarlab.processing.render.strokes import STROKES_ACROSS, aop_strokes

MEASURE_PRODUCTS = {product.title: product for product in PRODUCTS.values() if product.is_demosaiced}
"""What every experiment can show, by title."""
MAPS = {product.title: product.name for product in PRODUCTS.values() if product.needs_reference and product.is_listed}
"""What Birefringence adds."""


@dataclass(frozen=True)
class Framing:
    show: str = "S0"
    colour: int = 1
    polarizer_deg: float = 0.0
    has_strokes: bool = False
    visible: Region | None = None
    """The part of the frame to picture. None, or a part that the frame lacks, gives all of it."""
    side_px: int = 612
    """The picture is reduced to this longer side."""

    def region_of(self, frame: Item) -> Region:
        region = self.visible or frame.bounds
        return region if region.intersection(frame.bounds) == region else frame.bounds


@dataclass(frozen=True, eq=False)
class MeasurePicture:
    panel: Panel
    frame_size: tuple[int, int]
    region: Region
    """The part of the frame that the panel covers."""
    strokes: list[list[float]]
    """Each as x0, y0, x1, y1 in the frame's pixels."""
    key: str = ""
    """What its marks mean, where they are not the legend's."""


def measure_picture(result: Result, frame: Item, framing: Framing) -> MeasurePicture:
    """Raises `InputError` for a map that the result lacks."""
    region, layout, key = framing.region_of(frame), layout_of(frame), ""
    size, colour = size_within(region.width, region.height, framing.side_px), min(framing.colour, layout.colours - 1)
    planes = cache(lambda: preview_planes(frame, region, *size))
    if product := MEASURE_PRODUCTS.get(framing.show):
        choice = ProductChoice(product.name, None if product.in_colour else colour, framing.polarizer_deg)
        panel = Painter(planes(), layout).panel(choice, DisplaySettings())
    elif isinstance(result.experiment, Photoelasticity) and (found := result.solution) is not None:
        maps, choice = RetardanceMaps(found, result.experiment.specimen), ProductChoice(MAPS[framing.show], colour)
        panel = Panel(
            choice.title, maps.paint(choice, DisplaySettings(), region, *size), maps.legend(choice, DisplaySettings())
        )
        key = f"{'. '.join(key_of(found, has_axis=choice.name == 'fast-axis'))}. {assumptions_in_words(found)}".strip()
    else:
        raise InputError(f"{framing.show} needs a matching empty reference under Birefringence, so S0 is shown.")
    strokes = _strokes(planes(), region) if framing.has_strokes else []
    return MeasurePicture(panel, (frame.width, frame.height), region, strokes, key)


def _strokes(planes: Planes, region: Region) -> list[list[float]]:
    is_spoiled = planes.marks[..., None] & (CLIPPED_BIT | sum(FAULTY_BITS)) > 0
    validity = np.repeat(is_spoiled * np.uint8(Invalid.DEFECTIVE), planes.channels.shape[1], axis=2)
    image = PolarImage.from_channels(planes.channels.transpose(2, 3, 0, 1), validity=validity)
    ends = aop_strokes(image, max(max(image.width, image.height) // STROKES_ACROSS, 1))
    in_frame = ends * (region.width / image.width, region.height / image.height) + (region.x, region.y)
    strokes: list[list[float]] = in_frame.reshape(-1, 4).tolist()
    return strokes
