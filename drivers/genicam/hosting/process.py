"""A producer's process, as its parent sees it. Every call ends, because a process that overstays is ended."""

import json
import logging
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.genicam.hosting.messages import send

HANG_S = 15.0
"""How long a producer may be silent in a call. It outlasts the retries of a GigE link."""
LOAD_S = 45.0
"""The same for a first call, which also starts Python and loads the maker's libraries."""
CLOSE_S = 3.0

CHILD_ARGUMENTS = ("-P", "-m", "polarlab.drivers.genicam.hosting.child")
_TICK_S = 0.05
_LOGGED_BYTES = 4000
_log = logging.getLogger(__name__)


@dataclass
class _Watch:
    """Its clock adds up ticks, so that a computer that slept or stalled has seen no hang."""

    now_s: float = 0.0
    deadline_s: float = math.inf
    on_tick: Callable[[], None] | None = None
    has_hung: bool = False


class ProducerProcess:
    """For one thread at a time. That thread reads the replies itself, so a frame passes through no other."""

    def __init__(self, label: str, inherited: Sequence[int] = ()) -> None:
        self._label, self._watch, self._lost = label, _Watch(), ""
        self.number = 0
        """Of the last call."""
        try:
            self._output = tempfile.TemporaryFile()  # noqa: SIM115 - open until the process ends
            # Not through multiprocessing, which would run a user's script again.
            self._child = subprocess.Popen(
                [sys.executable, *CHILD_ARGUMENTS],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                pass_fds=inherited,
                # Ctrl+C is for this process to act on, and must not pass for a crash.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise DeviceError(f"{label} could not be started: {error.strerror}. Close other programs.") from error
        watcher = threading.Thread(target=_watch, args=(self._child, self._watch), name="producer: watch", daemon=True)
        watcher.start()
        self.close = weakref.finalize(self, _end, self._child, watcher, self._output, label)
        """Let it close its camera and its producer, for as long as `CLOSE_S`. Safe to call twice."""

    def call(
        self, name: str, arguments: Sequence[Any], patience_s: float, on_tick: Callable[[], None] | None = None
    ) -> dict[str, Any]:
        """The reply. Until it comes, `on_tick` is called now and then on another thread."""
        if self._lost:
            raise DeviceLostError(self._lost)
        child, watch = self._child, self._watch
        assert child.stdin is not None
        assert child.stdout is not None
        self.number += 1
        watch.deadline_s, watch.on_tick = watch.now_s + patience_s, on_tick
        try:
            with suppress(OSError, ValueError):
                send(child.stdin, number=self.number, call=name, arguments=arguments, patience_s=patience_s)
                for line in child.stdout:
                    watch.deadline_s = watch.now_s + patience_s
                    # Others are signs of life, or answer a call that Ctrl+C cut short.
                    if line.startswith(b'{"number": %d,' % self.number) and "busy" not in (reply := json.loads(line)):
                        return reply  # type: ignore[no-any-return]
        finally:
            watch.deadline_s, watch.on_tick = math.inf, None
        raise self._lose(patience_s)

    def _lose(self, patience_s: float) -> DeviceLostError:
        self._output.seek(max(self._output.seek(0, os.SEEK_END) - _LOGGED_BYTES, 0))
        _log.info("%s ended. Its last output: %s", self._label, self._output.read().decode(errors="replace"))
        self.close()
        fate = f"hung for {patience_s:.0f} s" if self._watch.has_hung else f"crashed (status {self._child.returncode})"
        self._lost = f"{self._label} {fate}. If it happens again, install another version of the maker's SDK."
        return DeviceLostError(self._lost)


def _watch(child: "subprocess.Popen[bytes]", watch: _Watch) -> None:
    while child.poll() is None and not watch.has_hung:
        time.sleep(_TICK_S)
        if on_tick := watch.on_tick:
            on_tick()
        watch.now_s += _TICK_S
        if watch.now_s > watch.deadline_s:
            watch.has_hung = True
            child.kill()


def _end(child: "subprocess.Popen[bytes]", watcher: threading.Thread, output: IO[bytes], label: str) -> None:
    assert child.stdin is not None
    assert child.stdout is not None
    with suppress(OSError):
        child.stdin.close()
    try:
        child.wait(CLOSE_S)
    except subprocess.TimeoutExpired:
        _log.info("%s did not close in %.0f s, and was ended.", label, CLOSE_S)
        child.kill()
        with suppress(subprocess.TimeoutExpired):
            child.wait(CLOSE_S)
    if watcher is not threading.current_thread():
        watcher.join(CLOSE_S)
    child.stdout.close()
    output.close()
