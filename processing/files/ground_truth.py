"""One reader for ground truth: Polarlab's datasets and exports, folders of angle images, and MAT files.

Opening reads only names and records. A scene's pixels are read when it is loaded.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from polarlab.processing.arrays import Floats
from polarlab.processing.conventions import ANGLES_DEG
from polarlab.processing.errors import InputError
from polarlab.processing.files.angle_images import group_by_scene, read_angle_images
from polarlab.processing.files.dataset import Dataset, StoredScene, is_dataset
from polarlab.processing.files.dataset_format import SCENE_RECORD, SceneRecord, read_record
from polarlab.processing.files.depth import require_valid_bits
from polarlab.processing.files.export_manifest import MANIFEST_NAME, read_export_manifest
from polarlab.processing.files.mat import holds_scene, read_mat
from polarlab.processing.files.names import listed, natural_key
from polarlab.processing.files.plan import angle_name

Split = Literal["train", "test"]

_MOST_DEPTH = 3
_MOST_FOLDERS = 20_000
_MOSAICS = "holds mosaics, which measure one channel a pixel and so are no ground truth."
_NO_SCENES = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


@dataclass(frozen=True)
class TruthScene:
    name: str
    load: Callable[[], Floats]
    """Reads the (H, W, 4, C) channels. It can be sent to another process."""
    files: tuple[Path, ...]
    tags: tuple[str, ...] = ()
    flagged: bool = False
    simulated: bool = False

    def has_tag(self, tag: str) -> bool:
        return " ".join(tag.split()).casefold() in map(str.casefold, self.tags)


@dataclass(frozen=True)
class GroundTruth:
    path: Path
    scenes: tuple[TruthScene, ...]
    """At least one, with distinct names."""
    notes: tuple[str, ...]
    """Sentences for the operator, such as which scenes were left out."""

    @property
    def name(self) -> str:
        return self.path.resolve().name


def open_ground_truth(
    path: Path | str,
    *,
    tags: Sequence[str] = (),
    split: Split | None = None,
    include_flagged: bool = False,
    bits: int | None = None,
) -> GroundTruth:
    """The scenes that have all `tags`. With a `split`, those tagged so or, if none is, those not tagged the other way.

    `tags` that name a split overrule `split`. `bits` is the depth of 16-bit files from other programs.
    """
    path = Path(path)
    notes: list[str] = []
    require_valid_bits(bits)
    try:
        scenes = _find(path, bits, notes)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path} ({error.strerror}). Check the path.") from error
    if not scenes:
        raise InputError(
            f"{path} holds no ground truth. Name a Polarlab dataset with accepted scenes, a folder of PNG or TIFF "
            "images named <scene>/<angle> or <scene>_<angle> for 0, 45, 90 and 135, or Tokyo Tech or KAUST MAT files."
        )
    if len({scene.name for scene in scenes}) < len(scenes):
        names = [scene.name for scene in scenes]
        raise InputError(f"Two scenes in {path} are called {max(names, key=names.count)}. Rename one.")
    return GroundTruth(path, tuple(_chosen(scenes, tags, split, include_flagged, notes)), tuple(notes))


def _find(path: Path, bits: int | None, notes: list[str]) -> list[TruthScene]:
    path.stat()
    if not path.is_dir():
        if path.suffix.lower() != ".mat":
            raise InputError(f"{path} is a single file. Name the folder that holds the scene or the dataset.")
        return [TruthScene(path.stem, partial(read_mat, path, bits), (path,))] if holds_scene(path) else []
    found = _recorded(path, notes)
    return _walk(path, bits, notes) if found is None else found


def _recorded(folder: Path, notes: list[str]) -> list[TruthScene] | None:
    """The scenes of a folder that Polarlab wrote."""
    if (folder / MANIFEST_NAME).is_file():
        manifest = read_export_manifest(folder / MANIFEST_NAME)
        if manifest.layout:
            raise InputError(f"{folder} {_MOSAICS} Name the dataset that they were made from.")
        return [
            TruthScene(
                scene.name,
                partial(read_mat, folder / scene.file),
                (folder / scene.file,),
                scene.tags,
                scene.flagged,
                scene.simulated,
            )
            for scene in manifest.scenes
        ]
    if (folder / SCENE_RECORD).is_file():
        stored = [StoredScene(folder, read_record(folder / SCENE_RECORD, SceneRecord))]
    elif is_dataset(folder):
        dataset = Dataset(folder)
        stored = list(dataset)
        notes.extend(dataset.warnings)
    else:
        return None
    if any(not scene.record.angles_deg for scene in stored):
        raise InputError(f"{folder} {_MOSAICS} Use a dataset that was captured through a turning polarizer.")
    if any(not set(ANGLES_DEG) <= set(scene.record.angles_deg) for scene in stored):
        notes.append("The images at 0°, 45°, 90° and 135° are fitted to the other angles that were captured.")
    return [
        TruthScene(
            scene.name,
            partial(_stored_channels, scene),
            tuple(scene.folder / f"{angle_name(angle)}.png" for angle in scene.record.angles_deg),
            scene.record.tags,
            scene.record.details.flagged,
            scene.record.details.simulated,
        )
        for scene in stored
    ]


def _stored_channels(scene: StoredScene) -> Floats:
    if set(ANGLES_DEG) <= set(scene.record.angles_deg):
        return scene.channels()
    wanted, taken = (
        np.column_stack([np.ones_like(doubled), np.cos(doubled), np.sin(doubled)])
        for doubled in (2 * np.radians(ANGLES_DEG), 2 * np.radians(scene.record.angles_deg))
    )
    return np.asarray((wanted @ np.linalg.pinv(taken)).astype(np.float32) @ scene.images())


def _walk(root: Path, bits: int | None, notes: list[str]) -> list[TruthScene]:
    def refuse(error: OSError) -> None:
        raise error

    images, matrices, strays = [], [], []
    for count, (place, folders, names) in enumerate(os.walk(root, onerror=refuse, followlinks=True)):
        folder = Path(place)
        parts = folder.relative_to(root).parts
        if count > _MOST_FOLDERS:
            raise InputError(f"{root} has over {_MOST_FOLDERS} folders. Name the dataset's own folder.")
        if parts and _is_ours(folder):
            raise InputError(f"{folder} is a dataset of its own, with tags and verdicts. Name it, or move it away.")
        visible = (name for name in folders if not name.startswith(".") and name not in _NO_SCENES)
        folders[:] = visible if len(parts) < _MOST_DEPTH else []
        files = sorted(folder / name for name in names if not name.startswith("."))
        tags = tuple(part.lower() for part in parts if part.lower() in ("train", "test"))
        groups = group_by_scene(files)
        for prefix, group in groups.items():
            first = next(iter(group.values()))
            if len(group) == 1:
                strays.append(first.relative_to(root).as_posix())
            elif missing := [f"{angle}°" for angle in ANGLES_DEG if angle not in group]:
                raise InputError(f"The scene of {first} has no image at {listed(missing)}. Add it, or move them away.")
            else:
                is_named_by_folder = not prefix or (len(groups) == 1 and parts[-1:] == (prefix,))
                name = "/".join(parts if is_named_by_folder else (*parts, prefix)) or root.resolve().name
                paths = tuple(group.values())
                images.append(TruthScene(name, partial(read_angle_images, paths, bits), paths, tags))
        for path in (file for file in files if file.suffix.lower() == ".mat"):
            if holds_scene(path):
                name = "/".join((*(part for part in parts if part.lower() not in ("mat", "data")), path.stem))
                matrices.append(TruthScene(name, partial(read_mat, path, bits), (path,), tags))
            else:
                strays.append(path.relative_to(root).as_posix())
    if strays:
        notes.append(f"Left out, as they make no scene: {listed(strays)}.")
    stored_twice = {(scene.tags, scene.name.rpartition("/")[2]) for scene in matrices}
    single = [scene for scene in images if (scene.tags, scene.name.rpartition("/")[2]) not in stored_twice]
    if len(single) < len(images):
        notes.append("Scenes that are there both as images and as a MAT file are read from the MAT file.")
    return sorted(single + matrices, key=lambda scene: natural_key(scene.name))


def _is_ours(folder: Path) -> bool:
    return (folder / MANIFEST_NAME).is_file() or is_dataset(folder)


def _chosen(
    scenes: list[TruthScene], tags: Sequence[str], split: Split | None, include_flagged: bool, notes: list[str]
) -> list[TruthScene]:
    def keep(kept: list[TruthScene], reason: str, remedy: str) -> list[TruthScene]:
        if not kept:
            raise InputError(f"Every chosen scene is {reason}. {remedy}")
        names = {scene.name for scene in kept}
        if others := [scene.name for scene in scenes if scene.name not in names]:
            notes.append(f"Left out {len(others)} of {len(scenes)} scenes as {reason}: {listed(others)}.")
        return kept

    known = sorted({tag for scene in scenes for tag in scene.tags})
    has_split = split is not None and any(scene.has_tag(split) for scene in scenes)
    scenes = [scene for scene in scenes if all(map(scene.has_tag, tags))]
    if not scenes:
        choices = f"The tags are: {listed(known, 20)}." if known else "These scenes have no tags."
        raise InputError(f"No scene is tagged {' and '.join(tags)}. {choices}")
    if split and not {"train", "test"} & {tag.strip().casefold() for tag in tags}:
        other, remedy = "test" if split == "train" else "train", f"Tag some as {split}, or use --all."
        if has_split:
            scenes = keep([scene for scene in scenes if scene.has_tag(split)], f"not tagged {split}", remedy)
        scenes = keep([scene for scene in scenes if not scene.has_tag(other)], f"tagged {other}", remedy)
    if not include_flagged:
        clean = [scene for scene in scenes if not scene.flagged]
        scenes = keep(clean, "flagged by the checks", "Retake them, or use --include-flagged.")
    return scenes
