"""Numbered files of one frame each, taken for one series in time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.reading import find_frames, open_stack
from polarlab.processing.storage.decoding import Stack, StoredMosaic, decoding

_NUMBER = re.compile(r"\d+")
_MAX_SETTINGS = 36


@dataclass(frozen=True)
class FrameSeries:
    files: tuple[Path, ...]
    """Two or more, in the order of their numbers."""

    @cached_property
    def _varying(self) -> list[int]:
        """Which of a name's numbers change."""
        columns = zip(*map(_numbers, self.files), strict=True)
        return [place for place, column in enumerate(columns) if len(set(column)) > 1]

    @cached_property
    def _counter_steps(self) -> list[int]:
        """Empty unless one number counts the frames, mostly in ones."""
        numbers = [_numbers(file)[self._varying[0]] for file in self.files] if len(self._varying) == 1 else []
        steps = [after - before for before, after in pairwise(numbers)]
        return steps if steps.count(1) >= len(steps) / 2 else []

    @property
    def is_unmistakable(self) -> bool:
        """Whether the numbers are counts or times, where a few round ones may be angles, exposures or gains."""
        changing = [numbers[place] for numbers in map(_numbers, self.files) for place in self._varying]
        is_irregular = len(self.files) > _MAX_SETTINGS or any(number % 5 for number in changing)
        return bool(self._counter_steps) or is_irregular

    @property
    def stem(self) -> str:
        """The name without the numbers that change, or else the folder's."""
        first = self.files[0]
        spans = [match.span() for match in _NUMBER.finditer(first.stem)]
        varying = self._varying or [len(spans) - 1]
        before, after = first.stem[: spans[varying[0]][0]], first.stem[spans[varying[-1]][1] :]
        return (before.rstrip(" _-.(") + after.removeprefix(")")).strip(" _-.") or first.resolve().parent.name

    @property
    def notes(self) -> tuple[str, ...]:
        first, last, count = self.files[0], self.files[-1], len(self.files)
        notes = [f"{first.name} to {last.name} are read as one series of {count} frames, counted from 0."]
        if missing := sum(max(step - 1, 0) for step in self._counter_steps):
            notes.append(f"Its numbering skips {missing}, so frames may have been lost.")
        return tuple(notes)

    def open(self, preset: ImportPreset) -> Stack:
        """Only the first file is read until another is asked for."""
        with decoding(self.files[0]), closing(open_stack(self.files[0], preset)) as first:
            shape = first.read(0).pixels.shape

        def read(index: int) -> StoredMosaic:
            stored = _read_one(self.files[index], preset)
            if stored.pixels.shape != shape:
                raise InputError(f"{self.files[index].name} is not of the series' size. Move it to another folder.")
            return stored

        return replace(first, count=len(self.files), read=read, close=lambda: None)


def series_among(files: Iterable[Path]) -> list[FrameSeries]:
    """Among one folder's files, by their names alone."""
    alike: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if _NUMBER.search(file.stem):
            alike[_pattern(file)].append(file)
    runs = (run for group in alike.values() for run in _runs(sorted(group, key=_numbers)))
    return [FrameSeries(tuple(run)) for run in runs if len(run) > 1]


def series_around(path: Path) -> FrameSeries | None:
    """The one that a file belongs to, by the names beside it."""
    if not _NUMBER.search(path.stem):
        return None
    pattern = _pattern(path)
    alike = (file for file in find_frames(path.parent, (path.suffix.lower(),)) if _pattern(file) == pattern)
    return next((series for series in series_among(alike) if path in series.files), None)


def _runs(files: Sequence[Path]) -> list[Sequence[Path]]:
    """`run1_001` and `run2_001` begin two series, since their counters start alike. A time stamp's parts do not."""
    numbers = [_numbers(file) for file in files]
    counter = max(range(len(numbers[0])), key=lambda place: (len({each[place] for each in numbers}), place))
    runs: dict[tuple[int, ...], list[Path]] = defaultdict(list)
    for file, each in zip(files, numbers, strict=True):
        runs[each[:counter] + each[counter + 1 :]].append(file)
    starts = {_numbers(run[0])[counter] for run in runs.values()}
    return [*runs.values()] if len(starts) == 1 or max(starts) <= 1 else [files]


def _pattern(file: Path) -> str:
    return _NUMBER.sub("0", file.stem).casefold() + file.suffix.lower()


def _numbers(file: Path) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(file.stem)))


def _read_one(file: Path, preset: ImportPreset) -> StoredMosaic:
    with decoding(file), closing(open_stack(file, preset)) as stack:
        if stack.count > 1:
            raise InputError(f"It holds {stack.count} frames, but each file of a series is one. Open it by itself.")
        return stack.read(0)
