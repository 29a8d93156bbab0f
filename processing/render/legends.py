"""Colour bars and the key to marks, as parts of a page. `em` is the size of the page's text in pixels."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from polarlab.processing.display import Legend, MarkColours, Rgb
from polarlab.processing.render.colour_maps import colour_bar
from polarlab.processing.render.drawing import Bitmap, Block, Lettering, Part, Rule, framed
from polarlab.processing.render.lettering import line_width, wrapped
from polarlab.processing.render.marks import mark_swatch
from polarlab.processing.render.painting import letterboxed

SMALL, LINE_EM, HAIRLINE_EM = 0.86, 1.25, 0.055
_TICKS = ((0, 0.25, 0.5, 0.75, 1), (0, 0.5, 1), (0, 1))
_MAX_LABEL_DIGITS = 3
_SWATCH_PX = 10


def bar_parts(legend: Legend, x: int, y: float, width: int, em: float, *, is_named: bool) -> tuple[list[Part], float]:
    """A bar with its labels, all within `width`, and where they end below. A legend `is_named` by its panel or here."""
    y, height, line = round(y), round(0.85 * em), max(HAIRLINE_EM * em, 1)
    pixels = np.repeat(colour_bar(legend, width), height, axis=0)
    if legend.rim_dolp:
        pixels = np.rint(pixels * np.linspace(1, 0, height)[:, None, None]).astype(np.uint8)
    parts: list[Part] = [Bitmap(x, y, pixels), *framed(x, y, width, height, line)]
    if legend.is_wheel and not legend.rim_dolp:
        parts += _directions(x, y + height / 2, width, em)
    bottom = y + height + 1.2 * em
    labels = _labels(legend, x, bottom, width, em)
    parts += [Block(x + fraction * (width - line), y + height, line, 0.22 * em) for fraction in labels]
    parts += labels.values()
    bottom = max(label.baseline for label in labels.values())
    words = "" if is_named else legend.title
    if legend.rim_dolp:
        words = f"Brightness: DoLP 0–{legend.rim_dolp:g}"
    for text in wrapped(words, SMALL * em, width):
        bottom += SMALL * LINE_EM * em
        parts.append(Lettering(x + width / 2, bottom, text, SMALL * em, 0.5))
    return parts, bottom


def _directions(x: int, middle: float, width: int, em: float) -> list[Part]:
    """A stroke on each colour in the direction that it stands for, so that no convention need be looked up."""
    strokes: list[Part] = []
    for angle_deg in (0, 45, 90, 135, 180):
        at = x + min(max(angle_deg / 180 * width, 0.5 * em), width - 0.5 * em)
        right, up = (0.26 * em * part(math.radians(angle_deg)) for part in (math.cos, math.sin))
        strokes.append(Rule((at - right, middle + up), (at + right, middle - up), 0.07 * em))
    return strokes


def _labels(legend: Legend, x: int, baseline: float, width: int, em: float) -> dict[float, Lettering]:
    """By their place along the bar: as many as stay apart. Those at the ends turn inwards."""

    def words(fraction: float) -> str:
        return legend.label_at(fraction) + "°" * (legend.unit == "°" and 0 < fraction < 1)

    for fractions in _TICKS:
        labels = {
            each: Lettering(x + each * width, baseline, words(each), SMALL * em, 0.5 if each % 1 else each)
            for each in fractions
        }
        digits = max(sum(map(str.isdigit, label.text.lstrip("≤≥−0."))) for label in labels.values())
        is_round = len(fractions) <= 3 or digits <= _MAX_LABEL_DIGITS
        if is_round and all(right.span[0] - left.span[1] > 0.5 * em for left, right in pairwise(labels.values())):
            return labels
    return labels | {1: labels[1]._replace(baseline=baseline + SMALL * LINE_EM * em)}


def key_parts(
    key: Mapping[str, Rgb], x: float, y: float, width: float, em: float, legend: Legend | None = None
) -> tuple[list[Part], float]:
    """Swatches with their words, in as few lines under `y` as fit, and the last line's baseline."""
    parts: list[Part] = []
    side, size, at = max(round(0.7 * em), 2), SMALL * em, math.inf
    for words, rgb in key.items():
        if at + 0.95 * em + line_width(words, size) > x + width:
            at, y = x, y + size * LINE_EM
        swatch = round(at), round(y) - side, side, side
        if legend and words in MarkColours._fields:
            parts.append(
                Bitmap(*swatch[:2], letterboxed(mark_swatch(legend, words, min(side, _SWATCH_PX)), side, side))
            )
        else:
            parts.append(Block(*swatch, rgb))
        parts += framed(*swatch, max(HAIRLINE_EM * em / 2, 1))
        lines = wrapped(words, size, width - 0.95 * em)
        parts += [Lettering(at + 0.95 * em, y + n * size * LINE_EM, text, size) for n, text in enumerate(lines)]
        y += max(len(lines) - 1, 0) * size * LINE_EM
        at += 1.6 * em + line_width(words, size)
    return parts, y
