"""Mosaics in TIFF files, and the way into DNG, which is one."""

import json
import math
import struct
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.evidence import form_of
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.maps import MAP_FORMAT
from polarlab.processing.files.raw.arrays import stack_of
from polarlab.processing.files.raw.dng import dng_stack
from polarlab.processing.files.raw.microscopy import calibrated, channels_of, is_display_table, significant_bits
from polarlab.processing.files.raw.pictures import gamma_of_profile, without_named_alpha
from polarlab.processing.files.raw.tiff_pages import orientation_of, planes_of, require_whole
from polarlab.processing.files.stores.stored_array import StoredArray, require_unpackable
from polarlab.processing.storage.decoding import DAMAGED, Stack, StoredMosaic, single_plane, without_alpha

_DESCRIPTION_TAG = 270
_COUNTS_OF_DEMOSAICED_CHANNELS = (3, 4, 12)
_OTHER_MEANINGS = "If they are a polarizer's angles, state those with --angles; if they are raw frames, add --axes NHW."


def open_tiff(path: Path, preset: ImportPreset | None = None) -> Stack:
    with ExitStack() as cleanup:
        tiff = cleanup.enter_context(TiffFile(path))
        if tiff.pages and tiff.pages.first.software == MAP_FORMAT:
            raise InputError("It is a saved map of one product, not a mosaic. Open the frame that it was made from.")
        indices = _image_indices(tiff)
        if _has_next_page(tiff):
            raise InputError(DAMAGED)
        stack = dng_stack(tiff) if tiff.pages.first.is_dng else _plain_stack(tiff, indices, preset or ImportPreset())
        return replace(stack, close=cleanup.pop_all().close)


def _plain_stack(tiff: TiffFile, indices: list[int], preset: ImportPreset) -> Stack:
    if not indices:
        raise InputError(DAMAGED)
    first = tiff.pages.get(indices[0]).aspage()
    require_whole(tiff, first)
    if _has_lost_description(tiff, first):
        raise InputError(DAMAGED)
    count = _image_count(tiff, first, len(indices))
    end = first.dataoffsets[0] + count * first.nbytes
    if count > len(indices) and not (first.is_final and end <= tiff.filehandle.size):
        raise InputError(DAMAGED)

    def samples(index: int) -> tuple[TiffPage, Array]:
        if count > len(indices):
            start = first.dataoffsets[0] + index * first.nbytes
            flat = tiff.filehandle.read_array(f"{tiff.byteorder}{np.dtype(first.dtype).char}", first.size, start)
            return first, planes_of(first, flat.reshape(first.shaped))
        page = tiff.pages.get(indices[index]).aspage()
        require_whole(tiff, page)
        return page, planes_of(page)

    def read(index: int) -> StoredMosaic:
        return _stored(tiff, first, *samples(index), preset)

    stack = Stack(count, read, description=first.description, size=(first.imagewidth, first.imagelength))
    if first.samplesperpixel > 1 or (count > 1 and preset.axes in ("NHW", "AHW")):
        stack = replace(stack, followed=frozenset({"axes"}))
    is_separate = first.planarconfig == PLANARCONFIG.SEPARATE
    if first.samplesperpixel > 1 and not preset.angles:
        frames = _planes_as_frames(tiff, first, stack, samples, preset)
        # tifffile stores a stack of three or four frames as the colour planes of one picture.
        if preset.axes == ("NHW" if is_separate else "HWN") or (
            is_separate and first.is_shaped and _differ(samples(0)[1]) and form_of(frames) == "mosaics"
        ):
            return frames
    if array := _as_array(first, stack, lambda index: samples(index)[1], preset):
        return stack_of(array, preset)
    return _by_channels(tiff, first, _with_significant_bits(first, stack), preset)


def _stored(tiff: TiffFile, first: TiffPage, page: TiffPage, planes: Array, preset: ImportPreset) -> StoredMosaic:
    """ImageJ describes a stack in its first page alone."""
    pixels, black_level = _light(page, planes, preset, is_imagej=first.is_imagej), None
    if first.is_imagej:
        pixels, black_level = calibrated(tiff, pixels)
    is_packed = page.photometric != PHOTOMETRIC.PALETTE and page.bitspersample < 8 * pixels.itemsize
    return StoredMosaic(
        pixels,
        page.bitspersample if is_packed else None,
        page.description,
        advice=_advice(page),
        black_level=black_level,
        orientation=orientation_of(page, first),
        gamma=gamma_of_profile(page.iccprofile or first.iccprofile or b""),
    )


def _advice(page: TiffPage) -> str:
    """Another program's RGB is a picture, but tifffile's may be any array."""
    if page.planarconfig == PLANARCONFIG.SEPARATE:
        return _OTHER_MEANINGS
    return _OTHER_MEANINGS.replace("NHW", "HWN") if page.is_shaped else ""


