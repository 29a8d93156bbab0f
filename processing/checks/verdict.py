"""What the checks say of a scene, in the form that is stored with it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from polarlab.processing.storage.metadata import Record

FindingKind = Literal[
    "clipping", "underexposure", "drift", "flicker", "duplicate", "shift", "focus", "inconsistent", "motion"
]
Severity = Literal["note", "fault"]


class Finding(Record):
    """A fault asks for a retake. A note only informs, for instance of a check that the scene does not allow."""

    kind: FindingKind
    severity: Severity
    sentence: str
    """What is wrong, by how much, and what to do."""
    numbers: dict[str, float] = Field(default_factory=dict)
    planes: tuple[tuple[int, int], ...] = ()
    """The planes concerned, each as (angle index, colour index)."""


class Shift(Record):
    """How far right and down the picture in one plane lies from where it belongs."""

    angle_index: int
    colour_index: int
    x_px: float
    y_px: float
    uncertainty_px: float


class Verdict(Record):
    findings: tuple[Finding, ...] = ()
    shifts: tuple[Shift, ...] = ()
    """Only shifts that stand clear of their uncertainty. `correct_shifts` undoes them."""

    def with_faults(self, faults: Iterable[Finding]) -> "Verdict":
        return self.model_copy(update={"findings": (*faults, *self.findings)})

    @property
    def faults(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "fault")

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def kinds(self) -> tuple[FindingKind, ...]:
        """The kinds of fault, each once."""
        return tuple(dict.fromkeys(finding.kind for finding in self.faults))

    @property
    def correctable(self) -> bool:
        """Whether shifts are all that is wrong."""
        return self.kinds == ("shift",) and bool(self.shifts)

    @property
    def summary(self) -> str:
        return "Good" if self.passed else "Retake: " + ", ".join(self.kinds)
