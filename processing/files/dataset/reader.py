"""Reading a dataset. It takes no lock and changes nothing, so it works during a capture and after a crash."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import imagecodecs
import numpy as np

from polarlab.processing.checks.malus import analyser_matrix, determines_stokes
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.filters import grown
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.dataset.format import (
    MOSAIC,
    MUELLER,
    ORIGINALS,
    REPLACED_PREFIX,
    SCENE_RECORD,
    STOKES,
    THUMBNAIL,
    DamagedError,
    Manifest,
    SceneRecord,
    damaged,
    describe_file,
    read_record,
    unreadable,
)
from polarlab.processing.files.export_reading import is_export, open_export
from polarlab.processing.files.plan import MANIFEST_NAME, angle_name
from polarlab.processing.files.reading import read_frame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid, is_white
from polarlab.processing.storage.names import listed

_SHIFT_REACH_PX = 4
"""Beyond the shift itself, how far the interpolation that corrects one carries a sample."""
_MAX_LIFT = 0.01
"""Of S0, which is about what it takes from DoLP."""
_NEAR_WHITE = 0.99
"""A clipped sample falls a little short of white once its dark is subtracted."""


def without_dark(frame: RawFrame, dark: RawFrame) -> RawFrame:
    """The frame with its dark at the black level. What clipped stays white, so that it is still marked."""
    pixels = np.subtract(frame.pixels, dark.pixels, dtype=np.float32)
    pixels += np.float32(frame.black_level)
    pixels[frame.pixels >= frame.clip_level] = frame.white_level
    return replace(frame, pixels=pixels, dark_subtracted=True)


def read_swept(path: Path) -> PolarImage:
    """The Stokes values that a sweep was reduced to."""
    if not is_export(path):
        raise InputError(
            f"{path} holds no Stokes values. If it holds Mueller matrices, use `polarlab measure-mueller`."
        )
    with open_export(path) as file:
        if not isinstance(image := file.read(prefer_raw=False), PolarImage):
            raise InputError(f"{path} holds a mosaic, and no Stokes values. Export it with the product stokes.")
        return image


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

    @property
    def darks(self) -> list[str]:
        """Those that are still to be subtracted, as a bracket's are not."""
        planes = self.record.planes.items()
        return [file for file, plane in planes if plane.role == "dark" and plane.bracket_index is None]

    @property
    def result(self) -> str | None:
        """The file that a sweep of wave plates was reduced to."""
        return next((file for file in (STOKES, MUELLER) if file in self.record.files), None)

    def images(self, *, originals: bool = False) -> Floats:
        """(H, W, A, C) in the order of `record.angles_deg`; `originals` are from before shifts were corrected."""
        if self.result:
            raise InputError(f"{self.folder} was taken through wave plates, not at angles. Open its {self.result}.")
        if not self.record.angles_deg:
            raise InputError(f"{self.folder} holds a mosaic, which has no ground truth. Use a dataset from the rig.")
        return self._stacked(self.record.angles_deg, originals and self.record.shifts_corrected)

    def channels(self) -> Floats:
        """(H, W, 4, C) at 0°, 45°, 90° and 135°."""
        if not self._has_usual_angles:
            raise InputError(f"{self.folder} has no images at 0°, 45°, 90° and 135°. Use a dataset with these angles.")
        return self._stacked(ANGLES_DEG, originals=False)

    def fitted_channels(self) -> Floats:
        """Like `channels`, but fitted where other angles were captured."""
        if self.result:
            return self.image().channels
        if self._has_usual_angles:
            return self.channels()
        images, angles_deg = self.images(), self.record.angles_deg
        if not determines_stokes(angles_deg):
            raise InputError(f"{self.folder} has too few angles to tell polarization. Capture three or more.")
        fit = analyser_matrix(ANGLES_DEG) @ np.linalg.pinv(analyser_matrix(angles_deg))
        return np.asarray(fit.astype(np.float32) @ images)

    def image(self) -> PolarImage:
        """The channels, marked wherever the sensor clipped or the images' lowest code lifts them. Or full Stokes."""
        if self.result == MUELLER:
            raise InputError(f"{self.folder} holds Mueller matrices, which are no image of light. Open its {MUELLER}.")
        if self.result:
            return read_swept(self.checked(STOKES))
        image = PolarImage.from_channels(self.fitted_channels(), simulated=self.record.details.simulated)
        clipped = self.clipped_in(image.channels)
        marks = clipped * np.uint8(Invalid.CLIPPED) | self._cut_off(image) * np.uint8(Invalid.CUT_OFF)
        return replace(image, known_validity=image.validity | marks)

    def clipped_in(self, channels: Floats) -> Array:
        """(H, W, C) booleans: where any angle behind its `fitted_channels` clipped."""
        if self.result:
            return np.asarray(self.image().validity & np.uint8(Invalid.CLIPPED) > 0)
        angles_deg = ANGLES_DEG if self._has_usual_angles else self.record.angles_deg
        return np.asarray(is_white(channels) | self.clipped(angles_deg).any(axis=2))

    def clipped(self, angles_deg: tuple[float, ...]) -> Array:
        """(H, W, A, C) booleans. The images cannot tell, once darks and colour scales have taken white below 1."""
        record, details = self.record, self.record.details
        shifts = details.verdict.shifts if details.verdict and record.shifts_corrected else ()
        shifts_px = {(record.angles_deg[s.angle_index], s.colour_index): max(abs(s.x_px), abs(s.y_px)) for s in shifts}
        marks = np.empty((len(angles_deg), len(record.colours), record.height, record.width), np.uint8)
        for angle, colour in np.ndindex(marks.shape[:2]):
            if frame := self._plane("plane", colour, angles_deg[angle]):
                marks[angle, colour] = frame.pixels >= frame.clip_level
            else:
                image = self._stacked((angles_deg[angle],), originals=False)
                marks[angle, colour] = image[:, :, 0, colour] >= _NEAR_WHITE * self._scale(colour)
            if shift_px := shifts_px.get((angles_deg[angle], colour)):
                marks[angle, colour] = grown(marks[angle, colour], _SHIFT_REACH_PX + math.ceil(shift_px))
        return marks.view(bool).transpose(2, 3, 0, 1)

    def mosaic(self) -> RawFrame:
        """The frame of a mosaic plan, less its dark if it has one."""
        return without_dark(self.raw(), self.raw(self.darks[0])) if self.darks else self.raw()

    def sweep(self, colour: str | None = None) -> tuple[list[tuple[float, ...]], Iterator[RawFrame]]:
        """Through one filter: the wave plates' axes as they were read, and the frames less their dark."""
        planes = {file: plane for file, plane in self.record.planes.items() if plane.colour == colour}
        dark = next((self.raw(file) for file in self.darks if file in planes), None)
        axes_deg = {file: each.read_axes_deg for file, each in planes.items() if each.role == "plane"}
        frames = (without_dark(frame, dark) if dark else frame for frame in map(self.raw, axes_deg))
        return [each or () for each in axes_deg.values()], frames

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

    def _cut_off(self, image: PolarImage) -> Array:
        """(H, W, C) booleans. The images hold nothing below zero, and the raw planes tell how much that was."""
        lift, is_lit = np.zeros(image.s0.shape, np.float32), image.s0 >= DARK_CELL_SUM / 2
        is_zero = image.channels == 0
        for angle, colour in np.ndindex(image.channels.shape[2:]):
            at_zero = is_zero[:, :, angle, colour] & is_lit[..., colour]
            if at_zero.any() and (frame := self._plane("plane", colour, ANGLES_DEG[angle])):
                dark = self._plane("dark", colour)
                light = (without_dark(frame, dark) if dark else frame).normalized()
                lift[..., colour] -= at_zero * np.minimum(light, 0) * self._scale(colour)
        return np.asarray(is_lit & (lift > _MAX_LIFT * image.s0))

    def _plane(self, role: str, colour: int, angle_deg: float | None = None) -> RawFrame | None:
        """None if it was not stored, or was deleted to save space."""
        for file, plane in self.record.planes.items():
            if (plane.role, plane.colour, plane.angle_deg) == (role, self.record.colours[colour], angle_deg):
                return self.raw(file) if (self.folder / file).exists() else None
        return None

    def _scale(self, colour: int) -> float:
        return (self.record.details.colour_scales or (1.0,) * len(self.record.colours))[colour]

    @property
    def _has_usual_angles(self) -> bool:
        return set(ANGLES_DEG) <= set(self.record.angles_deg)

    def _stacked(self, angles_deg: tuple[float, ...], originals: bool) -> Floats:
        record = self.record
        images = np.empty((record.height, record.width, len(angles_deg), len(record.colours)), np.float32)

        def decoded(angle_deg: float) -> Array:
            path = self.checked(f"{ORIGINALS + '/' if originals else ''}{angle_name(angle_deg)}.png")
            return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))

        with ThreadPoolExecutor(len(ANGLES_DEG), "scene-read") as pool:
            for index, samples in enumerate(pool.map(decoded, angles_deg)):
                images[:, :, index] = samples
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
            for name in self.plan.stored_names
            if (self._folder_of(name) / ("" if name in listed else SCENE_RECORD)).exists()
        }
        self.names = tuple(name for name in self.plan.scene_names if name in present)
        """The accepted scenes that are there."""
        self.stored_names = tuple(name for name in self.plan.stored_names if name in present)
        """The same, after the calibration's reference if that is there."""
        self.remaining = tuple(name for name in self.plan.scene_names if name not in present)
        """The scenes still to capture, which include the missing ones."""
        self.missing = tuple(name for name in self.plan.stored_names if name in listed - present)
        """Accepted once, but gone."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences for an operator who is about to use it."""
        return (f"Accepted scenes are missing: {listed(self.missing)}. Run `polarlab verify`.",) if self.missing else ()

    @property
    def reference(self) -> StoredScene | None:
        """The scene that calibrates the wave plates, once it has been taken."""
        name = self.plan.reference_name
        return self.scene(name) if name and name in self.stored_names else None

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[StoredScene]:
        return map(self.scene, self.names)

    def scene(self, name: str) -> StoredScene:
        """Raises `DamagedError` if its record is missing or damaged."""
        if name not in self.stored_names:
            raise InputError(f"{self.folder} has no accepted scene {name!r}. Check the name, or capture it first.")
        folder = self._folder_of(name)
        record = read_record(folder / SCENE_RECORD, SceneRecord)
        if (record.name, record.dataset_id) != (name, self.manifest.id):
            raise DamagedError(f"{folder} holds another scene or another dataset's ({record.name}). Restore it.")
        return StoredScene(folder, record)

    def _folder_of(self, name: str) -> Path:
        own, replaced = self.folder / name, self.folder / (REPLACED_PREFIX + name)
        return replaced if not own.exists() and replaced.exists() else own
