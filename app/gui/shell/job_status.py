"""The running jobs of every workspace: the oldest in the status bar, and all of them in a list above it."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QProgressBar,
    QSizePolicy,
    QStatusBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from polarlab.app.gui.base.jobs import Job, Jobs
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label, say
from polarlab.app.gui.widgets.words import time_left_words

_LIST_WIDTH_PX = 560
_MAX_TITLE_PX = 280
_MAX_LISTED = 15


class JobLine(QWidget):
    """One job's title, time left, bar and button."""

    def __init__(self) -> None:
        super().__init__()
        self._job: Job | None = None
        self.label, self.left_label = plain_label(), plain_label(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(110)
        self.cancel_button = QToolButton()
        self.cancel_button.setIcon(theme.icon("close"))
        self.cancel_button.setFixedSize(22, 18)
        self.cancel_button.clicked.connect(self._cancel)
        explain(self.cancel_button, "Cancel this work")
        self._parts = QHBoxLayout(self)
        self._parts.setContentsMargins(0, 0, 0, 0)
        for widget in (self.label, self.left_label, self._bar, self.cancel_button):
            self._parts.addWidget(widget, int(widget is self.label))

    def show_job(self, job: Job, ending: str = "") -> None:
        self._job = job
        title = self.fontMetrics().elidedText(job.title, Qt.TextElideMode.ElideMiddle, _MAX_TITLE_PX)
        self.label.setText(title + ending)
        say(self.left_label, "Cancelling…" if job.cancel.is_set() else time_left_words(job.left_s))
        self._bar.setMaximum(0 if job.fraction is None else 100)
        self._bar.setValue(round(100 * (job.fraction or 0)))

    def _cancel(self) -> None:
        if job := self._job:
            (job.ask_to_cancel or job.cancel.set)()


class JobList(QFrame):
    def __init__(self, status_bar: QStatusBar) -> None:
        super().__init__(status_bar, Qt.WindowType.Popup)
        self._status_bar = status_bar
        self.lines: dict[Job, JobLine] = {}
        self.setProperty("role", "popup")
        self.setFixedWidth(_LIST_WIDTH_PX)
        self.heading = plain_label(role="muted")
        self.heading.setFont(theme.font(bold=True))
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(16, 12, 12, 14)
        self._column.setSpacing(10)
        self._column.addWidget(self.heading)

    def show_jobs(self, jobs: list[Job]) -> None:
        listed = jobs[:_MAX_LISTED]
        for job in self.lines.keys() - listed:
            (line := self.lines.pop(job)).hide()
            line.deleteLater()
        for job in listed:
            if job not in self.lines:
                self._column.addWidget(line := self.lines.setdefault(job, JobLine()))
                line.show()
            self.lines[job].show_job(job)
        part = f": the oldest {len(listed)} of {len(jobs)}" if len(jobs) > len(listed) else ""
        self.heading.setText(f"Jobs{part}" if jobs else "Nothing is running.")
        self._column.activate()
        self.adjustSize()
        self.move(self._status_bar.mapToGlobal(QPoint(self._status_bar.width() - self.width() - 6, -self.height() - 4)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # The window's shortcuts do not reach a pop-up.
        if event.key() == Qt.Key.Key_J:
            self.close()
        else:
            super().keyPressEvent(event)


class JobStatus(JobLine):
    def __init__(self, jobs: Jobs, status_bar: QStatusBar) -> None:
        super().__init__()
        self._jobs = jobs
        self._exiting = False
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        self.list = JobList(status_bar)
        self.list_button = QToolButton()
        self.list_button.setIcon(theme.icon("up"))
        self.list_button.setFixedSize(22, 18)
        self.list_button.clicked.connect(self.open_list)
        explain(self.list_button, "List all that is running (Ctrl+J)")
        self._parts.addWidget(self.list_button)
        self._timer = QTimer(self, interval=150)
        self._timer.timeout.connect(self._refresh)
        jobs.changed.connect(self._refresh)
        self.hide()

    def announce_exit(self, exiting: bool) -> None:
        self._exiting = exiting
        self._refresh()

    def open_list(self) -> None:
        self.list.show_jobs(self._shown_jobs())
        self.list.show()

    def _shown_jobs(self) -> list[Job]:
        return [job for job in self._jobs.running if job.title]

    def _refresh(self) -> None:
        jobs = self._shown_jobs()
        self.setVisible(bool(jobs))
        if self.list.isVisible():
            self.list.show_jobs(jobs)
        if not jobs:
            self._timer.stop()
            return
        self._timer.start()
        others = f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
        self.show_job(jobs[0], others + (", then closing" if self._exiting else ""))
