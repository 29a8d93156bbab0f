"""One live view: a source, the workers that process its frames, and the state that a window shows."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Thread
from typing import Any, Self

from polarlab.app.workflows.calibration.store import Choice
from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.camera import LiveCamera
from polarlab.app.workflows.live.demosaic_workers import LoupeWorker, RestWorker, TrialWorker, VisibleWorker
from polarlab.app.workflows.live.inputs import Inputs
from polarlab.app.workflows.live.open_source import OpenSource
from polarlab.app.workflows.live.player import Player
from polarlab.app.workflows.live.playlist import PlayedItem, Playlist
from polarlab.app.workflows.live.preview_worker import PreviewWorker
from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.live.view import View
from polarlab.app.workflows.record.plan import RecordingPlan
from polarlab.app.workflows.record.recorder import Recorder
from polarlab.app.workflows.runtime.state_store import StateStore, join_all
from polarlab.drivers.camera import Camera, FeatureValue
from polarlab.processing.files.opened import Item


class LiveSession(StateStore[LiveState]):
    """Any thread may call it. Every method but `close`, `record`, `wait_until` and `borrow_camera` returns at once.

    `notify` is called, on any thread, when there is a new state, and not again until `take_state` has been
    called. It must not block or call the session: post a queued signal whose slot calls `take_state`.

    During a recording, whatever would change the source or borrow the camera raises `RecordingUnderWayError`.
    """

    def __init__(self, notify: Callable[[], None] = lambda: None) -> None:
        self._source = OpenSource(self, LiveState(), Inputs())
        super().__init__(self._source.state, notify)
        self._camera = LiveCamera(self._source)
        self._player: Player | None = None
        self._threads: list[Thread] = []
        """Those of its sources, to be awaited in the end."""

    @property
    def state(self) -> LiveState:
        """That of the source that is open."""
        return self._source.state

    @state.setter
    def state(self, state: LiveState) -> None:
        self._source.state = state

    def open(self, source: Source) -> None:
        """Close what is open, and stream from a camera."""
        self._change_source(source)

    def play(self, playlist: Playlist, *, playing: bool = False) -> None:
        """Close what is open, and show the first item."""
        with self.changing():
            self._change_source(None)
            self._player = Player(self._source, playlist, playing)
            self._player.start()
            self._threads.append(self._player)

    def hold(self, played: PlayedItem | None) -> None:
        """Close what is open, and show an item that is already in memory, or nothing."""
        self._change_source(None, played.item if played else None, played)

    def change_playback(self, **changes: Any) -> None:
        """Set the `position`, `speed`, `loop` or `playing` of the `Playback`, if there is one."""
        if player := self._player:
            player.change(**changes)

    def seek(self, position: int) -> None:
        self.change_playback(position=position)

    def step(self, items: int) -> None:
        """Pause playback, and move on or back."""
        with self.changing():
            self.pause()
            if playback := self.state.playback:
                self.seek(playback.position + items)

    def record(self, path: Path, plan: RecordingPlan, *, overwrite: bool = False) -> Recorder:
        """Record the open camera, paused or not and across reconnections. Trigger, watch and stop the result."""
        return self._camera.record(path, plan, overwrite)

    def close_camera(self) -> None:
        """Let go of the camera, so that other programs can use it. Its last frame stays on screen."""
        self._change_source(None, self.state.frame)

    def pause(self) -> None:
        """Hold the frame on screen. The camera runs on, so that a recording misses nothing."""
        with self.changing():
            state = self.state
            if state.playback and state.playback.playing:
                self._source.hold()
                self.change_playback(playing=False, position=(state.shown or state.playback).position)
            self._source.set_paused(True)

    def resume(self) -> None:
        self.change_playback(playing=True)
        self._source.set_paused(False)

    def toggle_pause(self) -> None:
        (self.resume if self.state.phase in (Phase.PAUSED, Phase.STILL) else self.pause)()

    def set_view(self, view: View) -> None:
        """Say what is on screen. Cheap enough to call on every mouse move."""
        with self.changed:
            self._source.change_inputs(view=view)

    @property
    def calibration_choice(self) -> Choice:
        return self._source.inputs.calibrator.choice

    def choose_calibration(self, choice: Choice) -> None:
        """It holds for every source. Choosing the same again reads the file anew."""
        with self.changed:
            self._source.change_inputs(calibrator=Calibrator(choice))

    def change_camera(self, **settings: Any) -> None:
        """Ask for new values of fields of `CameraSettings`. What the camera made of them appears in the state."""
        self._camera.change(settings)

    def auto_expose(self) -> None:
        """Set the exposure once, so that the brightest raw samples stay just short of clipping."""
        self._camera.auto_expose()

    def list_features(self) -> None:
        """Ask for the camera's own features. They appear in the state."""
        self._camera.list_features()

    def set_feature(self, name: str, value: FeatureValue | None = None) -> None:
        """Set a feature, or run a command. A refusal appears in the state's errors."""
        self._camera.set_feature(name, value)

    def borrow_camera(self, borrower: str = "a running job") -> AbstractContextManager[Camera]:
        """Lend the open camera, stopped, to a job on another thread, or raise `DeviceError`.

        The job's frames are shown. Afterwards the camera streams again with the settings that it had.
        A source chosen meanwhile opens only then. `borrower` completes "in use by …".
        After a `DeviceLostError` the loan is over: borrow again once the camera has reconnected.
        """
        return self._camera.lend(Camera, borrower)

    def take_state(self) -> LiveState:
        """The newest state. Each error is handed over once."""
        with self.changed:
            self._source.rates.count_shown(self._source.shown_serial)
            return super().take_state()

    def close(self, timeout_s: float = 30.0) -> bool:
        """Finish any recording, cancel all work, close the camera, and say whether every thread ended in time.

        It takes moments, unless a kernel is being compiled for the first time, so hide the window first.
        """
        with self.changing():
            self.closed = True
            self._camera.closed.set()
            self._threads += self._source.close()
        self._camera.close()
        return join_all((self._camera, *self._threads), timeout_s)

    def _change_source(
        self, camera: Source | None, still: Item | None = None, played: PlayedItem | None = None
    ) -> None:
        """The view and the choice of calibration carry over to the next source."""
        with self.changing():
            old, phase = self._source, Phase.OPENING if camera else Phase.IDLE if still is None else Phase.STILL
            calibrator = Calibrator(self.calibration_choice)
            inputs = Inputs(still, shown=played, held=still is not None, view=old.inputs.view, calibrator=calibrator)
            new = OpenSource(self, LiveState(phase, camera, borrower=old.state.borrower), inputs)
            self._camera, self._source, self._player = self._camera.replaced(new), new, None
            self._threads = [thread for thread in (*self._threads, *old.close()) if thread.is_alive()]
            old.state = LiveState()  # Its frame is not to wait for the last of its threads.
            if self.closed:
                new.close()
            else:
                visible = VisibleWorker(new)
                preview = PreviewWorker(new, lambda: visible.has_work)
                loupe = LoupeWorker(new, preview, visible)
                new.workers = [preview, visible, loupe, RestWorker(new, visible, loupe), TrialWorker(new, visible)]

    def _after_change(self) -> None:
        self._source.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
