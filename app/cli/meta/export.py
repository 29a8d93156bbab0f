"""`polarlab meta export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from polarlab.app.cli.options import OverwriteOption
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress

_RULES, _SCORING = "Fabrication rules (lengths in nanometres)", "Re-scoring"


def _option(panel: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


def export(
    design: Annotated[str, typer.Argument(metavar="DESIGN", help="A design's file, or a shipped design's name.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder to write into. Without it, the design is only checked."
        ),
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="PX", help="Scale a stage 1 design to this sensor.")] = None,
    library: Annotated[Path | None, typer.Option(metavar="FILE", help="The design's atom library, if moved.")] = None,
    min_feature: Annotated[float, _option(_RULES, "The smallest side of a pillar.", "NM")] = 60,
    min_gap: Annotated[float, _option(_RULES, "The smallest gap between pillars.", "NM")] = 45,
    grid: Annotated[float, _option(_RULES, "Sides are rounded to multiples of this.", "NM")] = 1,
    width_error: Annotated[float, _option(_SCORING, "Taken from, and added to, every side.", "NM")] = 10,
    rescore: Annotated[
        Literal["solver", "table"] | None,
        _option(_SCORING, "Solve the pillars (minutes; the default), or interpolate the library's table (seconds)."),
    ] = None,
    solves: Annotated[int, _option(_SCORING, "The solver's budget, spent on the most used pillars.", "N")] = 6000,
    orders: Annotated[int | None, _option(_SCORING, "Fourier orders each side of zero: the library's.", "N")] = None,
    scenes: Annotated[int | None, _option(_SCORING, "How many held-out scenes to score on.", "N")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Check a design's pillars, say whether it survives a width error, and write GDSII, tables and a report."""
    from polarlab.app.workflows.meta.export import check_design, export_design
    from polarlab.app.workflows.meta.export_settings import FabricationSettings

    settings = FabricationSettings(
        design,
        output,
        size_px=size,
        library=library,
        min_feature_nm=min_feature,
        min_gap_nm=min_gap,
        grid_nm=grid,
        width_error_nm=width_error,
        rescore=rescore,
        orders=orders,
        solves=solves,
        scenes=scenes,
        overwrite=overwrite,
    )
    if output is None:
        with cancel_on_interrupt() as cancel, show_progress("Checking") as progress:
            checked = check_design(settings, progress=progress, cancel=cancel)
        print_result(checked.summary)
        print_message("Nothing was written. Name a folder with -o to write the layout.")
        return
    with cancel_on_interrupt() as cancel, show_progress("Exporting") as progress:
        result = export_design(
            settings, progress=progress, on_verdict=lambda verdict: print_message(verdict.words), cancel=cancel
        )
    print_result(f"{result.summary}\n")
    for path in result.paths:
        print_result(path)
