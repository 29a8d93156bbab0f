"""What an opened file or folder gives, whatever its format."""

import hashlib
import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Literal

from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.showable import Showable
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.raw.containers import holds_arrays
from polarlab.processing.files.stated import ARRAY_KEYS, unused_options, with_stated_black
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.storage.decoding import decoding

Item = RawFrame | PolarImage
"""A mosaic, or an image whose four angles are already whole."""
InputKind = Literal["frame", "snapshot", "stack", "series", "recording", "angles", "dataset", "export"]

_log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Input(Closing, Showable):
    """A sequence of items, each read when it is asked for and not kept. Any thread may read. Close it after use.

    Opening reads headers only, so `LayoutNeededError`, `BitsNeededError` and damage show when an item is read.
    """

    path: Path
    kind: InputKind
    count: int
    read: Callable[[int], Item]
    stem: str
    """What to name outputs after."""
    scene_names: Sequence[str] = ()
    """For datasets, whose items are not a series in time."""
    scene_files: Sequence[Sequence[Path]] = ()
    """For each item, the files that it is read from, unless that is `path`."""
    notes: tuple[str, ...] = ()
    """Sentences for the operator, such as that a recording was cut off."""
    provenance: Provenance | None = None
    """Of an export's first frame."""
    preset: ImportPreset = field(default_factory=ImportPreset)
    """What the user stated."""
    is_headerless: bool = False
    followed: set[str] = field(default_factory=set)
    """The preset's keys that its reader has acted on, although the items may not show it."""
    warns_of_unused: bool = True
    """Whether the next item that is read logs the stated options that do not apply to it."""
    release: Callable[[], object] = lambda: None
    _lock: Lock = field(default_factory=Lock, init=False)
    _checksums: dict[Path, SourceFile] = field(default_factory=dict, init=False)
    _closed: bool = field(default=False, init=False)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.release()

    def __repr__(self) -> str:
        return f"<Input {self.path}: {self.kind} of {self.count}{', closed' * self._closed}>"

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(self.count))

    def __getitem__(self, index: int) -> Item:
        index = self._checked(index)
        with self._lock, decoding(self.path):
            if self._closed:
                raise InputError("It has been closed. Open it again.")
            item = self.read(index)
            if isinstance(item, RawFrame):
                item = with_stated_black(item, self.preset)
            if self.warns_of_unused and (unused := self.unused_options(item)):
                _log.warning("%s: %s", self.path, unused)
            self.warns_of_unused = False
            return item

    def unused_options(self, item: Item) -> str:
        followed = self.followed
        # A scene's files are opened out of sight, so their names must tell.
        if self.kind in ("angles", "dataset") and any(map(holds_arrays, self.files())):
            followed = followed | set(ARRAY_KEYS)
        return unused_options(self.preset, item, followed, headerless=self.is_headerless)

    def name(self, index: int) -> str:
        """A scene's name, the stem of a single frame, or the stem and the index from 0."""
        index = self._checked(index)
        if self.scene_names:
            return self.scene_names[index]
        return self.stem if self.count == 1 else f"{self.stem}-{index:06d}"

    def files(self, index: int = 0) -> tuple[Path, ...]:
        return tuple(self.scene_files[self._checked(index)]) if self.scene_files else (self.path,)

    def source(self, index: int = 0) -> SourceFile:
        """The checksum of an item's file, which is read whole once. Of several, that of their joined checksums."""
        return self._source_of(self.files(index), self.name(index))

    def whole_source(self) -> SourceFile:
        """The same for all its items together."""
        return self._source_of(self.all_files(), self.stem)

    def all_files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(file for files in self.scene_files for file in files)) or (self.path,)

    def _source_of(self, files: Sequence[Path], name: str) -> SourceFile:
        for path in files:
            if path not in self._checksums:
                self._checksums[path] = SourceFile.of(path)
        if len(files) == 1:
            return self._checksums[files[0]]
        joined = "".join(self._checksums[path].sha256 for path in files)
        return SourceFile(name=name, sha256=hashlib.sha256(joined.encode()).hexdigest())

    def _checked(self, index: int) -> int:
        if not -self.count <= operator.index(index) < self.count:
            raise IndexError(f"{self.path} has {self.count} items, so there is no item {index}.")
        return index % self.count
