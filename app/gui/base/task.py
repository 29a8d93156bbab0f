"""Running one long piece of work: its buttons, bar and message, and a page that is built around them."""

import time
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QProgressBar, QPushButton, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, paragraph, plain_label, push_button, say
from polarlab.app.gui.widgets.layouts import fill_column, row, side_by_side
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.results import PictureView, ReportView
from polarlab.app.gui.widgets.words import time_left_words
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.extras import require_extra

START_KEY = "Ctrl+Enter", "Start the work of the page that is shown"
_WORTH_ASKING_S = 30.0
_Result = TypeVar("_Result")


def main_button(text: str, tip: str, on_click: Callable[[], object]) -> QPushButton:
    """The one that does a page's work. It has the same key on every page."""
    button = push_button(text, f"{tip} (Ctrl+Enter)", on_click)
    button.setDefault(True)
    button.setShortcut(QKeySequence("Ctrl+Return"))
    return button


def why_no_training(purpose: str) -> str | None:
    """What to install, where `purpose` needs torch and there is none."""
    try:
        require_extra("train", purpose)
    except PolarlabError as error:
        return str(error)
    return None


class TaskControls(QWidget):
    refreshed = Signal()
    """A few times a second while the work runs, and when it starts and ends."""

    def __init__(self, services: Services, *buttons: QWidget) -> None:
        super().__init__()
        self.job: Job | None = None
        self._services = services
        self._started_s, self._is_resumable = 0.0, False
        self._fault: BaseException | None = None
        self.cancel_button = push_button("Cancel", "Stop this work", self._cancel)
        self.bar, self.message = QProgressBar(textVisible=False), paragraph()
        self.left_label = plain_label(role="muted")
        fill_column(self, side_by_side(*buttons, self.cancel_button), row(self.bar, self.left_label), self.message)
        self._timer = QTimer(self, interval=200)
        self._timer.timeout.connect(self._refresh)
        services.jobs.changed.connect(lambda: self.job and self._refresh())
        self.say("")
        self._refresh()

    def say(self, text: str, colour: str = theme.TEXT) -> None:
        say(self.message, text)
        self.message.setStyleSheet(f"color: {colour}")

    def run(
        self,
        title: str,
        work: Callable[[Job], _Result],
        on_done: Callable[[_Result], object],
        *,
        must_finish: bool = False,
        resumable: bool = False,
    ) -> None:
        def done(result: _Result) -> None:
            self.job = None
            self.say("")
            on_done(result)
            self._refresh()

        # The last attempt's fault must not stand above this one's result.
        if self._services.banner.error is self._fault:
            self._services.banner.hide()
        self.say(f"{title}…", theme.MUTED)
        self._started_s, self._is_resumable = time.monotonic(), resumable
        self.job = self._services.jobs.start(title, work, done, self.fail, must_finish=must_finish)
        self.job.ask_to_cancel = self._cancel
        self._timer.start()
        self._refresh()

    def fail(self, error: BaseException) -> None:
        self.job, self._fault = None, error
        self.say(operator_message(error), theme.ERROR)
        self._services.banner.show_error(error)
        self._refresh()

    def losses_on_closing(self) -> list[str]:
        """The window waits for work that must finish, and ends the rest."""
        if self.job is None or self.job.must_finish:
            return []
        return [
            f"{self.job.title} will end. {'You can resume it later' if self._is_resumable else 'It cannot be resumed'}."
        ]

    def _cancel(self) -> None:
        if (job := self.job) is None:
            return
        if self._is_resumable or time.monotonic() - self._started_s < _WORTH_ASKING_S:
            job.cancel.set()
        else:
            words = f"{job.title} is under way, and cannot be resumed. End it?"
            confirm(self, "Cancel the work", words, yes="End it", no="Keep going", on_yes=job.cancel.set)

    def _refresh(self) -> None:
        if self.job and self.job not in self._services.jobs.running:
            self.job = None
            self.say("Cancelled.", theme.MUTED)
        disable_because(self.cancel_button, None if self.job else "Nothing is running.")
        self.bar.setVisible(self.job is not None)
        say(self.left_label, time_left_words(self.job.left_s) if self.job else "")
        if self.job is None:
            self._timer.stop()
        else:
            self.bar.setMaximum(0 if self.job.fraction is None else 100)
            self.bar.setValue(round(100 * (self.job.fraction or 0)))
        self.refreshed.emit()


class TaskPage(QWidget):
    """A subclass lays out `controls`, and calls `refresh` once it is built."""

    title = ""
    """Also the words on its start button."""
    tip = ""
    invitation = ""
    """What to do, and what will come of it. It stands where the result will."""

    def __init__(self, services: Services, view: PictureView | ReportView, *more_buttons: QWidget) -> None:
        super().__init__()
        self.services, self._view = services, view
        self.start_button = main_button(self.title, self.tip, self.start)
        self.controls = TaskControls(services, self.start_button, *more_buttons)
        self.controls.refreshed.connect(self.refresh)

    @property
    def job(self) -> Job | None:
        return self.controls.job

    def start(self) -> None:
        """Read the page's settings, and have `controls` run the work."""

    def obstacle(self) -> str | None:
        """Why the work cannot start."""
        return None

    def refresh(self) -> None:
        obstacle = f"{self.job.title}…" if self.job else self.obstacle()
        disable_because(self.start_button, "Wait for the work's end, or cancel it." if self.job else obstacle)
        self._view.show_notice(obstacle or self.invitation)
