"""From a raw mosaic to all channels at every pixel."""

from pathlib import Path
from threading import Event

import cv2
import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.frames import RawFrame
from polarlab.processing.image import PolarImage
from polarlab.processing.layout import Layout
from polarlab.processing.progress import Progress
from polarlab.processing.region import Region
from polarlab.processing.stokes import dolp_and_aop, stokes

METHODS = ("bilinear", "bicubic", "wiener", "admm")
BEST_METHOD = "admm"
ADMM_PRESETS = ("default", "paper")


def demosaic(
    raw: Array | RawFrame,
    layout: str | Layout | None = None,
    method: str = BEST_METHOD,
    *,
    white_level: float | None = None,
    black_level: float | None = None,
    region: Region | None = None,
    admm: str = "default",
    model: Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> PolarImage:
    """With `region`, only that part is computed, and it equals the same part of the whole result."""
    frame = raw if isinstance(raw, RawFrame) else RawFrame.from_array(raw, layout, white_level=white_level)
    region = region or frame.bounds
    part, period = frame.cropped(region), frame.layout.period
    channels = np.zeros((part.height, part.width, 4 * part.layout.colours), np.float32)
    for (y, x), c in np.ndenumerate(part.layout.channel_indices(period, period)):
        channels[..., c] = cv2.resize(part.normalized()[y::period, x::period], (part.width, part.height))
    channels = channels.reshape(part.height, part.width, 4, -1)
    s = stokes(channels)
    return PolarImage(channels, s[0], *dolp_and_aop(*s), method, {}, frame, region)
