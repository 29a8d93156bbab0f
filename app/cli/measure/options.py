"""What the `measure` commands share: where frames come from, and the regions on them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarlab.app.cli.options import REPEAT_HELP, CalibrationOption, CameraOptions, ImportOptions
from polarlab.app.cli.terminal import print_message, print_result
from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import InputError

if TYPE_CHECKING:
    from polarlab.app.workflows.measuring.sources import FrameReader, Source
    from polarlab.processing.experiments import Experiment, MeasurementLog, Origin, RegionResult, Result
    from polarlab.processing.files.opened import Item
    from polarlab.processing.measuring import RegionSet, Shape

FileArgument = Annotated[
    Path | None, typer.Argument(metavar="FILE", readable=False, help="A raw frame or a recording. Or give --camera.")
]
ReferenceOption = Annotated[
    Path,
    typer.Option(
        "--reference", metavar="FILE", help="A file from `polarlab measure-reference`, or frames without the sample."
    ),
]
RectanglesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--roi", metavar="[NAME=]X,Y,W,H", help=f"A rectangle, in pixels from the top left corner. {REPEAT_HELP}"
    ),
]
RegionsOption = Annotated[
    Path | None,
    typer.Option("--regions", metavar="FILE.json", help="Regions that Measure saved, with their pixel size."),
]
FramesOption = Annotated[
    str | None,
    typer.Option(
        "--frames",
        metavar="START:STOP[:STEP]",
        help="The frames to average, counted from 0: 0:10 is the first ten. By default all of a file, or a camera's "
        "next 8.",
    ),
]
WavelengthOption = Annotated[
    str | None,
    typer.Option("--wavelength-nm", metavar="NM[,NM,NM]", help="The light's wavelength, or those of R, G and B."),
]
LogOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE.csv", help="Log every reading in this table.")]
MapsOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE.npz", help="Write the maps as arrays.")
]
FigureOption = Annotated[Path | None, typer.Option("--figure", metavar="FILE.png", help="Draw the maps, with legends.")]


@dataclass(frozen=True)
class AskedRegions:
    shapes: dict[str, "Shape"]
    pixel_size_um: float | None
    stored: "RegionSet | None"

    def measure(self, experiment: "Experiment", item: "Item", origin: "Origin", only: str | None = None) -> "Result":
        if self.stored:
            self.stored.require_size(item.width, item.height)
        shapes = {only: self.shapes[only]} if only else self.shapes
        return experiment.measure(item, shapes, pixel_size_um=self.pixel_size_um, last_frame=origin.last_frame)


@dataclass(frozen=True)
class RegionOptions:
    rectangles: RectanglesOption = None
    ellipses: Annotated[
        list[str] | None,
        typer.Option("--ellipse", metavar="[NAME=]X,Y,W,H", help=f"The ellipse that fills a rectangle. {REPEAT_HELP}"),
    ] = None
    polygons: Annotated[
        list[str] | None,
        typer.Option("--polygon", metavar="[NAME=]X,Y,X,Y,X,Y,...", help=f"Three or more vertices. {REPEAT_HELP}"),
    ] = None
    regions_file: RegionsOption = None
    pixel_size: Annotated[
        str | None,
        typer.Option(
            "--pixel-size",
            metavar="LENGTH",
            help="The size on the sample of one sensor pixel, such as 12.5um. It gives lengths and areas.",
        ),
    ] = None

    def read(self, lines: list[str] | None = None, *, may_be_empty: bool = False) -> AskedRegions:
        """Those of the file come first."""
        from polarlab.processing.lengths import parse_pixel_size_um
        from polarlab.processing.measuring import RegionSet
        from polarlab.processing.measuring.shapes import ShapeSyntaxError, parse_shape

        stored = RegionSet.load(self.regions_file) if self.regions_file else None
        shapes = dict(stored.shapes) if stored else {}
        kinds = {"rectangle": self.rectangles, "ellipse": self.ellipses, "polygon": self.polygons, "line": lines}
        for kind, texts in kinds.items():
            for text in texts or ():
                name, _, numbers = text.rpartition("=")
                unused = (each for number in count(len(shapes) + 1) if (each := f"Region {number}") not in shapes)
                if (name := name.strip() or next(unused)) in shapes:
                    raise InputError(f"Two regions are named {name!r}. Give each its own name.")
                try:
                    shapes[name] = parse_shape(f"{kind} {numbers}")
                except ShapeSyntaxError as error:
                    hint = "--roi" if kind == "rectangle" else f"--{kind}"
                    raise typer.BadParameter(error.advice, param_hint=hint) from None
        if not (shapes or may_be_empty):
            raise InputError("There is no region to measure. Add --roi X,Y,W,H, --ellipse, --polygon or --regions.")
        size_um = stored.pixel_size_um if stored else None
        if self.pixel_size is not None:
            size_um = parse_pixel_size_um(self.pixel_size)
        return AskedRegions(shapes, size_um, stored)


@dataclass(frozen=True)
class SourceOptions(CameraOptions, ImportOptions):
    """A camera takes the layout and the pixel format too."""

    calibration: CalibrationOption = None

    def source(self, file: Path | None, *, has_reference: bool = False) -> "Source":
        from polarlab.app.workflows.measuring.sources import LiveSource

        if (file is None) == (self.camera_id is None):
            raise InputError("Name one thing to measure: either a FILE or a --camera.")
        if file is not None:
            self.refuse_for_files()
            return file
        if not has_reference and (unused := sorted(self.stated().keys() - {"layout", "pixel_format"})):
            raise InputError(f"--{unused[0].replace('_', '-')} is for files. Leave it out.")
        producers = tuple(self.producers or ())
        return LiveSource(str(self.camera_id), producers, self.layout, self.exposure_s, self.gain_db, self.pixel_format)

    def reader(self) -> "FrameReader":
        from polarlab.app.workflows.calibration.store import parse_choice
        from polarlab.app.workflows.measuring.sources import FrameReader

        return FrameReader(self.preset(), parse_choice(self.calibration))


def circumstances(item: "Item", *, denoised: bool = False) -> str:
    """What follows a heading or a caption."""
    from polarlab.processing.experiments.table import calibration_of

    calibrated = ", calibrated" if calibration_of(item) else ", not calibrated"
    return ", simulated" * item.simulated + calibrated + ", denoised" * denoised


def heading(region: "RegionResult", result: "Result") -> str:
    """Such as "cell (rectangle 40,40,80,80; 1 mm²)"."""
    from polarlab.processing.measuring.regions import image_pixel_size_um
    from polarlab.processing.measuring.shapes import size_in_words

    size_um = image_pixel_size_um(result.source, result.pixel_size_um)
    size = f"; {size_in_words(region.shape, size_um)}" if size_um else ""
    return f"{region.name} ({region.shape}{size})"


class Reporter(Closing):
    """Shows a command's readings: warnings once each, rows in the log, and JSON at the end."""

    def __init__(self, csv_file: Path | None, *, overwrite: bool) -> None:
        self._csv_file, self._overwrite = csv_file, overwrite
        self._log: MeasurementLog | None = None
        self._told: set[str] = set()
        self._reports: list[object] = []

    def add(self, result: "Result", origin: "Origin", provenance: Mapping[str, object] | None = None) -> None:
        """A reading with a provenance is kept for `print_json`."""
        from polarlab.processing.experiments import MeasurementLog
        from polarlab.processing.experiments.reports import region_as_json

        self.warn(result.warnings)
        if self._csv_file:
            # Opened only now, so that a mistake in the first reading leaves no file.
            self._log = self._log or MeasurementLog(self._csv_file, result.experiment, overwrite=self._overwrite)
            self._log.write(result, origin)
        if provenance:
            self._reports += [region_as_json(result, name, origin, provenance) for name in result.regions]

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._told:
                self._told.add(warning)
                print_message(f"Warning: {warning}")

    def print_json(self) -> None:
        reports = self._reports
        print_result(json.dumps(reports[0] if len(reports) == 1 else reports, indent=2, allow_nan=False))

    def close(self) -> None:
        if self._log:
            self._log.close()


def parse_numbers(text: str, option: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise typer.BadParameter("Give numbers with decimal points, parted by commas.", param_hint=option) from None
