"""`--device`, for every command that can use a GPU."""

import logging
from functools import partial
from typing import Annotated

import typer

from polarlab.app.cli.terminal import print_message, prints_warnings
from polarlab.processing.core.words import in_words
from polarlab.processing.demosaic import METHODS

_ON_GPU = in_words([*METHODS.where(lambda method: bool(method.gpu)), "decoders"], "and")


class _Notices(logging.Handler):
    """Says that the GPU is being tried, or has given way to the CPU."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            print_message(record.getMessage())
        elif not prints_warnings():
            print_message(f"Warning: {record.getMessage()}")


def _choose(context: typer.Context, device: str | None) -> str | None:
    """It holds for all of the command's work, which need not pass it on."""
    logger, notices = logging.getLogger("polarlab.processing.gpu"), _Notices(logging.INFO)
    logger.addHandler(notices)
    context.call_on_close(partial(logger.removeHandler, notices))
    if device is not None:
        from polarlab.processing.gpu import parse_device
        from polarlab.processing.gpu.choice import set_default_device

        set_default_device(parse_device(device.lower()))
        context.call_on_close(partial(set_default_device, None))
    return device


DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="auto|cpu|gpu",
        callback=_choose,
        help=f"Where {_ON_GPU} run. By default auto: on a GPU that agrees with the CPU and is faster.",
    ),
]
