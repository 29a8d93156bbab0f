"""One widget that lays out and paints every tile of a view."""

import math
from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QImage,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QRegion,
    QResizeEvent,
)

from polarlab.app.gui.viewer.cells import CAPTION_PX, Cell, Cells, arranged
from polarlab.app.gui.viewer.overlay import Overlay
from polarlab.app.gui.viewer.views import tile_maker
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.gui.widgets.painting import crosshair, draw_focus, draw_marker, draw_notice, outline, snapped
from polarlab.app.gui.widgets.viewport import actual_size_scale
from polarlab.app.gui.widgets.zoom import ZoomablePicture
from polarlab.app.workflows.live.state import Tile
from polarlab.app.workflows.live.view import TileRequest
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.views import Side
from polarlab.processing.images.items import STORED
from polarlab.processing.lengths import scale_bar
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.strokes import STROKE_RGB

_OF_MEANS = "Of means: zoom to 1:1"
"""Fine differences cancel in a reduced picture, so two methods seem to agree more than they do."""
_PLATE = QColor(13, 16, 20, 185)
_MAX_NAMED = 4
_MIN_CAPTION_PX = 280
_Align = Qt.AlignmentFlag


class TiledPicture(ZoomablePicture):
    def __init__(self) -> None:
        super().__init__("Views")
        self.places: dict[Cell, QRectF] = {}
        self.tile_rects: dict[ProductChoice, QRectF] = {}
        self.tiles: dict[ProductChoice, Tile] = {}
        """These two hold the first method's alone."""
        self.wipe = 0.5
        """Where the second method begins, as a share of a tile's width."""
        self.loupe: Region | None = None
        self.probe: tuple[int, int] | None = None
        self.layout_shown = IMX250MYR
        """The sensor's. Without polarizers, S0 is simply its intensity."""
        self._suspects: set[ProductChoice] = set()
        self._cells: Cells = ()
        self._shown: dict[tuple[ProductChoice, Side], tuple[Tile, QImage]] = {}
        self._makers: dict[tuple[ProductChoice, Side], str] = {}
        self._is_steadied = False
        self._pictures = QRegion()
        self._has_captions_above = True
        self._plates: dict[Cell, QPixmap] = {}
        """The captions that lie in the pictures, lettered once rather than with every frame."""
        self.overlays: list[Overlay] = []
        self.pixel_size_um: float | None = None
        """On the sample, of one of the frame's own pixels."""

    def scale_in(self, room: QSize) -> float:
        """How large the frame would be shown in a canvas of this size."""
        return arranged(self._cells, room, self.viewport.frame).scale

    def arrange(self, cells: Cells, width: int, height: int) -> bool:
        """Lay out tiles for a frame of this size, and say whether anything changed."""
        size = QSizeF(width, height)
        if size != self.viewport.frame:
            self.viewport.frame = size
            self.viewport.fit()
        elif cells == self._cells:
            return False
        self._cells = cells
        self._place_tiles()
        return True

    def clear(self) -> None:
        """The pan and zoom stay, for the next frame of the same size."""
        self._cells = ()
        self._place_tiles()

    def show_tiles(self, tiles: Sequence[Tile], *, is_steadied: bool = False) -> None:
        self._shown = {(tile.product, tile.side): (tile, image_over(tile.pixels)) for tile in tiles}
        self.tiles = {tile.product: tile for tile in tiles if tile.side is Side.FIRST}
        before, self._makers = (
            self._makers,
            {key: tile_maker(tile) for key, (tile, _) in self._shown.items() if tile.method != STORED},
        )
        suspects = {tile.product for tile in tiles if tile.is_suspect}
        same_captions = (before, self._is_steadied, self._suspects) == (self._makers, is_steadied, suspects)
        self._is_steadied, self._suspects = is_steadied, suspects
        if not same_captions:
            self._plates = {}
        self.update(self._pictures if same_captions else QRegion(self.rect()))

    def caption(self, cell: Cell) -> str:
        """What made the pixels that a cell shows now."""
        makers = " | ".join(filter(None, (self._makers.get((cell.product, side)) for side in cell.sides)))
        return makers and makers + " · steady" * self._is_steadied

    def side_under_probe(self, pointed: Side) -> Side:
        """`pointed` is the side of the cell in which the probe was placed. Under a wipe its place decides."""
        if self.probe and self._has_wipe:
            is_second = self.viewport.point_in_tile(self.probe[0] + 0.5, 0).x() >= self._wipe_x
        else:
            is_second = pointed is Side.SECOND and any(Side.SECOND in cell.sides for cell in self.places)
        return Side.SECOND if is_second else Side.FIRST

    @property
    def is_filled(self) -> bool:
        return all((cell.product, side) in self._shown for cell in self.places for side in cell.sides)

    @property
    def _has_wipe(self) -> bool:
        return any(len(cell.sides) > 1 for cell in self.places)

    @property
    def _wipe_x(self) -> int:
        return round(self.wipe * self.viewport.tile.width())

    def show_markers(self, loupe: Region | None, probe: tuple[int, int] | None) -> None:
        if (loupe, probe) != (self.loupe, self.probe):
            self.loupe, self.probe = loupe, probe
            self.update(self._pictures)

    def show_notice(self, notice: str) -> None:
        if notice != self.notice:
            self.notice = notice
            self.update()

    def requests(self) -> tuple[TileRequest, ...]:
        size = self.viewport.to_tile(self.viewport.visible_region()).size() * self.devicePixelRatioF()
        width, height = max(round(size.width()), 1), max(round(size.height()), 1)
        return tuple(TileRequest(cell.product, width, height, side) for cell in self.places for side in cell.sides)

    def _moved(self) -> None:
        self.update(self._pictures if len(self.places) > _MAX_NAMED else QRegion(self.rect()))
        self.view_changed.emit()

    def _place_tiles(self) -> None:
        was_actual_size = bool(self.places) and not self.viewport.is_fitted and math.isclose(self.magnification, 1)
        self.places, _, self._has_captions_above = arranged(self._cells, self.size(), self.viewport.frame)
        self._pictures, self._plates = QRegion(), {}
        self.tile_rects = {cell.product: place for cell, place in self.places.items() if Side.FIRST in cell.sides}
        for place in self.places.values():
            self.viewport.tile = place.size()
            self._pictures += place.toRect()
        # Any other zoom keeps the same part in view, but 1:1 was chosen for its pixels.
        if was_actual_size:
            self.viewport.set_scale(actual_size_scale(self.devicePixelRatioF()), self.viewport.middle)
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_tiles()
        self.view_changed.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor(theme.CANVAS))
            draw_focus(painter, self)
            if self.notice:
                draw_notice(painter, self, self.notice)
                return
            if self._has_captions_above and not event.region().subtracted(self._pictures).isEmpty():
                for cell, place in self.places.items():
                    left, width = self._caption_span(place)
                    self._letter(painter, cell, QRectF(left, place.y() - CAPTION_PX, width, CAPTION_PX))
            self._paint_pictures(painter)

    def _caption_span(self, place: QRectF) -> tuple[float, float]:
        """Its left and width. It keeps to the picture where that is wide enough."""
        picture = self.viewport.to_tile(self.viewport.visible_region())
        spare_px = max(min(picture.left(), (place.width() - _MIN_CAPTION_PX) / 2), 0)
        return place.x() + spare_px + 1, place.width() - 2 * spare_px - 4

    def _words(self, cell: Cell) -> tuple[str, str]:
        """The title and the maker. Where one method made many tiles, only the last of the first row names it."""
        product = cell.product
        title = product.label or product.title_on(self.layout_shown)
        top = next(iter(self.places.values())).y()
        corner = [each for each, place in self.places.items() if place.y() == top][-1]
        is_silent = len(self.places) > _MAX_NAMED and len(set(self._makers.values())) == 1 and cell != corner
        return title + " · suspect" * (product in self._suspects), "" if is_silent else self.caption(cell)

    def _letter(self, painter: QPainter, cell: Cell, area: QRectF) -> None:
        (title, maker), colour = self._words(cell), cell.product.colour
        painter.setFont(theme.font(12, bold=True))
        painter.setPen(QColor(theme.CHANNEL_COLOURS["Grey" if colour is None else COLOURS[colour]]))
        painter.drawText(area, _Align.AlignVCenter | _Align.AlignLeft, title)
        room_px = int(area.width()) - painter.fontMetrics().horizontalAdvance(title) - 4
        if shown := self._shown.get((cell.product, cell.sides[0])):
            painter.setFont(theme.font(11))
            painter.setPen(QColor(theme.ACCENT if shown[0].method in METHODS else theme.MUTED))
            words = painter.fontMetrics().elidedText(maker, Qt.TextElideMode.ElideRight, room_px)
            painter.drawText(area, _Align.AlignVCenter | _Align.AlignRight, words)

    def _plate(self, cell: Cell, place: QRectF) -> QPixmap:
        if cell not in self._plates:
            (title, maker), ratio = self._words(cell), self.devicePixelRatioF()
            width = QFontMetrics(theme.font(12, bold=True)).horizontalAdvance(title) + 10
            width += (QFontMetrics(theme.font(11)).horizontalAdvance(maker) + 8) * bool(maker)
            size = QSizeF(min(width, place.width()), CAPTION_PX - 2)
            self._plates[cell] = plate = QPixmap((size * ratio).toSize())
            plate.setDevicePixelRatio(ratio)
            plate.fill(_PLATE)
            with QPainter(plate) as painter:
                self._letter(painter, cell, QRectF(QPointF(), size).adjusted(5, 0, -4, 0))
        return self._plates[cell]

    def _paint_scale_bar(self, painter: QPainter, size_um: float) -> None:
        visible = self.viewport.visible_region()
        picture = self.viewport.to_tile(visible).intersected(QRectF(QPointF(), self.viewport.tile))
        length_px, label = scale_bar(visible.width, size_um)
        painter.setFont(theme.font(11))
        length = length_px * self.viewport.scale
        plate = QRectF(0, 0, max(length, painter.fontMetrics().horizontalAdvance(label)) + 12, 26)
        plate.moveBottomRight(picture.bottomRight() - QPointF(6, 6))
        painter.fillRect(plate, _PLATE)
        painter.fillRect(QRectF(plate.center().x() - length / 2, plate.bottom() - 8, length, 3), QColor("white"))
        painter.setPen(QColor("white"))
        painter.drawText(plate.adjusted(0, 2, 0, 0), _Align.AlignHCenter | _Align.AlignTop, label)

    def _paint_pictures(self, painter: QPainter) -> None:
        ratio, markers = self.devicePixelRatioF(), []
        if self.loupe:
            markers.append((outline(self.viewport.to_tile(self.loupe)), theme.ACCENT))
        if self.probe:
            markers.append((crosshair(self.viewport.to_tile(Region(*self.probe, 1, 1))), theme.TEXT))
        corner = self.viewport.point_in_tile(0, 0)
        corner = QPointF(max(round(corner.x()), 0), max(round(corner.y()), 0))
        painting = [each for each in self.overlays if each.has_marks]
        regions = {tile.region for tile, _ in self._shown.values()}
        targets = {region: self.viewport.to_tile(region) for region in regions}
        for cell, place in self.places.items():
            painter.resetTransform()
            edges = (0, self._wipe_x, place.width()) if len(cell.sides) > 1 else (0, place.width())
            for side, (left, right) in zip(cell.sides, pairwise(edges), strict=True):
                # Tiles are placed by their own region, so that they follow a drag before their successors arrive.
                if shown := self._shown.get((cell.product, side)):
                    tile, image = shown
                    painter.setClipRect(QRectF(place.x() + left, place.y(), right - left, place.height()))
                    painter.drawImage(snapped(targets[tile.region].translated(place.topLeft()), ratio), image)
                    if side is Side.DIFFERENCE and image.width() < tile.region.width:
                        _paint_note(painter, place, _OF_MEANS)
                    elif tile.note:
                        _paint_note(painter, place, tile.note)
                    if tile.strokes is not None:
                        self._paint_strokes(painter, tile.strokes, place.topLeft())
                elif side is Side.DIFFERENCE:
                    painter.setClipRect(place)
                    _paint_note(painter, place, "Waiting for both methods")
            painter.setClipRect(place)
            painter.translate(place.topLeft())
            for lines, colour in markers:
                draw_marker(painter, lines, colour)
            if len(cell.sides) > 1:
                draw_marker(painter, _wipe_lines(self._wipe_x, place.height()), theme.TEXT)
            if cell.product in self._suspects:
                painter.setPen(QPen(QColor(theme.ERROR), 6))
                painter.drawRect(QRectF(QPointF(), place.size()))
            if not self._has_captions_above:
                painter.drawPixmap(corner, self._plate(cell, place))
            if self.pixel_size_um and cell == next(reversed(self.places)):
                self._paint_scale_bar(painter, self.pixel_size_um)
            for overlay in painting:
                painter.save()
                overlay.paint(painter)
                painter.restore()

    def _paint_strokes(self, painter: QPainter, strokes: Floats, corner: QPointF) -> None:
        origin = corner + self.viewport.point_in_tile(0, 0)
        ends = (strokes * self.viewport.scale + (origin.x(), origin.y())).reshape(-1, 4).tolist()
        if ends:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_marker(painter, [QLineF(*each) for each in ends], QColor(*STROKE_RGB).name())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, on=False)


def _wipe_lines(x: float, height: float) -> list[QLineF]:
    """The line, with an arrowhead to each side of its middle."""
    middle = height / 2
    heads = [QLineF(x + 9 * way, middle, x + 4 * way, middle + rise) for way in (-1, 1) for rise in (-5, 5)]
    return [QLineF(x, 0, x, height), *heads]


def _paint_note(painter: QPainter, place: QRectF, text: str) -> None:
    painter.setFont(theme.font(11))
    flags = _Align.AlignHCenter | _Align.AlignBottom | Qt.TextFlag.TextWordWrap
    area = painter.boundingRect(place.adjusted(6, 0, -6, -2), flags, text)
    painter.fillRect(area.adjusted(-4, -1, 4, 2), QColor(theme.CANVAS))
    painter.setPen(QColor(theme.WARNING))
    painter.drawText(area, flags, text)
