"""How commands talk: results on standard output; progress, notes and errors on standard error."""

import io
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from rich import progress as bars
from rich.console import Console

_PLAIN_PROGRESS_INTERVAL_S = 5.0


def print_result(text: object) -> None:
    print(text, flush=True)


def print_message(text: object) -> None:
    """One line on standard error, whatever line breaks a file name or a library put into it."""
    print(" ".join(str(text).splitlines()), file=sys.stderr, flush=True)


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a `Progress` callback. A terminal gets a bar, and a pipe or log gets a line now and then."""
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _plain_progress(description)
        return
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    # Results are routed above the bar only where they would land on the same screen.
    with bars.Progress(
        *columns,
        bars.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(description, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


@contextmanager
def cancel_on_interrupt() -> Iterator[Event]:
    """Yield an event that Ctrl+C sets. A second Ctrl+C interrupts at once."""
    cancel = Event()

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        cancel.set()

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def show_warnings() -> Iterator[None]:
    """Print what Polarlab logs as a warning, as well as logging it."""
    logger, handler = logging.getLogger("polarlab"), _WarningPrinter(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def tolerate_narrow_encodings() -> None:
    """Escape what a legacy code page cannot show, such as × or a Japanese file name, instead of failing."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(f"Warning: {record.getMessage()}")


def _plain_progress(description: str) -> Callable[[float], None]:
    last_shown_s = time.monotonic()

    def report(fraction: float) -> None:
        nonlocal last_shown_s
        if time.monotonic() - last_shown_s >= _PLAIN_PROGRESS_INTERVAL_S:
            last_shown_s = time.monotonic()
            print_message(f"{description}: {fraction:.0%}")

    return report
