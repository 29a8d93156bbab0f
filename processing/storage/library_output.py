"""Keeping a library's own complaints off the terminal, where it has no switch for them."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from tempfile import TemporaryFile
from threading import Lock
from typing import IO

_STDERR = 2
_lock = Lock()


@contextmanager
def without_lines(unwanted: re.Pattern[bytes]) -> Iterator[None]:
    """Of Python's standard output and C's standard error. What other threads print meanwhile is passed on after."""
    with _lock, ExitStack() as resources:
        printed = io.StringIO()
        resources.callback(_print_again, printed, unwanted)
        resources.enter_context(redirect_stdout(printed))
        with suppress(OSError):  # A window may have no terminal, and the disk no room.
            original = resources.enter_context(os.fdopen(os.dup(_STDERR), "wb", buffering=0))
            held = resources.enter_context(TemporaryFile())
            os.dup2(held.fileno(), _STDERR)
            resources.callback(_restore_stderr, original, held, unwanted)
        yield


def _print_again(printed: io.StringIO, unwanted: re.Pattern[bytes]) -> None:
    for line in printed.getvalue().splitlines(keepends=True):
        if not unwanted.search(line.encode(errors="replace")):
            print(line, end="")


def _restore_stderr(original: IO[bytes], held: IO[bytes], unwanted: re.Pattern[bytes]) -> None:
    os.dup2(original.fileno(), _STDERR)
    held.seek(0)
    with suppress(OSError):
        original.writelines(line for line in held if not unwanted.search(line))
