"""Mosaics in TIFF files."""

from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from polarlab.processing.arrays import Array
from polarlab.processing.errors import InputError
from polarlab.processing.files.stored import DAMAGED, LOSSY, StoredMosaic, require_within_limit, single_plane

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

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


def read_tiff(path: Path) -> StoredMosaic:
    with TiffFile(path) as tiff:
        page = whole_page(tiff)
        pixels = _grey_values(page, planes_of(page))
        is_packed = page.photometric != PHOTOMETRIC.PALETTE and page.bitspersample < 8 * pixels.itemsize
        return StoredMosaic(pixels, page.bitspersample if is_packed else None, page.description)


def whole_page(tiff: TiffFile) -> TiffPage:
    """A file's one image, unless it is too large, lossy or cut short."""
    page = _only_page(tiff)
    require_within_limit(page.imagewidth, page.imagelength)
    if page.compression not in _LOSSLESS:
        raise InputError(LOSSY)
    if page.samplesperpixel > 4:
        raise InputError(f"It has {page.samplesperpixel} channels, so it is no raw mosaic. Save the raw frame.")
    # tifffile would fill missing strips with zeros.
    strips = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(strips) < np.prod(page.chunked) or not all(
        start and length and start + length <= tiff.filehandle.size for start, length in strips
    ):
        raise InputError(DAMAGED)
    return page


def planes_of(page: TiffPage) -> Array:
    """(H, W, samples), whether they are stored together or apart."""
    separate_planes = page.asarray(squeeze=False)[:, 0]
    return np.moveaxis(separate_planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def _only_page(tiff: TiffFile) -> TiffPage:
    pages = [page for page in (each.aspage() for each in tiff.pages) if not page.is_reduced]
    if not pages:
        raise InputError(DAMAGED)
    # ImageJ and tifffile can store a whole stack behind one page.
    count = len(pages) if len(pages) > 1 else max(pages[0].imagedepth, tiff.series[0].size // pages[0].size)
    if count > 1:
        raise InputError(f"It holds {count} pages, and only single frames are read. Save each page as its own file.")
    if _has_next_page(tiff):
        raise InputError(DAMAGED)
    return pages[0]


def _has_next_page(tiff: TiffFile) -> bool:
    """Whether the last readable page points on to another, as in a stack that was cut short."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _grey_values(page: TiffPage, planes: Array) -> Array:
    if planes.shape[2] in (2, 4):
        # OpenCV writes alpha without naming it, so a constant last plane counts as alpha too.
        extra = planes[..., -1]
        if EXTRASAMPLE.UNASSALPHA in page.extrasamples or extra.min() == extra.max():
            planes = planes[..., :-1]
    pixels = single_plane(planes)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T
        if page.bitspersample <= 8:
            palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        return single_plane(palette[pixels])
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        inverted: Array = 2**page.bitspersample - 1 - pixels
        return inverted
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.CFA):
        raise InputError("Its colour model cannot hold a raw mosaic. Save the raw frame as greyscale.")
    return pixels
