"""The regions' plots: against time, as a histogram, along a line, and against a polarizer's angle."""

from enum import StrEnum

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSizePolicy, QTabBar, QWidget

from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import choice_box, paragraph, say
from polarlab.app.gui.widgets.layouts import row, spacer, stack
from polarlab.app.gui.workspaces.measure.chart_view import ChartView
from polarlab.app.gui.workspaces.measure.course_switch import CourseSwitch
from polarlab.app.gui.workspaces.measure.overlay import colour_of
from polarlab.app.gui.workspaces.measure.table import shown_columns, stem_of
from polarlab.app.workflows.live.saving.tables import LinePlot, NumberTable
from polarlab.app.workflows.measuring import charts
from polarlab.app.workflows.measuring.charts import Chart, Pick
from polarlab.app.workflows.measuring.course import RecentReadings, TimeCourse
from polarlab.app.workflows.measuring.live import MeasureAnswer
from polarlab.processing.experiments import Column
from polarlab.processing.experiments.experiment import DOLP


class PlotPage(StrEnum):
    TIME = "Time"
    HISTOGRAM = "Histogram"
    PROFILE = "Profile"
    ANGLE = "Angle"


_TIPS = {
    PlotPage.TIME: "A camera's latest readings, or every frame of a recording. Drag on that to go to a frame.",
    PlotPage.HISTOGRAM: "How the values spread within the selected region",
    PlotPage.PROFILE: "Along the selected line",
    PlotPage.ANGLE: "The intensity behind a polarizer at every angle",
}
# A long history barely changes with one frame, and drawing it for each would slow the picture.
_MAX_POINTS_EVERY_FRAME = 2000
_LONG_HISTORY_REDRAW_MS = 400
_STILL_CHARTS = {
    PlotPage.HISTOGRAM: charts.histogram_chart,
    PlotPage.PROFILE: charts.profile_chart,
    PlotPage.ANGLE: charts.angle_chart,
}


