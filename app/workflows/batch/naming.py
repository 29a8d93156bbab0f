"""Choosing the name under which each input's outputs are written."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from polarlab.app.workflows.batch.outputs import OutputKind, request_in
from polarlab.app.workflows.batch.plan import Target, file_name
from polarlab.app.workflows.batch.sources import BatchSource, origin_of
from polarlab.processing.images.formats import numeric_formats
from polarlab.processing.storage.names import disk_key


class Namer:
    """Gives each input a name that no other has, in this run or by the provenance of what earlier ones wrote."""

    def __init__(
        self, sources: Sequence[BatchSource], folder: Path, kinds: Sequence[OutputKind], inputs: Iterable[Path]
    ) -> None:
        self.inputs = set(map(origin_of, inputs))
        self._folder, self._kinds = folder, kinds
        self._origins = {source.origin for source in sources}
        # An input with neither folder nor suffix, as Windows takes `NUL` to be, has one name twice.
        self._uses = Counter(key for source in sources for key in set(map(disk_key, islice(_names(source), 2))))
        self._claimed: set[str] = set()

    def targets(self, source: BatchSource) -> list[Target]:
        # A name that the input already has comes first, whatever else is in this run.
        for name in islice(_names(source), 3):
            if self._is_free(source, name) and self._owners(source, name) == {True}:
                return self._claim(source, name)
        name = next(
            name
            for name in _names(source)
            if self._uses[disk_key(name)] <= 1
            and self._is_free(source, name)
            and False not in self._owners(source, name)
        )
        return self._claim(source, name)

    def _under(self, source: BatchSource, name: str) -> list[Target]:
        return [Target(source, kind, self._folder, name) for kind in self._kinds]

    def _claim(self, source: BatchSource, name: str) -> list[Target]:
        targets = self._under(source, name)
        self._claimed.update(map(disk_key, (name, *(target.path.name for target in targets))))
        return targets

    def _is_free(self, source: BatchSource, name: str) -> bool:
        return disk_key(name) not in self._claimed and not any(
            disk_key(target.path.name) in self._claimed
            or (os.path.lexists(target.path) and origin_of(target.path) in self.inputs)
            for target in self._under(source, name)
        )

    def _owners(self, source: BatchSource, name: str) -> set[bool]:
        """For each earlier output of this name, whether it is this input's."""
        paths = {target.path for target in self._under(source, name)}
        paths |= {self._folder / f"{name}{each.suffix}" for each in numeric_formats().values()}
        contents = {source.content, *map(source.content_of, source.scenes or ())}
        owners = set()
        for path in filter(os.path.lexists, paths):
            files = (path / file for file in _listing(path)) if os.path.isdir(path) else [path]  # noqa: PTH112
            requests = (request for file in files if (request := request_in(file)) and "origin" in request)
            for request in islice(requests, 1):
                # A file that has moved is known by its content, unless a twin of it is in this run.
                has_moved = request.get("content") in contents and request["origin"] not in self._origins
                owners.add(request["origin"] == source.origin or has_moved)
        return owners


def _names(source: BatchSource) -> Iterator[str]:
    stem, path = file_name(source.stem), Path(os.path.abspath(source.path))  # noqa: PTH100 - links stay as named
    yield stem
    yield file_name("-".join(filter(None, (path.parent.name[:40], stem, path.suffix[1:]))))
    yield f"{stem}-{source.origin[:12]}"
    yield from (f"{stem}-{source.origin[:12]}-{number}" for number in count(2))


def _listing(folder: Path) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            yield from (entry.name for entry in entries if not entry.name.startswith("."))
    except OSError:
        return
