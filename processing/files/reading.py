"""Opening raw frames, whatever their format."""

import logging
import re
from pathlib import Path

import numpy as np

from polarlab.processing.errors import InputError
from polarlab.processing.files import png, tiff
from polarlab.processing.files.depth import (
    BitsNeededError,
    may_be_dark_and_left_aligned,
    require_valid_bits,
    white_level_of,
)
from polarlab.processing.files.raw_tiff import parse_header
from polarlab.processing.files.stored import DAMAGED, LOSSY, StoredMosaic
from polarlab.processing.frames import RawFrame
from polarlab.processing.layout import Layout

__all__ = ["FRAME_SUFFIXES", "BitsNeededError", "LayoutNeededError", "find_frames", "read_frame"]

FRAME_SUFFIXES = (".png", ".tif", ".tiff")

_DECODERS = ((png.SIGNATURES, png.read_png), (tiff.SIGNATURES, tiff.read_tiff))
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_log = logging.getLogger(__name__)


class LayoutNeededError(InputError):
    """The file does not say its layout, so the user must."""


def read_frame(path: Path | str, *, layout: str | Layout | None = None, bits: int | None = None) -> RawFrame:
    """Read one mosaic. `layout` and `bits` describe files that do not describe themselves, as snapshots do."""
    path = Path(path)
    stated_layout = None if layout is None else Layout.parse(layout)
    require_valid_bits(bits)
    try:
        return _as_frame(path, _decode(path), stated_layout, bits)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def find_frames(folder: Path | str) -> list[Path]:
    """The PNG and TIFF files directly in a folder, with frame2 before frame10. Hidden files are left out."""
    try:
        named = (path for path in Path(folder).iterdir() if path.suffix.lower() in FRAME_SUFFIXES)
        return sorted((path for path in named if not path.name.startswith(".") and not path.is_dir()), key=_natural)
    except OSError as error:
        raise InputError(f"{folder}: Cannot list this folder ({error.strerror}). Check the path.") from error


def _natural(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _decode(path: Path) -> StoredMosaic:
    """Choose the decoder by the first bytes, since a renamed JPEG is still a JPEG."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"Cannot open the file ({error.strerror}). Check the path and its permissions.") from error
    if not start:
        raise InputError("The file is empty. Copy or save it again.")
    if start.startswith(_JPEG_SIGNATURE):
        raise InputError(LOSSY)
    for signatures, decoder in _DECODERS:
        if start.startswith(signatures):
            try:
                return decoder(path)
            except InputError:
                raise
            except MemoryError as error:
                raise InputError("There is not enough memory to decode it. Close other programs.") from error
            except Exception as error:  # The codecs raise many types for broken data.
                raise InputError(DAMAGED) from error
    raise InputError("This is not a PNG or TIFF file. Save the raw frame in one of those formats.")


def _as_frame(path: Path, stored: StoredMosaic, layout: Layout | None, bits: int | None) -> RawFrame:
    pixels = stored.pixels
    if pixels.dtype.kind not in "uif":
        raise InputError(f"Its samples are {pixels.dtype}, not intensities. Save the camera's raw frame instead.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("Some samples are NaN or infinite. Replace them with numbers first.")

    header = parse_header(stored.description)
    if header and header.describes(pixels):
        frame = header.frame.frame_with(pixels)
        if layout not in (None, frame.layout):
            _log.warning("%s: Read with the layout that it records, %s, and not %s.", path, frame.layout, layout)
        return frame
    if layout is None and header:
        raise LayoutNeededError(
            f"This {header.frame.layout} snapshot was edited or damaged after it was saved. "
            "Use the original, or state the present layout with --layout."
        )
    if layout is None:
        raise LayoutNeededError(
            "The file does not say its layout. State it with --layout: imx250myr (colour) or imx250mzr (mono)."
        )

    white_level = 2.0**stored.bits - 1 if stored.bits else white_level_of(pixels, bits)
    if not stored.bits and may_be_dark_and_left_aligned(pixels, white_level):
        _log.warning(
            "%s: Read as %s bits aligned right, but its low bits are empty. "
            "If it is a dark frame aligned left, use --bits 16.",
            path,
            bits,
        )
    return RawFrame(pixels, layout, white_level, source=path.name, simulated=bool(header and header.frame.simulated))
