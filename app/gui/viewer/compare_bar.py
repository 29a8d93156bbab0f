"""The bar that sets up a comparison of two methods, and saves it."""

from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field
from PySide6.QtCore import Signal
from PySide6.QtGui import QActionGroup

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered, one_of
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.cells import Cells, compared_cells, plain_cells
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, number_box, plain_label
from polarlab.app.gui.widgets.layouts import ToolBar, spacer
from polarlab.app.gui.widgets.saving import ask_where_to_save, unused_path
from polarlab.app.workflows.live.saving.comparison import save_comparison
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.live.view import View
from polarlab.processing.demosaic import METHODS
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import Grid

_NO_METHOD = "No method changes the raw mosaic. Choose another view."
_TOP_PERCENT = (0.1, 100)


class _Remembered(Remembered):
    method: Annotated[str, AfterValidator(one_of(METHODS))] = "bilinear"
    has_wipe: bool = False
    has_difference: bool = True
    top_percent: Annotated[float, Field(ge=_TOP_PERCENT[0], le=_TOP_PERCENT[1])] = (
        100 * DisplaySettings().difference_top
    )


class CompareBar(ToolBar):
    changed = Signal()
    save_requested = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._remembered = remembered = services.settings.section("compare", _Remembered)
        self.method: str | None = None
        """The second method of the cells that were last laid out, if they show one."""
        tip = "Show a second method beside this one, or under a wipe"
        self.open_action = action(self, "C&ompare methods", "C", tip, self.changed.emit, icon="compare", checkable=True)
        self.removeAction(self.open_action)
        self.addWidget(plain_label("Compare with ", "muted"))
        methods = [(method.title, name) for name, method in METHODS.items()]
        self.method_box = choice_box("The second method. It shares the first one's model and noise.", methods)
        self.method_box.setCurrentIndex(self.method_box.findData(remembered.method))
        self.method_box.activated.connect(lambda: self._choose("method", self.method_box.currentData()))
        self.method_box.setMinimumWidth(64)
        self.addWidget(self.method_box)
        self.addSeparator()
        group = QActionGroup(self)
        self.beside_action, self.wipe_action = (
            group.addAction(action(self, text, "", tip, self._choose_arrangement, checkable=True))
            for text, tip in (
                ("Side by side", "Each method has a picture of its own"),
                ("Wipe", "The first method lies left of a line, and the second right of it. Drag the line."),
            )
        )
        (self.wipe_action if remembered.has_wipe else self.beside_action).setChecked(True)
        self.addSeparator()
        tip = "Also show the first method minus the second"
        self.difference_action = action(self, "Difference", "", tip, self._choose_arrangement, checkable=True)
        self.difference_action.setChecked(remembered.has_difference)
        self.top_box = number_box("The ends of the difference's scale, as a share of the product's own", " %", 1)
        self.top_box.setPrefix("± ")
        self.top_box.setRange(*_TOP_PERCENT)
        self.top_box.setValue(remembered.top_percent)
        self.top_box.setFixedWidth(88)
        self.top_box.valueChanged.connect(partial(self._choose, "top_percent"))
        self.addWidget(self.top_box)
        self.addWidget(spacer())
        tip = "Save what is in view by both methods, with their difference, as a figure"
        self.save_action = action(self, "Save the &comparison…", "", tip, self.save_requested.emit, icon="export")
        self.save_action.setIconText("Save figure")
        action(self, "Close", "", "End the comparison", self.open_action.trigger, icon="close")
        self.hide()

    @property
    def difference_top(self) -> float:
        return self._remembered.top_percent / 100

    def lay_out(self, grid: Grid) -> Cells:
        """The cells that show a grid. The bar shows or hides itself to match."""
        remembered, is_open = self._remembered, self.open_action.isChecked() and self.open_action.isEnabled()
        is_raw = any(product.record.from_mosaic for row in grid for product in row)
        self.method = remembered.method if is_open and grid and not is_raw else None
        obstacle = None if self.method else _NO_METHOD if is_open else "Compare two methods first (C)."
        if self.save_action.property("reason") != (obstacle or ""):
            for control in (self.method_box, self.save_action):
                disable_because(control, obstacle)
        self.setVisible(is_open)
        if self.method is None:
            return plain_cells(grid)
        return compared_cells(grid, has_wipe=remembered.has_wipe, has_difference=remembered.has_difference)

    def save(self, state: LiveState, view: View, folder: Path) -> None:
        """The frame is the one on screen now, however long the dialog stays open."""
        if state.raw is None or (shown := Shown.of(state, view)) is None:
            return
        services = self._services

        def start(path: Path) -> None:
            def write(job: Job) -> None:
                save_comparison(path, shown, job.report_progress, job.cancel)

            services.jobs.start(
                "Saving the comparison", write, lambda _: services.announce(f"Saved {path}"), must_finish=True
            )

        ask_where_to_save(self, "Save the comparison", unused_path(folder, "comparison", ".png"), start)

    def _choose_arrangement(self) -> None:
        self._remembered.has_wipe = self.wipe_action.isChecked()
        self._choose("has_difference", self.difference_action.isChecked())

    def _choose(self, name: str, value: object) -> None:
        setattr(self._remembered, name, value)
        self.changed.emit()
