"""Figures as PNG, PDF or SVG."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.figures.contents import FigurePage
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.files.formats.png_writing import png_bytes
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.products.maps import MapSource
from polarlab.processing.render.drawing import write_vector
from polarlab.processing.storage.decoding import find_record
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.writing import atomic_write


class PictureRecord(Record):
    """What a figure or a video says of itself."""

    format: Literal["polarlab-picture"] = "polarlab-picture"
    version: Literal[1, 2] = 1
    """Version 2 is a comparison."""
    provenance: Provenance
    """Of the first frame, in a video."""
    picture: dict[str, Any]
    """The `FigureSettings`, a video's pace, and the provenance of a comparison's `second` image."""


def description(page: FigurePage, **more: object) -> str:
    """The JSON that a picture carries in its metadata, in pure ASCII."""
    picture = page.settings.stated(is_compared=bool(page.second)) | more
    if page.second is None:
        return PictureRecord(provenance=page.record, picture=picture).to_json()
    picture["second"] = page.second.model_dump(mode="json", include={"method", "settings", "calibration"})
    return PictureRecord(version=2, provenance=page.record, picture=picture).to_json()


def write_figure(
    path: Path,
    image: PolarImage | RawFrame,
    source: SourceFile | None = None,
    settings: FigureSettings | None = None,
    *,
    experiment: MapSource | None = None,
    source_frame: int | None = None,
    request: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """One frame, in the format that the suffix names. Figures with the same settings share their scales."""
    path, settings = Path(path), settings or FigureSettings()
    suffix = path.suffix.lower()
    if suffix not in (".png", ".pdf", ".svg"):
        raise InputError(f"{path}: A figure is PNG, PDF or SVG. End its name in .png, .pdf or .svg.")
    record = Provenance.of(image, source, source_frame=source_frame, request=request)
    page = FigurePage(image, settings, record, experiment)
    contents = page.contents(image, record)
    metadata = {
        "Software" if suffix == ".png" else "Creator": f"Polarlab {record.polarlab_version}",
        "Subject" if suffix == ".pdf" else "Description": description(page),
    }
    with atomic_write(path, overwrite=overwrite) as file:
        if suffix == ".png":
            file.write(png_bytes(page.pixels(contents), 8, metadata, dpi=page.dpi))
        else:
            write_vector(file, suffix[1:], [*page.parts, *contents], (page.width, page.height), page.dpi, metadata)


def read_picture_record(path: Path) -> PictureRecord:
    """How a figure or an MP4 was made. Each of the formats holds the record as plain text, so none is decoded."""
    try:
        return PictureRecord.model_validate(find_record(path, "polarlab-picture"))
    except OSError as error:
        raise InputError(f"{path}: Cannot read the file ({error.strerror}). Check that it is there.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: It does not say how this Polarlab made it. Export it again.") from error
