"""`polarlab view`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.options import (
    AlignmentOption,
    BitsOption,
    BlackLevelOption,
    ByteOrderOption,
    HeaderBytesOption,
    ImportPresetOption,
    LayoutOption,
    PixelFormatOption,
    SizeOption,
    TilesOption,
    import_preset_from,
)


def view(
    path: Annotated[
        Path | None,
        typer.Argument(exists=True, metavar="PATH", help="A raw file, recording, dataset, export or folder."),
    ] = None,
    layout: LayoutOption = None,
    bits: BitsOption = None,
    alignment: AlignmentOption = None,
    black_level: BlackLevelOption = None,
    size: SizeOption = None,
    pixel_format: PixelFormatOption = None,
    byte_order: ByteOrderOption = None,
    header_bytes: HeaderBytesOption = None,
    tiles: TilesOption = None,
    import_preset: ImportPresetOption = None,
    screenshot: Annotated[
        Path | None,
        typer.Option(metavar="PNG", dir_okay=False, help="Save the window once its views are filled, and exit."),
    ] = None,
) -> None:
    """Open the window, on a file or folder if one is named."""
    from polarlab.processing import PolarlabError

    preset = import_preset_from(
        import_preset,
        layout=layout,
        bits=bits,
        alignment=alignment,
        black_level=black_level,
        size=size,
        pixel_format=pixel_format,
        byte_order=byte_order,
        header_bytes=header_bytes,
        tiles=tiles,
    )
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        if screenshot is None:
            raise PolarlabError(
                "There is no display to open the window on. "
                "Run this in a desktop session, or use `polarlab view --screenshot PNG` or `polarlab convert`."
            )
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    try:
        from polarlab.app.gui.main import run
    except ImportError as error:
        raise PolarlabError(
            f"The window's libraries did not load ({error}). Run `python installer/launch.py` to install them."
        ) from error
    raise typer.Exit(run(path, preset=preset, screenshot=screenshot))
