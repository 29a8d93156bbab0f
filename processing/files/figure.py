"""Figures as PNG, PDF or SVG."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from polarlab.processing.errors import InputError
from polarlab.processing.figures.contents import caption, description, page_for, painted_tiles
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.files.provenance import Provenance, SourceFile
from polarlab.processing.files.writing import atomic_write
from polarlab.processing.image import PolarImage

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")

_WIDTHS_PX = (1600, 4096)


def write_figure(
    path: Path,
    image: PolarImage,
    source: SourceFile | None = None,
    settings: FigureSettings | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """One frame, in the format that the suffix names. Figures with the same settings share their scales."""
    path, settings = Path(path), settings or FigureSettings()
    suffix = path.suffix.lower()
    if suffix not in FIGURE_SUFFIXES:
        raise InputError(f"{path}: A figure is PNG, PDF or SVG. End its name in .png, .pdf or .svg.")
    page, record = page_for(image, settings, _WIDTHS_PX), Provenance.of(image, source)
    tiles, lines = painted_tiles(image, page), caption(record, page)
    metadata = {
        "Software" if suffix == ".png" else "Creator": f"Polarlab {record.polarlab_version}",
        "Subject" if suffix == ".pdf" else "Description": description(record, settings),
    }
    with atomic_write(path, overwrite=overwrite) as file:
        if suffix == ".png":
            # Pasted rather than drawn, so that no pixel is resampled.
            pixels, text = page.blank(lines), PngImagePlugin.PngInfo()
            page.paste(pixels, tiles)
            for key, value in metadata.items():
                text.add_text(key, value)
            Image.fromarray(pixels).save(file, "PNG", pnginfo=text, dpi=(page.dpi, page.dpi), compress_level=3)
        else:
            with page.drawn(tiles, lines) as figure:
                figure.savefig(file, format=suffix[1:], metadata=metadata)
