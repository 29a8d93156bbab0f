"""What a window says is on screen. Positions are in the pixels of the frame, whose first is (0, 0)."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from polarlab.app.workflows.live.model import ChosenModel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import Side
from polarlab.processing.files.opened import Item
from polarlab.processing.noise import Noise
from polarlab.processing.products import ProductChoice

if TYPE_CHECKING:
    from polarlab.processing.experiments import Experiment

AUTO = "auto"
"""The best method that keeps up with a stream, and the export's default on a held frame."""
QUICK = "quick"
"""Stands for the preview wherever a method is named."""

LOUPE_METHOD = "admm"
"""On a stream, unless a method is named."""
LOUPE_SIDE = 256


@dataclass(frozen=True)
class TileRequest:
    """A product, and the device pixels that the view's region takes on screen."""

    product: ProductChoice
    width: int
    height: int
    side: Side = Side.FIRST

    @property
    def is_demosaiced(self) -> bool:
        record = self.product.record
        return record.is_demosaiced or (record.needs_reference and self.product.has_strokes)

    def size_for(self, region: Region) -> tuple[int, int]:
        """The width and height to compute: the region's shape, fitted to the tile and never enlarged."""
        scale = min(self.width / region.width, self.height / region.height, 1)
        return max(round(region.width * scale), 1), max(round(region.height * scale), 1)


@dataclass(frozen=True)
class LoupeRequest:
    product: ProductChoice
    centre: tuple[int, int] | None = None
    """(x, y), or None for the middle of the frame."""
    side: int = LOUPE_SIDE

    def region_in(self, frame: Item) -> Region:
        """The loupe, moved and shrunk as far as it must be to lie inside the frame."""
        x, y = self.centre or (frame.width // 2, frame.height // 2)
        width, height = min(self.side, frame.width), min(self.side, frame.height)
        left = min(max(x - width // 2, 0), frame.width - width)
        top = min(max(y - height // 2, 0), frame.height - height)
        return Region(left, top, width, height)


@dataclass(frozen=True)
class View:
    tiles: tuple[TileRequest, ...] = ()
    region: Region | None = None
    """What every tile shows, or None for the whole frame. It may reach outside the frame."""
    display: DisplaySettings = field(default_factory=DisplaySettings)
    method: str = AUTO
    """`AUTO`, `QUICK` or one of `METHODS`."""
    loupe: LoupeRequest | None = None
    probe: tuple[int, int] | None = None
    """The (x, y) of the pixel to report."""
    model: ChosenModel | None = None
    """None is the shipped one."""
    noise: Noise = "auto"
    compare: str | None = None
    """The second method: `QUICK` or one of `METHODS`. Without it, only tiles of the first side are made."""
    steady: bool = False
    probe_side: Side = Side.FIRST
    """The picture under the probe. Over a difference it reads the first."""
    probe_in_loupe: bool = False
    """The probe was placed in the loupe, and reads its picture while it lies there."""
    experiment: "Experiment | None" = None
    """It gives the products that need a reference."""
    mean: RawFrame | None = None
    """Calibrated. If set, those products are read from it, in place of the newest frame."""

    def region_in(self, frame: Item) -> Region:
        """The visible part of the frame, which may be empty."""
        return (self.region or frame.bounds).intersection(frame.bounds)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tiles", tuple(self.tiles))
        for method, known in ((self.method, (AUTO, QUICK, *METHODS)), (self.compare or QUICK, (QUICK, *METHODS))):
            if method not in known:
                raise InputError(f"Unknown method {method!r}. Use one of {', '.join(known)}.")
