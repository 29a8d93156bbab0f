"""Training a design from a recipe, and watching its losses."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.task import TaskPage, why_no_training
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, number_box, paragraph, push_button, say
from polarlab.app.gui.widgets.layouts import column, form
from polarlab.app.gui.widgets.plots import small_plot
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.results import PictureView, lay_out_page
from polarlab.app.gui.widgets.saving import Destination, ask_for_file, unused_path
from polarlab.app.gui.workspaces.meta.controls import LIGHT_WORDS, narrow_box, select, select_file
from polarlab.app.workflows.live.saving.tables import Curve, LinePlot
from polarlab.app.workflows.meta.train import checkpoint_of, train
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.recipe_file import load_recipe, shipped_recipe_names

_CURVES = (("Training", theme.ACCENT), ("Validation", theme.WARNING))
_MIN_VALIDATIONS = 20
_GRATING_INVITATION = "Click Train to search for this grating's pillars. Then click Use this design to see it work."


class _Remembered(Remembered):
    """The last run, so that it can be resumed after a restart."""

    output: Path | None = None
    recipe: dict[str, Any] = Field(default_factory=dict)


class DesignTrainPage(TaskPage):
    title = "Train"
    tip = "Start a new run"
    invitation = "Choose a recipe and click Train. The losses will be plotted here as it runs."
    use_requested = Signal(object)
    """With the design's path."""
    _heard_losses = Signal(object)
    _heard_note = Signal(str)

    def __init__(self, services: Services) -> None:
        self.waiting = PictureView()
        self.resume_button = push_button(
            "Resume", "Go on with the last run, from its checkpoint", lambda: self._resume()
        )
        super().__init__(services, self.waiting, self.resume_button)
        self.trained: Path | None = None
        self.losses: list[tuple[int, float, float]] = []
        self._last = services.settings.section("meta-training", _Remembered)
        self._recipe: Recipe | None = None
        self._curves: list[Any] = []
        self.recipe_box = narrow_box("What to train: a shipped recipe, or a TOML file")
        self.summary, self.notes = paragraph("muted"), paragraph("muted")
        self.steps_box = number_box("Steps of training. It stops sooner if it no longer improves.", step=100)
        self.steps_box.setRange(1, 100_000_000)
        self.destination = Destination()
        self.use_button = push_button("Use this design", "Simulate it", lambda: self.use_requested.emit(self.trained))
        self._views = QStackedWidget()
        self._views.addWidget(self.waiting)
        options = QWidget()
        self._rows = rows = form(options)
        rows.addRow("Recipe", self.recipe_box)
        rows.addRow("", push_button("Open a recipe…", "Train from a TOML file of your own", self._browse))
        rows.addRow(self.summary)
        rows.addRow("Steps", self.steps_box)
        rows.addRow("Save in", self.destination)
        panel = lay_out_page(self, self._views)
        panel.add_section("Recipe", options)
        panel.add_section("Run", column(self.controls, self.notes, self.use_button))
        self.recipe_box.activated.connect(self._read_recipe)
        self._heard_losses.connect(self._add_losses, Qt.ConnectionType.QueuedConnection)
        self._heard_note.connect(self._add_note, Qt.ConnectionType.QueuedConnection)
        self.notes.hide()
        self.refresh()

    def choose_file(self, path: Path) -> None:
        select_file(self.recipe_box, path)
        self._read_recipe()

    def showEvent(self, event: QShowEvent) -> None:
        """The plot and the recipes wait until they are wanted, so that the window opens sooner."""
        if self._curves:
            return
        self.plot = small_plot(0)
        self.plot.setMaximumHeight(100_000)
        self.plot.getAxis("bottom").setHeight(None)
        self.plot.setLabels(left="Loss", bottom="Step")
        self.plot.getAxis("left").enableAutoSIPrefix(False)
        self.plot.getAxis("bottom").enableAutoSIPrefix(False)
        self.plot.addLegend(offset=(-20, 20), labelTextColor=theme.TEXT)
        self._curves = [
            self.plot.plot(
                name=name, pen=colour, antialias=True, symbol="o", symbolSize=5, symbolBrush=colour, symbolPen=None
            )
            for name, colour in _CURVES
        ]
        offer_saving(self.plot, self.services, "losses", plot=self._loss_plot)
        self._views.addWidget(self.plot)
        for place, name in enumerate(shipped_recipe_names()):
            self.recipe_box.insertItem(place, name, name)
        if self._recipe is None:
            select(self.recipe_box, "two-cores")
            self._read_recipe()

    def _browse(self) -> None:
        ask_for_file(self, "Open a recipe", self.destination.folder, self.choose_file, "Recipes (*.toml)")

    def _read_recipe(self) -> None:
        try:
            self._recipe = recipe = load_recipe(self.recipe_box.currentData())
        except PolarlabError as error:
            self._recipe = None
            self.summary.clear()
            self.services.banner.show_error(error)
        else:
            self.steps_box.setValue(recipe.steps)
            self.summary.setText(_summary(recipe))
        self._rows.setRowVisible(self.steps_box, not self._makes_grating)
        self.invitation = _GRATING_INVITATION if self._makes_grating else DesignTrainPage.invitation
        self.refresh()

    @property
    def _makes_grating(self) -> bool:
        """A grating is searched for, with no torch, steps or checkpoint."""
        return self._recipe is not None and self._recipe.mask == "grating"

    def obstacle(self) -> str | None:
        if self._makes_grating:
            return None
        return why_no_training("Training") if self._recipe else "Choose a recipe that can be read."

    def refresh(self) -> None:
        super().refresh()
        unfinished = why_no_training("Training") if self._unfinished else "No run was left unfinished."
        disable_because(self.resume_button, "A run is under way." if self.job else unfinished)
        disable_because(self.use_button, None if self.trained else "Train a design first.")

    @property
    def _unfinished(self) -> Path | None:
        """The design that the last run was to make, if Resume can still make it."""
        output = self._last.output
        return output if output and not self.job and checkpoint_of(output).exists() else None

    def start(self) -> None:
        if self._recipe is None:
            return
        begin = partial(self._begin, self._recipe)
        if (unfinished := self._unfinished) and not self._makes_grating:
            words = (
                f"The run for {unfinished.name} is unfinished, and Resume goes on with the last run only. Start anew?"
            )
            confirm(self, "Start a new run", words, yes="Start anew", no="Keep it", on_yes=begin)
        else:
            begin()

    def _begin(self, recipe: Recipe) -> None:
        steps = round(self.steps_box.value())
        if steps != recipe.steps:
            # A shortened run would otherwise draw a curve of one point.
            every = min(recipe.validate_every, max(steps // _MIN_VALIDATIONS, 1))
            recipe = Recipe.model_validate(recipe.model_dump() | {"steps": steps, "validate_every": every})
        stem = Path(self.recipe_box.currentData()).stem
        self._run(recipe, unused_path(self.destination.folder, stem, ".npz", beside=checkpoint_of(Path(".npz")).name))

    def _resume(self) -> None:
        try:
            recipe = Recipe.model_validate(self._last.recipe)
        except ValueError:
            self.controls.fail(
                PolarlabError("The last run's recipe was not kept. Resume it with `polarlab meta train`.")
            )
        else:
            if self._last.output:
                self._run(recipe, self._last.output)

    def _run(self, recipe: Recipe, output: Path) -> None:
        def work(job: Job) -> None:
            train(
                recipe,
                output,
                in_subprocess=True,
                progress=job.report_progress,
                on_losses=lambda *row: self._heard_losses.emit(row),
                on_note=self._heard_note.emit,
                cancel=job.cancel,
            )

        def done(_: None) -> None:
            self.trained = output
            self.controls.say(f"Saved {output.name}.")
            self.services.announce(f"Saved {output}")

        if is_resumable := recipe.mask != "grating":
            self._last.output, self._last.recipe = output, recipe.model_dump(mode="json")
        self.trained, self.losses = None, []
        say(self.notes, "")
        self._views.setCurrentWidget(self.waiting)
        for curve in self._curves:
            curve.setData([], [])
        self.plot.setXRange(0, recipe.steps)
        # Closing the window cancels the run, which leaves a checkpoint.
        self.controls.run(f"Training {output.stem}", work, done, resumable=is_resumable)

    def _add_note(self, note: str) -> None:
        say(self.notes, f"{self.notes.text()} {note}".strip())

    def _loss_plot(self) -> LinePlot | None:
        if not self.losses:
            return None
        steps, *losses = map(np.array, zip(*self.losses, strict=True))
        curves = [Curve(name, steps, values, colour) for (name, colour), values in zip(_CURVES, losses, strict=True)]
        return LinePlot("Step", "Loss", curves)

    def _add_losses(self, row: tuple[int, float, float]) -> None:
        self.losses.append(row)
        steps, *losses = zip(*self.losses, strict=True)
        for curve, values in zip(self._curves, losses, strict=True):
            curve.setData(steps, values)
        self.plot.setYRange(0, max(map(max, losses)))
        self._views.setCurrentWidget(self.plot)
        if self.job:
            self.controls.say(f"Step {row[0]}: training loss {row[1]:.4g}, validation loss {row[2]:.4g}.", theme.MUTED)


def _summary(recipe: Recipe) -> str:
    colours, light = "RGB" if recipe.colours == "rgb" else "mono", LIGHT_WORDS[recipe.light]
    if recipe.mask == "grating":
        return f"A grating, {colours}. Scenes of {recipe.scene_px} pixels, in lines {recipe.bandwidth_nm:g} nm wide."
    return f"Stage {recipe.stage}, {colours}, mask: {recipe.mask}. A {recipe.sensor_px}-pixel sensor in {light}."
