"""Each camera's stored calibration, and the choice of one for a frame."""

import logging
import re
import shutil
from dataclasses import dataclass
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Literal

from polarlab.app.workflows.runtime.places import settings_folder
from polarlab.processing.calibration import SUFFIX, Calibration
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.storage.writing import atomic_path

Choice = Path | Literal["stored", "none"]
"""A calibration's file, the one stored for the frame's camera, or none."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lookup:
    calibration: Calibration | None
    """Only one that fits."""
    path: Path | None
    """The file that was tried, if there is one."""
    message: str
    """A sentence: which calibration applies, or why none does."""

    @property
    def refused(self) -> bool:
        """There is a calibration, but it cannot be used. The operator should be told."""
        return self.calibration is None and self.path is not None


def parse_choice(text: str | None) -> Choice:
    """The value of `--calibration`."""
    if text is None:
        return "stored"
    return "none" if text.strip().lower() == "none" else Path(text).expanduser()


def store_folder() -> Path:
    return settings_folder() / "calibrations"


def path_for(serial: str) -> Path:
    # The checksum keeps apart serial numbers that a file name cannot.
    name = re.sub(r"[^A-Za-z0-9-]", "_", serial)[:40]
    return store_folder() / f"camera-{name}-{sha256(serial.encode()).hexdigest()[:6]}{SUFFIX}"


def stored_files() -> list[Path]:
    return sorted(store_folder().glob(f"camera-*{SUFFIX}"))


def save_calibration(calibration: Calibration) -> Path:
    """Store it for its camera. The one that it replaces is kept in the folder `previous`."""
    if not calibration.info.frame.serial_number:
        raise InputError(
            "These frames do not name their camera, so the calibration cannot be stored. Write it to a file."
        )
    path = path_for(calibration.info.frame.serial_number)
    if path.exists():
        with path.open("rb") as file:
            name = f"{path.stem}-{file_digest(file, 'sha256').hexdigest()[:12]}{SUFFIX}"
        with atomic_path(path.parent / "previous" / name, overwrite=True) as kept:
            shutil.copyfile(path, kept)
    calibration.save(path, overwrite=True)
    return path


def load_calibration(path: Path) -> Calibration:
    """The file is read again only once it has changed."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: Cannot read the calibration ({error.strerror}). Check that it is there.") from error
    return _loaded(path, (status.st_ino, status.st_size, status.st_mtime_ns))


def look_up(frame: RawFrame, choice: Choice = "stored") -> Lookup:
    """A file that was asked for and cannot be used raises `InputError`. A stored one gives a `refused` look-up."""
    if isinstance(choice, Path):
        calibration = load_calibration(choice)
        if reason := calibration.mismatch(frame) or _unplaced(frame, calibration):
            raise InputError(f"The calibration {choice} does not fit. {reason}")
        return Lookup(calibration, choice, f"Calibrated with {choice} ({calibration.name}).")
    if frame.calibration is not None:
        return Lookup(None, None, "The frame is already calibrated.")
    if choice == "none":
        return Lookup(None, None, "Calibration is turned off.")
    if not frame.serial_number:
        return Lookup(None, None, "The frame does not name its camera, so no stored calibration applies.")
    path = path_for(frame.serial_number)
    if not path.exists():
        return Lookup(None, None, f"No calibration is stored for the camera {frame.serial_number}.")
    try:
        calibration = load_calibration(path)
        reason = calibration.mismatch(frame)
    except InputError as error:
        reason = str(error)
    if reason:
        return Lookup(None, path, f"The stored calibration is not applied. {reason}")
    return Lookup(calibration, path, f"Calibrated with the one stored for {frame.serial_number} ({calibration.name}).")


def calibrated(frame: RawFrame, choice: Choice = "stored") -> tuple[RawFrame, Lookup]:
    """The frame to compute with, and why. A stored calibration that does not fit is logged as a warning."""
    if frame.calibration is not None:
        return frame, Lookup(None, None, "The frame is already calibrated.")
    found = look_up(frame, choice)
    if found.refused:
        _log.warning("%s", found.message)
    return frame if found.calibration is None else found.calibration.apply(frame), found


def _unplaced(frame: RawFrame, calibration: Calibration) -> str | None:
    """Another program's file does not say where it lay on the sensor, so a smaller one may be any part of it."""
    width, height = calibration.info.width, calibration.info.height
    is_placed = frame.serial_number or frame.simulated or frame.exposure_s is not None or any(frame.sensor_offset)
    if is_placed or (frame.width, frame.height) == (width, height):
        return None
    return (
        f"The frame is {frame.width}×{frame.height}, not {width}×{height}, and does not say where it lay on the "
        "sensor. Use whole frames, or calibrate with frames of this region."
    )


@lru_cache(maxsize=2)
def _loaded(path: Path, _stamp: tuple[int, int, int]) -> Calibration:
    return Calibration.load(path)
