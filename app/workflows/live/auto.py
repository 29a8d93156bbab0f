"""Auto on a stream: the first method of the ladder that keeps up, and whose detail the zoom can show.

It goes by measured times alone. A method is tried out of sight before it is first shown, so the picture waits for no
compile. The one in use is judged by the median of its recent frames, so a slow frame changes nothing. One that fell
behind is tried again ever more rarely, and returns only with time to spare. But if it had lately kept up with ease, the
cause is other work on the computer, which may end at any time, so it is tried often.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from time import perf_counter

from polarlab.app.workflows.live.view import QUICK
from polarlab.processing.demosaic import METHODS
from polarlab.processing.demosaic.model import Model

MIN_RATE_HZ = 20.0
# However slow the camera, a picture that comes later than this is no longer live.
_MAX_BUDGET_S = 1.0
_MIN_PATIENCE_S = 0.5

_JUDGED_FRAMES = 31
# This many frames in a row, each this far over the budget, are not worth waiting for the median.
_FAR_BEHIND_FRAMES, _FAR_BEHIND = 5, 2.5
_SHARE_TO_RETURN = 0.9
# A method that seems slower than this many budgets is tried on a small part only.
_WORTH_A_FULL_TRIAL = 2.5
_SAME_WORK_RATIO = 1.25
# Between two trials of a method. One that falls behind again soon after its return waits far longer.
_MIN_WAIT_S, _MAX_WAIT_S = 0.5, 30.0
_WAIT_AFTER_FALL_S, _MAX_WAIT_AFTER_FALLS_S = 4.0, 600.0
_WAIT_UNDER_LOAD_S, _MAX_LOAD_S = 1.5, 120.0


def ladder(model: Model | None = None) -> list[str]:
    """The methods that Auto may take, in the order that it prefers them."""
    ranked = sorted((each.auto.rank, name) for name, each in METHODS.items() if each.auto)
    return [name for _, name in ranked if model is None or not METHODS[name].lacking(model)]


@dataclass(frozen=True)
class Demand:
    """What a view asks of a method."""

    methods: Sequence[str]
    """The ladder."""
    conditions: Hashable
    """What else a method's speed depends on. Times taken under other conditions do not count."""
    work: int
    step_px: float
    """Pixels of the frame to one of the screen."""
    rate_hz: float
    """Of the stream, or 0 if unknown."""
    halved: Collection[str] = ()
    """The methods that a GPU would reduce to half size, which is still finer than Quick."""

    @property
    def budget_s(self) -> float:
        return min(1 / min(self.rate_hz or MIN_RATE_HZ, MIN_RATE_HZ), _MAX_BUDGET_S)

    def shows(self, method: str) -> bool:
        auto = METHODS[method].auto
        return auto is not None and (self.step_px < auto.max_step_px or method in self.halved)


@dataclass(frozen=True, eq=False)
class SpeedTrial:
    method: str
    demand: Demand
    is_full: bool
    """It runs on all that is visible, and not on a small part."""


@dataclass
class _Speed:
    """The record of one method. Costs are seconds for a unit of work."""

    costs: deque[float] = field(default_factory=lambda: deque(maxlen=_JUDGED_FRAMES))
    work: int = 0
    """Of the latest measurement."""
    measured_s: float = 0.0
    wait_s: float = _MIN_WAIT_S
    has_fallen: bool = False
    eased_s: float = -math.inf
    """When it last had time to spare over all its judged frames, since it was last chosen."""
    eased_work: int = 0

    def seconds_for(self, work: int) -> float:
        latest = list(self.costs)[-_FAR_BEHIND_FRAMES:]
        return work * max(median_low(self.costs), min(latest) / _FAR_BEHIND)

    def was_measured_on(self, work: int) -> bool:
        return max(work, self.work) <= _SAME_WORK_RATIO * min(work, self.work)


