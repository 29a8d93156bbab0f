"""How a project names the files that it does not hold, finds them again, and knows that they have changed."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Self

from pydantic import Field

from polarlab.processing.storage.metadata import Record

_MAX_READ_BYTES = 64 << 20
_BLOCKS = 16
_MIN_BLOCK_BYTES = 4096


class Link(Record):
    """A file or a folder."""

    absolute: str = Field(min_length=1)
    relative: str | None = None
    """From the project's folder, with forward slashes. None on another drive."""

    @classmethod
    def to(cls, path: Path) -> Self:
        return cls(absolute=os.path.normpath(path.absolute()))

    def seen_from(self, folder: Path) -> Self:
        """A link that was never found keeps what it had."""
        if self.relative is None and Path(self.absolute).is_absolute():
            with suppress(ValueError):
                return self.model_copy(update={"relative": Path(os.path.relpath(self.absolute, folder)).as_posix()})
        return self

    @property
    def name(self) -> str:
        return PureWindowsPath(self.absolute).name or self.absolute

    @property
    def is_on_network(self) -> bool:
        """Windows would sign in to the host just to look. Its device paths begin the same way."""
        return self.absolute.replace("\\", "/").startswith(("//", "/??/"))

    def find(self, folder: Path, *, on_network: bool = False) -> Path | None:
        """Beside the project first, so that a copied folder uses its own files."""
        places = []
        if self.relative and not PureWindowsPath(self.relative).anchor:
            places += [folder / self.relative, folder / self.relative.replace("\\", "/")]
        if Path(self.absolute).is_absolute() and (on_network or not self.is_on_network):
            places.append(Path(self.absolute))
        return next((each for each in map(Path, map(os.path.normpath, places)) if _is_stored(each)), None)


class LinkedFiles(Record):
    links: tuple[Link, ...] = Field(min_length=1)
    fingerprint: str = ""
    """Empty until the project is saved."""

    @classmethod
    def to(cls, paths: Iterable[Path]) -> Self:
        return cls(links=tuple(map(Link.to, paths)))

    @property
    def name(self) -> str:
        return self.links[0].name + f" and {len(self.links) - 1} more" * (len(self.links) > 1)

    def beside(self, first: Path) -> list[Path]:
        """Where they all are, if the first is there."""
        return [first, *(first.parent / each.name for each in self.links[1:])]


def fingerprint(paths: Sequence[Path]) -> str:
    """Of sizes and contents, whatever their names and dates. Past 64 MB in all, of evenly spaced blocks."""
    files = [each for path in paths for each in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    files = [each for each in files if each.is_file()]
    block = max(_MAX_READ_BYTES // _BLOCKS // max(len(files), 1), _MIN_BLOCK_BYTES)
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        digest.update(size.to_bytes(8, "little"))
        spaced = [(size - block) * number // (_BLOCKS - 1) for number in range(_BLOCKS)]
        with path.open("rb") as file:
            for start in range(0, size, block) if size <= block * _BLOCKS else spaced:
                file.seek(start)
                digest.update(file.read(block))
    return digest.hexdigest()


def _is_stored(path: Path) -> bool:
    """Neither a device nor a pipe."""
    try:
        return path.is_file() or path.is_dir()
    except OSError:
        return False
