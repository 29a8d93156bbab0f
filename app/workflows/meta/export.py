"""Exporting a design for fabrication: checked layouts, their tables, and what the made device would score."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO

from polarlab.app.workflows.meta.export_report import Case, describe_part, in_words
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.metaoptics.data import load_split, split_ranges
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.fabrication import ORIENTATION, tables
from polarlab.processing.metaoptics.fabrication.drawing import APERTURE_LAYER, PILLAR_LAYER, write_gds
from polarlab.processing.metaoptics.fabrication.gds import UNITS_PER_UM
from polarlab.processing.metaoptics.fabrication.layout import ROTATION_STEP_DEG, Layout, lay_out, on_grid
from polarlab.processing.metaoptics.fabrication.rules import clearance_of
from polarlab.processing.metaoptics.fabrication.solving import Solving, SolvingMethod, library_of, with_solver_values
from polarlab.processing.metaoptics.library import AtomLibrary
from polarlab.processing.metaoptics.optics.jones import S3_CONVENTION
from polarlab.processing.metaoptics.rcwa import DEFAULT_ORDERS, MAX_ORDERS
from polarlab.processing.metaoptics.scoring import baseline_scores, expose, score, truth_under
from polarlab.processing.storage.writing import atomic_write, make_folder, require_free_name

_PARTS = ("mask", "lens1", "lens2")
_STRETCHES = ("scene_to_lens1", "lens1_to_mask", "mask_to_lens2", "lens2_to_sensor")
_SCENE_PIXELS = 1 << 21
_RESCORING_SHARE = 0.9


@dataclass(frozen=True)
class FabricationSettings:
    design: str | Path
    folder: Path
    size_px: int | None = None
    library: Path | None = None
    """By default, the one that the design's recipe names."""
    min_feature_nm: float = 60
    min_gap_nm: float = 45
    grid_nm: float = 1
    width_error_nm: float = 10
    rescore: SolvingMethod | None = None
    """By default the solver, unless the library was imported from another."""
    orders: int | None = None
    solves: int = 6000
    """For one polarization and wavelength each. They go to the most used pillars."""
    scenes: int | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("smallest feature in nm", self.min_feature_nm, 0, 50_000),
            ("smallest gap in nm", self.min_gap_nm, 0, 50_000),
            ("grid in nm", self.grid_nm, 0.2, 100),
            ("width error in nm", self.width_error_nm, 0.1, 100),
            ("number of orders", self.orders, 1, MAX_ORDERS),
            ("number of solves", self.solves, 18, 10_000_000),
            ("number of scenes", self.scenes, 1, 100_000),
        ):
            if value is not None and not low <= value <= high:
                raise InputError(f"The {name} cannot be {value:g}. Use {low} to {high}.")
        if abs(5 * self.grid_nm - round(5 * self.grid_nm)) > 1e-6:
            raise InputError(f"Sides on a grid of {self.grid_nm:g} nm cannot be drawn. Use a multiple of 0.2 nm.")
        if self.rescore == "table" and self.orders is not None:
            raise InputError("Orders are a setting of the solver, which the table replaces. Leave one of them out.")


@dataclass(frozen=True)
class FabricationResult:
    paths: tuple[Path, ...]
    summary: str
    """The text of report.txt."""


