"""Runs the self-test on the connected devices, and saves its report."""

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog, QProgressBar, QVBoxLayout, QWidget

from polarlab.app.gui.devices.found import wrapped_label
from polarlab.app.gui.jobs import Job
from polarlab.app.gui.widgets import disable_because, file_dialog, push_button, row
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.devices import Outcome, SelfTestReport, Subject, self_test

_BORROWER = "the self-test"
_FAILURES_SHOWN = 3


class SelfTestSection(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._job: Job | None = None
        self.report: SelfTestReport | None = None
        tip = "Exercise each connected device, and put it back as it was. The motors will move."
        self.run_button = push_button("Run", tip, self._run_or_cancel)
        self.save_button = push_button("Save the report…", "Save it as text, to keep or to send", self._ask_path)
        self.bar = QProgressBar(textVisible=False, maximum=100)
        self.result_label = wrapped_label("Tests what is connected. Motors will move.", "muted")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(self.result_label)
        column.addWidget(self.bar)
        column.addLayout(row(self.run_button, self.save_button))
        self._timer = QTimer(self, interval=150)
        self._timer.timeout.connect(self.show_availability)

    def show_availability(self) -> None:
        if self._job and self._job not in self._services.jobs.running:
            if self.report is None:
                self.result_label.setText("The self-test was stopped, and made no report.")
            self._job = None
            self._timer.stop()
        job = self._job
        self.bar.setVisible(job is not None)
        self.bar.setValue(round(100 * (job.fraction or 0)) if job else 0)
        self.run_button.setText("Cancel" if job else "Run")
        disable_because(self.run_button, None if job or self._subjects() else "Connect a device first.")
        disable_because(self.save_button, None if self.report else "Run the self-test first.")

    def _subjects(self) -> list[Subject]:
        services, subjects = self._services, []
        camera, motors = services.feed.state.camera, services.device_feed.state
        if camera:
            subjects.append(Subject(camera.info.id, "camera", partial(services.session.borrow_camera, _BORROWER)))
        if info := motors.rotator.info:
            subjects.append(Subject(info.id, "rotator", partial(services.devices.borrow_rotator, _BORROWER)))
        if info := motors.wheel.info:
            subjects.append(Subject(info.id, "wheel", partial(services.devices.borrow_wheel, _BORROWER)))
        return subjects

    def _run_or_cancel(self) -> None:
        if self._job:
            self._job.cancel.set()
            return
        subjects, problems = self._subjects(), self._services.device_feed.state.found.problems
        self.report = None
        self.result_label.setText("Testing…")
        self._job = self._services.jobs.start(
            "Testing the devices",
            lambda job: self_test(subjects, problems=problems, progress=job.report_progress, cancel=job.cancel),
            self._show_report,
        )
        self._timer.start()
        self.show_availability()

    def _show_report(self, report: SelfTestReport) -> None:
        self.report = report
        failures = [
            f"{device.name}, {check.name}: {check.detail}"
            for device in report.devices
            for check in device.checks
            if check.outcome is Outcome.FAILED
        ]
        simulated = [f"{device.name} is SIMULATED." for device in report.devices if device.simulated]
        self.result_label.setText("\n".join((report.summary, *failures[:_FAILURES_SHOWN], *simulated)))
        self.show_availability()

    def _ask_path(self) -> None:
        if (report := self.report) is None:
            return
        dialog = file_dialog(self, "Save the self-test's report", Path.home(), QFileDialog.FileMode.AnyFile)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("txt")
        dialog.selectFile(f"polarlab-self-test-{datetime.fromisoformat(report.started):%Y%m%d-%H%M%S}.txt")
        dialog.fileSelected.connect(lambda name: self._save(report, Path(name)))
        dialog.open()

    def _save(self, report: SelfTestReport, path: Path) -> None:
        # The dialog has asked before replacing a file.
        self._services.jobs.start(
            "Saving the report",
            lambda _: report.write(path, overwrite=True),
            lambda _: self._services.status_bar.showMessage(f"Saved {path}", 20_000),
            must_finish=True,
        )
