"""The verdict on a scene."""

from collections.abc import Mapping, Sequence

from polarlab.processing.arrays import Array
from polarlab.processing.checks.malus import check_planes
from polarlab.processing.checks.readings import FrameReading
from polarlab.processing.checks.verdict import Verdict
from polarlab.processing.conventions import ANGLES_DEG
from polarlab.processing.frames import RawFrame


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
    check_planes(planes, angles_deg)
    return Verdict()


def judge_mosaic(frame: RawFrame, *, readings: Sequence[FrameReading] = (), repeat: RawFrame | None = None) -> Verdict:
    """Judge a mosaic taken with no motors. If it is an average, `readings` holds `read_frame` of each raw frame."""
    return Verdict()
