"""Lines of users' text in pictures, in whatever script they are written."""

import math
import unicodedata
from bisect import bisect
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from polarlab.processing.core.arrays import Bytes

_BUNDLED = "DejaVu Sans"
_MEASURED_PX, _MIN_DRAWN_PX = 512, 48
# Chinese, Japanese, Korean, Indic scripts and Thai, as Windows, Linux and macOS ship them.
_INSTALLED = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Droid Sans Fallback", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),
)
_SURELY_BUNDLED = frozenset(map(chr, range(32, 127))) | frozenset("°±·µ×−…–δσ²≤≥")


@cache
def _bundled(*, is_bold: bool = False) -> str:
    """Found without importing matplotlib, which takes longer than drawing a page."""
    spec = find_spec("matplotlib")
    return str(
        Path(str(spec and spec.origin)).parent / "mpl-data" / "fonts" / "ttf" / f"DejaVuSans{'-Bold' * is_bold}.ttf"
    )


@cache
def font_files() -> dict[str, str]:
    """By family, in order of preference. The first comes with matplotlib, so it is the same everywhere."""
    from matplotlib import font_manager

    files = {_BUNDLED: _bundled()}
    regular_last = sorted(font_manager.fontManager.ttflist, key=lambda font: font.weight == 400)
    found = {font.name: font.fname for font in regular_last if font.name in _INSTALLED and Path(font.fname).exists()}
    return files | {family: found[family] for family in _INSTALLED if family in found}


@lru_cache(maxsize=4096)
def _file_for(character: str) -> str | None:
    if character in _SURELY_BUNDLED:
        return _bundled()
    from matplotlib.font_manager import get_font

    return next((file for file in font_files().values() if get_font(file).get_char_index(ord(character))), None)


@lru_cache(maxsize=16)
def _font(file: str, size_px: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size_px)


def _runs(text: str, size_px: float, is_bold: bool) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    return [
        ("".join(run), _font(_bundled(is_bold=is_bold) if file == _bundled() else file, size_px))
        for file, run in groupby(text, _file_for)
        if file
    ]


def line_width(text: str, size_px: float, *, is_bold: bool = False) -> float:
    """Measured at one large size, where hinting has no say, so that it holds for PDF and SVG too."""
    return sum(font.getlength(run) for run, font in _runs(text, _MEASURED_PX, is_bold)) * size_px / _MEASURED_PX


def _drawable(text: str) -> str:
    """A character that no font has becomes its code, such as [U+4E2D], so that two names never look alike."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(each if _file_for(each) else f"[U+{ord(each):04X}]" for each in text)


def fitted(text: str, size_px: float, width_px: float) -> str:
    """One drawable line, which loses its middle if it is too wide."""
    shown = text = _drawable(text)
    kept = min(len(text) // 2, round(2 * width_px / size_px))
    while kept > 1 and line_width(shown, size_px) > width_px:
        kept -= 1
        shown = f"{text[:kept]}…{text[-kept:]}"
    return shown


def wrapped(text: str, size_px: float, width_px: float, max_lines: int | None = None) -> list[str]:
    """Drawable lines, broken at a separating dot or between words. The last of `max_lines` is `fitted`."""
    lines: list[str] = []
    rest = _drawable(text)
    while rest:
        if len(lines) + 1 == max_lines:
            return [*lines, fitted(rest, size_px, width_px)]
        lengths = range(1, min(len(rest), math.ceil(5 * width_px / size_px)) + 1)
        end = max(bisect(lengths, width_px, key=lambda length: line_width(rest[:length], size_px)), 1)
        if end < len(rest) and " · " in rest[end // 3 : end + 3]:
            end = rest.rindex(" · ", 0, end + 3)
        elif end < len(rest) and " " in rest[: end + 1]:
            end = rest.rindex(" ", 0, end + 1)
        lines.append(rest[:end])
        rest = rest[end:].lstrip().removeprefix("· ")
    return lines


def inked(text: str, size_px: float, *, is_bold: bool = False) -> tuple[Bytes, int, int]:
    """How much ink a drawable line leaves on each pixel, and the column and row where its baseline starts."""
    # Small letters are drawn large and reduced, since hinting would change their widths.
    zoom = math.ceil(_MIN_DRAWN_PX / size_px)
    pad, rise = math.ceil(size_px / 4), math.ceil(1.2 * size_px)
    width = math.ceil(1.02 * line_width(text, size_px, is_bold=is_bold)) + 2 * pad
    ink, x = Image.new("L", (zoom * width, zoom * (rise + 2 * pad))), float(zoom * pad)
    for run, font in _runs(text, zoom * size_px, is_bold):
        ImageDraw.Draw(ink).text((x, zoom * rise), run, 255, font, "ls")
        x += font.getlength(run)
    return np.asarray(ink.reduce(zoom)), pad, rise
