"""Mosaics in AVI files whose codec keeps every sample."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import DAMAGED, Stack, StoredMosaic, read_bytes, require_within_limit

_Packet: TypeAlias = "av.Packet[av.VideoStream]"

_LOSSLESS = ("rawvideo", "ffv1", "huffyuv", "ffvhuff", "png", "utvideo", "lagarith", "magicyuv")
_BARE_TYPES = {b"Y16 ": "<u2", b"Y1\0\x10": "<u2"} | dict.fromkeys((b"BY8 ", b"BA81", b"RGGB"), "u1")
"""Cameras' codes for plain samples from the top row down, which FFmpeg unpacks from an AVI but has no decoder for."""
_BITMAP_HEADER = re.compile(rb"strh.{4}vids.{44,60}?strf.{8}(.{8}).{4}(.{4})", re.DOTALL)
_HEADER_BYTES = 2**16
_PALETTE_BYTES = 1024
_REMEDY = "Record uncompressed grey (Y800 or Y16), or FFV1."
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_DECODING = {"max_pixels": str(MAX_PIXELS), "err_detect": "crccheck+bitstream+buffer+explode"}


def open_avi(path: Path, preset: ImportPreset) -> Stack:
    start = read_bytes(path, 0, _HEADER_BYTES)
    if start[8:12] != b"AVI ":
        raise InputError("It is no AVI file, whatever its name. Save the raw frames as one, or as TIFF.")
    if 8 + int.from_bytes(start[4:8], "little") > path.stat().st_size:
        raise InputError(DAMAGED)
    with ExitStack() as resources:
        # Left to choose, FFmpeg would follow a playlist to other files and addresses, and try any codec.
        options = {"protocol_whitelist": "none", "codec_whitelist": ",".join(_LOSSLESS)} | _DECODING
        file = resources.enter_context(path.open("rb"))
        video = _Video(resources.enter_context(av.open(file, "r", "avi", options, metadata_errors="ignore")), start)
        return Stack(len(video.times), video.read, resources.pop_all().close, size=video.size, notes=video.notes())


