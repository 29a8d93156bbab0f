"""The frames that a lab would take with a grating camera, simulated, to rehearse calibrating and decoding."""

from pathlib import Path

import numpy as np

from polarlab.app.workflows.meta.sensor_files import DARK
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.grating.calibration import CALIBRATION_STATES
from polarlab.processing.metaoptics.lab.bench import geometry_of
from polarlab.processing.metaoptics.scenes.generated import stokes_scene
from polarlab.processing.metaoptics.scoring import SensorNoise
from polarlab.processing.metaoptics.system import with_noise
from polarlab.processing.storage.writing import require_free_name

SCENE = "scene"

_LAMPS = (1.1, 0.9, 1.15, 0.95, 1.0, 0.9)
"""Their mean is 1, so the decoded scene is on the scale of its truth."""
_BORDERS_PX = ((22, 34), (41, 15))
_BLACK_LEVEL, _WHITE_LEVEL = 1024, 65535


def rehearsal_paths(folder: Path) -> dict[str, Path]:
    return {name: folder / f"{name}.tif" for name in (*CALIBRATION_STATES, DARK, SCENE)}


def write_rehearsal(
    folder: Path,
    design: Design,
    scene: Array | None = None,
    noise: SensorNoise | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Path]:
    """In counts, off the middle of a larger sensor, under lamps of unequal brightness."""
    geometry, paths, rng = geometry_of(design), rehearsal_paths(folder), np.random.default_rng(seed)
    colours, noise, system = len(geometry.wavelengths_um), noise or SensorNoise.of(design.recipe), design.system()
    for path in paths.values():
        require_free_name(path, overwrite=overwrite)
    field = np.ones((colours, 1, geometry.stop_px, geometry.stop_px), np.float32)
    scenes = {
        name: lamp * field * np.array(state, np.float32)[:, None, None]
        for (name, state), lamp in zip(CALIBRATION_STATES.items(), _LAMPS, strict=True)
    }
    scenes[DARK] = 0 * scenes["H"]
    scenes[SCENE] = stokes_scene(seed, 0, geometry.scene_px, colours) if scene is None else scene
    for name, stokes in scenes.items():
        light = np.pad(system.image(stokes[None], "incoherent")[0], _BORDERS_PX)
        light = with_noise(light, rng.standard_normal(light.shape, np.float32), noise.read_noise, noise.full_well_e)
        counts = np.rint(_BLACK_LEVEL + light * (_WHITE_LEVEL - _BLACK_LEVEL)).clip(0, _WHITE_LEVEL).astype(np.uint16)
        write_raw_tiff(
            paths[name], RawFrame(counts, MONO, _WHITE_LEVEL, _BLACK_LEVEL, simulated=True), overwrite=overwrite
        )
    return paths
