"""PNG files, deflated on several cores. libpng would use one, and is eight times slower on it."""

import struct
from collections.abc import Callable, Mapping

import numpy as np
from isal import isal_zlib

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.formats.deflating import deflated
from polarlab.processing.files.formats.strips import bands

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_SUB_FILTER = 1
_M_PER_INCH = 0.0254
_GREY, _RGB = 0, 2


def png_bytes(
    pixels: Array,
    bits: int,
    texts: Mapping[str, str],
    codes_of: Callable[[Array], Array] = np.asarray,
    *,
    dpi: float | None = None,
) -> bytes:
    """Of (H, W) or (H, W, 3) pixels. `codes_of` turns some rows into whole codes, and `texts` are Latin-1."""
    pixel_bytes = (3 if pixels.ndim == 3 else 1) * bits // 8

    def scanlines(band: Array) -> memoryview:
        samples = codes_of(band).astype(f">u{bits // 8}", order="C").reshape(len(band), -1).view(np.uint8)
        lines = np.empty((len(band), 1 + samples.shape[1]), np.uint8)
        lines[:, 0], lines[:, 1 : 1 + pixel_bytes] = _SUB_FILTER, samples[:, :pixel_bytes]
        np.subtract(samples[:, pixel_bytes:], samples[:, :-pixel_bytes], out=lines[:, 1 + pixel_bytes :])
        return lines.reshape(-1).data

    chunks = [
        (b"IHDR", struct.pack(">2I5B", *pixels.shape[1::-1], bits, _RGB if pixels.ndim == 3 else _GREY, 0, 0, 0)),
        *([(b"pHYs", struct.pack(">2IB", *[round(dpi / _M_PER_INCH)] * 2, 1))] if dpi else []),
        *((b"tEXt", f"{key}\0{text}".encode("latin-1")) for key, text in texts.items()),
        *((b"IDAT", blocks) for blocks in deflated(bands(pixels), scanlines)),
        (b"IEND", b""),
    ]
    parts = [_SIGNATURE]
    for kind, content in chunks:
        parts += len(content).to_bytes(4), kind, content, isal_zlib.crc32(content, isal_zlib.crc32(kind)).to_bytes(4)
    return b"".join(parts)
