"""How commands talk: results on standard output; progress, notes and errors on standard error."""

import errno
import glob
import io
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from types import FrameType

from rich import progress as bars
from rich.console import Console

from polarlab.processing.core.errors import InputError

PLAIN_PROGRESS_INTERVAL_S = 5.0
# Ctrl+C, a job scheduler's request to end, and on Windows Ctrl+Break.
_INTERRUPTS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


def typed_arguments() -> list[str]:
    """Neither cmd nor PowerShell expands wildcards for a program."""
    return expand_wildcards(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Only `*`, `?` and `~`. Brackets and dollars, which Typer would expand too, are common in Windows names."""
    expanded = []
    for word in map(os.path.expanduser, arguments):
        matches = glob.glob(word.replace("[", "[[]"), recursive=True) if {"*", "?"} & set(word) else []  # noqa: PTH207
        expanded += sorted(matches) or [word]
    return expanded


def print_result(text: object) -> None:
    print(text, flush=True)


def print_message(text: object) -> None:
    """One line on standard error, whatever line breaks a file name or a library put into it."""
    print(" ".join(str(text).splitlines()), file=sys.stderr, flush=True)


def drop_closed_output(error: BaseException) -> bool:
    """Whether `error` says that the reader of the results has left, as `head` does. If so, the rest is dropped.

    Typer handles EPIPE. Windows gives EINVAL, which has other causes too, so one more write must confirm it.
    """
    if not isinstance(error, OSError) or error.errno != errno.EINVAL or error.filename:
        return False
    try:
        print_result("")
    except OSError:
        # Python flushes once more as it exits, and would report that fault.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return True
    return False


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
        for number in _INTERRUPTS:
            signal.signal(number, signal.default_int_handler)
        cancel.set()

    with interrupts_handled_by(on_interrupt):
        yield cancel


@contextmanager
def interrupts_handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in _INTERRUPTS}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def wait_for_operator(instruction: str) -> None:
    print_message(f"{instruction} Then press Enter.")
    try:
        input()
    except EOFError:
        raise InputError("The input ended before Enter was pressed. Run this in a terminal.") from None


@contextmanager
def show_warnings() -> Iterator[None]:
    """Print what Polarlab logs as a warning, as well as logging it."""
    logger, handler = logging.getLogger("polarlab"), _WarningPrinter(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def prints_warnings() -> bool:
    return any(isinstance(handler, _WarningPrinter) for handler in logging.getLogger("polarlab").handlers)


def tolerate_narrow_encodings() -> None:
    """Pipes and files get UTF-8, not Windows's legacy code page. What still cannot be shown is escaped."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(f"Warning: {record.getMessage()}")


def _plain_progress(description: str) -> Callable[[float], None]:
    last_shown_s = time.monotonic()

    def report(fraction: float) -> None:
        nonlocal last_shown_s
        if time.monotonic() - last_shown_s >= PLAIN_PROGRESS_INTERVAL_S:
            last_shown_s = time.monotonic()
            print_message(f"{description}: {fraction:.0%}")

    return report
