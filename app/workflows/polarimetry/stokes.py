"""Full Stokes values from a folder of frames, for the window, the command line and Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from polarlab.app.workflows.calibration.store import Choice, calibrated
from polarlab.app.workflows.polarimetry.folder import open_sweep
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress
from polarlab.processing.files.inputs import ImportPreset, Item
from polarlab.processing.polarimetry.stokes import FullStokes, calibrate_plate, reduce_stokes


def measure_stokes(
    frames: Path | str | Iterable[Item],
    axes_deg: Sequence[float] | None = None,
    *,
    retardance_deg: float | Sequence[float] | None = None,
    axis_offset_deg: float | None = None,
    reference: Path | str | None = None,
    calibration: Choice = "stored",
    preset: ImportPreset | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> FullStokes:
    """From a folder of frames named for a wave plate's fast axis, or from frames and their `axes_deg`.

    What is not stated of the plate is fitted from the sweep, or from the folder `reference`: a sweep of light that
    is linear at 0°. `options` are import options, such as `layout` and `bits`.
    """
    preset, plate = (preset or ImportPreset()).changed(**options), None
    notes: tuple[str, ...] = ()
    if isinstance(frames, Path | str) == (axes_deg is not None):
        raise InputError("Give a folder of frames that are named for their angles, or frames with their axes_deg.")
    if reference is not None:
        if retardance_deg is not None or axis_offset_deg is not None:
            raise InputError("A reference gives the plate's retardance and axis. Leave it out, or do not state those.")
        known = open_sweep(reference, 1, preset)
        of_known = _Calibrated(partial(known.frames, None, cancel), calibration)
        plate = calibrate_plate(of_known, [axis for (axis,) in known.angles_deg])
    source: Iterable[Item]
    if isinstance(frames, Path | str):
        sweep = open_sweep(frames, 1, preset)
        axes_deg, notes = [axis for (axis,) in sweep.angles_deg], sweep.notes
        source = _Calibrated(partial(sweep.frames, progress, cancel), calibration)
    else:
        source = _Calibrated(frames.__iter__, calibration)
        source = iter(source) if isinstance(frames, Iterator) else source
    assert axes_deg is not None
    result = reduce_stokes(source, axes_deg, retardance_deg, plate=plate, axis_offset_deg=axis_offset_deg)
    return replace(result, notes=(*notes, *result.notes))


@dataclass(frozen=True)
class _Calibrated:
    """Frames that can be read more than once."""

    read: Callable[[], Iterable[Item]]
    calibration: Choice

    def __iter__(self) -> Iterator[Item]:
        for frame in self.read():
            yield calibrated(frame, self.calibration)[0] if isinstance(frame, RawFrame) else frame
