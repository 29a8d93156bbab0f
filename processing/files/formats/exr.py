"""Reading products from the named layers of an OpenEXR file, and Stokes layers that renderers write."""

import re
import struct
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import OpenEXR

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS
from polarlab.processing.files.formats.exr_writing import ATTRIBUTE, channel_name
from polarlab.processing.images.export_frame import from_planes, require_match
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.decoding import DAMAGED, require_within_limit
from polarlab.processing.storage.library_output import without_lines

# The library decodes every channel at once. This many are all our planes of the largest frame.
_MAX_SAMPLES = 31 * MAX_PIXELS
_STOKES_CHANNEL = re.compile(r"(?P<group>.*\.)?S(?P<index>[012])(?:\.(?P<colour>[RGBY]))?", re.IGNORECASE)
_COMPLAINT = re.compile(rb"<python_buffer>|EXR_ERR_|^Warning: Exception raised")
_LOSSY = ("B44", "DWA")


class ExrReader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._path = path
        self._header = _checked_headers(path)[0]
        self._channels: dict[str, Array] = {}
        resources.callback(self._channels.clear)

    def description(self, index: int) -> str | None:
        text = self._header.get(ATTRIBUTE)
        return text if isinstance(text, str) else None

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        require_match(_size(self._header), provenance.region[2:])

        def read_plane(label: str) -> Array:
            if channel_name(label) not in self._channels:
                self._channels.update(_decode(self._path))
            # Each is let go once it is used, so a frame is not held twice.
            return self._channels.pop(channel_name(label))

        return from_planes(name, provenance, read_plane)


def foreign_stokes(path: Path) -> list[Array]:
    """S0, S1 and S2 as (H, W, C), chosen by name whatever else the file holds."""
    headers = _checked_headers(path)
    found: dict[tuple[str, str], str] = {}
    for header in headers:
        for channel in header["channels"]:
            name = _full_name(header.get("name", "") if len(headers) > 1 else "", channel.name)
            if not (match := _STOKES_CHANNEL.fullmatch(name)):
                continue
            if header["compression"].name.startswith(_LOSSY):
                raise InputError("Its lossy compression has changed the Stokes values. Save it with ZIP or PIZ.")
            key = (match["index"], (match["colour"] or "Y").upper())
            if key in found:
                raise InputError(f"Both {found[key]} and {name} could be S{key[0]}. Save one set of Stokes layers.")
            found[key] = name
    colours = "RGB" if any(colour != "Y" for _, colour in found) else "Y"
    if missing := [f"S{index}.{colour}" for index in "012" for colour in colours if (index, colour) not in found]:
        lack = f"lacks {', '.join(missing)}" if found else "has no Stokes layers"
        raise InputError(f"It {lack}. Save it with layers named S0, S1 and S2.")
    channels = _decode(path)
    return [np.stack([channels[found[index, colour]] for colour in colours], axis=2) for index in "012"]


def _full_name(part: str, channel: str) -> str:
    """A file of several parts may name its layers by them."""
    return f"{part}.{channel}" if part and not _STOKES_CHANNEL.fullmatch(channel) else channel


def _size(header: dict[str, Any]) -> tuple[int, int]:
    (left, top), (right, bottom) = header["dataWindow"]
    return int(right) - int(left) + 1, int(bottom) - int(top) + 1


def _checked_headers(path: Path) -> list[dict[str, Any]]:
    with without_lines(_COMPLAINT), path.open("rb") as file:
        headers = [dict(part.header) for part in OpenEXR.File(file, header_only=True).parts]
        is_plain = len(headers) == 1 and headers[0].get("type", OpenEXR.scanlineimage) == OpenEXR.scanlineimage
        if is_plain and _end_of_scanlines(file) > path.stat().st_size:
            raise InputError(DAMAGED)
    for header in headers:
        require_within_limit(*_size(header))
        if header.get("type") in (OpenEXR.deepscanline, OpenEXR.deeptile):
            raise InputError("It is a deep image. Flatten it first.")
    if sum(_size(header)[0] * _size(header)[1] * len(header["channels"]) for header in headers) > _MAX_SAMPLES:
        raise InputError("It has too many channels for its size. Save the Stokes layers alone.")
    return headers


def _end_of_scanlines(file: BinaryIO) -> int:
    """Where the file should end. The library can tell only by decoding it all."""
    file.seek(8)
    while _word(file):  # An attribute is its name, its type, a length and a value.
        _word(file)
        file.seek(struct.unpack("<I", file.read(4))[0], 1)
    # The table of offsets runs up to the first block, and each block begins with its row and length.
    first = last = struct.unpack("<Q", file.read(8))[0]
    while file.tell() < first:
        (offset,) = struct.unpack("<Q", file.read(8))
        first, last = min(first, offset), max(last, offset)
    file.seek(last)
    return int(last + 8 + struct.unpack("<iI", file.read(8))[1])


def _word(file: BinaryIO) -> bytes:
    return b"".join(takewhile(lambda byte: byte not in (b"", b"\0"), iter(lambda: file.read(1), None)))


def _decode(path: Path) -> dict[str, Array]:
    with without_lines(_COMPLAINT), path.open("rb") as file:
        parts = OpenEXR.File(file, separate_channels=True).parts
    # The library leaves out a part that it cannot decode.
    if len(parts) != len(_checked_headers(path)):
        raise InputError(DAMAGED)
    return {
        _full_name(part.header.get("name", "") if len(parts) > 1 else "", name): channel.pixels
        for part in parts
        for name, channel in part.channels.items()
    }
