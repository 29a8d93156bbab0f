"""Where the canvas puts each picture, of one method or of two."""

from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize, QSizeF

from polarlab.processing.core.layout import Layout
from polarlab.processing.display import DisplaySettings, Legend
from polarlab.processing.figures.views import Grid, Side
from polarlab.processing.products import ProductChoice

CAPTION_PX = 20

_GAP_PX = _MARGIN_PX = 4
_MIN_SIDE_PX = 8
_SHAPES = (0.25, 8.0)
"""A tile of a thinner frame still has room for its caption, and to be clicked."""
_CAPTIONS_INSIDE, _TURNED, _BROKEN_UP = 0.94, 0.95, 0.85
"""What a picture's size counts for when it is had in these ways."""
_MAX_COMPARED = 4
_OVERVIEW = ("s0", "dolp", "aop")


class Cell(NamedTuple):
    """A place on the canvas. Two sides share it under a wipe."""

    product: ProductChoice
    sides: tuple[Side, ...] = (Side.FIRST,)

    def legend(self, display: DisplaySettings, layout: Layout) -> Legend:
        scale = self.product.difference_legend if Side.DIFFERENCE in self.sides else self.product.legend
        return scale(display, layout)


Cells = tuple[tuple[Cell, ...], ...]


def plain_cells(grid: Grid) -> Cells:
    return tuple(tuple(map(Cell, row)) for row in grid)


def compared_cells(grid: Grid, *, has_wipe: bool, has_difference: bool) -> Cells:
    """A row for each side. Of the channels view only S0, DoLP and AoP have room, unless a wipe is all that is shown."""
    versions: list[tuple[Side, ...]] = [(Side.FIRST, Side.SECOND)] if has_wipe else [(Side.FIRST,), (Side.SECOND,)]
    versions += [(Side.DIFFERENCE,)] * has_difference
    if len(versions) == 1:
        return tuple(tuple(Cell(product, versions[0]) for product in row) for row in grid)
    products = [product for row in grid for product in row]
    if len(products) > _MAX_COMPARED:
        products = [product for product in products if product.name in _OVERVIEW]
    if len(products) == 1:
        return (tuple(Cell(products[0], sides) for sides in versions),)
    return tuple(tuple(Cell(product, sides) for product in products) for sides in versions)


class Arrangement(NamedTuple):
    places: dict[Cell, QRectF]
    """All of one size."""
    scale: float
    """Screen pixels for each of the frame's, when it is fitted."""
    has_captions_above: bool = True


def arranged(cells: Cells, room: QSize, frame: QSizeF) -> Arrangement:
    """In the rows that show the frame largest. Captions go into the pictures where a row for them would cost much."""
    if not cells:
        return Arrangement({}, 0)
    choices = [
        (merit * (1 if is_above else _CAPTIONS_INSIDE), _placed(rows, room, frame, is_above))
        for rows, merit in _orders(cells)
        for is_above in (True, False)
    ]
    return max(choices, key=lambda choice: choice[0] * choice[1].scale)[1]


def _orders(cells: Cells) -> list[tuple[Cells, float]]:
    """Rows that say something, such as a colour or a method, are broken up only for much larger pictures."""
    flat, is_full = [cell for row in cells for cell in row], len(set(map(len, cells))) == 1
    orders = [(cells, 1.0), *([(tuple(zip(*cells, strict=True)), _TURNED)] if is_full else [])]
    if _is_compared(cells):
        return orders
    channels_first = sorted(flat, key=lambda cell: cell.product.name in _OVERVIEW)
    for columns in range(1, len(flat) + 1):
        rows = tuple(tuple(channels_first[start : start + columns]) for start in range(0, len(flat), columns))
        orders.append((rows, _TURNED if len(flat) <= _MAX_COMPARED or columns == 4 else _BROKEN_UP))
    return orders


def _is_compared(cells: Cells) -> bool:
    return any(cell.sides != (Side.FIRST,) for row in cells for cell in row)


def _placed(cells: Cells, room: QSize, frame: QSizeF, has_captions_above: bool) -> Arrangement:
    rows, columns, caption_px = len(cells), max(map(len, cells)), CAPTION_PX * has_captions_above
    gap_px = _GAP_PX if rows * columns > _MAX_COMPARED else 2 * _GAP_PX
    width = max((room.width() - 2 * _MARGIN_PX + gap_px) // columns - gap_px, _MIN_SIDE_PX)
    height = max((room.height() - 2 * _MARGIN_PX + gap_px) // rows - caption_px - gap_px, _MIN_SIDE_PX)
    # A picture alone has the whole canvas to zoom into, and the captions of a comparison need the whole width.
    if rows * columns > 1 and not _is_compared(cells):
        shape = min(max(frame.width() / frame.height(), _SHAPES[0]), _SHAPES[1])
        width, height = min(width, round(height * shape)), min(height, round(width / shape))
    pitch, places = height + caption_px + gap_px, {}
    top = (room.height() - rows * pitch + gap_px) // 2 + caption_px
    for row, line in enumerate(cells):
        left = (room.width() - len(line) * (width + gap_px) + gap_px) // 2
        for column, cell in enumerate(line):
            places[cell] = QRectF(left + column * (width + gap_px), top + row * pitch, width, height)
    return Arrangement(places, min(width / frame.width(), height / frame.height()), has_captions_above)
