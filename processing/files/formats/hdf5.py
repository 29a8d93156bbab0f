"""Products in HDF5: one dataset an array, with a leading frame axis for a range."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG, COLOUR_NAMES
from polarlab.processing.files.formats.deflating import compressed, in_parallel
from polarlab.processing.files.formats.strips import SummedStrips, bytes_of
from polarlab.processing.images.export_frame import DamagedExportError, ExportFrame, require_match
from polarlab.processing.images.products import MOSAICS, axes_of, planes_in
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.decoding import DAMAGED

_FRAMES = "frame_provenance"
# Training reads small crops, which should not cost a whole frame each. A strip is a whole number of them high.
_CHUNK_SIDE = 256
_MAX_CHUNK_BYTES = 2**28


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


class OwnDatasets:
    """Those at the root that lie in the file itself. Links, and virtual or external storage, would read others."""

    def __init__(self, file: BinaryIO, resources: ExitStack) -> None:
        self.root = resources.enter_context(h5py.File(file, "r"))

    def has(self, name: str) -> bool:
        is_own = type(self.root.get(name, getlink=True)) is h5py.HardLink
        return is_own and isinstance(self.root[name], h5py.Dataset)

    def __getitem__(self, name: str) -> Any:
        require_match(self.has(name), True)
        dataset = self.root[name]
        is_oversized = math.prod(dataset.chunks or ()) * dataset.dtype.itemsize > _MAX_CHUNK_BYTES
        require_match(bool(dataset.is_virtual or dataset.external or is_oversized), False)
        return dataset


class Hdf5Reader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._datasets = OwnDatasets(resources.enter_context(path.open("rb")), resources)

    def description(self, index: int) -> str | None:
        datasets = self._datasets
        text = datasets[_FRAMES].asstr()[index] if index else datasets.root.attrs.get("provenance")
        if not (isinstance(text, str) and text.strip()):
            if any(datasets.has(name) and "planes" in datasets[name].attrs for name in ("raw", "validity")):
                raise DamagedExportError(DAMAGED)
            return None
        return text

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        dataset = self._datasets[name]
        frames = (provenance.frame_count,) if provenance.frame_count > 1 else ()
        described = (frames + provenance.shape_of(name), provenance.type_of(name))
        require_match((dataset.shape, dataset.dtype.name), described)
        return np.asarray(dataset[index if frames else ...], dataset.dtype.name)
