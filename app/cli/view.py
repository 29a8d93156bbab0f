"""`polarlab view`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from polarlab.app.cli.device_option import DeviceOption
from polarlab.app.cli.grouping import with_groups
from polarlab.app.cli.options import ImportOptions
from polarlab.app.workflows.runtime.faults import missing_runtime
from polarlab.app.workflows.runtime.memory import frozen_from_gc


@with_groups
def view(
    path: Annotated[
        Path | None,
        typer.Argument(exists=True, metavar="PATH", help="A raw file, recording, dataset, export, folder or project."),
    ] = None,
    *,
    importing: ImportOptions,
    device: DeviceOption = None,
    screenshot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", dir_okay=False, help="Save a picture of the filled window, and exit."),
    ] = None,
) -> None:
    """Open the window, on a file or folder if one is named."""
    with frozen_from_gc():
        from polarlab.processing import PolarlabError

        preset = importing.preset()
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        if screenshot is None:
            raise PolarlabError(
                "There is no display to open the window on. "
                "Run this in a desktop session, or use `polarlab view --screenshot PNG` or `polarlab convert`."
            )
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    try:
        with frozen_from_gc():
            from polarlab.app.gui.shell.import_hook import remove_import_hook

            remove_import_hook()
            from polarlab.app.gui.main import run
    except ImportError as error:
        raise PolarlabError(
            missing_runtime(error)
            or f"The window's libraries did not load ({error}). "
            "Install the system libraries that the manual's Install page lists."
        ) from error
    raise typer.Exit(run(path, preset=preset, screenshot=screenshot))
