"""Clipping, underexposure, motion, and a lamp that drifts or flickers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polarlab.processing.checks.verdict import Finding, Severity
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame

CLIPPED_LIMIT = 0.001
DIM_LIMIT = 0.15
DRIFT_LIMIT = 0.01
FLICKER_LIMIT = 0.005
MOVED_LIMIT = 0.01
"""The share of the picture that may have moved. It is marked however small it is."""
_DARK_LEVEL = 0.01
"""Below this mean level, a wandering black level would pass for a change in the light."""

Planes = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class FrameReading:
    """A raw frame's brightness and clipping, which averaging would hide."""

    level: float
    """The mean sample, with black at 0 and white at 1."""
    clipped_share: float


def read_frame(frame: RawFrame) -> FrameReading:
    level = (float(frame.pixels.mean(dtype=np.float64)) - frame.black_level) / (frame.white_level - frame.black_level)
    return FrameReading(level, frame.clipped_share())


def check_clipping(share: float, where: str, planes: Planes = ()) -> list[Finding]:
    if not share:
        return []
    fault = share > CLIPPED_LIMIT
    advice = "Shorten the exposure or dim the highlights, and retake." if fault else "Glints or hot pixels do that."
    sentence = f"{100 * share:.3g}% of the samples in {where} are clipped, and their polarization is wrong. {advice}"
    numbers = {"clipped_share": share}
    severity: Severity = "fault" if fault else "note"
    return [Finding(kind="clipping", severity=severity, sentence=sentence, numbers=numbers, planes=planes)]


def bright_level(samples: Array) -> float:
    """What the brightest thousandth reaches, which a few hot pixels cannot raise."""
    step = max(1, int(np.sqrt(samples.size / 50_000))) | 1
    return float(np.quantile(samples[::step, ::step], 0.999))


def check_exposure(level: float, where: str, planes: Planes = ()) -> list[Finding]:
    """`level` is that of the brightest angle, since a crossed analyser is dark by right."""
    if level >= DIM_LIMIT:
        return []
    advice = f"Expose about {0.8 / level:.0f} times as long" if level > 0.005 else "Check the lamp and the lens cap"
    sentence = f"{where} reaches only {max(level, 0):.1%} of full scale at its brightest angle. {advice}, and retake."
    return [Finding(kind="underexposure", severity="fault", sentence=sentence, numbers={"level": level}, planes=planes)]


def check_drift(first: Array, repeat: Array, where: str, planes: Planes = ()) -> list[Finding]:
    # Judging by the two together keeps noise from choosing samples in favour of either.
    both = first + repeat
    lit = (both > 2 * _DARK_LEVEL) & (np.maximum(first, repeat) < 0.97)
    if np.count_nonzero(lit) < max(0.01 * lit.size, 16):
        sentence = f"Lamp drift was not checked: {where} is too dark or too bright. Begin with another angle or colour."
        return [Finding(kind="drift", severity="note", sentence=sentence, planes=planes)]
    changes = (repeat - first)[lit]
    level = max(float(first[lit].mean(dtype=float)), 1e-4)
    change = float(changes.mean(dtype=float)) / level
    if abs(change) <= max(DRIFT_LIMIT, 5 * float(changes.std()) / np.sqrt(changes.size) / level):
        return []
    sentence = (
        f"The light {'rose' if change > 0 else 'fell'} by {abs(change):.1%} between {where} and its repeat at the end. "
        "Let the lamp warm up, shut out daylight, and retake."
    )
    return [Finding(kind="drift", severity="fault", sentence=sentence, numbers={"change": change}, planes=planes)]


def frame_flicker(readings: Sequence[FrameReading]) -> float:
    """The standard deviation of the frames' brightness, as a share of it."""
    levels = np.array([reading.level for reading in readings])
    return float(levels.std(ddof=1) / max(levels.mean(), 2 * _DARK_LEVEL)) if len(levels) > 1 else 0.0


def check_flicker(spread: float, where: str, planes: Planes = ()) -> list[Finding]:
    if spread <= FLICKER_LIMIT:
        return []
    sentence = (
        f"The light varied by {spread:.1%} between the frames of {where}. Use a steady lamp, or an exposure that is "
        "a whole number of mains half-periods (10 ms at 50 Hz, 8.33 ms at 60 Hz), and retake."
    )
    return [Finding(kind="flicker", severity="fault", sentence=sentence, numbers={"spread": spread}, planes=planes)]


def moved_share(frame: RawFrame) -> float:
    """Of a merged frame's samples, those in which its exposures disagreed."""
    moved = frame.moved_in(frame.bounds)
    return 0.0 if moved is None else float(moved.mean())


def check_motion(share: float) -> list[Finding]:
    if share <= MOVED_LIMIT:
        return []
    sentence = f"{share:.1%} of the picture changed between frames. Keep the scene and the camera still, and retake."
    return [Finding(kind="motion", severity="fault", sentence=sentence, numbers={"moved_share": share})]


def worst_first(values: Mapping[tuple[int, int], float], limit: float) -> tuple[float, Planes]:
    """The largest value, and its plane followed by all others beyond the limit."""
    order = sorted(values, key=lambda plane: -values[plane])
    return (values[order[0]], (order[0], *(key for key in order[1:] if values[key] > limit))) if order else (0.0, ())
