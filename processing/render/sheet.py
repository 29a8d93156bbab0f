"""The one model of a picture: panels in rows. `render.page` draws it for files, and `Gallery` in the window."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.display import Legend, Rgb

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    pixels: Bytes
    """(h, w, 3) RGB or (h, w, 4) opaque RGBA, with any marks painted in."""
    legend: Legend | None = None
    strokes: Array | None = None
    """(N, 2, 2): both ends of each line as (x, y), in the panel's pixels."""
    is_suspect: bool = False
    """A scene's checks found fault with this plane."""
    values: Array | None = None
    """What `pixels` were painted from, with NaN where they are marked."""


@dataclass(frozen=True, eq=False)
class Sheet:
    rows: Sequence[Sequence[Panel]]
    title: str = ""
    caption: Sequence[str] = ()
    key: Mapping[str, Rgb] = field(default_factory=dict)
    """What marks mean, where they are not the legends'."""
    shows_cells: bool = False
    """Each pixel is a value to be read, so resizing must not blend one into the next."""

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]

    @property
    def legends(self) -> list[Legend]:
        return list(dict.fromkeys(panel.legend for panel in self.panels if panel.legend))


def in_rows(items: Iterable[_Item], columns: int) -> tuple[tuple[_Item, ...], ...]:
    items = tuple(items)
    return tuple(items[start : start + columns] for start in range(0, len(items), columns))


def size_within(width: int, height: int, side_px: float) -> tuple[int, int]:
    """The width and height of a picture that is reduced to a longer side, and never enlarged."""
    scale = min(side_px / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)
