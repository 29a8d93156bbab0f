"""Deciding, without writing anything, where each input goes and what is already there."""

import json
import logging
import os
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from threading import Event
from typing import Any

from polarlab.app.workflows.batch.outputs import Kind, kinds_of, request_in
from polarlab.app.workflows.batch.report import Outcome, Report, Status
from polarlab.app.workflows.batch.settings import ExportSettings
from polarlab.app.workflows.batch.sources import Source, describe, explain, find_sources, origin_of
from polarlab.app.workflows.calibration.store import Choice, look_up, stored_files
from polarlab.processing.demosaic.model import Model
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.files.exports import NUMERIC_FORMATS
from polarlab.processing.files.input import Item
from polarlab.processing.frames import RawFrame
from polarlab.processing.progress import Progress, raise_if_cancelled

_SAMPLED_FRAMES = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    """One input in one format and view."""

    source: Source
    kind: Kind
    folder: Path
    name: str
    finished: frozenset[int] = frozenset()
    """The first frame of each file that is already there."""
    size_bytes: int = 0
    failure: str = ""

    @property
    def is_series(self) -> bool:
        """Whether each frame has a file, in a folder of the input's name. A dataset's scenes may differ in size."""
        is_stack = self.kind.stacks and (self.source.scenes is None or self.kind.format == "mp4")
        return not (self.source.is_single or is_stack)

    @property
    def path(self) -> Path:
        frames, span = self.source.frames, ""
        if self.is_series:
            return self.folder / self.name
        if len(frames) < self.source.count:
            span = f"-{frames[0]:06d}-{frames[-1]:06d}" + (f"-every{frames.step}" if frames.step > 1 else "")
        return self.folder / f"{self.name}{span}{self.kind.suffix}"

    @property
    def first_frames(self) -> range:
        return self.source.frames if self.is_series else self.source.frames[:1]

    @property
    def files_left(self) -> int:
        return len(self.first_frames) - len(self.finished)

    def path_of(self, index: int) -> Path:
        if not self.is_series:
            return self.path
        scenes = self.source.scenes
        name = f"{self.name}-{index:06d}" if scenes is None else _file_name(scenes[index][0])
        return self.path / f"{name}{self.kind.suffix}"

    def request_of(self, index: int) -> dict[str, Any]:
        """All that decides a file's content. It is stored in the file, to recognise finished work by."""
        source, frames = self.source, self.source.frames
        held = [index] if self.is_series else [frames[0], frames[-1], frames.step if len(frames) > 1 else 1]
        corrected = {"calibration": source.applied.name} if source.applied and self.kind.needs_image else {}
        return self.kind.recipe | {
            **corrected,
            "origin": source.origin,
            "content": source.content_of(index) if self.is_series else source.content,
            # A scene's number changes when another is added before it.
            "frames": None if source.is_single or (self.is_series and source.scenes) else held,
        }

    def needs(self, index: int) -> bool:
        return not self.failure and (index if self.is_series else self.source.frames[0]) not in self.finished

    def outcome(self, status: Status, files: int = 0, size_bytes: int = 0, message: str = "") -> Outcome:
        path, finished = self.source.path, len(self.finished)
        return Outcome(path, self.path, self.kind.label, status, files, finished, size_bytes, message)

    def forecast(self) -> Outcome:
        if self.failure:
            return self.outcome("failed", message=self.failure)
        return self.outcome("planned", self.files_left, self.size_bytes) if self.files_left else self.outcome("skipped")


@dataclass(frozen=True)
class Job:
    source: Source
    targets: tuple[Target, ...]

    def frames_left(self) -> Iterator[int]:
        return (index for index in self.source.frames if any(target.needs(index) for target in self.targets))


@dataclass(frozen=True)
class Plan:
    folder: Path
    settings: ExportSettings
    model: Model | None
    jobs: tuple[Job, ...]
    unreadable: tuple[Outcome, ...] = ()

    @property
    def size_bytes(self) -> int:
        """An estimate of what would be written."""
        return sum(target.size_bytes for job in self.jobs for target in job.targets)

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(_nearest_existing(self.folder)).free

    @property
    def frames_left(self) -> int:
        return sum(1 for job in self.jobs for _ in job.frames_left())

    def report(self) -> Report:
        """The dry run: each outcome is planned, skipped or failed."""
        return Report((*self.unreadable, *(target.forecast() for job in self.jobs for target in job.targets)))


