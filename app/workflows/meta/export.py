"""Exporting a design for fabrication: checked layouts, their tables, and what the made device would score."""

import json
from collections.abc import Callable, Container
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO

from PIL import Image

from polarlab.app.workflows.meta.export_preview import layouts_of
from polarlab.app.workflows.meta.export_report import describe_optics, describe_part, in_words
from polarlab.app.workflows.meta.export_settings import FabricationSettings
from polarlab.app.workflows.meta.export_tolerance import MAX_LOSS_DB, Survival, rescore
from polarlab.processing.core.conventions import S3_CONVENTION
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.metaoptics.design import ImagingSystem
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.fabrication import ORIENTATION, picture, tables
from polarlab.processing.metaoptics.fabrication.drawing import APERTURE_LAYER, PILLAR_LAYER, write_gds
from polarlab.processing.metaoptics.fabrication.gds import UNITS_PER_UM
from polarlab.processing.metaoptics.fabrication.layout import ROTATION_STEP_DEG, Layout, lay_out
from polarlab.processing.metaoptics.fabrication.rules import clearance_of
from polarlab.processing.metaoptics.fabrication.solving import library_of
from polarlab.processing.render.page import draw_sheet
from polarlab.processing.storage.writing import atomic_write, make_folder, require_free_name

_PARTS = ("mask", "lens1", "lens2")
_CHECKING_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class CheckedDesign:
    """It keeps the rules, and is ready to be written."""

    settings: FabricationSettings
    layouts: dict[str, Layout]
    system: ImagingSystem
    survival: Survival
    report: dict[str, Any]
    summary: str
    """The text of report.txt."""


@dataclass(frozen=True)
class FabricationResult:
    paths: tuple[Path, ...]
    summary: str
    survival: Survival


def export_design(
    settings: FabricationSettings,
    *,
    progress: Progress = lambda done: None,
    on_verdict: Callable[[Survival], None] = lambda survival: None,
    cancel: Event | None = None,
) -> FabricationResult:
    """`on_verdict` is called before anything is written. A refused or cancelled export leaves no file."""
    checked = check_design(settings, progress=lambda done: progress(_CHECKING_SHARE * done), cancel=cancel)
    on_verdict(checked.survival)
    return write_export(checked, progress=lambda done: progress(1 - (1 - _CHECKING_SHARE) * (1 - done)), cancel=cancel)


def check_design(
    settings: FabricationSettings, *, progress: Progress = lambda done: None, cancel: Event | None = None
) -> CheckedDesign:
    """The folder and the rules are checked before the long work. Nothing is written."""
    design = load_design(settings.design)
    layouts, library = layouts_of(design, settings), library_of(design, settings.library)
    if settings.folder is not None:
        _require_free(settings.folder, layouts, settings.overwrite)
    clearances = {name: clearance_of(layout, cancel) for name, layout in layouts.items()}
    for name, clearance in clearances.items():
        clearance.require(name, settings.min_feature_nm, settings.min_gap_nm)
    if settings.folder is not None:
        _try_making(settings.folder)
    rescoring = rescore(design, library, settings, progress, cancel)
    system = rescoring.made.system(settings.size_px)
    parts = lay_out(rescoring.made, library.materials.period_um, settings.size_px)
    report = {
        "format": "polarlab-fabrication",
        "version": 3,
        "polarlab_version": version("polarlab"),
        "design": Path(settings.design).name,
        "library_checksum": library.checksum,
        "orientation": ORIENTATION,
        "s3": S3_CONVENTION,
        "materials": asdict(library.materials) | {"period_um": next(iter(layouts.values())).period_um},
        "wavelengths_um": system.wavelengths_um,
        **describe_optics(system),
        "gds": {"database_unit_nm": 1000 / UNITS_PER_UM, "pillars": PILLAR_LAYER, "aperture": APERTURE_LAYER},
        "grid": {"side_nm": settings.grid_nm, "rotation_deg": ROTATION_STEP_DEG},
        "limits_nm": {"feature": settings.min_feature_nm, "gap": settings.min_gap_nm},
        "parts": {name: describe_part(part, clearances[name]) for name, part in parts.items()},
        "scoring": {
            "method": rescoring.method,
            "light": design.recipe.light,
            "scenes": rescoring.scenes,
            "scene_px": rescoring.scene_px,
            "zero_polarization": asdict(rescoring.guess),
            "cases": [asdict(case) for case in rescoring.cases],
        },
        "tolerance": asdict(rescoring.survival) | {"max_loss_db": MAX_LOSS_DB},
    }
    summary = in_words(report, rescoring.cases, design.caveats(settings.size_px))
    return CheckedDesign(settings, layouts, system, rescoring.survival, report, summary)


def write_export(
    checked: CheckedDesign, *, progress: Progress = lambda done: None, cancel: Event | None = None
) -> FabricationResult:
    folder, overwrite = checked.settings.folder, checked.settings.overwrite
    if folder is None:
        raise InputError("The export has no folder to go into. Name one.")
    writers: dict[str, Callable[[BinaryIO], object]] = {}
    for name, layout in checked.layouts.items():
        writers[f"{name}.gds"] = partial(write_gds, name=name, layout=layout, cancel=cancel)
        writers[f"{name}.csv"] = partial(tables.write_table, layout=layout)
        writers[f"{name}.png"] = partial(_write_picture, name=name, layout=layout)
    writers["psf.npz"] = partial(tables.write_point_spread, system=checked.system)
    writers["psf.png"] = lambda file: tables.point_spread_figure(checked.system).savefig(file, format="png", dpi=110)
    writers["report.json"] = lambda file: file.write(json.dumps(checked.report, indent=2).encode())
    writers["report.txt"] = lambda file: file.write(f"{checked.summary}\n".encode())
    make_folder(folder)
    # No file takes its name until all are written.
    with ExitStack() as files:
        for number, (name, write) in enumerate(writers.items(), 1):
            write(files.enter_context(atomic_write(folder / name, overwrite=overwrite)))
            raise_if_cancelled(cancel)
            progress(number / len(writers))
    return FabricationResult(tuple(folder / name for name in writers), checked.summary, checked.survival)


def _write_picture(file: BinaryIO, name: str, layout: Layout) -> None:
    Image.fromarray(draw_sheet(picture.layout_sheet(name, layout), picture.SIDE_PX)).save(file, "PNG")


def _try_making(folder: Path) -> None:
    """A new folder is taken away again, since the verdict may stop the export."""
    is_new = not folder.exists()
    make_folder(folder)
    if is_new:
        folder.rmdir()


def _require_free(folder: Path, parts: Container[str], overwrite: bool) -> None:
    for stem, suffixes in {**dict.fromkeys(_PARTS, "gds csv png"), "psf": "npz png", "report": "json txt"}.items():
        for path in (folder / f"{stem}.{suffix}" for suffix in suffixes.split()):
            if stem in _PARTS and stem not in parts and path.exists():
                raise InputError(f"{path} would pass for a part of this design. Remove it, or choose another folder.")
            require_free_name(path, overwrite=overwrite)
