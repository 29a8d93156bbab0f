"""From numbers to 8-bit pixels, each on the scale of its legend."""

from functools import lru_cache

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.display import AopMap, ColourMap, DisplaySettings, Legend
from polarlab.processing.images.light import Light
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, Planes
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.colour_maps import colour_table
from polarlab.processing.render.sheet import Panel

_F = np.float32
_OPAQUE = 0xFF000000
_NEVER_SET = 0x80


class Painter:
    """Paints any products of one set of planes, and works out only once what they share."""

    def __init__(self, planes: Planes, layout: Layout) -> None:
        self._planes, self._layout = planes, layout
        self.height, self.width = planes.marks.shape
        self._lights: dict[tuple[int | None, bool, float], Light] = {}

    def panel(self, choice: ProductChoice, display: DisplaySettings) -> Panel:
        return Panel(choice.title_on(self._layout), self.paint(choice, display), choice.legend(display, self._layout))

    def paint(self, choice: ProductChoice, display: DisplaySettings) -> Bytes:
        """(h, w, 4) opaque RGBA. All colours together are dark or faulty only where each is; raw samples never."""
        legend, mark_colours = _legend_and_marks(choice, display, self._layout)
        dolp = self._light(choice).dolp if legend.rim_dolp else None
        out = _paint(self._values(choice), legend, display.white_balance, dolp)
        if display.mark_invalid:
            self._mark(choice, mark_colours, out)
        return out.view(np.uint8).reshape(self.height, self.width, 4)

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
        out = _paint(np.where(high >= -low, high, low), legend)
        if display.mark_invalid:
            for painter in (other, self):
                painter._mark(choice, _packed(np.array(legend.marks)), out)
        return out.view(np.uint8).reshape(self.height, self.width, 4)

    def _colour(self, choice: ProductChoice) -> int | None:
        return 0 if self._planes.channels.shape[1] == 1 else None if choice.record.from_mosaic else choice.colour

    def _light(self, choice: ProductChoice) -> Light:
        colour, channels = self._colour(choice), self._planes.channels
        if (key := (colour, not choice.record.in_colour, choice.polarizer_deg)) not in self._lights:
            chosen = channels if colour is None else channels[:, colour : colour + 1]
            self._lights[key] = Light(chosen, is_summed=key[1], polarizer_deg=key[2])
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
        colour = self._colour(choice)
        dark, faulty = (sum(bits) if colour is None else bits[colour] for bits in (DARK_BITS, FAULTY_BITS))
        if choice.record.from_mosaic:
            dark = faulty = _NEVER_SET
        _paint_marks(self._planes.marks.ravel(), np.uint8(dark), np.uint8(faulty), colours, out)


def painted(values: Array, legend: Legend) -> Bytes:
    """(H, W) or (H, W, C) values as RGB. Three colours on a grey scale make a colour picture."""
    out = _paint(np.ascontiguousarray(np.moveaxis(np.atleast_3d(values), 2, 0), _F), legend)
    return np.asarray(cv2.cvtColor(out.view(np.uint8).reshape(*values.shape[:2], 4), cv2.COLOR_RGBA2RGB))


def panel_of_values(title: str, values: Array, legend: Legend) -> Panel:
    return Panel(title, painted(values, legend), legend)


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


def _paint(values: Floats, legend: Legend, gains: tuple[float, ...] = (1, 1, 1), dolp: Floats | None = None) -> Array:
    """(C, h, w) values as flat packed colours."""
    table, out = _packed_table(legend.colours, legend.gamma), np.empty(values[0].size, np.uint32)
    steps, past_end = (len(table), table[0]) if legend.is_wheel else (len(table) - 1, table[-1])
    gain = _F(steps / (legend.high - legend.low))
    if len(values) == 3:
        if legend.colours is not ColourMap.GREY or legend.low:
            raise InputError(f"{legend.title} is in colour, which needs a grey scale from 0. Show one colour.")
        _paint_colour(values.reshape(3, -1), np.array(gains, _F) * gain, table, out)
    elif dolp is not None and legend.rim_dolp:
        _paint_composite(dolp.ravel(), values.ravel(), _F(1 / legend.rim_dolp), table, out)
    else:
        _paint_scale(values.ravel(), _F(legend.low), gain, table, past_end, out)
    return out


@lru_cache(maxsize=64)
def _legend_and_marks(choice: ProductChoice, display: DisplaySettings, layout: Layout) -> tuple[Legend, Array]:
    legend = choice.legend(display, layout)
    return legend, _packed(np.array(legend.marks))


@lru_cache(maxsize=16)
def _packed_table(colours: ColourMap | AopMap, gamma: float) -> Array:
    return _packed(colour_table(colours, gamma))


def _packed(rgb: Array) -> Array:
    """Each colour as the word whose bytes are R, G, B and 255."""
    rgba = np.full((len(rgb), 4), 255, np.uint8)
    rgba[:, :3] = rgb
    return rgba.view(np.uint32).reshape(-1)


@inline_kernel
def _index(position: _F, last: _F) -> np.uint32:
    """The nearest entry of a table. What is not a number gives the first."""
    position = position if position > 0 else _F(0)
    return np.uint32(np.int32((position if position < last else last) + _F(0.5)))


@kernel
def _paint_scale(values: Floats, low: _F, gain: _F, table: Array, past_end: np.uint32, out: Array) -> None:
    size = np.uint32(table.size)
    for i in range(out.size):
        out[i] = _index((values[i] - low) * gain, _F(size))
    for i in range(out.size):
        out[i] = table[out[i]] if out[i] < size else past_end


@kernel
def _paint_colour(values: Floats, gains: Floats, greys: Array, out: Array) -> None:
    last = _F(greys.size - 1)
    for i in range(out.size):
        red = greys[_index(values[0, i] * gains[0], last)] & 0xFF
        green = greys[_index(values[1, i] * gains[1], last)] & 0xFF00
        blue = greys[_index(values[2, i] * gains[2], last)] & 0xFF0000
        out[i] = red | green | blue | _OPAQUE


@kernel
def _paint_composite(dolp: Floats, aop_deg: Floats, dolp_gain: _F, hues: Array, out: Array) -> None:
    size = np.uint32(hues.size)
    for i in range(out.size):
        entry = _index(aop_deg[i] * _F(size / 180), _F(size))
        hue = hues[entry] if entry < size else hues[0]
        level = _index(dolp[i] * dolp_gain * _F(256), _F(256))
        out[i] = ((hue & 0xFF00FF) * level >> 8) & 0xFF00FF | ((hue & 0xFF00) * level >> 8) & 0xFF00 | _OPAQUE


@kernel
def _paint_marks(marks: Bytes, dark_bits: np.uint8, faulty_bits: np.uint8, colours: Array, out: Array) -> None:
    clipped, dark, faulty = colours[0], colours[1], colours[2]
    for i in range(out.size):
        colour = faulty if marks[i] & faulty_bits == faulty_bits else out[i]
        colour = dark if marks[i] & dark_bits == dark_bits else colour
        out[i] = clipped if marks[i] & CLIPPED_BIT else colour
