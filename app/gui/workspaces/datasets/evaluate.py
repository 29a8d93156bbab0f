"""Scoring methods and models on the open dataset."""

from dataclasses import astuple
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import (
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
)

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import grabber, offer_saving
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.model_box import MODEL_FILTER
from polarlab.app.gui.viewer.views import method_name
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import (
    check_box,
    choice_box,
    disable_because,
    explain,
    image_over,
    paragraph,
    plain_tip,
    push_button,
    say,
)
from polarlab.app.gui.widgets.layouts import column, side_by_side
from polarlab.app.gui.widgets.results import PictureView, lay_out_page
from polarlab.app.gui.widgets.saving import ask_for_file
from polarlab.app.gui.workspaces.datasets.annotations import Annotations
from polarlab.app.gui.workspaces.datasets.page import DatasetPage, SceneChoice
from polarlab.app.workflows.datasets.browse import Listing
from polarlab.app.workflows.datasets.evaluate import EvaluateSettings, Evaluation, evaluate
from polarlab.app.workflows.datasets.evaluation_report import HEADINGS, format_scores, write_report
from polarlab.app.workflows.live.saving.tables import NumberTable
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.words import counted
from polarlab.processing.demosaic import LEARNED_METHODS, METHODS
from polarlab.processing.images.metrics import DEFINITIONS, Scores

