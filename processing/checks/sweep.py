"""The checks on a sweep of wave plates that need no model of the plates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polarlab.processing.checks import light
from polarlab.processing.checks.light import FrameReading
from polarlab.processing.checks.tiles import block_means
from polarlab.processing.checks.verdict import Finding
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame

_UNDETERMINED_LIMIT = 0.1
_BLOCK = 8
_MIN_LEVEL, _MIN_CHANGE = 0.01, 0.02
_MIN_RESPONSE, _MAX_SHARED_NOISE = 0.004, 0.015


@dataclass(frozen=True, eq=False)
class SweptFrame:
    name: str
    """As the operator knows it, such as "G at 30°" or "the frame at 30°"."""
    frame: RawFrame
    """Averaged, and less its dark."""
    readings: Sequence[FrameReading]


def check_sweep(sweeps: Mapping[str, Sequence[SweptFrame]], first: SweptFrame, repeat: RawFrame) -> list[Finding]:
    """`sweeps` holds the frames of each filter, under words that can begin a sentence."""
    frames = [each for sweep in sweeps.values() for each in sweep]
    clipped = max(frames, key=lambda each: each.frame.clipped_share())
    findings = light.check_clipping(clipped.frame.clipped_share(), clipped.name)
    for words, sweep in sweeps.items():
        findings += light.check_exposure(max(peak_level(each.frame) for each in sweep), words)
    unsteady = max(frames, key=lambda each: light.frame_flicker(each.readings))
    findings += light.check_flicker(light.frame_flicker(unsteady.readings), unsteady.name)
    merged = [light.moved_share(each.frame) for each in frames]
    # Most of a merged frame may lie far below the white of its shortest exposure.
    before, after = first.frame.normalized(), repeat.normalized()
    gain = np.float32(np.clip(0.3 / max(float(np.median(before[::7, ::7])), 1e-9), 1, repeat.exposure_range))
    findings += light.check_drift(gain * before, gain * after, first.name)
    findings += light.check_motion(max(_changed_share(gain * before, gain * after), *merged))
    for one, other in (pair for sweep in sweeps.values() for pair in pairwise(sweep)):
        if np.array_equal(one.frame.pixels[::16], other.frame.pixels[::16]) and np.ptp(one.frame.pixels[::16]):
            sentence = (
                f"The pictures of {one.name} and {other.name} are the same, down to the noise. Check that the "
                "camera delivers new frames, and retake."
            )
            return [*findings, Finding(kind="duplicate", severity="fault", sentence=sentence)]
    return findings


def peak_level(frame: RawFrame) -> float:
    """In its longest exposure."""
    return light.bright_level(frame.normalized()) * frame.exposure_range


def check_misfit(sweep: Sequence[SweptFrame], misfits: Sequence[float], misfit: float, limit: float) -> list[Finding]:
    """`misfits` are those of the frames, in the order in which they were taken, and `misfit` that of the result."""
    if misfit <= limit:
        return []
    worst, numbers = int(np.argmax(misfits)), {"misfit": misfit}
    alike = [index for index in range(1, len(sweep)) if _are_alike(sweep[index - 1].frame, sweep[index].frame)]
    # Two positions can give the same light by right, but then neither misfits.
    if stuck := [index for index in alike if max(misfits[index - 1 : index + 1]) > misfits[worst] / 2]:
        sentence = (
            f"Only noise parts {sweep[stuck[0] - 1].name} from {sweep[stuck[0]].name}, yet the sweep "
            f"misfits by {misfit:.1%}: a plate stood still. Check that it is tight in its mount, and retake."
        )
        return [Finding(kind="duplicate", severity="fault", sentence=sentence, numbers=numbers)]
    sentence = (
        f"The frames disagree by {misfit:.1%} of the light, and {sweep[worst].name} most. Check that each plate "
        "turns, its zero and direction, and that the light and the scene are steady, and retake."
    )
    return [Finding(kind="inconsistent", severity="fault", sentence=sentence, numbers=numbers)]


def check_disagreement(share: float, *, is_motion: bool) -> list[Finding]:
    """Of the values that a reduction marked. Where a still scene does that too, no retake would help."""
    if is_motion or share <= light.MOVED_LIMIT:
        return light.check_motion(share)
    sentence = (
        f"{share:.1%} of the values are marked because their frames disagree. With brackets or few positions, noise "
        "and still edges do that too."
    )
    return [Finding(kind="motion", severity="note", sentence=sentence, numbers={"moved_share": share})]


def check_undetermined(share: float) -> list[Finding]:
    if share <= _UNDETERMINED_LIMIT:
        return []
    sentence = (
        f"{share:.0%} of the values are not determined by this sweep and plate, and are marked. Calibrate the plate on "
        "a reference, or take more angles."
    )
    return [Finding(kind="inconsistent", severity="fault", sentence=sentence, numbers={"undetermined_share": share})]


def stood_still(plate: str, other_cause: str) -> Finding:
    sentence = (
        f"Turning {plate} changed nothing but noise: it stood still or is missing, unless {other_cause}. "
        "Check that it is tight in its mount, and retake."
    )
    return Finding(kind="duplicate", severity="fault", sentence=sentence)


def is_unmodulated(total: Array, parts: Iterable[Array]) -> bool:
    """Whether the parts, each (H, W, C) as their total is, hold nothing but noise."""
    if min(total.shape[:2]) < _BLOCK:
        return False
    levels = [_block_rms(total[..., colour]) for colour in range(total.shape[2])]
    return max(levels) > 0 and all(
        _is_noise(part[..., colour], level) for part in parts for colour, level in enumerate(levels)
    )


def _changed_share(before: Array, after: Array) -> float:
    """Of the blocks of one position, those that its repeat shows otherwise, beyond noise and the lamp's drift."""
    if min(before.shape) < 2 * _BLOCK:
        return 0.0
    one, other = block_means(before, _BLOCK), block_means(after, _BLOCK)
    if not (lit := one + other > 2 * _MIN_LEVEL).any():
        return 0.0
    is_sound = block_means((np.maximum(before, after) > 0.97).astype(np.float32), _BLOCK) == 0
    level = np.maximum(one + other, 0) / 2 + _MIN_LEVEL
    gaps = np.abs(other - one * np.median(other[lit] / np.maximum(one[lit], 1e-6)))
    # Shot noise goes with the root of the level. The quietest quarter tells it even if most of the picture moved.
    noise = np.quantile((gaps / np.sqrt(level))[lit], 0.25) / 0.32 * np.sqrt(level)
    return float(np.mean(is_sound & (gaps > _MIN_CHANGE * level + 5 * noise)))


