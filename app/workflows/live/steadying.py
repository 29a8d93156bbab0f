"""Steady, for a camera's stream and for playback."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from polarlab.app.workflows.live.inputs import Inputs
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.runtime.state_store import StateStore
from polarlab.app.workflows.runtime.worker import LatestWorker
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.steady import Steadier


class _Arrival(NamedTuple):
    frame: RawFrame
    serial: int
    steadier: Steadier


class SteadyWorker(LatestWorker[_Arrival, RawFrame]):
    """Averages on its own thread, so that neither the camera nor a recording waits. It may pass over frames.

    The store's lock guards all but `work`.
    """

    def __init__(
        self, store: StateStore[LiveState], show: Callable[[RawFrame, int], None], rest: Callable[[float], None]
    ) -> None:
        super().__init__(store, "Steady", "live: steady")
        self._show, self._rest = show, rest
        self.steadier = Steadier()
        """Replaced rather than reset, since another thread may be using it."""
        self._set_aside: RawFrame | None = None
        self._is_ready = False

    def offer(self, frame: RawFrame, serial: int) -> None:
        self.submit(_Arrival(frame, serial, self.steadier))
        # The first use compiles kernels, and the picture is not to wait for that.
        if not self._is_ready:
            self._show(frame, serial)

    def let_go(self) -> None:
        self.steadier = Steadier()
        self.cancel()

    def stop(self) -> None:
        self.steadier, self._set_aside = Steadier(), None
        super().stop()

    def switched(self, before: Inputs, now: Inputs) -> Inputs:
        """`now`, with the frame that its view asks for. A held frame can be switched back and forth."""
        frame, aside = now.frame, self._set_aside
        if now.view.steady != before.view.steady or (before.held and not now.held):
            self.let_go()
        if aside is not None and aside.unsteadied() is not frame:
            aside = self._set_aside = None
        if now.view.steady:
            return now if aside is None else replace(now, frame=aside)
        if isinstance(frame, RawFrame) and frame.unsteadied() is not frame:
            self._set_aside = frame
            return replace(now, frame=frame.unsteadied())
        return now

    def work(self, arrival: _Arrival, cancel: threading.Event) -> RawFrame:
        return arrival.steadier.push(arrival.frame)

    def deliver(self, arrival: _Arrival, frame: RawFrame | None) -> None:
        self._is_ready |= bool(frame and frame.steadied and frame.steadied.frames > 1)
        self._show(frame or arrival.frame, arrival.serial)

    def rest(self, worked_s: float) -> None:
        self._rest(worked_s)
