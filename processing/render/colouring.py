"""From values to colours: one plain definition, which gives 16 bits, and the kernels that give 8 bits quickly."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.display import FADED_RGB, AopMap, ColourMap, DisplaySettings, Legend, Tone
from polarlab.processing.render.colour_maps import colour_levels, colour_table, grey_level

LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
"""Of linear sRGB."""

_F = np.float32
_OPAQUE = 0xFF000000
_BAND_PIXELS = 2**16


class Wheel(NamedTuple):
    """How much of its colour each pixel of a wheel keeps, from 0 to 1, and the colour that it fades to."""

    strength: Floats
    ground: tuple[int, int, int]


def wheel_of(legend: Legend, dolp: Floats, s0: Floats, white_s0: float) -> Wheel:
    """A faded angle keeps the square of its share of the DoLP that it needs, so noise alone is nearly grey."""
    if legend.rim_dolp:
        return Wheel(dolp.ravel() * _F(1 / legend.rim_dolp), (0, 0, 0))
    with np.errstate(all="ignore"):
        strength = dolp * dolp
        strength *= s0
        strength *= _F(1 / max(white_s0 * legend.fade_dolp**2, 1e-20))
    return Wheel(strength.ravel(), FADED_RGB)


@lru_cache(maxsize=8)
def colour_mix(display: DisplaySettings) -> Floats:
    """(3, 3), from the sensor's colours to the screen's: white balance, the colour matrix, and saturation."""
    saturation = display.saturation * np.eye(3) + (1 - display.saturation) * LUMINANCE
    return np.asarray(saturation @ (display.colour_matrix or np.eye(3)) * display.white_balance, _F)


def levels_of(values: Floats, legend: Legend, mix: Floats | None = None, wheel: Wheel | None = None) -> Array:
    """(C, n) values as (n, 3) RGB from 0 to 1. What is not a number gives the scale's lowest colour."""
    with np.errstate(all="ignore"):
        values = values if mix is None or len(values) == 1 else mix @ np.nan_to_num(values, posinf=1e30, neginf=0)
        shares = np.clip(np.nan_to_num((values - legend.low) / (legend.high - legend.low)), 0, 1)
    if legend.colours is ColourMap.GREY:
        shares = _tone_mapped(shares, legend.tone.tone_map)
        return np.broadcast_to(grey_level(shares, legend.gamma, legend.tone).T, (shares.shape[1], 3))
    table = colour_levels(legend.colours, legend.gamma)
    table = np.vstack([table, table[:1]]) if legend.is_wheel else table
    rgb = np.stack([np.interp(shares[0], np.linspace(0, 1, len(table)), column) for column in table.T], axis=1)
    if wheel is not None:
        ground = np.array(wheel.ground) / 255
        rgb = ground + (rgb - ground) * np.clip(np.nan_to_num(wheel.strength), 0, 1)[:, None]
    return rgb


def coloured(
    values: Floats, legend: Legend, mix: Floats | None = None, wheel: Wheel | None = None, bits: int = 8
) -> Array:
    """(C, n) values as n packed colours."""
    if len(values) == 3 and (legend.colours is not ColourMap.GREY or legend.low):
        raise InputError(f"{legend.title} is in colour, which needs a grey scale from 0. Show one colour.")
    out = np.empty(values.shape[1], np.uint32 if bits == 8 else np.uint64)
    if bits != 8:
        for start in range(0, len(out), _BAND_PIXELS):
            band = slice(start, start + _BAND_PIXELS)
            part = wheel and Wheel(wheel.strength[band], wheel.ground)
            out[band] = packed(255 * levels_of(values[:, band], legend, mix, part), bits)
        return out
    table = _packed_table(legend.colours, legend.gamma, legend.tone)
    steps, past_end = (len(table), table[0]) if legend.is_wheel else (len(table) - 1, table[-1])
    gain = _F(steps / (legend.high - legend.low))
    if legend.tone.tone_map and legend.colours is ColourMap.GREY:
        # The table is too coarse for such shadows, so the curve comes first.
        with np.errstate(all="ignore"):
            mixed = values if mix is None or len(values) == 1 else mix @ values
            values = _tone_mapped((mixed - _F(legend.low)) * _F(1 / (legend.high - legend.low)), legend.tone.tone_map)
        legend, mix, gain = replace(legend, low=0, high=1), None, _F(steps)
    if len(values) == 3:
        _paint_colour(values, (np.eye(3, dtype=_F) if mix is None else mix) * gain, table, out)
        return out
    _paint_scale(values[0], _F(legend.low), gain, table, past_end, out)
    if wheel is not None:
        _fade(wheel.strength, np.uint32(int.from_bytes(bytes(wheel.ground), "little")), out)
    return out


def _tone_mapped(shares: Array, stops: float) -> Array:
    """From shares of a scale's top to places on it. `Legend.label_at` goes the other way."""
    if not (gain := 2**stops - 1):
        return shares
    return np.asarray(np.log1p(np.maximum(shares, 0) * gain) / math.log1p(gain))


def packed(rgb: Array, bits: int = 8) -> Array:
    """Each colour, from 0 to 255, as the word whose parts are R, G, B and opaque."""
    if bits not in (8, 16):
        raise InputError(f"A picture has 8 or 16 bits, not {bits}.")
    top = 2**bits - 1
    rgba = np.full((len(rgb), 4), top, f"u{bits // 8}")
    rgba[:, :3] = np.rint(rgb * (top / 255))
    return rgba.view(f"u{bits // 2}").reshape(-1)


def unpacked(out: Array, height: int, width: int) -> Array:
    """(h, w, 4) RGBA."""
    return out.view(f"u{out.itemsize // 4}").reshape(height, width, 4)


@lru_cache(maxsize=16)
def _packed_table(colours: ColourMap | AopMap, gamma: float, tone: Tone) -> Array:
    return packed(colour_table(colours, gamma, tone))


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
def _paint_colour(values: Floats, mix: Floats, greys: Array, out: Array) -> None:
    last, entries = _F(greys.size - 1), np.empty(out.size, np.uint32)
    red, green, blue = values[0], values[1], values[2]
    out[:] = _OPAQUE
    for colour in range(3):
        of_red, of_green, of_blue, byte = mix[colour, 0], mix[colour, 1], mix[colour, 2], np.uint32(0xFF << 8 * colour)
        for i in range(out.size):
            entries[i] = _index(of_red * red[i] + of_green * green[i] + of_blue * blue[i], last)
        for i in range(out.size):
            out[i] |= greys[entries[i]] & byte


@kernel
def _fade(strength: Floats, ground: np.uint32, out: Array) -> None:
    """Red and blue share one multiplication."""
    word = np.uint32
    for i in range(out.size):
        kept = _index(strength[i] * _F(256), _F(256))
        lost = word(256 - kept)
        ends = word(word(out[i] & 0xFF00FF) * kept + word(ground & 0xFF00FF) * lost) >> 8
        green = word(word(out[i] & 0xFF00) * kept + word(ground & 0xFF00) * lost) >> 8
        out[i] = ends & 0xFF00FF | green & 0xFF00 | _OPAQUE
