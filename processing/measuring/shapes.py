"""What can be drawn on a frame. Pixel (x, y) covers x..x+1 and y..y+1, so its centre lies at halves."""

import math
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.lengths import area_in_words, length_in_words

MAX_VERTICES = 256
_MAX_COORDINATE_PX = 1e6
_AREA_STRIPS = 4096

Point = tuple[float, float]


@dataclass(frozen=True)
class _Box:
    x: int
    y: int
    width: int
    height: int

    def __post_init__(self) -> None:
        if self.width <= 0 or self.height <= 0:
            raise InputError(f"The {self} is empty. Give it a width and a height above 0.")

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()} {self.x},{self.y},{self.width},{self.height}"

    @property
    def bounds(self) -> Region:
        return Region(int(self.x), int(self.y), int(self.width), int(self.height))

    def require_inside(self, width: int, height: int) -> None:
        self.bounds.require_inside(width, height)


class Rectangle(_Box):
    """Whole pixels, from the corner (x, y)."""

    @property
    def area_px(self) -> float:
        return self.width * self.height

    def contains(self, x: Array, y: Array) -> Array:
        inside: Array = ((x >= self.x) & (x < self.x + self.width)) & ((y >= self.y) & (y < self.y + self.height))
        return inside


class Ellipse(_Box):
    """The ellipse that fills a rectangle."""

    @property
    def area_px(self) -> float:
        return math.pi / 4 * self.width * self.height

    def contains(self, x: Array, y: Array) -> Array:
        inside: Array = (2 * (x - self.x) / self.width - 1) ** 2 + (2 * (y - self.y) / self.height - 1) ** 2 <= 1
        return inside


