"""The calibration of the frames that are shown. The workers ask for it, so a skipped frame costs nothing."""

import threading
from functools import lru_cache

from polarlab.app.workflows.calibration.store import Choice, look_up
from polarlab.processing.calibration import Calibration
from polarlab.processing.calibration.partly import PartlyCorrected
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.method import METHODS, MethodSetup
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.demosaic.tiles import Mosaic
from polarlab.processing.demosaic.tuned.admm import PRESETS
from polarlab.processing.files.opened import Item
from polarlab.processing.images.items import polarized_mosaic, preview_planes
from polarlab.processing.images.preview import Planes, quick_planes
from polarlab.processing.images.quick.defect_watch import DefectWatch

Verdict = tuple[Calibration | None, str | None]

_FRAMES_IN_USE = 3
"""One for each worker."""

_WATCHED_VIEWS = 4

_BEYOND_REACH_PX = 64
"""Levelling, giving back faint polarization and the search for defects read less than this past a method's reach."""


class Calibrator:
    """The workers share it, so that each part of a frame is corrected once."""

    def __init__(self, choice: Choice = "stored") -> None:
        self.choice = choice
        self._lock = threading.Lock()
        self._judged: tuple[object, Verdict] = (None, (None, None))
        self._in_use = lru_cache(_FRAMES_IN_USE)(PartlyCorrected)
        self._watch_for = lru_cache(_WATCHED_VIEWS)(lambda _: DefectWatch())

    def verdict(self, item: Item) -> Verdict:
        """The calibration that fits the frame, or why the stored or chosen one does not."""
        if (frame := polarized_mosaic(item)) is None:
            return None, None
        camera = frame.serial_number, frame.source, frame.simulated, frame.reflected, frame.calibration
        place = frame.sensor_offset, frame.pixels.shape, frame.layout
        key = (
            camera,
            place,
            frame.white_level,
            frame.black_level,
            frame.exposure_s,
            frame.gain_db,
            frame.dark_subtracted,
        )
        if (judged := self._judged)[0] != key:
            with self._lock:
                judged = self._judged = key, self._look_up(frame)
        return judged[1]

    def corrected(self, frame: RawFrame) -> RawFrame:
        """The frame itself, where no calibration is in force."""
        return partly.within(frame.bounds) if (partly := self._partly(frame)) else frame

    def corrected_for(self, frame: RawFrame, region: Region, method: str, model: Model | None = None) -> RawFrame:
        """A frame from which the method makes this region, and no other, as it would from the corrected one."""
        if (partly := self._partly(frame)) is None:
            return frame
        learned = (model or load_model(None)) if METHODS[method].uses_model else None
        setup = MethodSetup(method, Mosaic(frame, None).layout, learned, PRESETS["default"], keep_faint=True)
        return partly.within(region.grown(setup.reach_px + _BEYOND_REACH_PX))

    def preview(self, item: Item, region: Region, width: int, height: int) -> Planes:
        """The `preview_planes` of the corrected item."""
        if not isinstance(item, RawFrame):
            return preview_planes(item, region, width, height)
        calibration = self.verdict(item)[0]
        camera = item.source, item.sensor_offset, item.pixels.shape, item.layout, item.exposure_s, item.gain_db
        watch = self._watch_for((threading.get_ident(), camera, calibration, region, width, height))
        return (calibration.preview if calibration else quick_planes)(item, region, width, height, watch)

    def _partly(self, frame: RawFrame) -> PartlyCorrected | None:
        if (calibration := self.verdict(frame)[0]) is None:
            return None
        with self._lock:
            return self._in_use(calibration, frame)

    def _look_up(self, frame: RawFrame) -> Verdict:
        try:
            found = look_up(frame, self.choice)
        except InputError as error:
            return None, str(error)
        return found.calibration, found.message if found.refused else None
