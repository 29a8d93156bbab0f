"""What changes from one frame to the next: the panels' pixels and the caption."""

import json
from dataclasses import asdict
from datetime import UTC, datetime

import cv2
import numpy as np

from polarlab.processing.arrays import Bytes
from polarlab.processing.conventions import COLOURS
from polarlab.processing.display import Product, Quantity
from polarlab.processing.errors import InputError
from polarlab.processing.figures.page import Page
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.files.provenance import Provenance
from polarlab.processing.image import PolarImage
from polarlab.processing.painting import Painter
from polarlab.processing.preview import Planes, demosaiced_planes, quick_planes, raw_planes

_SIMULATED = "SIMULATED DATA"
_SEPARATOR = " · "
_LAST_DATE_S = 2**33


def page_for(image: PolarImage, settings: FigureSettings, widths_px: tuple[int, int]) -> Page:
    return Page(settings, image.frame.layout, image.region[2:], widths_px)


def painted_tiles(image: PolarImage, page: Page) -> dict[Product, Bytes]:
    """RGB for each panel, with white beside an image of another shape.

    Channels are averaged before anything is derived from them, and enlarged pixels stay square, so no colour
    appears that is not in the legend.
    """
    layout = image.frame.layout
    if (layout.is_polarized, layout.colours) != (page.layout.is_polarized, page.layout.colours):
        raise InputError("Colour, grey and plain frames need different legends. Export each kind by itself.")
    _, _, across, down = next(iter(page.panels.values()))
    width, height = image.region[2:]
    shown = across, down
    if abs(across * height - down * width) > max(width, height):
        scale = min(across / width, down / height)
        shown = max(1, round(width * scale)), max(1, round(height * scale))
    size = min(shown[0], width), min(shown[1], height)
    painters: dict[bool, Painter] = {}
    tiles = {}
    for product in page.panels:
        raw = product.quantity is Quantity.RAW or not layout.is_polarized
        if raw not in painters:
            painters[raw] = Painter(_planes(image, size, raw), layout)
        rgb = cv2.cvtColor(painters[raw].paint(product, page.settings.display), cv2.COLOR_RGBA2RGB)
        if size != shown:
            rgb = cv2.resize(rgb, shown, interpolation=cv2.INTER_NEAREST_EXACT)
        if shown != (across, down):
            rgb = np.pad(rgb, ((0, down - shown[1]), (0, across - shown[0]), (0, 0)), constant_values=255)
        tiles[product] = np.asarray(rgb, np.uint8)
    return tiles


def _planes(image: PolarImage, size: tuple[int, int], raw: bool) -> Planes:
    frame, region = image.frame, image.region
    if not raw:
        return demosaiced_planes(frame, image.channels, region, region, *size)
    return raw_planes(frame, region) if size == region[2:] else quick_planes(frame, region, *size)


def caption(record: Provenance, page: Page, timing: str = "") -> tuple[str, str, str]:
    """What and when; how the numbers were made; how they are shown."""
    frame, source, display = record.frame, record.source, page.settings.display
    what = [_SIMULATED if frame.simulated else "", source.name if source else frame.source]
    if timing:
        what.append(timing)
    elif frame.time_s is not None and 0 <= frame.time_s < _LAST_DATE_S:
        what += [f"frame {frame.frame_id}", f"{datetime.fromtimestamp(frame.time_s, UTC):%Y-%m-%d %H:%M:%S} UTC"]
    elif frame.frame_id:
        what.append(f"frame {frame.frame_id}")
    how = [
        f"Polarlab {record.polarlab_version}",
        record.method,
        frame.layout,
        "{}×{}".format(*record.region[2:]),
        f"SHA-256 {source.sha256[:12]}" if source else "",
    ]
    kinds = {product.quantity for product in page.panels}
    in_colour = {product.quantity for product in page.panels if product.colour is None and page.layout.colours == 3}
    pictures = {Quantity.CHANNEL, Quantity.S0}
    gains = " ".join(f"{colour} {gain:.3g}" for colour, gain in zip(COLOURS, display.white_balance, strict=True))
    shown = [
        "AoP counter-clockwise from right" if kinds & {Quantity.AOP, Quantity.COMPOSITE} else "",
        "polarization of R+G+B" if in_colour - pictures - {Quantity.RAW} else "",
        f"gamma {display.gamma:g}" if kinds & {*pictures, Quantity.RAW} else "",
        f"gains {gains}" if in_colour & pictures and display.white_balance != (1, 1, 1) else "",
    ]
    first, second, third = (_SEPARATOR.join(filter(None, parts)) for parts in (what, how, shown))
    return first, second, third


def description(record: Provenance, settings: FigureSettings, **more: object) -> str:
    """The JSON that a picture carries in its metadata, in pure ASCII."""
    head = {"format": "polarlab-picture", "version": 1}
    return json.dumps(head | {"provenance": record.model_dump(mode="json"), "picture": asdict(settings) | more})
