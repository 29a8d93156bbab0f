"""The items of one input or of many, as one sequence to play."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from threading import Event

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.files.inputs import ImportPreset, Input, Item, open_input


@dataclass(frozen=True, eq=False)
class PlayedItem:
    """An item on screen. `open_input(path, preset)[index]` reads it again."""

    item: Item
    path: Path
    preset: ImportPreset | None
    index: int
    """Within its own input, which has `count` items."""
    count: int
    name: str
    notes: tuple[str, ...]
    position: int
    """Within the playlist."""


class Playlist:
    """For one thread. At most one input is open at a time."""

    def __init__(self, paths: Sequence[Path], counts: Sequence[int], preset: ImportPreset | None = None) -> None:
        self.paths, self.counts, self.preset = tuple(paths), tuple(counts), preset
        self._starts = list(accumulate(counts, initial=0))
        self._open: Input | None = None
        self._open_number = -1
        if not len(self):
            raise InputError("There is no whole frame to show. Choose another file or folder.")

    @staticmethod
    def of_paths(paths: Sequence[Path], preset: ImportPreset | None = None, cancel: Event | None = None) -> "Playlist":
        """From `find_inputs`. It reads every header, so call it from a job. A bad file fails when its turn comes."""
        counts = []
        for path in paths:
            raise_if_cancelled(cancel)
            try:
                with open_input(path, preset) as opened:
                    counts.append(len(opened))
            except InputError:
                counts.append(1)
        return Playlist(paths, counts, preset)

    def __len__(self) -> int:
        return self._starts[-1]

    def read(self, position: int) -> PlayedItem:
        number = bisect_right(self._starts, position) - 1
        if self._open is None or number != self._open_number:
            self.close()
            self._open, self._open_number = open_input(self.paths[number], self.preset), number
        opened, index = self._open, position - self._starts[number]
        if index >= len(opened):
            raise InputError(f"{opened.path} has changed since it was opened. Open it again.")
        name = opened.name(index)
        return PlayedItem(opened[index], opened.path, self.preset, index, len(opened), name, opened.notes, position)

    def close(self) -> None:
        opened, self._open = self._open, None
        if opened is not None:
            opened.close()
