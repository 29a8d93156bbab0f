"""Any product of the viewer, as numbers or as pixels."""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import demosaic
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of, polarized_mosaic
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.maps import MapSource, ProductMap
from polarlab.processing.render.numbers import product_map
from polarlab.processing.render.panels import PanelMaker
from polarlab.processing.render.strokes import with_strokes_drawn


def product(source: RawFrame | PolarImage, view: str, *, experiment: MapSource | None = None) -> ProductMap:
    """The numbers of one view, such as "glare-free", "polarizer@45" or "dolp@green", with their unit and marks.

    A raw frame is demosaiced by the default method. Retardance, fast axis and stress need the `experiment`.
    """
    return product_map(*_resolved(source, view), experiment)


def picture(
    source: RawFrame | PolarImage,
    view: str = "s0",
    display: DisplaySettings | None = None,
    *,
    experiment: MapSource | None = None,
    bits: int = 8,
) -> Array:
    """(H, W, 3) RGB in 8 or 16 bits: one view as the viewer paints it with these display settings."""
    item, choice = _resolved(source, view)
    panel = PanelMaker(item, experiment=experiment).panel(choice, display or DisplaySettings(), bits=bits)
    return np.ascontiguousarray(with_strokes_drawn(panel)[..., :3])


def _resolved(source: RawFrame | PolarImage, view: str) -> tuple[RawFrame | PolarImage, ProductChoice]:
    if not isinstance(source, RawFrame | PolarImage):
        raise InputError(f"A view is made of a frame or an image, not of {type(source).__name__}. See polarlab.open.")
    choice, *others = (each for row in FigureSettings(view).grid(layout_of(source)) for each in row)
    if others:
        raise InputError(f"The view {view!r} holds several products. Name one, such as {choice.name}.")
    frame = polarized_mosaic(source) if choice.record.is_demosaiced or choice.has_strokes else None
    return (source if frame is None else demosaic(frame)), choice
