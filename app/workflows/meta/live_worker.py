"""The worker behind the live 4f view. It simulates the newest request on the newest frame."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import Generic, TypeVar

from polarlab.app.workflows.live.rates import RateMeter
from polarlab.app.workflows.meta.live import LiveSimulation, SimulatedExposure, SimulationRequest
from polarlab.app.workflows.meta.live_scenes import SceneKind, StreamFrame
from polarlab.app.workflows.runtime.state_store import StateStore
from polarlab.app.workflows.runtime.worker import Latest, LatestWorker

_MIN_INTERVAL_S = 1 / 30
_Shown = TypeVar("_Shown")


@dataclass(frozen=True, eq=False)
class SimulationAnswer(Generic[_Shown]):
    request: SimulationRequest
    outcome: SimulatedExposure | None = None
    shown: _Shown | None = None
    fault: str = ""
    """Why there is no outcome, in the operator's words."""
    rate_hz: float = 0.0


class MetaWorker(LatestWorker[SimulationRequest, SimulationAnswer[_Shown]]):
    """`present` turns an outcome into pictures, on the worker's thread.

    `notify` is called there too when there is a new answer, and not again until `take` has been called.
    """

    def __init__(
        self, present: Callable[[SimulationRequest, SimulatedExposure], _Shown], notify: Callable[[], None]
    ) -> None:
        self._answers = StateStore(Latest[SimulationAnswer[_Shown]](), notify)
        super().__init__(self._answers, "The 4f simulation", "metasurface")
        self._present, self._simulation, self._meter = present, LiveSimulation(), RateMeter()
        self._request: SimulationRequest | None = None
        self._frame: StreamFrame | None = None

    def ask(self, request: SimulationRequest | None) -> None:
        """With None, the worker idles."""
        with self._answers.changed:
            self._request = request
            self.cancel()
            if request is not None:
                self.submit(request)

    def offer_frame(self, frame: StreamFrame | None) -> None:
        with self._answers.changed:
            request, before, self._frame = self._request, self._frame, frame
            if frame != before and request and request.scene is SceneKind.STREAM and not (request.paused and before):
                self.submit(request)

    def take(self) -> SimulationAnswer[_Shown] | None:
        return self._answers.take_state().result

    def close(self, timeout_s: float = 30.0) -> bool:
        has_ended = super().close(timeout_s)
        self._simulation.close()
        return has_ended

    def work(self, request: SimulationRequest, cancel: Event) -> SimulationAnswer[_Shown]:
        outcome = self._simulation.step(request, self._frame)
        self._meter.tick()
        return SimulationAnswer(request, outcome, self._present(request, outcome), rate_hz=self._meter.hz())

    def deliver(self, request: SimulationRequest, result: SimulationAnswer[_Shown] | None) -> None:
        self._answers.state = Latest(result or SimulationAnswer(request, fault=self.fault))
        if result and request.scene is SceneKind.SIMULATED and not request.paused:
            self.submit(request)

    def rest(self, worked_s: float) -> None:
        time.sleep(max(_MIN_INTERVAL_S - worked_s, 0))
