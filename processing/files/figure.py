"""Figures as PNG, PDF or SVG."""

import gc
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.figures.contents import FigurePage, PictureRecord, caption, description, painted_tiles
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.storage.decoding import find_record
from polarlab.processing.storage.writing import atomic_write

_WIDTHS_PX = (1600, 4096)


def write_figure(
    path: Path,
    image: PolarImage | RawFrame,
    source: SourceFile | None = None,
    settings: FigureSettings | None = None,
    *,
    source_frame: int | None = None,
    request: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """One frame, in the format that the suffix names. Figures with the same settings share their scales."""
    path, settings = Path(path), settings or FigureSettings()
    suffix = path.suffix.lower()
    if suffix not in (".png", ".pdf", ".svg"):
        raise InputError(f"{path}: A figure is PNG, PDF or SVG. End its name in .png, .pdf or .svg.")
    # A matplotlib figure refers to itself, so earlier pages would pile up until Python next looked for cycles.
    gc.collect()
    page = FigurePage(image, settings, _WIDTHS_PX)
    record = Provenance.of(image, source, source_frame=source_frame, request=request)
    tiles, lines = painted_tiles(image, page), caption(record, page)
    metadata = {
        "Software" if suffix == ".png" else "Creator": f"Polarlab {record.polarlab_version}",
        "Subject" if suffix == ".pdf" else "Description": description(record, page),
    }
    with atomic_write(path, overwrite=overwrite) as file:
        if suffix == ".png":
            from PIL import Image, PngImagePlugin

            pixels, text = page.blank(lines), PngImagePlugin.PngInfo()
            page.paste(pixels, tiles)
            for key, value in metadata.items():
                text.add_text(key, value)
            Image.fromarray(pixels).save(file, "PNG", pnginfo=text, dpi=(page.dpi, page.dpi), compress_level=3)
        else:
            with page.drawn(tiles, lines) as figure:
                figure.savefig(file, format=suffix[1:], metadata=metadata)


def read_picture_record(path: Path) -> PictureRecord:
    """How a figure or an MP4 was made. Each of the formats holds the record as plain text, so none is decoded."""
    try:
        return PictureRecord.model_validate(find_record(path, "polarlab-picture"))
    except OSError as error:
        raise InputError(f"{path}: Cannot read the file ({error.strerror}). Check that it is there.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: It does not say how this Polarlab made it. Export it again.") from error
