"""Appending frames to a recording."""

import errno
import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

import numpy as np

from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.formats.raw_tiff import RawHeader
from polarlab.processing.files.recording import format as form
from polarlab.processing.files.recording.format import Ending, Losses, PageHead, RecordingHeader
from polarlab.processing.storage.metadata import FrameMetadata
from polarlab.processing.storage.writing import atomic_write, patiently, require_free_name

SYNC_INTERVAL_S = 1.0


def _open_to_append(path: Path) -> FileIO:
    return patiently(lambda: FileIO(path, "r+"))


class _Syncer(threading.Thread):
    """Bounds what a power cut can take. With a thread and a handle of its own, it does not make appends wait."""

    def __init__(self, path: Path) -> None:
        super().__init__(name="recording: sync", daemon=True)
        self.has_news = False
        self._fault: OSError | None = None
        self._ended = threading.Event()
        # Not `os.open`: its text mode makes Windows cut off a last byte of 0x1A.
        self._file = _open_to_append(path)
        self.start()

    def run(self) -> None:
        try:
            while not self._ended.wait(SYNC_INTERVAL_S):
                if self.has_news:
                    self.has_news = False
                    os.fsync(self._file.fileno())
        except OSError as error:
            self._fault = error
        finally:
            with suppress(OSError):
                self._file.close()

    def raise_fault(self) -> None:
        """The system may report a failed write only once, so a later sync that succeeds proves nothing."""
        if self._fault is not None:
            raise self._fault

    def end(self) -> None:
        self._ended.set()
        self.join()


class RecordingWriter:
    """For one thread. The file appears with its first frame, so a failed start replaces and leaves nothing."""

    def __init__(self, path: Path, header: RecordingHeader, *, overwrite: bool = False) -> None:
        require_free_name(path, overwrite=overwrite)
        self.path = path
        self.frames = 0
        self._overwrite = overwrite
        self._header, self._header_text = header, header.to_json().encode()
        self._file: FileIO | None = None
        self._syncer: _Syncer | None = None
        self._end = form.first_page_offset(len(self._header_text))
        self._last_link_at = 0
        self._head_bytes = 0
        self._table = form.RunTable()

    def append(self, frame: RawFrame) -> None:
        """After a fault the earlier frames are still whole, and `finish` may be tried."""
        frame = frame.uncorrected().unsteadied()
        pixels = np.ascontiguousarray(frame.pixels, frame.pixels.dtype.newbyteorder("<"))
        description = RawHeader(
            polarlab_version=self._header.polarlab_version,
            frame=FrameMetadata.of(frame),
            samples_crc32=form.samples_crc32(pixels),
        )
        text = description.to_json().encode()
        # Heads never shrink, so that a number with fewer digits does not start a new run.
        self._head_bytes = max(self._head_bytes, form.padded(form.DESCRIPTION_AT + len(text) + 1))
        shape = frame.height, frame.width
        head = PageHead(self._head_bytes, pixels.nbytes, self.frames, frame.frame_id, shape, pixels.dtype.str, text)
        parts = (
            memoryview(head.packed(self._end, len(self._header_text))),
            pixels.reshape(-1).view(np.uint8).data,
            memoryview(bytes(head.page_bytes - head.head_bytes - head.pixel_bytes)),
        )
        directory_at = self._end + form.PREFIX.size
        with self._explaining_faults():
            if self._syncer is not None:
                self._syncer.raise_fault()
            if self.frames == 0:
                self._create(directory_at, parts)
            else:
                self._write_at(self._end, *parts)
                # Linked last, so that other programs never follow a link to half a frame.
                self._write_at(self._last_link_at, form.LINK.pack(directory_at))
        self._table.add(head.page_bytes, frame.frame_id)
        self._last_link_at = self._end + form.LINK_AT
        self._end += head.page_bytes
        self.frames += 1
        if self._syncer is not None:
            self._syncer.has_news = True

    def finish(
        self,
        losses: Losses | None = None,
        stopped_by: str | None = None,
        trigger_index: int | None = None,
        gaps: tuple[tuple[int, int], ...] = (),
    ) -> None:
        """Mark the recording as finished, wait until it is on the disk, and close it."""
        if self._file is None:
            return
        ending = Ending(
            frames=self.frames,
            losses=losses or Losses(),
            stopped_by=stopped_by,
            runs=self._table.runs(),
            trigger_index=trigger_index,
            gaps=gaps,
        )
        text = ending.to_json().encode()
        try:
            with self._explaining_faults():
                if self._syncer is not None:
                    self._syncer.end()
                    self._syncer.raise_fault()
                self._file.truncate(self._end)
                # The ending must not reach the disk before the frames that it vouches for.
                os.fsync(self._file.fileno())
                self._write_at(self._end, text + form.FOOTER.pack(form.ENDING_MARK, len(text), zlib.crc32(text)))
                os.fsync(self._file.fileno())
        finally:
            self.close()

    def close(self) -> None:
        """Without `finish`, this leaves a recording that reads as cut off."""
        if self._syncer is not None:
            self._syncer.end()
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                file.close()

    def _create(self, directory_at: int, first_page: tuple[memoryview, ...]) -> None:
        text = self._header_text
        opening = form.OPENING.pack(form.TIFF_SIGNATURE, directory_at, form.RECORDING_MARK, len(text), zlib.crc32(text))
        with atomic_write(self.path, overwrite=self._overwrite) as file:
            file.write((opening + text).ljust(self._end, b"\0"))
            file.writelines(first_page)
        self._file = _open_to_append(self.path)
        self._syncer = _Syncer(self.path)

    def _write_at(self, offset: int, *parts: bytes | memoryview) -> None:
        if self._file is None:
            raise PolarlabError(f"The recording {self.path} is closed. Start a new one.")
        self._file.seek(offset)
        for part in parts:
            rest = memoryview(part)
            while rest:
                rest = rest[self._file.write(rest) :]

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = {
                errno.ENOSPC: "the disk is full. Free some space or choose another disk.",
                errno.EFBIG: "it has reached the largest size allowed there (4 GB on FAT32). Choose another disk.",
            }.get(error.errno or 0, f"{error.strerror or error}. Check the disk and its connection.")
            raise PolarlabError(f"Cannot write {self.path}: {cause}") from error
