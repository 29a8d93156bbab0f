"""What ImageJ and OME say of a TIFF's samples and pages."""

import html
import math
import re
from dataclasses import dataclass

import numpy as np
from tifffile import TiffFile, TiffPage

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError

_STRAIGHT_LINE, _UNCALIBRATED = 0, 20
_SIGNED_OFFSET = 2**15
_MAX_TABLE_STEP = 16 * 256
_PIXELS = re.compile(r"<(?:\w+:)?Pixels\s[^<>]*>")
_CHANNEL = re.compile(r"<(?:\w+:)?Channel\s[^<>]*>")
_ATTRIBUTE = re.compile(r"""\s(\w+)=["']([^"'<>]*)["']""")
_ANGLE_NAME = re.compile(r"(?:i|p|pol\w*?|angle)?[ _]?(-?\d{1,3}(?:\.\d+)?) ?(?:°|deg\w*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Channels:
    count: int = 1
    stride: int = 1
    """How many pages lie between two channels of one picture."""
    angles_deg: tuple[float, ...] | None = None
    """If their names are a polarizer's evenly spaced angles."""


def channels_of(tiff: TiffFile, first: TiffPage) -> Channels:
    if first.is_imagej:
        metadata = tiff.imagej_metadata or {}
        count, labels = int(metadata.get("channels", 1)), metadata.get("Labels")
        names = labels if isinstance(labels, list) else []
        return Channels(count, 1, _angles_of(names[:count] if count > 1 else names))
    pixels = _ome_pixels(first)
    if not pixels or first.samplesperpixel > 1:
        return Channels()
    count = int(pixels.get("SizeC", 1))
    faster = pixels.get("DimensionOrder", "XYC")[2:].partition("C")[0]
    names = [dict(_ATTRIBUTE.findall(each)).get("Name", "") for each in _CHANNEL.findall(first.description)[:count]]
    stride = math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in faster)
    return Channels(count, stride, _angles_of([html.unescape(name) for name in names]))


def significant_bits(first: TiffPage) -> int | None:
    """OME's, if they are fewer than a 16-bit sample holds. It does not say where in the sample they lie."""
    bits = int(_ome_pixels(first).get("SignificantBits", 0))
    return bits if first.bitspersample == 16 and 8 <= bits < 16 else None


def is_display_table(colormap: Array, indices: Array) -> bool:
    """ImageJ's tables tint the samples in small steps. The palette of a picture reduced to 256 colours jumps."""
    used = colormap[:, int(indices.min()) : int(indices.max()) + 1].astype(int)
    return used.shape[1] < 2 or bool(np.median(np.abs(np.diff(used)).max(0)) <= _MAX_TABLE_STEP)


def calibrated(tiff: TiffFile, pixels: Array) -> tuple[Array, float | None]:
    """The samples and their black level, by ImageJ's calibration. It stores signed samples 32768 too high."""
    metadata = tiff.imagej_metadata or {}
    function = metadata.get("cf", _UNCALIBRATED)
    if function == _UNCALIBRATED or pixels.dtype.kind != "u":
        return pixels, None
    offset, slope = float(metadata.get("c0", 0)), float(metadata.get("c1", 1))
    if function != _STRAIGHT_LINE or not slope > 0 or not -(2**16) < offset / slope <= 0:
        raise InputError(
            "ImageJ has calibrated its samples by a curve that is not proportional to light. Use the camera's original."
        )
    if (offset, slope) == (-_SIGNED_OFFSET, 1) and pixels.dtype == np.uint16:
        return (pixels ^ np.uint16(_SIGNED_OFFSET)).view(np.int16), None
    return pixels, -offset / slope or None


def _ome_pixels(first: TiffPage) -> dict[str, str]:
    found = _PIXELS.search(first.description)
    return dict(_ATTRIBUTE.findall(found[0])) if found else {}


def _angles_of(names: list[str]) -> tuple[float, ...] | None:
    """Channels are also named by number or wavelength, which never divide a half turn evenly."""
    found = [_ANGLE_NAME.fullmatch(str(name).strip()[:40]) for name in names]
    angles = tuple(float(each[1]) for each in found if each)
    if not 3 <= len(angles) == len(names) <= 18:
        return None
    return angles if np.allclose(np.diff(np.sort(np.mod(angles, 180))), 180 / len(angles), atol=0.1) else None
