"""What a file's samples tell of how they were taken. None means unsure."""

from typing import Literal

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import Layout
from polarlab.processing.storage.decoding import Stack


def sensor_of(pixels: Array) -> Literal["colour", "mono"] | None:
    """Of an (H, W) mosaic."""
    return None


def form_of(stack: Stack) -> Literal["mosaics", "angles", "tiles", "interleaved"] | None:
    return None


def likely_bits(pixels: Array) -> int | None:
    return None


def require_layout_fits(pixels: Array, layout: Layout) -> None:
    """Raises `InputError`, naming the likely layout, if an (H, W) mosaic plainly contradicts this one."""
