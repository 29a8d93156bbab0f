"""A frame on its way into a file: summed as it passes, and put into the order that the format stores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from isal import isal_zlib

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.closing import Closing
from polarlab.processing.images.export_frame import ExportFrame
from polarlab.processing.images.products import Plane, planes_in
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.writing import PARTIAL_PREFIX


def bytes_of(values: Array) -> memoryview:
    """Little-endian and in C order, copied only if they are not."""
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def crc32_of(values: Array, before: int = 0) -> int:
    return isal_zlib.crc32(bytes_of(values), before)


class SummedStrips:
    """One pass over a frame's strips. Each is summed on another thread while it is written."""

    def __init__(self, frame: ExportFrame) -> None:
        self._frame = frame
        self.checksums = dict.fromkeys(frame.provenance.arrays, 0)

    def __iter__(self) -> Iterator[tuple[slice, Mapping[str, Array]]]:
        with ThreadPoolExecutor(1, "checksums") as pool:
            for rows, arrays in self._frame.strips():
                summing = pool.submit(self._add, arrays)
                yield rows, arrays
                summing.result()

    def _add(self, arrays: Mapping[str, Array]) -> None:
        for name, values in arrays.items():
            self.checksums[name] = crc32_of(values, self.checksums[name])

    @property
    def provenance(self) -> Provenance:
        """With the checksums, once the pass is over."""
        return self._frame.provenance.with_checksums(self.checksums)


class Spool(Closing):
    """For formats that store one whole plane after another, or with `by_array`, one array after another.

    A frame that is not in memory waits in a temporary file in `folder`, since the system's own may be small, or RAM.
    """

    def __init__(self, frame: ExportFrame, folder: Path, *, by_array: bool = False) -> None:
        self._whole = frame.arrays if frame.is_whole else None
        self._file = None if frame.is_whole else TemporaryFile(dir=folder, prefix=PARTIAL_PREFIX)  # noqa: SIM115
        self._stored: dict[str, list[tuple[int, tuple[int, ...]]]] = defaultdict(list)
        self.planes = list(planes_in(frame.provenance.arrays, frame.provenance.colours))
        summed = SummedStrips(frame)
        try:
            for _, arrays in summed:
                pieces = arrays if by_array else {plane.label: plane.of(arrays[plane.array]) for plane in self.planes}
                for key, values in pieces.items():
                    self._store(key, values)
        except BaseException:
            self.close()
            raise
        self.provenance = summed.provenance

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def plane(self, plane: Plane) -> Array:
        """(H, W), and not always contiguous."""
        if self._whole is not None:
            return plane.of(self._whole[plane.array])
        values, top = np.empty(self.provenance.shape_of("raw"), self.provenance.type_of(plane.array)), 0
        for strip in self._strips(plane.label, plane.array):
            values[top : (top := top + len(strip))] = strip
        return values

    def strips_of(self, array: str) -> Iterator[Array]:
        return self._strips(array, array) if self._whole is None else iter([self._whole[array]])

    def range_of(self, array: str) -> tuple[float, float]:
        """The least and greatest value of all its planes, or NaN."""
        labels = [plane.label for plane in self.planes if plane.array == array]
        spooled = (strip for label in labels for strip in self._strips(label, array))
        ends = np.array([(each.min(), each.max()) for each in ([self._whole[array]] if self._whole else spooled)])
        return float(ends.min()), float(ends.max())

    def _store(self, key: str, values: Array) -> None:
        if self._file is not None:
            self._stored[key].append((self._file.tell(), values.shape))
            self._file.write(bytes_of(values))

    def _strips(self, key: str, array: str) -> Iterator[Array]:
        assert self._file is not None
        dtype = np.dtype(self.provenance.type_of(array)).newbyteorder("<")
        for start, shape in self._stored[key]:
            self._file.seek(start)
            yield np.frombuffer(self._file.read(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def bands(values: Array, band_bytes: int = 2**20) -> Iterator[Array]:
    """Whole rows, few enough to stay in the cache."""
    rows = max(band_bytes // values[0].nbytes, 1)
    return (values[top : top + rows] for top in range(0, len(values), rows))


def common_type(provenance: Provenance) -> np.dtype[np.generic]:
    """OME gives all channels one type."""
    return np.result_type(*map(provenance.type_of, provenance.arrays))
