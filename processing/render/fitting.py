"""Display settings that suit a frame. They are worked out once, so that the scales then hold still."""

import math
from dataclasses import replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.display import TONE_RANGES, DisplaySettings, Row, rounded_up
from polarlab.processing.images.histogram import clipped_from, sampled_blocks
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of, preview_planes
from polarlab.processing.images.light import Light
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, Planes
from polarlab.processing.images.validity import DARK_CELL_SUM

Item = RawFrame | PolarImage

MAX_BALANCE_GAIN = 8.0
MAX_BRIGHTNESS = 1000.0
MIN_TOP = 0.01
"""Of DoLP, S1 and S2."""

_SAMPLED_SIDE_PX = 320
_PICKED_SIDE_PX = 12
_ROUND_NUMBERS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)
_MAX_CAST = 4.5
"""Between the largest and the least gain. A stronger colour is the subject's, rather than the light's."""
_MID_GREYS = 0.18, 0.36
"""A median between them is left alone."""
_CONTRAST, _SATURATION = 0.4, 1.3
"""A sensor's colours overlap more than a screen's, so without a colour matrix they look pale."""
_MAX_BLACK_POINT, _MIN_MIDTONES, _MAX_MIDTONES = 0.04, -1.0, 2.5
_MIN_RANGE = 4
"""A scene whose lights are not this many times its shadows is a target rather than a subject, and is not toned."""
_MAX_MAPPED_SHADOW, _MAPPED_SHADOW, _MAPPED_MIDTONES = 0.01, 1.0, -1.0
"""A merged frame with darker shadows than the first is tone-mapped, so that they lie where the curve turns straight."""
_FADE_DEVIATIONS = 3
_MAX_FADE_DOLP = 0.2


def fitted_display(item: Item, display: DisplaySettings, region: Region | None = None) -> DisplaySettings:
    """With scales that span the valid pixels of the item or a region of it, and under `auto_look` a look to match.

    The tops are round numbers. What cannot be judged, as in a black frame, stays as it is.
    """
    planes, is_valid = _sampled(item, region)
    if not is_valid.any():
        return display
    layout, channels = layout_of(item), planes.channels[:, :, is_valid]
    display = _with_look(display, planes, is_valid, item.exposure_range, keeps_white=False)
    if not layout.is_polarized:
        return display
    light = Light(np.ascontiguousarray(channels[:, :, None]), is_summed=True)
    # The noise of the dimmest pixels would pass for polarization.
    is_lit = light.s0 >= 0.1 * np.median(light.s0)
    stokes = np.maximum(np.abs(light.s1), np.abs(light.s2)) / layout.colours
    if planes.s3 is not None:
        stokes = np.maximum(stokes, np.abs(planes.s3[:, is_valid].mean(0)))
    return replace(
        display,
        dolp_top=min(_rounded_up(max(float(np.percentile(light.dolp[is_lit], 99)), 5 * MIN_TOP)), 1.0),
        stokes_top=_rounded_up(max(float(np.percentile(stokes, 99.5)), MIN_TOP)),
        aop_fade_dolp=display.aop_fade_dolp and _fade_dolp(item),
    )


def fitted_look(item: Item, display: DisplaySettings) -> DisplaySettings:
    """With the item's white balance and tone curve. Black, white and every scale stay, so a brighter frame fits too."""
    planes, is_valid = _sampled(item, None)
    return _with_look(display, planes, is_valid, item.exposure_range, keeps_white=True) if is_valid.any() else display


def balanced(item: Item, display: DisplaySettings) -> DisplaySettings:
    """With the white balance that makes the item grey where it is nearly so. Clipped parts have no say."""
    planes, is_valid = _sampled(item, None)
    gains = _grey_gains(planes.channels[:, :, is_valid].mean(axis=0)) if layout_of(item).colours == 3 else None
    return replace(display, white_balance=gains or (1.0, 1.0, 1.0))


def balanced_at(item: Item, x: float, y: float, display: DisplaySettings) -> DisplaySettings:
    """With the white balance that makes the surroundings of a pixel grey."""
    half = _PICKED_SIDE_PX // 2
    planes = patch_planes(item, Region(int(x) - half, int(y) - half, 2 * half, 2 * half))
    if planes.marks.item() & CLIPPED_BIT:
        raise InputError("That spot is clipped, so its colour is unknown. Pick a darker grey.")
    levels = planes.channels.mean(axis=0).ravel()
    if planes.marks.item() & sum(DARK_BITS) or not levels.min() > 0:
        raise InputError("That spot is too dark in one colour or more. Pick a lighter grey.")
    red, green, blue = (round(gain, 3) for gain in (levels[1] / levels).tolist())
    if not 1 / MAX_BALANCE_GAIN <= min(red, blue) <= max(red, blue) <= MAX_BALANCE_GAIN:
        raise InputError("That spot is too strongly coloured to be grey. Pick something grey or white.")
    return replace(display, white_balance=(red, green, blue), auto_look=False)


def patch_planes(item: Item, region: Region) -> Planes:
    """The mean of a small region of a colour picture, as one pixel."""
    if layout_of(item).colours != 3:
        raise InputError("This picture has no colours to correct. Open a frame from a colour sensor.")
    if min((inside := region.intersection(item.bounds))[2:]) <= 0:
        raise InputError("That spot is outside the picture. Click inside it.")
    return preview_planes(item, inside, 1, 1)


