"""The applications on files and cameras: reading samples and references, and writing maps."""

import json
import logging
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from polarlab.app.workflows.batch import FrameRange
from polarlab.app.workflows.calibration import Choice
from polarlab.app.workflows.devices import open_camera
from polarlab.app.workflows.measuring.regions import Measurement, calibrating, camera_frames, measure_frames
from polarlab.app.workflows.record import set_up_camera
from polarlab.processing.applications import Birefringence, Reference, matching
from polarlab.processing.applications.reference import SUFFIX
from polarlab.processing.arrays import Array
from polarlab.processing.conventions import CONVENTIONS
from polarlab.processing.errors import CancelledError, InputError
from polarlab.processing.files.import_preset import ImportPreset
from polarlab.processing.files.input import Item
from polarlab.processing.files.inputs import open_input
from polarlab.processing.files.metadata import FrameMetadata
from polarlab.processing.files.provenance import SourceFile
from polarlab.processing.files.writing import OutputExistsError, atomic_write
from polarlab.processing.frames import RawFrame
from polarlab.processing.layout import Layout
from polarlab.processing.measuring import Shape
from polarlab.processing.measuring.averaging import MAX_AVERAGED_FRAMES

_log = logging.getLogger(__name__)

LIVE_FRAMES = 8
_Stream = tuple[Iterator[tuple[int, Item]], int]
"""Numbered frames, and how many make one reading."""


@dataclass(frozen=True)
class LiveSource:
    """A camera to read in place of a file. `name` is its id."""

    name: str
    producers: tuple[Path, ...] = ()
    layout: str | None = None
    exposure_ms: float | None = None
    gain_db: float | None = None
    cancel: Event = field(default_factory=Event)

    @contextmanager
    def stream(self, frames: str | None, average: int | None) -> Iterator[_Stream]:
        chosen = FrameRange.parse(frames) if frames else FrameRange(0, average or LIVE_FRAMES)
        wanted = chosen.within(sys.maxsize)
        if not wanted or (average is None and len(wanted) > MAX_AVERAGED_FRAMES):
            raise InputError(f"One mean takes 1 to {MAX_AVERAGED_FRAMES} frames. Give an end, as in --frames 0:16.")
        layout = None if self.layout is None else Layout.parse(self.layout)
        with closing(open_camera(self.name, producers=self.producers, layout=layout)) as camera:
            exposure_s = None if self.exposure_ms is None else self.exposure_ms / 1000
            set_up_camera(camera, exposure_s=exposure_s, gain_db=self.gain_db)
            yield camera_frames(camera, wanted, self.cancel), average or len(wanted)
        if self.cancel.is_set() and chosen.stop is not None:
            raise CancelledError


Source = Path | LiveSource


@dataclass(frozen=True)
class Reading:
    """How files are read. A sample and its reference are read alike."""

    preset: ImportPreset
    calibration: Choice = "stored"

    def means(
        self, path: Source, frames: str | None = None, average: int | None = None
    ) -> Generator[tuple[Measurement, RawFrame]]:
        """The calibrated mean of every `average` frames, or of all that are chosen."""
        opened = path.stream(frames, average) if isinstance(path, LiveSource) else self._stored(path, frames, average)
        with opened as (stream, size):
            for measured, item in measure_frames(stream, {}, average=size, correct=calibrating(self.calibration)):
                assert isinstance(item, RawFrame)
                yield measured, item

    @contextmanager
    def _stored(self, path: Path, frames: str | None, average: int | None) -> Iterator[_Stream]:
        with open_input(path, self.preset) as opened:
            for note in opened.notes:
                _log.warning("%s", note)
            if not (wanted := (FrameRange.parse(frames) if frames else FrameRange(0, None)).within(len(opened))):
                raise InputError(f"{path} has {len(opened)} frames, so {frames} holds none. Count from 0.")
            if not isinstance(opened[wanted[0]], RawFrame):
                raise InputError(f"{path} holds whole images, not raw frames. Use a snapshot or a recording.")
            yield ((index, opened[index]) for index in wanted), average or min(len(wanted), MAX_AVERAGED_FRAMES)

    def mean(self, path: Source, frames: str | None = None) -> RawFrame:
        with closing(self.means(path, frames)) as means:
            _, frame = next(means)
            if next(means, None):
                raise InputError(
                    f"{path.name} is too long to average, or its settings change. Choose a part with --frames."
                )
        return frame

    def reference(self, path: Path) -> Reference:
        """A saved reference, or the mean of a file's frames."""
        return Reference.load(path) if path.suffix.lower() == SUFFIX else Reference(self.mean(path))


