"""Mosaics in DNG files, as linear samples of the sensor's active area.

The default crop is left undone, since it could cut through a cell. So are white balance and lens corrections.
"""

import struct

import numpy as np
from tifffile import DATATYPE, PHOTOMETRIC, TiffFile, TiffPage

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.raw.tiff_pages import orientation_of, planes_of, require_whole
from polarlab.processing.storage.decoding import DAMAGED, Stack, StoredMosaic

_NEWEST_VERSION = (1, 7)
_RAW_MODELS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_BAYER_ORDERS = ("RGGB", "GRBG", "GBRG", "BGGR")
_REORDERING_TAGS = ("RowInterleaveFactor", "ColumnInterleaveFactor", "SubTileBlockSize")
# MapTable, MapPolynomial, and the offsets and scales by row and by column.
_LEVEL_OPCODES = {7, 8, 10, 11, 12, 13}
_SAVE_PLAIN = "Save the raw frame as TIFF, or as a DNG without them."


def dng_stack(tiff: TiffFile) -> Stack:
    """The raw frame often hangs below a thumbnail."""
    pages = [each.aspage() for each in tiff.pages]
    if tuple(_numbers(pages[0], "DNGBackwardVersion", 1)[:2]) > _NEWEST_VERSION:
        raise InputError("It is of a DNG version after 1.7. Save it for an earlier version, or as TIFF.")
    found = [(each, page) for page in pages for each in (page, *_below(tiff, page)) if each.subfiletype == 0]
    found = [pair for pair in found if pair[0].photometric in _RAW_MODELS] or [
        pair for pair in found if pair[0].photometric == PHOTOMETRIC.MINISBLACK
    ]
    if not found:
        raise InputError("This DNG holds only previews, and no raw frame. Save the camera's raw frame.")
    first = found[0][0]
    require_whole(tiff, first)
    return Stack(len(found), lambda index: _read(tiff, *found[index]), size=(first.imagewidth, first.imagelength))


def _below(tiff: TiffFile, parent: TiffPage) -> list[TiffPage]:
    pages: list[TiffPage] = []
    for offset in parent.subifds or ():
        tiff.filehandle.seek(offset)
        pages.append(TiffPage(tiff, (parent.index, len(pages))))
    return pages


def _read(tiff: TiffFile, page: TiffPage, parent: TiffPage) -> StoredMosaic:
    require_whole(tiff, page)
    if page.samplesperpixel > 1:
        raise InputError("This DNG is already demosaiced. Save the camera's raw frame instead.")
    _require_plain_samples(page)
    top, left, bottom, right = map(int, _numbers(page, "ActiveArea", (0, 0, page.imagelength, page.imagewidth)))
    if not (0 <= top < bottom <= page.imagelength and 0 <= left < right <= page.imagewidth):
        raise InputError(DAMAGED)
    pixels = planes_of(page)[top:bottom, left:right, 0]
    is_float = pixels.dtype.kind == "f"
    top_code = 1.0 if is_float else 2.0**page.bitspersample - 1
    if len(table := _numbers(page, "LinearizationTable", ())):
        if is_float or table.min() < 0 or table.max() >= 2**16:
            raise InputError(DAMAGED)
        table = table[: int(top_code) + 1]
        pixels, top_code = table.astype(np.uint16).take(pixels, mode="clip"), float(table.max())
    white = float(_numbers(page, "WhiteLevel", top_code)[0])
    # Samples that stop short of the stated white are clipped all the same.
    white = white if is_float else min(white, top_code)
    pixels, black = _on_one_black(page, pixels)
    if not 0 <= black < white:
        raise InputError(f"Its black level, {black:g}, is not between 0 and its white level, {white:g}. Save it again.")
    is_evened = pixels.dtype.kind == "f" and not is_float
    return StoredMosaic(
        pixels[..., None],
        bits=16 if is_evened and white == 2**16 - 1 and pixels.max() >= 2**14 else None,
        white_level=white,
        black_level=black,
        orientation=orientation_of(parent, page),
        cfa=_colour_order(page),
    )


def _on_one_black(page: TiffPage, pixels: Array) -> tuple[Array, float]:
    """Black may differ between a cell's pixels, which would pass for polarization, and by row and by column.

    Each sample is raised to the highest, so that a clipped one stays clipped.
    """
    height, width = pixels.shape
    rows, columns = map(int, _numbers(page, "BlackLevelRepeatDim", (1, 1)))
    pattern = _numbers(page, "BlackLevel", 0)
    pattern = pattern.reshape((rows, columns) if len(pattern) > 1 else (1, 1))
    down, across = _numbers(page, "BlackLevelDeltaV", 0), _numbers(page, "BlackLevelDeltaH", 0)
    if len(down) not in (1, height) or len(across) not in (1, width):
        raise InputError(DAMAGED)
    if not any(np.ptp(each) for each in (pattern, down, across)):
        return pixels, float(pattern[0, 0] + down[0] + across[0])
    black = pattern.astype(np.float32)[np.ix_(np.arange(height) % len(pattern), np.arange(width) % pattern.shape[1])]
    black += down[:, None]
    black += across
    highest = black.max()
    return np.add(pixels, highest - black, dtype=np.float32), float(highest)


def _colour_order(page: TiffPage) -> str | None:
    """Of the cells. Writers state a polarization sensor's filters pixel by pixel, or as if each cell were one pixel."""
    if page.photometric != PHOTOMETRIC.CFA:
        return "mono"
    shape, pattern = _numbers(page, "CFARepeatPatternDim", ()), _numbers(page, "CFAPattern", ())
    if tuple(shape) == (4, 4) and len(pattern) == 16:
        cells = pattern.reshape(2, 2, 2, 2)
        pattern = cells[:, 0, :, 0].ravel() if not np.ptp(cells, axis=(1, 3)).any() else pattern
    elif tuple(shape) != (2, 2):
        return None
    order = "".join(dict(enumerate("RGB")).get(int(each), "?") for each in pattern)
    return order if order in _BAYER_ORDERS else None


def _require_plain_samples(page: TiffPage) -> None:
    if any(_numbers(page, name, 1).max() > 1 for name in _REORDERING_TAGS):
        raise InputError(f"Its samples are stored in interleaved fields. {_SAVE_PLAIN}")
    for name in ("OpcodeList1", "OpcodeList2"):
        data, at = bytes(page.tags.valueof(name) or b""), 4
        for _ in range(int.from_bytes(data[:4])):
            opcode, length = struct.unpack_from(">I8xI", data, at)
            if opcode in _LEVEL_OPCODES:
                raise InputError(f"Its samples are linear only after opcodes, which are not applied. {_SAVE_PLAIN}")
            at += 16 + length


def _numbers(page: TiffPage, name: str, default: float | tuple[float, ...]) -> Array:
    tag = page.tags.get(name)
    value = default if tag is None else tag.value
    numbers = np.array(list(value) if isinstance(value, bytes) else value, float).ravel()
    if tag is not None and tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
        # tifffile reads only half of a long list of fractions.
        file, kind = page.parent.filehandle, "u4" if tag.dtype == DATATYPE.RATIONAL else "i4"
        parts = file.read_array(page.parent.byteorder + kind, 2 * tag.count, tag.valueoffset).astype(float)
        if not parts[1::2].all():
            raise InputError(DAMAGED)
        numbers = parts[::2] / parts[1::2]
    if not np.isfinite(numbers).all():
        raise InputError(DAMAGED)
    return numbers
