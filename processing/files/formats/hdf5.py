"""Products in HDF5: one dataset an array, with a leading frame axis for a range."""

import io
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import count, product
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG, COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.deflating import compressed, in_parallel
from polarlab.processing.files.formats.strips import SummedStrips, bytes_of
from polarlab.processing.files.stores.hdf5 import hdf5_arrays
from polarlab.processing.images.export_frame import MISMATCH, DamagedExportError, ExportFrame, require_match
from polarlab.processing.images.products import MOSAICS, axes_of, planes_in
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.decoding import DAMAGED

_FRAMES = "frame_provenance"
# Training reads small crops, which should not cost a whole frame each. A strip is a whole number of them high.
_CHUNK_SIDE = 256
_HEAP_START = b"GCOL\x01\0\0\0"


class _FailingLater(io.FileIO):
    """Keeps a failure from HDF5, which would hide the cause and then be unable to close the file."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        left = whole = memoryview(content).cast("B")
        try:
            while left and self.failure is None:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0

    def raise_failure(self) -> None:
        if self.failure is not None:
            raise self.failure


@contextmanager
def writing(path: Path) -> Iterator[Callable[[ExportFrame], None]]:
    indices = count()

    def append(frame: ExportFrame) -> None:
        index, is_stack = next(indices), frame.provenance.frame_count > 1
        if index == 0:
            _create_datasets(file, frame)
        for rows, arrays in (summed := SummedStrips(frame)):
            for name, values in arrays.items():
                _write_chunks(file[name], (index,) * is_stack, rows.start, values)
                stream.raise_failure()
        description = summed.provenance.to_json()
        if index == 0:
            file.attrs["provenance"] = description
        if is_stack:
            file[_FRAMES][index] = description

    with _FailingLater(path, "w+") as stream:
        try:
            with h5py.File(stream, "w", rdcc_nbytes=0) as file:
                yield append
        finally:
            stream.raise_failure()


def _create_datasets(file: h5py.File, first: ExportFrame) -> None:
    provenance = first.provenance
    frames = (provenance.frame_count,) if provenance.frame_count > 1 else ()
    if frames:
        file.create_dataset(_FRAMES, frames, h5py.string_dtype())
    filters = {"shuffle": True, "compression": "gzip", "compression_opts": 1} if first.compression else {}
    for name in provenance.arrays:
        shape, dtype = provenance.shape_of(name), np.dtype(provenance.type_of(name)).newbyteorder("<")
        # Chunks at the edge are stored whole, so the width is shared out evenly.
        width = math.ceil(shape[1] / math.ceil(shape[1] / _CHUNK_SIDE))
        chunk = (1,) * len(frames) + (min(shape[0], _CHUNK_SIDE), width, *shape[2:])
        dataset = file.create_dataset(name, frames + shape, dtype, chunks=chunk, fill_time="never", **filters)
        dataset.attrs["axes"] = ",".join(("frame",) * len(frames) + axes_of(name))
        dataset.attrs["planes"] = ",".join(plane.label for plane in planes_in([name], provenance.colours))
        if name not in MOSAICS:
            dataset.attrs["definition"] = provenance.conventions[name]
            dataset.attrs["colours"] = ",".join(COLOUR_NAMES[provenance.colours])
        if name == "channels":
            dataset.attrs["angles_deg"] = ANGLES_DEG


def _write_chunks(dataset: Any, frame: tuple[int, ...], top: int, strip: Array) -> None:
    """The library would cut and compress them on one core."""
    shape = dataset.chunks[len(frame) :]
    corners = list(product(range(0, strip.shape[0], shape[0]), range(0, strip.shape[1], shape[1])))
    parts = (strip[y : y + shape[0], x : x + shape[1]] for y, x in corners)
    chunks = in_parallel(partial(_chunk, shape, bool(dataset.compression)), parts)
    for (y, x), chunk in zip(corners, chunks, strict=True):
        dataset.id.write_direct_chunk((*frame, top + y, x, *[0] * (len(shape) - 2)), chunk)


def _chunk(shape: tuple[int, ...], compress: bool, part: Array) -> bytes | memoryview:
    if part.shape != shape:
        part = np.pad(part, [(0, whole - own) for whole, own in zip(shape, part.shape, strict=True)])
    content = bytes_of(part)
    # The shuffle filter puts every sample's first byte first, then every second byte, and so on.
    return compressed(bytes_of(np.frombuffer(content, np.uint8).reshape(-1, part.itemsize).T)) if compress else content


class _HeapChecking(io.FileIO):
    """Looks at each heap of text before HDF5 does, which would walk one with zeros in it for ever."""

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), 0
        block = memoryview(buffer).cast("B")
        while count < len(block) and (more := super().readinto(block[count:])):
            count += more
        if block[: len(_HEAP_START)] == _HEAP_START:
            self._require_sound_heap(start)
            self.seek(start + count)
        return count

    def _require_sound_heap(self, start: int) -> None:
        """It and each of its objects begin with 16 bytes that end in a size. The free space is object 0."""
        self.seek(start)
        end, position = start + struct.unpack("<8xQ", self.read(16))[0], start + 16
        while position + 16 <= end:
            self.seek(position)
            number, size = struct.unpack("<H6xQ", self.read(16))
            size = 16 + size + -size % 8 if number else size
            if not 16 <= size <= end - position:
                raise DamagedExportError(DAMAGED)
            position += size


class Hdf5Reader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._file = resources.enter_context(h5py.File(resources.enter_context(_HeapChecking(path)), "r"))
        self._arrays = cache(partial(hdf5_arrays, path, resources.enter_context(ExitStack())))

    def description(self, index: int) -> str | None:
        text = self._of_later_frame(index) if index else self._file.attrs.get("provenance")
        if isinstance(text, str) and text.strip():
            return text
        # Its raw mosaic must never pass for another program's.
        if any(self._holds(name) and "planes" in self._file[name].attrs for name in ("raw", "validity")):
            raise DamagedExportError(DAMAGED)
        return None

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        require_match(name in self._arrays(), True)
        stored, shape = self._arrays()[name], provenance.shape_of(name)
        frames = (provenance.frame_count,) if provenance.frame_count > 1 else ()
        require_match((stored.shape, stored.dtype.name), (frames + shape, provenance.type_of(name)))
        try:
            values = stored.read((slice(index, index + 1),) * len(frames) + (slice(None),) * len(shape))
        except InputError as error:  # Its advice is for a camera's frames.
            raise InputError(MISMATCH) from error
        return np.asarray(values, stored.dtype.name).reshape(shape)

    def _holds(self, name: str) -> bool:
        """Links, and virtual or external storage, would read other files."""
        if type(self._file.get(name, getlink=True)) is not h5py.HardLink:
            return False
        return isinstance(found := self._file[name], h5py.Dataset) and not (found.is_virtual or found.external)

    def _of_later_frame(self, index: int) -> object:
        require_match(self._holds(_FRAMES), True)
        return self._file[_FRAMES].asstr()[index]
