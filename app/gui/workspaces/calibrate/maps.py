"""Maps of the error that an evenly lit polarizer shows, before and after a calibration."""

import numpy as np

from polarlab.app.workflows.calibration.light import dolp_and_aop_deg, wrapped_deg
from polarlab.processing.calibration import Calibration
from polarlab.processing.calibration.contrast import PolarizerDolp, dolp_by_colour
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.render.painting import panel_of_values
from polarlab.processing.render.sheet import Sheet

_MAX_CELLS = 240
_UNITS = {"S0 unevenness": "%", "DoLP error": "", "AoP scatter": "°"}


def error_sheet(frame: RawFrame, calibration: Calibration) -> Sheet:
    """Both rows share their scales. Cells are picked, not averaged, since a mean would hide each pixel's error."""
    errors = [_errors(each, calibration.info.polarizer_dolp) for each in (frame, calibration.apply(frame))]
    legends = []
    for (title, unit), values in zip(_UNITS.items(), errors[0], strict=True):
        top = float(f"{max(np.quantile(np.abs(values), 0.99), 1e-3):.1g}")
        legends.append(Legend(title, ColourMap.SIGNED, -top, top, unit))
    rows = [
        [panel_of_values(f"{when}: {title}", maps[at], legends[at]) for at, title in enumerate(_UNITS)]
        for when, maps in zip(("Before", "After"), errors, strict=True)
    ]
    return Sheet(rows, shows_cells=True)


def _errors(frame: RawFrame, polarizer_dolp: PolarizerDolp) -> list[Array]:
    """In the order of `_UNITS`, of one cell in each period: a green one, on a colour sensor."""
    layout, period = frame.layout, frame.layout.period
    step = period * -(-max(frame.width, frame.height) // (period * _MAX_CELLS))
    samples = frame.normalized()[: frame.height // period * period, : frame.width // period * period]
    indices = layout.channel_indices(period, period)
    places = [np.argwhere(indices == angle * layout.colours + layout.colours // 2)[0] for angle in range(4)]
    channels = np.array([samples[y::step, x::step] for y, x in places])
    (dolps, aops_deg), s0 = dolp_and_aop_deg(channels), channels.sum(0)
    true_dolp = dolp_by_colour(polarizer_dolp, layout.colours)[layout.colours // 2]
    mean_aop_deg = dolp_and_aop_deg(channels.mean((1, 2)))[1]
    return [100 * (s0 / s0.mean() - 1), dolps - true_dolp, wrapped_deg(aops_deg - mean_aop_deg)]
