"""The `polarlab` command.

Commands import the numerical code and Qt inside their functions, so that `--help` and `--version` answer at once.
"""

import logging
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any

import typer

from polarlab.app.cli.calibrate.group import calibrate
from polarlab.app.cli.capture import capture
from polarlab.app.cli.convert import convert
from polarlab.app.cli.devices import devices
from polarlab.app.cli.evaluate import evaluate
from polarlab.app.cli.export_dataset import export_dataset
from polarlab.app.cli.measure.birefringence import measure_bands, measure_birefringence
from polarlab.app.cli.measure.mueller import measure_mueller
from polarlab.app.cli.measure.regions import measure
from polarlab.app.cli.measure.rotation import measure_reference, measure_rotation
from polarlab.app.cli.measure.stokes import measure_stokes
from polarlab.app.cli.measure.views import measure_views
from polarlab.app.cli.merge import merge
from polarlab.app.cli.meta.group import meta
from polarlab.app.cli.record import record
from polarlab.app.cli.terminal import (
    drop_closed_output,
    print_message,
    print_result,
    tolerate_narrow_encodings,
    typed_arguments,
)
from polarlab.app.cli.train import train
from polarlab.app.cli.verify import verify
from polarlab.app.cli.view import view
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.app.workflows.runtime.places import start_logging
from polarlab.drivers.discovery import DRIVERS
from polarlab.processing.core.errors import CancelledError, PolarlabError
from polarlab.processing.core.registry import all_faults

_INTERRUPTED_STATUS = 130
_log = logging.getLogger(__name__)

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
_EPILOGS: dict[object, str] = {devices: f"Drivers: {'; '.join(driver.title for driver in DRIVERS.values())}."}
_MEASURING = (
    measure,
    measure_reference,
    measure_rotation,
    measure_birefringence,
    measure_bands,
    measure_views,
    measure_stokes,
    measure_mueller,
)
for _command in (view, convert, merge, devices, record, capture, *_MEASURING, verify, train, evaluate, export_dataset):
    app.command(epilog=_EPILOGS.get(_command))(_command)
app.add_typer(calibrate, name="calibrate")
app.add_typer(meta, name="meta")


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """See, capture, measure and export with polarization cameras. Without a command, open the window."""
    if show_version:
        print_result(f"polarlab {version('polarlab')}")
        raise typer.Exit
    start_logging()
    if context.invoked_subcommand is None:
        view()


@cache
def _parser() -> Any:
    """A script may run many commands."""
    return typer.main.get_command(app)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its status. Whatever goes wrong ends in one line."""
    tolerate_narrow_encodings()
    # Until the log file is opened, a record that fails to load is reported on standard error.
    all_faults()
    if arguments is None:
        arguments = typed_arguments()
    try:
        status = _parser().main(arguments, prog_name="polarlab", standalone_mode=False)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "polarlab")
        print_message(f"Error: {error.format_message()} (See `{command} --help`.)")
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED_STATUS
    except CancelledError as error:
        print_message(error)
        return _INTERRUPTED_STATUS
    except Exception as error:
        if drop_closed_output(error):
            return 1
        if isinstance(error, PolarlabError):
            _log.info("The command stopped: %s", error)
        else:
            _log.error("The command failed", exc_info=error)
        print_message(f"Error: {operator_message(error)}")
        return 1
    if status == _INTERRUPTED_STATUS:
        print_message("Cancelled.")
    return int(status or 0)