def checked(reference: Reference, frame: RawFrame) -> list[str]:
    """The warnings about a reference. One that does not fit is refused."""
    return matching(reference, frame).warnings(frame)


def provenance(frame: RawFrame, **files: Source) -> dict[str, object]:
    return {
        "polarlab": version("polarlab"),
        **{
            role: {"camera": path.name} if isinstance(path, LiveSource) else SourceFile.of(path).model_dump()
            for role, path in files.items()
        },
        "frame": FrameMetadata.of(frame.uncorrected()).model_dump(mode="json"),
        "calibration": frame.calibration,
        "conventions": dict(CONVENTIONS),
    }


def numbers(values: Array) -> Any:
    """For JSON, where what is not known is null."""
    return np.where(np.isfinite(values), np.asarray(values).astype(object), np.array(None)).tolist()


def birefringence_in(result: Birefringence, shape: Shape) -> dict[str, Any]:
    """Retardance is averaged as a vector along twice its axis, so that noise cancels and axes do not wrap."""
    rows, columns = result.valid.shape[:2]
    shape.require_inside(columns, rows)
    inside = shape.contains(np.arange(columns) + 0.5, np.arange(rows)[:, None] + 0.5)
    valid = result.valid[inside]
    vectors = result.retardance_deg[inside] * np.exp(2j * np.radians(result.fast_axis_deg[inside], dtype=float))
    mean = np.where(valid.any(0), (vectors * valid).sum(0) / np.maximum(valid.sum(0), 1), np.nan)
    # Interpolated pixels share their noise, so only about one in a 4×4 period counts as independent.
    noise = np.sqrt(16 * (np.abs(vectors - mean) ** 2 * valid).sum(0)) / np.maximum(valid.sum(0), 1)
    has_axis = np.abs(mean) > 3 * noise
    return {
        "retardance_deg": numbers(np.abs(mean)),
        "fast_axis_deg": numbers(np.where(has_axis, np.degrees(np.angle(mean)) / 2 % 180 % 180, np.nan)),
        "valid_pixels": valid.sum(0).tolist(),
        "left_out_pixels": (~valid).sum(0).tolist(),
        "near_limit_pixels": result.near_limit[inside].sum(0).tolist(),
    }


def require_outputs(outputs: Mapping[str, Path | None], inputs: list[Source], *, overwrite: bool) -> None:
    """Refuse unfit names before any work is done. `outputs` is by suffix."""
    for suffix, path in outputs.items():
        if path is not None and path.suffix.lower() != suffix:
            raise InputError(f"{path} will be a {suffix} file. End its name with {suffix}.")
        if path is not None and path.exists():
            if any(isinstance(each, Path) and each.exists() and path.samefile(each) for each in inputs):
                raise InputError(f"{path} is being read. Choose another name for the output.")
            if not overwrite:
                raise OutputExistsError(path)


def write_maps(path: Path, maps: Mapping[str, Array], description: Mapping[str, object], *, overwrite: bool) -> None:
    arrays: dict[str, Any] = {"description": np.array(json.dumps(description)), **maps}
    with atomic_write(path, overwrite=overwrite) as file:
        np.savez(file, **arrays)
