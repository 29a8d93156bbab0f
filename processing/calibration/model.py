"""A sensor's calibration: which frames it fits, and correcting them."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from polarlab.processing.calibration import darks, stored
from polarlab.processing.calibration.channels import divide_by_colour
from polarlab.processing.calibration.contrast import PolarizerDolp, checked_dolp, checked_efficiency, dolp_by_colour
from polarlab.processing.calibration.correcting import MARGIN, Levelling, Tables, ceiling_of, correct
from polarlab.processing.calibration.errors import CalibrationMismatchError, UnfitLightError
from polarlab.processing.calibration.faults import find_fault
from polarlab.processing.calibration.maps import CalibrationMaps
from polarlab.processing.calibration.reduced_lack import add_reduced_lack, reduced_weights
from polarlab.processing.calibration.stored import CalibrationInfo, Part
from polarlab.processing.calibration.tables import build_tables
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import Correction, RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.preview import Planes, quick_planes
from polarlab.processing.images.quick.defect_watch import DefectWatch
from polarlab.processing.images.quick.reduction import Reduction
from polarlab.processing.storage.metadata import FrameMetadata

_GAIN_TOLERANCE_DB = 0.05
_MIN_SIDE = 8
_KEPT_VIEWS = 4


@dataclass(frozen=True, eq=False)
class Calibration(CalibrationMaps):
    """The maps, with the checks on their use and the correction itself."""

    _darks: dict[tuple[bool, float], Floats] = field(default_factory=dict, init=False, repr=False)
    _compact: list[tuple[Floats, Levelling]] = field(default_factory=list, init=False, repr=False)

    @staticmethod
    def blank(frame: RawFrame) -> "Calibration":
        """One that changes nothing, for this frame's camera and region."""
        if min(frame.pixels.shape) < _MIN_SIDE:
            raise InputError(f"A {frame.width}×{frame.height} frame is too small to calibrate. Use a larger region.")
        metadata = FrameMetadata.of(frame)
        info = CalibrationInfo(created_s=time.time(), frame=metadata, width=frame.width, height=frame.height)
        return Calibration(info, np.zeros(frame.pixels.shape, bool))

    def with_part(self, part: Part, defects: Array, maps: dict[str, Any], **facts: object) -> "Calibration":
        parts = tuple(sorted({*self.parts, part}))
        info = self.info.model_copy(update={"parts": parts, "created_s": time.time(), **facts})
        typed: dict[str, Any] = {name: np.ascontiguousarray(values, np.float32) for name, values in maps.items()}
        return replace(self, info=info, defects=self.defects | defects, **typed)

    def restated(self, polarizer_dolp: PolarizerDolp = None, min_efficiency: float | None = None) -> "Calibration":
        """The same sweep, for a polarizer and a sensor of which this is known. Raises if that leaves a `fault`."""
        if self.efficiency is None:
            raise InputError("The calibration has no sweep, so it used no polarizer. Add a sweep first.")
        checked_efficiency(min_efficiency)
        old, new = (dolp_by_colour(each, self.layout.colours) for each in (self.info.polarizer_dolp, polarizer_dolp))
        efficiency = self.efficiency.copy()
        divide_by_colour(efficiency, self.layout, new / old)
        facts = {"polarizer_dolp": checked_dolp(polarizer_dolp), "min_efficiency": min_efficiency}
        restated = self.with_part("sweep", self.defects, {"efficiency": efficiency}, **facts)
        if restated.fault:
            raise UnfitLightError(restated.fault)
        return restated

    @staticmethod
    def load(path: Path) -> "Calibration":
        info, maps = stored.read(path)
        return Calibration(info, **maps)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        stored.write(path, self.info, self._maps, overwrite)

    @property
    def _maps(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.info.map_types}

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.info.parts

    @property
    def region(self) -> Region:
        """The part of the sensor that it covers."""
        return Region(*self.info.frame.sensor_offset, self.info.width, self.info.height)

    @cached_property
    def name(self) -> str:
        """Its time, its parts and a checksum of its maps, as corrected frames and exports state it."""
        digest = hashlib.sha256()
        for values in self._maps.values():
            digest.update(np.ascontiguousarray(values).data)
        made = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(self.info.created_s))
        return f"{made}, {'+'.join(self.parts) or 'blank'}, {digest.hexdigest()[:12]}"

    @cached_property
    def _tables(self) -> Tables:
        return build_tables(self)

    @cached_property
    def _reduced_weights(self) -> Callable[..., Floats | None]:
        return lru_cache(_KEPT_VIEWS)(partial(reduced_weights, self._tables.weights))

    @cached_property
    def fault(self) -> str | None:
        """What its maps plainly owe to the light that they were made in. One that has a fault corrects nothing."""
        return find_fault(self)

    @cached_property
    def dark_light_per_s(self) -> float:
        """What the darks gather beyond any dark current, as a share of white."""
        made = self.info.frame
        if self.dark_rate is None or not self.knows_dark_current:
            return 0.0
        rate = self.dark_rate / np.float32(made.white_level - made.black_level)
        return darks.light_per_s(rate, self.layout, ~self.defects, made.gain_db)

    @property
    def exposure_range_s(self) -> tuple[float, float] | None:
        """The exposures that it fits: those of its darks, until what these gather would matter."""
        exposures_s = self.info.exposure_range_s
        if exposures_s is None or not self.dark_light_per_s:
            return exposures_s
        return exposures_s[0], min(exposures_s[1], 2 * darks.MAX_DARK_LIGHT / self.dark_light_per_s)

    def mismatch(self, frame: RawFrame, *, same_camera: bool = False) -> str | None:
        """Why it cannot be used, and what to do; None if it can. `same_camera` vouches for a frame without a serial."""
        if cause := self.misfit(frame, same_camera=same_camera):
            return cause
        return self.fault and f"The calibration was made in unfit light. {self.fault}"

    def misfit(self, frame: RawFrame, *, same_camera: bool = False) -> str | None:
        """The part of `mismatch` that lies in the frame's camera, place and settings."""
        made, place = self.info.frame, self._place(frame)
        if frame.calibration:
            return f"The frame is already corrected ({frame.calibration}). Use the original frame."
        if frame.reflected or made.reflected:
            return "The frame is mirrored or flipped, so its pixels are not the sensor's. Correct it before mirroring."
        if cause := self._other_camera(frame, same_camera):
            return cause
        if place.intersection(Region(0, 0, self.info.width, self.info.height)) != place:
            covered = ",".join(map(str, self.region))
            return f"The frame reaches outside the calibrated region ({covered}). Calibrate the whole sensor."
        if frame.layout != (layout := self.layout.cropped(place.x, place.y)):
            return f"The frame's layout is {frame.layout}, but the calibration's is {layout} there. Check the layout."
        if min(frame.pixels.shape) < _MIN_SIDE:
            return f"The frame is too small to correct. Use at least {_MIN_SIDE}×{_MIN_SIDE} pixels."
        return None if not self._subtracts_dark(frame) else self._other_settings(frame)

    def _subtracts_dark(self, frame: RawFrame) -> bool:
        """A merged frame's shadows hold only a small share of any one exposure's offsets."""
        return self.dark is not None and not frame.dark_subtracted and frame.merged is None

    def _knows_dark_current_of(self, merged: RawFrame) -> bool:
        if merged.exposure_s is None or merged.dark_subtracted:
            return False
        return self._other_settings(replace(merged, exposure_s=merged.exposure_s * merged.exposure_range)) is None

    def _other_camera(self, frame: RawFrame, same_camera: bool) -> str | None:
        made = self.info.frame
        if made.serial_number and frame.serial_number:
            differs = made.serial_number != frame.serial_number
        elif same_camera:
            return None
        elif made.serial_number and not frame.simulated and frame.source != made.source:
            return f"The frame does not say that it is from {made.source}. Use frames that Polarlab took with it."
        else:
            differs = bool(made.simulated or frame.serial_number) and made.source != frame.source
        if differs or made.simulated != frame.simulated:
            ours, theirs = (_camera_name(each.source, each.serial_number) for each in (made, FrameMetadata.of(frame)))
            return f"The calibration is for another camera ({ours}, not {theirs}). Calibrate this one."
        return None

    def _other_settings(self, frame: RawFrame) -> str | None:
        """Only darks depend on the settings: gains and angles belong to the pixels."""
        made, exposures = self.info.frame, self.exposure_range_s
        if not _close(made.white_level, frame.white_level, 1e-6):
            taken = f"in another pixel format ({made.pixel_format or 'unnamed'}, white at {made.white_level:g})"
        elif not _close(made.gain_db, frame.gain_db, _GAIN_TOLERANCE_DB):
            taken = f"at a gain of {_stated(made.gain_db, 'dB')}, not {_stated(frame.gain_db, 'dB')}"
        elif not _close(made.black_level, frame.black_level, 1e-6):
            taken = f"at a black level of {made.black_level:g}, not {frame.black_level:g}"
        elif exposures and not (frame.exposure_s is not None and exposures[0] <= frame.exposure_s <= exposures[1]):
            now = _stated(frame.exposure_s and frame.exposure_s * 1e3, "ms")
            taken = f"for an exposure of {exposures[0] * 1e3:.4g} to {exposures[1] * 1e3:.4g} ms, not {now}"
        else:
            return None
        return f"The calibration's darks were taken {taken}. Go back to that, or take new darks."

    def _place(self, frame: RawFrame) -> Region:
        return Region(*frame.sensor_offset, frame.width, frame.height).relative_to(self.region)

    def dark_for(self, frame: RawFrame) -> Floats:
        """The whole dark map at a frame's exposure. The last one is kept, since a stream asks for it again."""
        if frame.merged and self.dark_rate is not None and self._knows_dark_current_of(frame):
            # Dark current grows with the exposure as light does, so it lies on the shortest one's scale too.
            return np.asarray(self.dark_rate * np.float32(frame.exposure_s) + np.float32(frame.black_level))
        is_plain = not self._subtracts_dark(frame)
        key = is_plain, frame.black_level if is_plain else frame.exposure_s or 0.0
        dark = self._darks.get(key)
        if dark is None:
            if is_plain or self.dark is None or self.dark_rate is None:
                dark = np.full(self.defects.shape, frame.black_level, np.float32)
            else:
                dark = self.dark + self.dark_rate * np.float32(key[1])
            self._darks.clear()
            self._darks[key] = dark
        return dark

    def apply(self, frame: RawFrame, region: Region | None = None, *, same_camera: bool = False) -> RawFrame:
        """The float32 frame of an ideal sensor with the same black and white, or `CalibrationMismatchError`.

        `pixels >= clip_level` holds just where the sensor clipped. With `region`, only that part is computed and
        returned, and it equals the same crop of the whole result.
        """
        if cause := self.mismatch(frame, same_camera=same_camera):
            raise CalibrationMismatchError(cause)
        if region is not None:
            region.require_inside(frame.width, frame.height)
            around = region.grown(MARGIN).intersection(frame.bounds)
            return self.apply(frame.cropped(around), same_camera=same_camera).cropped(region.relative_to(around))
        maps = Levelling(self.dark_for(frame), self._tables.scale)
        return self.holding(frame, correct(frame, self._place(frame), maps, self._tables))

    def holding(self, frame: RawFrame, samples: Floats) -> RawFrame:
        """The corrected frame, given the array that holds its samples or is to hold them."""
        defects = self.defects[self._place(frame).slices]
        correction = Correction(self.name, float(ceiling_of(frame, self._tables)), frame, samples, defects)
        return replace(frame, pixels=samples, correction=correction)

    def preview(
        self, frame: RawFrame, region: Region, width: int, height: int, watch: DefectWatch | None = None
    ) -> Planes:
        """The `quick_planes` of the corrected frame, or very nearly. Each row is reduced as soon as it is corrected."""
        if cause := self.mismatch(frame):
            raise CalibrationMismatchError(cause)
        region.require_inside(frame.width, frame.height)
        maps, tables, amend = self._compact_maps(frame), self._tables, None
        if (weights := self._reduced_weights(frame.layout, self._place(frame), region, width, height)) is not None:
            tables, amend = tables._replace(weights=tables.weights[:, :0]), partial(add_reduced_lack, weights)

        def feed(part: RawFrame, job: Reduction) -> None:
            assert part.correction
            raw = part.correction.original
            correct(raw, self._place(raw), maps, tables, job)

        unwritten = np.broadcast_to(np.float32(np.nan), frame.pixels.shape)
        return quick_planes(self.holding(frame, unwritten), region, width, height, watch, feed, amend)

    def _compact_maps(self, frame: RawFrame) -> Levelling:
        dark = self.dark_for(frame)
        maps = next((maps for made_from, maps in self._compact if made_from is dark), None)
        if maps is None:
            maps = Levelling(dark, self._tables.scale).compact()
            self._compact[:] = [(dark, maps)]
        return maps


def _camera_name(source: str, serial_number: str) -> str:
    return (source if serial_number in source else f"{source} {serial_number}".strip()) or "an unnamed one"


def _close(first: float | None, second: float | None, tolerance: float) -> bool:
    return first is second if first is None or second is None else math.isclose(first, second, abs_tol=tolerance)


def _stated(value: float | None, unit: str) -> str:
    return "an unknown value" if value is None else f"{value:.4g} {unit}"
