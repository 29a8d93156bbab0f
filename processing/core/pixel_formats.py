"""GenICam pixel formats that hold a sensor's own samples, and how to unpack them."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError

_NAME = re.compile(
    r"(?:PixelFormat|PixelType(?:Gvsp)?)?"
    r"(?:PolarizedAngles(?P<angles>(?:\d{1,3}d){4})|Polari[sz]ed?)??"
    r"(?:(?:Mono|Bayer(?P<bayer>RG|GR|GB|BG))(?:Polarized)?|Polarized)"
    r"(?:(?P<whole>8|10|12|14|16)|(?P<packed>10|12)(?P<packing>p|Packed))",
    re.IGNORECASE,
)
_BAYER_ORDERS = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}


@dataclass(frozen=True)
class PixelFormat:
    name: str
    bits: int
    packing: Literal["", "p", "Packed"]
    """None: little-endian words. `p`: a stream of bits, lowest first. `Packed`: GigE Vision's pairs in three bytes."""
    bayer_order: str | None
    """Such as RGGB."""
    is_polarized: bool
    """Whether the name says so. Polarization cameras also send their mosaics under plain names."""
    angles_deg: tuple[int, ...] | None = None
    """For a format in which each pixel is a whole cell, with one sample for each of these angles."""

    @staticmethod
    def parse(name: str) -> "PixelFormat":
        match = _match(name)
        if match is None:
            raise InputError(
                f"{name!r} is not a pixel format that holds a raw mosaic. "
                "Use one such as Mono8, Mono12p, BayerRG12Packed or Polarized16."
            )
        suffix = match["packing"] or ""
        return PixelFormat(
            name.strip(),
            int(match["whole"] or match["packed"]),
            "" if not suffix else "p" if len(suffix) == 1 else "Packed",
            _BAYER_ORDERS.get((match["bayer"] or "").upper()),
            "polari" in name.lower(),
            tuple(map(int, re.findall(r"\d+", match["angles"] or ""))) or None,
        )

    @property
    def is_bayer(self) -> bool:
        return self.bayer_order is not None

    @property
    def samples_per_pixel(self) -> int:
        return len(self.angles_deg) if self.angles_deg else 1

    @property
    def stored_bits(self) -> int:
        """The room that one pixel takes."""
        return self._sample_bits * self.samples_per_pixel

    @property
    def _sample_bits(self) -> int:
        return {"": 8 if self.bits == 8 else 16, "p": self.bits, "Packed": 12}[self.packing]

    def white_level(self, converter_bits: int | None = None) -> float:
        """The largest sample. A shallower converter fills the top bits, so 12 bits in 16 end at 65520."""
        return float(2**self.bits - 2 ** max(self.bits - (converter_bits or self.bits), 0))

    def byte_count(self, width: int, height: int, row_padding: int = 0) -> int:
        """The size of a frame. Unpadded rows follow each other bit by bit, and the last row needs no padding."""
        if row_padding:
            return (self.byte_count(width, 1) + row_padding) * height - row_padding
        return -(-width * height * self.stored_bits // 8)

    def unpack(self, data: bytes | memoryview | Array, width: int, height: int, row_padding: int = 0) -> Array:
        """A new (height, width × samples per pixel) array, uint8 or uint16, from the start of `data`, not rescaled."""
        if width < 1 or height < 1 or row_padding < 0:
            raise InputError(f"A frame cannot be {width}×{height} with {row_padding} bytes of padding. Check its size.")
        stored = np.frombuffer(data, np.uint8)
        needed = self.byte_count(width, height, row_padding)
        if stored.size < needed:
            raise InputError(
                f"A {width}×{height} {self.name} frame takes {needed} bytes, but there are only {stored.size}. "
                "Check the size and the pixel format."
            )
        pixels = np.empty((height, width * self.samples_per_pixel), np.uint8 if self.bits == 8 else np.uint16)
        if row_padding:
            row_bytes = self.byte_count(width, 1)
            for row, start in zip(pixels, range(0, needed, row_bytes + row_padding), strict=True):
                self._unpack_run(stored[start : start + row_bytes], row)
        else:
            self._unpack_run(stored[:needed], pixels.reshape(-1))
        return pixels

    def _unpack_run(self, stored: Array, samples: Array) -> None:
        if not self.packing:
            samples[:] = stored if self.bits == 8 else stored.view("<u2")
            return
        unpack = _KERNELS[self.bits, self.packing]
        group = 4 if self._sample_bits == 10 else 2
        whole = samples.size - samples.size % group
        unpack(stored, samples[:whole])
        if whole < samples.size:
            rest = stored[whole * self._sample_bits // 8 :]
            last = np.empty(group, np.uint16)
            unpack(np.pad(rest, (0, 5)), last)
            samples[whole:] = last[: samples.size - whole]


def is_raw_format(name: str) -> bool:
    """False for formats that the camera computes, such as RGB8 or PolarizedDolpAolp_BayerRG8."""
    match = _match(name)
    return match is not None and not match["angles"]


def _match(name: str) -> re.Match[str] | None:
    """Makers write one name with spaces, with underscores or with neither."""
    return _NAME.fullmatch(re.sub(r"[\s_]", "", name))


@kernel
def _unpack_10p(stored: Array, samples: Array) -> None:
    for i in range(samples.size // 4):
        samples[4 * i] = stored[5 * i] | (stored[5 * i + 1] & 0x03) << 8
        samples[4 * i + 1] = stored[5 * i + 1] >> 2 | (stored[5 * i + 2] & 0x0F) << 6
        samples[4 * i + 2] = stored[5 * i + 2] >> 4 | (stored[5 * i + 3] & 0x3F) << 4
        samples[4 * i + 3] = stored[5 * i + 3] >> 6 | stored[5 * i + 4] << 2


@kernel
def _unpack_12p(stored: Array, samples: Array) -> None:
    for i in range(samples.size // 2):
        samples[2 * i] = stored[3 * i] | (stored[3 * i + 1] & 0x0F) << 8
        samples[2 * i + 1] = stored[3 * i + 1] >> 4 | stored[3 * i + 2] << 4


@kernel
def _unpack_10_packed(stored: Array, samples: Array) -> None:
    for i in range(samples.size // 2):
        samples[2 * i] = stored[3 * i] << 2 | stored[3 * i + 1] & 0x03
        samples[2 * i + 1] = stored[3 * i + 2] << 2 | stored[3 * i + 1] >> 4 & 0x03


@kernel
def _unpack_12_packed(stored: Array, samples: Array) -> None:
    for i in range(samples.size // 2):
        samples[2 * i] = stored[3 * i] << 4 | stored[3 * i + 1] & 0x0F
        samples[2 * i + 1] = stored[3 * i + 2] << 4 | stored[3 * i + 1] >> 4


_KERNELS = {
    (10, "p"): _unpack_10p,
    (12, "p"): _unpack_12p,
    (10, "Packed"): _unpack_10_packed,
    (12, "Packed"): _unpack_12_packed,
}
