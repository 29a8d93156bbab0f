"""Starts and stops the log, and shows in every workspace that it runs."""

from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, disable_because, explain, plain_label, say
from polarlab.app.gui.widgets.saving import ask_where_to_save
from polarlab.app.workflows.measuring.logbook import Logbook
from polarlab.app.workflows.measuring.outputs import require_output
from polarlab.app.workflows.measuring.worker import MeasureWorker
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.words import counted


class LogSwitch(QObject):
    switched = Signal()

    def __init__(self, services: Services, worker: MeasureWorker, page: QWidget) -> None:
        super().__init__(page)
        self._services, self._worker, self._page = services, worker, page
        self._folder = default_output_folder()
        self._shown: Logbook | None = None
        tip = "Write every measurement to a CSV file, or stop"
        self.action = action(page, "&Log to CSV…", "Ctrl+R", tip, self._start_or_stop, icon="record")
        self.action.setAutoRepeat(False)
        self.badge = plain_label()
        self.badge.setStyleSheet(f"color: {theme.ERROR}; font-weight: bold")
        services.status_bar.insertPermanentWidget(0, self.badge)

    def refresh(self, obstacle: str | None) -> None:
        """`obstacle` says why a log could not start now."""
        log = self._worker.log
        disable_because(self.action, None if log else obstacle)
        waiting = log.waiting_frames if log else 0
        behind = f", {counted(waiting, 'frame')} to go" * (waiting > 1)
        say(self.badge, f"● Logging, {counted(log.rows, 'row')}{behind}" if log else "")
        if (ended := self._shown) and log is not ended:
            left = f", without the last {counted(ended.waiting_frames, 'frame')}" * bool(ended.waiting_frames)
            self._services.announce(f"Logged {counted(ended.rows, 'row')} in {ended.path}{left}")
        text = "&Log to CSV…" if log is None else "Stop the &log at once" if log.is_ending else "Stop the &log"
        if log is not self._shown or text != self.action.text():
            self._shown = log
            self.action.setText(text)
            self.action.setIcon(theme.icon("stop" if log else "record"))
            explain(self.badge, f"Measure is writing to {log.path}" if log else "")

    def _start_or_stop(self) -> None:
        if log := self._worker.log:
            # The frames that have been played are still measured, unless the operator presses again.
            (self._worker.stop_log if log.is_ending else self._worker.end_log)()
            self.switched.emit()
        else:
            name = f"measurements {datetime.now().astimezone():%Y-%m-%d %H-%M-%S}.csv"
            ask_where_to_save(self._page, "Log measurements", self._folder / name, self._start)

    def _start(self, path: Path) -> None:
        self._folder = path.parent
        try:
            playback = self._services.feed.state.playback
            require_output(path, playback.paths if playback else (), overwrite=True)
            self._worker.start_log(path, overwrite=True)
        except PolarlabError as error:
            self._services.banner.show_error(error)
        self.switched.emit()