@dataclass(frozen=True)
class Line:
    """A band `width` pixels wide between two points."""

    x0: float
    y0: float
    x1: float
    y1: float
    width: float = 12

    def __post_init__(self) -> None:
        if not (all(map(math.isfinite, astuple(self))) and self.length_px > 0 and 0 < self.width <= 200):
            raise InputError(f"The {self} cannot be measured. Give it two different ends, and a width up to 200.")

    def __str__(self) -> str:
        return "line " + ",".join(f"{number:.10g}" for number in astuple(self))

    @property
    def length_px(self) -> float:
        return math.hypot(self.x1 - self.x0, self.y1 - self.y0)

    @property
    def bounds(self) -> Region:
        x, y = math.floor(min(self.x0, self.x1)), math.floor(min(self.y0, self.y1))
        ends = Region(x, y, math.ceil(max(self.x0, self.x1)) - x, math.ceil(max(self.y0, self.y1)) - y)
        return ends.grown(math.ceil(self.width / 2))

    def require_inside(self, width: int, height: int) -> None:
        if not all(0 <= x <= width and 0 <= y <= height for x, y in ((self.x0, self.y0), (self.x1, self.y1))):
            raise InputError(f"The {self} does not lie inside the {width}×{height} frame. Move its ends.")

    def along_and_across(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Points as distances from the first end, and to the side."""
        cos, sin = (self.x1 - self.x0) / self.length_px, (self.y1 - self.y0) / self.length_px
        return (x - self.x0) * cos + (y - self.y0) * sin, (y - self.y0) * cos - (x - self.x0) * sin

    def contains(self, x: Array, y: Array) -> Array:
        along, across = self.along_and_across(x, y)
        inside: Array = (along >= 0) & (along <= self.length_px) & (np.abs(across) <= self.width / 2)
        return inside


@dataclass(frozen=True)
class Polygon:
    """The area within a closed path of (x, y) vertices. Where the path crosses itself, a part enclosed twice is out."""

    vertices: tuple[Point, ...]

    def __post_init__(self) -> None:
        try:
            vertices = tuple((float(x), float(y)) for x, y in self.vertices)
        except (TypeError, ValueError, OverflowError):
            raise InputError("A polygon is a list of vertices. Give each as two numbers, (x, y).") from None
        object.__setattr__(self, "vertices", vertices)
        if not 3 <= len(vertices) <= MAX_VERTICES:
            raise InputError(f"A polygon cannot have {len(vertices)} vertices. Give it 3 to {MAX_VERTICES}.")
        if not all(abs(number) <= _MAX_COORDINATE_PX for number in chain(*vertices)):
            raise InputError("A vertex of the polygon lies beyond any frame. Give each in the frame's pixels.")
        if self.area_px < 1:
            raise InputError(f"The {self!s:.80} encloses less than a pixel. Move its vertices apart.")

    def __str__(self) -> str:
        return "polygon " + ",".join(f"{number:.10g}" for number in chain(*self.vertices))

    @property
    def bounds(self) -> Region:
        xs, ys = zip(*self.vertices, strict=True)
        x, y = math.floor(min(xs)), math.floor(min(ys))
        return Region(x, y, math.ceil(max(xs)) - x, math.ceil(max(ys)) - y)

    @cached_property
    def area_px(self) -> float:
        """By strips, since the shoelace formula would take one lobe of a bow tie from the other."""
        levels = np.unique([y for _, y in self.vertices])
        # Between two vertices the width changes evenly, unless edges cross there.
        cuts = np.union1d(levels, np.linspace(levels[0], levels[-1], _AREA_STRIPS // len(levels) + 256))
        crossings = np.sort(self._crossings((cuts[1:] + cuts[:-1]) / 2), axis=1)
        return float(np.nansum(np.diff(crossings)[:, ::2], axis=1) @ np.diff(cuts))

    def require_inside(self, width: int, height: int) -> None:
        if not all(0 <= x <= width and 0 <= y <= height for x, y in self.vertices):
            raise InputError(f"The {self!s:.80} does not lie inside the {width}×{height} frame. Move its vertices.")

    def contains(self, x: Array, y: Array) -> Array:
        """The edges are met once a row, so a grid of points costs little more for having many vertices."""
        (columns, column), (rows, row) = np.unique(x, return_inverse=True), np.unique(y, return_inverse=True)
        shape = np.broadcast_shapes(np.shape(x), np.shape(y))
        if columns.size * rows.size > 4 * math.prod(shape):
            # Scattered points make no grid.
            return np.asarray((self._crossings(np.asarray(y)) <= np.asarray(x)[..., None]).sum(-1) % 2 == 1)
        crossings = self._crossings(rows)
        crossed = np.nonzero(np.isfinite(crossings))
        flips = np.zeros((rows.size, columns.size + 1), np.uint8)
        np.bitwise_xor.at(flips, (crossed[0], np.searchsorted(columns, crossings[crossed])), 1)
        inside = np.bitwise_xor.accumulate(flips, axis=1).view(np.bool_)
        return np.asarray(inside[row.reshape(np.shape(y)), column.reshape(np.shape(x))])

    def _crossings(self, y: Array) -> Array:
        """(..., edges): the x at which each edge passes each height, or NaN."""
        (x0, y0), (x1, y1), y = np.transpose(self.vertices), np.roll(self.vertices, -1, 0).T, y[..., None]
        slope = (x1 - x0) / np.where(y1 == y0, 1, y1 - y0)
        return np.where((y0 <= y) != (y1 <= y), x0 + (y - y0) * slope, np.nan)


Shape = Rectangle | Ellipse | Line | Polygon
_FORMS = {
    "rectangle": "four whole numbers, such as 10,20,64,48",
    "ellipse": "four whole numbers, such as 10,20,64,48",
    "line": "the ends and perhaps a width, X0,Y0,X1,Y1[,W], such as 10,20,64,48",
    "polygon": "X,Y for three or more vertices, such as 10,10,90,10,50,70",
}


class ShapeSyntaxError(InputError):
    def __init__(self, text: str, advice: str) -> None:
        super().__init__(f"{text!r:.60} is not a shape. {advice}")
        self.advice = advice


def parse_shape(text: str) -> Shape:
    """What `str` made of a shape, such as "rectangle 40,40,80,80". Spaces and semicolons may part the numbers too."""
    kind, *words = text.replace(",", " ").replace(";", " ").split() or [""]
    if (kind := kind.lower()) not in _FORMS:
        raise ShapeSyntaxError(text, "Begin with rectangle, ellipse, line or polygon.")
    try:
        if not all(abs(float(word)) <= _MAX_COORDINATE_PX for word in words):
            raise ValueError
        if kind == "polygon":
            return Polygon(tuple(zip(map(float, words[::2]), map(float, words[1::2]), strict=True)))
        if kind == "line":
            return Line(*map(float, words))
        return (Rectangle if kind == "rectangle" else Ellipse)(*map(int, words))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise ShapeSyntaxError(text, f"Give {_FORMS[kind]}.") from None


def size_in_words(shape: Shape, pixel_size_um: float | None) -> str:
    """A line's length, or another shape's area. The size is that of the pixels in which the shape is given."""
    if isinstance(shape, Line):
        return length_in_words(shape.length_px * pixel_size_um) if pixel_size_um else f"{shape.length_px:.1f} px"
    return area_in_words(shape.area_px * pixel_size_um**2) if pixel_size_um else f"{shape.area_px:.0f} px²"
