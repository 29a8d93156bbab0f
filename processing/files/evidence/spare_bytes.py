"""Where a headerless file keeps the bytes that are no picture. Skipped at the wrong place, they shift the mosaic."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from polarlab.processing.core.pixel_formats import PixelFormat
from polarlab.processing.storage.decoding import read_bytes

_PERIOD_ROWS = 4
_MIN_ROWS = 4 * _PERIOD_ROWS
_MIN_CONTRAST = 5
_MIN_ROW_CONTRAST = 2.5
# Fewer could be a glint in the picture's corner.
_MIN_BYTES = 32


@dataclass(frozen=True)
class SpareBytes:
    place: Literal["header", "trailer", "rows"]
    advice: str


def spare_bytes(path: Path, form: PixelFormat, size: tuple[int, int]) -> SpareBytes | None:
    """None unless the bytes show it. A picture resembles itself four rows on, and nothing else resembles it."""
    (width, height), file_bytes = size, path.stat().st_size
    frame_bytes, period_bytes = form.byte_count(*size), form.byte_count(width, _PERIOD_ROWS)
    count, spare = divmod(file_bytes, frame_bytes)
    if not count or not spare or spare > frame_bytes // 4 or height < _MIN_ROWS:
        return None
    each, uneven = divmod(spare, count)
    inward = period_bytes * -(-spare // period_bytes)

    def unlikeness(start: int, offset: int, length: int) -> float:
        here, there = (np.frombuffer(read_bytes(path, at, length), np.uint8) for at in (start, start + offset))
        return float(np.abs(here.astype(np.int16) - there).mean()) + 1

    def is_foreign(start: int, length: int, offset: int) -> bool:
        length = min(length, period_bytes)
        return unlikeness(start, offset, length) > _MIN_CONTRAST * unlikeness(start + offset, offset, length)

    def is_blank(start: int) -> bool:
        """Such an end may be a black picture's or a filler's."""
        return len(set(read_bytes(path, start, _MIN_BYTES))) == 1

    def is_rough(start: int, offset: int) -> bool:
        """Far inward a picture differs from itself too, which hides long filler. Four rows on, it does not."""
        step = period_bytes if offset > 0 else -period_bytes
        return unlikeness(start, step, period_bytes) > _MIN_CONTRAST * unlikeness(start + offset, step, period_bytes)

    wider, odd_bits = divmod(8 * file_bytes, count * height * form.stored_bits)
    if not odd_bits:
        offsets = (period_bytes, form.byte_count(wider, _PERIOD_ROWS))
        as_stated, as_wider = (unlikeness(frame_bytes // 4, offset, period_bytes) for offset in offsets)
        if as_stated > _MIN_ROW_CONTRAST * as_wider:
            advice = f"state --size {wider}x{height}, with no header or trailer. The last columns may be padding."
            return SpareBytes("rows", f"Its rows seem to be {wider} samples long: {advice}")
    if spare < _MIN_BYTES:
        return None
    at_start = is_foreign(0, spare, inward)
    at_end = is_foreign(file_bytes - min(each or spare, period_bytes), each or spare, -inward)
    may_start = at_start or is_blank(0) or is_rough(0, inward)
    may_end = at_end or is_blank(file_bytes - _MIN_BYTES) or is_rough(file_bytes - period_bytes, -inward)
    # Beside an even area, mere texture seems foreign. Filler is also stranger than the file's other end.
    length = min(each or spare, period_bytes)
    first, last = unlikeness(0, inward, length), unlikeness(file_bytes - length, -inward, length)
    at_start, at_end = at_start and first > _MIN_ROW_CONTRAST * last, at_end and last > _MIN_ROW_CONTRAST * first
    # With one trailer after all frames, or a header before each, the second frame lies elsewhere.
    if at_end and not (may_start or uneven) and (count == 1 or is_foreign(frame_bytes, each, -inward)):
        advice = f"state --trailer-bytes {each}, and no header."
        return SpareBytes("trailer", f"The {each} bytes after each frame seem to be no picture: {advice}")
    is_header = at_start and not may_end
    if is_header and (count == 1 or uneven or not is_foreign(frame_bytes + each, each, inward)):
        advice = f"state --header-bytes {spare}, and no trailer."
        return SpareBytes("header", f"Its first {spare} bytes seem to be no picture: {advice}")
    return None
