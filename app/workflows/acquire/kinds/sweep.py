"""What full Stokes and Mueller captures share: wave plates stop at each position, and the first is taken again last."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from polarlab.app.workflows.acquire.averaging import Average
from polarlab.app.workflows.acquire.brackets import bracket_time_s, merged, take_bracket
from polarlab.app.workflows.acquire.engine import Engine, Shot, Step
from polarlab.app.workflows.acquire.kind import ASSUMED_EXPOSURE_S, CaptureKind, Report, Take, raw_plane, refusal
from polarlab.app.workflows.acquire.rig import WHEEL
from polarlab.app.workflows.acquire.route import quickest_order
from polarlab.app.workflows.devices.metering import UNCLIPPED
from polarlab.drivers.motors import turn_time_s, wheel_time_s
from polarlab.processing.checks import Finding, Verdict
from polarlab.processing.checks.sweep import SweptFrame, check_sweep, peak_level
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.conventions import ANGLES_DEG, COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.reader import StoredScene, without_dark
from polarlab.processing.files.dataset.scene import CapturedPlane
from polarlab.processing.files.plan import Filter, Plan

Axes = tuple[float, ...]
"""Each plate's fast axis in degrees, in the order that the light meets them."""
Calibration = TypeVar("Calibration")

_METER = replace(UNCLIPPED, target=0.5, accepted=(0.42, 0.56))
"""A plate that turns linear light circular halves the brightest channel, so a later position may be twice as bright."""
_MAX_PEAK, _MIN_PEAK = 0.95, 0.2


@dataclass(frozen=True, eq=False)
class FilterSweep(Generic[Calibration]):
    """The frames of one filter, or of a camera that has none, in the order in which they were taken."""

    axes_deg: list[Axes]
    frames: list[SweptFrame]
    calibration: Calibration | None

    @property
    def raw(self) -> list[RawFrame]:
        return [each.frame for each in self.frames]


@dataclass(frozen=True, eq=False)
class ReducedSweep:
    planes: Floats
    findings: list[Finding] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)
    """Fields of the `Take`."""


class BehindPolarizer(CaptureKind):
    """Comes first among the bases of a sweep that a mono camera takes, through a fixed polarizer and filters."""

    camera = "a plain mono camera"
    wrong_camera = '{} is not a plain mono camera. Choose one, or leave out camera = "mono".'
    has_polarization_camera = False
    wheels = (WHEEL,)


