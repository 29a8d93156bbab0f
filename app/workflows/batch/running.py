"""Carrying out a plan: one frame is read while the last is demosaiced, and the one before that is written."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from threading import Event
from typing import Any

from polarlab.app.workflows.batch.cluster import Cluster, ClusterError, connect
from polarlab.app.workflows.batch.plan import BatchPlan
from polarlab.app.workflows.batch.preparing import MAX_WHOLE_PIXELS, as_wanted, pixels_in, suits_parts
from polarlab.app.workflows.batch.report import OutputOutcome, Report
from polarlab.app.workflows.batch.series import SeriesReader
from polarlab.app.workflows.batch.sinks import Sink, WriteBehind
from polarlab.app.workflows.batch.sources import explain
from polarlab.processing.core.ahead import ahead
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.model import Model
from polarlab.processing.demosaic.running import demosaic_in_parts
from polarlab.processing.figures.compared import compare
from polarlab.processing.files.opened import Item
from polarlab.processing.images.export_frame import ExportFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.slimming.pending import PendingImage
from polarlab.processing.storage.leftovers import remove_leftovers
from polarlab.processing.storage.writing import make_folder

MIN_OVERLAPPED_PIXELS = 50_000
"""A smaller frame's time goes to Python itself, which threads cannot share."""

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
    series_folders = (target.path for job in plan.jobs for target in job.targets if target.is_series)
    # First, since they may hold the very space that is needed.
    for folder in {plan.folder, *series_folders}:
        remove_leftovers(folder)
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


@dataclass(frozen=True)
class _Step:
    """A frame on its way, or with no `result`, the end of an input."""

    sinks: list[Sink]
    index: int = 0
    result: Callable[[], Item | PendingImage | str] | None = None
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
        self._passed, self._shown, self._behind, self._overlaps = 0, 0.0, WriteBehind(), False
        self._outcomes: list[OutputOutcome] = []
        self._jobs = [(job, [Sink(target, plan.settings.overwrite) for target in job.targets]) for job in plan.jobs]
        self._unfinished = deque(sinks for _, sinks in self._jobs)

    def carry_out(self, cluster: Cluster | None) -> Report:
        for outcome in self._plan.unreadable:
            self._tell(outcome)
        cancelled, fault = False, ""
        try:
            # A cluster's frames are read well ahead as it is.
            steps = self._steps(cluster) if cluster else ahead(self._steps(None), "reading")
            with closing(self._behind), closing(steps):
                self._take(steps, cluster)
                self._behind.finish()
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

    def _take(self, steps: Iterable[_Step], cluster: Cluster | None) -> None:
        in_flight: deque[_Step] = deque()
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

    def _steps(self, cluster: Cluster | None) -> Generator[_Step, None, None]:
        series = SeriesReader(self._cancel)
        for job, sinks in self._jobs:
            with ExitStack() as resources:
                opened = None
                for index in job.frames_left():
                    raise_if_cancelled(self._cancel)
                    if not any(sink.needs(index) for sink in sinks):
                        self._passed += 1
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

    def _start(
        self, item: Item, sinks: list[Sink], index: int, cluster: Cluster | None
    ) -> Callable[[], Item | PendingImage | str]:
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
        kinds = [sink.target.kind for sink in sinks if sink.needs(index)]
        if all(kind.needs_image and not kind.needs_solving for kind in kinds):
            return lambda: item
        if cluster is None and suits_parts(item, settings.method, kinds):
            return partial(demosaic_in_parts, item, model=model, progress=self._report, cancel=self._cancel, **options)
        first = self._solving(item, model, options, cluster)
        if not any(kind.is_compared for kind in kinds):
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
            self._behind.then(self._tell_of_next_input)
            if not self._overlaps:
                self._behind.finish()
            return
        if sinks := [sink for sink in step.sinks if sink.needs(step.index)]:
            try:
                item = step.result()
            except Exception as error:
                item = explain(step.sinks[0].target.source.path, error)
            items = as_wanted(item, sinks)
            raise_if_cancelled(self._cancel)
            self._behind.write(step.index, items)
            self._overlaps = pixels_in(item) >= MIN_OVERLAPPED_PIXELS
            is_streamed = any(isinstance(each, ExportFrame) and not each.is_whole for _, each in items)
            if not self._overlaps:
                self._behind.finish()
            elif is_streamed or pixels_in(item) > MAX_WHOLE_PIXELS:
                self._behind.wait_for_writing()
        self._done += 1
        self._report(0)

    def _report(self, fraction_of_next: float) -> None:
        if self._progress is not None:
            # A large frame is solved again for each format.
            self._shown = max(self._shown, min((self._done + self._passed + fraction_of_next) / self.frames, 1))
            self._progress(self._shown)

    def _tell_of_next_input(self) -> None:
        for sink in self._unfinished.popleft():
            self._tell(sink.outcome())

    def _tell(self, outcome: OutputOutcome) -> None:
        self._outcomes.append(outcome)
        if self._on_outcome is not None:
            self._on_outcome(outcome)
