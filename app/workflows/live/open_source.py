"""What is open in the live view: its newest inputs, its newest results, and the workers between the two."""

import threading
import time
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.model import model_behind
from polarlab.app.workflows.live.playlist import Shown
from polarlab.app.workflows.live.rates import RateCounter
from polarlab.app.workflows.live.state import LiveState, Phase, Playback
from polarlab.app.workflows.live.view import AUTO, QUICK, View
from polarlab.app.workflows.runtime.state_store import StateStore
from polarlab.app.workflows.runtime.worker import LatestWorker
from polarlab.drivers.camera import FrameCounters
from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import DENOISING_METHODS
from polarlab.processing.files.opened import Item
from polarlab.processing.images.items import polarized_mosaic

_Result = TypeVar("_Result")

_MAX_REST_S = 2.0


@dataclass(frozen=True, eq=False)
class WholeFrame:
    """A demosaiced frame, kept so that views can be painted from it again."""

    frame: RawFrame
    serial: int
    shown: Shown | None
    method: str
    channels: Floats
    validity: Bytes
    denoised: bool


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that the views are made from."""

    frame: Item | None = None
    serial: int = 0
    """Counts the frames that were offered for display, which a camera's own ids do not."""
    shown: Shown | None = None
    held: bool = False
    """The frame is paused or still."""
    view: View = field(default_factory=View)
    whole: WholeFrame | None = None
    calibrator: Calibrator = field(default_factory=Calibrator)

    def has_left(self, frame: Item | None) -> bool:
        """Whether another frame is held, so that nothing of this one may be shown."""
        return self.held and frame is not self.frame

    @property
    def whole_method(self) -> str | None:
        """What the whole frame is to go through."""
        if polarized_mosaic(self.frame) is None:
            return None
        return (
            self.view.method
            if self.view.method not in (AUTO, QUICK)
            else self.view.detail_method
            if self.held
            else None
        )

    @property
    def whole_recipe(self) -> object:
        """What a `WholeFrame` depends on, apart from its frame."""
        method = self.whole_method
        model = model_behind(method or QUICK, self.view.model)
        return method, self.calibrator, model, self.view.noise if method in DENOISING_METHODS else None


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
        self.workers: list[ViewWorker[Any]] = []

    @property
    def spares_processor(self) -> bool:
        """Whether the workers are to leave most of the processor to a recording."""
        return self.state.recorder is not None and self.state.recorder.is_demanding

    def publish(self, **parts: Any) -> None:
        with self.store.changing():
            self.state = replace(self.state, **parts)

    def change_inputs(self, **changes: Any) -> None:
        with self.store.changing():
            new = replace(self.inputs, **changes)
            if new.whole and (new.whole_recipe != self.inputs.whole_recipe or new.has_left(new.whole.frame)):
                new = replace(new, whole=None)
            self.inputs = new

    def set_playback(self, playback: Playback) -> None:
        with self.store.changing():
            self.state = replace(
                self.state, playback=playback, phase=Phase.PLAYING if playback.playing else Phase.STILL
            )
            self.change_inputs(held=not playback.playing)

    def set_paused(self, paused: bool) -> None:
        with self.store.changing():
            if not self._has_camera or paused == self.inputs.held:
                return
            if paused and self.state.frame is not None:
                self.change_inputs(held=True, frame=self.state.frame, serial=self.shown_serial)
            else:
                self.change_inputs(held=paused)
            self._show_streaming(after=(Phase.STREAMING, Phase.PAUSED))

    def on_start(self) -> None:
        """The stream has begun, or begun again, so the next frame's id does not follow from the last."""
        self.rates.restart_ids()
        self._show_streaming(after=(Phase.RECONNECTING,))

    def on_frame(self, frame: RawFrame) -> None:
        wanted = not self.inputs.held or self.inputs.frame is None
        self.rates.count_arrival(frame.frame_id, offered=wanted)
        if wanted:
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
        # Kernels compile one at a time, so the first worker goes first and the first picture does not wait for ADMM.
        if self.inputs.frame is not None:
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
            workers, self.workers, self.inputs = self.workers, [], Inputs()
            for worker in workers:
                worker.stop()
        return [worker.thread for worker in workers if worker.thread]

    def _show_streaming(self, after: tuple[Phase, ...]) -> None:
        if self.state.phase in after:
            self.publish(phase=Phase.PAUSED if self.inputs.held else Phase.STREAMING)


class ViewWorker(LatestWorker[Inputs, _Result]):
    """Keeps one part of a source's state up to date with its inputs."""

    rest_ratio = 8.0
    """Beside a demanding recording, it rests for this many times as long as it has worked."""

    def __init__(self, source: OpenSource, activity: str) -> None:
        super().__init__(source.store, activity, f"live: {activity}")
        self.source = source
        self._settings: object = object()
        self._frames: object = None
        self._has_answered = False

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
        return self._has_answered and not (self.source.inputs.held and (self.running or self.waiting))

    def follow(self, now: Inputs) -> None:
        settings, frames = self.settings_in(now), self.frames_in(now)
        is_due = self.waiting is not None or (settings, frames) != (self._settings, self._frames)
        if self.running and self.is_outdated(self.running, now):
            self.cancel()
            is_due = True
        self._has_answered &= settings == self._settings
        self._settings, self._frames = settings, frames
        if is_due:
            self.submit(now)

    def deliver(self, job: Inputs, result: _Result | None) -> None:
        self._has_answered = self.settings_in(job) == self._settings
        self.show(result)

    def rest(self, worked_s: float) -> None:
        until_s = time.perf_counter() + min(self.rest_ratio * worked_s, _MAX_REST_S)
        while self.source.spares_processor and (left_s := until_s - time.perf_counter()) > 0:
            if self.source.closed.wait(min(left_s, 0.05)):
                return
