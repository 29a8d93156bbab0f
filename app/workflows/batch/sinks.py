"""Writing a batch's outputs behind its back: one thread writes, and another waits for the disk and renames."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock

from polarlab.app.workflows.batch.plan import Target
from polarlab.app.workflows.batch.report import OutputOutcome
from polarlab.app.workflows.batch.sources import explain
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.images.saving import Exportable, ExportWriter, open_export_writer

# Files that are written, but not yet known to be on the disk.
_MAX_UNFLUSHED = 2


class Sink:
    """A target while it is being written."""

    def __init__(self, target: Target, overwrite: bool) -> None:
        self.target, self._overwrite = target, overwrite
        self._resources, self._lock = ExitStack(), Lock()
        self._writer: ExportWriter | None = None
        self._files = self._size_bytes = self._failed_frames = 0
        self._failure, self._has_stopped = "", False

    def needs(self, index: int) -> bool:
        return not self._has_stopped and self.target.needs(index)

    def write(self, index: int, item: Exportable | str) -> Callable[[], None] | None:
        """Text says why there is no frame. After a file's last frame, the function that is returned completes it."""
        if isinstance(item, str):
            self._fail(item)
            self.abandon()
            return None
        target, source, kind = self.target, self.target.source, self.target.kind
        path, frames = target.path_of(index), range(index, index + 1) if target.is_series else source.frames
        try:
            if self._writer is None:
                opening = open_export_writer(
                    path,
                    kind.format.name,
                    len(frames),
                    products=kind.products,
                    settings=kind.figure,
                    experiment=kind.experiment,
                    fps=kind.fps,
                    request=target.request_of(index),
                    overwrite=self._overwrite,
                )
                self._writer = self._resources.enter_context(opening)
            self._writer.write(item, source.file_of(index), source.place_of(index))
        except Exception as error:
            self.abandon()
            self._fail_by(error)
            return None
        if index != frames[-1]:
            return None
        self._writer, resources = None, self._resources.pop_all()
        return lambda: self._complete(resources, path)

    def _complete(self, resources: ExitStack, path: Path) -> None:
        try:
            resources.close()
            self._files += 1
            self._size_bytes += self.target.kind.size_on_disk(path)
        except Exception as error:
            self._fail_by(error)

    def _fail_by(self, error: Exception) -> None:
        # A full disk would fail every later frame too, each after its demosaicing.
        self._fail(explain(self.target.source.path, error), for_good=not isinstance(error, InputError))

    def _fail(self, message: str, *, for_good: bool = False) -> None:
        with self._lock:
            # A frame that was under way when the output stopped is no fault of its own.
            self._failed_frames += not self._has_stopped
            self._failure = self._failure or message
            self._has_stopped |= for_good or not self.target.is_series

    def abandon(self) -> None:
        """Writers remove their unfinished file when they see an error."""
        self._writer, error = None, CancelledError()
        with suppress(Exception):
            self._resources.__exit__(CancelledError, error, None)

    def outcome(self, fault: str = "") -> OutputOutcome:
        target, more = self.target, self._failed_frames - 1
        if target.failure or not target.files_left:
            return target.forecast()
        if self._files == target.files_left:
            return target.outcome("written", self._files, self._size_bytes)
        message = self._failure + f" {more} more frames failed." * (more > 0) or fault
        return target.outcome("failed" if message else "cancelled", self._files, self._size_bytes, message)


class WriteBehind:
    """Keeps the order in which it is given work. Whatever that work raises, a later call raises again."""

    def __init__(self) -> None:
        self._writing, self._flushing = ThreadPoolExecutor(1, "writing"), ThreadPoolExecutor(1, "flushing")
        self._written: list[Future[None]] = []
        self._unflushed: deque[Future[None]] = deque()

    def write(self, index: int, items: Sequence[tuple[Sink, Exportable | str]]) -> None:
        """Waits for the frame before, so that two are in memory at most: one being solved, and one being written."""
        self.wait_for_writing()
        self._written.append(self._writing.submit(self._write, index, items))

    def then(self, call: Callable[[], None]) -> None:
        """Once all that came before is on the disk."""
        self._written.append(self._writing.submit(lambda: self._unflushed.append(self._flushing.submit(call))))

    def wait_for_writing(self) -> None:
        while self._written:
            self._written.pop(0).result()

    def finish(self) -> None:
        self.wait_for_writing()
        while self._unflushed:
            self._unflushed.popleft().result()

    def close(self) -> None:
        self._writing.shutdown()
        self._flushing.shutdown()

    def _write(self, index: int, items: Sequence[tuple[Sink, Exportable | str]]) -> None:
        for sink, item in items:
            # Each file may be followed by one call of `then`.
            while self._unflushed and (len(self._unflushed) > 2 * _MAX_UNFLUSHED or self._unflushed[0].done()):
                self._unflushed.popleft().result()
            if sink.needs(index) and (complete := sink.write(index, item)):
                self._unflushed.append(self._flushing.submit(complete))
