"""Taking a step at several exposures, and merging them."""

from collections.abc import Sequence
from dataclasses import replace

from polarlab.app.workflows.acquire.averaging import Average
from polarlab.app.workflows.acquire.engine import Engine, Shot, Step
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.reader import without_dark
from polarlab.processing.files.plan import Plan
from polarlab.processing.hdr import MAX_BRACKET_EXPOSURE_S, bracket_for, merge

_ASSUMED_BRACKET_S = (0.002, 0.008, 0.032, 0.128, 0.512)
_MIN_STEP = 1.5


def take_bracket(engine: Engine, step: Step, bracket_s: Sequence[float] | None) -> dict[float, Shot]:
    """By exposure as it was read back, from the shortest. Without `bracket_s`, the scene decides them.

    The step's meter may put a shorter exposure before the given ones.
    """
    shots: dict[float, Shot] = {}

    def expose(exposure_s: float, *, meters: bool = False) -> RawFrame:
        shot = engine.take(replace(step, exposure_s=exposure_s, meter=step.meter if meters else None))
        shots[engine.exposure_s] = shot
        return shot.average.frame

    if bracket_s is None:
        allowed = engine.rig.camera.limits().exposure_s
        assert allowed is not None
        longest_s = min(allowed.maximum, MAX_BRACKET_EXPOSURE_S)
        kept = bracket_for(expose, step.exposure_s or engine.exposure_s, allowed.minimum, longest_s)
        return {each_s: shots[each_s] for each_s in sorted(shots) if shots[each_s].average.frame in kept}
    expose(bracket_s[0], meters=True)
    is_shortened = bracket_s[0] > _MIN_STEP * engine.exposure_s and step.meter is not None
    for exposure_s in bracket_s[0 if is_shortened else 1 :]:
        expose(exposure_s)
    return dict(sorted(shots.items()))


def merged(bracket: Sequence[Average], darks: Sequence[Average] | None) -> Average:
    """It keeps the readings of the best lit exposure, in which a lamp's flicker shows most surely."""
    frames = [each.frame for each in bracket]
    if darks:
        frames = [without_dark(frame, dark.frame) for frame, dark in zip(frames, darks, strict=True)]
    readings = min((each.readings for each in bracket), key=lambda each: abs(each[0].level - 0.3))
    started_s, finished_s = min(each.started_s for each in bracket), max(each.finished_s for each in bracket)
    return Average(merge(frames), readings, started_s, finished_s)


def bracket_time_s(plan: Plan) -> float:
    return plan.frames * sum(plan.bracket_s or _ASSUMED_BRACKET_S)
