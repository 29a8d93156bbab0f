"""What lies on a page, as a list of parts in pixels with y running down, and the same list as pixels, PDF or SVG."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.display import Rgb
from polarlab.processing.render.lettering import font_files, inked, line_width

BLACK, WHITE = (0, 0, 0), (255, 255, 255)

_SUBPIXEL_BITS = 4
_MATPLOTLIB = Lock()
"""Its settings are global, so one page is drawn at a time."""


class Lettering(NamedTuple):
    """One line that `lettering` has made drawable. It is never read as mathematics or markup."""

    x: float
    baseline: float
    text: str
    size_px: float
    anchor: float = 0.0
    """Where `x` lies along it: 0, 0.5 or 1."""
    rgb: Rgb = BLACK
    is_bold: bool = False

    @property
    def span(self) -> tuple[float, float]:
        width = line_width(self.text, self.size_px, is_bold=self.is_bold)
        return self.x - self.anchor * width, self.x + (1 - self.anchor) * width


class Bitmap(NamedTuple):
    x: int
    y: int
    pixels: Bytes


class Block(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    rgb: Rgb = BLACK
    opacity: float = 1.0


class Rule(NamedTuple):
    """A line at any angle."""

    start: tuple[float, float]
    end: tuple[float, float]
    width: float


Part = Lettering | Bitmap | Block | Rule


def framed(x: float, y: float, width: float, height: float, line: float, rgb: Rgb = BLACK) -> list[Part]:
    """A frame just inside a rectangle."""
    return [
        *(Block(x, top, width, line, rgb) for top in (y, y + height - line)),
        *(Block(left, y, line, height, rgb) for left in (x, x + width - line)),
    ]


def draw_parts(pixels: Bytes, parts: Iterable[Part]) -> None:
    """Onto RGB pixels. No bitmap is resampled."""
    for part in parts:
        match part:
            case Bitmap(x, y, picture):
                pixels[y : y + len(picture), x : x + picture.shape[1]] = picture
            case Block(x, y, width, height, rgb, opacity):
                shape = max(round(height), 1), max(round(width), 1)
                _blend(pixels, round(x), round(y), np.full(shape, opacity, np.float32), rgb)
            case Rule(start, end, width):
                ends = np.rint((np.array([start, end]) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
                cv2.polylines(pixels, [ends], False, BLACK, max(round(width), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
            case Lettering(_, baseline, text, size_px, _, rgb, is_bold):
                ink, pad, rise = inked(text, size_px, is_bold=is_bold)
                _blend(pixels, round(part.span[0]) - pad, round(baseline) - rise, ink / np.float32(255), rgb)


def _blend(pixels: Bytes, x: int, y: int, cover: Any, rgb: Rgb) -> None:
    cover = cover[max(-y, 0) :, max(-x, 0) :]
    under = pixels[max(y, 0) : max(y, 0) + cover.shape[0], max(x, 0) : max(x, 0) + cover.shape[1]]
    cover = cover[: under.shape[0], : under.shape[1], None]
    under[:] = under + cover * (np.array(rgb, np.float32) - under) + np.float32(0.5)


@contextmanager
def paper_style(more: Mapping[str, Any]) -> Iterator[None]:
    """matplotlib's settings for a file in which text stays text. They are global, so one thread has them at a time."""
    from matplotlib import style

    ours: dict[str, Any] = {
        "font.family": [*font_files(), "sans-serif"],
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "polarlab",
        **more,
    }
    with _MATPLOTLIB, style.context(["default", ours]):
        yield


def write_vector(
    file: BinaryIO, format: str, parts: Iterable[Part], size: tuple[int, int], dpi: float, metadata: Mapping[str, str]
) -> None:
    """As "pdf" or "svg", in which text stays text. The user's matplotlib settings have no say."""
    from matplotlib.figure import Figure

    with paper_style({"image.composite_image": False}):
        figure = Figure((size[0] / dpi, size[1] / dpi), math.ceil(dpi))
        try:
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0), autoscale_on=False)
            axes.set_axis_off()
            for order, part in enumerate(parts):
                _artist(axes, part, 72 / dpi).set_zorder(order)
            figure.savefig(file, format=format, metadata=dict(metadata))
        finally:
            # A figure refers to itself, so its pictures would pile up until Python next looked for cycles.
            for image in figure.axes[0].images:
                image.set_data([[0]])
            figure.clear()


def _artist(axes: Any, part: Part, points_per_px: float) -> Any:
    from matplotlib.patches import Rectangle

    match part:
        case Bitmap(x, y, pixels):
            extent = x, x + pixels.shape[1], y + len(pixels), y
            return axes.imshow(pixels, extent=extent, interpolation="none", aspect="auto")
        case Block(x, y, width, height, rgb, opacity):
            return axes.add_artist(Rectangle((x, y), width, height, fc=np.divide(rgb, 255), alpha=opacity, lw=0))
        case Rule(start, end, width):
            return axes.plot(*zip(start, end, strict=True), color="black", linewidth=width * points_per_px)[0]
    return axes.text(
        part.x,
        part.baseline,
        part.text,
        size=part.size_px * points_per_px,
        ha=("left", "center", "right")[round(2 * part.anchor)],
        color=np.divide(part.rgb, 255),
        weight="bold" if part.is_bold else "normal",
        parse_math=False,
    )
