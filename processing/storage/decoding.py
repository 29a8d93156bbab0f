"""What a format's decoder hands to the reader, and the checks that all decoders share."""

import html
import json
import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import MAX_PIXELS

DAMAGED = "The file is cut short or damaged. Copy or save it again."
LOSSY = "JPEG and other lossy compression mix neighbouring angles. Save the raw frame as PNG or lossless TIFF."

Gamma = float | Literal["srgb"]
"""The exponent by which light was encoded, such as 0.45455, or sRGB's curve."""

_MAX_RECORD_BYTES = 2**20


@dataclass(frozen=True, eq=False)
class StoredMosaic:
    pixels: Array
    """(H, W, N), without alpha."""
    bits: int | None = None
    """The depth, where the file states one that is less than its type holds."""
    description: str = ""
    white_level: float | None = None
    """Where the file states it outright."""
    pixel_format: str | None = None
    advice: str = ""
    """What to do if its channels differ, where the format suggests a cause."""
    black_level: float | None = None
    """Where the file states it, in the units of `pixels`."""
    orientation: int = 1
    """As TIFF numbers it, from 1 to 8. `pixels` are as stored, not yet turned."""
    gamma: Gamma | None = None
    """Where the file states it."""
    cfa: str | None = None
    """The Bayer order that the file states, such as RGGB, or "mono" if it states that there is no colour filter."""


@dataclass(frozen=True)
class Stack:
    """The images of one file, not yet decoded."""

    count: int
    read: Callable[[int], StoredMosaic]
    close: Callable[[], object] = lambda: None
    description: str = ""
    """The first image's, where the header holds it."""
    size: tuple[int, int] | None = None
    """The first image's width and height, for formats that could unpack to far more than the file's size."""
    is_headerless: bool = False
    angles_deg: tuple[float, ...] | None = None
    """Where the file says that its pages, or each page's channels, are these angles."""
    notes: tuple[str, ...] = ()
    """What whoever opens it should be told."""
    followed: frozenset[str] = frozenset()
    """Which of a preset's `axes`, `array` and `row_order` apply to it."""


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while a file is read into one line that names it."""
    try:
        yield
    except PolarlabError as error:
        if not str(error).startswith((f"{path}:", f"{path} ")):
            error.args = (f"{path}: {error}",)
        raise
    except MemoryError as error:
        raise InputError(f"{path}: There is not enough memory to decode it. Close other programs.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        advice = "Check the path and its permissions."
        raise InputError(f"{path}: Cannot open the file ({error.strerror}). {advice}") from error
    except Exception as error:  # The codecs raise many types for broken data.
        raise InputError(f"{path}: {DAMAGED}") from error


def require_within_limit(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise InputError(DAMAGED)
    if width * height > MAX_PIXELS:
        raise InputError(
            f"The image is {width}×{height}, above the limit of {MAX_PIXELS // 10**6} megapixels. Crop it first."
        )


def require_intensities(pixels: Array) -> None:
    if pixels.dtype.kind not in "uif":
        raise InputError(f"Its samples are {pixels.dtype}, not intensities. Save the camera's raw frame instead.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("Some samples are NaN or infinite. Replace them with numbers first.")


def read_bytes(path: Path, start: int, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)


def find_record(path: Path, format: str) -> object:
    """The first JSON record of this format that a file holds as plain text. `ValueError` if there is none."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(f'{{"format": "{format}"'.encode())
        text = data[start : start + _MAX_RECORD_BYTES].decode("latin-1") if start >= 0 else ""
        if data[:4] == b"%PDF":
            text = re.sub(r"\\([()\\])", r"\1", text)
        elif data[:5] == b"<?xml":
            text = html.unescape(text)
    return json.JSONDecoder().raw_decode(text)[0]


def without_alpha(planes: Array) -> Array:
    """OpenCV and NumPy store alpha without naming it, so a constant last plane counts as alpha."""
    has_alpha = planes.shape[2] in (2, 4) and planes[..., -1].min() == planes[..., -1].max()
    return planes[..., :-1] if has_alpha else planes


def single_plane(planes: Array, advice: str = "") -> Array:
    """The one plane that (H, W, N) equal planes repeat."""
    first = planes[..., 0]
    if not all(np.array_equal(first, planes[..., index]) for index in range(1, planes.shape[2])):
        raise InputError(
            "Its channels differ, so it is already demosaiced or coloured and holds no raw mosaic. "
            + (advice or "Save the camera's raw frame instead.")
        )
    return np.ascontiguousarray(first)