def _planes_as_frames(
    tiff: TiffFile,
    first: TiffPage,
    stack: Stack,
    samples: Callable[[int], tuple[TiffPage, Array]],
    preset: ImportPreset,
) -> Stack:
    def read(index: int) -> StoredMosaic:
        number, plane = divmod(index, first.samplesperpixel)
        page, planes = samples(number)
        return _stored(tiff, first, page, planes[..., [plane]], preset)

    return replace(stack, count=stack.count * first.samplesperpixel, read=read)


def _as_array(
    first: TiffPage, stack: Stack, planes: Callable[[int], Array], preset: ImportPreset
) -> StoredArray | None:
    """tifffile takes any array's last two axes for the picture, so it cuts (height, width, frames) into slivers."""
    if not first.is_shaped or not first.description.startswith("{") or stack.count == 1:
        return None
    shape = tuple(json.loads(first.description)["shape"])
    is_sliver = 2 * first.imagewidth < min(stack.count, first.imagelength)
    is_stated = preset.axes not in (None, "NHW", "AHW")
    if (
        not (is_sliver or is_stated)
        or math.prod(shape) != stack.count * first.size
        or first.planarconfig != PLANARCONFIG.CONTIG
    ):
        return None
    require_unpackable(stack.count * first.nbytes)

    @cache
    def whole() -> Array:
        return np.stack([planes(index) for index in range(stack.count)]).reshape(shape)

    says = {"orientation": orientation_of(first), "gamma": gamma_of_profile(first.iccprofile or b"")}
    return StoredArray(shape, np.dtype(first.dtype), lambda key: whole()[key].copy(), says=says)


def _differ(planes: Array) -> bool:
    return not np.array_equal(planes[..., 0], planes[..., 1])


def _with_significant_bits(first: TiffPage, stack: Stack) -> Stack:
    """Only odd samples under that depth's top show that its bits are aligned right."""
    if (bits := significant_bits(first)) is None:
        return stack
    pixels = stack.read(0).pixels
    if pixels.dtype != np.uint16 or pixels.max() >= 2**bits or not (pixels & 1).any():
        return stack
    return replace(stack, read=lambda index: replace(stack.read(index), bits=bits))


def _by_channels(tiff: TiffFile, first: TiffPage, stack: Stack, preset: ImportPreset) -> Stack:
    """tifffile calls the frames of any stack channels unless it is told otherwise, so the samples decide."""
    channels = channels_of(tiff, first)
    may_be_demosaiced = first.samplesperpixel == 1 and channels.count in _COUNTS_OF_DEMOSAICED_CHANNELS
    if not preset.angles:
        if not (may_be_demosaiced or channels.angles_deg) or preset.axes == "NHW" or form_of(stack) == "mosaics":
            return stack
        if not channels.angles_deg:
            raise InputError(f"Its pages are {channels.count} channels, so it may be demosaiced. {_OTHER_MEANINGS}")
    angles_deg = None if preset.angles else channels.angles_deg
    if channels.angles_deg and preset.angles and _half_turns(channels.angles_deg) != _half_turns(preset.angles):
        named = ",".join(f"{angle:g}" for angle in channels.angles_deg)
        raise InputError(f"Its pages are named for the angles {named}. Leave out --angles.")
    if channels.count != len(preset.angles or angles_deg or ()) or channels.stride < 2:
        return replace(stack, angles_deg=angles_deg)
    if stack.count % (channels.count * channels.stride):
        raise InputError("Its channels go on in other files. Save all of them in one.")
    order = np.arange(stack.count).reshape(-1, channels.count, channels.stride).swapaxes(1, 2).ravel()
    return replace(stack, read=lambda index: stack.read(int(order[index])), angles_deg=angles_deg)


def _half_turns(angles_deg: tuple[float, ...]) -> list[float]:
    return [angle % 180 for angle in angles_deg]


def _image_indices(tiff: TiffFile) -> list[int]:
    """Of the pages that are no thumbnails."""
    indices, offsets = [], set()
    for index, each in enumerate(tiff.pages):
        if each.offset in offsets:
            raise InputError(DAMAGED)
        offsets.add(each.offset)
        if not each.aspage().is_reduced:
            indices.append(index)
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


def _light(page: TiffPage, planes: Array, preset: ImportPreset, *, is_imagej: bool) -> Array:
    """ImageJ saves its display table as a palette, or as "white is zero", and leaves the samples alone."""
    if planes.shape[2] == len(preset.angles or ()):
        pixels = planes
    elif EXTRASAMPLE.UNASSALPHA in page.extrasamples:
        pixels = without_named_alpha(planes)
    else:
        pixels = without_alpha(planes)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        if is_imagej and is_display_table(page.colormap, pixels):
            return pixels
        palette = page.colormap.T
        if page.bitspersample <= 8:
            palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        colours: Array = palette[single_plane(pixels)]
        return colours
    if page.photometric == PHOTOMETRIC.MINISWHITE and is_imagej:
        return pixels
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        inverted: Array = 2**page.bitspersample - 1 - pixels
        return inverted
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.CFA):
        raise InputError("Its colour model cannot hold a raw mosaic. Save the raw frame as greyscale.")
    return pixels
