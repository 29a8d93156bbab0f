"""The regions on the picture: drawing, moving and reshaping them, and the ruler."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from PySide6.QtCore import QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPainterPathStroker

from polarlab.app.gui.viewer.overlay import Overlay, Pointer
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.app.gui.workspaces.measure.outline import MIN_SIDE_PX, Outline, Tool
from polarlab.app.gui.workspaces.measure.outline_painting import paint_outline, paint_unfinished, path_of
from polarlab.processing.lengths import length_in_words
from polarlab.processing.measuring.shapes import MAX_VERTICES, Point, Shape

MAX_REGIONS = 16
MAX_NAME_LENGTH = 40
NO_REGIONS = "Drag on the picture to draw a region first."
_COLOURS = ("#ffd24a", "#5cd6ff", "#ff8ad8", "#8cf07a", "#ff9a4d", "#b9a2ff", "#ffffff", "#4fe0c0")
_GRIP_PX = 7
_CLICK_PX = 2
_KEY_STEP_PX = 4
_UNDO_STEPS = 100


def colour_of(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


@dataclass
class _Drag:
    index: int | None
    """None for a new region, and for the ruler."""
    before: Outline
    now: Outline
    start: Point
    grip: int | None
    pressed_at: QPointF
    has_moved: bool = False


class RegionOverlay(Overlay):
    edited = Signal()
    """The regions or the pixel size changed."""
    chosen = Signal()
    """The selection, the tool or the ruler changed."""
    ruled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.shapes: dict[str, Shape] = {}
        """Without the drag that is under way. It is replaced, and never changed."""
        self.selected: int | None = None
        self.pixel_size_um: float | None = None
        """Of one sensor pixel, on the sample."""
        self.binning = 1
        """How many sensor pixels lie across one of the picture's."""
        self.tool = self.shape_tool = Tool.RECTANGLE
        self.ruler: Outline | None = None
        self.is_locked = False
        self._earlier: deque[tuple[dict[str, Shape], int | None, float | None]] = deque(maxlen=_UNDO_STEPS)
        self._drag: _Drag | None = None
        self._vertices: list[Point] = []
        self._pointed: Point = (0, 0)
        self._was_drawing = False

    @property
    def notice(self) -> str:
        """Why there is no picture to draw on, or nothing."""
        return self.canvas.notice

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier or self._vertices)

    @property
    def frame_size(self) -> tuple[int, int]:
        return round(self.viewport.frame.width()), round(self.viewport.frame.height())

    @property
    def image_pixel_size_um(self) -> float | None:
        return self.pixel_size_um and self.pixel_size_um * self.binning

    @property
    def selection(self) -> tuple[str, Shape] | None:
        return None if self.selected is None else list(self.shapes.items())[self.selected]

    def select(self, index: int | None) -> None:
        self.selected = index if index is not None and 0 <= index < len(self.shapes) else None
        self.changed.emit()
        self.chosen.emit()

    def choose_tool(self, tool: Tool) -> None:
        self.tool, self.ruler, self._vertices, self._drag = tool, None, [], None
        if tool is not Tool.RULER:
            self.shape_tool = tool
        self.select(self.selected)

    def put_ruler_away(self) -> None:
        self.choose_tool(self.shape_tool)

    def change(self, shapes: Mapping[str, Shape], selected: int | None) -> bool:
        return self.change_all(shapes, selected, self.pixel_size_um)

    def change_all(self, shapes: Mapping[str, Shape], selected: int | None, pixel_size_um: float | None) -> bool:
        """One step that can be undone. It is refused during a drag, and while the regions are locked."""
        if self._drag or self.is_locked:
            return False
        self._earlier.append((self.shapes, self.selected, self.pixel_size_um))
        self._put(dict(shapes), selected, pixel_size_um)
        return True

    def start_with(self, shapes: Mapping[str, Shape], pixel_size_um: float | None = None) -> None:
        """Those of another source or crop. No drag, ruler or undo reaches across."""
        self._earlier.clear()
        self.shapes, self.pixel_size_um, self.selected = dict(shapes), pixel_size_um, None
        self.choose_tool(self.tool)

    def undo(self) -> None:
        if self._vertices:
            self._vertices.pop()
            self.select(None)
        elif self._earlier and not (self._drag or self.is_locked):
            self._put(*self._earlier.pop())

    def put_shape(self, index: int | None, shape: Shape | None) -> bool:
        """In the place of a region, or else as a new one."""
        if shape is None or (index is None and len(self.shapes) >= MAX_REGIONS):
            return False
        if index is None:
            names = (f"{'Line' if Outline.of(shape).kind is Tool.LINE else 'Region'} {number}" for number in count(1))
            name, index = next(name for name in names if name not in self.shapes), len(self.shapes)
        else:
            name = list(self.shapes)[index]
        return shape != self.shapes.get(name) and self.change(self.shapes | {name: shape}, index)

    def add_in_the_middle(self) -> None:
        x, y, width, height = self.viewport.visible_region()
        reach = max(min(width, height) // 10, MIN_SIDE_PX)
        if self._put_outline(None, Outline.around(self.shape_tool, x + width // 2, y + height // 2, reach)):
            self.canvas.setFocus()

    def paint(self, painter: QPainter) -> None:
        if not (self.shapes or self._drag or self._vertices or self.ruler):
            return
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.font(11))
        drag, viewport, next_colour = self._drag, self.viewport, QColor(colour_of(len(self.shapes)))
        for index, (name, shape) in enumerate(self.shapes.items()):
            outline = drag.now if drag and drag.index == index else Outline.of(shape)
            paint_outline(
                painter, viewport, outline, QColor(colour_of(index)), name, is_selected=index == self.selected
            )
        new = drag.now if drag and drag.index is None else self.ruler
        if new and new.kind is Tool.RULER:
            size_um = self.image_pixel_size_um
            words = f"{new.length_px:.1f} px" + (f" · {length_in_words(new.length_px * size_um)}" if size_um else "")
            paint_outline(painter, viewport, new, QColor("white"), words, is_selected=False)
        elif new:
            paint_outline(painter, viewport, new, next_colour, "", is_selected=False)
        if self._vertices:
            paint_unfinished(painter, viewport, Outline(Tool.POLYGON, (*self._vertices, self._pointed)), next_colour)
        painter.restore()

    def press(self, pointer: Pointer) -> bool:
        at, self._was_drawing = self._snapped(pointer), bool(self._vertices)
        if self.tool is Tool.RULER:
            ends = self.ruler.points if self.ruler else ()
            held = next((index for index, end in enumerate(ends) if self._is_near(end, pointer)), None)
            outline = self.ruler if self.ruler and held is not None else Outline(Tool.RULER, (at, at))
            self._drag = _Drag(None, outline, outline, at, 1 if held is None else held, pointer.in_tile)
            return True
        if self._vertices:
            self._add_vertex(pointer)
            return True
        index, grip = self._hit(pointer)
        self.select(index)
        if self.is_locked or (index is None and len(self.shapes) >= MAX_REGIONS):
            return index is not None
        if index is not None:
            outline = self._outline(index)
            self._drag = _Drag(index, outline, outline, at, grip, pointer.in_tile)
        elif self.tool is Tool.POLYGON:
            self._add_vertex(pointer)
        else:
            outline = Outline(self.tool, (at, at))
            self._drag = _Drag(None, outline, outline, at, 1, pointer.in_tile)
        return True

    def drag(self, pointer: Pointer) -> None:
        at = self._pointed = self._snapped(pointer)
        if drag := self._drag:
            drag.has_moved |= (pointer.in_tile - drag.pressed_at).manhattanLength() > _CLICK_PX
            if drag.has_moved and drag.grip is None:
                drag.now = drag.before.shifted(at[0] - drag.start[0], at[1] - drag.start[1], *self.frame_size)
            elif drag.has_moved and drag.grip is not None:
                drag.now = drag.before.with_grip(drag.grip, at)
        self.changed.emit()

    def release(self, pointer: Pointer) -> None:
        self.drag(pointer)
        drag, self._drag = self._drag, None
        if drag is None:
            # A drag draws an edge, as it draws the other shapes.
            if self._vertices and not self._is_near(self._vertices[-1], pointer):
                self._add_vertex(pointer)
        elif drag.now.kind is Tool.RULER:
            self.ruler = drag.now if drag.now.length_px else None
            self.chosen.emit()
            if self.ruler:
                self.ruled.emit()
        elif drag.has_moved:
            self._put_outline(drag.index, drag.now)
        self.changed.emit()

    def hover(self, pointer: Pointer) -> Qt.CursorShape | None:
        cursors = Qt.CursorShape
        if self._vertices:
            self.drag(pointer)
            return cursors.PointingHandCursor if self._closes(pointer) else cursors.CrossCursor
        if self.tool is Tool.RULER:
            return cursors.CrossCursor
        if self.is_locked:
            return cursors.ArrowCursor
        index, grip = self._hit(pointer)
        if index is None:
            return cursors.CrossCursor
        return cursors.SizeAllCursor if grip is None else cursors.SizeFDiagCursor

    def double_click(self, pointer: Pointer) -> bool:
        """It closes a polygon, or takes a vertex away."""
        if self._vertices:
            # Two quick clicks in different places are two vertices.
            if not self._is_near(self._vertices[-1], pointer):
                self._add_vertex(pointer)
            elif len(self._vertices) > 2:
                self._close()
            return True
        # The first of the two clicks may have closed a polygon, on the vertex that would now go.
        if self._was_drawing or self.tool is Tool.RULER:
            return True
        index, grip = self._hit(pointer)
        outline = None if index is None else self._outline(index)
        if outline and outline.kind is Tool.POLYGON and grip is not None and grip < len(outline.points):
            self._put_outline(index, outline.without(grip))
        return index is not None

    def key(self, event: QKeyEvent) -> bool:
        keys, modifiers = Qt.Key, event.modifiers()
        if event.key() == keys.Key_Escape and (self._vertices or self._drag or self.ruler):
            self.choose_tool(self.shape_tool)
        elif self._vertices and event.key() in (keys.Key_Return, keys.Key_Enter):
            self._close()
        elif self._vertices and event.key() == keys.Key_Backspace:
            self.undo()
        elif (arrow := ARROWS.get(event.key())) and self.selected is not None:
            is_fine = modifiers & Qt.KeyboardModifier.ControlModifier
            dx, dy = (each * (1 if is_fine else max(round(_KEY_STEP_PX / self.viewport.scale), 1)) for each in arrow)
            outline, resizes = self._outline(self.selected), modifiers & Qt.KeyboardModifier.ShiftModifier
            moved = outline.stretched(dx, dy) if resizes else outline.shifted(dx, dy, *self.frame_size)
            self._put_outline(self.selected, moved)
        else:
            return False
        return True

    def _put(self, shapes: dict[str, Shape], selected: int | None, pixel_size_um: float | None) -> None:
        self.shapes, self.pixel_size_um, self._vertices = shapes, pixel_size_um, []
        self.select(selected)
        self.edited.emit()

    def _outline(self, index: int) -> Outline:
        return Outline.of(list(self.shapes.values())[index])

    def _put_outline(self, index: int | None, outline: Outline) -> bool:
        return self.put_shape(index, outline.shape_in(*self.frame_size))

    def _snapped(self, pointer: Pointer) -> Point:
        """To a corner of the frame's pixels. The ruler is finer."""
        at, (width, height), digits = pointer.in_frame, self.frame_size, 2 if self.tool is Tool.RULER else None
        return min(max(round(at.x(), digits), 0), width), min(max(round(at.y(), digits), 0), height)

    def _is_near(self, point: Point, pointer: Pointer) -> bool:
        is_close = QLineF(self.viewport.point_in_tile(*point), pointer.in_tile).length() <= _GRIP_PX
        return is_close or (bool(self._vertices) and point == self._snapped(pointer))

    def _closes(self, pointer: Pointer) -> bool:
        return len(self._vertices) > 2 and self._is_near(self._vertices[0], pointer)

    def _add_vertex(self, pointer: Pointer) -> None:
        self._pointed = self._snapped(pointer)
        if self._closes(pointer) or len(self._vertices) == MAX_VERTICES:
            self._close()
        elif self._pointed not in self._vertices[-1:]:
            self._vertices.append(self._pointed)
            self.select(None)

    def _close(self) -> None:
        vertices, self._vertices = tuple(self._vertices), []
        if not self._put_outline(None, Outline(Tool.POLYGON, vertices)):
            self.select(None)

    def _hit(self, pointer: Pointer) -> tuple[int | None, int | None]:
        """The region under the pointer, and which of its grips."""
        if self.selected is not None:
            for grip, point in enumerate(self._outline(self.selected).grips):
                if self._is_near(point, pointer):
                    return self.selected, grip
        stroker = QPainterPathStroker()
        stroker.setWidth(_GRIP_PX * 1.5)
        paths = [(index, path_of(self._outline(index), self.viewport)) for index in reversed(range(len(self.shapes)))]
        # Outlines come first, so that a region under another can be reached.
        hits = [index for index, path in paths if stroker.createStroke(path).contains(pointer.in_tile)]
        if self.tool is not Tool.LINE:
            hits += [index for index, path in paths if path.contains(pointer.in_tile)]
        return (hits[0] if hits else None), None
