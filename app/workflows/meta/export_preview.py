"""A quick look at what an export would hold, which writes nothing."""

from dataclasses import replace
from threading import Event

from polarlab.app.workflows.meta.export_settings import FabricationSettings
from polarlab.app.workflows.meta.export_tolerance import Survival, rescore
from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.fabrication.layout import Layout, lay_out, on_grid
from polarlab.processing.metaoptics.fabrication.solving import library_of

QUICK_SCENES = 8


def layouts_of(design: Design, settings: FabricationSettings) -> dict[str, Layout]:
    """Each part as it is drawn."""
    if not design.has_pillars:
        raise InputError(
            f"{settings.design} has no mask and only refractive lenses, so there is nothing to fabricate. "
            "Export a design with a mask or metalenses."
        )
    period_um = library_of(design, settings.library).materials.period_um
    return lay_out(on_grid(design, settings.grid_nm), period_um, settings.size_px)


def quick_survival(design: Design, settings: FabricationSettings, cancel: Event | None = None) -> Survival:
    """From the library's table and a few scenes, in seconds."""
    quick = replace(settings, rescore="table", orders=None, scenes=QUICK_SCENES)
    return rescore(design, library_of(design, settings.library), quick, cancel=cancel).survival
