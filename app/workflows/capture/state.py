"""What a capture run tells of itself. Every value is immutable, so any thread may keep it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum

from polarlab.app.workflows.acquire.kind import Take
from polarlab.processing.checks import Verdict


class CapturePhase(Enum):
    PREPARING = "preparing"
    """Opening the dataset, and reading the devices."""
    HOMING = "homing"
    WAITING = "waiting"
    """For the operator to arrange the scene, or to turn a mount. Answer `Decision.CAPTURE` or `Decision.SKIP`."""
    CAPTURING = "capturing"
    PAUSED = "paused"
    REVIEWING = "reviewing"
    """`CaptureState.review` is to be judged. Answer with any `Decision` but `CAPTURE`."""
    SAVING = "saving"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"

    @property
    def ended(self) -> bool:
        return self in (CapturePhase.FINISHED, CapturePhase.CANCELLED, CapturePhase.FAILED)


class Decision(StrEnum):
    CAPTURE = "capture"
    ACCEPT = "accept"
    """A scene with faults is stored as flagged."""
    CORRECT = "correct"
    """Accept, with the measured shifts undone in the images. The raw planes stay as they were taken."""
    RETAKE = "retake"
    SKIP = "skip"
    """Leave this scene for a later run."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Review(Take):
    """A take that is not yet stored."""

    scene: str
    attempt: int


@dataclass(frozen=True)
class SceneOutcome:
    scene: str
    verdict: Verdict
    attempts: int
    flagged: bool


@dataclass(frozen=True)
class CaptureState:
    phase: CapturePhase = CapturePhase.PREPARING
    activity: str = ""
    """What is going on, in words. Once the run has ended: how it ended, and what to do next."""
    scene: str = ""
    attempt: int = 0
    scene_fraction: float = 0.0
    scenes_done: int = 0
    """Of the plan's scenes, those in the dataset, whichever run took them. For a retake, those retaken."""
    scene_count: int = 0
    remaining_s: float = 0.0
    """The rig's time for the scenes still to take, without the operator's."""
    review: Review | None = None
    """From a scene's verdict until the next attempt begins."""
    stored: tuple[SceneOutcome, ...] = ()
    """The scenes that this run has put safely on the disk."""
    warnings: tuple[str, ...] = ()
    """Doubts about the rig, known before the first scene."""
    turns: Mapping[str, float] = field(default_factory=dict)
    """By role, the angles in degrees that the operator is being asked to set by hand."""

    @property
    def fraction(self) -> float:
        return min((self.scenes_done + self.scene_fraction) / max(self.scene_count, 1), 1.0)
