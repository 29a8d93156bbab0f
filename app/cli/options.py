"""Options that several commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarlab.drivers.discovery import DRIVERS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import in_words
from polarlab.processing.demosaic import DENOISING_METHODS, METHODS

if TYPE_CHECKING:
    from polarlab.processing.files.formats.import_preset import ImportPreset

REPEAT_HELP = "Repeat for several."
LAYOUTS_HELP = "imx250myr (colour), imx250mzr (mono polarization), mono (plain), or a cell such as 0,45,135,90:RGGB."
_METHODS = (f"{name} ({method.help})" if method.help else name for name, method in METHODS.items())
METHODS_HELP = f"How to demosaic: {in_words(_METHODS, 'or')}."
DENOISERS = in_words(DENOISING_METHODS, "and")
BEST_HELP = "By default neural, or admm with --preset paper or low-rank, or with a model that has no network."
_CAMERAS = [name if driver.open else driver.title for name, driver in DRIVERS.items() if driver.kind == "camera"]
CAMERAS_HELP = f"There are {in_words(_CAMERAS, 'and')}."
DATASET_HELP = "A Polarlab dataset, a folder of angle images, or Tokyo Tech or KAUST MAT files."

OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that already exist.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
PresetOption = Annotated[
    str, typer.Option("--preset", metavar="NAME", help="ADMM's settings: default, paper or low-rank.")
]
NoiseOption = Annotated[
    str,
    typer.Option(
        "--noise",
        metavar="LEVEL",
        help=f"What {DENOISERS} remove: auto (from the frame's gain, if it has one), none, a gain such as 24dB, "
        "or SHOT,DARK, the standard deviations at white and at black as shares of white.",
    ),
]
CalibrationOption = Annotated[
    str | None,
    typer.Option(
        "--calibration",
        metavar="FILE|none",
        help="A file from `polarlab calibrate camera`, or none. By default, the one stored for the frame's camera.",
    ),
]

ProducersOption = Annotated[
    list[Path] | None,
    typer.Option("--cti", metavar="FILE", help=f"Also look for cameras in this GenTL producer. {REPEAT_HELP}"),
]
PortsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--port", metavar="PORT", help=f"Also look for motors on this port, such as COM3 or /dev/ttyUSB0. {REPEAT_HELP}"
    ),
]
CameraLayoutOption = Annotated[
    str | None,
    typer.Option("--layout", metavar="LAYOUT", help=f"The mosaic of a camera whose model is not known: {LAYOUTS_HELP}"),
]
ExposureOption = Annotated[
    float | None,
    typer.Option("--exposure-ms", metavar="MS", help="The exposure time to set. By default, the camera keeps its own."),
]
TriggerOption = Annotated[
    str | None,
    typer.Option("--trigger", metavar="LINE", help="Expose at pulses on this input, such as Line0 or Line0:falling."),
]
StrobeOption = Annotated[
    str | None,
    typer.Option("--strobe", metavar="LINE", help="Signal exposures on this output, such as Line1 or Line1:inverted."),
]
GainOption = Annotated[
    float | None, typer.Option("--gain-db", metavar="DB", help="The gain to set. By default, the camera keeps its own.")
]

_BITS_HELP = "The depth of 16-bit samples, or of floats in counts, such as 12."
BitsOption = Annotated[int | None, typer.Option("--bits", min=8, max=16, metavar="N", help=_BITS_HELP)]
_BLACK_HELP = "The stored value that means no light. By default, what the file records, or 0."
_INSIST_HELP = "Read the files as stated, even where their samples seem to contradict it."
_GAMMA_HELP = "For files tagged with a gamma: undo it, or ignore it if their samples are linear."
_ROWS_HELP = "For FITS files without ROWORDER: top-down or bottom-up."
AllScenesOption = Annotated[
    bool, typer.Option("--all", help="Use every scene, whether it is tagged train, test or neither.")
]
SensorOption = Annotated[
    str | None,
    typer.Option(
        "--layout",
        metavar="LAYOUT",
        help="The sensor to simulate: imx250myr unless the scenes are grey or --mono is set.",
    ),
]
MonoOption = Annotated[bool, typer.Option("--mono", help="Simulate a mono sensor, for which green stands in.")]


@dataclass(frozen=True)
class SceneOptions:
    """Which scenes of a dataset are used, and how their files are read."""

    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Use only scenes with this tag. Repeat to need several."),
    ] = None
    include_flagged: Annotated[
        bool, typer.Option("--include-flagged", help="Also use scenes that failed their checks.")
    ] = False
    bits: BitsOption = None
    black_level: Annotated[float | None, typer.Option("--black-level", min=0, metavar="N", help=_BLACK_HELP)] = None
    angles: Annotated[
        str | None,
        typer.Option("--angles", metavar="A,B,C", help="The angles of each file's pages or channels: 0,45,90,135."),
    ] = None
    axes: Annotated[
        str | None, typer.Option("--axes", metavar="LETTERS", help="The order of an array's axes, such as HWAC.")
    ] = None
    array: Annotated[
        str | None, typer.Option("--array", metavar="NAME", help="Which of a container's arrays to read.")
    ] = None
    row_order: Annotated[str | None, typer.Option("--row-order", metavar="WAY", help=_ROWS_HELP)] = None
    bayer: Annotated[
        str | None,
        typer.Option("--bayer", metavar="ORDER", help="For angle images that hold their Bayer pattern: RGGB, say."),
    ] = None
    gamma: Annotated[str | None, typer.Option("--gamma", metavar="undo|ignore", help=_GAMMA_HELP)] = None
    insist: Annotated[bool, typer.Option("--insist", help=_INSIST_HELP)] = False

    def settings(self) -> dict[str, Any]:
        return vars(self) | {"tags": tuple(self.tags or ())}


def _import_option(flag: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel="Files that do not describe themselves", **limits
    )


@dataclass(frozen=True)
class ImportOptions:
    """But for the first, the fields are named as the keys of an import preset."""

    import_preset: Annotated[
        Path | None,
        _import_option("--import-preset", "FILE", "Saved import settings. The options below override them."),
    ] = None
    layout: Annotated[str | None, _import_option("--layout", "LAYOUT", f"The mosaic: {LAYOUTS_HELP}")] = None
    bits: Annotated[int | None, _import_option("--bits", "N", _BITS_HELP, min=8, max=16)] = None
    alignment: Annotated[
        str | None,
        _import_option("--alignment", "left|right", "Where those bits lie in 16. By default, the samples decide."),
    ] = None
    black_level: Annotated[float | None, _import_option("--black-level", "N", _BLACK_HELP)] = None
    gamma: Annotated[str | None, _import_option("--gamma", "undo|ignore", _GAMMA_HELP)] = None
    size: Annotated[
        str | None, _import_option("--size", "WxH", "The frame size of .raw and .bin files, such as 2448x2048.")
    ] = None
    pixel_format: Annotated[
        str | None,
        _import_option("--pixel-format", "NAME", "Their pixel format, such as Mono8, Mono16 or BayerRG12p."),
    ] = None
    byte_order: Annotated[
        str | None, _import_option("--byte-order", "little|big", "Their byte order. By default, little.")
    ] = None
    header_bytes: Annotated[
        int | None, _import_option("--header-bytes", "N", "How many bytes to skip at their start. By default, 0.")
    ] = None
    trailer_bytes: Annotated[
        int | None, _import_option("--trailer-bytes", "N", "How many bytes to skip after each frame. By default, 0.")
    ] = None
    tiles: Annotated[
        str | None,
        _import_option("--tiles", "A,B,C,D", "For four tiles in one image, their angles row by row: 90,45,135,0."),
    ] = None
    angles: Annotated[
        str | None,
        _import_option("--angles", "A,B,C...", "The angles of a file's pages, planes or channels: 0,45,90,135."),
    ] = None
    axes: Annotated[
        str | None,
        _import_option("--axes", "LETTERS", "An array's axes, such as HWN. N is frames, A angles and C colours."),
    ] = None
    array: Annotated[
        str | None, _import_option("--array", "NAME", "Which array to read, in a MAT, NPZ, HDF5 or FITS file.")
    ] = None
    row_order: Annotated[str | None, _import_option("--row-order", "WAY", _ROWS_HELP)] = None
    series: Annotated[
        bool | None, _import_option("--series", "", "Take a folder's numbered frames for one series in time.")
    ] = None
    insist: Annotated[bool | None, _import_option("--insist", "", _INSIST_HELP)] = None

    def stated(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(ImportOptions)}
        return {name: value for name, value in values.items() if value is not None}

    def preset(self) -> "ImportPreset":
        from polarlab.processing.files.formats.import_preset import ImportPreset

        stated = self.stated()
        saved = ImportPreset.load(stated.pop("import_preset")) if self.import_preset else ImportPreset()
        return saved.changed(**stated)


@dataclass(frozen=True)
class CameraOptions:
    camera_id: Annotated[
        str | None,
        typer.Option(
            "--camera", metavar="ID", help=f"Use this camera, by its id in `polarlab devices`. {CAMERAS_HELP}"
        ),
    ] = None
    exposure_ms: ExposureOption = None
    gain_db: GainOption = None
    producers: ProducersOption = None

    @property
    def exposure_s(self) -> float | None:
        return None if self.exposure_ms is None else self.exposure_ms / 1000

    def refuse_for_files(self) -> None:
        if self.producers or self.exposure_ms is not None or self.gain_db is not None:
            raise InputError("--cti, --exposure-ms and --gain-db are for cameras. Leave them out.")
