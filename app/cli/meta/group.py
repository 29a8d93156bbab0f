"""`polarlab meta`."""

import typer

from polarlab.app.cli.meta.evaluate import evaluate, simulate
from polarlab.app.cli.meta.export import export
from polarlab.app.cli.meta.lab import calibrate, decode
from polarlab.app.cli.meta.library import library
from polarlab.app.cli.meta.train import train

meta = typer.Typer(help="Design, score, simulate and export a metasurface full-Stokes camera.")
meta.command()(library)
meta.command()(train)
meta.command()(evaluate)
meta.command()(simulate)
meta.command()(export)
meta.command()(calibrate)
meta.command()(decode)
