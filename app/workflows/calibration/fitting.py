"""From the steps' readings to a calibration and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Event

import numpy as np

from polarlab.app.workflows.calibration.light import Reading, dolp_and_aop_deg, wrapped_deg
from polarlab.app.workflows.calibration.report import CalibrationReport, Errors
from polarlab.processing.calibration import Calibration, Sweep, fit_dark, fit_flat
from polarlab.processing.progress import Progress, raise_if_cancelled


def fitted(
    darks: Sequence[Reading],
    flat: Reading | None,
    turns: Mapping[float, Reading],
    checks: Mapping[float, Reading],
    by_hand: bool,
    progress: Progress | None,
    cancel: Event | None,
) -> tuple[Calibration, CalibrationReport]:
    """`turns` and `checks` are by the polarizer's angle, which only a rotator knows well enough to be used."""
    done = 0

    def advance() -> None:
        nonlocal done
        raise_if_cancelled(cancel)
        done += 1
        if progress is not None:
            progress(done / (len(turns) + len(checks) + 2))

    base = fit_dark(dark.frame for dark in darks)
    if flat is not None:
        base = fit_flat([flat.frame], base)
    advance()
    sweep = Sweep(base)
    for angle_deg, reading in turns.items():
        sweep.add(reading.frame, _seen_deg(reading, flat, darks[0]) if by_hand else angle_deg)
        advance()
    calibration = sweep.fit()
    calibration = replace(calibration, info=calibration.info.model_copy(update={"angles_estimated": by_hand}))
    advance()

    zero_deg = float(np.mean(wrapped_deg(np.subtract(sweep.measured_deg, sweep.angles_deg))))
    before, after = [], []
    for angle_deg, reading in checks.items():
        true_deg = None if by_hand else angle_deg + zero_deg
        before.append(Errors.of(reading.frame, 1.0, true_deg))
        after.append(Errors.of(calibration.apply(reading.frame), 1.0, true_deg))
        advance()
    angles = " and ".join(f"{angle_deg:g}°" for angle_deg in checks)
    basis = f"Measured with the polarizer at {angles}, on frames that the fit did not use. It is taken to be perfect."
    notes = [] if by_hand else [f"The rotator's zero lies at {zero_deg:+.2f}° on the sensor, which is allowed for."]
    if by_hand:
        assumed = "the four angles are equally sensitive" if flat is None else "the flat light was unpolarized"
        notes.append(f"A sweep by hand assumes that {assumed}, which this report cannot test.")
    if flat is None:
        notes.append("There was no flat field, so the lens's shading is not corrected.")
    if exposures_s := calibration.info.exposure_range_s:
        notes.append(f"It holds for exposures of {exposures_s[0] * 1e3:.4g} to {exposures_s[1] * 1e3:.4g} ms.")
    defects = int(calibration.defects.sum())
    return calibration, CalibrationReport(Errors.worst(before), Errors.worst(after), basis, defects, tuple(notes))


def _seen_deg(reading: Reading, flat: Reading | None, dark: Reading) -> float | None:
    """A gain that all pixels of one angle share bends the AoP that they measure. Only the flat field shows it."""
    if flat is None:
        return None
    return float(dolp_and_aop_deg((reading.channels(dark) / flat.channels(dark)).mean(1))[1])
