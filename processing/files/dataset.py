"""Reading a dataset. It takes no lock and changes nothing, so it works during a capture and after a crash."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import imagecodecs
import numpy as np

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.conventions import ANGLES_DEG
from polarlab.processing.errors import InputError
from polarlab.processing.files.dataset_format import (
    MOSAIC,
    ORIGINALS,
    REPLACED_PREFIX,
    SCENE_RECORD,
    THUMBNAIL,
    DamagedError,
    Manifest,
    SceneRecord,
    damaged,
    describe_file,
    read_record,
    unreadable,
)
from polarlab.processing.files.names import listed
from polarlab.processing.files.plan import MANIFEST_NAME, angle_name
from polarlab.processing.files.reading import read_frame
from polarlab.processing.frames import RawFrame


def is_dataset(folder: Path | str) -> bool:
    """Also true of one that has lost its manifest."""
    return (Path(folder) / MANIFEST_NAME).is_file() or any(Path(folder).glob(f"*/{SCENE_RECORD}"))


@dataclass(frozen=True)
class StoredScene:
    """An accepted scene. Whatever is read from it is first compared with its checksum."""

    folder: Path
    record: SceneRecord

    @property
    def name(self) -> str:
        return self.record.name

    def images(self, *, originals: bool = False) -> Floats:
        """(H, W, A, C) in the order of `record.angles_deg`; `originals` are from before shifts were corrected."""
        if not self.record.angles_deg:
            raise InputError(f"{self.folder} holds a mosaic, which has no ground truth. Use a dataset from the rig.")
        return self._stacked(self.record.angles_deg, originals and self.record.shifts_corrected)

    def channels(self) -> Floats:
        """(H, W, 4, C) at 0°, 45°, 90° and 135°."""
        if not set(ANGLES_DEG) <= set(self.record.angles_deg):
            raise InputError(f"{self.folder} has no images at 0°, 45°, 90° and 135°. Use a dataset with these angles.")
        return self._stacked(ANGLES_DEG, originals=False)

    def raw(self, file: str = MOSAIC) -> RawFrame:
        """One of `record.planes`, as it was averaged."""
        frame, plane = read_frame(self.checked(file)), self.record.planes.get(file)
        return replace(frame, averaged_frames=plane.frames) if plane else frame

    def thumbnail(self) -> Array:
        """(h, w, 3) uint8, for display."""
        return np.asarray(imagecodecs.jpeg8_decode(self.checked(THUMBNAIL).read_bytes()))

    def checked(self, file: str) -> Path:
        """The path of one of `record.files`, unless it is missing or damaged."""
        path = self.folder / file
        if file not in self.record.files:
            raise InputError(f"The scene {self.name} has no {file}. Name a file that its {SCENE_RECORD} lists.")
        try:
            if describe_file(path) != self.record.files[file]:
                raise damaged(path)
        except OSError as error:
            raise unreadable(path, error) from error
        return path

    def problems(self) -> Iterator[str]:
        for file in self.record.files:
            try:
                self.checked(file)
            except DamagedError as error:
                yield str(error)

    def _stacked(self, angles_deg: tuple[float, ...], originals: bool) -> Floats:
        record = self.record
        images = np.empty((record.height, record.width, len(angles_deg), len(record.colours)), np.float32)
        for index, angle_deg in enumerate(angles_deg):
            path = self.checked(f"{ORIGINALS + '/' if originals else ''}{angle_name(angle_deg)}.png")
            images[:, :, index] = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        images /= np.float32(65535)
        return images


class Dataset:
    """The dataset as it was when opened. Iterating gives its accepted scenes in the plan's order."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not is_dataset(self.folder):
            raise InputError(f"{self.folder} is not a Polarlab dataset. Name the folder that holds {MANIFEST_NAME}.")
        self.manifest = read_record(self.folder / MANIFEST_NAME, Manifest)
        self.plan = self.manifest.plan
        listed = set(self.manifest.accepted)
        present = {
            name
            for name in self.plan.scene_names
            if (self._folder_of(name) / ("" if name in listed else SCENE_RECORD)).exists()
        }
        self.names = tuple(name for name in self.plan.scene_names if name in present)
        """The accepted scenes that are there."""
        self.remaining = tuple(name for name in self.plan.scene_names if name not in present)
        """The scenes still to capture, which include the missing ones."""
        self.missing = tuple(name for name in self.remaining if name in listed)
        """Accepted once, but gone."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences for an operator who is about to use it."""
        return (f"Accepted scenes are missing: {listed(self.missing)}. Run `polarlab verify`.",) if self.missing else ()

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[StoredScene]:
        return map(self.scene, self.names)

    def scene(self, name: str) -> StoredScene:
        """Raises `DamagedError` if its record is missing or damaged."""
        if name not in self.names:
            raise InputError(f"{self.folder} has no accepted scene {name!r}. Check the name, or capture it first.")
        folder = self._folder_of(name)
        record = read_record(folder / SCENE_RECORD, SceneRecord)
        if (record.name, record.dataset_id) != (name, self.manifest.id):
            raise DamagedError(f"{folder} holds another scene or another dataset's ({record.name}). Restore it.")
        return StoredScene(folder, record)

    def _folder_of(self, name: str) -> Path:
        own, replaced = self.folder / name, self.folder / (REPLACED_PREFIX + name)
        return replaced if not own.exists() and replaced.exists() else own
