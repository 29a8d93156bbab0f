"""Scenes for the live 4f view: a generated one that moves, a stream's or a file's."""

import math
import zipfile
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

import numpy as np

from polarlab.app.workflows.calibration.store import calibrated
from polarlab.app.workflows.library.importing import ImportQuestion, first_item, open_or_ask, try_preset
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of
from polarlab.processing.metaoptics.scenes.converting import scene_of
from polarlab.processing.metaoptics.scenes.files import ARRAY_SUFFIXES, holds_stokes_array, open_sources
from polarlab.processing.metaoptics.scenes.generated import stokes_scene

_UNTRAINED_SEED = 2**40
_DRIFT_PX = 24
_FRAMES_A_TURN = 150
_STOKES_COUNTS = (3, 4)


class SceneKind(StrEnum):
    SIMULATED = "simulated"
    STREAM = "stream"
    FILE = "file"


@dataclass(frozen=True, eq=False)
class FileScene:
    source: RawFrame | PolarImage | Floats
    """An array is (colours, 4, H, W), from blue to red."""
    knows_s3: bool

    @property
    def is_colour(self) -> bool:
        return len(self.source) > 1 if isinstance(self.source, np.ndarray) else layout_of(self.source).colours > 1

    def scene(self, side: int, colours: int, field_px: int | None, method: str | None) -> Floats:
        return scene_of(_middle(self.source, field_px, method), side, colours)


@dataclass(frozen=True)
class StreamFrame:
    """The live view's frame, with the calibration in force there."""

    frame: RawFrame | PolarImage
    calibration: Calibration | None = None
    is_moving: bool = False
    """Whether more frames are to come."""

    def scene(self, side: int, colours: int, field_px: int | None, method: str | None) -> Floats:
        return scene_of(_middle(self.frame, field_px, method, self.calibration), side, colours)


class AxesNeededError(InputError):
    """An array that may hold Stokes values cannot be read as it is described."""


def moving_scene(number: int, tick: int, side: int, colours: int) -> Floats:
    """A window that circles over a generated scene."""
    turn_rad = 2 * math.pi * tick / _FRAMES_A_TURN
    top, left = (round(_DRIFT_PX * (1 + wave(turn_rad))) for wave in (math.sin, math.cos))
    return _backdrop(number, side, colours)[..., top : top + side, left : left + side]


def read_scene(path: Path, axes: str | None = None, preset: ImportPreset | None = None) -> FileScene | ImportQuestion:
    """The first frame or image of a file, or what must be asked about it. A `preset` is the answer."""
    if preset is None and path.suffix.lower() in ARRAY_SUFFIXES and not is_export(path):
        try:
            sources = open_sources(path, axes)
            return FileScene(sources.images[0].load(), sources.knows_s3)
        except InputError as error:
            trial = try_preset(path, ImportPreset())
            if holds_stokes_array(path) or not trial.sample or trial.count in _STOKES_COUNTS:
                raise AxesNeededError(f"{error} For Stokes values, fill in Array axes.") from error
    preset = preset or ImportPreset()
    try:
        with open_input(path, preset) as opened:
            item = first_item(opened)
    except InputError:
        if isinstance(question := open_or_ask([path], preset), ImportQuestion):
            return question
        raise
    if isinstance(item, RawFrame):
        return FileScene(calibrated(item)[0], knows_s3=False)
    return FileScene(item, knows_s3=item.s3 is not None)


def is_design_file(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "decoder_onnx.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _middle(
    source: RawFrame | PolarImage | Floats,
    field_px: int | None,
    method: str | None,
    calibration: Calibration | None = None,
) -> RawFrame | PolarImage | Floats:
    """The middle square, of at most `field_px`. Only that much of a frame is demosaiced."""
    height, width = source.shape[-2:] if isinstance(source, np.ndarray) else (source.height, source.width)
    side = min(width, height, field_px or width)
    region = Region((width - side) // 2, (height - side) // 2, side, side)
    if isinstance(source, np.ndarray):
        return source[..., *region.slices]
    if isinstance(source, PolarImage):
        return source.cropped(region)
    if not source.layout.is_polarized:
        return source
    return demosaic(source, method=method, region=region, calibration=calibration)


@lru_cache(maxsize=1)
def _backdrop(number: int, side: int, colours: int) -> Floats:
    return stokes_scene(_UNTRAINED_SEED, number, side + 2 * _DRIFT_PX, colours)
