"""Products as named layers of an OpenEXR file, strip by strip. The library takes only whole layers."""

import struct
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.deflating import compressed, in_parallel
from polarlab.processing.files.formats.strips import SummedStrips, crc32_of
from polarlab.processing.images.export_frame import ExportFrame
from polarlab.processing.images.products import planes_in
from polarlab.processing.images.provenance import Provenance

ATTRIBUTE = "polarlab"

_START = struct.pack("<2I", 20000630, 2)
_PIXEL_TYPES = {"float16": 1, "float32": 2}
_NO_COMPRESSION, _ZIP_COMPRESSION = 0, 3
_ZIP_ROWS = 16
_EXACT_INTEGERS = 2**24
_MAX_CRC_DIGITS = 10


def channel_name(label: str) -> str:
    """Y is EXR's name for a layer's only, grey channel."""
    return label if "." in label else f"{label}.Y"


def write(path: Path, frame: ExportFrame) -> None:
    provenance, (height, width) = frame.provenance, frame.provenance.shape_of("raw")
    planes = {channel_name(each.label): each for each in planes_in(provenance.arrays, provenance.colours)}
    # A row holds one channel after another, in the order of their names.
    row = np.dtype([(name, _stored_type(provenance, planes[name].array), (width,)) for name in sorted(planes)])
    header = partial(_header, row, height, frame.compression)
    # The header is written last, into room for the longest checksums.
    longest = provenance.with_checksums(dict.fromkeys(provenance.arrays, 2**32 - 1))
    room = len(longest.to_json()) + _MAX_CRC_DIGITS
    block_count = -(-height // _ZIP_ROWS) if frame.compression else height
    summed, offsets, raw_crc32 = SummedStrips(frame), [], 0
    with path.open("wb") as file:
        file.seek(len(header(" " * room)) + 8 * block_count)
        for rows, arrays in summed:
            if "raw" in arrays:
                raw_crc32 = crc32_of(_as_read_back(arrays["raw"]), raw_crc32)
            channels = {name: plane.of(arrays[plane.array]) for name, plane in planes.items()}
            encode = partial(_blocks, channels, row, rows.start, frame.compression)
            for blocks in in_parallel(encode, range(0, rows.stop - rows.start, _ZIP_ROWS)):
                for block in blocks:
                    offsets.append(file.tell())
                    file.write(block)
        checksums = {name: raw_crc32 if name == "raw" else crc32 for name, crc32 in summed.checksums.items()}
        file.seek(0)
        file.write(header(provenance.with_checksums(checksums).to_json().ljust(room)))
        file.write(struct.pack(f"<{block_count}Q", *offsets))


def _stored_type(provenance: Provenance, array: str) -> str:
    return "<f2" if array == "validity" or provenance.type_of(array) == "float16" else "<f4"


def _as_read_back(raw: Array) -> Array:
    """Doubles come back rounded."""
    if raw.dtype.kind in "ui" and max(int(raw.max()), -int(raw.min())) > _EXACT_INTEGERS:
        raise InputError("The raw samples need more than the 24 bits of EXR's floats. Choose another format.")
    return raw.astype(np.float32).astype(raw.dtype) if raw.dtype == np.float64 else raw


def _header(row: np.dtype[Any], height: int, compress: bool, description: str) -> bytes:
    types = {name: _PIXEL_TYPES[row[name].base.name] for name in row.names or ()}
    channels = b"".join(f"{name}\0".encode() + struct.pack("<i4x2i", kind, 1, 1) for name, kind in types.items())
    window, one = struct.pack("<4i", 0, 0, row[0].shape[0] - 1, height - 1), struct.pack("<f", 1)
    attributes = [
        ("channels", "chlist", channels + b"\0"),
        ("compression", "compression", bytes([_ZIP_COMPRESSION if compress else _NO_COMPRESSION])),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", window),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", one),
        (ATTRIBUTE, "string", description.encode()),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", one),
    ]
    packed = (f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value for name, kind, value in attributes)
    return _START + b"".join(packed) + b"\0"


def _blocks(channels: Mapping[str, Array], row: np.dtype[Any], top: int, compress: bool, first: int) -> list[bytes]:
    """Of the rows from a strip's `first`: one for them all if they are compressed, and otherwise one each."""
    parts = {name: values[first : first + _ZIP_ROWS] for name, values in channels.items()}
    rows = np.empty(len(next(iter(parts.values()))), row)
    for name, values in parts.items():
        rows[name] = values
    content = rows.view(np.uint8)
    blocks = [_zipped(content)] if compress else [each.tobytes() for each in content.reshape(len(rows), -1)]
    return [struct.pack("<2i", y, len(block)) + block for y, block in enumerate(blocks, top + first)]


def _zipped(content: Array) -> bytes:
    """Even bytes go before odd ones, and each becomes its step from the last. A block that would grow stays plain."""
    steps = np.concatenate([content[::2], content[1::2]])
    steps[1:] = np.diff(steps) + np.uint8(128)
    packed = compressed(steps.data)
    return packed if len(packed) < len(content) else content.tobytes()
