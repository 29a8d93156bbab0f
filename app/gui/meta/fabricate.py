"""Exporting the chosen design for fabrication."""

from pathlib import Path

from PySide6.QtGui import QFontDatabase, QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from polarlab.app.gui.banner import show_in_desktop
from polarlab.app.gui.datasets.parts import lay_out_page
from polarlab.app.gui.jobs import Job
from polarlab.app.gui.meta.controls import narrow_box
from polarlab.app.gui.saving import Destination, unused_path
from polarlab.app.gui.task import TaskControls
from polarlab.app.gui.widgets import column, disable_because, form, number_box, paragraph, push_button
from polarlab.app.gui.workspace import Services
from polarlab.processing.metaoptics.design import Design


class FabricatePage(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self.folder: Path | None = None
        self._name, self._was_shown = "", False
        self._design: Design | None = None
        self._size_px: int | None = None
        self.report = QPlainTextEdit(readOnly=True)
        self.report.setPlaceholderText(
            "Click Export to check the design and write its layout. The report will appear here."
        )
        self.report.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.design_label = paragraph()
        self.feature_box = number_box("A design with a smaller pillar side is refused", " nm", step=5)
        self.gap_box = number_box("A design with a narrower gap between pillars is refused", " nm", step=5)
        for box in (self.feature_box, self.gap_box):
            box.setRange(0, 10_000)
        self.rescore_box = narrow_box(
            "Where the pillars' transmissions come from when the design is scored again",
            ("Solver (minutes)", None),
            ("Library's table (seconds)", "table"),
        )
        self.destination = Destination()
        self.start_button = push_button("Export", "Write GDSII, geometry tables and a report", self._start)
        self.show_button = push_button("Show the folder", "Open it in the file manager", self._show_folder)
        self.task = TaskControls(services, self.start_button)
        options = QWidget()
        rows = form(options)
        rows.addRow("Design", self.design_label)
        rows.addRow("Least side", self.feature_box)
        rows.addRow("Least gap", self.gap_box)
        rows.addRow("Re-score", self.rescore_box)
        rows.addRow("Save in", self.destination)
        panel = lay_out_page(self, self.report)
        panel.add_section("Layout", options)
        panel.add_section("Export", column(self.task, self.show_button))
        self.task.refreshed.connect(self._enable)
        self._enable()

    def set_design(self, name: str, design: Design | None, sensor_px: int | None = None) -> None:
        """A design that can be scaled is drawn for the sensor that is being simulated."""
        self._name, self._design = name, design
        self._size_px = sensor_px if design and design.is_scalable else None
        side = design and (self._size_px or design.recipe.sensor_px)
        self.design_label.setText(f"{Path(name).stem}, for a sensor of {side} × {side}" if design else "")
        self._enable()

    def showEvent(self, event: QShowEvent) -> None:
        # The export brings in Matplotlib, which would slow the opening of the window.
        from polarlab.app.workflows.meta.export import ExportSettings

        if not self._was_shown:
            self._was_shown = True
            self.feature_box.setValue(ExportSettings.min_feature_nm)
            self.gap_box.setValue(ExportSettings.min_gap_nm)

    def _enable(self) -> None:
        obstacle = None if self._design else "Choose a design on the Camera page."
        disable_because(self.start_button, "It is running." if self.task.job else obstacle)
        disable_because(self.show_button, None if self.folder else "Export a design first.")

    def _show_folder(self) -> None:
        if self.folder:
            show_in_desktop(self.folder)

    def _start(self) -> None:
        from polarlab.app.workflows.meta.export import ExportResult, ExportSettings, export_design

        folder = unused_path(self.destination.folder, f"{Path(self._name).stem}-fabrication")
        settings = ExportSettings(
            self._name,
            folder,
            size_px=self._size_px,
            min_feature_nm=self.feature_box.value(),
            min_gap_nm=self.gap_box.value(),
            rescore=self.rescore_box.currentData(),
        )

        def work(job: Job) -> ExportResult:
            return export_design(settings, progress=job.report_progress, cancel=job.cancel)

        def done(result: ExportResult) -> None:
            self.folder = folder
            self.report.setPlainText(result.summary)
            self.task.say(f"Saved {len(result.paths)} files in {folder.name}.")

        self.folder = None
        self.report.clear()
        self.task.run(f"Exporting {Path(self._name).stem}", work, done, must_finish=True)
