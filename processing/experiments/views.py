"""The virtual polarizer and the glare views of one image: their arrays, their file's description, and their figure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.display import DisplaySettings
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of, preview_planes
from polarlab.processing.images.preview import FAULTY_BITS
from polarlab.processing.images.validity import Invalid, in_words
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.polarizer import greatest_intensity, least_intensity, virtual_polarizer
from polarlab.processing.render.page import draw_sheet
from polarlab.processing.render.painting import Painter
from polarlab.processing.render.sheet import Sheet, size_within
from polarlab.processing.render.strokes import STROKES_ACROSS, aop_strokes

_PANEL_PX = 560


@dataclass(frozen=True, eq=False)
class PolarizerViews:
    image: PolarImage
    polarizer_deg: float = 0.0
    stroke_spacing_px: int | None = None

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """`validity` holds the marks of all the others."""
        return {
            "polarizer": virtual_polarizer(self.image, self.polarizer_deg),
            "least": least_intensity(self.image),
            "greatest": greatest_intensity(self.image),
            "strokes": aop_strokes(self.image, self._spacing_px),
            "validity": self.image.validity,
        }

    @cached_property
    def marked_pixels(self) -> dict[str, int]:
        """By each mark's words."""
        marks = np.bitwise_or.reduce(self.image.validity, axis=2)
        counts = {in_words(bit)[0]: int(np.count_nonzero(marks & np.uint8(bit))) for bit in Invalid}
        return {words: count for words, count in counts.items() if count}

    @property
    def warnings(self) -> list[str]:
        frame = self.image.frame
        clipped = int((frame.pixels >= frame.clip_level).sum()) if frame else 0
        marked = ", ".join(f"{count} {words}" for words, count in self.marked_pixels.items())
        return [
            *[f"{clipped} samples clip, and the views are wrong there. Shorten the exposure."] * bool(clipped),
            *[f"Some pixels are marked as not valid: {marked}."] * bool(marked),
        ]

    def description(self, provenance: dict[str, object]) -> dict[str, Any]:
        return {
            "format": "polarlab-views",
            "version": 2,
            "polarizer_deg": self.polarizer_deg,
            "stroke_spacing_px": self._spacing_px,
            "method": self.image.method,
            "noise": self.image.settings.get("noise"),
            "device": self.image.settings.get("device"),
            "marked_pixels": self.marked_pixels,
            "warnings": self.warnings,
            "provenance": provenance,
        }

    def figure(self, title: str) -> Bytes:
        image = self.image
        size = size_within(image.width, image.height, _PANEL_PX)
        planes = preview_planes(image, image.bounds, *size)
        # One faulty colour is enough to mark these colour pictures.
        planes.marks[planes.marks & sum(FAULTY_BITS) > 0] |= sum(FAULTY_BITS)
        painter = Painter(planes, layout_of(image))
        polarizer, s0, least, greatest = (
            painter.panel(ProductChoice(name, None, self.polarizer_deg), DisplaySettings())
            for name in ("polarizer", "s0", "glare-free", "greatest")
        )
        strokes = self.arrays["strokes"] * (size[0] / image.width, size[1] / image.height)
        s0 = replace(s0, title="S0, with AoP strokes that grow with DoLP", strokes=strokes)
        caption = f"{title}. Angles run counter-clockwise from the right; the sensor's white is 1."
        return draw_sheet(Sheet(((polarizer, s0), (least, greatest)), caption=[caption]), _PANEL_PX)

    @property
    def _spacing_px(self) -> int:
        return self.stroke_spacing_px or max(4, max(self.image.width, self.image.height) // STROKES_ACROSS)
