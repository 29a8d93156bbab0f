"""From a sweep of both plates to a Mueller matrix at each pixel."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Event
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.filters import grown
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MZR
from polarlab.processing.core.progress import Progress
from polarlab.processing.demosaic import demosaic
from polarlab.processing.images.defects import find_defects
from polarlab.processing.polarimetry.mueller.angles import Pairs, angle_pairs, element_gains, require_determined
from polarlab.processing.polarimetry.mueller.blending import blend, sharing_area_px
from polarlab.processing.polarimetry.mueller.image import MuellerImage, MuellerMethod
from polarlab.processing.polarimetry.mueller.instrument import AirLight, Instrument, PlateOptics
from polarlab.processing.polarimetry.mueller.marks import (
    MAX_ELEMENT_ERROR,
    MIN_LIGHT,
    MuellerMark,
    finish_noise_and_marks,
)
from polarlab.processing.polarimetry.mueller.solving import WHOLE_AREA_PX, solve_series
from polarlab.processing.polarimetry.mueller.strips import part_of
from polarlab.processing.polarimetry.mueller.sweep import Frames, PlateSweep, light_ratio

# A quarter of the samples have twice the noise at best.
_MAX_SINGLE_NOISE = 5.0
_SAMPLED_SIDE = 64


def reduce_mueller(
    frames: Frames,
    angle_pairs_deg: Pairs,
    instrument: Instrument | None = None,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> MuellerImage:
    """Each frame has the fast axes of the light's plate and of the camera's.

    With an `instrument` from `calibrate_on_air`, M00 is the transmittance. Without, it is S0, and the plates are taken
    to be true quarter waves. Frames whose exposure or gain is known to differ are scaled by it.
    """
    pairs, instrument = angle_pairs(angle_pairs_deg), instrument or Instrument()
    require_determined(pairs, True, instrument.optics[0])
    sweep = PlateSweep.read(frames, len(pairs), part_of(progress, 0, 0.4), cancel)
    optics, air = _optics_for(sweep, instrument), instrument.light
    for each in optics:
        require_determined(pairs, sweep.is_polarized, each)
    places = sweep.places(whole=sweep.is_polarized and not all(_suits_single_analysers(pairs, each) for each in optics))
    is_whole = len(places[0].analysers_deg) > 1
    designs = [optics[place.colour].design(pairs, place.analysers_deg) for place in places]
    solved = solve_series(sweep, places, designs, progress=part_of(progress, 0.4, 0.8), cancel=cancel)
    matrices, variances, marks = solved.values, solved.variances, solved.marks
    gains = np.array([element_gains(design) for design in designs])
    for place, gain in zip(places, gains.max(1), strict=True):
        variances[place.where] *= np.float32(gain**2)
    if still_plate := _still_plate([(matrices[place.where], marks[place.where]) for place in places]):
        marks |= np.uint8(MuellerMark.MISFIT)
    if air is not None:
        levels, air_marks = _air_light(air, sweep, is_whole)
        matrices /= levels[..., None]
        variances /= levels**2
        marks |= air_marks
    area = float(WHOLE_AREA_PX if is_whole else 1)
    if sweep.mosaic and not is_whole:
        marks[_defects(sweep)] |= np.uint8(MuellerMark.DEFECTIVE)
        if sweep.is_polarized:
            layout, shares = sweep.mosaic.layout, (gains / gains.max(1, keepdims=True)).max(0)
            own = matrices[:, :, 0], variances[..., 0], marks[..., 0]
            (matrices, variances, marks), area = blend(*own, layout, shares, cancel), sharing_area_px(layout)
    mueller = matrices.reshape(*marks.shape, 4, 4)
    noise = finish_noise_and_marks(mueller, variances, area, marks)
    if progress:
        progress(1)
    method = MuellerMethod(
        angle_pairs_deg=pairs.tolist(),
        optics=optics,
        is_calibrated=air is not None,
        calibration_misfit=instrument.misfit,
        misfit=solved.misfit,
        frame_misfits=solved.frame_misfits.tolist(),
        is_checked=len(designs[0]) > designs[0].shape[1],
        still_plate=still_plate,
        sharing_area_px=area,
        simulated=any(item.simulated for item in sweep.items),
    )
    return MuellerImage(mueller, marks, noise, method)


def _optics_for(sweep: PlateSweep, instrument: Instrument) -> Sequence[PlateOptics]:
    if len(instrument.optics) not in (1, sweep.colours) or (
        instrument.light and instrument.light.sensor != sweep.sensor
    ):
        raise InputError(
            "The air's frames differ from the sample's in their size, layout or place on the sensor. "
            "Take both with one camera and region."
        )
    return instrument.optics * (sweep.colours // len(instrument.optics))


def _suits_single_analysers(pairs: Array, optics: PlateOptics) -> bool:
    """Whether each sample of a mosaic determines a matrix by itself, so that nothing need be demosaiced first."""
    worst = max(element_gains(optics.design(pairs, (angle,))).max() for angle in ANGLES_DEG)
    return bool(worst <= _MAX_SINGLE_NOISE * element_gains(optics.design(pairs, ANGLES_DEG)).max())


def _still_plate(parts: Sequence[tuple[Floats, Bytes]]) -> Literal["light", "camera"] | None:
    """A plate that did not turn leaves no residual: it looks like a perfect depolarizer on its side of a polarizer."""
    means = []
    for matrices, marks in parts:
        thinned = (slice(None, None, max(min(marks.shape) // _SAMPLED_SIDE, 1)),) * 2
        if len(lit := matrices[thinned][marks[thinned] == 0]):
            means.append(np.abs(lit.sum(0, np.float64) / lit[:, 0].sum(dtype=np.float64)).reshape(4, 4))
    most = np.max(means or [np.zeros((4, 4))], axis=0)
    if most[1:, 1:].max() > 2 * MAX_ELEMENT_ERROR:
        return None
    polarizes, selects = (each.max() > 4 * MAX_ELEMENT_ERROR for each in (most[1:, 0], most[0, 1:]))
    return None if polarizes == selects else "light" if polarizes else "camera"


def _air_light(air: AirLight, sweep: PlateSweep, is_whole: bool) -> tuple[Floats, Bytes]:
    """At the sweep's exposure and gain, and shaped as its solution is."""
    levels, marks = air.levels, air.marks
    if is_whole and sweep.mosaic:
        layout = sweep.mosaic.layout
        # No S0 reaches this white, so nothing counts as clipped.
        white = 2 * max(float(levels.max()), 1)
        levels = demosaic(RawFrame(levels[..., 0], layout, white), method="bilinear").s0 * np.float32(white / 2)
        marks = np.zeros(levels.shape, np.uint8)
        for bit in MuellerMark.CLIPPED, MuellerMark.DARK, MuellerMark.MISFIT:
            marks |= grown(air.marks[..., 0] & np.uint8(bit), layout.period - 1)[..., None]
    ratio = np.float32(light_ratio(sweep.settings, (air.exposure_s, air.gain_db)))
    return np.where((levels > MIN_LIGHT) & (marks & np.uint8(MuellerMark.DARK) == 0), levels, 1) * ratio, marks


def _defects(sweep: PlateSweep) -> Array:
    """A hot pixel adds the same to every frame, which leaves no residual. It stands out most in the dimmest."""
    frames = [each for each in sweep.items if isinstance(each, RawFrame)]
    period = frames[0].layout.period
    dimmest = min(frames, key=lambda frame: float(frame.pixels[:: 8 * period + 1, :: 8 * period + 1].mean()))
    # The search is written for mosaics, and a plain frame is one of unpolarized light.
    found = find_defects(dimmest if sweep.is_polarized else replace(dimmest, layout=IMX250MZR), dimmest.bounds)
    replaced = dimmest.correction.defects if dimmest.correction else None
    return found if replaced is None or replaced.shape != found.shape else np.asarray(found | replaced)
