"""The pan and zoom that all tiles share."""

import math

from PySide6.QtCore import QPointF, QRectF, QSizeF

from polarlab.processing.core.region import Region

_MAX_SCALE = 48.0


class Viewport:
    """Maps the frame onto a tile. Zoom is relative to the fitted frame, so a change of view keeps the same part."""

    def __init__(self) -> None:
        self.frame = QSizeF(1, 1)
        self.tile = QSizeF(1, 1)
        self._zoom = 1.0
        self._centre = QPointF()

    @property
    def scale(self) -> float:
        """Logical screen pixels for each frame pixel."""
        return self._fitted_scale * self._zoom

    @property
    def is_fitted(self) -> bool:
        return self._zoom == 1

    @property
    def _fitted_scale(self) -> float:
        return min(self.tile.width() / self.frame.width(), self.tile.height() / self.frame.height())

    @property
    def _origin(self) -> QPointF:
        """The frame position at a tile's top left corner. The frame never leaves a gap that it could fill."""

        def along(centre: float, tile: float, frame: float) -> float:
            span = tile / self.scale
            return (frame - span) / 2 if span >= frame else min(max(centre - span / 2, 0), frame - span)

        return QPointF(
            along(self._centre.x(), self.tile.width(), self.frame.width()),
            along(self._centre.y(), self.tile.height(), self.frame.height()),
        )

    @property
    def middle(self) -> QPointF:
        return QPointF(self.tile.width(), self.tile.height()) / 2

    def to_frame(self, in_tile: QPointF) -> QPointF:
        return self._origin + in_tile / self.scale

    def point_in_tile(self, x: float, y: float) -> QPointF:
        return (QPointF(x, y) - self._origin) * self.scale

    def to_tile(self, region: Region) -> QRectF:
        return QRectF(self.point_in_tile(region.x, region.y), QSizeF(region.width, region.height) * self.scale)

    def visible_region(self) -> Region:
        first, last = self._origin, self.to_frame(self.middle * 2)
        left, top = max(math.floor(first.x() + 1e-6), 0), max(math.floor(first.y() + 1e-6), 0)
        right = min(math.ceil(last.x() - 1e-6), round(self.frame.width()))
        bottom = min(math.ceil(last.y() - 1e-6), round(self.frame.height()))
        return Region(left, top, max(right - left, 1), max(bottom - top, 1))

    @property
    def zoom(self) -> float:
        return self._zoom

    @property
    def centre(self) -> tuple[float, float]:
        middle = self.to_frame(self.middle)
        return middle.x(), middle.y()

    def look_at(self, centre: tuple[float, float], zoom: float) -> None:
        self.set_scale(zoom * self._fitted_scale, self.middle)
        self._centre = QPointF(*centre)

    def fit(self) -> None:
        self._zoom = 1.0

    def pan(self, by: QPointF) -> None:
        self._centre = self.to_frame(self.middle - by)

    def set_scale(self, scale: float, about: QPointF) -> None:
        """Zoom, keeping the frame's point under `about` in place. A small frame may shrink to its actual size."""
        anchor, fitted = self.to_frame(about), self._fitted_scale
        zoom = min(max(scale, min(fitted, 0.5)), max(_MAX_SCALE, fitted)) / fitted
        self._zoom = 1.0 if math.isclose(zoom, 1) else zoom
        self._centre = anchor + (self.middle - about) / self.scale


def actual_size_scale(device_pixel_ratio: float) -> float:
    """The scale nearest 1 at which each frame pixel covers whole screen pixels, and so stays sharp."""
    return max(math.floor(device_pixel_ratio + 0.5), 1) / device_pixel_ratio
