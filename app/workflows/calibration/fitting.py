"""From the steps' readings to a calibration and its report."""

from collections.abc import Mapping
from itertools import count
from threading import Event

import numpy as np

from polarlab.app.workflows.acquire.averaging import Average
from polarlab.app.workflows.calibration.light import wrapped_deg
from polarlab.app.workflows.calibration.report import CalibrationReport, Errors, rounded_up
from polarlab.processing.calibration import Calibration, Sweep, fit_flat
from polarlab.processing.calibration.balance import shared_gains
from polarlab.processing.calibration.contrast import PolarizerDolp, dolp_by_colour, in_words
from polarlab.processing.calibration.faults import mean_efficiency
from polarlab.processing.calibration.fitting import light_of
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.progress import Progress, raise_if_cancelled

_DIM_S0 = 0.2
_FIGURE_ERROR = 0.005
"""Half the last digit of a figure such as 0.82."""


def fitted(
    darks: Calibration,
    flat: Average | None,
    turns: Mapping[float, Average],
    checks: Mapping[float, Average],
    by_hand: bool,
    stated: tuple[PolarizerDolp, float | None],
    progress: Progress | None,
    cancel: Event | None,
) -> tuple[Calibration, CalibrationReport]:
    """`turns` and `checks` are by the polarizer's angle, which only a rotator knows well enough to be used."""
    done = count(1)

    def advance() -> None:
        raise_if_cancelled(cancel)
        if progress is not None:
            progress(next(done) / (len(turns) + len(checks) + 2))

    base = darks if flat is None else fit_flat([flat.frame], darks)
    advance()
    sweep = Sweep(base, _angle_gains(base, flat, turns) if by_hand and flat is not None else None)
    for angle_deg, reading in turns.items():
        sweep.add(reading.frame, None if by_hand else angle_deg)
        advance()
    calibration = sweep.fit(*stated)
    advance()

    dolp = dolp_by_colour(stated[0], base.layout.colours)
    zero_deg = float(np.mean(wrapped_deg(np.subtract(sweep.measured_deg, sweep.angles_deg))))
    before, after = [], []
    for angle_deg, reading in checks.items():
        true_deg = None if by_hand else angle_deg + zero_deg
        before.append(Errors.of(reading.frame, dolp, true_deg))
        after.append(Errors.of(calibration.apply(reading.frame), dolp, true_deg))
        advance()
    angles = " and ".join(f"{angle_deg:g}°" for angle_deg in checks)
    basis = f"Measured with the polarizer at {angles}, on frames that the fit did not use."
    unseen, notes = _unseen(calibration)
    if not by_hand:
        notes.append(f"The rotator's zero lies at {zero_deg:+.2f}° on the sensor, which is allowed for.")
    if flat is None:
        notes.append("There was no flat field, so the lens's shading is not corrected.")
    if exposures_s := calibration.exposure_range_s:
        notes.append(f"It holds for exposures of {exposures_s[0] * 1e3:.4g} to {exposures_s[1] * 1e3:.4g} ms.")
    errors, defects = (Errors.worst(before), Errors.worst(after)), int(calibration.defects.sum())
    return calibration, CalibrationReport(*errors, basis, defects, tuple(notes), unseen)


def _angle_gains(base: Calibration, flat: Average, turns: Mapping[float, Average]) -> Array:
    of_flat, *of_turns = (light_of(each.frame, base)[2] for each in (flat, *turns.values()))
    return shared_gains(np.array(of_turns), of_flat, base.defects.size)[0]


def _unseen(calibration: Calibration) -> tuple[float, list[str]]:
    """The DoLP error that the checking frames share with the fit and so cannot show, and a sentence on each part."""
    info, efficiency = calibration.info, mean_efficiency(calibration)
    measured = f"The analysers' efficiency is {', '.join(f'{each:.3f}' for each in efficiency)}"
    if info.polarizer_dolp is None:
        total = max(1 / float(efficiency.min()) - 1, 0.0)
        notes = [
            f"{measured}, if the polarizer is perfect. If the loss is the polarizer's, DoLP reads up to {total:.1%} "
            "too high: state its DoLP to settle that."
        ]
    else:
        total = max(min(_FIGURE_ERROR, 1 - each) / each for each in info.polarizer_dolp)
        notes = [f"{measured}, for the stated polarizer DoLP of {in_words(info.polarizer_dolp)}."]
    light = info.possible_dark_light or 0.0
    total += (share := light / (_DIM_S0 / 2))
    if share >= 0.001:
        notes.append(
            f"Up to {light:.2%} of white in the darks may be light, which would make DoLP {share:.1%} too high where "
            f"S0 is {_DIM_S0}.{'' if calibration.knows_dark_current else ' Darks at a second exposure settle that.'}"
        )
    if false_dolp := info.possible_false_dolp:
        total += false_dolp
        notes.append(f"Without known angles, unpolarized light may read DoLP {rounded_up(false_dolp)}.")
    return total, notes
