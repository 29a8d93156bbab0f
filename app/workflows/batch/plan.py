"""What a batch will write: each input's targets, and which of their files are finished."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polarlab.app.workflows.batch.outputs import OutputKind
from polarlab.app.workflows.batch.report import OutputOutcome, Report, Status
from polarlab.app.workflows.batch.settings import ExportSettings
from polarlab.app.workflows.batch.sources import BatchSource
from polarlab.app.workflows.runtime.places import free_bytes
from polarlab.processing.demosaic.model import Model
from polarlab.processing.storage.names import portable_stem


@dataclass(frozen=True)
class Target:
    """One input in one format and view."""

    source: BatchSource
    kind: OutputKind
    folder: Path
    name: str
    finished: frozenset[int] = frozenset()
    """The first frame of each file that is already there."""
    size_bytes: int = 0
    failure: str = ""

    @property
    def is_series(self) -> bool:
        """Whether each frame has a file, in a folder of the input's name. A dataset's scenes may differ in size."""
        is_stack = self.kind.format.is_video or (self.kind.format.stacks and self.source.scenes is None)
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
        name = f"{self.name}-{index:06d}" if scenes is None else file_name(scenes[index][0])
        return self.path / f"{name}{self.kind.suffix}"

    def request_of(self, index: int) -> dict[str, Any]:
        """All that decides a file's content. It is stored in the file, to recognise finished work by."""
        source, frames = self.source, self.source.frames
        held = [index] if self.is_series else [frames[0], frames[-1], frames.step if len(frames) > 1 else 1]
        corrected = {"calibration": source.applied.name} if source.applied and self.kind.needs_image else {}
        kept = {"as_exported": source.kept} if source.kept and self.kind.needs_image else {}
        return self.kind.recipe | {
            **corrected,
            **kept,
            **({"steady": source.steady_key} if source.steady_key else {}),
            "origin": source.origin,
            "content": source.content_of(index) if self.is_series else source.content,
            # A scene's number changes when another is added before it.
            "frames": None if source.is_single or (self.is_series and source.scenes) else held,
        }

    def needs(self, index: int) -> bool:
        return not self.failure and (index if self.is_series else self.source.frames[0]) not in self.finished

    def outcome(self, status: Status, files: int = 0, size_bytes: int = 0, message: str = "") -> OutputOutcome:
        path, finished = self.source.path, len(self.finished)
        return OutputOutcome(path, self.path, self.kind.label, status, files, finished, size_bytes, message)

    def forecast(self) -> OutputOutcome:
        if self.failure:
            return self.outcome("failed", message=self.failure)
        return self.outcome("planned", self.files_left, self.size_bytes) if self.files_left else self.outcome("skipped")


@dataclass(frozen=True)
class BatchJob:
    source: BatchSource
    targets: tuple[Target, ...]
    has_whole_images: bool = False
    """The frames still to write have no mosaic, so no method or noise level changes them."""

    def frames_left(self) -> Iterator[int]:
        return (index for index in self.source.frames if any(target.needs(index) for target in self.targets))


@dataclass(frozen=True)
class BatchPlan:
    folder: Path
    settings: ExportSettings
    model: Model | None
    jobs: tuple[BatchJob, ...]
    unreadable: tuple[OutputOutcome, ...] = ()

    @property
    def size_bytes(self) -> int:
        """An estimate of what would be written."""
        return sum(target.size_bytes for job in self.jobs for target in job.targets)

    @property
    def free_bytes(self) -> int:
        return free_bytes(self.folder) or 0

    @property
    def frames_left(self) -> int:
        return sum(1 for job in self.jobs for _ in job.frames_left())

    def report(self) -> Report:
        """The dry run: each outcome is planned, skipped or failed."""
        return Report((*self.unreadable, *(target.forecast() for job in self.jobs for target in job.targets)))


def file_name(text: str) -> str:
    return portable_stem(text, "frame", "_")
