"""Saving a comparison of two methods that is on screen."""

from collections.abc import Sequence
from pathlib import Path
from threading import Event

from polarlab.app.workflows.live.model import model_for
from polarlab.app.workflows.live.state import Tile
from polarlab.app.workflows.live.view import View
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress
from polarlab.processing.demosaic import METHODS, best_method, demosaic
from polarlab.processing.figures.compared import compare
from polarlab.processing.figures.views import FigureSettings, Side
from polarlab.processing.images.image import PolarImage


def save_comparison(
    path: Path,
    frame: RawFrame,
    view: View,
    tiles: Sequence[Tile],
    calibration: Calibration | None,
    progress: Progress,
    cancel: Event,
) -> None:
    """The region and products in view, as a figure that replaces `path`. The default method stands in for Quick."""
    shown = (view.method, *(tile.method for tile in tiles if tile.side is Side.FIRST))
    default = best_method(view.model.read() if view.model else None, "default")
    first = next((method for method in shown if method in METHODS), default)
    region = (view.region or frame.bounds).intersection(frame.bounds)
    corrected = calibration.apply(frame) if calibration else frame

    def solved(method: str, done: float) -> PolarImage:
        return demosaic(
            corrected,
            method=method,
            model=model_for(method, view.model, frame.layout),
            noise=view.noise,
            region=region,
            progress=lambda fraction: progress(done + fraction / 2),
            cancel=cancel,
        )

    products = list(dict.fromkeys(tile.product for tile in view.tiles))
    names = dict.fromkeys(product.name for product in products)
    has_channels = {"i0", "s0"} <= names.keys()
    settings = FigureSettings("channels" if has_channels else ",".join(names), products[-1].colour, view.display)
    compare(solved(first, 0), solved(view.compare or default, 0.5)).save(path, settings=settings, overwrite=True)
