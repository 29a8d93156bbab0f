"""Carrying out a plan: read, demosaic once, and hand the result to every format."""

import logging
from collections import deque
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from threading import Event
from typing import Any

from polarlab.app.workflows.batch.cluster import Cluster, ClusterError, connect
from polarlab.app.workflows.batch.plan import BatchPlan, Target
from polarlab.app.workflows.batch.report import OutputOutcome, Report
from polarlab.app.workflows.batch.series import SeriesReader
from polarlab.app.workflows.batch.sources import explain
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.model import Model
from polarlab.processing.figures.compared import compare
from polarlab.processing.files.opened import Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.saving import ExportWriter, open_export_writer
from polarlab.processing.storage.writing import make_folder

_log = logging.getLogger(__name__)


def run_batch(
    plan: BatchPlan,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
    on_outcome: Callable[[OutputOutcome], None] | None = None,
) -> Report:
    """Go on past inputs that fail. `on_outcome` hears of each result as soon as it is known.

    A cluster that cannot be used raises `ClusterError`. One that is lost later fails what is left, in the report.
    """
    run = _Run(plan, progress, cancel, on_outcome)
    with ExitStack() as resources:
        cluster = None
        if run.frames:
            with suppress(CancelledError):
                cluster = None if scheduler is None else resources.enter_context(connect(scheduler, cancel))
                make_folder(plan.folder)
            if plan.size_bytes > plan.free_bytes:
                needed_mb, free_mb = plan.size_bytes // 10**6, plan.free_bytes // 10**6
                _log.warning("This may need %d MB, and %s has %d MB free.", needed_mb, plan.folder, free_mb)
        return run.carry_out(cluster)


def _compared(first: Item | str, second: Item | str) -> Item | str:
    """Or why one of them failed."""
    if not isinstance(first, PolarImage):
        return first
    return compare(first, second) if isinstance(second, PolarImage) else second


class _Sink:
    """A target while it is being written."""

    def __init__(self, target: Target, overwrite: bool) -> None:
        self.target, self._overwrite = target, overwrite
        self._resources = ExitStack()
        self._writer: ExportWriter | None = None
        self._files = self._size_bytes = self._failed_frames = 0
        self._failure, self._has_stopped = "", False

    def needs(self, index: int) -> bool:
        return not self._has_stopped and self.target.needs(index)

    def write(self, index: int, item: Item) -> None:
        target, source, kind = self.target, self.target.source, self.target.kind
        path, frames = target.path_of(index), range(index, index + 1) if target.is_series else source.frames
        try:
            if self._writer is None:
                opening = open_export_writer(
                    path,
                    kind.format.name,
                    len(frames),
                    products=kind.products,
                    settings=kind.figure,
                    fps=kind.fps,
                    request=target.request_of(index),
                    overwrite=self._overwrite,
                )
                self._writer = self._resources.enter_context(opening)
            self._writer.write(item, source.file_of(index), source.place_of(index))
            if index == frames[-1]:
                self._writer = None
                self._resources.close()
                self._files += 1
                self._size_bytes += kind.size_on_disk(path)
        except Exception as error:
            # A full disk would fail every later frame too, each after its demosaicing.
            self.fail(explain(source.path, error), for_good=not isinstance(error, InputError))

    def fail(self, message: str, *, for_good: bool = False) -> None:
        self._failure = self._failure or message
        self._failed_frames += 1
        self._has_stopped = for_good or not self.target.is_series
        self.abandon()

    def abandon(self) -> None:
        """Writers remove their unfinished file when they see an error."""
        self._writer, error = None, CancelledError()
        with suppress(Exception):
            self._resources.__exit__(CancelledError, error, None)

    def outcome(self, fault: str = "") -> OutputOutcome:
        target, more = self.target, self._failed_frames - 1
        if target.failure or not target.files_left:
            return target.forecast()
        if self._files == target.files_left:
            return target.outcome("written", self._files, self._size_bytes)
        message = self._failure + f" {more} more frames failed." * (more > 0) or fault
        return target.outcome("failed" if message else "cancelled", self._files, self._size_bytes, message)


@dataclass(frozen=True)
class _Step:
    """A frame on its way, or with no `result`, the end of an input."""

    sinks: list[_Sink]
    index: int = 0
    result: Callable[[], Item | str] | None = None
    """Gives the frame to write, or why there is none."""


