"""What a viewer shows at one moment: all that is needed to save it, on any thread."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any, Self

from polarlab.app.workflows.live.model import ChosenModel, model_for
from polarlab.app.workflows.live.state import LiveState, Tile
from polarlab.app.workflows.live.view import View
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import Progress
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS, best_method, demosaic
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import Grid, Side
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.files.opened import Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of, polarized_mosaic
from polarlab.processing.images.provenance import SourceFile
from polarlab.processing.noise import Noise
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.maps import MapSource


@dataclass(frozen=True, eq=False)
class Shown:
    item: Item
    """As it came, before `calibration`."""
    name: str = "frame"
    grid: Grid = ((ProductChoice("s0"),),)
    display: DisplaySettings = field(default_factory=DisplaySettings)
    region: Region | None = None
    """The part in view, or None for all."""
    method: str | None = None
    """One of `METHODS`. None is the export's default, which stands in for Auto and Quick."""
    model: ChosenModel | None = None
    noise: Noise = "auto"
    calibration: Calibration | None = None
    experiment: MapSource | None = None
    pixel_size_um: float | None = None
    compare: str | None = None
    """The second method of a comparison, as the view names it."""
    path: Path | None = None
    """The input that the item was read from."""
    preset: ImportPreset | None = None
    index: int | None = None
    """The item's place in an input that holds several."""

    @classmethod
    def of(cls, state: LiveState, view: View, grid: Grid | None = None, **more: Any) -> Self | None:
        """None without a frame. Without a `grid`, the view's products make one row. `more` sets other fields."""
        if state.frame is None:
            return None
        played, visible = state.shown, view.region_in(state.frame)
        products = tuple(dict.fromkeys(tile.product for tile in view.tiles))
        # Beside a second method, it matters which one Auto has chosen.
        methods = [view.method, *(tile.method for tile in state.tiles if view.compare and tile.side is Side.FIRST)]
        shown = cls(
            view.mean.uncorrected() if view.mean else state.frame,
            name=played.name if played else "frame",
            grid=grid or (products or (ProductChoice("s0"),),),
            display=view.display,
            region=visible if visible != state.frame.bounds and min(visible.width, visible.height) > 0 else None,
            method=next((method for method in methods if method in METHODS), None),
            model=view.model,
            noise=view.noise,
            calibration=state.calibration,
            experiment=view.experiment,
            compare=view.compare,
            path=played.path if played and played.path.name else None,
            preset=played.preset if played else None,
            index=played.index if played and played.count > 1 else None,
        )
        return replace(shown, **more)

    def narrowed_to(self, tile: Tile) -> Self:
        """To one picture that has a region and a method of its own, as the loupe does."""
        method = tile.method if tile.method in METHODS else None
        return replace(self, grid=((tile.product,),), region=tile.region, method=method, compare=None)

    @property
    def layout(self) -> Layout:
        return layout_of(self.item)

    @property
    def products(self) -> tuple[ProductChoice, ...]:
        return tuple(choice for row in self.grid for choice in row if choice.exists_for(self.layout))

    def calibrated(self) -> Item:
        return self.calibration.apply(self.item) if self.calibration and isinstance(self.item, RawFrame) else self.item

    def image(
        self, progress: Progress | None = None, cancel: Event | None = None, *, region: Region | None = None
    ) -> PolarImage | RawFrame:
        """The whole frame, or a `region` of it, solved anew at each call. A plain sensor gives its frame."""
        if (frame := polarized_mosaic(self.item)) is None:
            return self.item if region is None else self.item.cropped(region)
        method = self.method or best_method(self.model.read() if self.model else None, "default")
        return demosaic(
            self.calibration.apply(frame) if self.calibration else frame,
            method=method,
            model=model_for(method, self.model, frame.layout),
            noise=self.noise,
            region=region,
            progress=progress,
            cancel=cancel,
        )

    def source(self) -> SourceFile | None:
        """It reads the whole file, so call it in a job. A camera has none, nor has a file that has gone."""
        if self.path is None:
            return None
        try:
            with open_input(self.path, self.preset, quiet=True) as opened:
                if len(opened.scene_names) < 2:
                    return opened.whole_source()
                return opened.source(opened.scene_names.index(self.name) if self.index is None else self.index)
        except (InputError, IndexError, ValueError):
            return None