class AutoMethod:
    """The store's lock guards it."""

    def __init__(self, clock: Callable[[], float] = perf_counter) -> None:
        self.method = QUICK
        self.demand: Demand | None = None
        """None while Auto is not at work on a stream."""
        self._clock, self._speeds = clock, dict[tuple[str, Hashable], _Speed]()
        self._chosen_s = 0.0

    def choose(self, demand: Demand | None) -> str:
        self.demand, before = demand, self.method
        if demand is None:
            return QUICK
        self.method = next((name for name in demand.methods if self._serves(name, demand)), QUICK)
        if self.method != before:
            speed, now_s = self._speeds.get((before, demand.conditions)), self._clock()
            # Leaving a method for a larger view, or for a better method, is not its failure.
            if speed and speed.was_measured_on(demand.work) and speed.seconds_for(demand.work) > demand.budget_s:
                falls_again = (
                    speed.has_fallen and now_s - self._chosen_s < _MAX_WAIT_S and speed.eased_s < self._chosen_s
                )
                speed.wait_s = min(4 * speed.wait_s, _MAX_WAIT_AFTER_FALLS_S) if falls_again else _WAIT_AFTER_FALL_S
                speed.has_fallen = True
            if chosen := self._speeds.get((self.method, demand.conditions)):
                chosen.eased_s = -math.inf
            self._chosen_s = now_s
        return self.method

    @property
    def patience_s(self) -> float:
        """How long the picture may wait for a method, before Quick stands in."""
        return math.inf if self.demand is None else max(_MIN_PATIENCE_S, 2 * self.demand.budget_s)

    def note_frame(self, method: str, demand: Demand, seconds: float) -> None:
        if speed := self._speeds.get((method, demand.conditions)):
            speed.costs.append(seconds / demand.work)
            speed.work, speed.measured_s = demand.work, self._clock()
            if (
                len(speed.costs) == _JUDGED_FRAMES
                and speed.seconds_for(demand.work) <= _SHARE_TO_RETURN * demand.budget_s
            ):
                speed.eased_s, speed.eased_work = speed.measured_s, demand.work

    def note_trial(self, trial: SpeedTrial, work: int, seconds: float) -> None:
        """A method that failed took infinitely long, and is not tried again."""
        speed = self._speeds.setdefault((trial.method, trial.demand.conditions), _Speed())
        if speed.was_measured_on(work):
            speed.wait_s = max(min(2 * speed.wait_s, _MAX_WAIT_S), speed.wait_s)
        speed.costs.clear()
        speed.costs.extend([seconds / work] * _FAR_BEHIND_FRAMES)
        speed.work, speed.measured_s = work, self._clock()

    def next_trial(self) -> SpeedTrial | None:
        """Every method is tried once at any zoom, so that it is ready when the view is zoomed in or paused."""
        if (demand := self.demand) is None:
            return None
        for name in sorted(demand.methods, key=lambda name: METHODS[name].rank):
            if (name, demand.conditions) not in self._speeds:
                # A GPU's time for a small part is nearly all overhead, and says little about the whole.
                return SpeedTrial(name, demand, is_full=name in demand.halved)
        for name in demand.methods:
            if name == self.method:
                break
            speed = self._speeds[name, demand.conditions]
            seconds = speed.seconds_for(demand.work)
            is_full = seconds <= _WORTH_A_FULL_TRIAL * demand.budget_s
            wait_s = _MIN_WAIT_S if is_full and not speed.was_measured_on(demand.work) else speed.wait_s
            if self._clock() - speed.eased_s < _MAX_LOAD_S and demand.work <= _SAME_WORK_RATIO * speed.eased_work:
                wait_s = min(wait_s, _WAIT_UNDER_LOAD_S)
            if demand.shows(name) and math.isfinite(seconds) and self._clock() - speed.measured_s >= wait_s:
                return SpeedTrial(name, demand, is_full)
        return None

    @property
    def is_decided(self) -> bool:
        """Whether every method that the zoom can show has been tried."""
        demand = self.demand
        return not demand or all((n, demand.conditions) in self._speeds for n in demand.methods if demand.shows(n))

    def _serves(self, name: str, demand: Demand) -> bool:
        if (speed := self._speeds.get((name, demand.conditions))) is None or not demand.shows(name):
            return False
        share = _SHARE_TO_RETURN if speed.has_fallen and name != self.method else 1.0
        return speed.seconds_for(demand.work) <= share * demand.budget_s
