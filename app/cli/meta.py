"""`polarlab meta`."""

import typer

from polarlab.app.cli.meta_library import library
from polarlab.app.cli.meta_train import train

meta = typer.Typer(help="Design, score, simulate and export a metasurface full-Stokes camera.")
meta.command()(library)
meta.command()(train)
