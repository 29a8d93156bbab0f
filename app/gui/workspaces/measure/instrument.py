"""Where a measurement is read: the readout, its circumstances, the plots and the table."""

from collections.abc import Sequence
from typing import Literal

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import paragraph, say
from polarlab.app.gui.widgets.layouts import column, stack
from polarlab.app.gui.workspaces.measure.course_switch import CourseSwitch
from polarlab.app.gui.workspaces.measure.plots import PlotPage, Plots
from polarlab.app.gui.workspaces.measure.readout import Readout
from polarlab.app.gui.workspaces.measure.table import RegionTable, stem_of
from polarlab.app.workflows.live.saving.tables import NumberTable
from polarlab.app.workflows.measuring.live import MeasureAnswer
from polarlab.processing.experiments import columns_of
from polarlab.processing.experiments.experiment import DOLP
from polarlab.processing.experiments.table import cells_of, rows_of
from polarlab.processing.images.items import layout_of
from polarlab.processing.storage.metadata import Record

_MIN_WIDTH_PX = 400
_MAX_NOTES_PX = 84


class InstrumentState(Record):
    colour: Literal[0, 1, 2] | None = 1
    """None stands for all."""
    page: PlotPage = PlotPage.HISTOGRAM
    quantity: str = DOLP.key


class _Remembered(Remembered):
    shown: InstrumentState = InstrumentState()


class InstrumentControls(QWidget):
    """The table is wider than the rest, so its owner places it."""

    def __init__(self, services: Services, courses: CourseSwitch) -> None:
        super().__init__()
        self._services = services
        self._answer: MeasureAnswer | None = None
        self._selected: int | None = None
        self._pictured: int | None = None
        self._notice = ""
        self.readout, self.plots, self.table = Readout(), Plots(services, courses), RegionTable()
        self.status, self.caution = paragraph("muted"), paragraph("warning")
        self._words = column(self.status, self.caution)
        self._words.setContentsMargins(14, 4, 10, 4)
        self._notes = QScrollArea(widgetResizable=True, alignment=Qt.AlignmentFlag.AlignTop)
        self._notes.setWidget(self._words)
        self._notes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._notes.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setLayout(stack(self.readout, self._notes, self.plots, grows=self.plots))
        self.setMinimumWidth(_MIN_WIDTH_PX)
        self.table_saving = offer_saving(
            self.table,
            services,
            lambda: f"{stem_of(self._answer)}.regions",
            picture=lambda: self.table.picture() if self.table.rowCount() else None,
            numbers=self._numbers,
        )
        self.readout.colour_box.currentIndexChanged.connect(self._show)
        self.plots.view.scrubbed.connect(self._scrub)
        self._remembered = services.settings.section("instrument", _Remembered)
        self.restore(self._remembered.shown)

    def remember(self) -> None:
        self._remembered.shown = self.state()

    def state(self) -> InstrumentState:
        return InstrumentState.model_validate(
            {"colour": self.readout.colour, "page": self.plots.page, "quantity": self.plots.wanted}
        )

    def restore(self, state: InstrumentState) -> None:
        self.plots.page = state.page
        self.plots.want(state.quantity)
        self.readout.colour = state.colour

    def show_answer(self, answer: MeasureAnswer | None, selected: int | None, notice: str) -> None:
        """The notice stands in for missing readings."""
        self._answer, self._selected, self._notice = answer, selected, notice
        if answer and answer.frame:
            self.readout.colour_box.setVisible(layout_of(answer.frame).colours > 1)
        say(self.status, answer.statement if answer else "")
        self._show()

    def follow_colour(self, pictured: int | None) -> None:
        """Choosing one colour for the picture chooses it for the numbers."""
        if pictured not in (None, self._pictured) and self.readout.colour is not None:
            self.readout.colour = pictured
        self._pictured = pictured

    def select(self, index: int | None) -> None:
        self._selected = index
        self._show()
        self.table.mark(index)

    def show_cautions(self, cautions: Sequence[str]) -> None:
        say(self.caution, "\n".join(cautions))
        self._fit_notes()

    def copy_table(self) -> None:
        if table := self._numbers():
            QApplication.clipboard().setText(table.as_text("\t"))

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit_notes()
            self._show()
        return super().event(event)

    def _show(self) -> None:
        result, colour = self._answer.result if self._answer else None, self.readout.colour
        self.readout.show_result(result, self._selected)
        self.table.show_result(result, colour, self._notice)
        self.plots.show_answer(self._answer, self._selected, colour)

    def _fit_notes(self) -> None:
        """Many warnings scroll, rather than take the plot's room."""
        self._notes.setFixedHeight(min(max(self._words.heightForWidth(self.width()), 0), _MAX_NOTES_PX))

    def _numbers(self) -> NumberTable | None:
        """Every colour, in the columns of a log."""
        if (answer := self._answer) is None or (result := answer.result) is None:
            return None
        rows = list(map(cells_of, rows_of(result, answer.origin)))
        return NumberTable(columns_of(result.experiment), rows, is_formatted=True)

    def _scrub(self, position: int) -> None:
        self._services.session.pause()
        self._services.session.seek(position)
