"""The colours of each legend."""

from functools import lru_cache

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.display import FADED_RGB, AopMap, ColourMap, Legend, Rgb, Tone

_HOLE = 0.55
_GREY_CORE, _FULL_COLOUR = 0.3, 0.65
"""Shares of a fading wheel's radius."""
_UNBENT = Tone()

# Björn Ottosson's Oklab space, in which equal distances look about equally different.
_OKLAB_TO_CONE_ROOTS = np.array(
    [[1, 0.3963377774, 0.2158037573], [1, -0.1055613458, -0.0638541728], [1, -0.0894841775, -1.2914855480]]
)
_CONES_TO_LINEAR_RGB = np.array(
    [
        [4.0767416621, -3.3077115913, 0.2309699292],
        [-1.2684380046, 2.6097574011, -0.3413193965],
        [-0.0041960863, -0.7034186147, 1.7076147010],
    ]
)


def grey_level(share: Array, gamma: float, tone: Tone = _UNBENT) -> Array:
    """How light a share of a grey scale is shown. Both run from 0 to 1, and the curve never turns back."""
    light = np.clip((share - tone.black_point) / (1 - tone.black_point), 0, 1)
    if tone.midtones:
        gain = 2**tone.midtones
        light = gain * light / (1 + (gain - 1) * light)
    level = light ** (1 / gamma)
    if tone.contrast:
        level += tone.contrast * level * (1 - level) * (2 * level - 1)
    return np.asarray(level)


@lru_cache(maxsize=16)
def colour_table(colours: ColourMap | AopMap, gamma: float = 1.0, tone: Tone = _UNBENT) -> Bytes:
    """`colour_levels` in 8 bits."""
    table: Bytes = np.ascontiguousarray(np.rint(255 * colour_levels(colours, gamma, tone)), np.uint8)
    table.flags.writeable = False
    return table


def colour_levels(colours: ColourMap | AopMap, gamma: float = 1.0, tone: Tone = _UNBENT) -> Array:
    """(n, 3) RGB from 0 to 1, evenly spaced over a scale.

    A wheel has half a degree an entry, and runs from red at 0° through green at 60° and blue at 120°.
    """
    turns = np.arange(360) / 360
    match colours:
        case ColourMap.GREY:
            # Long enough that gamma leaves no bands in the shadows of a 12-bit frame.
            return np.repeat(grey_level(np.linspace(0, 1, 4096), gamma, tone)[:, None], 3, axis=1)
        case ColourMap.SIGNED:
            values = np.linspace(-1, 1, 511 if gamma == 1 else 4097)
            sizes = np.abs(values) ** (1 / gamma)
            return _oklch_levels(0.76 * sizes, 0.125 * sizes, np.where(values < 0, 245, 60))
        case AopMap.EVEN:
            return _oklch_levels(np.full(360, 0.75), np.full(360, 0.127), 25 + 360 * turns)
        case AopMap.HSV:
            return np.asarray(np.clip(np.abs((6 * turns[:, None] + (0, 4, 2)) % 6 - 3) - 1, 0, 1))
    code = getattr(cv2, f"COLORMAP_{colours.name}")
    return np.asarray(cv2.applyColorMap(np.arange(256, dtype=np.uint8), code).reshape(-1, 3)[:, ::-1] / 255)


def colour_bar(legend: Legend, width: int) -> Bytes:
    """(1, width, 3) RGB."""
    table = colour_table(legend.colours, legend.gamma, legend.tone)
    return table[None, np.rint((np.arange(width) + 0.5) / width * (len(table) - 1)).astype(np.intp)]


def half_wheel(legend: Legend, radius: int, ground: Rgb = (255, 255, 255)) -> Bytes:
    """RGB. Each colour lies in the direction that it stands for, from the middle of the lower edge."""
    up, right = radius - 0.5 - np.arange(radius)[:, None], np.arange(2 * radius) + 0.5 - radius
    distance, table = np.hypot(right, up), colour_table(legend.colours)
    rgb = table[np.rint(np.arctan2(up, right) / np.pi * len(table)).astype(np.intp) % len(table)].astype(float)
    cover = np.clip(radius - distance + 0.5, 0, 1)
    if legend.rim_dolp:
        rgb *= np.minimum(distance / radius, 1)[..., None]
    elif legend.fade_dolp:
        strength = np.clip((distance / radius - _GREY_CORE) / (_FULL_COLOUR - _GREY_CORE), 0, 1)
        rgb = FADED_RGB + (rgb - FADED_RGB) * strength[..., None]
    else:
        cover *= np.clip(distance - _HOLE * radius + 0.5, 0, 1)
    return np.asarray(np.rint(ground + (rgb - ground) * cover[..., None]), np.uint8)


def _oklch_levels(lightness: Array, chroma: Array, hue_deg: Array) -> Array:
    lab = np.stack([lightness, chroma * np.cos(np.radians(hue_deg)), chroma * np.sin(np.radians(hue_deg))])
    linear = np.clip(_CONES_TO_LINEAR_RGB @ (_OKLAB_TO_CONE_ROOTS @ lab) ** 3, 0, 1).T
    return np.asarray(np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))