def export_design(
    settings: FabricationSettings, *, progress: Progress = lambda done: None, cancel: Event | None = None
) -> FabricationResult:
    """Rules are checked before the long work. A refused or cancelled export leaves no file."""
    design = load_design(settings.design)
    if not design.has_pillars:
        raise InputError(
            f"{settings.design} has no mask and only refractive lenses, so there is nothing to fabricate. "
            "Export a design with a mask or metalenses."
        )
    library = library_of(design, settings.library)
    drawn = on_grid(design, settings.grid_nm)
    layouts = lay_out(drawn, library.materials.period_um, settings.size_px)
    _require_free(settings, layouts)
    clearances = {name: clearance_of(layout, cancel) for name, layout in layouts.items()}
    for name, clearance in clearances.items():
        clearance.require(name, settings.min_feature_nm, settings.min_gap_nm)
    make_folder(settings.folder)

    cases, made, scoring = _rescore(design, drawn, library, settings, progress, cancel)
    system = made.system(settings.size_px)
    parts = lay_out(made, library.materials.period_um, settings.size_px)
    report = {
        "format": "polarlab-fabrication",
        "version": 2,
        "polarlab_version": version("polarlab"),
        "design": Path(settings.design).name,
        "library_checksum": library.checksum,
        "orientation": ORIENTATION,
        "s3": S3_CONVENTION,
        "materials": asdict(library.materials) | {"period_um": next(iter(layouts.values())).period_um},
        "wavelengths_um": system.wavelengths_um,
        "sensor_px": system.sampling.sensor_px,
        "pitch_um": system.sampling.pitch_um,
        "distances_um": dict(zip(_STRETCHES, system.distances_um.repeat(2).tolist(), strict=True)),
        "refractive_focal_um": None if design.metalenses else float(system.distances_um[0]),
        "lens_width_um": system.sampling.grid_px * system.sampling.pitch_um,
        "gds": {"database_unit_nm": 1000 / UNITS_PER_UM, "pillars": PILLAR_LAYER, "aperture": APERTURE_LAYER},
        "grid": {"side_nm": settings.grid_nm, "rotation_deg": ROTATION_STEP_DEG},
        "limits_nm": {"feature": settings.min_feature_nm, "gap": settings.min_gap_nm},
        "parts": {name: describe_part(part, clearances[name]) for name, part in parts.items()},
        "scoring": scoring | {"cases": [asdict(case) for case in cases]},
    }
    summary = in_words(report, cases, design.caveats(settings.size_px))
    writers: dict[str, Callable[[BinaryIO], object]] = {}
    for name, layout in layouts.items():
        writers[f"{name}.gds"] = partial(write_gds, name=name, layout=layout, cancel=cancel)
        writers[f"{name}.csv"] = partial(tables.write_table, layout=layout)
    writers["psf.npz"] = partial(tables.write_point_spread, system=system)
    writers["psf.png"] = partial(tables.point_spread_figure(system).savefig, format="png", dpi=110)
    writers["report.json"] = lambda file: file.write(json.dumps(report, indent=2).encode())
    writers["report.txt"] = lambda file: file.write(f"{summary}\n".encode())
    # No file takes its name until all are written.
    with ExitStack() as files:
        for number, (name, write) in enumerate(writers.items(), 1):
            write(files.enter_context(atomic_write(settings.folder / name, overwrite=settings.overwrite)))
            raise_if_cancelled(cancel)
            progress(1 - (1 - _RESCORING_SHARE) * (1 - number / len(writers)))
    return FabricationResult(tuple(settings.folder / name for name in writers), summary)


def _require_free(settings: FabricationSettings, layouts: dict[str, Layout]) -> None:
    for stem, suffixes in {**dict.fromkeys(_PARTS, "gds csv"), "psf": "npz png", "report": "json txt"}.items():
        for path in (settings.folder / f"{stem}.{suffix}" for suffix in suffixes.split()):
            if stem in _PARTS and stem not in layouts and path.exists():
                raise InputError(f"{path} would pass for a part of this design. Remove it, or choose another folder.")
            require_free_name(path, overwrite=settings.overwrite)


def _rescore(
    design: Design,
    drawn: Design,
    library: AtomLibrary,
    settings: FabricationSettings,
    progress: Progress,
    cancel: Event | None,
) -> tuple[tuple[Case, ...], Design, dict[str, Any]]:
    """The cases, the design as drawn with solver values, and what they were scored on."""
    recipe = design.recipe
    method = settings.rescore or ("solver" if settings.orders or library.orders else "table")
    orders = (settings.orders or library.orders or DEFAULT_ORDERS) if method == "solver" else None
    side = design.scene_px(settings.size_px)
    count = settings.scenes or min(len(split_ranges(recipe.scenes)[2]), max(_SCENE_PIXELS // side**2, 4))
    scenes = load_split(recipe, "test", count, side, cancel, names=design.image_names)

    def case(name: str, optics: Design, error_nm: float = 0, solving: Solving | None = None) -> Case:
        exposure = expose(design, optics.system(settings.size_px), scenes, cancel=cancel)
        return Case(name, error_nm, solving, score(exposure.estimate, exposure.truth), exposure.throughput)

    def advance(number: int, done: float) -> None:
        progress(_RESCORING_SHARE * (number + done) / len(errors_nm))

    errors_nm = 0.0, -settings.width_error_nm, settings.width_error_nm
    max_pillars = max(settings.solves // (len(errors_nm) * 2 * len(recipe.wavelengths_um)), 1)
    cases, versions = [case(f"{design.atom_values}, as trained", design)], []
    for number, error_nm in enumerate(errors_nm):
        made, solving = with_solver_values(
            drawn,
            library,
            width_error_nm=error_nm,
            orders=orders,
            max_pillars=max_pillars,
            progress=partial(advance, number),
            cancel=cancel,
        )
        versions.append(made)
        cases.append(case(f"{method}, {f'{error_nm:+g} nm' if error_nm else 'as drawn'}", made, error_nm, solving))
        advance(number, 1)
    baseline = asdict(baseline_scores(truth_under(recipe.light, scenes)))
    scoring = {"method": method, "light": recipe.light, "scenes": count, "scene_px": side}
    return tuple(cases), versions[0], scoring | {"zero_polarization": baseline}
