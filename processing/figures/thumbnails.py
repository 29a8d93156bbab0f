"""Small pictures of what a file holds: previews of each way to read it, and thumbnails."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import dolp_and_aop, stokes
from polarlab.processing.display import DisplaySettings
from polarlab.processing.images.image import PolarImage
from polarlab.processing.products import intensity_legend
from polarlab.processing.products.polarization import AOP, DOLP
from polarlab.processing.render.painting import letterboxed, painted

_CLOSE_UP_PX = 48
_DISPLAY = DisplaySettings()


def thumbnail(item: RawFrame | PolarImage, width: int, height: int) -> Bytes:
    """RGB: the intensity, with white at its 99th percentile."""
    if isinstance(item, RawFrame) and not item.layout.is_polarized:
        intensity = _period_means(item.pixels, width)[..., None] - item.black_level
    else:
        intensity = _coarse_channels(item, width).mean(axis=2)
    return letterboxed(_photograph(intensity / max(float(np.percentile(intensity, 99)), 1e-9)), width, height)


def planes_preview(planes: Sequence[Array], width: int, height: int) -> Bytes:
    """RGB: one (H, W) plane, or up to four in two rows, all on one scale."""
    across = min(len(planes), 2)
    side = (width // across, height // across)
    coarse = [_period_means(plane, side[0]) for plane in planes[:4]]
    white = max(float(np.percentile(coarse, 99)), 1e-9)
    picture = np.zeros((height, width, 3), np.uint8)
    for index, means in enumerate(coarse):
        left, top = index % 2 * side[0], index // 2 * side[1]
        _paste(picture[top : top + side[1] - 1, left : left + side[0] - 1], _photograph(means[..., None] / white))
    return picture


def _period_means(pixels: Array, width: int) -> Array:
    """A mosaic that is read as plain would show as stripes, unless all of a period is averaged."""
    if min(pixels.shape) < 4:
        return pixels.astype(np.float32)
    step = max(pixels.shape[1] // width // 4 * 4, 4)
    means: Array = np.lib.stride_tricks.sliding_window_view(pixels, (4, 4))[::step, ::step].mean(axis=(2, 3))
    return means


def product_previews(item: RawFrame | PolarImage, width: int, height: int) -> list[Bytes]:
    """RGB: the intensity between black and white as stated and, unless the sensor is plain, DoLP and AoP."""
    channels = _coarse_channels(item, width)
    views = [_photograph(channels.mean(axis=2))]
    if channels.shape[2] == 4:
        views += _dolp_and_aop(channels)
    return [letterboxed(view, width, height) for view in views]


def _coarse_channels(item: RawFrame | PolarImage, width: int) -> Array:
    if isinstance(item, RawFrame):
        return _cell_channels(item, item.width // width)
    step = max(item.channels.shape[1] // width, 1)
    return item.channels[::step, ::step]


def layout_preview(sample: RawFrame, layout: Layout, width: int, height: int) -> Bytes:
    """RGB: the whole picture, above a stretched close-up and DoLP. A wrong layout leaves a grid in the close-up."""
    frame = replace(sample, layout=layout)
    channels = _cell_channels(frame, frame.width // width)
    intensity = channels.mean(axis=2)
    white = max(float(np.percentile(intensity, 99)), 1e-9)
    side = width // 2
    picture = np.zeros((height, width, 3), np.uint8)
    _paste(picture[: height - side - 2], _photograph(intensity / white))

    close_up = _cell_channels(frame.cropped(_flat_part(sample)), 1).mean(axis=2)
    contrast = close_up / max(float(close_up.mean()), 1e-9) - 1
    _paste(picture[-side:, : side - 1], _photograph(0.3 + 0.8 * contrast))

    if layout.is_polarized:
        _paste(picture[-side:, -side + 1 :], _dolp_and_aop(channels)[0])
    return picture


def depth_preview(plane: Array, white_level: float, width: int, height: int) -> Bytes:
    """RGB: how bright an (H, W) plane is, with white at this level."""
    return letterboxed(_photograph(_period_means(plane, width)[..., None] / white_level), width, height)


def _flat_part(sample: RawFrame) -> Region:
    """A smooth, well-lit square, the same for every layout, so that any pattern in it is the mosaic's own."""
    side = min(_CLOSE_UP_PX, sample.width, sample.height)
    step = max(max(sample.width, sample.height) // 128 * 4, 4)
    squares = np.lib.stride_tricks.sliding_window_view(sample.pixels, (side, side))[::step, ::step]
    levels = squares[..., ::4, ::4].astype(np.float32)
    means = levels.mean(axis=(2, 3))
    roughness = levels.std(axis=(2, 3)) / np.maximum(means, 1e-9)
    roughness += (means < np.median(means)) + (squares.max(axis=(2, 3)) >= sample.clip_level) * np.float32(2)
    row, column = np.unravel_index(roughness.argmin(), roughness.shape)
    return Region(int(column) * step, int(row) * step, side, side)


def _cell_channels(frame: RawFrame, spacing_px: int) -> Array:
    """(rows, columns, 4, C), each from one period of the mosaic, about `spacing_px` apart."""
    layout, period = frame.layout, frame.layout.period
    step = max(spacing_px // 4 * 4, period)
    pixels = np.pad(frame.pixels, [(0, max(period - size, 0)) for size in frame.pixels.shape], "edge")
    cells = np.lib.stride_tricks.sliding_window_view(pixels, (period, period))[::step, ::step]
    samples = (cells.astype(np.float32) - frame.black_level) / (frame.white_level - frame.black_level)
    if not layout.is_polarized:
        return samples
    indices = layout.channel_indices(period, period)
    planes = [samples[:, :, indices == channel].mean(axis=2) for channel in range(4 * layout.colours)]
    return np.stack(planes, axis=2).reshape(*samples.shape[:2], 4, layout.colours)


def _dolp_and_aop(channels: Array) -> tuple[Bytes, Bytes]:
    """RGB pictures, of all colours together."""
    dolp, aop_deg = dolp_and_aop(*(values.sum(axis=2) for values in stokes(channels)))
    return painted(dolp, DOLP.legend(_DISPLAY, 1)), painted(aop_deg, AOP.legend(_DISPLAY, 1))


def _photograph(linear: Array) -> Bytes:
    return painted(linear, intensity_legend(_DISPLAY))


def _paste(area: Bytes, picture: Bytes) -> None:
    area[:] = letterboxed(picture, area.shape[1], len(area))
