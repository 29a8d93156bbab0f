"""A shape as the points by which it is held. Unlike a `Shape`, it may be empty while it is being drawn."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

from polarlab.processing.core.errors import InputError
from polarlab.processing.measuring.shapes import MAX_VERTICES, Ellipse, Line, Point, Polygon, Rectangle, Shape

MIN_SIDE_PX = 4


class Tool(StrEnum):
    RECTANGLE = "Rectangle"
    ELLIPSE = "Ellipse"
    POLYGON = "Polygon"
    LINE = "Line"
    RULER = "Ruler"


@dataclass(frozen=True)
class Outline:
    kind: Tool
    points: tuple[Point, ...]
    """Two opposite corners, two ends, or the vertices."""
    width: float = Line.width

    @staticmethod
    def of(shape: Shape) -> "Outline":
        if isinstance(shape, Polygon):
            return Outline(Tool.POLYGON, shape.vertices)
        if isinstance(shape, Line):
            return Outline(Tool.LINE, ((shape.x0, shape.y0), (shape.x1, shape.y1)), shape.width)
        return Outline(
            Tool(type(shape).__name__), ((shape.x, shape.y), (shape.x + shape.width, shape.y + shape.height))
        )

    @staticmethod
    def around(kind: Tool, x: int, y: int, reach: int) -> "Outline":
        if kind is Tool.POLYGON:
            turns = (math.tau * index / 5 for index in range(5))
            return Outline(kind, tuple((x + round(reach * math.sin(a)), y - round(reach * math.cos(a))) for a in turns))
        rise = 0 if kind is Tool.LINE else reach
        return Outline(kind, ((x - reach, y - rise), (x + reach, y + rise)))

    @property
    def is_box(self) -> bool:
        return self.kind in (Tool.RECTANGLE, Tool.ELLIPSE)

    @property
    def length_px(self) -> float:
        return math.dist(*self.points[:2])

    @property
    def grips(self) -> tuple[Point, ...]:
        """The points, and then a box's other corners, or the middles of a polygon's edges."""
        if self.is_box:
            (x0, y0), (x1, y1) = self.points
            return (*self.points, (x0, y1), (x1, y0))
        if self.kind is not Tool.POLYGON or len(self.points) >= MAX_VERTICES:
            return self.points
        edges = zip(self.points, (*self.points[1:], self.points[0]), strict=True)
        return (*self.points, *(((x0 + x1) / 2, (y0 + y1) / 2) for (x0, y0), (x1, y1) in edges))

    def with_grip(self, grip: int, at: Point) -> "Outline":
        """The middle of an edge becomes a new vertex."""
        points, beyond = list(self.points), grip - len(self.points)
        if beyond < 0:
            points[grip] = at
        elif self.is_box:
            points = [at, self.grips[3 - beyond]]
        else:
            points.insert(beyond + 1, at)
        return replace(self, points=tuple(points))

    def without(self, vertex: int) -> "Outline":
        return replace(self, points=self.points[:vertex] + self.points[vertex + 1 :])

    def shifted(self, dx: float, dy: float, width: int, height: int) -> "Outline":
        """As far as a frame of this size allows."""
        xs, ys = zip(*self.points, strict=True)
        dx, dy = max(min(dx, width - max(xs)), -min(xs)), max(min(dy, height - max(ys)), -min(ys))
        return replace(self, points=tuple((x + dx, y + dy) for x, y in self.points))

    def stretched(self, dx: float, dy: float) -> "Outline":
        """The second point moves. A polygon grows from the top left corner of its box."""
        if self.kind is not Tool.POLYGON:
            return self.with_grip(1, (self.points[1][0] + dx, self.points[1][1] + dy))

        def along(values: tuple[float, ...], by: float) -> list[float]:
            return [round(each + by * (each - min(values)) / (max(values) - min(values)), 2) for each in values]

        xs, ys = zip(*self.points, strict=True)
        return replace(self, points=tuple(zip(along(xs, dx), along(ys, dy), strict=True)))

    def shape_in(self, width: int, height: int) -> Shape | None:
        """None for one that leaves a frame of this size, or is too small to have been meant."""
        xs, ys = zip(*self.points, strict=True)
        sides = max(xs) - min(xs), max(ys) - min(ys)
        if (max(sides) if self.kind is Tool.LINE else min(sides)) < MIN_SIDE_PX:
            return None
        shape: Shape
        try:
            if self.is_box:
                shape = (Ellipse if self.kind is Tool.ELLIPSE else Rectangle)(*map(round, (min(xs), min(ys), *sides)))
            elif self.kind is Tool.LINE:
                shape = Line(*self.points[0], *self.points[1], self.width)
            else:
                shape = Polygon(self.points)
            shape.require_inside(width, height)
        except InputError:
            return None
        return shape
