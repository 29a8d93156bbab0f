"""The kinds of output that a batch writes: their names, their sizes, and how finished ones are recognised."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from polarlab.app.workflows.batch.settings import ExportSettings, reference_title
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import EVERY_PRODUCT
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import DENOISING_METHODS
from polarlab.processing.demosaic.model import Model
from polarlab.processing.figures import FigureSettings
from polarlab.processing.figures.picture import PictureSettings, single_views
from polarlab.processing.figures.views import compared_grid
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.files.opened import Item
from polarlab.processing.images.formats import FORMATS, Format, output_for
from polarlab.processing.images.items import layout_of
from polarlab.processing.images.products import CORRECTED, DEFAULT_PRODUCTS, array_names, with_mask
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.images.slimming.binning import whole_blocks
from polarlab.processing.images.slimming.options import SizeOptions
from polarlab.processing.noise import noise_text
from polarlab.processing.products.maps import MapSource

_DESCRIPTION_BYTES = 10_000
_PICTURE_BITS_KEPT = 0.7
"""Roughly what is left of a noisy picture in a PNG."""


@dataclass(frozen=True)
class OutputKind:
    """A format, with its products or its view."""

    format: Format
    suffix: str
    needs_image: bool
    """False where the mosaic is enough, so that nothing is demosaiced."""
    recipe: dict[str, Any]
    products: tuple[str, ...] = DEFAULT_PRODUCTS
    figure: FigureSettings | None = None
    fps: float | None = None
    is_compared: bool = False
    size: SizeOptions = field(default_factory=SizeOptions)
    experiment: MapSource | None = None

    @property
    def label(self) -> str:
        return self.format.name + (f" ({self.figure.view})" if self.figure else "")

    @property
    def needs_solving(self) -> bool:
        """A map against a reference needs the calibration, but reads the mosaic itself."""
        if self.figure is None or self.experiment is None:
            return self.needs_image
        return self.figure.needs_solving(EVERY_PRODUCT)

    def frame_bytes(self, sample: Item, *, calibrated: bool) -> int:
        """What one such frame takes on the disk, before any compression. Refuses what it cannot give."""
        frame = sample if isinstance(sample, RawFrame) else sample.frame
        if frame is None and ("raw" in self.products or (self.figure and "raw" in self.figure.view.split(","))):
            raise InputError("It has whole channels and no raw mosaic. Leave raw out.")
        if self.figure is not None:
            self.figure.grid(layout_of(sample) if frame is None else frame.layout)
            if self.is_compared:
                if frame is None or not frame.layout.is_polarized:
                    raise InputError("It has no polarized mosaic for two methods to demosaic. Leave --compare out.")
                compared_grid(self.figure.grid(frame.layout))
            if isinstance(self.figure, PictureSettings):
                return round((self.figure.crop or sample.bounds).area * 3 * self.figure.bits / 8 * _PICTURE_BITS_KEPT)
            return self.format.picture_bytes
        if frame is not None and self.needs_image and not frame.layout.is_polarized:
            raise InputError("A plain mono sensor measures no polarization. Export raw alone, or a figure of s0.")
        described, size_bytes = Provenance.of(sample, None), _DESCRIPTION_BYTES
        described = described.model_copy(update={"region": whole_blocks(Region(*described.region), self.size.binning)})
        corrected = "raw" in self.products and self.needs_image and (calibrated or bool(frame and frame.correction))
        has_s3 = not isinstance(sample, RawFrame) and sample.s3 is not None
        for name in array_names(self.products, corrected=corrected, has_s3=has_s3):
            fixed = {"raw": frame.uncorrected().pixels.itemsize if frame else 0, CORRECTED: 4, "validity": 1}
            value_bytes = fixed.get(name, 2 if self.size.half else 4)
            size_bytes += math.prod(described.shape_of(name)) * (self.format.value_bytes or value_bytes)
        return size_bytes

    def is_cut_off(self, path: Path) -> bool:
        try:
            return self.format.is_cut_off(path)
        except OSError:
            return True

    def size_on_disk(self, path: Path) -> int:
        return sum(file.stat().st_size for file in (path, *self.format.other_files(path)))


def kinds_of(settings: ExportSettings, model: Model | None) -> list[OutputKind]:
    reading = {"import": settings.importing.as_stored()}
    solving: dict[str, Any] = {
        "method": settings.method,
        "preset": settings.preset,
        "model": model.checksum if model else None,
    }
    denoises = any(method in DENOISING_METHODS for method in settings.methods)
    if denoises and settings.noise is not None:
        solving["noise"] = noise_text(settings.noise)
    if denoises:
        solving["smooth"] = settings.smooth
    if settings.keep_specks:
        solving["keep_specks"] = True
    kinds = []
    for format in map(FORMATS.require, settings.formats):
        if format.is_numeric:
            products = with_mask(settings.products)
            needs_image = products != ("raw",)
            recipe: dict[str, Any] = {**reading, **(solving if needs_image else {}), "products": products}
            kinds.append(
                OutputKind(
                    format, format.suffix, needs_image, recipe | settings.size.stated, products, size=settings.size
                )
            )
            continue
        for figure in _figures(settings, format):
            fps, needs_image = settings.fps if format.is_video else None, figure.needs_demosaicing
            is_compared, name = settings.compare is not None, figure.view.replace(",", "+")
            stated = figure.stated(is_compared=is_compared)
            recipe = {**reading, **(solving if needs_image else {}), "figure": stated, "fps": fps}
            if is_compared:
                recipe["compare"], name = settings.compare, f"{name}.{settings.method}-vs-{settings.compare}"
            if experiment := settings.experiment if reference_title(figure.view) else None:
                recipe["experiment"] = experiment.inputs()
            # Both are PNG files.
            name += ".figure" * (format.name == "figure" and "picture" in settings.formats)
            kind = OutputKind(format, f".{name}{format.suffix}", needs_image, recipe, figure=figure, fps=fps)
            kinds.append(replace(kind, is_compared=is_compared, experiment=experiment))
    return kinds


def _figures(settings: ExportSettings, format: Format) -> list[FigureSettings]:
    """A plain picture holds one panel, so a view of several gives a file for each."""
    if format.name != "picture":
        return [replace(settings.figure, view=view) for view in settings.views]
    views = dict.fromkeys(single for view in settings.views for single in single_views(view))
    plain = (
        PictureSettings.like(settings.figure, view=view, bits=settings.bits, marks=settings.marks) for view in views
    )
    look = settings.photograph_display
    return [replace(each, display=look) if look and each.is_photograph else each for each in plain]


def request_in(path: Path) -> dict[str, Any] | None:
    """What was asked for when an export was made. None for any other file."""
    if not ((format := output_for(path)) and format.is_picture):
        provenance = read_provenance(path)
        return None if provenance is None else provenance.request
    try:
        return read_picture_record(path).provenance.request
    except InputError:
        return None
