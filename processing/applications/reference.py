"""A frame of the light alone, or of the solvent alone, with which later frames are compared."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.lib.npyio import NpzFile

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS, Correction, RawFrame
from polarlab.processing.storage.archive import open_archive, read_record, write_archive
from polarlab.processing.storage.metadata import FileRecord, FrameMetadata, History

SUFFIX = ".npz"
MAX_REFERENCE_BYTES = 17 * MAX_PIXELS


class _Stored(FileRecord):
    format: Literal["polarlab-reference"] = "polarlab-reference"
    version: Literal[1, 2] = 2
    frame: FrameMetadata
    calibration: str | None
    clip_level: float
    history: History | None = None
    """Version 2 adds this and the next, on which the reference's uncertainty depends."""
    sensed: FrameMetadata | None = None
    """Of the frame before it was calibrated."""


@dataclass(frozen=True, eq=False)
class Reference:
    """It keeps the whole mosaic, best a mean of several, so that regions can be drawn or moved afterwards."""

    frame: RawFrame

    def __post_init__(self) -> None:
        if not self.frame.layout.is_polarized:
            raise InputError("A plain sensor measures no polarization. Take the reference with a polarization camera.")

    def mismatch(self, frame: RawFrame) -> str | None:
        """Why this reference cannot serve a frame, in one line, or None if it can."""
        ours = self.frame
        if ours.pixels.shape != frame.pixels.shape:
            cause = f"it is {ours.width}×{ours.height}, and the frame {frame.width}×{frame.height}"
        elif ours.sensor_offset != frame.sensor_offset:
            cause = f"it starts at {ours.sensor_offset} on the sensor, and the frame at {frame.sensor_offset}"
        elif ours.layout != frame.layout:
            cause = f"its layout is {ours.layout.name}, and the frame's {frame.layout.name}"
        elif ours.reflected != frame.reflected:
            cause = "only one of the two is mirrored"
        elif ours.serial_number and frame.serial_number and ours.serial_number != frame.serial_number:
            cause = f"it comes from the camera {ours.serial_number}, and the frame from {frame.serial_number}"
        elif ours.simulated != frame.simulated:
            cause = "only one of the two is simulated"
        elif ours.calibration != frame.calibration:
            cause = "the two were not corrected by the same calibration"
        else:
            return None
        return f"The reference no longer matches: {cause}. Take a new reference."

    def warnings(self, frame: RawFrame) -> list[str]:
        """Changes that leave angles as they are only if the camera is linear."""
        ours = self.frame
        settings = {
            "exposure": (ours.exposure_s, frame.exposure_s),
            "gain": (ours.gain_db, frame.gain_db),
            "pixel format": (ours.pixel_format, frame.pixel_format),
        }
        changed = [name for name, (then, now) in settings.items() if None not in (then, now) and then != now]
        return [f"The {name} differs from the reference's. Take a new reference." for name in changed]

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        write_archive(path, self.contents(), overwrite=overwrite)

    def contents(self, prefix: str = "") -> dict[str, object]:
        """For an archive, which may hold other things too."""
        frame, correction = self.frame, self.frame.correction
        sensed = correction.original if correction and correction.original.bounds == frame.bounds else None
        record = _Stored(
            frame=FrameMetadata.of(replace(frame, correction=None)),
            calibration=frame.calibration,
            clip_level=frame.clip_level,
            history=History.of(replace(frame, correction=None)),
            sensed=FrameMetadata.of(sensed) if sensed else None,
        )
        contents: dict[str, object] = {"reference": record, "pixels": frame.pixels}
        if correction and sensed:
            contents |= {"sensed": sensed.pixels, "defects": correction.defects}
        return {prefix + name: each for name, each in contents.items() if each is not None}

    @staticmethod
    def load(path: Path) -> "Reference":
        with open_archive(path, "reference", "Take a new reference.", MAX_REFERENCE_BYTES) as arrays:
            return Reference.read(arrays)

    @staticmethod
    def read(arrays: NpzFile, prefix: str = "") -> "Reference":
        """Within `open_archive`."""
        record = read_record(_Stored, arrays[f"{prefix}reference"])
        frame = record.frame.frame_with(arrays[f"{prefix}pixels"], record.history)
        if record.calibration is not None:
            sensed = record.sensed.frame_with(arrays[f"{prefix}sensed"], record.history) if record.sensed else frame
            defects = arrays[f"{prefix}defects"].astype(bool) if f"{prefix}defects" in arrays else None
            if defects is not None and defects.shape != frame.pixels.shape:
                raise ValueError("The defects are of another frame.")
            # With no samples to be recognised by, the frame can never pass for a raw one.
            correction = Correction(record.calibration, record.clip_level, sensed, np.empty(0), defects)
            frame = replace(frame, correction=correction)
        return Reference(frame)


def matching(reference: Reference | None, frame: RawFrame) -> Reference:
    """The reference, once it is known to exist and to fit."""
    if reference is None:
        raise InputError("There is no reference. Record one without the sample, or load a saved one.")
    if (problem := reference.mismatch(frame)) is not None:
        raise InputError(problem)
    return reference
