"""Runs the self-test on the connected devices, and saves its report."""

from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.task import TaskControls
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, push_button
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.workflows.devices.report import CheckOutcome, SelfTestReport
from polarlab.app.workflows.devices.self_test import DeviceUnderTest, self_test
from polarlab.app.workflows.runtime.places import default_output_folder

_BORROWER = "the self-test"
_FAILURES_SHOWN = 3


class SelfTestSection(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self.report: SelfTestReport | None = None
        tip = "Exercise each connected device, and put it back as it was. The motors will move."
        self.run_button = push_button("Run", tip, self._run)
        self.save_button = push_button("Save the report…", "Save it as text, to keep or to send", self._ask_path)
        self.controls = TaskControls(services, self.run_button)
        self.controls.say("Tests what is connected. Motors will move.", theme.MUTED)
        self.controls.refreshed.connect(self.show_availability)
        fill_column(self, self.controls, self.save_button)

    def show_availability(self) -> None:
        live, motors = self._services.feed.state, self._services.device_feed.state
        borrowers = (live.borrower, *(motor.borrower for motor in motors.motors.values()))
        borrower = _BORROWER if self.controls.job else next(filter(None, borrowers), None)
        lack = None if self._connected() else "Connect a device first."
        disable_because(self.run_button, f"The devices are in use by {borrower}." if borrower else lack)
        disable_because(self.save_button, None if self.report else "Run the self-test first.")

    def _connected(self) -> list[DeviceUnderTest]:
        services, devices = self._services, []
        camera, motors = services.feed.state.camera, services.device_feed.state
        if camera:
            devices.append(
                DeviceUnderTest(camera.info.id, "camera", partial(services.session.borrow_camera, _BORROWER))
            )
        for role, rotator in motors.rotators.items():
            if info := rotator.info:
                borrow = partial(services.devices.borrow_rotator, _BORROWER, role)
                devices.append(DeviceUnderTest(info.id, "rotator", borrow))
        if info := motors.wheel.info:
            devices.append(DeviceUnderTest(info.id, "wheel", partial(services.devices.borrow_wheel, _BORROWER)))
        return devices

    def _run(self) -> None:
        devices, problems = self._connected(), self._services.device_feed.state.found.problems
        self.report = None
        self.controls.run(
            "Testing the devices",
            lambda job: self_test(devices, problems=problems, progress=job.report_progress, cancel=job.cancel),
            self._show_report,
        )

    def _show_report(self, report: SelfTestReport) -> None:
        self.report = report
        failures = [
            f"{device.name}, {check.name}: {check.detail}"
            for device in report.devices
            for check in device.checks
            if check.outcome is CheckOutcome.FAILED
        ]
        names = ", ".join(device.name for device in report.devices if device.simulated)
        lines = (report.summary, *failures[:_FAILURES_SHOWN], names and f"SIMULATED: {names}.")
        self.controls.say("\n".join(filter(None, lines)), theme.ERROR if failures else theme.TEXT)

    def _ask_path(self) -> None:
        if report := self.report:
            name = f"polarlab-self-test-{datetime.fromisoformat(report.started):%Y%m%d-%H%M%S}.txt"
            suggestion = default_output_folder() / name
            self._services.ask_and_save(
                self, "the self-test's report", suggestion, partial(report.write, overwrite=True)
            )
