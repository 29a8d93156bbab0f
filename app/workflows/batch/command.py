"""The `polarlab convert` command that would do a window's batch."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from polarlab.app.workflows.batch.settings import ExportSettings
from polarlab.processing.gpu.choice import default_device
from polarlab.processing.noise import noise_text


def convert_command(
    paths: Sequence[Path], folder: Path, settings: ExportSettings, scheduler: str | None, preset: Path | None = None
) -> str:
    """For a POSIX shell, or on Windows for PowerShell. Display settings come only with a figure's `preset`."""
    options: list[tuple[str, object]] = [("output", folder), ("format", ",".join(settings.formats))]
    if settings.has_numbers:
        options.append(("products", ",".join(settings.products)))
    if settings.has_pictures:
        options += [("view", view) for view in settings.views]
    options.append(("picture-bits", settings.bits if "picture" in settings.formats and settings.bits != 8 else None))
    options.append(("figure", preset if settings.has_pictures else None))
    options += [("fps", settings.fps), ("method", settings.method if settings.afresh else None)]
    options.append(("model", settings.model))
    options += [("preset", None if settings.preset == "default" else settings.preset), ("frames", settings.frames)]
    options.append(("noise", None if settings.noise == "auto" else noise_text(settings.noise)))
    options.append(("device", None if default_device() == "auto" else default_device()))
    options.append(("calibration", None if settings.calibration == "stored" else settings.calibration))
    options.append(("bin", settings.binning if settings.binning > 1 else None))
    for key, value in settings.importing.model_dump(exclude={"format", "version", "series", "insist"}).items():
        typed = ("x" if key == "size" else ",").join(map(str, value)) if isinstance(value, tuple) else value
        options.append((key.replace("_", "-"), typed))
    words = ["polarlab", "convert", *map(str, paths)]
    for name, value in (*options, ("scheduler", scheduler)):
        words += [] if value is None else [f"--{name}", str(value)]
    words += ["--smooth"] * settings.smooth + ["--keep-specks"] * settings.keep_specks
    words += ["--series"] * settings.importing.series + ["--compress"] * settings.compress + ["--half"] * settings.half
    if "picture" in settings.formats and settings.marks is not None:
        words.append("--marks" if settings.marks else "--no-marks")
    words += ["--insist"] * settings.importing.insist
    words += ["--steady"] * settings.steady + ["--overwrite"] * settings.overwrite
    return " ".join(map(_for_powershell if os.name == "nt" else shlex.quote, words))


def _for_powershell(word: str) -> str:
    # PowerShell also ends a quotation at a curly quote.
    return word if re.fullmatch(r"[a-z-]+", word) else "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"
