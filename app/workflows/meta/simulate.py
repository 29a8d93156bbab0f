"""One scene through a design, written with all that decided its numbers."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from polarlab.app.workflows.calibration.store import calibrated
from polarlab.app.workflows.meta.rehearsal import write_rehearsal
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import S3_CONVENTION
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.inputs import open_input
from polarlab.processing.files.opened import Item
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.metaoptics.data import split_ranges
from polarlab.processing.metaoptics.design_file import design_path, load_design
from polarlab.processing.metaoptics.figure import exposure_figure
from polarlab.processing.metaoptics.optics.jones import Gauge
from polarlab.processing.metaoptics.scenes.converting import S3_UNKNOWN, scene_of
from polarlab.processing.metaoptics.scenes.files import ARRAY_SUFFIXES, holds_stokes_array, open_sources
from polarlab.processing.metaoptics.scenes.generated import stokes_scene
from polarlab.processing.metaoptics.scoring import DesignScores, Exposure, SensorNoise, baseline_scores, expose, score
from polarlab.processing.metaoptics.system import Coherence
from polarlab.processing.render.page import write_picture
from polarlab.processing.storage.archive import write_archive
from polarlab.processing.storage.metadata import FileRecord
from polarlab.processing.storage.writing import require_free_name, save_bytes

FOR_FRAMES, FOR_STOKES = "ordinary-light", "stage1-rgb-trained"
FILE_NAMES = ("coded.npz", "recovered.npz", "truth.npz", "figure.png", "scores.json")
LAB_FRAMES = "frames"

_CONVENTIONS = {
    "axes": "stokes is (wavelengths from blue to red, S0 to S3, rows, columns), upright as the scene is",
    "angles": "Counter-clockwise from image right as displayed",
    "s3": S3_CONVENTION,
    "scale": "Linear. A camera's unpolarized white has S0 = 1, half the S0 of Polarlab's other exports",
    "psnr": "−10·log10 of the MSE over all Stokes planes: the peak is 1",
}


@dataclass(frozen=True)
class SimulateSettings:
    output: Path
    input: Path | None = None
    """Without one, a scene that the design has not seen is generated."""
    design: str | None = None
    index: int = 0
    """Which generated scene, frame or image."""
    size_px: int | None = None
    light: Coherence | None = None
    gauge: Gauge | None = None
    read_noise: float | None = None
    full_well_e: float | None = None
    bandwidth_nm: float | None = None
    """These six are the design's own unless they are given."""
    noise: bool = True
    seed: int = 0
    axes: str | None = None
    importing: ImportPreset | None = None
    lab_frames: bool = False
    """Also write what a lab would take with this grating, in the folder `LAB_FRAMES`."""
    overwrite: bool = False


class Simulation(FileRecord):
    format: Literal["polarlab-meta-simulation"] = "polarlab-meta-simulation"
    version: Literal[3] = 3
    simulated: Literal[True] = True
    design: SourceFile
    design_light: Coherence
    source: SourceFile | None
    """None for a generated scene."""
    index: int
    wavelengths_um: tuple[float, ...]
    bandwidth_nm: float
    light: Coherence
    gauge: Gauge | None
    read_noise: float
    full_well_e: float | None
    seed: int
    device: str
    throughput: float
    scores: DesignScores
    zero_polarization: DesignScores
    notes: tuple[str, ...]


