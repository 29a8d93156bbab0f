"""Measures every frame of a recording or a series, in a job."""

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, disable_because
from polarlab.app.workflows.measuring.course import CoursePlan, TimeCourse

_START, _STOP = "Measure &all frames", "Stop me&asuring"
_REDRAW_MS = 300


class CourseSwitch(QObject):
    started = Signal()
    changed = Signal()
    """The course has grown, or its job has ended."""

    def __init__(self, services: Services, page: QWidget) -> None:
        super().__init__(page)
        self._services = services
        self.plan: CoursePlan | None = None
        self._course: TimeCourse | None = None
        self._job: Job | None = None
        self._calibration: str | None = None
        tip = "Measure the regions in every frame, and plot them against time; or stop"
        self.action = action(page, _START, "Ctrl+Return", tip, self._start_or_stop, icon="plot")
        self.action.setAutoRepeat(False)
        self._timer = QTimer(self, interval=_REDRAW_MS)
        self._timer.timeout.connect(self.changed)
        services.jobs.changed.connect(self._note_end)

    @property
    def is_running(self) -> bool:
        return self._job is not None

    @property
    def course(self) -> TimeCourse | None:
        """Only while it is of what is on screen. It comes back when a change is undone."""
        if (course := self._course) is None or course.plan != self.plan:
            return None
        # A stored calibration can be replaced without another being chosen.
        is_alike = self._job or self._calibration in (None, *course.calibrations)
        return course if is_alike else None

    @property
    def is_outdated(self) -> bool:
        course = self._course
        return bool(course and self.plan and course.plan.drawn_on == self.plan.drawn_on and self.course is None)

    def offer(self, plan: CoursePlan | None, calibration: str | None, obstacle: str | None) -> None:
        """`calibration` names that of the frame on screen, where it is known."""
        self.plan, self._calibration = plan, calibration
        no_plan = None if plan else "Open a recording or several files first."
        disable_because(self.action, None if self._job else no_plan or obstacle)

    def _start_or_stop(self) -> None:
        if self._job:
            self._job.cancel.set()
        elif self.plan:
            course = self._course = TimeCourse(self.plan)
            title = f"Measuring {self.plan.count} frames"
            self._job = self._services.jobs.start(
                title,
                lambda job: course.run(job.report_progress, job.cancel),
                lambda _: self._services.announce(f"{course.extent_in_words} measured. Save the plot or its numbers."),
            )
            self._timer.start()
            self._show_action()
            self.started.emit()

    def _note_end(self) -> None:
        if self._job and self._job not in self._services.jobs.running:
            self._job = None
            self._timer.stop()
            self._show_action()

    def _show_action(self) -> None:
        self.action.setText(_STOP if self._job else _START)
        self.action.setIcon(theme.icon("stop" if self._job else "plot"))
        self.changed.emit()
