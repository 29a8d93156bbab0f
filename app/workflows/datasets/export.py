"""Exporting ground truth in the public benchmarks' layouts or as a camera's mosaics, and any capture's results."""

import math
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from polarlab.app.workflows.datasets.browse import planes_of
from polarlab.app.workflows.datasets.selection import SceneSelection
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.files.dataset.format import MOSAIC, MUELLER
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.reading import read_frame
from polarlab.processing.files.scenes.export_manifest import MANIFEST_NAME, ExportedScene, ExportManifest
from polarlab.processing.files.scenes.finding import SceneSet, SceneSource
from polarlab.processing.files.scenes.mat import write_kaust, write_tokyo
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.truth import seen_by, sensor_for
from polarlab.processing.images.validity import Invalid
from polarlab.processing.render.contact_sheet import contact_sheet, prepare_drawing, scene_panels
from polarlab.processing.render.page import write_picture
from polarlab.processing.render.sheet import Panel
from polarlab.processing.storage.leftovers import remove_leftovers
from polarlab.processing.storage.names import distinct_stems
from polarlab.processing.storage.writing import (
    OutputExistsError,
    cause_and_remedy,
    discard,
    make_folder,
    partial_path,
    rename,
    save_bytes,
)

SCENES_PER_SHEET = 72

# The MAT folders are those that the authors' code looks in.
_FOLDERS = {"tokyo": "mat", "kaust": "data", "mosaics": "mosaics", "results": "results"}
_CONTENTS = {
    "tokyo": "RGB_0, RGB_45, RGB_90 and RGB_135: the linear angle images, as doubles in 0..1. "
    "polarlab_validity marks the pixels that cannot be trusted.",
    "kaust": "Itot (S0, 0..2), DoLP (not limited to 1) and AoLP (degrees), as doubles. They cannot hold "
    "I0 + I90 - I45 - I135, which is in polarlab_residual and which the authors' code ignores. "
    "polarlab_validity marks the pixels that cannot be trusted.",
    "mosaics": "The angle images sampled by the layout, with no added noise or blur, as linear 16-bit TIFF. "
    "Pixels where any angle clipped are white.",
    "results": "Each scene's own result, with its marks: full Stokes values or Mueller matrices as NPZ, or the "
    "merged mosaic as TIFF.",
}
_WHITE = 65535


@dataclass(frozen=True)
class DatasetExportSettings(SceneSelection):
    dataset: Path
    output: Path
    format: str
    """tokyo, kaust or mosaics; or results, for HDR, full Stokes and Mueller datasets."""
    layout: Layout | None = None
    """For mosaics. By default Sony's colour sensor, or its mono one for grey scenes and with `mono`."""
    mono: bool = False


@dataclass(frozen=True)
class DatasetExportResult:
    files: tuple[Path, ...]
    contact_sheets: tuple[Path, ...]
    manifest: Path
    notes: tuple[str, ...]


