"""The guided step that finds the polarizer's zero and direction."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import QDialog, QProgressBar, QVBoxLayout, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, number_box, paragraph, plain_label, push_button
from polarlab.app.gui.widgets.layouts import row, spacer
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.workspaces.capture.rig_section import RigSection
from polarlab.app.workflows.acquire.kinds.rig import RigCapture
from polarlab.app.workflows.capture.zero import ZeroGuide
from polarlab.app.workflows.runtime.faults import operator_message


class ZeroDialog(QDialog):
    def __init__(self, services: Services, rig: RigSection, slot: int, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("The polarizer's zero and direction")
        self.setMinimumSize(460, 230)
        self._services, self._rig, self._slot = services, rig, slot
        self._guide = ZeroGuide()
        self._job: Job | None = None
        self._next_button: QWidget | None = None
        self.reference_box = number_box("The angle at which you can set the reference most exactly", "°", 2)
        self.reference_box.setRange(-180, 180)
        self.reference_box.valueChanged.connect(self._begin)
        self.instruction = paragraph()
        self.instruction.setFont(theme.font(13))
        self.instruction.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.problem = paragraph("fault")
        self.bar = QProgressBar(textVisible=False)
        self.measure_button = push_button("Measure", "Turn the polarizer through half a turn", self._measure)
        self.use_button = push_button("Use this zero", "Set it, and remember it for this rotator", self._use)
        self.restart_button = push_button("Start again", "Forget what has been measured", self._begin)
        column = QVBoxLayout(self)
        column.setSpacing(10)
        column.addLayout(row(plain_label("The reference's axis"), self.reference_box))
        column.addWidget(self.instruction, 1)
        column.addWidget(self.problem)
        column.addWidget(self.bar)
        cancel_button = push_button("Cancel", "Keep the present zero", self.reject)
        column.addLayout(row(self.restart_button, spacer(), self.measure_button, self.use_button, cancel_button))
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        self._refresh()
        # Not over the middle of the picture, which the operator is to fill with the reference.
        self.move(parent.mapToGlobal(parent.rect().bottomLeft()) + QPoint(8, -self.minimumHeight() - 40))

    def reject(self) -> None:
        if self._guide.result is None:
            super().reject()
        else:
            words = "The zero that was found is not in use yet. Discard it?"
            confirm(self, "Discard the zero", words, yes="Discard", no="Keep", on_yes=super().reject)

    def done(self, result: int) -> None:
        self._timer.stop()
        if self._job:
            self._job.cancel.set()
        super().done(result)
        self.deleteLater()

    def _begin(self) -> None:
        self._guide = ZeroGuide(self.reference_box.value())
        self.problem.clear()
        self._refresh()

    def _refresh(self) -> None:
        guide, job = self._guide, self._job if self._job in self._services.jobs.running else None
        step = f"Step {min(len(guide.fits), 1) + 1} of 2. {guide.instruction}"
        if self._rig.is_simulated:
            step += "\n\nThe simulated rig does this for you."
        self.instruction.setText(
            f"{guide.result}\n\nIt applies once you click Use this zero." if guide.result else step
        )
        self.bar.setValue(round(100 * (job.fraction or 0)) if job else 0)
        busy = "The polarizer is being measured." if job else None
        disable_because(self.reference_box, busy or ("Click Start again to change this." if guide.fits else None))
        disable_because(self.restart_button, busy or (None if guide.fits else "Nothing has been measured yet."))
        disable_because(self.measure_button, busy or ("Both steps are done." if guide.result else None))
        disable_because(self.use_button, busy or (None if guide.result else "Measure both steps first."))
        # The focus leaves a button that is disabled, and Space must not find it on Cancel afterwards.
        wanted = None if job else self.use_button if guide.result else self.measure_button
        if wanted is not self._next_button:
            self._next_button = wanted
            (wanted or self).setFocus()
            for button in (self.measure_button, self.use_button):
                button.setDefault(button is wanted)

    def _measure(self) -> None:
        guide, lend, slot = self._guide, self._rig.lender("the search for the zero", RigCapture), self._slot

        def work(job: Job) -> None:
            with lend() as rig:
                guide.measure(rig, slot=slot, progress=job.report_progress, cancel=job.cancel)

        self.problem.clear()
        self._job = self._services.jobs.start(
            "Measuring the reference", work, lambda _: None, lambda error: self.problem.setText(operator_message(error))
        )
        self._refresh()

    def _use(self) -> None:
        if result := self._guide.result:
            self._rig.set_mounting(result.mounting)
            self.accept()