class SweepCapture(CaptureKind, Generic[Calibration]):
    camera = "a polarization camera"
    wrong_camera = '{} is not a polarization camera. Choose one, or put a polarizer before it and set camera = "mono".'
    has_polarization_camera = True
    keeps_reference_exposure: ClassVar[bool] = False
    """Whether a scene begins at the reference's exposure, as a sample in the same light can."""

    def __init__(self, plan: Plan, engine: Engine, report: Report, cover_lens: Callable[[], None]) -> None:
        super().__init__(plan, engine, report, cover_lens)
        self._filters: Sequence[Filter | None] = plan.filters if plan.has_filters else (None,)
        self._positions = self.route_of(plan)
        self._stated_s = [plan.exposure_of(item) if item else plan.exposure_s for item in self._filters]
        self._brackets_s = [plan.bracket_s or (stated_s or engine.exposure_s,) for stated_s in self._stated_s]
        """By filter, from the shortest. Without HDR each has one exposure."""
        self._reference_s: list[tuple[float, ...]] = []
        self._calibrations: list[Calibration | None] = [None] * len(self._filters)
        self._bracket_darks: dict[float, Average] = {}
        self._unmerged: InputError | None = None

    @classmethod
    @abstractmethod
    def positions_of(cls, plan: Plan) -> Sequence[Axes]: ...

    @abstractmethod
    def _calibration(self, frames: Iterable[RawFrame], axes_deg: Sequence[Axes]) -> Calibration:
        """From one filter's sweep of the reference. It raises `InputError` if that shows something else."""

    @abstractmethod
    def _reduce(self, sweeps: Sequence[FilterSweep[Calibration]]) -> ReducedSweep: ...

    @classmethod
    def route_of(cls, plan: Plan) -> list[Axes]:
        """It begins nearest to 0°, where the reference is brightest. Every scene takes the same one."""
        positions = sorted(cls.positions_of(plan), key=lambda axes: sum(abs((each + 45) % 90 - 45) for each in axes))
        return [positions[index] for index in quickest_order(positions)]

    @classmethod
    def scene_time_s(cls, plan: Plan) -> float:
        route, filters = cls.route_of(plan), plan.filters if plan.has_filters else plan.filters[:1]
        steps = pairwise([*route, route[0]])
        turns_s = sum(max(turn_time_s(to - start) for start, to in zip(*step, strict=True)) for step in steps)
        each_s = [
            bracket_time_s(plan) if plan.hdr else plan.frames * (plan.exposure_of(item) or ASSUMED_EXPOSURE_S)
            for item in filters
        ]
        wheel_s = partial(wheel_time_s, slot_count=12 if max(cls.slots(plan), default=1) > 6 else 6, fast=True)
        stop_s = sum(wheel_s(*step) for step in pairwise(item.slot for item in filters)) + len(filters) * plan.settle_s
        return turns_s + len(route) * (stop_s + sum(each_s)) + plan.darks * sum(each_s) + each_s[0] + plan.settle_s

    def calibrate(self, reference: StoredScene) -> None:
        sweeps = (reference.sweep(item.name if item else None) for item in self._filters)
        self._calibrations = [self._calibration(frames, axes_deg) for axes_deg, frames in sweeps]
        if self.keeps_reference_exposure and not self._plan.hdr:
            self._reference_s = [(exposure_s,) for exposure_s in reference.record.details.exposures_s]

    def take_reference(self) -> Take:
        return self._take(is_reference=True)

    def take(self) -> Take:
        return self._take(is_reference=False)

    def _take(self, *, is_reference: bool) -> Take:
        plan, self._bracket_darks, self._unmerged = self._plan, {}, None
        self._engine.read_positions()
        shots = self._metered_sweep([] if is_reference else self._reference_s)
        first = next(iter(shots))
        self._report("Repeating the first position", 0.85)
        repeat = self._shoot(*first)
        exposures_s = [bracket_s[0] for bracket_s in self._brackets_s]
        darks: Sequence[Average | None] = [None] * len(exposures_s)
        if plan.darks and not plan.hdr:
            darks = self._darks(exposures_s)

        self._report("Checking the scene", 0.95)
        planes = [self._plane("plane", *key, shot) for key, shot in shots.items()]
        planes.append(self._plane("repeat", *first, repeat))
        sweeps: list[FilterSweep[Calibration]] = []
        swept: dict[tuple[int, int], SweptFrame] = {}
        for colour, (item, dark) in enumerate(zip(self._filters, darks, strict=True)):
            own = {key: shot for key, shot in shots.items() if key[1] == colour}
            if dark:
                self._require_dark(dark, max((shot.average for shot in own.values()), key=_level))
                planes.append(raw_plane(dark, role="dark", colour=item and item.name, read_slot=self.dark_slot(plan)))
            swept |= {key: self._swept(*key, shot, dark) for key, shot in own.items()}
            axes_deg = [self._read_axes(shot) for shot in own.values()]
            sweeps.append(FilterSweep(axes_deg, [swept[key] for key in own], self._calibrations[colour]))
        names = [item.name if item else "The scene" for item in self._filters]
        named = {name: sweep.frames for name, sweep in zip(names, sweeps, strict=True)}
        findings = check_sweep(named, swept[first], self._swept(*first, repeat, darks[first[1]]).frame)

        try:
            if self._unmerged:
                raise self._unmerged
            if is_reference:
                sweeps = [replace(each, calibration=self._calibration(each.raw, each.axes_deg)) for each in sweeps]
            reduction = self._reduce(sweeps)
        except InputError as error:
            shown = np.repeat(swept[first].frame.normalized()[:, :, None, None], len(ANGLES_DEG), 2)
            reduction = ReducedSweep(shown, [refusal(error)], {"refused": True})
        told = {(each.kind, each.severity) for each in reduction.findings}
        findings = [each for each in findings if (each.kind, each.severity) not in told]
        findings = sorted(findings + reduction.findings, key=lambda each: each.severity != "fault")
        colours = tuple(names) if plan.has_filters else COLOUR_NAMES[reduction.planes.shape[3]]
        return Take(
            Verdict(findings=tuple(findings)),
            tuple(planes),
            reduction.planes,
            tuple(map(float, ANGLES_DEG)),
            colours[: reduction.planes.shape[3]],
            tuple(exposures_s) * (1 if plan.has_filters else len(colours)),
            None,
            **reduction.results,
        )

    def _metered_sweep(self, start_s: list[tuple[float, ...]]) -> dict[tuple[int, int], Shot]:
        """By position and filter. If the exposures of `start_s` prove too short, it sweeps again."""
        if not start_s:
            return self._sweep(0, meters_first=True)
        self._brackets_s = list(start_s)
        shots = self._sweep(0, meters_first=False)
        peaks = {key: peak_level(shot.average.frame) for key, shot in shots.items()}
        for colour, stated_s in enumerate(self._stated_s):
            brightest = max((key for key in peaks if key[1] == colour), key=lambda key: peaks[key])
            if stated_s is None and peaks[brightest] < _MIN_PEAK:
                shots.clear()
                return self._sweep(brightest[0], meters_first=True)
        return shots

    def _sweep(self, first: int, *, meters_first: bool) -> dict[tuple[int, int], Shot]:
        """A position that is too bright is metered, and those before it are taken again at the end.

        So all frames of a filter share one exposure, and no position is visited more than twice.
        """
        count, order = len(self._positions), list(range(len(self._filters)))
        queue, seen = deque((first + step) % count for step in range(count)), set[int]()
        shots: dict[tuple[int, int], Shot] = {}
        while queue:
            index, before_s = queue.popleft(), list(self._brackets_s)
            for colour in order:
                self._report(f"Taking {self._name(index, colour)}", 0.85 * (1 - (len(queue) + 1) / count))
                meters = index not in seen and not (self._stated_s[colour] or self._plan.bracket_s)
                above = None if meters_first and not seen else _MAX_PEAK
                shots[index, colour] = self._shoot(index, colour, meters=meters, above=above)
            if self._brackets_s != before_s:
                queue.extend(dict.fromkeys(key[0] for key in shots if key[0] != index))
                shots = {key: shot for key, shot in shots.items() if key[0] == index}
            seen.add(index)
            order.reverse()
        return shots

    def _shoot(self, index: int, colour: int, *, meters: bool = False, above: float | None = None) -> Shot:
        plan, engine, item, bracket_s = self._plan, self._engine, self._filters[colour], self._brackets_s[colour]
        positions: dict[str, float] = dict(zip(self.rotators, self._positions[index], strict=True))
        positions |= dict.fromkeys(engine.rig.wheels, item.slot) if item else {}
        step = Step(positions, bracket_s[0], plan.frames, _METER if meters else None, above)
        if not plan.hdr:
            shot = engine.take(step)
            self._brackets_s[colour] = (engine.exposure_s,)
            return shot
        bracket = take_bracket(engine, step, bracket_s if above or not meters else None)
        bracket_s = self._brackets_s[colour] = tuple(bracket)
        if plan.darks and (new_s := [each_s for each_s in bracket_s if each_s not in self._bracket_darks]):
            self._bracket_darks |= zip(new_s, self._darks(new_s), strict=True)
        darks = [self._bracket_darks[each_s] for each_s in bracket_s] if plan.darks else None
        try:
            return replace(bracket[bracket_s[0]], average=merged([shot.average for shot in bracket.values()], darks))
        except InputError as error:
            self._unmerged = error
            return bracket[bracket_s[0]]

    def _name(self, index: int, colour: int) -> str:
        item, axes = self._filters[colour], " and ".join(f"{each:g}°" for each in self._positions[index])
        return f"{item.name if item else 'the frame'} at {axes}"

    def _swept(self, index: int, colour: int, shot: Shot, dark: Average | None) -> SweptFrame:
        frame = without_dark(shot.average.frame, dark.frame) if dark else shot.average.frame
        return SweptFrame(self._name(index, colour), frame, shot.average.readings)

    def _read_axes(self, shot: Shot) -> Axes:
        return tuple(shot.rotators[role].angle_deg for role in self.rotators)

    def _plane(self, role: str, index: int, colour: int, shot: Shot) -> CapturedPlane:
        item = self._filters[colour]
        return raw_plane(
            shot.average,
            role=role,
            colour=item and item.name,
            axes_deg=self._positions[index],
            read_axes_deg=self._read_axes(shot),
            read_slot=shot.slots.get(WHEEL),
            settled_s=shot.settled_s,
            merged_s=self._brackets_s[colour] if self._plan.hdr else None,
        )


def _level(average: Average) -> float:
    return average.readings[0].level