def _is_noise(plane: Array, level: float) -> bool:
    # Pixels that were blended from a mosaic share their noise, which then shows only between blocks.
    shared = min(_noise(block_means(np.ascontiguousarray(plane), _BLOCK)), _MAX_SHARED_NOISE * level)
    return _block_rms(plane) <= _MIN_RESPONSE * level + 2 * max(_noise(plane) / _BLOCK, shared)


def _block_rms(plane: Array) -> float:
    return float(np.sqrt(np.square(block_means(np.ascontiguousarray(plane), _BLOCK)).mean()))


def _are_alike(first: RawFrame, second: RawFrame) -> bool:
    one, other, period = first.normalized(), second.normalized(), first.layout.period
    rows, columns = (side // period for side in one.shape)

    def cells(samples: Array) -> Array:
        whole = samples[: rows * period, : columns * period].reshape(rows, period, columns, period)
        return whole.swapaxes(1, 2).reshape(rows, columns, -1)

    return bool(one.mean() * first.exposure_range > _MIN_LEVEL and is_unmodulated(cells(one), [cells(one - other)]))


def _noise(plane: Array) -> float:
    """The finest chequer holds little but noise, and its median passes over edges."""
    if min(plane.shape) < 2:
        return 0.0
    chequer = plane[:-1:2, :-1:2] - plane[1::2, :-1:2] - plane[:-1:2, 1::2] + plane[1::2, 1::2]
    return 1.48 * float(np.median(np.abs(chequer))) / 2
