"""Finding scenes: in Polarlab's datasets and their exports, in folders of angle images, and in MAT files.

Finding reads only names and records. A scene's pixels are read when they are asked for.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.files.dataset.format import MOSAIC, SCENE_RECORD, SceneRecord, read_record
from polarlab.processing.files.dataset.reader import Dataset, StoredScene, is_dataset
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.opened import Item
from polarlab.processing.files.plan import angle_name
from polarlab.processing.files.reading import read_frame
from polarlab.processing.files.scenes.angle_names import AngleSet, group_by_scene, sets_among
from polarlab.processing.files.scenes.decoding import STORED_AS_RGB, read_set
from polarlab.processing.files.scenes.export_manifest import MANIFEST_NAME, ExportedScene, read_export_manifest
from polarlab.processing.files.scenes.mat import holds_scene, read_mat
from polarlab.processing.images.image import PolarImage
from polarlab.processing.storage.names import listed, natural_key

_MAX_DEPTH = 3
_MAX_FOLDERS = 20_000
_NO_SCENES = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


@dataclass(eq=False)
class SceneSource:
    """One scene on the disk, as the window, the commands and scripts all get it. It can be sent to another process."""

    name: str
    read: Callable[[], Item]
    """Gives a whole image with its marks, or a mosaic. It raises the `fault`, if there is one."""
    files: tuple[Path, ...] = ()
    tags: tuple[str, ...] = ()
    notes: str = ""
    flagged: bool = False
    simulated: bool = False
    stored: StoredScene | None = None
    """Its record and planes, if Polarlab captured it."""
    fault: str = ""

    def has_tag(self, tag: str) -> bool:
        return " ".join(tag.split()).casefold() in map(str.casefold, self.tags)

    def image(self) -> PolarImage:
        """As ground truth, which keeps three colours where its files have three, equal or not."""
        if not isinstance(image := self.read(), PolarImage):
            raise InputError(f"{self.name} is a mosaic, which has no ground truth. Use a dataset from the rig.")
        if not image.settings.get(STORED_AS_RGB):
            return image
        channels, validity = np.repeat(image.channels, 3, -1), np.repeat(image.validity, 3, -1)
        return PolarImage.from_channels(channels, settings=image.settings, validity=validity, simulated=image.simulated)

    def load(self) -> Floats:
        """The (H, W, 4, C) channels of `image`. A captured scene's raw planes, which hold its marks, stay unread."""
        return self.stored.fitted_channels() if self.stored else self.image().channels


@dataclass(frozen=True)
class SceneSet:
    path: Path
    scenes: tuple[SceneSource, ...]
    """With distinct names."""
    notes: tuple[str, ...] = ()
    """Sentences for the operator, such as which files were left out."""
    holds_mosaics: bool = False
    dataset: Dataset | None = None

    @property
    def name(self) -> str:
        return self.path.resolve().name


def is_own_folder(folder: Path) -> bool:
    return (folder / MANIFEST_NAME).is_file() or (folder / SCENE_RECORD).is_file() or is_dataset(folder)


def find_scenes(path: Path, preset: ImportPreset, cancel: Event | None = None) -> SceneSet:
    """Only a captured dataset may have none. A damaged scene of one is listed with its fault."""
    try:
        found = _find(path, preset, cancel)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path} ({error.strerror}). Check the path.") from error
    if not found.scenes and found.dataset is None:
        raise InputError(
            f"{path} holds no ground truth. Name a Polarlab dataset with accepted scenes, a folder of images named "
            "<scene>/<angle> or <scene>_<angle> for 0, 45, 90 and 135, or Tokyo Tech or KAUST MAT files."
        )
    if len(set(names := [scene.name for scene in found.scenes])) < len(names):
        raise InputError(f"Two scenes in {path} are called {max(names, key=names.count)}. Rename one.")
    return found


def scene_of_set(name: str, files: AngleSet, preset: ImportPreset, tags: tuple[str, ...] = ()) -> SceneSource:
    return SceneSource(name, partial(read_set, files, preset), files, tags)


def damaged_scene(name: str, fault: str) -> SceneSource:
    return SceneSource(name, partial(_refuse, fault), fault=fault)


def _refuse(fault: str) -> Item:
    raise InputError(fault)


def _find(path: Path, preset: ImportPreset, cancel: Event | None) -> SceneSet:
    path.stat()
    if not path.is_dir():
        if path.suffix.lower() != ".mat":
            raise InputError(f"{path} is a single file. Name the folder that holds the scene or the dataset.")
        return SceneSet(path, (SceneSource(path.stem, partial(read_mat, path, preset), (path,)),) * holds_scene(path))
    if (path / MANIFEST_NAME).is_file():
        return _exported(path)
    if (path / SCENE_RECORD).is_file():
        return _captured(path, [_of_stored(StoredScene(path, read_record(path / SCENE_RECORD, SceneRecord)))], None)
    if not is_dataset(path):
        return _walk(path, preset, cancel)
    dataset, scenes = Dataset(path), []
    for name in dataset.names:
        raise_if_cancelled(cancel)
        try:
            scenes.append(_of_stored(dataset.scene(name)))
        except InputError as error:
            scenes.append(damaged_scene(name, str(error)))
    return _captured(path, scenes, dataset)


