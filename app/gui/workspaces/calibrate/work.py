"""What the workspace's jobs do, on their own threads."""

from contextlib import ExitStack
from dataclasses import dataclass
from html import escape

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.workspaces.calibrate.maps import error_sheet
from polarlab.app.workflows.acquire.engine import Engine, Step
from polarlab.app.workflows.acquire.rig import Rig
from polarlab.app.workflows.calibration.check import CheckReport, QuickCheckGuide
from polarlab.app.workflows.calibration.guide import CalibrationGuide, CalibrationResult
from polarlab.app.workflows.calibration.simulation import set_up, simulated_light
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.render.sheet import Sheet

_BORROWER = "the calibration"


@dataclass(frozen=True, eq=False)
class CalibrationOutcome:
    result: CalibrationResult | CheckReport
    maps: Sheet | None = None

    def as_html(self) -> str:
        if isinstance(self.result, CheckReport):
            lines = zip(self.result.lines("not checked"), self.result.findings, strict=True)
            return "".join(_paragraph(line, finding.passed is not False) for line, finding in lines)
        report = self.result.report
        line = "<tr><td width=240>{}</td><td width=90 align=right>{}</td><td width=90 align=right>{}</td></tr>"
        rows = (("", "<b>Before</b>", "<b>After</b>"), *(map(escape, row) for row in report.rows()))
        words = " ".join((f"Defective pixels: {report.defective_pixels}.", report.basis, *report.notes))
        warning = (
            "" if report.improved else _paragraph("It brings no improvement. Steady the light, and repeat.", False)
        )
        return f"<table>{''.join(line.format(*row) for row in rows)}</table>{_paragraph(words, True)}{warning}"


def _paragraph(text: str, is_good: bool) -> str:
    return f'<p style="color: {theme.TEXT if is_good else theme.ERROR}">{escape(text)}</p>'


class CalibrationRun:
    """One pass through a guide. Devices are borrowed for a step at a time, so the view runs between steps."""

    def __init__(self, services: Services, guide: CalibrationGuide | QuickCheckGuide) -> None:
        self._services, self.guide = services, guide
        self._fresh_frame: RawFrame | None = None

    @property
    def needs_rotator(self) -> bool:
        step = self.guide.step
        return step is not None and step.needs_rotator

    def advance(self, job: Job) -> CalibrationOutcome | None:
        """Do the current step. After the last one, fit and report."""
        guide = self.guide
        if guide.step is not None:
            self._measure(job)
        if guide.step is not None:
            return None
        job.fraction = None
        result = guide.finish(progress=job.report_progress, cancel=job.cancel)
        if isinstance(result, CheckReport) or self._fresh_frame is None:
            return CalibrationOutcome(result)
        return CalibrationOutcome(result, error_sheet(self._fresh_frame, result.calibration))

    def _measure(self, job: Job) -> None:
        guide, devices = self.guide, self._services.devices
        with ExitStack() as loans:
            camera = loans.enter_context(self._services.session.borrow_camera(_BORROWER))
            rotator = loans.enter_context(devices.borrow_rotator(_BORROWER)) if self.needs_rotator else None
            lamp = simulated_light(camera)
            set_up(lamp, guide.step)
            loans.callback(set_up, lamp, None)
            guide.measure(camera, rotator, progress=job.report_progress, cancel=job.cancel)
            if guide.step is None and isinstance(guide, CalibrationGuide):
                # Fresh frames, so that the maps are not flattered by noise that the fit has learned.
                self._fresh_frame = None
                with Engine(Rig(camera), job.cancel) as engine:
                    self._fresh_frame = engine.take(Step(frames=guide.frames)).average.frame
