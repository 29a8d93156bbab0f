"""Decides when the window may close: after one question about all that would be lost, and after its last saves."""

from collections.abc import Sequence

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job, Jobs
from polarlab.app.gui.base.workspace import Workspace
from polarlab.app.gui.shell.job_status import JobStatus
from polarlab.app.gui.shell.projects import Projects
from polarlab.app.gui.widgets.questions import confirm


class CloseGuard(QObject):
    def __init__(
        self, window: QWidget, workspaces: Sequence[Workspace], jobs: Jobs, status: JobStatus, projects: Projects
    ) -> None:
        super().__init__(window)
        self._window, self._workspaces, self._jobs, self._status = window, workspaces, jobs, status
        self._projects = projects
        self._is_waiting = False
        jobs.changed.connect(self._close_when_saved)
        jobs.failed.connect(self._stay_open)

    def ask_and_close(self) -> None:
        if losses := self._losses():
            words = "\n".join((*losses, "", "Close Polarlab all the same?"))
            close = self._window.close
            save = ("Save and close", lambda: self._projects.save(close)) if self._projects.is_changed else None
            confirm(self._window, "Close Polarlab", words, yes="Close", no="Keep working", on_yes=close, other=save)
        else:
            self._window.close()

    def lets_close(self, *, may_ask: bool) -> bool:
        """If not, it closes the window itself once the operator has agreed and the saves are done."""
        if may_ask and self._losses():
            self.ask_and_close()
            return False
        if not all(workspace.may_close(self._window.close) for workspace in self._workspaces):
            return False
        if not self._is_saving:
            return True
        # Asked twice, the window stops waiting for what can be cancelled.
        if self._is_waiting:
            for job in self._jobs.running:
                job.cancel.set()
        self._wait(True)
        return False

    @property
    def _is_saving(self) -> bool:
        return any(job.must_finish for job in self._jobs.running)

    def _losses(self) -> list[str]:
        if self._is_waiting:
            return []
        return [*self._projects.losses(), *(loss for each in self._workspaces for loss in each.losses_on_closing())]

    def _wait(self, is_waiting: bool) -> None:
        self._is_waiting = is_waiting
        self._status.announce_exit(is_waiting)

    def _close_when_saved(self) -> None:
        if self._is_waiting and not self._is_saving:
            self._window.close()

    def _stay_open(self, failed: Job) -> None:
        # Closing now would hide that the work being waited for has failed.
        if failed.must_finish:
            self._wait(False)