def _exported(folder: Path) -> SceneSet:
    manifest = read_export_manifest(folder / MANIFEST_NAME)
    scenes = []
    for each in manifest.scenes:
        read = partial(_read_exported, folder, each, is_mosaic=bool(manifest.layout))
        scenes.append(SceneSource(each.name, read, (folder / each.file,), each.tags, "", each.flagged, each.simulated))
    return SceneSet(folder, tuple(scenes), holds_mosaics=bool(manifest.layout))


def _read_exported(folder: Path, scene: ExportedScene, *, is_mosaic: bool) -> Item:
    file = scene.checked(folder)
    return read_frame(file) if is_mosaic else read_mat(file, simulated=scene.simulated)


def _of_stored(stored: StoredScene) -> SceneSource:
    record, details = stored.record, stored.record.details
    names = [f"{angle_name(angle)}.png" for angle in record.angles_deg] or [MOSAIC, *stored.darks]
    read: Callable[[], Item] = stored.image if record.angles_deg else stored.mosaic
    files = tuple(stored.folder / name for name in names)
    return SceneSource(stored.name, read, files, record.tags, record.notes, details.flagged, details.simulated, stored)


def _captured(folder: Path, scenes: Sequence[SceneSource], dataset: Dataset | None) -> SceneSet:
    angles = [scene.stored.record.angles_deg for scene in scenes if scene.stored]
    notes = dataset.warnings if dataset is not None else ()
    if any(each and not set(ANGLES_DEG) <= set(each) for each in angles):
        notes += ("The images at 0°, 45°, 90° and 135° are fitted to the other angles that were captured.",)
    holds_mosaics = not all(angles) if dataset is None else dataset.plan.holds_mosaics
    return SceneSet(folder, tuple(scenes), notes, holds_mosaics, dataset)


def _walk(root: Path, preset: ImportPreset, cancel: Event | None) -> SceneSet:
    def refuse(error: OSError) -> None:
        raise error

    images, matrices, strays, notes = [], [], [], []
    for count, (place, folders, names) in enumerate(os.walk(root, onerror=refuse, followlinks=True)):
        raise_if_cancelled(cancel)
        folder = Path(place)
        parts = folder.relative_to(root).parts
        if count > _MAX_FOLDERS:
            raise InputError(f"{root} has over {_MAX_FOLDERS} folders. Name the dataset's own folder.")
        if parts and is_own_folder(folder):
            raise InputError(f"{folder} is a dataset of its own, with tags and verdicts. Name it, or move it away.")
        visible = (name for name in folders if not name.startswith(".") and name not in _NO_SCENES)
        folders[:] = visible if len(parts) < _MAX_DEPTH else []
        files = sorted(folder / name for name in names if not name.startswith("."))
        tags = tuple(part.lower() for part in parts if part.lower() in ("train", "test"))
        sets, alone = _sets_and_strays(files)
        strays += alone
        for prefix, paths in sets.items():
            is_named_by_folder = not prefix or (len(sets) == 1 and parts[-1:] == (prefix,))
            name = "/".join(parts if is_named_by_folder else (*parts, prefix)) or root.resolve().name
            images.append(scene_of_set(name, paths, preset, tags))
        for path in (file for file in files if file.suffix.lower() == ".mat"):
            if holds_scene(path):
                name = "/".join((*(part for part in parts if part.lower() not in ("mat", "data")), path.stem))
                matrices.append(SceneSource(name, partial(read_mat, path, preset), (path,), tags))
            else:
                strays.append(path)
    if strays:
        notes.append(f"Left out, as they make no scene: {listed([p.relative_to(root).as_posix() for p in strays])}.")
    stored_twice = {(scene.tags, scene.name.rpartition("/")[2]) for scene in matrices}
    single = [scene for scene in images if (scene.tags, scene.name.rpartition("/")[2]) not in stored_twice]
    if len(single) < len(images):
        notes.append("Scenes that are there both as images and as a MAT file are read from the MAT file.")
    return SceneSet(root, tuple(sorted(single + matrices, key=lambda scene: natural_key(scene.name))), tuple(notes))


def _sets_and_strays(files: Sequence[Path]) -> tuple[dict[str, AngleSet], list[Path]]:
    """A scene that lacks an angle is an error, since leaving it out would change a score unnoticed."""
    sets, strays = sets_among(files), []
    taken = {path for members in sets.values() for path in members}
    for prefix, group in group_by_scene(path for path in files if path not in taken).items():
        first = next(iter(group.values()))
        if len(group) == 1:
            strays.append(first)
        elif missing := [f"{angle}°" for angle in ANGLES_DEG if angle not in group]:
            raise InputError(f"The scene of {first} has no image at {listed(missing)}. Add it, or move them away.")
        else:
            sets.setdefault(prefix, tuple(group.values()))
    return sets, strays
