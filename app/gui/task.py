"""The buttons, bar and message of a page that runs one long piece of work."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.banner import operator_words
from polarlab.app.gui.jobs import Job
from polarlab.app.gui.widgets import disable_because, paragraph, push_button, side_by_side
from polarlab.app.gui.workspace import Services

_Result = TypeVar("_Result")


class TaskControls(QWidget):
    refreshed = Signal()
    """A few times a second while the work runs, and when it starts and ends."""

    def __init__(self, services: Services, *buttons: QWidget) -> None:
        super().__init__()
        self.job: Job | None = None
        self._services = services
        self.cancel_button = push_button("Cancel", "Stop this work", self._cancel)
        self.bar, self.message = QProgressBar(textVisible=False), paragraph()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (side_by_side(*buttons, self.cancel_button), self.bar, self.message):
            layout.addWidget(widget)
        self._timer = QTimer(self, interval=200)
        self._timer.timeout.connect(self._refresh)
        services.jobs.changed.connect(lambda: self.job and self._refresh())
        self._refresh()

    def say(self, text: str, colour: str = theme.TEXT) -> None:
        self.message.setText(text)
        self.message.setStyleSheet(f"color: {colour}")

    def run(
        self, title: str, work: Callable[[Job], _Result], on_done: Callable[[_Result], object], *, must_finish: bool
    ) -> None:
        def done(result: _Result) -> None:
            self.job = None
            on_done(result)
            self._refresh()

        self.say(f"{title}…", theme.MUTED)
        self.job = self._services.jobs.start(title, work, done, self.fail, must_finish=must_finish)
        self._timer.start()
        self._refresh()

    def fail(self, error: BaseException) -> None:
        self.job = None
        self.say(operator_words(error), theme.ERROR)
        self._services.banner.show_error(error)
        self._refresh()

    def _cancel(self) -> None:
        if self.job:
            self.job.cancel.set()

    def _refresh(self) -> None:
        if self.job and self.job not in self._services.jobs.running:
            self.job = None
            self.say("Cancelled.", theme.MUTED)
        disable_because(self.cancel_button, None if self.job else "Nothing is running.")
        self.bar.setVisible(self.job is not None)
        if self.job is None:
            self._timer.stop()
        else:
            self.bar.setMaximum(0 if self.job.fraction is None else 100)
            self.bar.setValue(round(100 * (self.job.fraction or 0)))
        self.refreshed.emit()
