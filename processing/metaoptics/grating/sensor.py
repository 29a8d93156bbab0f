"""From a real sensor's frames to the design's own sensor, on which its decoder works."""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.metaoptics.grating.geometry import GratingGeometry

_MAX_DARK_LIGHT = 0.005
_SAME_EXPOSURE = 0.02


def centres_px(geometry: GratingGeometry) -> Array:
    """(images, 2): the (x, y) of each image's middle, colour by colour."""
    return np.asarray(geometry.corners_px.reshape(-1, 2)[:, ::-1] + (geometry.scene_px - 1) / 2)


def windows(geometry: GratingGeometry, margin_px: int) -> list[tuple[slice, slice]]:
    """Each image's pixels, with a margin that is at most half the guard."""
    starts, side = (
        np.round(geometry.corners_px).astype(int).reshape(-1, 2) - margin_px,
        geometry.scene_px + 2 * margin_px,
    )
    return [(slice(y, y + side), slice(x, x + side)) for y, x in starts]


def images_of(geometry: GratingGeometry, sensor: Array, margin_px: int = 0) -> Array:
    """(wavelengths, 4, side, side), to the nearest pixel."""
    images = np.array([sensor[window] for window in windows(geometry, margin_px)])
    return images.reshape(-1, 4, *images.shape[1:])


def registered(geometry: GratingGeometry, placements: Array, levels: Array, how: int = cv2.INTER_LANCZOS4) -> Floats:
    """A frame as the design's own sensor would have seen it."""
    sensor, levels = np.zeros(geometry.sensor_shape, np.float32), np.asarray(levels, np.float32)
    for window, centre, placement in zip(
        windows(geometry, geometry.guard_px // 2), centres_px(geometry), placements, strict=True
    ):
        first = np.array([window[1].start, window[0].start]) - centre
        to_frame, size = np.c_[placement[:, :2], placement @ (*first, 1)], sensor[window].shape[::-1]
        flags = how | cv2.WARP_INVERSE_MAP
        sensor[window] = cv2.warpAffine(levels, to_frame, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return sensor


def floor_of(geometry: GratingGeometry, sensor: Array) -> float:
    """What unlit pixels read. Diffraction runs along the edges, so those beyond the images' corners are darkest."""
    margin_px = geometry.guard_px // 2
    ends = np.r_[: max(margin_px - 3, 1), -max(margin_px - 3, 1) : 0]
    return float(np.median(images_of(geometry, sensor, margin_px)[:, :, ends[:, None], ends].mean((2, 3))))


def spill_px(geometry: GratingGeometry, sensor: Array) -> Array:
    """(wavelengths, 4 images, 4 edges): the light past the field stop, in pixels of the brightest light beside it."""
    margin_px = geometry.guard_px // 2
    images, inner = images_of(geometry, sensor, margin_px), slice(margin_px, -margin_px)
    # A glint spills over a short stretch, and a shift along the whole edge.
    down, across = np.median(images[..., inner], -1), np.median(images[..., inner, :], -2)
    profiles = np.stack([down, down[..., ::-1], across, across[..., ::-1]], -2)
    # A dim image's gap holds its neighbours' diffraction, so all edges are held against the brightest.
    beside = profiles[..., margin_px : 3 * margin_px].max((1, 2, 3), keepdims=True)[..., 0]
    beside = np.maximum(beside, max(0.1 * beside.max(), 0.01))
    return np.asarray(profiles[..., : margin_px - 1].sum(-1) / beside)


def knows_black(frame: RawFrame, dark: RawFrame | None) -> bool:
    return dark is not None or frame.dark_subtracted or frame.black_level > 0


def levels_of(frame: RawFrame, dark: RawFrame | None, name: str) -> Floats:
    """As shares of the white level, less the dark frame or else the frame's black level."""
    if frame.layout.period > 1:
        raise InputError(
            f"{name} is a mosaic ({frame.layout}), but this camera has a plain mono sensor. Use that sensor's frames."
        )
    if not np.isfinite(frame.pixels).all():
        raise InputError(f"{name} holds NaN or infinite samples. Replace them with numbers first.")
    if np.mean(frame.pixels[::4, ::4] > 4 * frame.white_level) > 0.01:
        raise InputError(
            f"{name} lies far above its white level of {frame.white_level:g}. State its counts' depth with --bits."
        )
    black: Array | float = frame.black_level
    if dark is not None and not frame.dark_subtracted:
        if dark.pixels.shape != frame.pixels.shape:
            raise InputError(f"The dark frame is {size_of(dark)}, and {name} {size_of(frame)}. Take both alike.")
        for what, own, other in (
            ("exposure", frame.exposure_s, dark.exposure_s),
            ("gain", frame.gain_db, dark.gain_db),
        ):
            if own is not None and other is not None and abs(own - other) > _SAME_EXPOSURE * abs(own):
                raise InputError(f"The dark frame has another {what} than {name}. Take both alike, or leave it out.")
        black = dark.pixels
    return np.asarray(np.subtract(frame.pixels, black, dtype=np.float32) / np.float32(frame.white_level))


def require_unlit(geometry: GratingGeometry, placements: Array, dark: RawFrame, white_level: float) -> None:
    sensor = registered(geometry, placements, dark.pixels / white_level, cv2.INTER_NEAREST)
    if images_of(geometry, sensor).mean((2, 3)).max() - floor_of(geometry, sensor) > _MAX_DARK_LIGHT:
        raise InputError("The dark frame shows the images, so light reached it. Cap the lens, and take it again.")


def size_of(frame: RawFrame) -> str:
    return f"{frame.width}×{frame.height}"
