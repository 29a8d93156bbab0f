"""Mosaics in TIFF files."""

import json
import math
import re
import struct
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import (
    DAMAGED,
    LOSSY,
    Stack,
    StoredMosaic,
    require_within_limit,
    single_plane,
    without_alpha,
)

_CHANNELS = re.compile(r'(?:^channels=| SizeC=")(\d{1,9})', re.MULTILINE)
_DESCRIPTION_TAG = 270
_AS_SERIES = (
    "If they are raw frames, save them as a series in time: "
    'in tifffile, with photometric="minisblack" and metadata={"axes": "TYX"}.'
)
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


def open_tiff(path: Path, preset: ImportPreset | None = None) -> Stack:
    with ExitStack() as cleanup:
        tiff = cleanup.enter_context(TiffFile(path))
        indices = _image_indices(tiff)
        first = tiff.pages.get(indices[0]).aspage()
        _require_whole(tiff, first)
        if _has_lost_description(tiff, first):
            raise InputError(DAMAGED)
        _require_one_channel(first)
        count = _image_count(tiff, first, len(indices))
        end = first.dataoffsets[0] + count * first.nbytes
        if _has_next_page(tiff) or (count > len(indices) and not (first.is_final and end <= tiff.filehandle.size)):
            raise InputError(DAMAGED)

        def read(index: int) -> StoredMosaic:
            if count > len(indices):
                page, start = first, first.dataoffsets[0] + index * first.nbytes
                samples = tiff.filehandle.read_array(f"{tiff.byteorder}{np.dtype(page.dtype).char}", page.size, start)
                planes = _as_planes(page, samples.reshape(page.shaped))
            else:
                page = tiff.pages.get(indices[index]).aspage()
                _require_whole(tiff, page)
                planes = _as_planes(page, page.asarray(squeeze=False))
            pixels = _light(page, planes)
            is_packed = page.photometric != PHOTOMETRIC.PALETTE and page.bitspersample < 8 * pixels.itemsize
            # tifffile stores a stack of three or four frames as the colour planes of one picture.
            advice = _AS_SERIES if page.planarconfig == PLANARCONFIG.SEPARATE else ""
            return StoredMosaic(pixels, page.bitspersample if is_packed else None, page.description, advice=advice)

        return Stack(count, read, cleanup.pop_all().close, first.description, (first.imagewidth, first.imagelength))


def _require_whole(tiff: TiffFile, page: TiffPage) -> None:
    require_within_limit(page.imagewidth, page.imagelength)
    if page.compression not in _LOSSLESS:
        raise InputError(LOSSY)
    if page.imagedepth > 1:
        raise InputError("It is a volume. Save each frame as a page of its own.")
    if page.samplesperpixel > 4:
        raise InputError(f"It has {page.samplesperpixel} channels, so it is no raw mosaic. Save the raw frame.")
    # tifffile would fill missing strips with zeros.
    strips = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(strips) < np.prod(page.chunked) or not all(
        start and length and start + length <= tiff.filehandle.size for start, length in strips
    ):
        raise InputError(DAMAGED)
    if page.is_tiled:
        require_within_limit(page.tilewidth, page.tilelength * page.tiledepth)


def _as_planes(page: TiffPage, shaped: Array) -> Array:
    """(H, W, samples), whether they are stored together or apart."""
    return np.moveaxis(shaped[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def _image_indices(tiff: TiffFile) -> list[int]:
    """Of the pages that are no thumbnails."""
    indices, offsets = [], set()
    for index, each in enumerate(tiff.pages):
        if each.offset in offsets:
            raise InputError(DAMAGED)
        offsets.add(each.offset)
        if not each.aspage().is_reduced:
            indices.append(index)
    if not indices:
        raise InputError(DAMAGED)
    return indices


def _image_count(tiff: TiffFile, first: TiffPage, pages: int) -> int:
    """ImageJ and tifffile can store a whole stack behind one page."""
    if pages > 1:
        return pages
    if first.is_imagej:
        return max(int((tiff.imagej_metadata or {}).get("images", 1)), 1)
    if first.is_shaped and '"truncated": true' in first.description:
        return max(int(math.prod(json.loads(first.description)["shape"]) // first.size), 1)
    return 1


def _require_one_channel(first: TiffPage) -> None:
    """Other counts pass, since tifffile calls the frames of any stack channels unless it is told otherwise."""
    match = _CHANNELS.search(first.description)
    if match and first.samplesperpixel == 1 and int(match[1]) in (3, 4, 12):
        raise InputError(
            f"Its pages are {int(match[1])} channels of one picture, so it is already demosaiced. {_AS_SERIES}"
        )


def _has_lost_description(tiff: TiffFile, page: TiffPage) -> bool:
    """OME keeps it at the file's end. Without it, channels and products would pass for raw frames."""
    form, file = tiff.tiff, tiff.filehandle
    file.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    codes = [struct.unpack_from(f"{tiff.byteorder}H", file.read(form.tagsize))[0] for _ in range(count)]
    return _DESCRIPTION_TAG in codes and _DESCRIPTION_TAG not in page.tags


def _has_next_page(tiff: TiffFile) -> bool:
    """Whether the last readable page points on to another, as in a stack that was cut short."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _light(page: TiffPage, planes: Array) -> Array:
    has_alpha = planes.shape[2] in (2, 4) and EXTRASAMPLE.UNASSALPHA in page.extrasamples
    pixels = planes[..., :-1] if has_alpha else without_alpha(planes)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T
        if page.bitspersample <= 8:
            palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        colours: Array = palette[single_plane(pixels)]
        return colours
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        inverted: Array = 2**page.bitspersample - 1 - pixels
        return inverted
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.CFA):
        raise InputError("Its colour model cannot hold a raw mosaic. Save the raw frame as greyscale.")
    return pixels
