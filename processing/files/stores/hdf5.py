"""Arrays in HDF5 files, which MATLAB's version 7.3 files also are."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numpy as np
from h5py import h5a, h5g, h5t, h5z

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.stores.stored_array import StoredArray, require_listable, require_unpackable
from polarlab.processing.storage.decoding import DAMAGED, read_bytes

_SAME_LENGTH = {h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32}
_UNPACKERS: dict[int, Callable[..., Any]] = {
    h5z.FILTER_DEFLATE: imagecodecs.deflate_decode,
    h5z.FILTER_LZF: imagecodecs.lzf_decode,
}
_MAX_CHUNKS = 10**6
_CHECKSUM_BYTES = 4
_CACHE_BYTES, _CACHE_SLOTS = 2**28, 10_007
"""A chunk often spans several frames, and should be unpacked once for them all."""
_UNWRITTEN = "A part of it was never written, as when a recording stops early. Leave out the frames from there on."


def hdf5_arrays(path: Path, resources: ExitStack) -> dict[str, StoredArray]:
    """Only hard links are followed, since the others may lead out of the file."""
    stream = resources.enter_context(path.open("rb"))
    file = resources.enter_context(h5py.File(stream, "r", rdcc_nbytes=_CACHE_BYTES, rdcc_nslots=_CACHE_SLOTS))
    is_matlab = path.suffix.lower() == ".mat" or read_bytes(path, 0, 6) == b"MATLAB"
    arrays: dict[str, StoredArray] = {}

    @lru_cache(1)  # Each open dataset holds a cache.
    def opened(reference: Any) -> _Dataset:
        return _Dataset(file[reference])

    def add(name: str, found: Any) -> None:
        if not isinstance(found, h5py.Dataset) or name.startswith("#") or not found.shape:
            return
        require_listable(len(arrays))
        kind = found.id.get_type().get_class()
        if kind in (h5t.INTEGER, h5t.FLOAT):
            arrays[name] = _stored(opened, found, is_matlab)
        elif kind == h5t.REFERENCE and _matlab_class(found) == "cell":
            require_listable(len(arrays) + found.size)
            for number, reference in enumerate(_Dataset(found).read((slice(None),) * found.ndim).flat, 1):
                if isinstance(cell := file[reference], h5py.Dataset) and cell.dtype.kind in "uif":
                    arrays[f"{name}/{number}"] = _stored(opened, cell, is_matlab)

    file.visititems(lambda name, found: add(name if isinstance(name, str) else name.decode("latin-1"), found))
    return arrays


def _stored(opened: Callable[[Any], "_Dataset"], dataset: Any, is_matlab: bool) -> StoredArray:
    """MATLAB and Octave store columns first, so HDF5 shows their axes reversed."""
    matlab_class = _matlab_class(dataset)
    is_octave = (
        dataset.name.endswith("/value") and "OCTAVE_NEW_FORMAT" in dataset.parent.attrs if not is_matlab else False
    )
    dtype = np.dtype(np.bool_) if matlab_class == "logical" else dataset.dtype
    reference = dataset.ref

    def read(key: tuple[slice, ...]) -> Array:
        return opened(reference).read(key)

    def may_be_transposed(height: int, width: int) -> bool:
        """Sensors are wider than tall. A square tells nothing, but h5py stamps no time, where MATLAB and Julia do."""
        return height > width or (height == width and opened(reference).has_time_stamp)

    if not (is_matlab or matlab_class or is_octave):
        return StoredArray(dataset.shape, dtype, read, may_be_transposed=may_be_transposed)
    shape, is_text = dataset.shape[::-1], matlab_class == "char"
    return StoredArray(shape, dtype, lambda key: read(key[::-1]).T, is_matlab=True, is_text=is_text)


def _matlab_class(dataset: Any) -> str:
    if "MATLAB_class" not in dataset.attrs:
        return ""
    attribute = h5a.open(dataset.id, b"MATLAB_class")
    if attribute.shape != () or attribute.dtype.kind != "S" or attribute.dtype.itemsize > 64:
        return "unknown"
    return bytes(dataset.attrs["MATLAB_class"]).decode("latin-1")


class _Dataset:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._sound: set[tuple[int, ...]] = set()

    @property
    def has_time_stamp(self) -> bool:
        return bool(h5g.get_objinfo(self._dataset.id).mtime)

    def read(self, key: tuple[slice, ...]) -> Array:
        dataset = self._dataset
        if dataset.is_virtual or dataset.external:
            raise InputError("Its samples are kept in other files, which are never read. Save them in the file itself.")
        if dataset.chunks:
            self._require_sound_chunks(key)
        elif dataset.size and not dataset.id.get_storage_size():
            raise InputError(_UNWRITTEN)
        return np.asarray(dataset[key])

    def _require_sound_chunks(self, key: tuple[slice, ...]) -> None:
        """HDF5 fills in a missing chunk silently, and trusts a compressed one to unpack to the right length."""
        dataset = self._dataset
        settings = dataset.id.get_create_plist()
        filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
        packers = [each for each in filters if each not in _SAME_LENGTH]
        if len(packers) > 1 or not set(packers) <= set(_UNPACKERS):
            raise InputError(
                f"Its compression (HDF5 filter {packers[-1]}) is lossy or not supported. "
                "Save the camera's own samples plainly, or with gzip or LZF."
            )
        if len(self._sound) > _MAX_CHUNKS:
            self._sound.clear()
        size = math.prod(dataset.chunks) * dataset.dtype.itemsize
        require_unpackable(size)
        spans = (part.indices(length) for part, length in zip(key, dataset.shape, strict=True))
        starts = [
            range(low - low % side, high, side) for (low, high, _), side in zip(spans, dataset.chunks, strict=True)
        ]
        if math.prod(map(len, starts)) > _MAX_CHUNKS:
            raise InputError(f"A frame of it lies in over {_MAX_CHUNKS} chunks. Save it with larger ones.")
        packed = np.empty(size + size // 8 + 2**10, np.uint8)
        for start in (each for each in product(*starts) if each not in self._sound):
            try:
                skipped, content = dataset.id.read_direct_chunk(start, out=packed)
            except (RuntimeError, OSError):
                raise InputError(_UNWRITTEN) from None
            for index, each in reversed(list(enumerate(filters))):
                if skipped >> index & 1:
                    continue
                if each == h5z.FILTER_FLETCHER32:
                    content = content[:-_CHECKSUM_BYTES]
                elif each in _UNPACKERS:
                    content = _UNPACKERS[each](content, out=size + _CHECKSUM_BYTES)
            if len(content) != size:
                raise InputError(DAMAGED)
            self._sound.add(start)
