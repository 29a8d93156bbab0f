"""The numbers behind any product's picture."""

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of
from polarlab.processing.images.light import Light
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, raw_planes
from polarlab.processing.images.validity import Invalid, in_words
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.maps import MapSource, ProductMap
from polarlab.processing.render.panels import maps_for, mosaic_of

_WORDS = {int(bit): in_words(bit)[0] for bit in Invalid}


def product_map(item: RawFrame | PolarImage, choice: ProductChoice, experiment: MapSource | None = None) -> ProductMap:
    """No display setting has a say. A value of all colours together has the marks of each."""
    product, layout = choice.record, layout_of(item)
    choice.require_on(layout)
    if product.needs_reference:
        return maps_for(choice, item, experiment).numbers(choice)
    if product.from_mosaic or not layout.is_polarized:
        planes = raw_planes(*mosaic_of(item, item.bounds))
        values, bits = planes.channels[0], planes.marks[..., None]
        marks = (bits & CLIPPED_BIT > 0) * np.uint8(Invalid.CLIPPED) | (bits & DARK_BITS[0] > 0) * np.uint8(
            Invalid.DARK
        )
    elif isinstance(item, RawFrame):
        raise InputError(f"{product.title} is derived from whole channels. Demosaic the frame first.")
    else:
        chosen = slice(None) if choice.colour is None or item.colours == 1 else slice(choice.colour, choice.colour + 1)
        channels = np.ascontiguousarray(item.channels[..., chosen].transpose(2, 3, 0, 1))
        s3 = None if item.s3 is None else np.moveaxis(item.s3[..., chosen], 2, 0)
        with np.errstate(all="ignore"):
            values = product.derive(
                Light(channels, is_summed=not product.in_colour, polarizer_deg=choice.polarizer_deg, s3=s3)
            )
        marks = item.validity[..., chosen]
        if len(values) == 1:
            marks = np.bitwise_or.reduce(marks, axis=2, keepdims=True)
    return ProductMap(np.moveaxis(np.asarray(values, np.float32), 0, 2), product.unit, marks, _WORDS, marks == 0)
