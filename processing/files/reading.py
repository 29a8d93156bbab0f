"""Opening raw frames, whatever their format."""

import logging
from contextlib import closing
from pathlib import Path

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.files.formats.depth import (
    BitsNeededError,
    require_valid_bits,
)
from polarlab.processing.files.formats.headerless import open_headerless
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import header_of
from polarlab.processing.files.formats.records.raw import PNG, TIFF
from polarlab.processing.files.mosaics import LayoutNeededError, Mosaics
from polarlab.processing.files.raw.containers import open_container
from polarlab.processing.files.stated import unused_options, with_stated_black
from polarlab.processing.images.formats import FORMATS, Format, suffixes_of
from polarlab.processing.storage.decoding import (
    LOSSY,
    Stack,
    StoredMosaic,
    decoding,
    read_bytes,
    require_within_limit,
)
from polarlab.processing.storage.names import natural_key

__all__ = ["BitsNeededError", "LayoutNeededError", "find_frames", "read_frame"]

FRAME_SUFFIXES = (*PNG.suffixes, *TIFF.suffixes)

# A headerless frame may well begin with a shorter signature.
_TELLING_SIGNATURE_BYTES = 4
_MAX_SIGNATURE_BYTES = 64
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_log = logging.getLogger(__name__)


def read_frame(
    path: Path | str, *, layout: str | Layout | None = None, bits: int | None = None, preset: ImportPreset | None = None
) -> RawFrame:
    """Read a file's one mosaic. The options describe files that do not describe themselves, as snapshots do."""
    path = Path(path)
    require_valid_bits(bits)
    stated = {"layout": None if layout is None else Layout.parse(layout), "bits": None if bits is None else int(bits)}
    preset = (preset or ImportPreset()).changed(**{key: value for key, value in stated.items() if value is not None})
    with decoding(path), closing(open_stack(path, preset)) as stack:
        if stack.count > 1:
            raise InputError(f"It holds {stack.count} pages or frames, not one. Open it with `open_input`.")
        mosaics = Mosaics(path, stack, preset)
        frame = with_stated_black(mosaics.frame(0), preset)
    if unused := unused_options(preset, frame, mosaics.followed, headerless=stack.is_headerless):
        _log.warning("%s: %s", path, unused)
    return frame


def find_frames(folder: Path | str, suffixes: tuple[str, ...] = FRAME_SUFFIXES) -> list[Path]:
    """The PNG and TIFF files directly in a folder, with frame2 before frame10. Hidden files are left out."""
    try:
        named = (path for path in Path(folder).iterdir() if path.name.lower().endswith(suffixes))
        return sorted((path for path in named if not path.name.startswith(".") and not path.is_dir()), key=natural)
    except OSError as error:
        raise InputError(f"{folder}: Cannot list this folder ({error.strerror}). Check the path.") from error


def natural(path: Path) -> tuple[list[str | int], str]:
    return natural_key(path.stem)[0], path.name


def image_suffixes() -> tuple[str, ...]:
    """Of the raw formats that say their own size."""
    return suffixes_of(lambda each: each.is_raw and not each.is_headerless)


def open_stack(path: Path, preset: ImportPreset) -> Stack:
    """Choose the decoder by the first bytes, since a renamed JPEG is still a JPEG."""
    start = read_bytes(path, 0, _MAX_SIGNATURE_BYTES)
    if not start:
        raise InputError("The file is empty. Copy or save it again.")
    is_named_headerless = any(each.is_headerless and each.matches(path) for each in FORMATS.values())
    if start.startswith(_JPEG_START) and (
        not is_named_headerless
        or start[6:10] in (b"JFIF", b"Exif")
        or read_bytes(path, path.stat().st_size - 2, 2) == _JPEG_END
    ):
        raise InputError(LOSSY)
    formats = [each for each in FORMATS.values() if each.is_raw and not each.is_headerless]
    named = [each for each in formats if each.matches(path)]
    for each in named:
        if start.startswith(each.signatures or b""):
            return _open_as(each, path, preset)
    is_headerless = is_named_headerless or (preset.size is not None and not named)
    shortest = _TELLING_SIGNATURE_BYTES if is_headerless else 1
    for each in formats:
        if any(start.startswith(signature) and len(signature) >= shortest for signature in each.signatures):
            return _open_as(each, path, preset)
    if is_headerless:
        return open_headerless(path, preset)
    others = ", ".join(each.title for each in formats if each not in (PNG, TIFF))
    raise InputError(
        f"This is not a PNG or TIFF file, nor any of {others}. Save the raw frame in one of those formats, "
        "or name a headerless file .raw."
    )


def _open_as(format: Format, path: Path, preset: ImportPreset) -> Stack:
    if format.list_arrays:
        return open_container(format, path, preset)
    if format.open_frames:
        return format.open_frames(path, preset)
    assert format.read_mosaic is not None
    found = format.read_mosaic(path)
    # With a snapshot's header, a frame that knows its layout and levels is treated as a snapshot is.
    pixels, header = (found.pixels, header_of(found).to_json()) if isinstance(found, RawFrame) else (found, "")
    if np.ndim(pixels) != 2:
        raise InputError(f"{format.title} gave an array of shape {np.shape(pixels)}. A mosaic is (height, width).")
    stored = StoredMosaic(np.atleast_3d(pixels), description=header)
    require_within_limit(*stored.pixels.shape[1::-1])
    return Stack(1, lambda _: stored, description=header)
