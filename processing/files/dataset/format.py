"""What a dataset holds: the names of its files, and its two kinds of JSON record."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, JsonValue, StringConstraints, model_serializer

from polarlab.processing.checks.verdict import Verdict
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.plan import Name, Plan, Tags
from polarlab.processing.storage.metadata import FileRecord, Record
from polarlab.processing.storage.writing import patiently, save_bytes

SCENE_RECORD = "scene.json"
THUMBNAIL = "thumbnail.jpg"
MOSAIC = "mosaic.tif"
STOKES, MUELLER = "stokes.npz", "mueller.npz"
"""What a sweep of wave plates was reduced to."""
ORIGINALS = "originals"
LOCK = ".polarlab-lock"
STAGED_PREFIX = ".staged-"
"""A scene that is not accepted, or one that is being deleted. It never holds anything to keep."""
REPLACED_PREFIX = ".replaced-"
"""The old scene during a retake's swap. It counts for as long as the scene's own folder is absent."""
MAX_NOTE_CHARACTERS = 20_000

_PATH_INSIDE = r"^((raw|darks|originals)/)?[^./\\:][^/\\:]*$"
_NEWEST_VERSION = 2
"""A dataset has the version of its plan."""
_ENCODING = (
    "<angle>.png: 16 bits, linear, RGB or grey; sample / 65535 = "
    "colour scale * (raw - dark) / (white level - black level), held within 0..1"
)


class DamagedError(InputError):
    """A file of a dataset is missing, or is not what was written."""


class UnreadableError(DamagedError):
    """A file is there but cannot be read, which may pass."""


class DeviceIdentity(Record):
    role: str
    """`camera`, `rotator`, `light-plate`, `camera-plate` or `wheel`."""
    id: str
    name: str
    serial_number: str = ""
    firmware: str = ""
    simulated: bool = False
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Such as the polarizer's zero and direction, or the features that keep the camera linear."""


class PlaneDetails(Record):
    """How one averaged plane was taken. What does not apply is None."""

    role: Literal["plane", "repeat", "dark", "mosaic", "bracket"] = "plane"
    """A repeat is the first plane, taken again last. A bracket's frames are merged into the mosaic."""
    colour: Name | None = None
    angle_deg: float | None = None
    read_angle_deg: float | None = None
    read_stage_deg: float | None = None
    read_slot: int | None = None
    exposure_s: float | None = None
    frames: int = 1
    settled_s: float | None = None
    """When motion and settling had ended. Like all times, in seconds since 1970 UTC."""
    started_s: float | None = None
    finished_s: float | None = None
    axes_deg: tuple[float, ...] | None = None
    """The planned fast axes of the wave plates, in the order that the light meets them."""
    read_axes_deg: tuple[float, ...] | None = None
    bracket_index: int | None = None
    """Of a bracket's frame and its dark, from 0 for the shortest."""
    merged_s: tuple[float, ...] | None = None
    """The exposures that it was merged from, each less its dark if darks were taken."""

    @model_serializer(mode="wrap")
    def _as_oldest_version(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        newer = ("axes_deg", "read_axes_deg", "bracket_index", "merged_s")
        return {key: value for key, value in dump(self).items() if value is not None or key not in newer}


class SceneDetails(Record):
    """What the capture knows of a scene."""

    simulated: bool
    started_s: float
    finished_s: float
    devices: tuple[DeviceIdentity, ...] = ()
    exposures_s: tuple[float, ...] = ()
    """By colour."""
    colour_scales: tuple[float, ...] = ()
    """By colour, the factor that the images' values were multiplied by: all 1 if each keeps its own exposure."""
    verdict: Verdict | None = None
    flagged: bool = False
    """Kept although its checks failed."""
    attempts: int = 1
    extra: dict[str, JsonValue] = Field(default_factory=dict)


class StoredFile(Record):
    size_bytes: int
    sha256: str


class SceneRecord(FileRecord):
    format: Literal["polarlab-scene"] = "polarlab-scene"
    version: Literal[1, 2] = 1
    name: Name
    dataset_id: str
    encoding: str = _ENCODING
    width: int
    height: int
    angles_deg: tuple[float, ...]
    """Of the stored images, which only a rig has. A polarization camera has no colours either."""
    colours: tuple[str, ...]
    shifts_corrected: bool
    tags: Tags = ()
    notes: str = Field(default="", max_length=MAX_NOTE_CHARACTERS)
    details: SceneDetails
    planes: dict[str, PlaneDetails]
    """By the path of the raw file inside the scene's folder."""
    files: dict[Annotated[str, StringConstraints(pattern=_PATH_INSIDE)], StoredFile]


class Manifest(FileRecord):
    format: Literal["polarlab-dataset"] = "polarlab-dataset"
    version: Literal[1, 2] = 1
    id: str
    created_s: float
    plan: Plan
    accepted: tuple[Name, ...] = ()
    """Written after a scene's folder has appeared, so that a folder that goes missing is noticed."""


_Stored = TypeVar("_Stored", SceneRecord, Manifest)


def write_record(path: Path, record: SceneRecord | Manifest) -> None:
    values = record.model_dump(mode="json")
    save_bytes(path, json.dumps(values | {"sha256": _digest_of_values(values)}, indent=1).encode(), overwrite=True)


def read_record(path: Path, kind: type[_Stored]) -> _Stored:
    try:
        # Windows refuses a reader in the moment that a capture replaces the record.
        values = json.loads(patiently(path.read_bytes))
        if "polarlab_version" not in values and "sha256" not in values:
            raise InputError(f"{path} was not written by Polarlab. Choose another folder.")
        if values["version"] <= _NEWEST_VERSION:
            if values.pop("sha256") != _digest_of_values(values):
                raise ValueError("wrong checksum")
            return kind.model_validate(values)
    except InputError as error:
        raise DamagedError(str(error)) from None
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error
    raise InputError(f"{path} has format version {values['version']}. Update Polarlab to open it.")


def describe_file(path: Path) -> StoredFile:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return StoredFile(size_bytes=file.tell(), sha256=digest)


def damaged(path: Path) -> DamagedError:
    return DamagedError(f"{path} is damaged, or was edited. Restore it from a copy.")


def unreadable(path: Path, error: OSError) -> DamagedError:
    if isinstance(error, FileNotFoundError):
        return DamagedError(f"{path} is missing. Restore it from a copy.")
    return UnreadableError(f"{path} cannot be read ({error.strerror}). Check the disk and the permissions.")


def _digest_of_values(values: dict[str, Any]) -> str:
    """Of the values rather than the bytes, so that changed line ends are no damage."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
