"""A grating camera that has been built and calibrated, and the Stokes values of its frames."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.conventions import S3_CONVENTION
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.images.validity import DARK_CELL_SUM, IMPOSSIBLE_DOLP, MAX_SPOILED_DOLP, Invalid
from polarlab.processing.metaoptics.design import Design, ImagingSystem
from polarlab.processing.metaoptics.design_file import design_contents, design_of
from polarlab.processing.metaoptics.grating import sensor as sensors
from polarlab.processing.metaoptics.grating.calibration import MetaCalibration
from polarlab.processing.metaoptics.grating.geometry import STOP_CLEARANCE_PX, GratingGeometry
from polarlab.processing.metaoptics.recipe import MAX_BANDWIDTH_NM
from polarlab.processing.storage.archive import open_archive, read_record, write_archive
from polarlab.processing.storage.metadata import FileRecord

METHOD = "grating"
MAX_CONDITION_NUMBER = 10

_MAX_BYTES = 200_000_000
_MAX_NEW_SPILL_PX = 0.35
_MAX_IMPOSSIBLE_SHARE = 0.1
_CLIPPED_EXCESS = 4.0
"""What a clipped sample is taken to have lost, in white levels."""
_SPOILED_REACH_PX = 2
_ALIASED_SHARE = 0.03
"""The four images sample a sharp edge at different parts of a pixel, which turns this share of it into polarization."""
_CONVENTIONS = {
    "matrices": "(wavelengths from blue to red, 4 images, S0 to S3), in white levels",
    "placements": "(images, 2, 3): from (u, v, 1), in scene pixels about an image's middle, to the frame's (x, y)",
    "s0": "1 in the calibration's light, at the mean exposure of its frames",
    "s3": S3_CONVENTION,
}


class BenchRecord(FileRecord):
    format: Literal["polarlab-meta-calibration"] = "polarlab-meta-calibration"
    version: Literal[1] = 1
    conventions: dict[str, str] = Field(default_factory=lambda: dict(_CONVENTIONS))
    design: str
    simulated: bool
    sources: dict[str, SourceFile] = Field(default_factory=dict)
    frame_size: tuple[PositiveInt, PositiveInt]
    """(width, height)"""
    white_level: PositiveFloat
    black_level: float
    """For frames that state none."""
    serial_number: str
    sensor_offset: tuple[int, int]
    bandwidth_nm: float = Field(ge=0, le=MAX_BANDWIDTH_NM)
    retardance_deg: tuple[float, ...]
    lamps: dict[str, tuple[float, ...]]
    """Each frame's brightness in each colour, with a mean of 1."""
    misfit: float
    """The most by which a frame's S1 to S3, over S0, miss its state."""