def _sampled(item: Item, region: Region | None) -> tuple[Planes, Array]:
    """A small picture of the region, or of all if that is next to nothing, and which of its pixels are valid."""
    layout, region = layout_of(item), (region or item.bounds).intersection(item.bounds)
    region = item.bounds if min(region[2:]) < layout.period else region
    step = max(max(region[2:]) / _SAMPLED_SIDE_PX, layout.period if isinstance(item, RawFrame) else 1)
    planes = preview_planes(item, region, math.ceil(region.width / step), math.ceil(region.height / step))
    marks, is_finite = planes.marks, np.isfinite(planes.channels).all(axis=(0, 1))
    dark, faulty = (sum(bits[: layout.colours]) for bits in (DARK_BITS, FAULTY_BITS))
    return planes, is_finite & (marks & CLIPPED_BIT == 0) & (marks & dark != dark) & (marks & faulty != faulty)


def _grey_gains(colours: Array) -> Row | None:
    """Of (3, n) intensities. The grey world is refined on what then looks nearly grey, so a red car stays red."""
    colours = colours[:, (colours > 0).all(axis=0)].astype(float)
    if not colours.size:
        return None
    casts, means = np.log(colours[1] / colours), colours.mean(axis=1)
    cast = np.log(means[1] / means)
    for reach in (0.4, 0.3, 0.2, 0.2):
        weights = colours[1] / (1 + (np.square(casts - cast[:, None]).sum(axis=0) / reach**2) ** 2)
        cast = casts @ weights / weights.sum()
    red, green, blue = np.clip(np.exp(cast), 1 / MAX_BALANCE_GAIN, MAX_BALANCE_GAIN).round(2).tolist()
    return red, green, blue


def _with_look(
    display: DisplaySettings, planes: Planes, is_valid: Array, exposure_range: float, *, keeps_white: bool
) -> DisplaySettings:
    intensities = planes.channels.mean(axis=0)
    is_colour = len(intensities) == 3
    if display.auto_look and is_colour:
        grey = _grey_gains(intensities[:, is_valid]) or display.white_balance
        display = replace(display, white_balance=grey if max(grey) <= _MAX_CAST * min(grey) else (1.0, 1.0, 1.0))
    gains = np.array(display.white_balance if is_colour else [1])
    balanced = intensities[:, np.isfinite(intensities).all(axis=0)] * gains[:, None]
    display = _with_tone(display, balanced, keeps_white)
    if not display.auto_look:
        return display
    # Shadows that no exposure lit are only noise.
    shadow = max(float(np.percentile(balanced.mean(axis=0), 2)), DARK_CELL_SUM / exposure_range) * display.brightness
    if exposure_range == 1 or shadow > _MAX_MAPPED_SHADOW:
        return replace(display, tone_map=0.0)
    stops = round(min(math.log2(_MAPPED_SHADOW / shadow), TONE_RANGES["tone_map"][1]), 1)
    return replace(display, tone_map=stops, black_point=0.0, midtones=_MAPPED_MIDTONES, contrast=_CONTRAST)


def _with_tone(display: DisplaySettings, balanced: Array, keeps_white: bool) -> DisplaySettings:
    """Of (C, n) intensities. All but the glints fit under white, and the median comes near a middle grey."""
    light = float(np.percentile(balanced.max(axis=0), 99.5))
    shadow, median = float(np.percentile(balanced.min(axis=0), 0.5)), float(np.median(balanced.mean(axis=0)))
    is_subject = light > _MIN_RANGE * shadow
    top = max(_rounded_up(max(light if is_subject else 1.5 * light, 1e-9)), 1 / MAX_BRIGHTNESS)
    # Only a merged or a gained picture reaches past the sensor's white, and a glint is not worth a darker one.
    top = min(top, 1.0) if light < 1.5 else top
    if keeps_white:
        top = 1 / display.brightness
    else:
        display = replace(display, brightness=1 / top)
    if not display.auto_look:
        return display
    black = display.black_point if keeps_white else min(max(0.8 * shadow / top, 0), _MAX_BLACK_POINT) * is_subject
    middle = min(max((median / top - black) / (1 - black), 1e-6), 0.9)
    aim = min(max(middle, _MID_GREYS[0]), _MID_GREYS[1])
    stops = math.log2(aim * (1 - middle) / ((1 - aim) * middle))
    return replace(
        display,
        black_point=round(black, 3),
        midtones=round(min(max(stops, _MIN_MIDTONES), _MAX_MIDTONES), 1) if is_subject else 0.0,
        contrast=_CONTRAST * is_subject,
        saturation=_SATURATION if len(balanced) == 3 and display.colour_matrix is None else 1.0,
    )


def _fade_dolp(item: Item) -> float:
    """The DoLP at white that stands clear of a cell's noise.

    I0 + I90 − I45 − I135 is zero for any light, so what is left of it in a mosaic is noise, with twice the variance of
    S1. An image has lost that evidence, unless it keeps its frame.
    """
    default, frame = DisplaySettings().aop_fade_dolp, item if isinstance(item, RawFrame) else item.frame
    if frame is None or min(frame.width, frame.height) < 4:
        return default
    blocks, channel_at = sampled_blocks(frame).reshape(-1, 16), frame.layout.channel_indices(4, 4).ravel()
    _, places = np.unique(channel_at, return_index=True)
    cells = blocks[blocks.max(axis=1) < clipped_from(frame)][:, places].reshape(-1, 4, frame.layout.colours)
    is_lit = (total := cells.sum(axis=1)) > DARK_CELL_SUM
    if not is_lit.any():
        return default
    left = np.abs(cells[:, 0] + cells[:, 2] - cells[:, 1] - cells[:, 3])[is_lit] / np.sqrt(2 * total[is_lit])
    # 68% of noise lies within one standard deviation.
    deviation = float(np.percentile(left, 68.3))
    return min(max(round(_FADE_DEVIATIONS * deviation, 3), default), _MAX_FADE_DOLP)


def _rounded_up(value: float) -> float:
    return rounded_up(value, _ROUND_NUMBERS)
