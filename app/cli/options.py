"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from polarlab.processing.files.import_preset import ImportPreset

_IMPORT = "Files that do not describe themselves"

LayoutOption = Annotated[
    str | None,
    typer.Option(
        "--layout",
        metavar="LAYOUT",
        help="For files that do not say it: imx250myr (colour), imx250mzr (mono polarization), mono (plain), "
        "or a cell such as 0,45,135,90:RGGB.",
    ),
]
BitsOption = Annotated[
    int | None,
    typer.Option("--bits", min=8, max=16, metavar="N", help="The depth of the samples in 16-bit files, such as 12."),
]
ImportPresetOption = Annotated[
    Path | None,
    typer.Option(
        "--import-preset", metavar="FILE", help="Saved import settings. Options override them.", rich_help_panel=_IMPORT
    ),
]
AlignmentOption = Annotated[
    str | None,
    typer.Option(
        "--alignment", metavar="left|right", help="Where those bits lie in each 16-bit sample.", rich_help_panel=_IMPORT
    ),
]
BlackLevelOption = Annotated[
    float | None,
    typer.Option("--black-level", metavar="N", help="The stored value that means no light.", rich_help_panel=_IMPORT),
]
SizeOption = Annotated[
    str | None,
    typer.Option("--size", metavar="WxH", help="The frame size of .raw and .bin files.", rich_help_panel=_IMPORT),
]
PixelFormatOption = Annotated[
    str | None,
    typer.Option(
        "--pixel-format",
        metavar="NAME",
        help="Their pixel format, such as Mono8 or BayerRG12p.",
        rich_help_panel=_IMPORT,
    ),
]
ByteOrderOption = Annotated[
    str | None,
    typer.Option(
        "--byte-order", metavar="little|big", help="Their byte order: little unless stated.", rich_help_panel=_IMPORT
    ),
]
HeaderBytesOption = Annotated[
    int | None,
    typer.Option("--header-bytes", metavar="N", help="How many bytes to skip at their start.", rich_help_panel=_IMPORT),
]
TilesOption = Annotated[
    str | None,
    typer.Option(
        "--tiles",
        metavar="A,B,C,D",
        help="For four tiles in one image, their angles row by row.",
        rich_help_panel=_IMPORT,
    ),
]

METHODS_HELP = "bilinear, bicubic, wiener, admm or neural."
BEST_HELP = "By default neural, or admm with a --preset or a model that has no network."
NoiseOption = Annotated[
    str,
    typer.Option(
        "--noise",
        metavar="LEVEL",
        help="What admm and neural remove: auto (from the frame's gain, if it has one), none, a gain such as 24dB, "
        "or SHOT,DARK, the standard deviations at white and at black as shares of white.",
    ),
]

DATASET_HELP = "A Polarlab dataset, a folder of angle images, or Tokyo Tech or KAUST MAT files."
TagsOption = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Use only scenes with this tag. Repeat to need several."),
]
AllScenesOption = Annotated[bool, typer.Option("--all", help="Disregard the train and test tags.")]
FlaggedOption = Annotated[bool, typer.Option("--include-flagged", help="Also use scenes that failed their checks.")]
SensorOption = Annotated[
    str | None,
    typer.Option(
        "--layout",
        metavar="LAYOUT",
        help="The sensor to simulate: imx250myr unless the scenes are grey or --mono is set.",
    ),
]
MonoOption = Annotated[bool, typer.Option("--mono", help="Simulate a mono sensor, for which green stands in.")]


def import_preset_from(file: Path | None, **options: object) -> "ImportPreset":
    """The preset in `file`, overridden by the options that were given, which are named as its keys are."""
    from polarlab.processing.files.import_preset import ImportPreset

    saved = ImportPreset() if file is None else ImportPreset.load(file)
    return saved.changed(**{key: value for key, value in options.items() if value is not None})