class _Run:
    def __init__(
        self,
        plan: BatchPlan,
        progress: Progress | None,
        cancel: Event | None,
        on_outcome: Callable[[OutputOutcome], None] | None,
    ) -> None:
        self._plan, self._progress, self._cancel, self._on_outcome = plan, progress, cancel, on_outcome
        self.frames, self._done = plan.frames_left, 0
        self._outcomes: list[OutputOutcome] = []
        self._jobs = [(job, [_Sink(target, plan.settings.overwrite) for target in job.targets]) for job in plan.jobs]
        self._unfinished = deque(sinks for _, sinks in self._jobs)

    def carry_out(self, cluster: Cluster | None) -> Report:
        for outcome in self._plan.unreadable:
            self._tell(outcome)
        in_flight: deque[_Step] = deque()
        cancelled, fault = False, ""
        try:
            with closing(self._steps(cluster)) as steps:
                frames_in_flight = 0
                for step in steps:
                    in_flight.append(step)
                    frames_in_flight += step.result is not None
                    del step
                    while in_flight and (
                        in_flight[0].result is None or frames_in_flight >= (cluster.max_in_flight if cluster else 1)
                    ):
                        frames_in_flight -= in_flight[0].result is not None
                        self._finish(in_flight.popleft())
            while in_flight:
                self._finish(in_flight.popleft())
        except CancelledError:
            cancelled = True
        except ClusterError as error:
            fault = str(error)
        finally:
            for sink in chain.from_iterable(self._unfinished):
                sink.abandon()
        for sink in chain.from_iterable(self._unfinished):
            self._tell(sink.outcome(fault))
        return Report(tuple(self._outcomes), cancelled)

    def _steps(self, cluster: Cluster | None) -> Generator[_Step, None, None]:
        series = SeriesReader(self._cancel)
        for job, sinks in self._jobs:
            with ExitStack() as resources:
                opened = None
                for index in job.frames_left():
                    raise_if_cancelled(self._cancel)
                    if not any(sink.needs(index) for sink in sinks):
                        self._done += 1
                        continue
                    try:
                        if opened is None:
                            opened = resources.enter_context(job.source.open())
                        read = partial(series.read, job.source, opened) if job.source.steady_key else opened.__getitem__
                        result = self._start(read(index), sinks, index, cluster)
                        job.source.require_unchanged(index)
                    except Exception as error:
                        result = partial(str, explain(job.source.path, error))
                    yield _Step(sinks, index, result)
            yield _Step(sinks)

    def _start(self, item: Item, sinks: list[_Sink], index: int, cluster: Cluster | None) -> Callable[[], Item | str]:
        settings, model, source = self._plan.settings, self._plan.model, sinks[0].target.source
        if isinstance(item, PolarImage) and item.frame is not None and settings.afresh:
            item = item.frame
        is_wanted = any(sink.needs(index) and sink.target.kind.needs_image for sink in sinks)
        if not (is_wanted and isinstance(item, RawFrame) and item.layout.is_polarized):
            return lambda: item
        if source.made and "method" in source.kept:
            settings = settings.like(source.made)
            model = settings.loaded_model()
            if model and model.checksum != source.made.settings.get("model_sha256"):
                raise InputError("Its numbers came from another model. Name that with --model, or state a --method.")
        # Correcting here spares a cluster's workers the calibration's maps.
        if (calibration := source.applied) is not None:
            item = calibration.apply(item)
        options: dict[str, Any] = {"method": settings.method, "admm": settings.preset, "noise": settings.noise}
        options |= {"keep_faint": not settings.smooth, "mend_defects": not settings.keep_specks}
        first = self._solving(item, model, options, cluster)
        if not any(sink.needs(index) and sink.target.kind.is_compared for sink in sinks):
            return first
        second = self._solving(item, model, options | {"method": settings.compare}, cluster)
        return lambda: _compared(first(), second())

    def _solving(
        self, frame: RawFrame, model: Model | None, options: dict[str, Any], cluster: Cluster | None
    ) -> Callable[[], Item | str]:
        if cluster is not None:
            return cluster.submit(frame, model, options)
        return partial(demosaic, frame, model=model, progress=self._report, cancel=self._cancel, **options)

    def _finish(self, step: _Step) -> None:
        if step.result is None:
            for sink in self._unfinished.popleft():
                self._tell(sink.outcome())
            return
        try:
            item = step.result()
        except Exception as error:
            item = explain(step.sinks[0].target.source.path, error)
        for sink in step.sinks:
            raise_if_cancelled(self._cancel)
            if not sink.needs(step.index):
                continue
            if isinstance(item, str):
                sink.fail(item)
            elif isinstance(item, PolarImage) and item.frame is not None and not sink.target.kind.needs_image:
                sink.write(step.index, item.frame.uncorrected())
            else:
                sink.write(step.index, item)
        self._done += 1
        self._report(0)

    def _report(self, fraction_of_next: float) -> None:
        if self._progress is not None:
            self._progress(min((self._done + fraction_of_next) / self.frames, 1))

    def _tell(self, outcome: OutputOutcome) -> None:
        self._outcomes.append(outcome)
        if self._on_outcome is not None:
            self._on_outcome(outcome)