class _Video:
    def __init__(self, container: InputContainer, header: bytes) -> None:
        if len(container.streams.video) != 1:
            raise InputError(f"It has {len(container.streams.video)} video streams. Save one in each file.")
        self._container, self._stream = container, container.streams.video[0]
        codec, bitmap = self._stream.codec_context, _BITMAP_HEADER.search(header)
        self._codec = "unknown" if codec is None else codec.name
        self._bare_type = _BARE_TYPES.get(bitmap[2]) if bitmap else None
        if bitmap and self._bare_type:
            width, height = struct.unpack("<ii", bitmap[1])
            self.size = (width, abs(height))
        elif self._codec in _LOSSLESS:
            self.size = (codec.width, codec.height)
            codec.options, codec.thread_count = dict(_DECODING), 1
        else:
            raise InputError(f"Its codec ({self._codec}) may be lossy, which mixes neighbouring angles. {_REMEDY}")
        require_within_limit(*self.size)
        first = next((each for each in container.demux(self._stream) if each.size), None)
        if first is None:
            raise InputError(DAMAGED)
        self._decoded(first)  # It brings the palette.
        self._has_checksums = self._codec == "ffv1" and _passes_checksums(first)
        self.times = [each.timestamp for each in self._stream.index_entries if each.size]
        if len(self.times) != self._stream.frames:  # The index is missing, or frames were dropped.
            packets = chain([first], container.demux(self._stream))
            self.times = [each.dts for each in packets if each.size and each.dts is not None]
        if not self.times:
            raise InputError(DAMAGED)
        self._lock = Lock()
        self._packets: Iterator[_Packet] = iter(())
        self._next: int | None = None
        if self._codec == "ffv1" and not self._has_checksums:  # Or else the first frame is the damaged one.
            self._has_checksums = _passes_checksums(next(each for each in self._from(self.times[-1]) if each.size))

    def notes(self) -> tuple[str, ...]:
        steps = np.diff(self.times)
        is_uneven = steps.size and steps.max() > 1.5 * np.median(steps) + 0.25
        return ("Frames were dropped while it was recorded, so those that remain are unevenly spaced.",) * bool(
            is_uneven
        )

    def read(self, index: int) -> StoredMosaic:
        with self._lock:
            is_next, self._next, time = index == self._next, None, self.times[index]
            if not is_next:
                self._packets = self._from(time)
            for packet in (each for each in self._packets if each.size):
                if packet.dts is None or packet.dts > time or packet.is_corrupt:
                    break
                if self._has_checksums and not _passes_checksums(packet):
                    break
                found = self._decoded(packet)
                if packet.dts == time:
                    self._next = index + 1
                    return found
            raise InputError(DAMAGED)

    def _decoded(self, packet: _Packet) -> StoredMosaic:
        width, height = self.size
        if self._bare_type:
            samples = np.frombuffer(bytes(packet), self._bare_type).reshape(height, -1)
            if not width <= samples.shape[1] < width + 4:
                raise InputError(DAMAGED)
            return StoredMosaic(samples[:, :width, None].copy())
        (frame,) = self._stream.decode(packet)
        if frame.is_corrupt:
            raise InputError(DAMAGED)
        # Rows are padded to four bytes. More than that is colour, which OpenCV will label as grey if it is asked to.
        most = (-(-width * frame.format.padded_bits_per_pixel // 32) * 4) * height
        if self._codec == "rawvideo" and packet.size > most + _PALETTE_BYTES * frame.format.has_palette:
            raise InputError(f"Its frames hold more than their format of {frame.format.name} says. {_REMEDY}")
        return _samples(frame)

    def _from(self, time: int) -> Iterator[_Packet]:
        """From the key frame at or before it."""
        self._container.seek(time, stream=self._stream)
        return self._container.demux(self._stream)


def _passes_checksums(packet: _Packet) -> bool:
    """FFV1 may end each slice with a CRC that leaves no remainder. FFmpeg patches a bad one from the frame before."""
    # zlib's CRC has the same polynomial, with the bits in the other order.
    return zlib.crc32(bytes(packet).translate(_REVERSED_BITS), 0xFFFFFFFF) == 0xFFFFFFFF


def _samples(frame: av.VideoFrame) -> StoredMosaic:
    """As they are stored. FFmpeg's conversions would demosaic, scale or dither them."""
    form = frame.format
    if form.name == "pal8":
        colours = np.frombuffer(bytes(frame.planes[1]), np.uint8).reshape(-1, 4)[:, :3]
        return StoredMosaic(colours[_plane(frame, 0, 8)])
    if form.is_bayer:
        return StoredMosaic(_plane(frame, 0, form.bits_per_pixel)[..., None], cfa=form.name[6:10].upper())
    bits = form.components[0].bits
    if bits >= 8 and form.is_rgb and not form.is_planar:
        pixels = frame.to_ndarray(format="rgb24" if bits == 8 else "rgb48le").copy()
    elif bits >= 8 and (form.is_rgb or form.name.startswith("gray")):
        pixels = np.dstack([_plane(frame, index, bits) for index in range(min(len(frame.planes), 3))])
    elif form.is_planar and len(frame.planes) > 2 and frame.color_range == ColorRange.JPEG:
        if any(np.any(_plane(frame, index, bits) != 1 << bits - 1) for index in (1, 2)):
            raise InputError(f"It is coloured, so it holds no raw mosaic. {_REMEDY}")
        pixels = _plane(frame, 0, bits)[..., None]
    else:
        raise InputError(f"Its samples are {form.name}, which shifts and rounds the camera's codes. {_REMEDY}")
    return StoredMosaic(pixels, bits if 8 < bits < 16 else None)


def _plane(frame: av.VideoFrame, index: int, bits: int) -> Array:
    if bits > 16:
        raise InputError(f"Its samples are {frame.format.name}, which no camera gives. {_REMEDY}")
    plane = frame.planes[index]
    dtype = np.dtype("u1" if bits == 8 else ">u2" if frame.format.is_big_endian else "<u2")
    # A negative line size means that the rows lie in memory from the bottom up.
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:: -1 if plane.line_size < 0 else 1]
    return rows[:, : plane.width * dtype.itemsize].view(dtype).astype(dtype.newbyteorder("="))
