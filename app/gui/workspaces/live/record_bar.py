"""The bar under a camera's views, from which it is recorded."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QHBoxLayout, QSizePolicy, QWidget

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import (
    action,
    choice_box,
    disable_because,
    explain,
    number_box,
    plain_label,
    plain_tip,
)
from polarlab.app.gui.widgets.layouts import ToolBar
from polarlab.app.gui.widgets.saving import ask_for_folder, unused_path
from polarlab.app.workflows.library.verify import frames_in_words, losses_in_words
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.record.plan import PRE_TRIGGER_BYTES, RecordingPlan
from polarlab.app.workflows.record.recorder import Recorder, RecorderStatus, status_in_words
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import PolarlabError

_MAX_NUMBER = 10**7
_STATUS_INTERVAL_MS = 200


class _Remembered(Remembered):
    """Time-lapse and pre-trigger start switched off, since either, forgotten, would cost a capture."""

    folder: Path | None = None
    limit: Literal["none", "frames", "duration"] = "none"
    frames: float = Field(100, ge=1, le=_MAX_NUMBER)
    duration_s: float = Field(10, ge=0.01, le=_MAX_NUMBER)
    interval_s: float = Field(1, ge=0.01, le=_MAX_NUMBER)
    pre_trigger_s: float = Field(2, ge=0.01, le=_MAX_NUMBER)


class RecordBar(ToolBar):
    changed = Signal()
    """A recording has begun or ended."""

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.recorder: Recorder | None = None
        """Until its file is finished."""
        self.last_path: Path | None = None
        self._services = services
        self._remembered = services.settings.section("recording", _Remembered)
        tip = "Record raw frames, or stop"
        self.record_action = action(self, "Record", "Ctrl+R", tip, self._start_or_stop, icon="record")
        self.record_action.setAutoRepeat(False)
        self.trigger_action = action(self, "Trigger", "Ctrl+T", "Keep the buffer, and record from now", self._trigger)
        self.status_label = plain_label()
        self.status_label.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.status_label.setMinimumWidth(1)
        self._status = self.addWidget(self.status_label)
        self._options = self.addWidget(self._make_options())
        self.folder_action = action(self, "Folder…", "", "Choose where recordings are saved", self._choose_folder)
        self.folder_action.setIcon(theme.icon("open"))
        self.badge = plain_label()
        services.status_bar.addPermanentWidget(self.badge)
        self._timer = QTimer(self, interval=_STATUS_INTERVAL_MS)
        self._timer.timeout.connect(self._show_status)
        self._show_options()
        self._show_status()

    @property
    def folder(self) -> Path:
        return self._remembered.folder or default_output_folder()

    @property
    def plan(self) -> RecordingPlan:
        limit = self.limit_box.currentData()
        return RecordingPlan(
            frames=round(self.frames_box.value()) if limit == "frames" else None,
            duration_s=self.duration_box.value() if limit == "duration" else None,
            interval_s=self.interval_box.value() if self.lapse_box.isChecked() else None,
            pre_trigger_s=self.pre_trigger_box.value() if self.armed_box.isChecked() else None,
        )

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        if (state.camera is None, state.borrower) != (previous.camera is None, previous.borrower):
            self._show_status()

    def shut_down(self) -> None:
        self._timer.stop()

    def _make_options(self) -> QWidget:
        limits = [("Until stopped", "none"), ("For a count of", "frames"), ("For a time of", "duration")]
        self.limit_box = choice_box("When the recording ends", limits)
        self.limit_box.setCurrentIndex(self.limit_box.findData(self._remembered.limit))
        self.limit_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.frames_box = self._number("frames", "Frames to store. Lost ones do not count.", "", 0)
        self.duration_box = self._number("duration_s", "How long to record", " s", 2)
        self.lapse_box, self.armed_box = QCheckBox("Time-lapse"), QCheckBox("Pre-trigger")
        explain(self.lapse_box, "Keep one frame in each interval. The others are skipped on purpose, and not lost.")
        explain(self.armed_box, f"Wait for Trigger, with up to {PRE_TRIGGER_BYTES / 1e9:g} GB of frames in memory.")
        self.interval_box = self._number("interval_s", "The time between kept frames", " s", 2)
        self.pre_trigger_box = self._number("pre_trigger_s", "How much to keep from before the trigger", " s", 2)
        self.limit_box.currentIndexChanged.connect(self._show_options)
        self.lapse_box.toggled.connect(self._show_options)
        self.armed_box.toggled.connect(self._show_options)
        options = QWidget()
        options.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        layout = QHBoxLayout(options)
        layout.setContentsMargins(6, 0, 0, 0)
        for widgets in (
            (self.limit_box, self.frames_box, self.duration_box),
            (self.lapse_box, self.interval_box),
            (self.armed_box, self.pre_trigger_box),
        ):
            for widget in widgets:
                layout.addWidget(widget)
            layout.addSpacing(8)
        layout.addStretch(1)
        return options

    def _number(self, name: str, tip: str, suffix: str, decimals: int) -> QDoubleSpinBox:
        box = number_box(tip, suffix, decimals)
        box.setRange(10**-decimals, _MAX_NUMBER)
        box.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        box.setFixedWidth(84)
        box.setValue(getattr(self._remembered, name))
        box.valueChanged.connect(lambda value: setattr(self._remembered, name, value))
        return box

    def _show_options(self) -> None:
        limit = self._remembered.limit = self.limit_box.currentData()
        self.frames_box.setVisible(limit == "frames")
        self.duration_box.setVisible(limit == "duration")
        for box, switch in ((self.interval_box, self.lapse_box), (self.pre_trigger_box, self.armed_box)):
            disable_because(box, None if switch.isChecked() else f"Tick {switch.text()} first.")
        explain(self.folder_action, f"Choose where recordings are saved. It is now {self.folder}.")
        self.record_action.setText("Arm" if self.armed_box.isChecked() else "Record")

    def _choose_folder(self) -> None:
        ask_for_folder(self, "Save recordings in", self.folder, self._set_folder)

    def _set_folder(self, folder: Path) -> None:
        self._remembered.folder = folder
        self._services.announce(f"Recordings will be saved in {self.folder}")
        self._show_options()

    def _start_or_stop(self) -> None:
        if self.recorder is not None:
            is_endless = self.recorder.plan.frames is None and self.recorder.plan.duration_s is None
            self.recorder.stop(None if is_endless else "The operator stopped it.")
        else:
            # A number that is still being typed counts.
            for box in self.findChildren(QDoubleSpinBox):
                box.interpretText()
            try:
                path = unused_path(self.folder, f"recording-{datetime.now():%Y%m%d-%H%M%S}", ".tif")
                self.recorder = self._services.session.record(path, self.plan)
            except (PolarlabError, OSError) as error:
                self._services.banner.show_error(error)
                return
            self._services.warnings.reset()
            self._services.status_bar.clearMessage()
            self._timer.start()
            self.changed.emit()
        self._show_status()

    def _trigger(self) -> None:
        if self.recorder is not None:
            self.recorder.trigger()
            self._show_status()

    def _show_status(self) -> None:
        recorder = self.recorder
        status = recorder.status() if recorder else None
        if recorder and status and status.done:
            self._announce(recorder.path, status)
            self.recorder = recorder = status = None
            self._timer.stop()
            self.changed.emit()
        self._options.setVisible(status is None)
        self.folder_action.setVisible(status is None)
        self._status.setVisible(status is not None)
        self.badge.setVisible(status is not None)
        disable_because(self.trigger_action, None if status and status.armed else "Tick Pre-trigger, and Arm, first.")
        self.trigger_action.setVisible(status is not None and status.armed)
        self.record_action.setIcon(theme.icon("stop" if status else "record"))
        if recorder is None or status is None:
            state = self._services.feed.state
            in_use = f"The camera is in use by {state.borrower}." if state.borrower else None
            disable_because(self.record_action, in_use if state.camera else "No camera is running.")
            self._show_options()
            return
        self.record_action.setText("Stop")
        disable_because(self.record_action, None if recorder.accepting else "The last frames are being written.")
        stage = "Armed" if status.armed else "Recording" if recorder.accepting else "Finishing"
        share = "" if status.fraction is None or status.armed else f" {status.fraction:.0%}"
        is_troubled = status.losses.total or status.camera_is_away or (status.armed and status.buffer_is_full)
        self.status_label.setText(f" {status_in_words(status)}")
        self.status_label.setToolTip(plain_tip(f"{recorder.path}: {status_in_words(status)}"))
        self.status_label.setStyleSheet(f"color: {theme.WARNING if is_troubled else theme.TEXT}")
        self.badge.setText(f"● {stage}{share}" + (f", {status.losses.total} lost" if status.losses.total else ""))
        self.badge.setStyleSheet(f"color: {theme.ERROR}; font-weight: bold")

    def _announce(self, path: Path, status: RecorderStatus) -> None:
        kept = f"Recorded {frames_in_words(status.written)} in {path}." if status.written else "Nothing was kept."
        lost = losses_in_words(status.losses) if status.written and status.losses.total else ""
        self.last_path = path if status.written else self.last_path
        self._services.announce(kept)
        if status.failure:
            self._services.banner.show_error(PolarlabError(f"{status.failure} {kept} {lost}"))
        elif lost:
            self._services.warnings.reset()
            self._services.warnings.show_warning(f"{kept} {lost}")
