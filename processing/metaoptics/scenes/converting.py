"""Turning frames, images and arrays into a design's scenes: (wavelengths, 4, side, side), from blue to red."""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import stokes
from polarlab.processing.demosaic import demosaic
from polarlab.processing.images.image import PolarImage

S3_UNKNOWN = "Linear analysers do not measure S3, so it is taken as 0."


def scene_of(source: RawFrame | PolarImage | Array, side: int, colours: int) -> Floats:
    """The middle square of a source, resized. A frame is demosaiced as its export would be.

    An array is (1 or 3, 4, H, W) Stokes values from blue to red. Frames, and images without S3, have an S3 of 0.
    """
    if isinstance(source, RawFrame):
        if not source.layout.is_polarized:
            raise InputError("A plain mono sensor measures no polarization. Use a polarization camera's frames.")
        source = demosaic(source, region=_middle_square(source.width, source.height))
    if isinstance(source, PolarImage) and source.s3 is not None:
        source = stokes_of_image(source)
    if isinstance(source, PolarImage):
        channels = source.channels[_middle_square(source.width, source.height).slices]
        flat = _resized(channels.reshape(*channels.shape[:2], -1), side)
        source = stokes_of_channels(flat.reshape(side, side, 4, -1))
    if source.ndim != 4 or source.shape[:2] not in ((1, 4), (3, 4)) or not source.size:
        raise InputError(f"Stokes values are shaped (1 or 3, 4, H, W), not {source.shape}.")
    square_values = source[:colours, :, *_middle_square(source.shape[3], source.shape[2]).slices]
    return physical(np.array([[_resized(plane, side) for plane in planes] for planes in square_values]), colours)


def stokes_of_channels(channels: Array) -> Floats:
    """From (H, W, 4, C) in red, green, blue. They are halved, so that unpolarized white has an S0 of 1."""
    s0, s1, s2 = stokes(channels)
    return np.asarray(np.stack([s0, s1, s2, np.zeros_like(s0)]).transpose(3, 0, 1, 2)[::-1] / 2, np.float32)


def stokes_of_image(image: PolarImage) -> Floats:
    """As `stokes_of_channels`, with the image's own S3."""
    s3 = np.zeros_like(image.s0) if image.s3 is None else image.s3
    return np.asarray(np.stack([image.s0, image.s1, image.s2, s3]).transpose(3, 0, 1, 2)[::-1] / 2, np.float32)


def physical(values: Array, colours: int) -> Floats:
    """With no more polarized light than light. Mono takes blue, and grey stands for all three colours."""
    values = np.array(np.broadcast_to(values[:colours], (colours, *values.shape[1:])), np.float32, order="C")
    values[:, 0] = np.maximum(values[:, 0], 0)
    polarized = np.sqrt(np.square(values[:, 1:]).sum(1))
    shrinking = np.divide(values[:, 0], polarized, np.ones_like(polarized), where=polarized > values[:, 0])
    values[:, 1:] *= shrinking[:, None]
    return values


def _middle_square(width: int, height: int) -> Region:
    side = min(width, height)
    return Region((width - side) // 2, (height - side) // 2, side, side)


def _resized(square: Array, side: int) -> Array:
    square = np.ascontiguousarray(square, np.float32)
    if len(square) == side:
        return square
    if square.ndim == 3 and len(square) % side:  # OpenCV averages parts of pixels over at most four channels.
        return np.dstack([_resized(square[..., index], side) for index in range(square.shape[2])])
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA if len(square) > side else cv2.INTER_LINEAR)
