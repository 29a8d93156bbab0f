"""Rectangles of pixels."""

from typing import NamedTuple

from polarlab.processing.errors import InputError


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, to index an image with."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def require_inside(self, width: int, height: int) -> None:
        if not (0 <= self.x < self.x + self.width <= width and 0 <= self.y < self.y + self.height <= height):
            raise InputError(
                f"The region {self.x},{self.y},{self.width},{self.height} (x, y, width, height) "
                f"does not lie inside the {width}×{height} frame."
            )
