"""Options that several commands share."""

from typing import Annotated

import typer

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
