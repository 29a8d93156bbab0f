"""Deciding, without writing anything, where each input goes and what is already there."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Any

from polarlab.app.workflows.batch.naming import Namer
from polarlab.app.workflows.batch.outputs import kinds_of, request_in
from polarlab.app.workflows.batch.plan import BatchJob, BatchPlan, Target
from polarlab.app.workflows.batch.report import OutputOutcome
from polarlab.app.workflows.batch.series import in_series, require_series
from polarlab.app.workflows.batch.settings import ExportSettings
from polarlab.app.workflows.batch.sources import BatchSource, describe, describe_item, explain, find_sources, origin_of
from polarlab.app.workflows.calibration.store import Choice, look_up, stored_files
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.files.export_reading import damage_in
from polarlab.processing.files.opened import Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.render.fitting import fitted_look
from polarlab.processing.storage.names import disk_key

_SAMPLED_FRAMES = 3
_SAMPLED_SETS = 32
_log = logging.getLogger(__name__)


def plan_batch(
    inputs: Iterable[Path],
    folder: Path,
    settings: ExportSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> BatchPlan:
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
            unreadable.append(OutputOutcome(path, None, "", "failed", message=failure))
        if progress is not None:
            progress(done / len(found) / 2)
    inputs_files = chain(found, (file for source in sources for files in source.stamps.values() for file in files))
    second_half = None if progress is None else lambda fraction: progress((1 + fraction) / 2)
    plan = _plan_sources(sources, folder, settings, inputs_files, second_half, cancel)
    return replace(plan, unreadable=tuple(unreadable))


def plan_frame(item: Item, folder: Path, name: str, settings: ExportSettings) -> BatchPlan:
    """For a frame in memory. An image that still has its mosaic is demosaiced afresh, so no preview is exported."""
    if isinstance(item, PolarImage) and item.frame is not None:
        item = item.frame
    if isinstance(item, RawFrame):
        # The settings alone decide on the calibration and Steady, as they do for a file.
        item = item.uncorrected() if settings.steady else item.uncorrected().unsteadied()
    return _plan_sources([describe_item(item, name)], folder, settings)


def first_frame(inputs: Iterable[Path], folder: Path, settings: ExportSettings) -> Item | None:
    """The first that a batch would export, calibrated as it would be. Planning tells why an input is passed over."""
    for path, failure in find_sources(inputs, folder, settings).items():
        with suppress(InputError, OSError):
            if failure is None:
                source, _ = _with_calibration(describe(path, settings, None), settings.calibration)
                item = _sample(source, source.frames)[0]
                if isinstance(item, RawFrame) and source.applied:
                    return source.applied.apply(item)
                if item is not None:
                    return item
    return None


def with_photograph_look(
    inputs: Iterable[Path], folder: Path, settings: ExportSettings, **stated: Any
) -> ExportSettings:
    """All plain photographs get the look of the first frame, but for the `stated` fields of the display."""
    if "picture" not in settings.formats or not (item := first_frame(inputs, folder, settings)):
        return settings
    return replace(settings, photograph_display=replace(fitted_look(item, settings.figure.display), **stated))


def _plan_sources(
    sources: Sequence[BatchSource],
    folder: Path,
    settings: ExportSettings,
    protected: Iterable[Path] = (),
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> BatchPlan:
    _require_folder(folder)
    model = settings.loaded_model()
    kinds = kinds_of(settings, model)
    sources = list(in_series(sources)) if settings.steady else sources
    namer = Namer(sources, folder, kinds, protected)
    may_calibrate = any(kind.needs_image for kind in kinds) and (
        isinstance(settings.calibration, Path) or (settings.calibration == "stored" and bool(stored_files()))
    )
    jobs, sizer = [], _Sizer()
    for found in sources:
        raise_if_cancelled(cancel)
        is_open = may_calibrate and "calibration" not in found.kept
        source, failure = _with_calibration(found, settings.calibration) if is_open else (found, "")
        targets = tuple(
            replace(each, failure=failure) if failure else _compared(each, namer.inputs, settings.overwrite, cancel)
            for each in namer.targets(source)
        )
        jobs.append(sizer.sized(BatchJob(source, targets)))
        if progress is not None:
            progress(len(jobs) / len(sources))
    return BatchPlan(folder, settings, model, tuple(jobs))


def _with_calibration(source: BatchSource, choice: Choice) -> tuple[BatchSource, str]:
    """The source with its calibration, or why the one that was asked for cannot be used."""
    item, _, failure = _sample(source, source.frames)
    if item is None:
        return source, failure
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


def _sample(source: BatchSource, indices: Iterable[int]) -> tuple[Item | None, str, str]:
    """The first of a few frames that can be read, the stated options that it ignores, and the first fault."""
    failure = ""
    for index in islice(indices, _SAMPLED_FRAMES):
        try:
            with source.open() as opened:
                item = opened[index]
            return item, opened.unused_options(item), failure
        except Exception as error:
            failure = failure or explain(source.path, error)
    return None, "", failure


def _compared(target: Target, inputs: set[str], overwrite: bool, cancel: Event | None) -> Target:
    finished, taken = set(), set()
    for index in target.first_frames:
        raise_if_cancelled(cancel)
        path = target.path_of(index)
        if target.source.scenes:
            if disk_key(path.name) in taken:
                return replace(target, failure=f"{target.source.path}: Two scenes would be {path.name}. Rename one.")
            taken.add(disk_key(path.name))
        if not os.path.lexists(path):
            continue
        if origin_of(path) in inputs:
            return replace(target, failure=f"{path} is an input of this batch. Choose another folder.")
        difference = _difference(request_in(path), target.request_of(index))
        if not difference and target.kind.is_cut_off(path):
            difference = "and is cut off"
        if not difference and target.kind.format.reader and damage_in(path):
            difference = "and is damaged: its numbers do not match their checksums"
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


class _Sizer:
    """A set of angle images is read whole or not at all. Of many alike in a folder, the first stand for the rest."""

    def __init__(self) -> None:
        self._sampled: dict[object, list[BatchJob]] = defaultdict(list)

    def sized(self, job: BatchJob) -> BatchJob:
        source = job.source
        stamps = source.stamps.get(0, {})
        is_new = all(target.files_left and not target.failure for target in job.targets)
        if not (source.is_single and len(stamps) > 1 and is_new) or source.steady_key:
            return _sized(job)
        file_bytes = sum(stamp[0] for stamp in stamps.values() if stamp)
        alike = self._sampled[source.path.parent, source.path.suffix, len(stamps), file_bytes.bit_length()]
        if len(alike) < _SAMPLED_SETS:
            job = _sized(job)
            alike += [job] * all(not target.failure for target in job.targets)
            return job
        sizes = (max(each.targets[index].size_bytes for each in alike) for index in range(len(job.targets)))
        targets = (replace(target, size_bytes=size) for target, size in zip(job.targets, sizes, strict=True))
        return replace(alike[0], source=source, targets=tuple(targets))


def _sized(job: BatchJob) -> BatchJob:
    """Reading a frame also shows a missing layout or depth before any work is done."""
    source = job.source
    sample, unused, failure = _sample(source, job.frames_left())
    if unused:
        _log.warning("%s: %s", source.path, unused)

    def sized(target: Target) -> Target:
        if target.failure or not target.files_left:
            return target
        if sample is None:
            return replace(target, failure=failure)
        frames = target.files_left if target.is_series else len(source.frames)
        try:
            if source.steady_key:
                require_series(source, sample)
            return replace(target, size_bytes=frames * target.kind.frame_bytes(sample, calibrated=bool(source.applied)))
        except InputError as error:
            return replace(target, failure=explain(source.path, error))

    has_whole_images = isinstance(sample, PolarImage) and sample.frame is None
    return BatchJob(source, tuple(map(sized, job.targets)), has_whole_images)


def _require_folder(folder: Path) -> None:
    nearest = next(filter(os.path.exists, (folder.absolute(), *folder.absolute().parents)), None)
    if nearest is None:
        raise PolarlabError(f"Cannot write into {folder}: its drive is not there. Connect it, or choose another.")
    if not nearest.is_dir():
        raise PolarlabError(f"Cannot write into {folder}: a file stands where a folder is needed. Choose another.")
