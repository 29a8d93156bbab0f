"""One page of a TIFF or DNG file: whether it is whole and lossless, its samples, and the tags that both share."""

import struct

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPage

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS
from polarlab.processing.storage.decoding import DAMAGED, LOSSY, require_within_limit

_LOSSLESS = {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
    COMPRESSION.PNG,
}
_ALWAYS_LOSSY = {COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY}
_LOSSLESS_FRAME, _SCAN = 0xC3, 0xDA
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_SAMPLES = 4 * MAX_PIXELS


def require_whole(tiff: TiffFile, page: TiffPage) -> None:
    require_within_limit(page.imagewidth, page.imagelength)
    if page.compression in _ALWAYS_LOSSY:
        raise InputError(LOSSY)
    if page.compression not in (*_LOSSLESS, COMPRESSION.JPEG):
        name = getattr(page.compression, "name", page.compression)
        raise InputError(f"Its compression, {name}, may be lossy. Save the raw frame uncompressed, or with Deflate.")
    if page.imagedepth > 1:
        raise InputError("It is a volume. Save each frame as a page of its own.")
    if page.size > _MAX_SAMPLES:
        raise InputError(f"It has {page.samplesperpixel} channels of {page.imagewidth}×{page.imagelength}. Crop it.")
    # tifffile would fill missing strips with zeros.
    strips = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(strips) < np.prod(page.chunked) or not all(
        start and length and start + length <= tiff.filehandle.size for start, length in strips
    ):
        raise InputError(DAMAGED)
    if page.is_tiled:
        require_within_limit(page.tilewidth, page.tilelength * page.tiledepth)
    if page.compression == COMPRESSION.NONE and page.size * page.bitspersample // 8 > tiff.filehandle.size:
        raise InputError(DAMAGED)
    if page.compression == COMPRESSION.JPEG:
        for start, length in strips:
            tiff.filehandle.seek(start)
            _require_lossless_jpeg(tiff.filehandle.read(length), int(np.prod(page.chunks)))


def planes_of(page: TiffPage, shaped: Array | None = None) -> Array:
    """(H, W, samples), whether they are stored together or apart."""
    shaped = page.asarray(squeeze=False, maxworkers=1) if shaped is None else shaped
    return np.moveaxis(shaped[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def orientation_of(*pages: TiffPage) -> int:
    """From the first page that has the tag. Viewers take an unknown value for upright."""
    value = next((page.tags.valueof("Orientation") for page in pages if "Orientation" in page.tags), 1)
    return int(value) if value in range(1, 9) else 1


def _require_lossless_jpeg(data: bytes, max_samples: int) -> None:
    """TIFF has one code for both kinds of JPEG. A decoder would trust the stream's size, and pad one that is cut."""
    at, has_frame = 2, False
    while True:
        start, marker, length = struct.unpack_from(">BBH", data, at)
        if start != 0xFF:
            raise InputError(DAMAGED)
        if marker in _FRAME_MARKERS:
            if marker != _LOSSLESS_FRAME:
                raise InputError(LOSSY)
            height, width, components = struct.unpack_from(">HHB", data, at + 5)
            if not 0 < height * width * components <= max_samples:
                raise InputError(DAMAGED)
            has_frame = True
        if marker == _SCAN:
            break
        at += 2 + length
    if not has_frame or data.find(b"\xff\xd9", at + length) < 0:
        raise InputError(DAMAGED)
    dropped_bits = data[at + 1 + length] & 0x0F
    if dropped_bits:
        raise InputError(LOSSY)
