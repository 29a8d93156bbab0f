"""Opening files for the live view, and previews of each way to read a file that does not describe itself."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from polarlab.processing.arrays import Array, Bytes
from polarlab.processing.colour_maps import dolp_table
from polarlab.processing.errors import InputError
from polarlab.processing.files.depth import white_level_of
from polarlab.processing.files.reading import BitsNeededError, LayoutNeededError, find_frames, read_frame
from polarlab.processing.frames import RawFrame
from polarlab.processing.layout import MONO, Layout
from polarlab.processing.region import Region
from polarlab.processing.stokes import stokes

_DEPTHS = (8, 10, 12, 14, 16)
_CLOSE_UP_PX = 48


@dataclass(frozen=True)
class Opened:
    files: tuple[Path, ...]
    first: RawFrame


@dataclass(frozen=True)
class Question:
    """What the user must say before files can be read."""

    error: InputError
    files: tuple[Path, ...]
    sample: RawFrame
    """The first file's pixels, with a stand-in for what is being asked."""
    needs_layout: bool
    white_levels: dict[int, float]
    """For each bit depth that fits the samples. Empty unless the depth must be stated."""


def open_files(paths: Sequence[Path], layout: Layout | None, bits: int | None) -> Opened | Question:
    """List files and folders' frames in order, and read the first."""
    files = tuple(file for path in paths for file in (find_frames(path) if path.is_dir() else (path,)))
    if not files:
        raise InputError(f"{paths[0]}: There are no PNG or TIFF files in this folder. Choose another.")
    try:
        return Opened(files, read_frame(files[0], layout=layout, bits=bits))
    except (LayoutNeededError, BitsNeededError) as error:
        white_levels = {}
        try:
            sample = read_frame(files[0], layout=layout or MONO, bits=bits)
        except BitsNeededError:
            sample = read_frame(files[0], layout=layout or MONO, bits=16)
            for depth in _DEPTHS:
                with suppress(BitsNeededError):
                    white_levels[depth] = white_level_of(sample.pixels, depth)
        return Question(error, files, sample, isinstance(error, LayoutNeededError), white_levels)


def layout_preview(sample: RawFrame, layout: Layout, width: int, height: int) -> Bytes:
    """RGB: the whole picture, above a stretched close-up and DoLP. A wrong layout leaves a grid in the close-up."""
    frame = replace(sample, layout=layout)
    channels = _cell_channels(frame, frame.width // width)
    intensity = channels.mean(axis=2)
    white = max(float(np.percentile(intensity, 99)), 1e-9)
    side = width // 2
    picture = np.zeros((height, width, 3), np.uint8)
    _paste(picture[: height - side - 2], _gamma(intensity / white))

    close_up = _cell_channels(frame.cropped(_flat_part(sample)), 1).mean(axis=2)
    contrast = close_up / max(float(close_up.mean()), 1e-9) - 1
    _paste(picture[-side:, : side - 1], _gamma(0.3 + 0.8 * contrast))

    if layout.is_polarized:
        s0, s1, s2 = (values.sum(axis=2) for values in stokes(channels))
        dolp = np.clip(np.hypot(s1, s2) / np.maximum(s0, 1e-9), 0, 1)
        _paste(picture[-side:, -side + 1 :], dolp_table()[np.rint(255 * dolp).astype(np.intp)])
    return picture


def depth_preview(sample: RawFrame, white_level: float, width: int, height: int) -> Bytes:
    """RGB: how bright the frame is, with white at this level."""
    frame = replace(sample, layout=MONO, white_level=white_level)
    picture = np.zeros((height, width, 3), np.uint8)
    _paste(picture, _gamma(_cell_channels(frame, frame.width // width).mean(axis=2)))
    return picture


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


def _gamma(linear: Array) -> Bytes:
    return np.broadcast_to(255 * np.clip(linear, 0, 1) ** (1 / 2.2), (*linear.shape[:2], 3)).astype(np.uint8)


def _paste(area: Bytes, picture: Bytes) -> None:
    """Fit a picture into the middle of an area."""
    scale = min(area.shape[0] / picture.shape[0], area.shape[1] / picture.shape[1])
    height, width = (max(round(size * scale), 1) for size in picture.shape[:2])
    top, left = (area.shape[0] - height) // 2, (area.shape[1] - width) // 2
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST
    area[top : top + height, left : left + width] = cv2.resize(
        np.ascontiguousarray(picture), (width, height), interpolation=method
    )
