"""The running mean.

Each block of samples has a mean m, whose variance is v times that of one frame. A new frame x gives

    w = max(v / (1 + v), 1 / MEMORY_FRAMES),    m ← m + w·(x − m),    v ← (1 − w)²·v + w²

which is the plain mean at first, and then forgets. Where x − m is more than noise, w is 1. A slow drift is caught
too, since x − m is all of the mean's lag and not one frame's step.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame, Steadied
from polarlab.processing.steady.change import changed_blocks
from polarlab.processing.steady.kernels import BLOCK, blend, weigh_evidence
from polarlab.processing.steady.temporal_noise import TemporalNoise

MEMORY_FRAMES = 16
"""A frame's weight never falls below one in this many, so the noise ends at that of a mean of 31."""

# Still parts set the frame's noise level if they cover this much of it.
_MIN_STILL_SHARE = 0.05
# After this many frames, the noise is measured only once in as many.
_NOISE_INTERVAL = 4


def can_steady(item: object) -> bool:
    """Whether these are a sensor's own samples."""
    return isinstance(item, RawFrame) and not (item.correction or item.merged or item.unsteadied().steadied)


def steady(frames: Iterable[RawFrame]) -> Iterator[RawFrame]:
    """Each raw frame, averaged with those before it wherever the scene has been still. See `Steadier`."""
    if not isinstance(frames, Iterable):
        raise InputError("Steady needs a series of frames. Pass an opened recording, or a list of raw frames.")
    return map(Steadier().push, frames)


class Steadier:
    """Takes one camera's frames in order, on one thread. It starts afresh when their settings or region change.

    It goes by the noise that the frames show, so they need not state a gain.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all frames, as after a jump in time."""
        self._last: RawFrame | None = None
        self._noise = TemporalNoise()
        self._variances: Floats = np.ones((0, 0), np.float32)
        self._evidence: Floats = np.zeros((0, 0, 0), np.float32)

    def push(self, frame: RawFrame) -> RawFrame:
        """A float32 frame with the same levels, whose `steadied` says what was done. Clipped samples stay clipped."""
        if not can_steady(frame):
            raise InputError(
                "Steady takes raw frames, not whole images or frames that are calibrated, merged or saved steadied. "
                "Steady the recording itself, and calibrate afterwards."
            )
        frame, last = frame.unsteadied(), self._last
        if last is None or last.steadied is None or frame.conditions != last.conditions:
            self.reset()
            self._variances = np.ones([-(-side // BLOCK) for side in frame.pixels.shape], np.float32)
            return self._made(frame, frame.pixels.astype(np.float32, "C"), 1)
        samples, variances = _for_kernels(frame.pixels), self._variances
        weights = np.maximum(variances / (1 + variances), np.float32(1 / MEMORY_FRAMES))
        if last.steadied.frames < _NOISE_INTERVAL or last.steadied.frames % _NOISE_INTERVAL == 0:
            self._noise.update(last.unsteadied(), frame)
        fresh = weigh_evidence(samples, last.pixels, variances, weights, *map(np.float32, self._noise.line))
        changed, self._evidence = changed_blocks(fresh, self._evidence)
        weights[changed] = 1
        self._variances = (1 - weights) ** 2 * variances + weights**2
        mean = np.empty(samples.shape, np.float32)
        blend(samples, last.pixels, weights, np.float32(frame.clip_level), mean)
        return self._made(frame, mean, last.steadied.frames + 1)

    def _made(self, frame: RawFrame, mean: Floats, frames: int) -> RawFrame:
        exposures = np.reciprocal(self._variances)
        some = exposures.ravel()[:: exposures.size // 2000 | 1]
        still = round(float(np.quantile(some, 1 - _MIN_STILL_SHARE, method="higher")), 1)
        rows, columns = (np.arange(side) // BLOCK for side in mean.shape)
        self._last = replace(frame, pixels=mean, steadied=Steadied(frames, still, frame, exposures, rows, columns))
        return self._last


def _for_kernels(pixels: Array) -> Array:
    """Read-only rows of one of three types, so that few kernels are ever compiled."""
    samples = np.ascontiguousarray(pixels, pixels.dtype if pixels.dtype in (np.uint8, np.uint16) else np.float32).view()
    samples.flags.writeable = False
    return samples