def export_dataset(
    settings: DatasetExportSettings,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> DatasetExportResult:
    """Write every chosen scene, contact sheets and a manifest. A failed or cancelled export leaves no scenes."""
    if settings.format not in _FOLDERS:
        raise InputError(f"Unknown format {settings.format!r}. Choose one of {', '.join(_FOLDERS)}.")
    if settings.format != "mosaics" and (settings.layout or settings.mono):
        raise InputError("Only mosaics have a layout. Choose the format mosaics, or leave the sensor out.")
    truth = settings.scenes_of(settings.dataset, needs_truth=settings.format != "results")
    if settings.format == "results":
        for scene in truth.scenes:
            _result_of(scene)
    elif any(scene.stored and scene.stored.result == MUELLER for scene in truth.scenes):
        raise InputError(f"{truth.path} holds Mueller matrices, which no angle images hold. Choose the format results.")
    elif truth.holds_sweeps:
        truth = replace(truth, notes=(*truth.notes, "This format has no place for S3. The format results keeps it."))
    output, sheets = settings.output, _sheet_names(len(truth.scenes))
    entries = _FOLDERS[settings.format], *sheets, MANIFEST_NAME
    if output.resolve().is_relative_to(truth.path.resolve()):
        raise InputError(f"{output} lies in the dataset, where it would count as more scenes. Choose another folder.")
    for name in entries:
        if (output / name).exists():
            raise PolarlabError(f"{output / name} already exists. Export into a new or empty folder.")
    for note in truth.notes:
        on_note(note)
    remove_leftovers(output)
    staging = partial_path(output)
    make_folder(staging)
    try:
        manifest = _write(settings, truth, staging, progress, cancel)
        for name in entries:
            if (output / name).exists():
                raise OutputExistsError(output / name)
            rename(staging / name, output / name)
    except OSError as error:
        raise PolarlabError(f"Cannot write {output}: {cause_and_remedy(error)}") from error
    finally:
        discard(staging)
    files = tuple(output / scene.file for scene in manifest.scenes)
    return DatasetExportResult(files, tuple(output / name for name in sheets), output / MANIFEST_NAME, truth.notes)


def _sheet_names(scene_count: int) -> list[str]:
    count = math.ceil(scene_count / SCENES_PER_SHEET)
    return ["contact-sheet.png", *(f"contact-sheet-{number}.png" for number in range(2, count + 1))]


def _write(
    settings: DatasetExportSettings, truth: SceneSet, folder: Path, progress: Progress | None, cancel: Event | None
) -> ExportManifest:
    stems, count = distinct_stems(scene.name for scene in truth.scenes), len(truth.scenes)
    sheets, layout, records = _sheet_names(count), None, []
    thumbnails: list[tuple[Panel, Panel]] = []

    def describe(number: int, scene: SceneSource, channels: Floats) -> tuple[SourceFile, ...]:
        """Give the scene's sources, and put it on a sheet, which is saved once it is full."""
        thumbnails.append(scene_panels(scene.name, channels))
        if len(thumbnails) == SCENES_PER_SHEET or number == count:
            part = f", scenes {number - len(thumbnails) + 1} to {number} of {count}" * (len(sheets) > 1)
            sheet = contact_sheet(truth.name + part, thumbnails)
            write_picture(folder / sheets[(number - 1) // SCENES_PER_SHEET], sheet)
            thumbnails.clear()
        return _sources_of(scene)

    with ThreadPoolExecutor(1, "export-dataset") as beside:
        beside.submit(prepare_drawing)
        for number, scene in enumerate(truth.scenes, 1):
            raise_if_cancelled(cancel)
            suffix = "tif" if settings.format == "mosaics" else "mat"
            file = f"{_FOLDERS[settings.format]}/{stems[scene.name]}.{suffix}"
            if settings.format == "results":
                result = _result_of(scene)
                file = file.removesuffix(".mat") + result.suffix
                sources = beside.submit(describe, number, scene, planes_of(scene).planes)
                make_folder((folder / file).parent)
                shutil.copyfile(result, folder / file)
                layout = read_frame(result).layout if truth.holds_mosaics else None
            elif settings.format == "mosaics":
                channels, find_clipped = _channels_of(scene)
                layout = layout or sensor_for(channels, settings.layout, settings.mono)
                channels = seen_by(layout, channels, scene.name)
                sources = beside.submit(describe, number, scene, channels)
                write_raw_tiff(folder / file, _mosaic_of(channels, find_clipped(), layout, scene.name))
                # Or two scenes would be in memory while the next is read.
                del channels, find_clipped
            else:
                image = scene.image()
                sources = beside.submit(describe, number, scene, image.channels)
                (write_tokyo if settings.format == "tokyo" else write_kaust)(folder / file, image)
                del image
            records.append(
                ExportedScene(
                    name=scene.name,
                    file=file,
                    sha256=SourceFile.of(folder / file).sha256,
                    tags=scene.tags,
                    flagged=scene.flagged,
                    simulated=scene.simulated,
                    sources=sources.result(),
                )
            )
            if progress:
                progress(number / count)
    manifest = ExportManifest(
        version=3 if settings.format == "results" else 2,
        export_format=settings.format,
        contents=_CONTENTS[settings.format],
        dataset=truth.name,
        layout=layout.name if layout else None,
        chosen_tags=settings.tags,
        bits=settings.bits,
        black_level=settings.black_level,
        notes=(*truth.notes, *[f"Gamma tags: {settings.gamma}."] * bool(settings.gamma)),
        scenes=tuple(records),
    )
    save_bytes(folder / MANIFEST_NAME, manifest.model_dump_json(indent=2).encode())
    return manifest


def _result_of(scene: SceneSource) -> Path:
    """Reading the scene compares it with its checksum."""
    stored = scene.stored
    if stored is None or not (stored.result or any(plane.merged_s for plane in stored.record.planes.values())):
        raise InputError(f"{scene.name} is no HDR, full Stokes or Mueller capture. Choose another format.")
    return stored.folder / (stored.result or MOSAIC)


def _sources_of(scene: SceneSource) -> tuple[SourceFile, ...]:
    if scene.stored is None:
        return tuple(map(SourceFile.of, scene.files))
    # Reading has just compared the files that it used with these.
    recorded = scene.stored.record.files
    return tuple(SourceFile(name=path.name, sha256=recorded[path.name].sha256) for path in scene.files)


def _channels_of(scene: SceneSource) -> tuple[Floats, Callable[[], Array]]:
    """And what finds where they clipped, as (H, W, C). A mosaic needs no other mark, and no Stokes values."""
    if scene.stored:
        return (channels := scene.load()), partial(scene.stored.clipped_in, channels)
    image = scene.image()
    return image.channels, lambda: image.validity & np.uint8(Invalid.CLIPPED)


def _mosaic_of(channels: Floats, clipped: Array, layout: Layout, name: str) -> RawFrame:
    samples = np.rint(layout.mosaic(channels).clip(0, 1) * _WHITE).astype(np.uint16)
    # A mosaic has no mask, and says "clipped" by being white.
    marks = np.broadcast_to(seen_by(layout, clipped[:, :, None], name), channels.shape)
    samples[layout.mosaic(marks) > 0] = _WHITE
    return RawFrame(samples, layout, _WHITE, source=name, simulated=True)
