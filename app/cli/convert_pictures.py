"""The options of `polarlab convert` that shape pictures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from polarlab.app.cli.measure.birefringence import parse_bands, parse_specimen
from polarlab.processing.core.errors import InputError
from polarlab.processing.figures.views import FigureSettings

if TYPE_CHECKING:
    from polarlab.app.workflows.calibration.store import Choice
    from polarlab.processing.experiments import Experiment
    from polarlab.processing.files.formats.import_preset import ImportPreset


def _option(flag: str, metavar: str | None, help: str) -> object:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Pictures", show_default=False)


def _map_option(flag: str, metavar: str | None, help: str) -> object:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Maps of retardance", show_default=False)


@dataclass(frozen=True)
class PictureOptions:
    figure_preset: Annotated[
        Path | None,
        _option("--figure", "PRESET", "A preset from the figure composer. Options given beside it count for more."),
    ] = None
    pixel_size: Annotated[
        str | None,
        _option(
            "--pixel-size", "LENGTH", "Of one sensor pixel on the sample, such as 12.5um. Figures get a scale bar."
        ),
    ] = None
    picture_bits: Annotated[int | None, _option("--picture-bits", "8|16", "Of a plain picture. The default is 8.")] = (
        None
    )
    marks: Annotated[
        bool | None,
        _option("--marks/--no-marks", None, "Mark invalid pixels. By default, in all but a plain photograph."),
    ] = None

    def figure(self) -> FigureSettings:
        from polarlab.processing.lengths import parse_pixel_size_um

        settings = FigureSettings.load(self.figure_preset) if self.figure_preset else FigureSettings()
        if self.pixel_size is not None:
            has_bar = settings.scale_bar or not self.figure_preset
            settings = replace(settings, pixel_size_um=parse_pixel_size_um(self.pixel_size), scale_bar=has_bar)
        if self.marks is not None:
            settings = replace(settings, display=replace(settings.display, mark_invalid=self.marks))
        return settings

    def refuse_unused(self, picture_formats: set[str]) -> None:
        if self.picture_bits is not None and "picture" not in picture_formats:
            raise InputError("--picture-bits sets the depth of a plain picture. Add --format picture.")
        if self.pixel_size is not None and not picture_formats - {"picture"}:
            raise InputError("--pixel-size gives a figure its scale bar. Add --format figure.")
        if not picture_formats and (self.figure_preset or self.marks is not None):
            flag = "--figure" if self.figure_preset else "--marks" if self.marks else "--no-marks"
            raise InputError(f"{flag} shapes pictures. Add --format figure or --format picture.")


@dataclass(frozen=True)
class ReferenceOptions:
    """As `measure-birefringence` takes them."""

    reference: Annotated[
        Path | None, _map_option("--reference", "FILE", "The empty field, for retardance, fast-axis and stress.")
    ] = None
    handedness: Annotated[
        Literal["right", "left"] | None,
        _map_option("--handedness", None, "Of the circular light. Right turns clockwise, as the camera sees it."),
    ] = None
    wavelength_nm: Annotated[
        str | None, _map_option("--wavelength-nm", "NM[,NM,NM]", "The light's wavelength, or those of R, G and B.")
    ] = None
    band_width_nm: Annotated[
        str | None, _map_option("--band-width-nm", "NM[,NM,NM]", "The bands' standard deviation.")
    ] = None
    bands: Annotated[
        Path | None, _map_option("--bands", "FILE.npz", "From `polarlab measure-bands`, in place of --wavelength-nm.")
    ] = None
    max_nm: Annotated[
        float | None, _map_option("--max-nm", "NM", "A retardance that the part is known not to pass.")
    ] = None
    thickness_mm: Annotated[str | None, _map_option("--thickness-mm", "MM", "The part's thickness.")] = None
    coefficient_brewster: Annotated[
        str | None, _map_option("--coefficient-brewster", "C", "The stress-optic coefficient in 1e-12/Pa.")
    ] = None

    def experiment(self, importing: "ImportPreset", calibration: "Choice") -> "Experiment | None":
        """The reference is read as the inputs are."""
        if self.reference is None:
            if stated := [name for name, value in vars(self).items() if value is not None]:
                raise InputError(f"--{stated[0].replace('_', '-')} is for maps of retardance. Add --reference.")
            return None
        if self.handedness is None:
            raise InputError("The camera cannot tell the circular light's handedness. Add --handedness right or left.")
        from polarlab.app.workflows.measuring.sources import FrameReader
        from polarlab.processing.applications import Handedness
        from polarlab.processing.experiments import Photoelasticity

        bands = parse_bands(self.wavelength_nm, self.band_width_nm, self.bands)
        specimen = parse_specimen(self.thickness_mm, self.coefficient_brewster)
        reference = FrameReader(importing, calibration).reference(self.reference)
        names = {"reference_name": self.reference.name, "bands_name": self.bands.name if self.bands else ""}
        return Photoelasticity(reference, Handedness(self.handedness), bands, specimen, self.max_nm, **names)
