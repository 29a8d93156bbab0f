"""Steady in a batch: which frames follow each other, and the running mean through them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import groupby
from threading import Event

from polarlab.app.workflows.batch.sources import BatchSource
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.files.opened import Input, Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.steady import MEMORY_FRAMES, Steadier, can_steady

LEAD_FRAMES = 2 * MEMORY_FRAMES
"""So many frames before a range are averaged too, so that its first is as steady as the rest."""


def in_series(sources: Sequence[BatchSource]) -> Iterator[BatchSource]:
    """Each with its `steady_key`. Single frames that follow each other in one folder are one series."""
    for folder, group in groupby(sources, lambda each: each.path.parent if each.is_single else None):
        members, key = tuple(group), ""
        for place, source in enumerate(members):
            if folder is None:
                yield replace(source, steady_key=f"from {max(source.frames.start - LEAD_FRAMES, 0)}{_gaps(source)}")
                continue
            key = sha256((key + source.content).encode()).hexdigest()[:16]
            yield replace(source, steady_key=key, series=members, place_in_series=place)


def _gaps(source: BatchSource) -> str:
    return f", every {source.frames.step}" if source.frames.step > LEAD_FRAMES else ""


def require_series(source: BatchSource, sample: Item) -> None:
    if source.scenes is not None:
        raise InputError("A dataset's scenes do not follow each other in time. Leave --steady out.")
    if source.count == 1 and len(source.series) < 2 and not (isinstance(sample, RawFrame) and sample.steadied):
        raise InputError("Steady needs several frames. Name a recording or a folder of frames, or leave --steady out.")
    if source.count > 1 or source.series[1:]:
        _raw(sample)


class SeriesReader:
    """Gives steadied frames in the order of a batch. A frame comes out the same whichever others are finished."""

    def __init__(self, cancel: Event | None) -> None:
        self._cancel, self._steadier = cancel, Steadier()
        self._series: object = None
        self._next = 0

    def read(self, source: BatchSource, opened: Input, index: int) -> Item:
        if source.count > 1:
            frames = source.frames
            # A gap longer than the lead starts the mean afresh.
            first = max((index if frames.step > LEAD_FRAMES else frames.start) - LEAD_FRAMES, 0)
            return self._steadied(source, opened.__getitem__, first, index)
        if len(source.series) < 2:
            return opened[index]

        def read_file(place: int) -> Item:
            member = source.series[place]
            with member.open() as file:
                item = file[0]
            member.require_unchanged(0)
            return item

        return self._steadied(source.series, read_file, 0, source.place_in_series)

    def _steadied(self, series: object, read: Callable[[int], Item], first: int, index: int) -> RawFrame:
        if series is not self._series or not first <= self._next <= index:
            self._steadier.reset()
            self._series, self._next = series, first
        while True:
            raise_if_cancelled(self._cancel)
            place, self._next = self._next, self._next + 1
            try:
                frame = self._steadier.push(_raw(read(place)))
            except InputError:
                # A bad frame costs only itself.
                self._steadier.reset()
                if place == index:
                    raise
            else:
                if place == index:
                    return frame


def _raw(item: Item) -> RawFrame:
    frame = item.frame if isinstance(item, PolarImage) else item
    if frame is None or not can_steady(frame):
        raise InputError("Steady needs the sensor's own samples. Convert the raw frames, or leave --steady out.")
    return frame
