"""Saving a comparison of two methods that is on screen."""

from dataclasses import replace
from pathlib import Path
from threading import Event

from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.processing.core.progress import Progress
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.compared import compare
from polarlab.processing.figures.views import FigureSettings, view_of
from polarlab.processing.images.image import PolarImage


def save_comparison(path: Path, shown: Shown, progress: Progress, cancel: Event) -> None:
    """The region and products in view, as a figure that replaces `path`. The default method stands in for Quick."""

    def solved(method: str | None, done: float) -> PolarImage:
        image = replace(shown, method=method).image(lambda part: progress(done + part / 2), cancel, region=shown.region)
        assert isinstance(image, PolarImage)
        return image

    products = shown.products
    has_channels = {"i0", "s0"} <= {product.name for product in products}
    view = "channels" if has_channels else view_of(replace(product, colour=None) for product in products)
    settings = FigureSettings(view, products[-1].colour, shown.display)
    first, second = solved(shown.method, 0), solved(shown.compare if shown.compare in METHODS else None, 0.5)
    compare(first, second).save(path, settings=settings, overwrite=True)
