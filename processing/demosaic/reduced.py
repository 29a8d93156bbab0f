"""A method's result for a view that is zoomed out: the GPU solves every pixel, and sends back only their means.

Channels are fetched and not products, since a mean of DoLP or AoP is not that of the light in a screen pixel.
"""

import math
from threading import Event
from typing import NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import stokes
from polarlab.processing.demosaic.method import METHODS, MethodSetup
from polarlab.processing.demosaic.model import Model, load_model
from polarlab.processing.demosaic.running import demosaic
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic
from polarlab.processing.demosaic.tuned.admm import PRESETS
from polarlab.processing.gpu import Device
from polarlab.processing.gpu.choice import run_on
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS, quick_planes
from polarlab.processing.images.validity import DARK_CELL_SUM, IMPOSSIBLE_DOLP, Invalid, Spread, is_impossible
from polarlab.processing.noise import Noise, NoiseLevel, noise_of

_CLIPPED, _DARK = int(Invalid.CLIPPED), int(Invalid.DARK)
_IMPOSSIBLE, _DEFECTIVE = int(Invalid.IMPOSSIBLE), int(Invalid.DEFECTIVE)


class ReducedImage(NamedTuple):
    region: Region
    """Whole blocks, which may overhang the frame."""
    channels: Floats
    """(h, w, 4, C), each the mean of `shrink` × `shrink` pixels."""
    validity: Bytes
    denoised: bool


def shrink_for(step_px: float) -> int:
    """The most that loses no screen pixel, given the pixels of the frame to one of the screen."""
    return next((shrink for shrink in (BLOCK, 2) if step_px >= shrink), 1)


def demosaic_reduced(
    frame: RawFrame,
    method: str,
    region: Region,
    shrink: int,
    *,
    model: Model | None = None,
    noise: Noise = "auto",
    device: Device | None = None,
    cancel: Event | None = None,
) -> ReducedImage:
    """The means of what `demosaic` gives, by a method that has a GPU path. `shrink` is 2 or 4."""
    from polarlab.processing.demosaic.on_gpu import OnGpu, square_means

    record = METHODS[method]
    level = noise_of(frame) if noise == "auto" else noise
    level = level if record.denoises and level != NoiseLevel(0) else None
    mosaic = Mosaic(frame, cancel, level)
    learned = (model or load_model(None)) if record.uses_model else None
    setup = MethodSetup(method, mosaic.layout, learned, PRESETS["default"], record.denoises)
    extent = mosaic.in_whole_blocks(region)

    def on_gpu() -> Floats:
        return OnGpu(setup, level).view(mosaic, extent, shrink)

    def on_cpu() -> Floats:
        inside = extent.intersection(frame.bounds)
        image = demosaic(frame, method=method, region=inside, model=model, noise=level, device="cpu", cancel=cancel)
        x, y, width, height = inside.relative_to(extent)
        overhang = (y, extent.height - y - height), (x, extent.width - x - width), (0, 0), (0, 0)
        return square_means(np.pad(image.channels, overhang, "edge"), shrink)

    channels = run_on(device, setup.gpu.trial, setup, on_gpu, on_cpu, cancel=cancel)[0]
    spread = Spread(setup.reach_px, max(Spread.px_per_stop, setup.reach_px / record.fade_stops))
    levels = spread.spoiled_levels(frame.layout)
    around = mosaic.in_whole_blocks(extent.grown(len(levels)).intersection(frame.bounds))
    validity = _validity(frame, around, extent.relative_to(around).shrunk(shrink), shrink, channels, levels)
    return ReducedImage(extent, channels, validity, level is not None)


def _validity(frame: RawFrame, around: Region, inner: Region, shrink: int, channels: Floats, levels: Floats) -> Bytes:
    """The quick path's marks of `around`, carried as far as the method carries a wrong sample."""
    inside, size = around.intersection(frame.bounds), around.shrunk(shrink)[2:]
    quick = quick_planes(frame, inside, *size)
    marks, clipped = quick.marks, np.zeros((around.height, around.width), np.uint8)
    clipped[inside.relative_to(around).slices] = (frame.pixels[inside.slices] >= frame.clip_level) * np.uint8(255)
    # The quick path's mark is wider than the samples, but leaves out a hot pixel that has a stand-in.
    is_clear = (cv2.resize(clipped, size, interpolation=cv2.INTER_AREA) == 0) | (marks & CLIPPED_BIT == 0)
    distances = cv2.distanceTransform(is_clear.view(np.uint8), cv2.DIST_C, 3)
    # A stand-in for a defect shows up to two periods away, and the quick path marks the first.
    square = np.ones((2 * math.ceil(frame.layout.period / shrink) + 1,) * 2, np.uint8)
    for colour, bit in enumerate(FAULTY_BITS[: frame.layout.colours]):
        # The same bit stands for a DoLP over 1, which is the quick path's own fault and not the method's.
        rows, columns = np.nonzero(marks & bit)
        s0, s1, s2 = stokes(quick.channels[:, colour, rows, columns])
        marks[rows, columns] ^= (np.hypot(s1, s2) > IMPOSSIBLE_DOLP * np.maximum(s0, 0)) * np.uint8(bit)
        marks |= np.asarray(cv2.dilate(marks & bit, square), np.uint8)
    # By the nearest pixels of two squares.
    nearest = np.concatenate([levels[:1], levels[1::shrink]])
    validity = np.empty((*channels.shape[:2], channels.shape[3]), np.uint8)
    _mark(channels, marks[inner.slices].copy(), distances[inner.slices].copy(), nearest, validity)
    return validity


@kernel
def _mark(channels: Floats, marks: Bytes, distances: Floats, levels: Floats, validity: Bytes) -> None:
    for y in range(len(validity)):
        for x in range(validity.shape[1]):
            spoiled_s0 = levels[int(distances[y, x])] if distances[y, x] < len(levels) else -np.inf
            for colour in range(validity.shape[2]):
                i0, i45 = channels[y, x, 0, colour], channels[y, x, 1, colour]
                i90, i135 = channels[y, x, 2, colour], channels[y, x, 3, colour]
                s0 = ((i0 + i90) + (i45 + i135)) / 2
                bits = _CLIPPED * (s0 < spoiled_s0) | _IMPOSSIBLE * is_impossible(s0, i0 - i90, i45 - i135)
                bits |= _DARK * (2 * s0 < DARK_CELL_SUM or marks[y, x] & DARK_BITS[colour] != 0)
                validity[y, x, colour] = bits | _DEFECTIVE * (marks[y, x] & FAULTY_BITS[colour] != 0)
