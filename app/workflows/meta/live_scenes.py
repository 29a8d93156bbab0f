"""Scenes for the live 4f view: a generated one that moves, or a file's."""

import math
import zipfile
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

from polarlab.app.workflows.calibration.store import calibrated
from polarlab.app.workflows.library.importing import first_item
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.inputs import open_input
from polarlab.processing.images.image import PolarImage
from polarlab.processing.metaoptics.scenes.converting import scene_of
from polarlab.processing.metaoptics.scenes.files import ARRAY_SUFFIXES, open_sources
from polarlab.processing.metaoptics.scenes.generated import stokes_scene

_UNTRAINED_SEED = 2**40
_DRIFT_PX = 24
_FRAMES_A_TURN = 150


class SceneKind(StrEnum):
    SIMULATED = "simulated"
    STREAM = "stream"
    FILE = "file"


@dataclass(frozen=True, eq=False)
class FileScene:
    source: RawFrame | PolarImage | Floats
    """An array is (colours, 4, H, W), from blue to red."""
    knows_s3: bool

    def scene(self, side: int, colours: int) -> Floats:
        return scene_of(self.source, side, colours)


@dataclass(frozen=True)
class StreamFrame:
    """The live view's frame, with the calibration in force there."""

    frame: RawFrame | PolarImage
    calibration: Calibration | None = None

    def scene(self, side: int, colours: int) -> Floats:
        """What the frame's export gives. Any quicker method would leave more false polarization at edges."""
        frame = self.frame
        if self.calibration and isinstance(frame, RawFrame):
            frame = self.calibration.apply(frame)
        return scene_of(frame, side, colours)


def moving_scene(number: int, tick: int, side: int, colours: int) -> Floats:
    """A window that circles over a generated scene."""
    turn_rad = 2 * math.pi * tick / _FRAMES_A_TURN
    top, left = (round(_DRIFT_PX * (1 + wave(turn_rad))) for wave in (math.sin, math.cos))
    return _backdrop(number, side, colours)[..., top : top + side, left : left + side]


def read_scene(path: Path, axes: str | None = None) -> FileScene:
    """The first frame or image of a file. With `axes`, any NPY or NPZ file is read as a Stokes array."""
    is_array = path.suffix.lower() in ARRAY_SUFFIXES and not is_export(path)
    if is_array and (axes or path.suffix.lower() == ".npz"):
        sources = open_sources(path, axes)
        return FileScene(sources.images[0].load(), sources.knows_s3)
    try:
        with open_input(path) as opened:
            item = first_item(opened)
        return FileScene(calibrated(item)[0] if isinstance(item, RawFrame) else item, knows_s3=False)
    except InputError as error:
        advice = "For a Stokes array, fill in Array axes. " if is_array else ""
        raise InputError(
            f"{error} {advice}For a frame that does not describe itself, open it in Live and choose the stream here."
        ) from error


def is_design_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "decoder_onnx.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


@lru_cache(maxsize=1)
def _backdrop(number: int, side: int, colours: int) -> Floats:
    return stokes_scene(_UNTRAINED_SEED, number, side + 2 * _DRIFT_PX, colours)
