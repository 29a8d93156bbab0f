"""Rectangles of pixels."""

import operator
from collections.abc import Iterable
from typing import NamedTuple

from polarlab.processing.core.errors import InputError


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @staticmethod
    def of(numbers: Iterable[int]) -> "Region":
        try:
            return Region(*map(operator.index, numbers))
        except TypeError:
            raise InputError(f"{numbers!r:.60} is no region. Give whole numbers: (x, y, width, height).") from None

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, to index an image with."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    @property
    def area(self) -> int:
        return self.width * self.height

    def contains(self, other: "Region") -> bool:
        return self.union(other) == self

    def without(self, other: "Region") -> list["Region"]:
        """What is left, as up to four regions that do not overlap."""
        if not (hole := self.intersection(other)).area:
            return [self]
        right, bottom = hole.x + hole.width, hole.y + hole.height
        parts = (
            self._replace(height=hole.y - self.y),
            hole._replace(x=self.x, width=hole.x - self.x),
            hole._replace(x=right, width=self.x + self.width - right),
            self._replace(y=bottom, height=self.y + self.height - bottom),
        )
        return [part for part in parts if part.area]

    def grown(self, margin: int) -> "Region":
        return Region(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def shrunk(self, factor: int) -> "Region":
        """Its place in an image that is so many times smaller."""
        return Region(*(value // factor for value in self))

    def intersection(self, other: "Region") -> "Region":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Region(x, y, max(right - x, 0), max(bottom - y, 0))

    def union(self, other: "Region") -> "Region":
        """The smallest region that holds both."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        bottom = max(self.y + self.height, other.y + other.height)
        return Region(x, y, right - x, bottom - y)

    def relative_to(self, other: "Region") -> "Region":
        """This region, counted from the corner of another."""
        return self._replace(x=self.x - other.x, y=self.y - other.y)

    def require_inside(self, width: int, height: int) -> None:
        if not (0 <= self.x < self.x + self.width <= width and 0 <= self.y < self.y + self.height <= height):
            raise InputError(
                f"The region {self.x},{self.y},{self.width},{self.height} (x, y, width, height) "
                f"does not lie inside the {width}×{height} frame."
            )
