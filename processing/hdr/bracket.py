"""Finding the exposures that a scene needs, by taking them."""

from collections.abc import Callable

import cv2
import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_MERGED_FRAMES, RawFrame

MAX_BRACKET_EXPOSURE_S = 2.0

_STEP = 4.0
# A camera's limit that is nearer than this is not worth another frame.
_MIN_STEP = 1.3
# The bracket goes on until no more than this share of any colour's cells has a mean below this level.
_MAX_DIM_SHARE, _DIM_LEVEL = 0.005, 0.04
_MIN_GLOW = 0.3
_TOUCHING = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)


def bracket_for(
    expose: Callable[[float], RawFrame], start_s: float, min_s: float, max_s: float = MAX_BRACKET_EXPOSURE_S
) -> list[RawFrame]:
    """Frames two stops apart, shortest first: from one that does not clip to one that lights the shadows.

    `expose` takes a frame at the nearest exposure that the camera has. There are at least two, within the limits.
    """
    if not 0 < min_s * _MIN_STEP <= max_s:
        raise InputError(f"No bracket fits between {min_s * 1e3:g} and {max_s * 1e3:g} ms. Allow longer exposures.")
    asked_s = [min(max(start_s, min_s), max_s)]
    frames = [expose(asked_s[0])]

    def extend(*, longer: bool) -> bool:
        last_s = asked_s[-1 if longer else 0]
        next_s = min(last_s * _STEP, max_s) if longer else max(last_s / _STEP, min_s)
        if len(frames) == MAX_MERGED_FRAMES or max(next_s / last_s, last_s / next_s) < _MIN_STEP:
            return False
        place = len(frames) if longer else 0
        asked_s.insert(place, next_s)
        frames.insert(place, expose(next_s))
        return True

    while _has_glint(frames[0]) and extend(longer=False):
        pass
    while _has_shadow(frames[-1]) and extend(longer=True):
        pass
    if len(frames) == 1 and not extend(longer=True):
        extend(longer=False)
    # A start far from the scene's level leaves frames that add nothing, and the shortest sets the merge's scale.
    while len(frames) > 2 and not _has_glint(frames[1]):
        del frames[0]
    while len(frames) > 2 and not _has_shadow(frames[-2]):
        del frames[-1]
    return frames


def _has_glint(frame: RawFrame) -> bool:
    """A stuck pixel clips at any exposure, but lights none of those that touch it."""
    clipped = frame.pixels >= frame.clip_level
    if not clipped.any():
        return False
    return bool(cv2.dilate(frame.normalized(), _TOUCHING)[clipped].max() > _MIN_GLOW)


def _has_shadow(frame: RawFrame) -> bool:
    top, left = (phase % 2 for phase in frame.layout.colour_phase or (0, 0))
    samples = frame.normalized()[top:, left:]
    rows, columns = (side // 2 for side in samples.shape)
    means = cv2.resize(samples[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    step = 2 if frame.layout.colours == 3 else 1
    return any(np.mean(means[y::step, x::step] < _DIM_LEVEL) > _MAX_DIM_SHARE for y, x in np.ndindex(step, step))