def simulate(settings: SimulateSettings, on_note: Callable[[str], None] = lambda note: None) -> Simulation:
    """Write `FILE_NAMES` in the output folder."""
    for file_name in FILE_NAMES:
        require_free_name(settings.output / file_name, overwrite=settings.overwrite)
    item, source, notes = _read(settings.input, settings) if settings.input else (None, None, [])
    name = settings.design or (FOR_FRAMES if settings.lab_frames or isinstance(item, Item) else FOR_STOKES)
    design = load_design(name)
    needed_nm = design.recipe.bandwidth_nm
    if settings.bandwidth_nm is not None:
        design = design.in_light(settings.bandwidth_nm)
    if design.recipe.bandwidth_nm > needed_nm:
        notes.append(f"This design was made for lines up to {needed_nm:g} nm wide. Wider ones smear its images.")
    recipe, system = design.recipe, design.system(settings.size_px)
    side, colours = design.scene_px(settings.size_px), len(recipe.wavelengths_um)
    if item is None:
        scene = stokes_scene(recipe.seed, split_ranges(recipe.scenes)[2].start + settings.index, side, colours)
    else:
        scene = scene_of(item, side, colours)
        notes.append(f"The scene is the input's middle square at {side} pixels{', in blue or grey' * (colours == 1)}.")
    light, gauge = settings.light or recipe.light, settings.gauge or recipe.gauge
    if light == "coherent":
        notes.append("Coherent light carries only the polarized part of the scene, so that part is the truth.")
    notes += design.caveats(settings.size_px)
    if light != recipe.light:
        notes.append(f"This design was made for {recipe.light} light.")
    noise = SensorNoise(
        recipe.read_noise if settings.read_noise is None else settings.read_noise,
        recipe.full_well_e if settings.full_well_e is None else settings.full_well_e,
    )
    noise = noise if settings.noise else SensorNoise()
    if settings.lab_frames:
        folder = settings.output / LAB_FRAMES
        write_rehearsal(folder, design, scene, noise, seed=settings.seed, overwrite=settings.overwrite)
    exposure = expose(design, system, scene[None], light, gauge=gauge, noise=noise, seed=settings.seed)
    result = Simulation(
        conventions=_CONVENTIONS,
        design=SourceFile.of(design_path(name)),
        design_light=recipe.light,
        source=source,
        index=settings.index,
        wavelengths_um=recipe.wavelengths_um,
        bandwidth_nm=recipe.bandwidth_nm,
        light=light,
        gauge=gauge if light == "coherent" else None,
        read_noise=noise.read_noise,
        full_well_e=noise.full_well_e if np.isfinite(noise.full_well_e) else None,
        seed=settings.seed,
        device=design.decoded_on,
        throughput=exposure.throughput,
        scores=score(exposure.estimate, exposure.truth),
        zero_polarization=baseline_scores(exposure.truth),
        notes=tuple(notes),
    )
    for note in notes:
        on_note(note)
    _write(settings, result, exposure)
    return result


def _read(path: Path, settings: SimulateSettings) -> tuple[Item | Array, SourceFile, list[str]]:
    suffix, importing = path.suffix.lower(), settings.importing or ImportPreset()
    if settings.axes and suffix not in ARRAY_SUFFIXES:
        raise InputError(f"--axes describes an NPY or NPZ file of Stokes values, which {path} is not. Leave it out.")
    if settings.axes or holds_stokes_array(path):
        sources = open_sources(path, settings.axes)
        _require_index(path, settings.index, len(sources.images))
        return sources.images[settings.index].load(), SourceFile.of(path), list(sources.notes)
    try:
        with open_input(path, importing) as opened:
            _require_index(path, settings.index, len(opened))
            item = opened[settings.index]
            notes = [*opened.notes, *[S3_UNKNOWN] * (isinstance(item, RawFrame) or item.s3 is None)]
            if isinstance(item, RawFrame):
                item, found = calibrated(item)
                notes += [found.message] * bool(found.path)
            return item, opened.source(settings.index), notes
    except InputError as error:
        if suffix in ARRAY_SUFFIXES and path.is_file():
            raise InputError(f"{error} If it holds Stokes values, state their order, such as --axes HWSC.") from error
        raise


def _require_index(path: Path, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise InputError(f"{path} has no image {index}. Choose an index from 0 to {count - 1}.")


def _write(settings: SimulateSettings, result: Simulation, exposure: Exposure) -> None:
    coded, recovered, truth, figure, scores = (settings.output / name for name in FILE_NAMES)
    for path, arrays in (
        (coded, {"image": exposure.coded[0]}),
        (recovered, {"stokes": exposure.estimate[0], "axes": "LSHW"}),
        (truth, {"stokes": exposure.truth[0], "axes": "LSHW"}),
    ):
        write_archive(path, {"provenance": result, **arrays}, overwrite=settings.overwrite)
    title = (
        f"Simulation of {result.source.name if result.source else 'a generated scene'} through {result.design.name}, "
        f"in {result.light} light: {result.scores.psnr:.2f} dB, throughput {result.throughput:.1%}"
    )
    write_picture(
        figure, exposure_figure(exposure, result.wavelengths_um, [title, *result.notes]), overwrite=settings.overwrite
    )
    save_bytes(scores, json.dumps(result.model_dump(), indent=2).encode(), overwrite=settings.overwrite)
