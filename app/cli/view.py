"""`polarlab view`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.options import BitsOption, LayoutOption


def view(
    path: Annotated[
        Path | None, typer.Argument(exists=True, metavar="PATH", help="A raw PNG or TIFF file, or a folder of them.")
    ] = None,
    layout: LayoutOption = None,
    bits: BitsOption = None,
    screenshot: Annotated[
        Path | None,
        typer.Option(metavar="PNG", dir_okay=False, help="Save the window once its views are filled, and exit."),
    ] = None,
) -> None:
    """Open the window, on a file or folder if one is named."""
    from polarlab.processing import Layout, PolarlabError

    stated_layout = None if layout is None else Layout.parse(layout)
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
    raise typer.Exit(run(path, layout=stated_layout, bits=bits, screenshot=screenshot))
