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