class Plots(QWidget):
    def __init__(self, services: Services, courses: CourseSwitch) -> None:
        super().__init__()
        self._feed, self._courses, self._recent = services.feed, courses, RecentReadings()
        self._answer: MeasureAnswer | None = None
        self._selected: int | None = None
        self._colour: int | None = None
        self._columns: list[Column] = []
        self._drawn: object = None
        self._inks: list[str] = []
        self.wanted = DOLP.key
        """The quantity that was last chosen. It is plotted whenever the experiment gives it."""
        self.pages = QTabBar(drawBase=False, usesScrollButtons=False, expanding=False)
        self.pages.setStyleSheet("QTabBar::tab { padding: 7px 8px; }")
        for page in PlotPage:
            self.pages.setTabToolTip(self.pages.addTab(page.value), _TIPS[page])
        self.page = PlotPage.HISTOGRAM
        self.quantity_box = choice_box("What is plotted")
        self.quantity_box.setMinimumWidth(70)
        self.quantity_box.setSizeAdjustPolicy(self.quantity_box.SizeAdjustPolicy.AdjustToContents)
        self._offer(shown_columns(None))
        self.view, self.caption = ChartView(), paragraph("muted")
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.caption.setFont(theme.font(11))
        self.caption.setStyleSheet(f"background: {theme.CANVAS}; padding: 0 8px 5px")
        self.caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.saving = offer_saving(self.view, services, self._name, plot=self._for_paper, numbers=self._numbers)
        self.bar = row(self.pages, spacer(), self.quantity_box, self.saving.button())
        self.setLayout(stack(self.bar, self.view, self.caption, grows=self.view))
        self.bar.setContentsMargins(6, 0, 6, 0)
        self._later = QTimer(self, singleShot=True, interval=_LONG_HISTORY_REDRAW_MS)
        self._later.timeout.connect(self._draw)
        self.pages.currentChanged.connect(self._draw)
        self.quantity_box.activated.connect(self._choose)
        courses.started.connect(lambda: setattr(self, "page", PlotPage.TIME))
        courses.changed.connect(self._draw)

    @property
    def page(self) -> PlotPage:
        return list(PlotPage)[self.pages.currentIndex()]

    @page.setter
    def page(self, page: PlotPage) -> None:
        self.pages.setCurrentIndex(list(PlotPage).index(page))

    @property
    def _is_history(self) -> bool:
        return self.page is PlotPage.TIME and self._courses.plan is None

    @property
    def course(self) -> TimeCourse | None:
        """The one that is plotted."""
        return self._courses.course if self.page is PlotPage.TIME else None

    def choose_quantity(self, column: Column) -> None:
        """An experiment's own has no histogram or profile, so it is plotted against time, where there is any."""
        if self.page is not PlotPage.PROFILE and (self._feed.state.source or self._courses.plan):
            self.page = PlotPage.TIME
            self.want(column.key)

    def want(self, key: str) -> None:
        self.wanted = key
        self._offer(self._columns)
        self._draw()

    def show_answer(self, answer: MeasureAnswer | None, selected: int | None, colour: int | None) -> None:
        is_next = bool(answer and self._answer and answer.request is self._answer.request)
        is_next &= (selected, colour) == (self._selected, self._colour) and self._is_history
        if answer is not self._answer:
            self._recent.add(answer)
        self._answer, self._selected, self._colour = answer, selected, colour
        if answer and (columns := shown_columns(answer.result)) != self._columns:
            self._offer(columns)
        if is_next and sum(len(curve.x) for curve in self.view.chart.curves) > _MAX_POINTS_EVERY_FRAME:
            if not self._later.isActive():
                self._later.start()
        else:
            self._draw()

    def _name(self) -> str:
        quantity = (
            self._columns[self.quantity_box.currentIndex()].key if self.page is not PlotPage.ANGLE else "intensity"
        )
        return f"{stem_of(self._answer)}.{quantity}-{self.page.lower()}"

    def _for_paper(self) -> LinePlot | None:
        return self.view.chart.for_paper(self._inks)

    def _numbers(self) -> NumberTable | None:
        """A course gives all its numbers, in the columns of a log."""
        if course := self.course:
            return course.table()
        return self.view.chart.table(self._answer) if self._answer else None

    def _offer(self, columns: list[Column]) -> None:
        self._columns, keys = columns, [each.key for each in columns]
        self.quantity_box.clear()
        self.quantity_box.addItems([each.heading for each in columns])
        self.quantity_box.setCurrentIndex(keys.index(self.wanted if self.wanted in keys else DOLP.key))

    def _choose(self, index: int) -> None:
        self.wanted = self._columns[index].key
        self._draw()

    def _draw(self) -> None:
        pick = Pick(self._columns[self.quantity_box.currentIndex()], self._colour, self._selected)
        self.quantity_box.setVisible(self.page is not PlotPage.ANGLE)
        readings, course = self._answer.readings if self._answer else [], self.course
        # While a recording plays, only the cursor moves.
        drawn = course and (course, course.measured_frames, pick, [(each.name, each.colours) for each in readings])
        if drawn and drawn == self._drawn:
            return
        self._drawn, chart = drawn, self._chart(pick)
        places = {reading.name: index for index, reading in enumerate(readings)}
        by_colour = self._colour is None and any(len(each.colours) > 1 for each in readings)
        inks = [theme.CHANNEL_COLOURS[c.colour] if by_colour else colour_of(places[c.region]) for c in chart.curves]
        self._inks = inks
        self.view.show_chart(chart, inks)
        say(self.caption, chart.caption if chart.curves else "")

    def _chart(self, pick: Pick) -> Chart:
        answer, courses = self._answer, self._courses
        if answer is None:
            return Chart()
        if self.page is not PlotPage.TIME:
            return _STILL_CHARTS[self.page](answer, pick)
        if courses.plan is None or not answer.readings:
            return charts.recent_chart(answer, pick, self._recent)
        if course := courses.course:
            return charts.course_chart(course, answer.readings, pick)
        changed = "The regions or the settings have changed. " * courses.is_outdated
        return Chart(note=f"{changed}Press Measure all frames, above, to plot the {courses.plan.count} frames.")
