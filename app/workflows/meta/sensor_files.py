"""The frames of a grating camera's plain sensor, and the names that its calibration frames go by."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.core.words import in_words
from polarlab.processing.files.inputs import BitsNeededError, ImportPreset, Input, input_suffixes, open_input
from polarlab.processing.files.reading import find_frames
from polarlab.processing.files.stated import with_stated_black
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.metaoptics.grating.calibration import CALIBRATION_STATES

DARK = "dark"
FrameSource = Path | str | RawFrame | Array

_MAX_SHARE_OF_WHITE = 4
_WORDS = {
    "H": "h horizontal horiz hor lh lhp",
    "V": "v vertical vert lv lvp",
    "D": "d diagonal diag p45 plus45",
    "A": "a antidiagonal antidiag anti m45 minus45",
    "R": "r right rc rcp rhc rhcp",
    "L": "l left lc lcp lhc lhcp",
    DARK: "dark black",
}
_STATE_OF_WORD = {word: state for state, words in _WORDS.items() for word in words.split()}
_STATE_OF_ANGLE = {0: "H", 90: "V", 45: "D", 135: "A"}


def name_frames(inputs: Iterable[Path | str]) -> dict[str, Path]:
    """The file of each state, and of any dark frame, among folders, files and statements such as `H=a.tif`."""
    stated, files = {}, []
    for each in inputs:
        word, equals, rest = str(each).partition("=")
        if equals and word.lower() in _STATE_OF_WORD and not Path(each).exists():
            stated[_STATE_OF_WORD[word.lower()]] = Path(rest)
        elif Path(each).is_dir():
            files += find_frames(each, input_suffixes())
        elif Path(each).exists():
            files.append(Path(each))
        else:
            raise InputError(f"{each} does not exist. Check the path.")
    files = [path for path in dict.fromkeys(files) if path not in stated.values()]
    words = {path: Counter(re.findall(r"[a-z]+\d*|\d+", _spelled_out(path.stem))) for path in files}
    named = stated.copy()
    for state, paths in _by_state(words).items():
        if state not in stated:
            if len(paths) > 1:
                raise InputError(
                    f"Both {paths[0].name} and {paths[1].name} could be frame {state}. "
                    f"Move one away, or state it, as in {state}={paths[0].name}."
                )
            named[state] = paths[0]
    if missing := [state for state in CALIBRATION_STATES if state not in named]:
        raise InputError(
            f"No frame is named {in_words(missing, 'or')}. Name the six H, V, D, A, R and L, as in H.tif, or "
            "0, 90, 45, 135, right and left."
        )
    return named


def _spelled_out(stem: str) -> str:
    stem = re.sub(r"anti[-_ ]?diag", "antidiag", stem.lower().replace("−", "-"))
    return re.sub(r"(?<![a-z0-9])-45", " m45 ", stem)


def _by_state(words: dict[Path, Counter[str]]) -> dict[str, list[Path]]:
    """A name of one word outranks a longer one, and a word an angle."""
    ranked: dict[str, list[tuple[int, Path]]] = {}
    # What the whole set shares, such as the first "a" of run_a_A, tells nothing.
    files_with = Counter(word for each in words.values() for word in each)
    shared = Counter(word for word, count in files_with.items() if count >= len(CALIBRATION_STATES))
    for path, all_words in words.items():
        own = all_words - shared
        spelled = {_STATE_OF_WORD.get(word) or _STATE_OF_WORD.get(word.rstrip("0123456789")) for word in own} - {None}
        angles = {_STATE_OF_ANGLE.get(int(number)) for word in own for number in re.findall(r"\d+", word)} - {None}
        if len(states := spelled or angles) == 1:
            ranked.setdefault(str(states.pop()), []).append((2 * (not spelled) + (len(own) > 1), path))
    found = {state: [path for rank, path in each if rank == min(each)[0]] for state, each in ranked.items()}
    # In pol-45 the dash may only join the words. Beside pol+45 it is a sign.
    signed = [path for path in found.get("D", ()) if "-45" in path.stem]
    if "A" not in found and len(signed) == 1 and len(found["D"]) == 2:
        found["A"], found["D"] = signed, [path for path in found["D"] if path not in signed]
    return found


def open_sensor_file(path: Path | str, preset: ImportPreset) -> Input:
    """A file that does not say its layout can only be of a plain sensor."""
    return open_input(path, preset.changed(layout=preset.layout or MONO), prefer_raw=True, quiet=True, alone=True)


def frame_in(opened: Input, index: int, preset: ImportPreset) -> RawFrame:
    if not 0 <= index < len(opened):
        raise InputError(f"{opened.path} has no frame {index}. Choose an index from 0 to {len(opened) - 1}.")
    if not isinstance(frame := opened[index], RawFrame):
        raise InputError(f"{opened.path} holds polarization images, and no sensor's frame. Name a raw frame.")
    return with_stated_black(frame, preset)


def mean_frame(source: FrameSource, preset: ImportPreset) -> tuple[RawFrame, SourceFile | None]:
    """Of all the frames in a file. A sample that clipped in any stays clipped."""
    if isinstance(source, RawFrame):
        return source, None
    if not isinstance(source, Path | str):
        pixels = np.asarray(source)
        is_counts = pixels.dtype.kind in "ui" or (pixels > _MAX_SHARE_OF_WHITE).any()
        white_level = 2**preset.bits - 1 if preset.bits and is_counts else None
        return RawFrame.from_array(pixels, MONO, white_level=white_level, black_level=preset.black_level or 0), None
    with open_sensor_file(source, preset) as opened:
        first = frame_in(opened, 0, preset)
        total, clipped = first.pixels.astype(np.float64), first.pixels >= first.clip_level
        for index in range(1, len(opened)):
            if (frame := frame_in(opened, index, preset)).conditions != first.conditions:
                raise InputError(f"{source}: Its frames differ in size or settings. Keep one exposure in each file.")
            total += frame.pixels
            clipped |= frame.pixels >= first.clip_level
        mean = np.where(clipped, first.white_level, total / len(opened)).astype(np.float32)
        return replace(first, pixels=mean, averaged_frames=len(opened)), opened.source()


def dark_frame(source: FrameSource, preset: ImportPreset) -> tuple[RawFrame, SourceFile | None]:
    """Its counts are taken off as they are, so its depth, which it is too dim to show, does not matter."""
    try:
        return mean_frame(source, preset if isinstance(source, Path | str) else preset.changed(bits=16))
    except BitsNeededError:
        return mean_frame(source, preset.changed(bits=16, alignment="right"))
