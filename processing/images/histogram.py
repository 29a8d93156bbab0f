"""Statistics of raw samples: the histogram, and the blocks that exposure and noise are judged by."""

import math
from dataclasses import dataclass

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.frames import RawFrame

BINS = 256

_SAMPLED_PIXELS = 65_536


@dataclass(frozen=True, eq=False)
class Histogram:
    counts: Array
    """(C, BINS), from black to white, over evenly spread cells. Green has twice the samples of red or blue."""
    clipped_share: float
    """Of all the frame's samples, from 0 to 1."""
    black_level: float
    white_level: float
    frame_id: int


def raw_histogram(frame: RawFrame) -> Histogram:
    blocks, colours = sampled_blocks(frame), frame.layout.colours
    bins = np.clip(blocks * BINS, 0, BINS - 1).astype(np.intp)
    bins += BINS * frame.layout.colour_indices(*blocks.shape[1:])
    counts = np.bincount(bins.ravel(), minlength=colours * BINS).reshape(colours, BINS)
    return Histogram(counts, frame.clipped_share(), frame.black_level, frame.white_level, frame.frame_id)


def clipped_from(frame: RawFrame) -> float:
    """The clip level, with black at 0 and white at 1."""
    return (frame.clip_level - frame.black_level) / (frame.white_level - frame.black_level)


def sampled_blocks(frame: RawFrame) -> Floats:
    """Evenly spread 4×4 blocks as (n, 4, 4), normalized. Whole blocks weigh every angle and colour fairly."""
    stride = max(round(math.sqrt(frame.pixels.size / _SAMPLED_PIXELS)), 1)
    height, width = min(frame.height, 4), min(frame.width, 4)
    windows = np.lib.stride_tricks.sliding_window_view(frame.pixels, (height, width))[:: 4 * stride, :: 4 * stride]
    blocks: Floats = np.subtract(windows, frame.black_level, dtype=np.float32).reshape(-1, height, width)
    blocks /= np.float32(frame.white_level - frame.black_level)
    return np.nan_to_num(blocks, copy=False, posinf=1, neginf=0) if frame.pixels.dtype.kind == "f" else blocks
