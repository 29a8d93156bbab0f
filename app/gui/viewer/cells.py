"""Where the canvas puts each picture, of one method or of two."""

from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize, QSizeF

from polarlab.processing.core.layout import Layout
from polarlab.processing.display import DisplaySettings, Legend
from polarlab.processing.figures.views import Grid, Side
from polarlab.processing.products import ProductChoice

CAPTION_PX = 20

_GAP_PX = 4
_MARGIN_PX = 8
_PRODUCTS_GAP_PX = 8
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


def places_of(cells: Cells, room: QSize, frame: QSizeF) -> dict[Cell, QRectF]:
    """All of one size, each with room for a caption above it."""
    if not cells:
        return {}
    rows, columns = len(cells), max(map(len, cells))
    # The 3×4 channels stand a little apart from the products beside them.
    apart = _PRODUCTS_GAP_PX if columns == 5 else 0
    width = max((room.width() - 2 * _MARGIN_PX - apart + _GAP_PX) // columns - _GAP_PX, 8)
    height = max((room.height() - _MARGIN_PX) // rows - CAPTION_PX - _GAP_PX, 8)
    # The captions of a comparison are long, so its cells keep their whole width.
    if rows > 1 and all(cell.sides == (Side.FIRST,) for cell in cells[-1]):
        shape = min(max(frame.width() / frame.height(), 0.5), 2.5)
        width, height = min(width, round(height * shape)), min(height, round(width / shape))
    pitch = height + CAPTION_PX + _GAP_PX
    top, places = (room.height() - rows * pitch) // 2 + CAPTION_PX, {}
    for row, line in enumerate(cells):
        left = (room.width() - len(line) * (width + _GAP_PX) + _GAP_PX - apart) // 2
        for column, cell in enumerate(line):
            x = left + column * (width + _GAP_PX) + (apart if column == 4 else 0)
            places[cell] = QRectF(x, top + row * pitch, width, height)
    return places
