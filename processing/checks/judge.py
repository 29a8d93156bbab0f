"""The verdict on a scene."""

from collections.abc import Mapping, Sequence

import numpy as np

from polarlab.processing.checks import light
from polarlab.processing.checks.consistency import check_consistency, check_copies, check_motors
from polarlab.processing.checks.light import FrameReading, read_frame
from polarlab.processing.checks.malus import check_planes
from polarlab.processing.checks.sharpness import check_focus
from polarlab.processing.checks.shifts import check_shifts
from polarlab.processing.checks.stack import PlaneStack
from polarlab.processing.checks.verdict import Finding, Verdict
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG, COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame


def judge_scene(
    planes: Array,
    angles_deg: Sequence[float] = ANGLES_DEG,
    colours: Sequence[str] | None = None,
    *,
    readings: Mapping[tuple[int, int], Sequence[FrameReading]] | None = None,
    repeat: Array | None = None,
    repeat_of: tuple[int, int] = (0, 0),
) -> Verdict:
    """Judge averaged, dark-subtracted planes (H, W, A, C), with black at 0 and the sensor's white at 1.

    `readings` holds `read_frame` of every raw frame, by (angle index, colour index). `repeat` is the (H, W) plane
    `repeat_of`, which was taken first, taken again last.
    """
    stack = _stack(planes, angles_deg, colours)
    findings = _check_light(stack, readings or {})
    if repeat is not None:
        if repeat.shape != (shape := planes.shape[:2]):
            raise InputError(f"The repeated plane has the shape {repeat.shape}, not {shape}. Use the same region.")
        findings += light.check_drift(stack.planes[repeat_of[::-1]], repeat, stack.names([repeat_of]), (repeat_of,))
    shift_findings, shifts, aligned, colour_xy_px = check_shifts(stack)
    broken = check_copies(stack) or check_consistency(stack, aligned)
    findings += [finding for finding in broken if not _is_explained(finding, findings)]
    findings += shift_findings
    # Angles that could not be aligned blur their mean, which would pass for bad focus.
    if shifts or all(finding.severity == "note" for finding in shift_findings):
        findings += check_focus(aligned, colour_xy_px)
    return Verdict(findings=tuple(sorted(findings, key=lambda each: each.severity != "fault")), shifts=tuple(shifts))


def judge_motors(planes: Array, angles_deg: Sequence[float] = ANGLES_DEG) -> list[Finding]:
    """Whether the polarizer or the wheel stood still throughout. For real planes, with all colours on one scale."""
    return check_motors(_stack(planes, angles_deg, None))


def judge_mosaic(frame: RawFrame, *, readings: Sequence[FrameReading] = ()) -> Verdict:
    """Judge a mosaic taken with no motors. If it is an average, `readings` holds `read_frame` of each raw frame."""
    samples, layout = frame.normalized(), frame.layout
    _check_finite(samples)
    # A bracket's longer exposures clip by right.
    share = max(each.clipped_share for each in readings) if readings and not frame.merged else frame.clipped_share()
    findings = light.check_clipping(share, "the mosaic")
    # One exposure serves all colours, so only the brightest can be asked to fill the range.
    cells = np.ndindex(min(layout.period, frame.height), min(layout.period, frame.width))
    level = max(light.bright_level(samples[y :: layout.period, x :: layout.period]) for y, x in cells)
    findings += light.check_exposure(level * frame.exposure_range, "The mosaic")
    findings += light.check_flicker(light.frame_flicker(readings), "the mosaic")
    findings += light.check_motion(light.moved_share(frame))
    return Verdict(findings=tuple(findings))


def _stack(planes: Array, angles_deg: Sequence[float], colours: Sequence[str] | None) -> PlaneStack:
    check_planes(planes, angles_deg)
    if planes.dtype.kind != "f":
        raise InputError(f"The planes are {planes.dtype} counts. Scale them so that black is 0 and white is 1.")
    count = planes.shape[3]
    if colours is None:
        colours = COLOUR_NAMES.get(count, [f"colour {index + 1}" for index in range(count)])
    if len(colours) != count:
        raise InputError(f"The planes have {count} colours but {len(colours)} names. Name each colour once.")
    stack = PlaneStack(
        np.ascontiguousarray(planes.transpose(3, 2, 0, 1), np.float32), tuple(angles_deg), tuple(colours)
    )
    _check_finite(stack.planes)
    return stack


def _check_finite(samples: Array) -> None:
    if not np.isfinite(samples).all():
        raise InputError("The scene holds samples that are not finite, so it cannot be judged. Take it again.")


def _check_light(stack: PlaneStack, readings: Mapping[tuple[int, int], Sequence[FrameReading]]) -> list[Finding]:
    shares, findings = {}, []
    for colour, angle in np.ndindex(stack.planes.shape[:2]):
        frames = readings.get((angle, colour)) or [read_frame(RawFrame.from_array(stack.planes[colour, angle], "mono"))]
        shares[angle, colour] = max(frame.clipped_share for frame in frames)
    share, clipped = light.worst_first(shares, light.CLIPPED_LIMIT)
    findings += light.check_clipping(share, stack.names(clipped[:1]), clipped)
    for colour, name in enumerate(stack.colours):
        levels = [light.bright_level(plane) for plane in stack.planes[colour]]
        findings += light.check_exposure(max(levels), name, ((int(np.argmax(levels)), colour),))
    spreads = {plane: light.frame_flicker(frames) for plane, frames in readings.items()}
    spread, unsteady = light.worst_first(spreads, light.FLICKER_LIMIT)
    return findings + (light.check_flicker(spread, stack.names(unsteady[:1]), unsteady) if unsteady else [])


def _is_explained(finding: Finding, earlier: Sequence[Finding]) -> bool:
    """A drifting lamp also puts planes out of step, and one cause deserves one sentence."""
    drifts = (abs(each.numbers.get("change", 0)) for each in earlier)
    return finding.kind == "flicker" and finding.numbers["misfit"] < 1.5 * max(drifts, default=0)
