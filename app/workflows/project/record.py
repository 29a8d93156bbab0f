"""What a project file says, apart from its regions and its references' pixels."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt

from polarlab.app.workflows.live.view import AUTO
from polarlab.app.workflows.measuring.live import FieldOfView
from polarlab.app.workflows.measuring.setups import BirefringenceSetup, RotationSetup
from polarlab.app.workflows.project.links import LinkedFiles
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.noise import parse_noise
from polarlab.processing.storage.metadata import FileRecord, Record

Role = Literal["calibration", "model", "source"]
ROLES: tuple[Role, ...] = ("calibration", "model", "source")
ExperimentName = Literal["rotation", "birefringence"]
EXPERIMENT_NAMES: tuple[ExperimentName, ...] = ("rotation", "birefringence")


def _checked_noise(text: str) -> str:
    parse_noise(text)
    return text


class ReferenceUse(Record):
    name: str
    """As results name the reference."""
    applies: bool = True
    """False for one that was taken on another source, and never adopted for this one."""


class ProjectRecord(FileRecord):
    format: Literal["polarlab-project"] = "polarlab-project"
    version: Literal[1] = 1
    files: dict[Role, LinkedFiles] = Field(default_factory=dict)
    importing: ImportPreset = ImportPreset()
    frame: NonNegativeInt = 0
    """Counted through all of the source's files."""
    camera: str | None = None
    """Its id, where the source is a camera."""
    drawn_on: FieldOfView | None = None
    """The sensor and crop of the regions. Its `source` is empty."""
    method: str = AUTO
    noise: Annotated[str, AfterValidator(_checked_noise)] = "auto"
    is_calibrating: bool = True
    calibration_name: str | None = None
    """Of the one that was in force, be it a file or the camera's own."""
    averaged_frames: int = Field(default=1, ge=1, le=64)
    experiment: ExperimentName = "rotation"
    references: dict[ExperimentName, ReferenceUse] = Field(default_factory=dict)
    rotation: RotationSetup = RotationSetup()
    series_applies: bool = True
    birefringence: BirefringenceSetup = BirefringenceSetup()
    display: DisplaySettings = DisplaySettings()
    figure: FigureSettings | None = None
    window: dict[str, Any] = Field(default_factory=dict)
    """The workspace and the views, which only the window reads."""
