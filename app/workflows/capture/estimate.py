"""The time and disk space that a plan needs."""

from dataclasses import dataclass
from pathlib import Path

from rich.filesize import decimal

from polarlab.app.workflows.acquire.kinds import kind_for
from polarlab.app.workflows.runtime.places import free_bytes
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.words import counted
from polarlab.processing.files.dataset.scene import scene_size_bytes
from polarlab.processing.files.plan import Plan


@dataclass(frozen=True)
class Forecast:
    scene_count: int
    scene_s: float
    """Motion, settling and exposure. Arranging the scenes, homing and retakes come on top."""
    scene_bytes: int
    """At most."""
    free_bytes: int | None
    """None if there is no folder to ask about."""
    calibrates: bool = False
    """Whether a reference, which costs as much as a scene, is still to be taken."""

    @property
    def duration_s(self) -> float:
        return (self.scene_count + self.calibrates) * self.scene_s

    @property
    def disk_bytes(self) -> int:
        return (self.scene_count + self.calibrates) * self.scene_bytes

    @property
    def fits(self) -> bool:
        return self.free_bytes is None or self.disk_bytes <= self.free_bytes

    def in_words(self) -> str:
        free = "" if self.free_bytes is None else f" ({decimal(self.free_bytes)} free)"
        return (
            f"{counted(self.scene_count, 'scene')}{' and the calibration' * self.calibrates}: "
            f"about {time_in_words(self.duration_s)} of motion and exposure, "
            f"and up to {decimal(self.disk_bytes)} on the disk{free}."
        )

    def require_room(self, folder: Path) -> None:
        if self.free_bytes is not None and not self.fits:
            raise PolarlabError(
                f"The disk of {folder} is too full: {decimal(self.free_bytes)} is free, and "
                f"{counted(self.scene_count, 'scene')} can take {decimal(self.disk_bytes)}. Free some space."
            )


def forecast(
    plan: Plan, width: int, height: int, folder: Path | None = None, *, scene_count: int | None = None
) -> Forecast:
    """For frames of this size, and for all of the plan's scenes unless `scene_count` says how many are left."""
    count = len(plan.scenes) if scene_count is None else scene_count
    calibrates = bool(plan.reference_name) and not (folder and (Path(folder) / str(plan.reference_name)).exists())
    free = None if folder is None else free_bytes(Path(folder))
    return Forecast(count, kind_for(plan).scene_time_s(plan), scene_size_bytes(plan, width, height), free, calibrates)


def time_in_words(duration_s: float) -> str:
    if duration_s < 90:
        return f"{duration_s:.0f} s"
    hours, minutes = divmod(round(duration_s / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
