"""A mono camera behind a turning polarizer and filters: every plane, its darks, and a repeat of the first."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import MappingProxyType

import numpy as np

from polarlab.app.workflows.acquire.averaging import Average
from polarlab.app.workflows.acquire.engine import Engine, Shot, Step
from polarlab.app.workflows.acquire.kind import ASSUMED_EXPOSURE_S, CaptureKind, Report, Take, raw_plane
from polarlab.app.workflows.acquire.rig import ROTATOR, WHEEL
from polarlab.app.workflows.acquire.route import Route, colour_order, path_time_s, quickest_route
from polarlab.app.workflows.devices.metering import UNCLIPPED
from polarlab.drivers.motors import turn_time_s, wheel_time_s
from polarlab.processing.checks import Verdict, judge_motors, judge_scene
from polarlab.processing.files.dataset.scene import CapturedPlane
from polarlab.processing.files.plan import Plan

_MAX_PEAK = 0.95


class RigCapture(CaptureKind):
    name = "rig"
    plan_values = MappingProxyType({"kind": name})
    forms = (("Rig, R G B", 3), ("Rig, one filter", 1))
    camera = "a plain mono camera"
    wrong_camera = 'The rig needs a plain mono camera, which {} is not. Choose one, or a plan of kind "mosaic".'
    has_polarization_camera = False
    rotators = (ROTATOR,)
    wheels = (WHEEL,)

    def __init__(self, plan: Plan, engine: Engine, report: Report, cover_lens: Callable[[], None]) -> None:
        super().__init__(plan, engine, report, cover_lens)
        self._exposures_s = [plan.exposure_of(item) or engine.exposure_s for item in plan.filters]
        self._has_wedge = False

    @classmethod
    def scene_time_s(cls, plan: Plan) -> float:
        slots = [item.slot for item in plan.filters]
        wheel_s = partial(wheel_time_s, slot_count=6 if max(*slots, plan.dark_slot or 1) <= 6 else 12, fast=True)
        order = colour_order(slots, slots[0], wheel_s)
        visited = [slots[index] for index in order]
        planes_s = [plan.frames * (plan.exposure_of(item) or ASSUMED_EXPOSURE_S) for item in plan.filters]
        stop_s = sum(wheel_s(*step) for step in pairwise(visited)) + sum(planes_s) + len(slots) * plan.settle_s
        path_deg = quickest_route(plan.angles_deg, min(plan.angles_deg)).path_deg

        # The wheel takes its darks, and returns, while the polarizer makes its last move.
        last_slot, via = visited[-(len(plan.angles_deg) % 2)], cls.slots(plan)[len(slots) :]
        return_s = sum(wheel_s(*step) for step in pairwise([last_slot, *via, visited[0]]))
        return_s += len(via) * plan.settle_s + plan.darks * sum(planes_s)
        closing_s = max(turn_time_s(path_deg[-1] - path_deg[-2]), return_s) + plan.settle_s + planes_s[order[0]]
        return path_time_s(path_deg[:-1]) + len(plan.angles_deg) * stop_s + closing_s

    def take(self) -> Take:
        plan, engine, dark_slot = self._plan, self._engine, self.dark_slot(self._plan)
        route, shots = self._sweep()
        first, colours = next(iter(shots)), tuple(item.name for item in plan.filters)
        darks: list[Average | None] = [None] * len(colours)

        self._report("Taking darks" if dark_slot else "Repeating the first plane", 0.85)
        engine.start_moves({ROTATOR: route.repeat_deg})
        if dark_slot:
            darks = list(self._darks(self._exposures_s))
        repeat = engine.take(self._step(route.repeat_deg, first[1]))
        if plan.darks and not dark_slot:
            # Once the lens is covered there is no second try at the repeat, so `_sweep` has chosen a sure one.
            darks = list(self._darks(self._exposures_s))

        self._report("Checking the scene", 0.95)
        images = np.empty((*repeat.average.frame.pixels.shape, len(plan.angles_deg), len(colours)), np.float32)
        for (angle, colour), shot in shots.items():
            images[:, :, angle, colour] = shot.average.above(darks[colour])
        for colour, dark in enumerate(darks):
            if dark is not None:
                lit = (shot.average for key, shot in shots.items() if key[1] == colour)
                self._require_dark(dark, max(lit, key=lambda average: average.readings[0].level))

        def judged() -> Verdict:
            readings = {key: shot.average.readings for key, shot in shots.items()}
            repeated = repeat.average.above(darks[first[1]])
            return judge_scene(images, plan.angles_deg, colours, readings=readings, repeat=repeated, repeat_of=first)

        verdict = judged()
        if route.repeats_reversed and {"drift", "shift", "inconsistent"} & set(verdict.kinds):
            # The polarizer's other half may be to blame. Only the very same position settles it.
            self._report("Repeating the first plane", 0.95)
            repeat, kinds = engine.take(self._step(route.stops[0][1], first[1])), verdict.kinds
            verdict = judged()
            self._has_wedge = "shift" in kinds or verdict.kinds != kinds

        # The shortest exposure sets the scale, so that no colour is pushed past white.
        images *= np.array([min(self._exposures_s) / exposure_s for exposure_s in self._exposures_s], np.float32)
        # A simulated scene may well be wholly grey or unpolarized.
        if not repeat.average.frame.simulated:
            verdict = verdict.with_faults(judge_motors(images, plan.angles_deg))
        planes = [self._plane("plane", key, shot) for key, shot in shots.items()]
        planes.append(self._plane("repeat", first, repeat))
        planes += [
            raw_plane(dark, role="dark", colour=name, read_slot=dark_slot)
            for name, dark in zip(colours, darks, strict=True)
            if dark is not None
        ]
        return Take(verdict, tuple(planes), images, plan.angles_deg, colours, tuple(self._exposures_s), None)

    def _sweep(self) -> tuple[Route, dict[tuple[int, int], Shot]]:
        """Meter at the first angle. If a later one is too bright, meter there, and let it be the first instead.

        So the brightest angle has the last word on each exposure, at no cost unless it is much brighter.
        """
        plan, engine, wheel = self._plan, self._engine, self._engine.rig.wheels.get(WHEEL)
        now, slots = engine.read_positions(), [item.slot for item in plan.filters]
        order = colour_order(slots, round(now[WHEEL]), wheel.move_time_s) if wheel else (0,)
        exact = self._has_wedge or (plan.darks and not plan.dark_slot)
        route = quickest_route(plan.angles_deg, now[ROTATOR], wedge=exact)
        shots: dict[tuple[int, int], Shot] = {}
        seen: set[int] = set()
        while len(shots) < len(plan.angles_deg) * len(order):
            angle, angle_deg = route.stops[len(shots) // len(order)]
            before_s = list(self._exposures_s)
            for colour in order:
                item, step = plan.filters[colour], self._step(angle_deg, colour)
                fraction = 0.85 * len(shots) / (len(plan.angles_deg) * len(order))
                self._report(f"Taking {item.name} at {plan.angles_deg[angle]:g}°", fraction)
                if plan.exposure_of(item) is None and angle not in seen:
                    step = replace(step, meter=UNCLIPPED, meter_above=_MAX_PEAK if seen else None)
                shots[angle, colour] = engine.take(step)
                self._exposures_s[colour] = engine.exposure_s
            if seen and self._exposures_s != before_s:
                shots = {key: shot for key, shot in shots.items() if key[0] == angle}
                route = quickest_route(plan.angles_deg, angle_deg, wedge=exact, first=angle, direction=route.direction)
            seen.add(angle)
            order = order[::-1]
        return route, shots

    def _step(self, angle_deg: float, colour: int) -> Step:
        slots = dict.fromkeys(self._engine.rig.wheels, self._plan.filters[colour].slot)
        return Step({ROTATOR: angle_deg, **slots}, self._exposures_s[colour], self._plan.frames)

    def _plane(self, role: str, key: tuple[int, int], shot: Shot) -> CapturedPlane:
        return raw_plane(
            shot.average,
            role=role,
            colour=self._plan.filters[key[1]].name,
            angle_deg=self._plan.angles_deg[key[0]],
            read_angle_deg=shot.rotators[ROTATOR].angle_deg,
            read_stage_deg=shot.rotators[ROTATOR].stage_deg,
            read_slot=shot.slots.get(WHEEL),
            settled_s=shot.settled_s,
        )
