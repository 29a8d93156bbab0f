"""The course of the regions' numbers over time: of a camera as it runs, and of every frame of a recording."""

import json
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from polarlab.app.workflows.calibration.store import Choice
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.live.saving.tables import NumberTable
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureAnswer, MeasureRequest
from polarlab.app.workflows.measuring.series import Sourced, means_of
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.core.words import counted
from polarlab.processing.experiments import Experiment, Origin, RegionResult, columns_of
from polarlab.processing.experiments.experiment import CIRCULAR
from polarlab.processing.experiments.table import calibration_of, cells_of, rows_of
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.measuring import Shape

MAX_RECENT_READINGS = 2000


class Point(NamedTuple):
    """One region at one time. It keeps no frame."""

    position: int
    """Of its last frame, in all that is played."""
    time_s: float | None
    values: dict[str, Array]
    """(C,) arrays by the keys of the columns that can be plotted, and of their uncertainties."""
    marks: tuple[str, ...]

    @staticmethod
    def of(reading: RegionResult, experiment: Experiment, position: int, time_s: float | None) -> "Point":
        values = {key: reading.values[key] for key in _plotted_keys(experiment) if key in reading.values}
        return Point(position, time_s, values, reading.marks)


def _plotted_keys(experiment: Experiment) -> list[str]:
    return [
        key for each in (*experiment.columns, *CIRCULAR) if each.heading for key in (each.key, each.uncertainty_key)
    ]


class RecentReadings:
    """A region's readings end when it is moved, and where they stop being comparable."""

    def __init__(self) -> None:
        self.points: dict[Shape, deque[Point]] = {}
        self._last: MeasureAnswer | None = None

    def add(self, answer: MeasureAnswer | None) -> None:
        last, self._last = self._last, answer
        if answer is None or last is None or (answer.run, answer.calibration) != (last.run, last.calibration):
            self.points = {}
        elif answer.request.experiment.inputs() != last.request.experiment.inputs():
            # A concentration from another path, say, does not continue the curve.
            plain = set(_plotted_keys(Experiment()))
            for point in chain.from_iterable(self.points.values()):
                for key in point.values.keys() - plain:
                    del point.values[key]
        kept = {}
        for reading in answer.readings if answer else ():
            if answer and reading.statistics:
                past = kept[reading.shape] = self.points.get(reading.shape) or deque(maxlen=MAX_RECENT_READINGS)
                if past and ((past[-1].time_s or 0) > answer.time_s or len(past[-1].marks) != len(reading.marks)):
                    past.clear()
                if past and past[-1].time_s == answer.time_s:
                    past.pop()
                past.append(Point.of(reading, answer.request.experiment, answer.origin.frame, answer.time_s))
        self.points = kept


@dataclass(frozen=True)
class CoursePlan:
    """Everything that decides a course's numbers. Plans that are equal give the same."""

    paths: tuple[Path, ...]
    counts: tuple[int, ...]
    preset: ImportPreset | None
    drawn_on: FieldOfView | None
    shapes: Mapping[str, Shape]
    averaged_frames: int
    calibration: Choice
    inputs: tuple[object, ...]
    request: MeasureRequest = field(compare=False)

    @staticmethod
    def of(state: LiveState, request: MeasureRequest, calibration: Choice) -> "CoursePlan | None":
        """None unless several frames are open."""
        if state.playback is None or state.shown is None or state.playback.count < 2:
            return None
        files = state.playback.paths, state.playback.counts, state.shown.preset, request.drawn_on
        inputs = request.experiment.name, request.experiment.inputs(), request.pixel_size_um
        return CoursePlan(*files, request.shapes, request.averaged_frames, calibration, inputs, request)

    @property
    def count(self) -> int:
        return sum(self.counts)


class TimeCourse:
    """Every frame once and in order, as `polarlab measure` takes them. Other threads may look while `run` adds."""

    def __init__(self, plan: CoursePlan) -> None:
        self.plan = plan
        self.points: dict[str, list[Point]] = {name: [] for name in plan.shapes}
        self.measured_frames = self.foreign_frames = 0
        self.calibrations: frozenset[str] = frozenset()
        """The names of those that were applied, with an empty one if any frame had none."""
        # Rows repeat their inputs, so packed they take a small part of their size.
        self._packed_rows: list[tuple[int, bytes]] = []

    @property
    def extent_in_words(self) -> str:
        count, size = self.plan.count, self.plan.averaged_frames
        words = f"All {count} frames" if self.measured_frames == count else f"{self.measured_frames} of {count} frames"
        left_out = f". {counted(self.foreign_frames, 'frame')} of another camera, size or crop left out"
        return words + f", in means of {size}" * (size > 1) + left_out * bool(self.foreign_frames)

    def run(self, progress: Progress = lambda _: None, cancel: Event | None = None) -> None:
        """A frame that cannot be read ends it, since the course would otherwise have a gap."""
        plan, request, positions = self.plan, self.plan.request, deque[int]()
        # An experiment may look at all of the frame.
        within = list(plan.shapes.values()) if type(request.experiment) is Experiment else []

        def frames(playlist: Playlist) -> Iterator[Sourced]:
            for position in range(len(playlist)):
                raise_if_cancelled(cancel)
                shown = playlist.read(position)
                if plan.drawn_on is None or plan.drawn_on.is_that_of(shown.item):
                    positions.append(position)
                    yield Origin.of_file(shown.path, [shown.index]), shown.item
                else:
                    self.foreign_frames += 1
                progress((position + 1) / len(playlist))

        with closing(Playlist(plan.paths, plan.counts, plan.preset)) as playlist:
            for origin, item in means_of(frames(playlist), plan.averaged_frames, plan.calibration, within):
                result, position = request.measure(origin, item), [positions.popleft() for _ in origin.frames][-1]
                rows = list(map(cells_of, rows_of(result, origin)))
                self._packed_rows.append((len(rows), zlib.compress(json.dumps(rows).encode(), 1)))
                for name, reading in result.regions.items():
                    self.points[name].append(Point.of(reading, request.experiment, position, result.time_s))
                self.calibrations |= {calibration_of(item)}
                self.measured_frames += len(origin.frames)

    def table(self) -> NumberTable:
        """The log of what has been measured so far."""
        return NumberTable(columns_of(self.plan.request.experiment), _Rows(self._packed_rows), is_formatted=True)


class _Rows(Sequence[Sequence[object]]):
    """They are unpacked as they are read."""

    def __init__(self, packed: Sequence[tuple[int, bytes]]) -> None:
        self._packed = tuple(packed)

    def __len__(self) -> int:
        return sum(count for count, _ in self._packed)

    def __iter__(self) -> Iterator[Sequence[object]]:
        return chain.from_iterable(json.loads(zlib.decompress(rows)) for _, rows in self._packed)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]
