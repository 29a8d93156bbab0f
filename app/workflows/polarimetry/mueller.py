"""A Mueller image from folders of frames that are named for both plates' angles."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from polarlab.app.workflows.calibration.store import Choice, calibrated
from polarlab.app.workflows.polarimetry.folder import SweepFolder, open_sweep
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress
from polarlab.processing.files.inputs import ImportPreset, Item
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.polarimetry.mueller.air import calibrate_on_air
from polarlab.processing.polarimetry.mueller.angles import require_determined
from polarlab.processing.polarimetry.mueller.image import MuellerImage
from polarlab.processing.polarimetry.mueller.instrument import Instrument
from polarlab.processing.polarimetry.mueller.reduction import reduce_mueller
from polarlab.processing.polarimetry.mueller.strips import part_of

_log = logging.getLogger(__name__)


def measure_mueller(
    folder: Path | str,
    air: Path | str | None = None,
    *,
    instrument: Instrument | None = None,
    preset: ImportPreset | None = None,
    calibration: Choice = "stored",
    progress: Progress | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> MuellerImage:
    """Each file is named for the fast axes of the light's plate and the camera's, as `30_150.tif` is.

    `air` is such a folder without the sample, which calibrates the plates and the light. Without one, the optics are
    those of `instrument`, or ideal. `options` are the keys of an import preset, such as `layout` and `bits`.
    """
    if air is not None and instrument is not None:
        raise InputError("The air's frames measure the plates and the analyser. Leave out what is stated of them.")
    preset = (preset or ImportPreset()).changed(**options)
    sweep, air_sweep = open_sweep(folder, 2, preset), None if air is None else open_sweep(air, 2, preset)
    require_determined(sweep.angles_deg, is_polarized=True)
    if air_sweep:
        frames, first_part = _frames(air_sweep, calibration), part_of(progress, 0, 0.4)
        instrument = calibrate_on_air(frames, air_sweep.angles_deg, progress=first_part, cancel=cancel)
    frames, rest = _frames(sweep, calibration), part_of(progress, 0.4 * bool(air_sweep), 1)
    image = reduce_mueller(frames, sweep.angles_deg, instrument, progress=rest, cancel=cancel)
    sources = {"sources": _sources(sweep), "air_sources": _sources(air_sweep) if air_sweep else []}
    return replace(image, method=image.method.model_copy(update=sources))


def _frames(sweep: SweepFolder, calibration: Choice) -> Iterator[Item]:
    for note in sweep.notes:
        _log.warning("%s", note)
    for item in sweep.frames():
        if isinstance(item, RawFrame):
            item, found = calibrated(item, calibration)
            # One warning will do.
            calibration = "none" if found.refused else calibration
        yield item


def _sources(sweep: SweepFolder) -> list[SourceFile]:
    return [SourceFile.of(path) for path in sweep.files]
