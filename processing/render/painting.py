"""From numbers to pixels, each on the scale of its legend."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.display import DisplaySettings, Legend
from polarlab.processing.images.light import Light
from polarlab.processing.images.preview import CLIPPED_BIT, Planes
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.colouring import colour_mix, coloured, packed, unpacked, wheel_of
from polarlab.processing.render.highlights import mended_highlights
from polarlab.processing.render.marks import Hatching
from polarlab.processing.render.sheet import Panel

_F = np.float32
# A fitted tone map lifts the shadows this much further than their exposure did.
_SHADOW_GAIN = 4


class Painter:
    """Paints any products of one set of planes, and works out only once what they share."""

    def __init__(self, planes: Planes, layout: Layout, *, mark_px: int = 1) -> None:
        """`mark_px` is the width of the marks' lines."""
        self._planes, self._layout, self._mark_px = planes, layout, mark_px
        self.height, self.width = planes.marks.shape
        self._lights: dict[tuple[int | None, bool, float], Light] = {}

    def panel(self, choice: ProductChoice, display: DisplaySettings, *, bits: int = 8) -> Panel:
        return Panel(
            choice.title_on(self._layout), self.paint(choice, display, bits=bits), choice.legend(display, self._layout)
        )

    def paint(self, choice: ProductChoice, display: DisplaySettings, *, bits: int = 8) -> Array:
        """(h, w, 4) opaque RGBA. All colours together are dark or faulty only where each is; raw samples never."""
        legend, mark_colours = _legend_and_marks(choice, display, self._layout, bits)
        values = self._values(choice)
        if len(values) == 3:
            out = self._photograph(values.reshape(3, -1), legend, display, bits)
        elif legend.rim_dolp or legend.fade_dolp:
            light, summed = self._light(choice), self._layout.colours if self._colour(choice) is None else 1
            s0 = light.s0
            if display.tone_map:
                # A merged frame's shadows were exposed for longer, and are no noisier than its middle tones.
                s0 = np.maximum(s0, np.minimum(s0 * _F(2**display.tone_map / _SHADOW_GAIN), _F(summed / 2)))
            out = coloured(values.reshape(1, -1), legend, None, wheel_of(legend, light.dolp, s0, 2 * summed), bits)
        else:
            out = coloured(values.reshape(1, -1), legend, bits=bits)
        if display.mark_invalid:
            self._mark(choice, mark_colours, out)
        return unpacked(out, self.height, self.width)

    def paint_difference(self, other: "Painter", choice: ProductChoice, display: DisplaySettings) -> Bytes:
        """This painter's values minus those of another of the same size, marked wherever either is invalid.

        Angles differ the short way round. A colour picture shows the colour that differs most, since a sum would
        cancel colour fringes.
        """
        values = self._values(choice) - other._values(choice)
        if choice.legend(display, self._layout).is_wheel:
            values -= 180 * np.rint(values / 180)
        high, low = values.max(axis=0, keepdims=True), values.min(axis=0, keepdims=True)
        legend = choice.difference_legend(display, self._layout)
        out = coloured(np.where(high >= -low, high, low).reshape(1, -1), legend)
        if display.mark_invalid:
            for painter in (other, self):
                painter._mark(choice, packed(np.array(legend.marks)), out)
        return unpacked(out, self.height, self.width)

    def _photograph(self, values: Floats, legend: Legend, display: DisplaySettings, bits: int) -> Array:
        out = coloured(values, legend, colour_mix(display), bits=bits)
        if display.changes_colours and len(self._clipped):
            channels = np.ascontiguousarray(self._planes.channels, _F).reshape(4, 3, -1)
            mended = mended_highlights(values, channels, self._clipped, np.array(display.white_balance, _F))
            out[self._clipped] = coloured(mended, legend, colour_mix(display), bits=bits)
        return out

    @cached_property
    def _clipped(self) -> Array:
        return np.flatnonzero(self._planes.marks & CLIPPED_BIT != 0)

    @cached_property
    def _hatching(self) -> Hatching:
        return Hatching(self._planes.marks, self._mark_px)

    def _colour(self, choice: ProductChoice) -> int | None:
        return 0 if self._planes.channels.shape[1] == 1 else None if choice.record.from_mosaic else choice.colour

    def _light(self, choice: ProductChoice) -> Light:
        colour, channels = self._colour(choice), self._planes.channels
        if (key := (colour, not choice.record.in_colour, choice.polarizer_deg)) not in self._lights:
            chosen = slice(None) if colour is None else slice(colour, colour + 1)
            s3 = None if self._planes.s3 is None else self._planes.s3[chosen]
            self._lights[key] = Light(channels[:, chosen], is_summed=key[1], polarizer_deg=key[2], s3=s3)
        return self._lights[key]

    def _values(self, choice: ProductChoice) -> Floats:
        """(C, h, w)."""
        product, channels = choice.record, self._planes.channels
        with np.errstate(all="ignore"):  # Whatever is not a number is painted as the scale's lowest value.
            derived = channels[0] if len(channels) == 1 else product.derive(self._light(choice))
        values = np.ascontiguousarray(derived, _F)
        if values.shape[1:] != (self.height, self.width) or len(values) not in (1, 3):
            raise InputError(f"The product {product.name} is not shaped as S0 is. Update the package that adds it.")
        return values

    def _mark(self, choice: ProductChoice, colours: Array, out: Array) -> None:
        self._hatching.draw(out, colours, self._colour(choice), only_clipped=choice.record.from_mosaic)


def painted(values: Array, legend: Legend, *, bits: int = 8) -> Array:
    """(H, W) or (H, W, C) values as RGB. Three colours on a grey scale make a colour picture."""
    planes = np.ascontiguousarray(np.moveaxis(np.atleast_3d(values), 2, 0), _F)
    out = coloured(planes.reshape(len(planes), -1), legend, bits=bits)
    return np.asarray(cv2.cvtColor(unpacked(out, *planes.shape[1:]), cv2.COLOR_RGBA2RGB))


def panel_of_values(title: str, values: Array, legend: Legend) -> Panel:
    return Panel(title, painted(values, legend), legend, values=values)


def letterboxed(pixels: Bytes, width: int, height: int, *, ground: int = 0, may_blend: bool = True) -> Bytes:
    """RGB: a picture fitted into the middle of a plain one. Enlarged pixels stay square."""
    rgb = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB) if pixels.shape[2] == 4 else np.ascontiguousarray(pixels)
    across, down = size_in_box(rgb.shape[1], len(rgb), width, height)
    method = cv2.INTER_AREA if may_blend and across < rgb.shape[1] else cv2.INTER_NEAREST_EXACT
    picture, top, left = np.full((height, width, 3), ground, np.uint8), (height - down) // 2, (width - across) // 2
    picture[top : top + down, left : left + across] = cv2.resize(rgb, (across, down), interpolation=method)
    return picture


def size_in_box(width: int, height: int, across: int, down: int) -> tuple[int, int]:
    """A picture's largest size within a box. It fills a box whose shape differs only by rounding."""
    if abs(across * height - down * width) <= max(width, height):
        return across, down
    scale = min(across / width, down / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


@lru_cache(maxsize=64)
def _legend_and_marks(
    choice: ProductChoice, display: DisplaySettings, layout: Layout, bits: int
) -> tuple[Legend, Array]:
    legend = choice.legend(display, layout)
    return legend, packed(np.array(legend.marks), bits)