_MAX_PICTURES = 100
_UNFOLD = "Unfold a method for each scene's scores, and click a scene for its crops"
_VALUE = Qt.ItemDataRole.UserRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class EvaluatePage(DatasetPage):
    title = "Evaluate"
    tip = "Mosaic each scene, recover it with each method, and compare with the truth"
    invitation = "Choose methods and click Evaluate, for their scores and for crops with error maps."

    def __init__(self, services: Services, annotations: Annotations) -> None:
        self.picture = PictureView()
        super().__init__(services, annotations, self.picture)
        self.evaluation: Evaluation | None = None
        self._pictures: dict[str, QImage] = {}
        self.table = self._table()
        offer_saving(self.table, services, self.file_stem, picture=grabber(self.table), numbers=self._numbers)
        self.scope, self.caution = paragraph("muted"), paragraph("warning")
        self.scope.setContentsMargins(8, 4, 8, 0)
        self.caution.setContentsMargins(8, 0, 8, 0)
        self.caution.hide()
        self.method_boxes = {
            method: check_box(method_name(method), "Score this method", checked=METHODS[method].scored_by_default)
            for method in METHODS
        }
        self.models = QListWidget()
        self.models.setFixedHeight(62)
        explain(self.models, "The learned methods are scored with each model that is ticked")
        self.add_model(None)
        self.scenes = SceneChoice("Score scenes tagged train too")
        self.mono_box = check_box("As a sensor without colour", "Mosaic for the IMX250MZR rather than the IMX250MYR")
        self.gain_box = choice_box(
            "Add the noise of Sony's sensor to each mosaic. Methods that denoise are told its level.",
            [("No added noise", None), *((f"Noise of {gain_db} dB of gain", gain_db) for gain_db in (0, 12, 24, 36))],
        )
        self.save_buttons = {
            kind: push_button(
                f"Save {kind.upper()}…", "Save the means and every scene's scores", partial(self._ask, kind)
            )
            for kind in ("csv", "json")
        }
        boxes = list(self.method_boxes.values())
        pairs = (side_by_side(*boxes[start : start + 2]) for start in range(0, len(boxes), 2))
        self.add_button = push_button("Add a model…", "A model from Train, or from polarlab train", self._browse)
        results = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for widget in (self.table, column(self.caution, self.picture)):
            results.addWidget(widget)
        results.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        results.setStretchFactor(1, 1)
        results.setSizes([160, 400])
        panel = lay_out_page(self, self.scope, results)
        panel.add_section("Methods", column(*pairs, self.mono_box, self.gain_box))
        panel.add_section("Models", column(self.models, self.add_button))
        panel.add_section("Scenes", self.scenes)
        panel.add_section("Scores", column(self.controls, side_by_side(*self.save_buttons.values())))
        for box in boxes:
            box.toggled.connect(self.refresh)
        self.models.itemChanged.connect(self.refresh)
        self._show(None, {})
        self.refresh()

    def add_model(self, path: Path | None) -> None:
        if path not in self._models():
            item = QListWidgetItem(path.stem if path else "Shipped", self.models)
            item.setData(_VALUE, str(path or ""))
            item.setToolTip(plain_tip(str(path or "The model that comes with Polarlab")))
        self._models()[path].setCheckState(Qt.CheckState.Checked)

    def obstacle(self) -> str | None:
        methods, models = self._ticked()
        unticked = None if methods and models else f"Tick at least one {'model' if methods else 'method'}."
        return super().obstacle() or unticked

    def refresh(self) -> None:
        super().refresh()
        # The last scores stay until new ones replace them, and must not pass for those of the work under way.
        disable_because(self.table, "These are the last scores. New ones are on their way." if self.job else None)

    def begin(self, listing: Listing) -> None:
        methods, models = self._ticked()
        settings = EvaluateSettings(
            listing.path,
            methods,
            models,
            mono=self.mono_box.isChecked(),
            gain_db=self.gain_box.currentData(),
            **listing.levels,
            **self.scenes.settings(),
        )
        pictures: dict[str, QImage] = {}

        def keep(name: str, pixels: Bytes) -> None:
            if len(pictures) < _MAX_PICTURES:
                pictures[name] = image_over(pixels).copy()

        def work(job: Job) -> Evaluation:
            return evaluate(settings, progress=job.report_progress, cancel=job.cancel, on_picture=keep)

        self.controls.run(f"Evaluating on {listing.name}", work, lambda evaluation: self._show(evaluation, pictures))

    def show_crops(self, scene: str) -> None:
        if scene in self._pictures:
            self.picture.show_image(self._pictures[scene])
        elif self.evaluation:
            is_scored = scene in self.evaluation.results[0].scenes
            limit = f"There are crops of the first {_MAX_PICTURES} scored scenes only."
            self.services.status_bar.showMessage(limit if is_scored else f"{scene} was not scored.", 5000)

    def _ticked(self) -> tuple[tuple[str, ...], tuple[Path | None, ...]]:
        methods = tuple(method for method, box in self.method_boxes.items() if box.isChecked())
        models = tuple(path for path, item in self._models().items() if item.checkState() is Qt.CheckState.Checked)
        return methods, models if set(methods) & set(LEARNED_METHODS) else (None,)

    def _table(self) -> QTreeWidget:
        table = QTreeWidget()
        table.setHeaderLabels(["Method", *HEADINGS])
        table.header().setStretchLastSection(False)
        # A narrow window scrolls, since a score is no use without its method's whole name.
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setMinimumSectionSize(72)
        for index, definition in enumerate(DEFINITIONS.values(), 1):
            table.headerItem().setTextAlignment(index, _RIGHT)
            table.headerItem().setToolTip(index, plain_tip(definition))
        explain(table, _UNFOLD)
        table.currentItemChanged.connect(self._follow_table)
        return table

    def _numbers(self) -> NumberTable:
        rows = []
        for result in self.evaluation.results if self.evaluation else ():
            rows.append([result.label, "Mean", *astuple(result.mean), bool(result.trained_on)])
            rows += (
                [result.label, name, *astuple(each), name in result.trained_on] for name, each in result.scenes.items()
            )
        return NumberTable(["Method", "Scene", *HEADINGS, "Trained on"], rows)

    def _follow_table(self, item: QTreeWidgetItem | None) -> None:
        if item is not None and item.parent() is not None:
            self.show_crops(item.text(0))

    def _models(self) -> dict[Path | None, QListWidgetItem]:
        items = map(self.models.item, range(self.models.count()))
        return {Path(item.data(_VALUE)) if item.data(_VALUE) else None: item for item in items}

    def _browse(self) -> None:
        ask_for_file(self, "Add a model", default_output_folder(), self.add_model, MODEL_FILTER)

    def _show(self, evaluation: Evaluation | None, pictures: dict[str, QImage]) -> None:
        self.evaluation, self._pictures = evaluation, pictures
        self.table.clear()
        self.scope.hide()
        self.table.setVisible(evaluation is not None)
        self.picture.show_image(next(iter(pictures.values()), QImage()))
        say(self.caution, "\n".join(evaluation.warnings) if evaluation else "")
        for button in self.save_buttons.values():
            disable_because(button, None if evaluation else "Evaluate first.")
        if evaluation is None:
            return
        for result in evaluation.results:
            self.table.addTopLevelItem(line := _line(result.label, result.mean, bool(result.trained_on)))
            line.addChildren([_line(name, scores, name in result.trained_on) for name, scores in result.scenes.items()])
        count = len(evaluation.results[0].scenes)
        scope = f"{counted(count, 'scene')} of {evaluation.dataset}, as {evaluation.sensor}"
        say(self.scope, f"Means over {scope}")
        self.controls.say("\n\n".join((f"{_UNFOLD}.", *evaluation.notes)))

    def _ask(self, kind: str) -> None:
        if evaluation := self.evaluation:
            suggestion = default_output_folder() / f"{evaluation.dataset}-scores.{kind}"
            self.services.ask_and_save(
                self,
                "the scores",
                suggestion,
                lambda path: write_report(path, evaluation, kind, per_scene=True, overwrite=True),
            )


def _line(label: str, scores: Scores, is_flattered: bool) -> QTreeWidgetItem:
    item = QTreeWidgetItem([label, *format_scores(scores)])
    for index in range(1, item.columnCount()):
        item.setTextAlignment(index, _RIGHT)
        item.setForeground(index, QColor(theme.WARNING if is_flattered else theme.TEXT))
    return item
