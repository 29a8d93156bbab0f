"""Merging a bracket that lies in files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_MERGED_FRAMES, RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.inputs import ImportPreset, input_suffixes, open_input
from polarlab.processing.files.reading import find_frames
from polarlab.processing.hdr import merge
from polarlab.processing.storage.writing import require_free_name

_NAMED_EXPOSURE = re.compile(r"(?<![\d.,])(\d+(?:[.,]\d+)?) ?(us|µs|ms|s)(?![a-z])", re.IGNORECASE)
_UNITS_S = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
_SHARE_OF_READING = 0.6


def merge_files(
    paths: Sequence[Path],
    exposures_s: Sequence[float] | None = None,
    preset: ImportPreset | None = None,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> RawFrame:
    """Every frame of these files and folders, in order. Where no exposure is recorded, a name like 2.5ms.png tells."""
    files = [file for path in paths for file in (find_frames(path, input_suffixes()) if path.is_dir() else [path])]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is given twice, so its noise would count as two frames'. Give each file once.")

    def frames() -> Iterator[RawFrame]:
        for index, path in enumerate(files):
            raise_if_cancelled(cancel)
            yield from _frames_of(path, preset, quiet=index > 0)
            if progress:
                progress(_SHARE_OF_READING * (index + 1) / len(files))

    return merge(frames(), exposures_s)


def _frames_of(path: Path, preset: ImportPreset | None, *, quiet: bool) -> Iterator[RawFrame]:
    with open_input(path, preset, prefer_raw=True, quiet=quiet, alone=True) as opened:
        if len(opened) > MAX_MERGED_FRAMES:
            raise InputError(f"{path} holds {len(opened)} frames. A bracket has at most {MAX_MERGED_FRAMES}.")
        named = _NAMED_EXPOSURE.findall(path.stem) if len(opened) == 1 else []
        for frame in opened:
            if not isinstance(frame, RawFrame):
                raise InputError(f"{path} holds a whole image, not a raw frame. Merge the camera's raw frames.")
            if frame.exposure_s is None and len(named) == 1:
                number, unit = named[0]
                yield replace(frame, exposure_s=float(number.replace(",", ".")) * _UNITS_S[unit.lower()])
            else:
                yield frame


def require_merge_output(path: Path, sources: Sequence[Path], *, overwrite: bool = False) -> None:
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"A merged frame is a TIFF file, but {path.name} is not named so. End its name in .tif.")
    if path.resolve() in {each.resolve() for each in sources}:
        raise InputError(f"{path} is one of the bracket's frames. Choose another name for the result.")
    require_free_name(path, overwrite=overwrite)


def save_merged(path: Path, frame: RawFrame, *, overwrite: bool = False) -> None:
    require_merge_output(path, (), overwrite=overwrite)
    write_raw_tiff(path, frame, overwrite=overwrite)
