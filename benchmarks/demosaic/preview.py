"""Processor time of the quick path on one core, and the false polarization that it shows on a star.

Run with `python benchmarks/demosaic/preview.py`. The yardstick is superpixel binning, which simple viewers use.
"""

import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from polarlab.app.workflows.live.renderer import TileRenderer
from polarlab.app.workflows.live.view import TileRequest, View
from polarlab.processing import RawFrame
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.core.stokes import dolp_and_aop, stokes
from polarlab.processing.figures.views import channel_choices
from polarlab.processing.images.preview import quick_planes
from polarlab.processing.products import ProductChoice

WIDTH, HEIGHT, STEP = 2448, 2048, 12
SIZE = WIDTH // STEP, HEIGHT // STEP


def median_ms(work: Callable[[], object]) -> float:
    work()
    times_s = []
    for _ in range(9):
        start_s = time.thread_time()
        for _ in range(5):
            work()
        times_s.append((time.thread_time() - start_s) / 5)
    return 1e3 * float(np.median(times_s))


def render(frame: RawFrame, view: View) -> None:
    TileRenderer(frame, frame.bounds).render(view)


def binned(pixels: Array) -> Array:
    """(4, 3, h, w), each channel the mean of its own samples in a block."""
    channels, counts = np.zeros((12, *SIZE[::-1]), np.float32), np.zeros((12, 1, 1))
    for (y, x), channel in np.ndenumerate(IMX250MYR.channel_indices(4, 4)):
        channels[channel] += cv2.resize(pixels[y : STEP * SIZE[1] : 4, x::4], SIZE, interpolation=cv2.INTER_AREA)
        counts[channel] += 1
    return (channels / counts).reshape(4, 3, *SIZE[::-1])


def main() -> None:
    cv2.setNumThreads(1)
    y, x = np.mgrid[:HEIGHT, :WIDTH] - 1000.3
    star = cv2.GaussianBlur(np.where(np.sin(72 * np.arctan2(y, x)) > 0, 0.8, 0.1).astype(np.float32), (0, 0), 1.0)
    products = (*channel_choices(IMX250MYR), *map(ProductChoice, ("s0", "dolp", "aop")))
    views = {
        "15 tiles of 200x170": View(tuple(TileRequest(product, 200, 170) for product in products)),
        "one composite of 1000x700": View((TileRequest(ProductChoice("composite"), 1000, 700),)),
    }
    for bits, dtype in ((8, np.uint8), (12, np.uint16)):
        frame = RawFrame((star * (2**bits - 1)).astype(dtype), IMX250MYR, 2**bits - 1)
        print(f"{bits}-bit, binning alone, unpainted: {median_ms(partial(binned, frame.pixels)):.1f} ms")
        for name, view in views.items():
            print(f"{bits}-bit, {name}: {median_ms(partial(render, frame, view)):.1f} ms")

    frame = RawFrame(star, IMX250MYR, 1.0)
    for name, channels in (
        ("quick path", quick_planes(frame, frame.bounds, *SIZE).channels),
        ("binning", binned(star)),
    ):
        for colours, light in (("all colours", channels.sum(axis=1)), ("red", channels[:, 0])):
            dolp, _ = dolp_and_aop(*stokes(light.reshape(4, -1)))
            print(f"False DoLP, {name}, {colours}: mean {dolp.mean():.4f}, largest {dolp.max():.4f}")


if __name__ == "__main__":
    main()
