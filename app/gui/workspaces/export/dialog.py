"""The export dialog: the frame on screen, a range, or all that is open."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QRadioButton, QWidget
from rich.filesize import decimal

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.notices import batch_warnings
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, explain, number_box, paragraph, plain_label
from polarlab.app.gui.widgets.dialog import HeadedDialog
from polarlab.app.gui.widgets.layouts import row
from polarlab.app.gui.widgets.words import cause_words, report_words, warning_words
from polarlab.app.gui.workspaces.export.choices import Screen
from polarlab.app.gui.workspaces.export.form import ExportForm
from polarlab.app.workflows.batch import ExportSettings, Report, run_batch
from polarlab.app.workflows.batch.selection import Selection
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.products import DEFAULT_PRODUCTS

_SETTLING_MS = 200


@dataclass(frozen=True)
class ExportSubject:
    """What is open. `whole` has no paths for a camera."""

    name: str
    shown: Selection
    whole: Selection
    count: int = 1
    noun: str = "frame"
    has_mosaic: bool = True
    screen: Screen | None = None


class ExportDialog(HeadedDialog):
    def __init__(self, subject: ExportSubject, services: Services, parent: QWidget) -> None:
        super().__init__(parent, "Export", "Export")
        self._subject, self._services = subject, services
        self._sizing: Job | None = None
        self.heading.setText(self.fontMetrics().elidedText(subject.name, Qt.TextElideMode.ElideMiddle, 320))
        self.one_button = QRadioButton(f"The {subject.noun} on screen")
        self.range_button = QRadioButton(f"{subject.noun.capitalize()}s")
        self.all_button = QRadioButton(f"All {subject.count} {subject.noun}s")
        explain(self.one_button, "As it was when this dialog opened")
        explain(self.range_button, "From one to another, both included")
        explain(self.all_button, "Everything that is open")
        self.first_box = number_box("The first to export, counted from 1")
        self.last_box = number_box("The last to export. It is included.")
        for box, value in ((self.first_box, 1), (self.last_box, subject.count)):
            box.setRange(1, subject.count)
            box.setValue(value)
            box.valueChanged.connect(self.range_button.click)
        (self.all_button if subject.noun == "scene" and subject.count > 1 else self.one_button).setChecked(True)
        self.form = ExportForm(services)
        item = subject.shown.item
        if subject.screen and item:
            colours = item.layout.colours if isinstance(item, RawFrame) else item.colours
            self.form.follow(subject.screen, has_colour=colours == 3)
        if not subject.has_mosaic:
            self.form.rule_out({"raw": "Its channels are whole, so it has no raw mosaic."})
        elif isinstance(item, RawFrame) and not item.layout.is_polarized:
            self.form.rule_out(dict.fromkeys(DEFAULT_PRODUCTS, "This sensor measures no polarization."))
        self.size_label = paragraph()
        self.size_label.setMinimumHeight(50)
        self.size_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.accept_button.setDefault(True)
        explain(self.accept_button, "It runs in the background, with its progress in the status bar")

        self.column.addWidget(self.one_button)
        ranging = (self.range_button, self.first_box, plain_label(" to "), self.last_box)
        self.column.addLayout(row(*ranging))
        self.column.addWidget(self.all_button)
        self.column.addSpacing(8)
        for widget in (self.form, self.size_label, self.buttons):
            self.column.addWidget(widget)
        for each in (*ranging, self.all_button):
            each.setVisible(subject.count > 1)
        self.setMinimumWidth(460)

        self._timer = QTimer(self, interval=_SETTLING_MS, singleShot=True)
        self._timer.timeout.connect(self._measure)
        for button in (self.one_button, self.range_button, self.all_button):
            button.clicked.connect(self._on_change)
        self.form.changed.connect(self._on_change)
        self.finished.connect(self._stop_measuring)
        self._on_change()

    def _selection(self) -> Selection:
        if self.one_button.isChecked():
            return self._subject.shown
        if self.all_button.isChecked():
            return self._subject.whole
        first, last = sorted(round(box.value()) for box in (self.first_box, self.last_box))
        return replace(self._subject.whole, positions=range(first - 1, last))

    def _settings(self) -> Callable[[], ExportSettings]:
        """A reopened export is shown as it was calibrated, whatever is chosen for the camera's frames."""
        return self.form.settings("stored" if isinstance(self._subject.shown.item, PolarImage) else None)

    def _say(self, words: str, colour: str, obstacle: str | None = None) -> None:
        self.size_label.setText(words[:400])
        self.size_label.setStyleSheet(f"color: {colour}")
        disable_because(self.accept_button, obstacle)

    def _refuse(self, error: BaseException) -> None:
        self._say(operator_message(error), theme.WARNING, operator_message(error))

    def _stop_measuring(self) -> None:
        self._timer.stop()
        if self._sizing:
            self._sizing.cancel.set()

    def _fit_height(self) -> None:
        self.form.rows.activate()
        self.column.activate()
        self.resize(self.width(), self.minimumSizeHint().height())

    def _on_change(self) -> None:
        self._stop_measuring()
        # The form shows only the rows that apply.
        QTimer.singleShot(0, self, self._fit_height)
        try:
            self.form.settings()
        except PolarlabError as error:
            self._refuse(error)
        else:
            self._say("Working out the size…", theme.MUTED)
            self._timer.start()

    def _measure(self) -> None:
        selection, folder, settings = self._selection(), self.form.destination.folder, self._settings()
        warnings: list[str] = []

        @batch_warnings(warnings.append)
        def work(job: Job) -> tuple[Report, int]:
            plan = selection.plan(folder, settings(), job.cancel)
            return plan.report(), plan.free_bytes

        self._sizing = self._services.jobs.start("", work, partial(self._show_size, warnings), self._refuse)

    def _show_size(self, warnings: list[str], found: tuple[Report, int]) -> None:
        report, free_bytes = found
        is_compressed = self.form.smaller.compress_box.isChecked()
        words = f"{report_words(report, is_compressed=is_compressed)} · {decimal(free_bytes)} free"
        fault = cause_words(report.failures[0].message) if report.failures else warning_words(warnings)
        if sum(outcome.size_bytes for outcome in report.outcomes) > free_bytes:
            fault = "That may not fit. Choose less, or another disk."
        self._say(f"{words}\n{fault}".strip(), theme.WARNING if fault else theme.TEXT)

    def accept(self) -> None:
        selection, folder, settings = self._selection(), self.form.destination.folder, self._settings()

        def work(job: Job) -> Report:
            plan = selection.plan(folder, settings(), job.cancel)
            report = run_batch(plan, progress=job.report_progress, cancel=job.cancel)
            if report.failures:  # A failed job keeps a closing window open, so that the operator sees it.
                raise PolarlabError(f"Export: {report_words(report)}. {cause_words(report.failures[0].message)}")
            return report

        def announce(report: Report) -> None:
            services.announce(f"Export to {folder}: {report_words(report)}")

        services = self._services
        services.jobs.start("Exporting", work, announce, must_finish=True)
        super().accept()
