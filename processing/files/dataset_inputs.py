"""Folders of scenes as inputs: captured datasets, their exports, and other people's ground truth."""

from pathlib import Path

from polarlab.processing.errors import InputError
from polarlab.processing.files.dataset import Dataset, StoredScene, is_dataset
from polarlab.processing.files.dataset_format import MOSAIC, SCENE_RECORD, SceneRecord, read_record
from polarlab.processing.files.export_manifest import MANIFEST_NAME, read_export_manifest
from polarlab.processing.files.ground_truth import open_ground_truth
from polarlab.processing.files.import_preset import ImportPreset
from polarlab.processing.files.input import Input
from polarlab.processing.files.names import listed
from polarlab.processing.files.reading import read_frame
from polarlab.processing.image import PolarImage


def is_own_folder(folder: Path) -> bool:
    return (folder / MANIFEST_NAME).is_file() or (folder / SCENE_RECORD).is_file() or is_dataset(folder)


def open_scenes(path: Path, preset: ImportPreset) -> Input:
    stem = path.resolve().name if path.is_dir() else path.stem
    if (mosaics := _open_mosaics(path, stem)) is not None:
        return mosaics
    truth = open_ground_truth(path, include_flagged=True, bits=preset.bits)
    if (preset.black_level or preset.alignment) and path.is_dir() and not is_own_folder(path):
        raise InputError("A black level or alignment cannot be applied to nested scenes. Name the scenes' own folders.")
    scenes = truth.scenes
    return Input(
        path,
        "dataset",
        len(scenes),
        lambda index: PolarImage.from_channels(scenes[index].load(), simulated=scenes[index].simulated),
        stem,
        [scene.name for scene in scenes],
        [scene.files for scene in scenes],
        notes=truth.notes + _flagged([scene.name for scene in scenes if scene.flagged]),
    )


def _open_mosaics(folder: Path, stem: str) -> Input | None:
    if (folder / MANIFEST_NAME).is_file():
        manifest = read_export_manifest(folder / MANIFEST_NAME)
        if not manifest.layout:
            return None
        names, files = [each.name for each in manifest.scenes], [(folder / each.file,) for each in manifest.scenes]
        return Input(folder, "dataset", len(names), lambda index: read_frame(files[index][0]), stem, names, files)
    notes: tuple[str, ...] = ()
    if (folder / SCENE_RECORD).is_file():
        scenes = [StoredScene(folder, read_record(folder / SCENE_RECORD, SceneRecord))]
    elif is_dataset(folder) and (dataset := Dataset(folder)).plan.kind == "mosaic":
        scenes = list(dataset)
        notes += dataset.warnings
        if not scenes:
            raise InputError("The dataset has no accepted scene yet. Capture one first.")
    else:
        return None
    if scenes[0].record.angles_deg:
        return None
    if any(plane.role == "dark" for plane in scenes[0].record.planes.values()):
        notes += ("The mosaics are read as they were captured: their dark frames are not subtracted.",)
    return Input(
        folder,
        "dataset",
        len(scenes),
        lambda index: scenes[index].raw(),
        stem,
        [scene.name for scene in scenes],
        [(scene.folder / MOSAIC,) for scene in scenes],
        notes=notes + _flagged([scene.name for scene in scenes if scene.record.details.flagged]),
    )


def _flagged(names: list[str]) -> tuple[str, ...]:
    return (f"Kept although they failed their checks: {listed(names)}.",) if names else ()
