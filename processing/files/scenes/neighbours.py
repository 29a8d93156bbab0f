"""What the files beside a frame say of it, where their names make no set of angles.

One whole image behind a polarizer looks just like a mosaic of unpolarized light. But if a turning polarizer changes
its brightness, the light is polarized, and a mosaic would show that.
"""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.evidence import form_of
from polarlab.processing.files.evidence.form import MAX_ANGLE_PAGES, is_analyser_pair, may_be_whole
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.scenes.decoding import read_plane
from polarlab.processing.storage.decoding import Stack
from polarlab.processing.storage.names import listed

_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,9}(?![0-9])")
_ANGLE_MARK = re.compile(r"(?:pol|angle|analy[sz]er|(?<![a-z])i)[ _.=-]*#|#[ _-]?(?:deg|°)", re.IGNORECASE)
_MIN_COUNTED = 4


def require_no_whole_image(path: Path, frame: RawFrame, preset: ImportPreset) -> None:
    """Raises `InputError` if a file that was read as a mosaic is plainly one of several whole angle images."""
    numbers = list(_NUMBER.finditer(path.stem))
    if preset.insist or not (numbers and frame.layout.is_polarized and may_be_whole(frame.pixels)):
        return
    for number in reversed(numbers):
        with suppress(OSError):
            for files in (_counted(path, number), _at_usual_angles(path, number)):
                stamps = tuple((status.st_size, status.st_mtime_ns) for status in map(Path.stat, files))
                is_marked = bool(_ANGLE_MARK.search(f"{path.stem[: number.start()]}#{path.stem[number.end() :]}"))
                if files and _are_whole(files, is_marked, preset, stamps):
                    raise InputError(_refusal(files))


def _refusal(files: tuple[Path, ...]) -> str:
    names = listed([file.name for file in files], 4)
    if len(files) == 2:
        return (
            f"It is no mosaic: {names} differ as whole images behind a polarizer do. Two angles do not give DoLP "
            "or AoP, so add an image at a third, and leave out --layout."
        )
    return (
        f"It is no mosaic: {names} follow Malus's law, as whole images behind a turning polarizer do. "
        "In place of --layout, state their angles with --angles, in the files' order."
    )


def _numbered(path: Path, number: re.Match[str], value: int) -> Path | None:
    """Names are tried, not listed, so that a folder of thousands costs no more than one of four."""
    before, after = path.stem[: number.start()], path.stem[number.end() :] + path.suffix
    spellings = dict.fromkeys((str(value).zfill(len(number[0])), str(value)))
    return next((file for each in spellings if (file := path.with_name(before + each + after)).is_file()), None)


def _counted(path: Path, number: re.Match[str]) -> tuple[Path, ...]:
    """The run of consecutive numbers around a file, if it has the length of a set."""
    earlier, later = (
        list(
            takewhile(bool, (_numbered(path, number, int(number[0]) + sign * n) for n in range(1, MAX_ANGLE_PAGES + 1)))
        )
        for sign in (-1, 1)
    )
    files = tuple(file for file in (*reversed(earlier), path, *later) if file)
    return files if _MIN_COUNTED <= len(files) <= MAX_ANGLE_PAGES else ()


def _at_usual_angles(path: Path, number: re.Match[str]) -> tuple[Path, ...]:
    """Just two of 0, 45, 90 and 135, which are no frames of a longer series."""
    value = int(number[0])
    if value not in ANGLES_DEG or any(_numbered(path, number, value + step) for step in (-15, -5, -1, 1, 5, 15)):
        return ()
    files = tuple(file for angle in ANGLES_DEG if (file := _numbered(path, number, angle)))
    return files if len(files) == 2 else ()


@lru_cache(256)
def _are_whole(files: tuple[Path, ...], is_marked: bool, preset: ImportPreset, _stamps: object) -> bool:
    try:
        if len(files) == 2:
            first, second = (read_plane(file, preset).pixels for file in files)
            return is_analyser_pair(first, second, is_named_so=is_marked)
        return form_of(Stack(len(files), lambda index: read_plane(files[index], preset))) == "angles"
    except InputError:
        return False  # It is reported when that file is opened.
