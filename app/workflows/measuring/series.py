"""A file's frames or a camera's stream, as the calibrated means that are measured."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from polarlab.app.workflows.calibration.store import Choice, look_up
from polarlab.processing.calibration import Calibration
from polarlab.processing.calibration.partly import PartlyCorrected
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments import Origin
from polarlab.processing.experiments.experiment import raw_frame
from polarlab.processing.files.opened import Item
from polarlab.processing.measuring import FrameAverager, Shape

_log = logging.getLogger(__name__)

Sourced = tuple[Origin, Item]

_READ_AROUND_PX = 64
"""A region's faded rim and the search for its defects read less than this beyond it."""


class FrameGroups:
    """Means of `size` frames that share none, so that readings are independent. A change of settings ends one early."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._averager = FrameAverager(size, sliding=False)
        self._origins: list[Origin] = []
        self._last: RawFrame | None = None

    def push(self, origin: Origin, item: Item) -> list[Sourced]:
        """The means that this frame completes."""
        if self.size == 1:
            return [(origin, item)]
        if not isinstance(item, RawFrame) and item.frame is not None:
            item, origin = raw_frame(item), replace(origin, is_as_stored=True)
        if not isinstance(item, RawFrame):
            raise InputError("Only raw frames can be averaged, and these are whole images. Leave averaging out.")
        ended = [] if self._averager.continues_with(item) else self.flush()
        self._averager.push(item)
        self._origins.append(origin)
        self._last = item
        return ended + self.flush() if self._averager.count == self.size else ended

    def flush(self) -> list[Sourced]:
        if not self._origins:
            return []
        mean, self._origins = (joined(self._origins, self._last), self._averager.mean()), []
        self._averager.reset()
        return [mean]


def joined(origins: Sequence[Origin], last_frame: RawFrame | None) -> Origin:
    """That of a mean."""
    names = " + ".join(dict.fromkeys(each.source for each in origins))
    frames = tuple(frame for each in origins for frame in each.frames)
    return replace(origins[-1], source=names, frames=frames, last_frame=last_frame if len(frames) > 1 else None)


def corrected(
    origin: Origin, mean: RawFrame, calibration: Calibration | None, fault: str | None, within: Collection[Shape] = ()
) -> tuple[Origin, RawFrame]:
    """The calibration is known to fit the camera. `fault` says why there is none, if the operator expects one."""
    last = origin.last_frame
    if calibration:
        mean, last = _applied(calibration, mean, within), last and _applied(calibration, last, within)
    return replace(origin, warnings=(fault,) if fault else (), last_frame=last), mean


def _applied(calibration: Calibration, frame: RawFrame, within: Collection[Shape]) -> RawFrame:
    if not within:
        return calibration.apply(frame, same_camera=True)
    partly = PartlyCorrected(calibration, frame)
    return [partly.within(shape.bounds.grown(_READ_AROUND_PX)) for shape in within][-1]


def means_of(
    frames: Iterable[Sourced], size: int, calibration: Choice, within: Collection[Shape] = ()
) -> Iterator[Sourced]:
    """A short group, and a stored calibration that does not fit, are logged as warnings.

    With `within`, only what the statistics of those shapes read is calibrated, and the rest may be blank.
    """
    said: set[str] = set()
    for origin, mean in _grouped(frames, FrameGroups(size)):
        if len(origin.frames) < size:
            _log.warning("Only %d of %d frames were averaged up to frame %d.", len(origin.frames), size, origin.frame)
        if not isinstance(mean, RawFrame) and isinstance(calibration, Path):
            raise InputError("A calibration corrects raw frames, and these are whole images. Leave it out.")
        if not isinstance(mean, RawFrame) or mean.calibration or origin.is_as_stored:
            yield origin, mean
            continue
        found = look_up(mean, calibration)
        if found.refused and found.message not in said:
            said.add(found.message)
            _log.warning("%s", found.message)
        yield corrected(origin, mean, found.calibration, found.message if found.refused else None, within)


def _grouped(frames: Iterable[Sourced], groups: FrameGroups) -> Iterator[Sourced]:
    for origin, item in frames:
        yield from groups.push(origin, item)
    yield from groups.flush()