@dataclass(frozen=True, eq=False, repr=False)
class BenchCalibration:
    """All that turns one camera's frames into Stokes values."""

    design: Design
    record: BenchRecord
    matrices: Array
    placements: Array
    gains: Array
    """(wavelengths, 4, scene, scene): each image's response over the mean of its colour's four."""
    defects: Array
    """(wavelengths, scene, scene): where the six frames themselves are decoded wrongly."""
    spill_px: Array
    """Of uniform light. More shows that the images have moved."""

    def __repr__(self) -> str:
        return f"<BenchCalibration of {self.record.design}{', simulated' * self.record.simulated}>"

    @property
    def geometry(self) -> GratingGeometry:
        return geometry_of(self.design)

    @cached_property
    def checksum(self) -> str:
        parts = (self.matrices, self.placements, self.gains, self.defects)
        return hashlib.sha256(self.record.to_json().encode() + b"".join(each.tobytes() for each in parts)).hexdigest()

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """The file holds the design too, so that it cannot be used with another."""
        arrays = {name: getattr(self, name) for name in _shapes(self.geometry)}
        design = {f"design/{name}": each for name, each in design_contents(self.design).items()}
        write_archive(Path(path), {"calibration": self.record} | arrays | design, overwrite=overwrite, compress=True)

    @staticmethod
    def load(path: Path | str) -> "BenchCalibration":
        remedy = "Make one with `polarlab meta calibrate`."
        with open_archive(Path(path), "metasurface calibration", remedy, _MAX_BYTES) as stored:
            record = read_record(BenchRecord, stored["calibration"])
            parts = {name.removeprefix("design/"): stored[name] for name in stored if name.startswith("design/")}
            design = design_of(parts, record.design)
            shapes = _shapes(geometry_of(design))
            arrays = {name: stored[name] for name in shapes}
            if any(each.shape != shapes[name] or not np.isfinite(each).all() for name, each in arrays.items()):
                raise ValueError("arrays of the wrong shape")
            if arrays["gains"].min() <= 0 or np.linalg.cond(arrays["matrices"]).max() > MAX_CONDITION_NUMBER:
                raise ValueError("values that no calibration has")
            return BenchCalibration(design, record, **arrays)

    def decode(self, frame: RawFrame, dark: RawFrame | None = None, *, denoise: bool = True) -> PolarImage:
        """S0 to S3 with their validity, in colours from red to blue. S0 is 1 in the calibration's light."""
        record, geometry = self.record, self.geometry
        levels = sensors.levels_of(frame, dark, "The frame")
        self._require_same_camera(frame)
        if dark is not None:
            sensors.require_unlit(geometry, self.placements, dark, frame.white_level)
        if not sensors.knows_black(frame, dark):
            levels -= record.black_level / record.white_level
        sensor = sensors.registered(geometry, self.placements, levels)
        floor = sensors.floor_of(geometry, sensor)
        clipped = self.reached_by(frame.pixels >= frame.clip_level)
        spill_px = sensors.spill_px(geometry, sensor - floor)
        if (spill_px > 1.5 * self.spill_px.max((1, 2), keepdims=True) + _MAX_NEW_SPILL_PX).any():
            raise InputError(
                "Light lies outside the calibrated images, so the camera has moved, its light has changed, or this is "
                "another camera's frame. Calibrate it again."
            )
        stokes = self.stokes_of(sensor)
        validity = self._validity(stokes, floor, clipped)
        if denoise:
            stokes = self._calibrated.denoised(stokes[None])[0]
        validity |= _is_impossible(stokes) * np.uint8(Invalid.IMPOSSIBLE)
        settings = {
            "noise": self._noise if denoise else None,
            "design": record.design,
            "calibration_sha256": self.checksum,
            "wavelengths_nm": [round(1000 * each, 6) for each in geometry.wavelengths_um[::-1]],
            "bandwidth_nm": record.bandwidth_nm,
            "dark_subtracted": dark is not None or frame.dark_subtracted,
            "exposure_s": frame.exposure_s,
            "gain_db": frame.gain_db,
            "s0": _CONVENTIONS["s0"],
        }
        return PolarImage.from_stokes(
            *stokes[::-1].transpose(1, 2, 3, 0),
            method=METHOD,
            settings=settings,
            validity=np.ascontiguousarray(validity[::-1].transpose(1, 2, 0)),
            simulated=frame.simulated or record.simulated,
        )

    def stokes_of(self, sensor: Array) -> Floats:
        """(wavelengths, 4, scene, scene) from a registered frame."""
        return np.asarray(self._calibrated.decode((sensor / self._sensor_gains)[None])[0])

    def reached_by(self, samples: Array) -> Array:
        """Which pixels of the design's sensor draw on these samples of a frame."""
        if not samples.any():
            return np.zeros(self.geometry.sensor_shape, np.bool_)
        return sensors.registered(self.geometry, self.placements, samples, cv2.INTER_LINEAR) > 0.05

    def around(self, pixels: Array) -> Array:
        """(wavelengths, scene, scene): at and beside these pixels of the design's sensor, in any of the four images."""
        margin_px, square = self.geometry.guard_px // 2, np.ones((2 * _SPOILED_REACH_PX + 1,) * 2, np.uint8)
        found = np.asarray(sensors.images_of(self.geometry, pixels, margin_px).any(1), np.uint8)
        return np.array([cv2.dilate(each, square) for each in found])[:, margin_px:-margin_px, margin_px:-margin_px] > 0

    def _require_same_camera(self, frame: RawFrame) -> None:
        record = self.record
        for what, found, wanted in (
            ("size", sensors.size_of(frame), "{}×{}".format(*record.frame_size)),
            ("white level", f"{frame.white_level:g}", f"{record.white_level:g}"),
            ("serial number", frame.serial_number or record.serial_number, record.serial_number or frame.serial_number),
            ("place on the sensor", frame.sensor_offset, record.sensor_offset),
        ):
            if found != wanted:
                raise InputError(
                    f"The frame's {what} is {found}, and the calibration's {wanted}. "
                    "Use a calibration of this camera, with the same settings and bit depth."
                )

    def _validity(self, stokes: Floats, floor: float, clipped: Array) -> Array:
        s0 = stokes[:, 0]
        allowed = MAX_SPOILED_DOLP * s0
        is_dark = s0 * self.matrices[:, :, 0].sum(1)[:, None, None] < DARK_CELL_SUM
        # Light in the unlit corners is a wrong black level or stray light, which every image has too.
        offsets = np.linalg.solve(self.matrices, np.full((len(s0), 4, 1), floor))
        is_dark |= np.linalg.norm(offsets, axis=1)[..., None] > allowed
        is_dark |= self._false_polarization(s0) > allowed
        is_clipped = self.around(clipped)
        if clipped.any():
            is_clipped |= np.linalg.norm(self.stokes_of(_CLIPPED_EXCESS * clipped), axis=1) > allowed
        is_sound = ~(is_dark | is_clipped | self.defects)
        _require_possible(stokes, is_sound)
        marks = is_clipped * Invalid.CLIPPED | is_dark * Invalid.DARK | self.defects * Invalid.DEFECTIVE
        return np.asarray(marks, np.uint8)

    def _false_polarization(self, s0: Floats) -> Array:
        """What the design would find if this scene were unpolarized: its images' unequal smear, and their crosstalk."""
        scene = np.zeros((1, len(s0), 4, *(self.geometry.stop_px,) * 2), np.float32)
        scene[0, :, 0] = np.pad(np.maximum(s0, 0), [(0, 0), *2 * [(STOP_CLEARANCE_PX,) * 2]], "edge")
        found = np.linalg.norm(self._in_light.decode(self._system.image(scene, "incoherent"))[0, :, 1:], axis=1)
        steps = np.array([cv2.dilate(each, np.ones((5, 5), np.uint8)) - each for each in s0])
        return np.asarray(np.hypot(found, _ALIASED_SHARE * steps))

    @cached_property
    def _noise(self) -> dict[str, float]:
        """The recipe's, as that of four linear channels which would give Stokes values as noisy as these."""
        recipe, weights = self.design.recipe, np.linalg.inv(self.matrices) ** 2
        return {
            "shot": float(np.sqrt((weights @ self.matrices[..., :1]).max() / recipe.full_well_e)),
            "dark": float(recipe.read_noise * np.sqrt(weights.sum(2).max() / 2)),
        }

    @cached_property
    def _in_light(self) -> Design:
        return self.design.in_light(self.record.bandwidth_nm)

    @cached_property
    def _system(self) -> ImagingSystem:
        return self._in_light.system()

    @cached_property
    def _calibrated(self) -> Design:
        return self._in_light.calibrated(MetaCalibration(self.matrices))

    @cached_property
    def _sensor_gains(self) -> Floats:
        geometry, margin_px = self.geometry, self.geometry.guard_px // 2
        gains = np.ones(geometry.sensor_shape, np.float32)
        each_image = self.gains.reshape(-1, *self.gains.shape[2:])
        for window, image in zip(sensors.windows(geometry, margin_px), each_image, strict=True):
            gains[window] = np.pad(image, margin_px, "edge")
        return gains


