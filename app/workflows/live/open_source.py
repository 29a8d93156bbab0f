"""What is open in the live view: its newest inputs, its newest results, and the workers between the two."""

import math
import threading
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from polarlab.app.workflows.live.auto import AutoMethod
from polarlab.app.workflows.live.inputs import Inputs, Picture
from polarlab.app.workflows.live.rates import RateCounter
from polarlab.app.workflows.live.state import LiveState, Phase, Playback
from polarlab.app.workflows.live.steadying import SteadyWorker
from polarlab.app.workflows.runtime.state_store import StateStore
from polarlab.app.workflows.runtime.worker import LatestWorker
from polarlab.drivers.camera import FrameCounters
from polarlab.processing.core.frames import RawFrame

_Result = TypeVar("_Result")

_MAX_REST_S = 2.0
_REST_RATIO = 8.0
_BUSY_MEMORY_S = 0.5


class OpenSource:
    """A camera, a playlist or a still frame, from when it is chosen until the next one is.

    Closing it ends its work. Whatever still arrives then goes into its own state, which nobody looks at any more.
    The store's lock guards it. Its camera calls the `on_…` methods, on the camera's thread.
    """

    def __init__(self, store: StateStore[LiveState], state: LiveState, inputs: Inputs) -> None:
        self.store, self.state, self.inputs = store, state, inputs
        self._has_camera = state.source is not None
        self.closed = threading.Event()
        self.rates = RateCounter()
        self.shown_serial = 0
        self.shown_picture: Picture | None = None
        self.auto = AutoMethod()
        self.painting_s = 0.0
        """What the latest tiles took."""
        self.workers: list[ViewWorker[Any]] = []
        self.steady = SteadyWorker(store, self._show_steadied, self._rest_steady)

    @property
    def spares_processor(self) -> bool:
        """Whether the workers are to leave most of the processor to a recording."""
        return self.state.recorder is not None and self.state.recorder.is_demanding

    @property
    def stream_hz(self) -> float:
        """How often frames come, or 0 if that is unknown."""
        playback = self.state.playback
        return playback.rate_hz * playback.speed if playback else self.rates.camera.hz()

    def publish(self, **parts: Any) -> None:
        with self.store.changing():
            self.state = replace(self.state, **parts)

    def change_inputs(self, **changes: Any) -> None:
        with self.store.changing():
            new = self.steady.switched(self.inputs, replace(self.inputs, **changes))
            if new.picture and new.has_left(new.picture.frame):
                # A pause holds the frame on screen, though the next may be solved already.
                new = replace(new, picture=self.shown_picture)
            self.inputs = new

    def set_playback(self, playback: Playback) -> None:
        with self.store.changing():
            self.state = replace(
                self.state, playback=playback, phase=Phase.PLAYING if playback.playing else Phase.STILL
            )
            self.change_inputs(held=not playback.playing)

    def hold(self) -> None:
        """Go back to the frame on screen, whose picture then stays."""
        if (state := self.state).frame is None:
            self.change_inputs(held=True)
        else:
            self.change_inputs(held=True, frame=state.frame, shown=state.shown, serial=self.shown_serial)

    def set_paused(self, paused: bool) -> None:
        with self.store.changing():
            if not self._has_camera or paused == self.inputs.held:
                return
            if paused:
                self.hold()
            else:
                self.change_inputs(held=False)
            self._show_streaming(after=(Phase.STREAMING, Phase.PAUSED))

    def on_start(self) -> None:
        """The stream has begun, or begun again, so the next frame's id does not follow from the last."""
        self.rates.restart_ids()
        self.steady.let_go()
        self._show_streaming(after=(Phase.RECONNECTING,))

    def on_frame(self, frame: RawFrame) -> None:
        wanted = not self.inputs.held or self.inputs.frame is None
        self.rates.count_arrival(frame.frame_id, offered=wanted)
        if wanted and self.inputs.view.steady and not self.inputs.held:
            self.steady.offer(frame, self.rates.offered)
        elif wanted:
            self.change_inputs(frame=frame, serial=self.rates.offered)
        self._show_streaming(after=(Phase.OPENING,))

    def on_counters(self, counters: FrameCounters) -> None:
        self.rates.counters = counters
        self.publish(rates=self.rates.now())

    def on_lost(self, reconnecting: bool) -> None:
        """The last frame stays on screen, so that it can still be saved."""
        phase = Phase.RECONNECTING if reconnecting else Phase.IDLE if self.inputs.frame is None else Phase.STILL
        if not reconnecting:
            self._has_camera = False
            self.change_inputs(held=True)
        self.publish(phase=phase, camera=None, features=None, auto_exposing=False, rates=self.rates.idle())

    def update(self) -> None:
        """After any change, set the workers to what it has outdated."""
        if self.inputs.frame is not None:
            demand = None if self.spares_processor else self.inputs.demand(self.stream_hz)
            self.inputs = self.inputs.planned(self.auto.choose(demand))
            # Kernels compile one at a time, so the preview goes first and the first picture does not wait for ADMM.
            for worker in self.workers if self.state.frame else self.workers[:1]:
                worker.follow(self.inputs)
        settled = self.inputs.frame is not None and all(worker.is_settled for worker in self.workers)
        if (playback := self.state.playback) and not playback.playing and (shown := self.state.shown):
            settled &= shown.position == playback.position
        if settled != self.state.settled:
            self.state = replace(self.state, settled=settled)

    def close(self) -> list[threading.Thread]:
        """Cancel all work and let go of its frames. Returns the threads that may still be ending."""
        with self.store.changing():
            self.closed.set()
            workers, self.workers, self.inputs, self.shown_picture = self.workers, [], Inputs(), None
            self.steady.stop()
            for worker in workers:
                worker.stop()
        return [thread for thread in (self.steady.thread, *(worker.thread for worker in workers)) if thread]

    def idle(self, seconds: float, is_needed: Callable[[], bool]) -> None:
        """Rest the calling worker."""
        until_s = time.perf_counter() + min(seconds, _MAX_REST_S)
        while is_needed() and (left_s := until_s - time.perf_counter()) > 0:
            if self.closed.wait(min(left_s, 0.05)):
                return

    def _rest_steady(self, worked_s: float) -> None:
        self.idle(_REST_RATIO * worked_s, lambda: self.spares_processor)

    def _show_steadied(self, frame: RawFrame, serial: int) -> None:
        if not self.inputs.held and serial >= self.inputs.serial:
            self.change_inputs(frame=frame, serial=serial)

    def _show_streaming(self, after: tuple[Phase, ...]) -> None:
        if self.state.phase in after:
            self.publish(phase=Phase.PAUSED if self.inputs.held else Phase.STREAMING)


