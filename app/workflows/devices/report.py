"""A self-test's checks and what they found, as text that a lab can read and send."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from polarlab.drivers.discovery import Kind, Problem
from polarlab.processing.storage.writing import save_bytes

REPORT_VERSION = 1


class CheckOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    SKIPPED = "skipped"
    """The device or the scene did not allow a verdict."""


Verdict = tuple[CheckOutcome, str]
Checklist = dict[str, Callable[[], Verdict]]
"""By title. The last step puts the device back, and runs after a cancelled step too."""


def verdict(passed: bool, detail: str) -> Verdict:
    return CheckOutcome.PASSED if passed else CheckOutcome.FAILED, detail


def skipped(reason: str) -> Verdict:
    return CheckOutcome.SKIPPED, reason


@dataclass(frozen=True)
class Check:
    name: str
    outcome: CheckOutcome
    detail: str


@dataclass(frozen=True)
class DeviceReport:
    id: str
    kind: Kind
    name: str
    simulated: bool
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class SelfTestReport:
    started: str
    """In ISO 8601, UTC."""
    software: str
    devices: tuple[DeviceReport, ...]
    problems: tuple[Problem, ...] = ()

    def count(self, outcome: CheckOutcome) -> int:
        return sum(check.outcome is outcome for device in self.devices for check in device.checks)

    @property
    def passed(self) -> bool:
        return self.count(CheckOutcome.PASSED) > 0 and not self.count(CheckOutcome.FAILED)

    @property
    def summary(self) -> str:
        if not self.devices:
            return "No device was tested."
        return "Checks: " + ", ".join(f"{self.count(outcome)} {outcome.lower()}" for outcome in CheckOutcome) + "."

    def text(self) -> str:
        lines = [f"Polarlab self-test, report version {REPORT_VERSION}", self.started, self.software, self.summary]
        for device in self.devices:
            lines += ["", f"{device.name} ({device.kind} {device.id}){', SIMULATED' if device.simulated else ''}"]
            lines += [f"  {check.outcome:<8} {check.name}: {check.detail}" for check in device.checks]
        if self.problems:
            lines += ["", "Not found", *(f"  {item.kind}: {item.cause} {item.remedy}" for item in self.problems)]
        return "\n".join(lines) + "\n"

    def write(self, path: Path, *, overwrite: bool = False) -> None:
        save_bytes(path, self.text().encode(errors="backslashreplace"), overwrite=overwrite)