def geometry_of(design: Design) -> GratingGeometry:
    if design.grating is None:
        raise InputError(
            f"Only a grating can be calibrated, and {design.name} is none. Name one, such as ordinary-light."
        )
    return design.grating.geometry


def _shapes(geometry: GratingGeometry) -> dict[str, tuple[int, ...]]:
    colours, scene = len(geometry.wavelengths_um), (geometry.scene_px,) * 2
    return {
        "matrices": (colours, 4, 4),
        "placements": (4 * colours, 2, 3),
        "gains": (colours, 4, *scene),
        "defects": (colours, *scene),
        "spill_px": (colours, 4, 4),
    }


def _is_impossible(stokes: Array) -> Array:
    return np.asarray(np.linalg.norm(stokes[:, 1:], axis=1) > IMPOSSIBLE_DOLP * np.maximum(stokes[:, 0], 0))


def _require_possible(stokes: Floats, is_sound: Array) -> None:
    """Where much of a frame is over-polarized, noise is not the cause, and the rest is wrong too."""
    smooth = np.array([[cv2.blur(plane, (5, 5)) for plane in planes] for planes in stokes])
    if (_is_impossible(smooth) & is_sound).sum() > _MAX_IMPOSSIBLE_SHARE * max(is_sound.sum(), is_sound.size / 10):
        raise InputError(
            "Much of the frame comes out more than fully polarized, so it was not taken with the calibrated part, or "
            "its black level is too high. Check both, or calibrate again."
        )