class ViewWorker(LatestWorker[Inputs, _Result]):
    """Keeps one part of a source's state up to date with its inputs."""

    rest_ratio = _REST_RATIO
    """Beside a demanding recording, it rests for this many times as long as it has worked."""

    def __init__(self, source: OpenSource, activity: str, after: "tuple[ViewWorker[Any], ...]" = ()) -> None:
        """On a held frame, it begins nothing while one of `after` has work."""
        super().__init__(source.store, activity, f"live: {activity}")
        self.source = source
        self._settings: object = object()
        self._frames: object = None
        self._has_answered = self._is_deferred = False
        self._after, self._busy = after, (0.0, 0.0)

    @abstractmethod
    def settings_in(self, inputs: Inputs) -> object:
        """What its result depends on, other than frames."""

    @abstractmethod
    def frames_in(self, inputs: Inputs) -> object:
        """What else its result depends on: the part that a stream keeps replacing."""

    @abstractmethod
    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        """Whether the result of `job` must not be shown. One that only lags a stream is worth finishing."""

    @abstractmethod
    def show(self, result: _Result | None, /) -> None:
        """Hand the result to the source. After a failure it is None."""

    @property
    def is_settled(self) -> bool:
        """On a stream any recent frame will do, since there is always a newer one."""
        return self._has_answered and not (self.source.inputs.held and self.has_work)

    @property
    def has_work(self) -> bool:
        return bool(self.running or self.waiting or self._is_deferred)

    @property
    def busy_share(self) -> float:
        """How much of the recent time it has worked."""
        share, time_s = self._busy
        running_s = self.running_s
        share *= math.exp((time_s - time.perf_counter()) / _BUSY_MEMORY_S)
        return min(share - math.expm1(-running_s / _BUSY_MEMORY_S), 1.0)

    def follow(self, now: Inputs) -> None:
        settings, frames = self.settings_in(now), self.frames_in(now)
        is_due = self.waiting is not None or self._is_deferred or (settings, frames) != (self._settings, self._frames)
        if self.running and self.is_outdated(self.running, now):
            self.cancel()
            is_due = True
        self._has_answered &= settings == self._settings
        self._settings, self._frames = settings, frames
        self._is_deferred = is_due and now.held and any(worker.has_work for worker in self._after)
        if self._is_deferred:
            self.waiting = None
        elif is_due:
            self.submit(now)

    def deliver(self, job: Inputs, result: _Result | None) -> None:
        self._has_answered = self.settings_in(job) == self._settings
        self.show(result)

    def rest(self, worked_s: float) -> None:
        self._busy = self.busy_share - math.expm1(-worked_s / _BUSY_MEMORY_S), time.perf_counter()
        self.source.idle(self.rest_ratio * worked_s, lambda: self.source.spares_processor)
