"""Measuring regions through a file's frames or a camera's stream."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polarlab.app.workflows.calibration.store import Choice, look_up
from polarlab.processing.errors import InputError
from polarlab.processing.files.input import Item
from polarlab.processing.frames import RawFrame
from polarlab.processing.measuring import FrameAverager, RegionStatistics, Shape, measure_region

_log = logging.getLogger(__name__)

DENOISED_CAUTION = (
    "This export was denoised, which draws each region towards its surroundings and leaves its uncertainty "
    "unknown. Measure the raw frame instead."
)
_JSON_FIELDS = (
    *(f"{name}{part}" for name in ("s0", "dolp", "aop") for part in ("", "_uncertainty", "_interval")),
    *("s1", "s2", "dolp_uncorrected", "cells", "clipped_cells"),
)


@dataclass(frozen=True, eq=False)
class Measurement:
    """Every region of one frame, or of one average of frames, which `frame` and `time_s` name by its last."""

    frame: int
    time_s: float | None
    averaged_frames: int
    regions: Mapping[str, RegionStatistics]


def calibrating(choice: Choice) -> Callable[[Item], Item]:
    """A `correct` for `measure_frames`, which warns once of a stored calibration that does not fit."""
    said: set[str] = set()

    def correct(item: Item) -> Item:
        if not isinstance(item, RawFrame):
            if isinstance(choice, Path):
                raise InputError("A calibration corrects raw frames, and these are whole images. Leave it out.")
            return item
        found = look_up(item, choice)
        if found.refused and found.message not in said:
            said.add(found.message)
            _log.warning("%s", found.message)
        return item if found.calibration is None else found.calibration.apply(item)

    return correct


def calibration_of(item: Item) -> str:
    """The name of the calibration behind an item's numbers, also one applied before an export; empty for none."""
    origin = item if isinstance(item, RawFrame) else item.frame or item.frame_metadata
    return (origin.calibration if origin else None) or ""


def is_denoised(item: Item) -> bool:
    """Whether measuring it would read denoised pixels. An image that still has its mosaic is measured on that."""
    return not isinstance(item, RawFrame) and item.frame is None and item.denoised


def measure_frames(
    frames: Iterable[tuple[int, Item]],
    shapes: Mapping[str, Shape],
    *,
    average: int = 1,
    correct: Callable[[Item], Item] = lambda item: item,
) -> Iterator[tuple[Measurement, Item]]:
    """Yield each measurement with what it was made on, after `correct`, such as a calibration, has been applied."""
    has_warned = False
    for index, count, mean in _averages(frames, average):
        if is_denoised(mean) and not has_warned:
            has_warned = True
            _log.warning(DENOISED_CAUTION)
        if count < average:
            _log.warning("Only %d of %d frames were averaged up to frame %d.", count, average, index)
        item = correct(mean)
        regions = {name: measure_region(item, shape) for name, shape in shapes.items()}
        yield Measurement(index, item.time_s if isinstance(item, RawFrame) else None, count, regions), item


def _averages(frames: Iterable[tuple[int, Item]], size: int) -> Iterator[tuple[int, int, Item]]:
    """Groups share no frame, so that readings are independent. A change of settings ends a group early."""
    averager, last = FrameAverager(size, sliding=False), 0
    for index, item in frames:
        if size == 1:
            yield index, 1, item
            continue
        if not isinstance(item, RawFrame):
            raise InputError("Only raw frames can be averaged, and these are whole images. Leave averaging out.")
        if averager.count and not averager.continues_with(item):
            yield last, averager.count, averager.mean()
        averager.push(item)
        last = index
        if averager.count == size:
            yield index, size, averager.mean()
            averager.reset()
    if averager.count:
        yield last, averager.count, averager.mean()


def statistics_as_json(statistics: RegionStatistics) -> dict[str, object]:
    """Lists with one value a colour. What is not known, such as a missing angle, is null."""
    numbers = {name: _finite(getattr(statistics, name).tolist()) for name in _JSON_FIELDS}
    return {"colours": list(statistics.colour_names), **numbers}


def _finite(value: Any) -> object:
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return value if math.isfinite(value) else None


def statistics_in_words(statistics: RegionStatistics) -> Iterator[str]:
    """One line a colour, with standard uncertainties."""
    for i, colour in enumerate(statistics.colour_names):
        counts = f"{statistics.cells[i]} cells, {statistics.clipped_cells[i]} clipped"
        if not statistics.cells[i]:
            yield f"{colour:4}  nothing to measure ({counts})"
            continue
        angle = "no angle"
        if statistics.has_angle[i]:
            angle = f"AoP {round(statistics.aop[i], 3) % 180:.3f}° ± {_spread(statistics.aop_uncertainty[i], '°')}"
        yield (
            f"{colour:4}  S0 {statistics.s0[i]:z.6g} ± {_spread(statistics.s0_uncertainty[i])}  "
            f"DoLP {statistics.dolp[i]:.5f} ± {_spread(statistics.dolp_uncertainty[i])}  {angle}  ({counts})"
        )


def _spread(uncertainty: float, unit: str = "") -> str:
    return f"{uncertainty:.2g}{unit}" if math.isfinite(uncertainty) else "unknown"
