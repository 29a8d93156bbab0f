"""Plain pictures as PNG."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.figures.compared import ComparedImage
from polarlab.processing.figures.picture import PictureSettings
from polarlab.processing.figures.views import FigureSettings, view_of
from polarlab.processing.files.figure import PictureRecord
from polarlab.processing.files.formats.png_writing import png_bytes
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.maps import MapSource
from polarlab.processing.render.panels import PanelMaker
from polarlab.processing.render.strokes import with_strokes_drawn
from polarlab.processing.storage.writing import save_bytes


def plain_picture(
    image: PolarImage | RawFrame,
    settings: PictureSettings,
    experiment: MapSource | None = None,
    choice: ProductChoice | None = None,
) -> tuple[Array, dict[str, Any]]:
    """(H, W, 3) RGB, and what a legend would have said of it. A `choice` stands in for the view."""
    if isinstance(image, ComparedImage):
        raise InputError("A plain picture shows one method. Save a comparison as a figure.")
    if settings.crop:
        settings.crop.require_inside(image.width, image.height)
    maker = PanelMaker(image, settings.crop, experiment=experiment)
    choice = choice or settings.choice(maker.layout)
    if isinstance(image, RawFrame) and maker.layout.is_polarized and choice.record.is_demosaiced:
        raise InputError("This frame is not demosaiced, so it has only the raw view. Demosaic it first.")
    panel = maker.panel(choice, settings.display_for(choice), bits=settings.bits)
    said = {
        "view": view_of([choice]),
        "title": panel.title,
        "legend": panel.legend and asdict(panel.legend),
        "notes": maker.notes([choice]),
    }
    return with_strokes_drawn(panel)[..., :3], said


def write_plain_picture(
    path: Path,
    image: PolarImage | RawFrame,
    source: SourceFile | None = None,
    settings: FigureSettings | None = None,
    *,
    source_frame: int | None = None,
    request: Mapping[str, Any] | None = None,
    experiment: MapSource | None = None,
    choice: ProductChoice | None = None,
    overwrite: bool = False,
) -> None:
    """Its scale and its provenance go into its metadata."""
    path, settings = Path(path), PictureSettings.like(settings)
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: A picture is a PNG. End its name in .png.")
    pixels, said = plain_picture(image, settings, experiment, choice)
    provenance = Provenance.of(image, source, source_frame=source_frame, request=request)
    record = PictureRecord(provenance=provenance, picture=settings.stated(is_compared=False) | said)
    texts = {"Software": f"Polarlab {provenance.polarlab_version}", "Description": record.to_json()}
    save_bytes(path, png_bytes(pixels, settings.bits, texts), overwrite=overwrite)