def plan_batch(
    inputs: Iterable[Path],
    folder: Path,
    settings: ExportSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Plan:
    """Read each input's checksum and first frame, and the provenance of the outputs that exist. Nothing is written."""
    _require_folder(folder)
    found = find_sources(inputs, folder, settings)
    sources, unreadable = [], []
    for done, (path, failure) in enumerate(found.items(), 1):
        raise_if_cancelled(cancel)
        try:
            if failure is None:
                sources.append(describe(path, settings, cancel))
        except Exception as error:
            failure = explain(path, error)
        if failure is not None:
            unreadable.append(Outcome(path, None, "", "failed", message=failure))
        if progress is not None:
            progress(done / len(found) / 2)
    inputs_files = chain(found, (file for source in sources for files in source.stamps.values() for file in files))
    second_half = None if progress is None else lambda fraction: progress((1 + fraction) / 2)
    plan = plan_sources(sources, folder, settings, inputs_files, second_half, cancel)
    return replace(plan, unreadable=tuple(unreadable))


def plan_sources(
    sources: Sequence[Source],
    folder: Path,
    settings: ExportSettings,
    protected: Iterable[Path] = (),
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Plan:
    _require_folder(folder)
    model = settings.loaded_model()
    kinds = kinds_of(settings, model)
    namer = _Namer(sources, folder, kinds, protected)
    may_calibrate = any(kind.needs_image for kind in kinds) and (
        isinstance(settings.calibration, Path) or (settings.calibration == "stored" and bool(stored_files()))
    )
    jobs = []
    for found in sources:
        raise_if_cancelled(cancel)
        source, failure = _with_calibration(found, settings.calibration) if may_calibrate else (found, "")
        targets = tuple(
            replace(each, failure=failure) if failure else _compared(each, namer.inputs, settings.overwrite, cancel)
            for each in namer.targets(source)
        )
        jobs.append(_sized(Job(source, targets)))
        if progress is not None:
            progress(len(jobs) / len(sources))
    return Plan(folder, settings, model, tuple(jobs))


def _with_calibration(source: Source, choice: Choice) -> tuple[Source, str]:
    """The source with its calibration, or why the one that was asked for cannot be used."""
    for index in source.frames[:_SAMPLED_FRAMES]:
        try:
            with source.open() as opened:
                item = opened[index]
        except Exception as error:
            failure = explain(source.path, error)
            continue
        if not isinstance(item, RawFrame):
            cause = f"{source.path}: It has no raw mosaic to calibrate. Leave the calibration out."
            return source, cause if isinstance(choice, Path) else ""
        try:
            found = look_up(item, choice)
        except InputError as error:
            return source, explain(source.path, error)
        if found.refused:
            _log.warning("%s: %s", source.path, found.message)
        return replace(source, calibration=found), ""
    return source, failure


class _Namer:
    """Gives each input a name that no other has, in this run or by the provenance of what earlier ones wrote."""

    def __init__(self, sources: Sequence[Source], folder: Path, kinds: Sequence[Kind], inputs: Iterable[Path]) -> None:
        self.inputs = set(map(origin_of, inputs))
        self._folder, self._kinds = folder, kinds
        self._origins = {source.origin for source in sources}
        self._uses = Counter(_as_disks_compare(name) for source in sources for name in islice(_names(source), 2))
        self._claimed: set[str] = set()

    def targets(self, source: Source) -> list[Target]:
        # A name that the input already has comes first, whatever else is in this run.
        for name in islice(_names(source), 3):
            if self._is_free(source, name) and self._owners(source, name) == {True}:
                return self._claim(source, name)
        name = next(
            name
            for name in _names(source)
            if self._uses[_as_disks_compare(name)] <= 1
            and self._is_free(source, name)
            and False not in self._owners(source, name)
        )
        return self._claim(source, name)

    def _under(self, source: Source, name: str) -> list[Target]:
        return [Target(source, kind, self._folder, name) for kind in self._kinds]

    def _claim(self, source: Source, name: str) -> list[Target]:
        targets = self._under(source, name)
        self._claimed.update(map(_as_disks_compare, (name, *(target.path.name for target in targets))))
        return targets

    def _is_free(self, source: Source, name: str) -> bool:
        return _as_disks_compare(name) not in self._claimed and not any(
            _as_disks_compare(target.path.name) in self._claimed or origin_of(target.path) in self.inputs
            for target in self._under(source, name)
        )

    def _owners(self, source: Source, name: str) -> set[bool]:
        """For each earlier output of this name, whether it is this input's."""
        paths = {target.path for target in self._under(source, name)}
        paths |= {self._folder / f"{name}{each.suffix}" for each in NUMERIC_FORMATS.values()}
        contents = {source.content, *map(source.content_of, source.scenes or ())}
        owners = set()
        for path in paths:
            files = (path / file for file in _listing(path)) if os.path.isdir(path) else [path]  # noqa: PTH112
            requests = (request for file in files if (request := request_in(file)) and "origin" in request)
            for request in islice(requests, 1):
                # A file that has moved is known by its content, unless a twin of it is in this run.
                has_moved = request.get("content") in contents and request["origin"] not in self._origins
                owners.add(request["origin"] == source.origin or has_moved)
        return owners


def _names(source: Source) -> Iterator[str]:
    stem, path = _file_name(source.stem), Path(os.path.abspath(source.path))  # noqa: PTH100 - links stay as named
    yield stem
    yield _file_name("-".join(filter(None, (path.parent.name[:40], stem, path.suffix[1:]))))
    yield f"{stem}-{source.origin[:12]}"
    yield from (f"{stem}-{source.origin[:12]}-{number}" for number in count(2))


def _compared(target: Target, inputs: set[str], overwrite: bool, cancel: Event | None) -> Target:
    finished, taken = set(), set()
    for index in target.first_frames:
        raise_if_cancelled(cancel)
        path = target.path_of(index)
        if target.source.scenes:
            if _as_disks_compare(path.name) in taken:
                return replace(target, failure=f"{target.source.path}: Two scenes would be {path.name}. Rename one.")
            taken.add(_as_disks_compare(path.name))
        if not os.path.lexists(path):
            continue
        if origin_of(path) in inputs:
            return replace(target, failure=f"{path} is an input of this batch. Choose another folder.")
        difference = _difference(request_in(path), target.request_of(index))
        if not difference:
            finished.add(index)
        elif not overwrite:
            failure = f"{path} already exists, {difference}. Add --overwrite, or choose another folder."
            return replace(target, failure=failure)
    return replace(target, finished=frozenset(finished))


def _difference(found: dict[str, Any] | None, wanted: dict[str, Any]) -> str:
    if not found:
        return "and is damaged or was made some other way"
    wanted = json.loads(json.dumps(wanted))
    keys = sorted(key for key in {*found, *wanted} - {"origin"} if found.get(key) != wanted.get(key))
    if "content" in keys:
        return "and was made from other content"
    return f"and was made with other settings ({', '.join(keys)})" if keys else ""


def _sized(job: Job) -> Job:
    """Reading a frame also shows a missing layout or depth before any work is done."""
    source, sample, failure = job.source, None, ""
    for index in islice(job.frames_left(), _SAMPLED_FRAMES):
        try:
            with source.open() as opened:
                sample = opened[index]
            break
        except Exception as error:
            failure = failure or explain(source.path, error)

    def sized(target: Target, sample: Item | None) -> Target:
        if target.failure or not target.files_left:
            return target
        if sample is None:
            return replace(target, failure=failure)
        frames = target.files_left if target.is_series else len(source.frames)
        try:
            return replace(target, size_bytes=frames * target.kind.frame_bytes(sample))
        except InputError as error:
            return replace(target, failure=explain(source.path, error))

    return Job(source, tuple(sized(target, sample) for target in job.targets))


def _require_folder(folder: Path) -> None:
    if not os.path.isdir(_nearest_existing(folder)):  # noqa: PTH112 - this one never raises
        raise PolarlabError(f"Cannot write into {folder}: a file stands where a folder is needed. Choose another.")


def _nearest_existing(folder: Path) -> Path:
    places = folder.absolute(), *folder.absolute().parents
    return next(filter(os.path.exists, places), places[-1])


def _listing(folder: Path) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            yield from (entry.name for entry in entries if not entry.name.startswith("."))
    except OSError:
        return


def _file_name(text: str) -> str:
    """A name from a file's metadata must not lead out of the folder."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", text) if text.strip(". ") else "frame"


def _as_disks_compare(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
