"""Finding scenes: in Polarlab's datasets and their exports, in folders of angle images, and in MAT files.

Finding reads only names and records. A scene's pixels are read when they are asked for.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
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
from polarlab.processing.files.dataset.reader import Dataset, StoredScene, is_dataset, read_swept
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.records.raw import PNG
from polarlab.processing.files.opened import Item
from polarlab.processing.files.plan import angle_name
from polarlab.processing.files.reading import open_stack, read_frame
from polarlab.processing.files.scenes.angle_names import MIN_ANGLES, Naming
from polarlab.processing.files.scenes.angle_sets import AngleSet, named_in
from polarlab.processing.files.scenes.decoding import STORED_AS_RGB, UNSTATED_BAYER, AngleStack, NoAnglesError, read_set
from polarlab.processing.files.scenes.export_manifest import MANIFEST_NAME, ExportedScene, read_export_manifest
from polarlab.processing.files.scenes.fitting import angles_in_words, are_usual
from polarlab.processing.files.scenes.mat import holds_scene, read_mat
from polarlab.processing.files.scenes.recognising import is_at_angles
from polarlab.processing.images.formats import suffixes_of
from polarlab.processing.images.image import PolarImage
from polarlab.processing.storage.decoding import decoding
from polarlab.processing.storage.names import listed, natural_key

_MAX_DEPTH = 3
_MAX_FOLDERS = 20_000
_NO_SCENES = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


class NoScenesError(InputError):
    """Nothing there looks like a scene, though it may be some other input."""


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
        if image.settings.get(UNSTATED_BAYER):
            raise InputError(f"{self.name} holds a Bayer pattern. State its order with --bayer, or under Angles.")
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

    @property
    def holds_sweeps(self) -> bool:
        """Whether its scenes were reduced from turning wave plates, as full Stokes values or Mueller matrices."""
        is_npz = (scene.files and scene.files[0].suffix == ".npz" for scene in self.scenes)
        return is_own_folder(self.path) and all(is_npz)


def is_own_folder(folder: Path) -> bool:
    return (folder / MANIFEST_NAME).is_file() or (folder / SCENE_RECORD).is_file() or is_dataset(folder)


def find_scenes(path: Path, preset: ImportPreset, cancel: Event | None = None) -> SceneSet:
    """Only a captured dataset may have none. A damaged scene of one is listed with its fault."""
    try:
        found = _find(path, preset, cancel)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path} ({error.strerror}). Check the path.") from error
    if not found.scenes and found.dataset is None:
        raise NoScenesError(
            f"{path} holds no ground truth. Name a Polarlab dataset with accepted scenes, a folder of images named "
            "by three or more angles, or Tokyo Tech or KAUST MAT files. "
            "For angles within each file, add --angles, or click Angles in the window."
        )
    if len(set(names := [scene.name for scene in found.scenes])) < len(names):
        raise InputError(f"Two scenes in {path} are called {max(names, key=names.count)}. Rename one.")
    return found


def scene_of_set(name: str, named: AngleSet, preset: ImportPreset, tags: tuple[str, ...] = ()) -> SceneSource:
    return SceneSource(name, partial(read_set, named, preset), named.files, tags)


def damaged_scene(name: str, fault: str) -> SceneSource:
    return SceneSource(name, partial(_refuse, fault), fault=fault)


def _refuse(fault: str) -> Item:
    raise InputError(fault)


def _find(path: Path, preset: ImportPreset, cancel: Event | None) -> SceneSet:
    path.stat()
    if not path.is_dir():
        if path.suffix.lower() == ".mat" and holds_scene(path):
            return SceneSet(path, (SceneSource(path.stem, partial(read_mat, path, preset), (path,)),))
        if preset.angles or _states_angles(path, preset):
            within = _scenes_within(path, path.stem, preset, ())
            return SceneSet(path, tuple(within), _fitted([preset.angles or ANGLES_DEG]))
        if path.suffix.lower() == ".mat":
            return SceneSet(path, ())
        raise InputError(f"{path} is a single file. Name the scene's or dataset's folder, or state its --angles.")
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
    if file.suffix == ".npz":
        return read_swept(file)
    return read_frame(file) if is_mosaic else read_mat(file, simulated=scene.simulated)


def _of_stored(stored: StoredScene) -> SceneSource:
    record, details = stored.record, stored.record.details
    images = [stored.result] if stored.result else [f"{angle_name(angle)}.png" for angle in record.angles_deg]
    names = images or [MOSAIC, *stored.darks]
    read: Callable[[], Item] = stored.image if images else stored.mosaic
    files = tuple(stored.folder / name for name in names)
    return SceneSource(stored.name, read, files, record.tags, record.notes, details.flagged, details.simulated, stored)


def _captured(folder: Path, scenes: Sequence[SceneSource], dataset: Dataset | None) -> SceneSet:
    angles = [scene.stored.record.angles_deg for scene in scenes if scene.stored]
    notes = dataset.warnings if dataset is not None else ()
    if any(each and not set(ANGLES_DEG) <= set(each) for each in angles):
        notes += ("The images at 0°, 45°, 90° and 135° are fitted to the other angles that were captured.",)
    is_mosaic = (MOSAIC in scene.stored.record.files for scene in scenes if scene.stored)
    holds_mosaics = any(is_mosaic) if dataset is None else dataset.plan.holds_mosaics
    return SceneSet(folder, tuple(scenes), notes, holds_mosaics, dataset)


def _walk(root: Path, preset: ImportPreset, cancel: Event | None) -> SceneSet:
    def refuse(error: OSError) -> None:
        raise error

    images: dict[str, SceneSource] = {}
    sets: list[AngleSet] = []
    taken: set[Path] = set()
    matrices: list[SceneSource] = []
    strays: list[Path] = []
    notes: list[str] = []
    stack_suffixes = suffixes_of(lambda each: each.is_raw and not each.is_headerless)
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
        named = [each for each in named_in(folder, preset) if taken.isdisjoint(each.files)]
        own = _whole_sets(named, preset)
        taken.update(path for each in own for path in each.files)
        for each in own:
            is_named_by_folder = not each.name or (len(own) == 1 and parts[-1:] == (each.name,))
            name = "/".join(parts if is_named_by_folder else (*parts, each.name)) or root.resolve().name
            if name in images:
                strays += each.files
            else:
                images[name] = scene_of_set(name, each, preset, tags)
                sets.append(each)
        strays += [path for each in named for path in each.files if path not in taken and not preset.angles]
        for path in (file for file in files if file not in taken):
            if path.suffix.lower() == ".mat" and holds_scene(path):
                name = "/".join((*(part for part in parts if part.lower() not in ("mat", "data")), path.stem))
                matrices.append(SceneSource(name, partial(read_mat, path, preset), (path,), tags))
            elif path.suffix.lower() in stack_suffixes and (preset.angles or _states_angles(path, preset)):
                try:
                    matrices += _scenes_within(path, "/".join((*parts, path.stem)), preset, tags)
                except NoAnglesError:
                    strays.append(path)
            elif path.suffix.lower() == ".mat":
                strays.append(path)
    _require_same_angles(sets)
    notes += _fitted([preset.angles] if preset.angles else [each.numbers for each in sets])
    strays = list(dict.fromkeys(strays))
    if strays:
        notes.append(f"Left out, as they make no scene: {listed([p.relative_to(root).as_posix() for p in strays])}.")
    stored_twice = {(scene.tags, scene.name.rpartition("/")[2]) for scene in matrices}
    single = [scene for scene in images.values() if (scene.tags, scene.name.rpartition("/")[2]) not in stored_twice]
    if len(single) < len(images):
        notes.append("Scenes that are there both as images and as a MAT file are read from the MAT file.")
    return SceneSet(root, tuple(sorted(single + matrices, key=lambda scene: natural_key(scene.name))), tuple(notes))


def _whole_sets(named: Sequence[AngleSet], preset: ImportPreset) -> list[AngleSet]:
    """A scene that lacks angles is an error, since leaving it out would change a score unnoticed."""
    whole = [each for each in named if is_at_angles(each, preset)]
    taken = {path for each in whole for path in each.files}
    for each in named:
        if each.fault and each.naming == Naming.SURE:
            raise InputError(each.fault)
        if each.naming == Naming.FEW and len(each.files) > 1 and taken.isdisjoint(each.files) and not preset.angles:
            raise InputError(
                each.fault
                or f"The scene of {each.files[0]} has images at {angles_in_words(each.numbers)} only, but needs "
                f"{MIN_ANGLES} angles. Add the others, or move these away."
            )
    return whole


def _require_same_angles(sets: Sequence[AngleSet]) -> None:
    """A scene with only some of another's angles has lost a file, and would be scored against a worse truth."""
    examples = {frozenset(each.numbers): each for each in sets}
    for angles, each in examples.items():
        if fuller := next((other for other in examples if angles < other), None):
            missing = angles_in_words(sorted(fuller - angles))
            raise InputError(f"The scene of {each.files[0]} has no image at {missing}. Add it, or move them away.")


def _fitted(angles: Sequence[Sequence[float]]) -> tuple[str, ...]:
    others = next((each for each in angles if not are_usual(each)), None)
    return (f"The images at 0°, 45°, 90° and 135° are fitted to {angles_in_words(others)}.",) if others else ()


def _states_angles(path: Path, preset: ImportPreset) -> bool:
    """As channels that are named by angles do. An export is a result, and no ground truth."""
    if not (PNG.matches(path) or is_export(path)):
        with suppress(InputError), decoding(path), closing(open_stack(path, preset)) as stack:
            return bool(stack.angles_deg)
    return False


def _scenes_within(path: Path, name: str, preset: ImportPreset, tags: tuple[str, ...]) -> list[SceneSource]:
    with decoding(path), closing(open_stack(path, preset)) as stack:
        count = AngleStack(path, stack, preset).count
    names = [name] if count == 1 else [f"{name}-{index:06d}" for index in range(count)]
    return [SceneSource(each, partial(_read_within, path, preset, k), (path,), tags) for k, each in enumerate(names)]


def _read_within(path: Path, preset: ImportPreset, index: int) -> Item:
    with decoding(path), closing(open_stack(path, preset)) as stack:
        return AngleStack(path, stack, preset).read(index)
