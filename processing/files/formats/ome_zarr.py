"""Products as OME-Zarr 0.5 in one ZIP file: each plane is a named channel, and each frame a time point."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import imagecodecs
import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.deflating import in_parallel
from polarlab.processing.files.formats.strips import Spool, bytes_of, common_type
from polarlab.processing.files.formats.zips import ZipWriter, read_member
from polarlab.processing.images.export_frame import MAX_DESCRIPTION_BYTES, ExportFrame, from_planes, require_match
from polarlab.processing.images.products import MOSAICS
from polarlab.processing.images.provenance import Provenance

_OME_VERSION = "0.5"
_GROUP, _ARRAY = "zarr.json", "0/zarr.json"
_MAX_CHUNK_SIDE = 1280
_BLOSC_HEAD_BYTES = 16
_AXES = {"t": "time", "c": "channel", "y": "space", "x": "space"}
_RANGES = {"s0": (0.0, 2.0), "s1": (-1.0, 1.0), "s2": (-1.0, 1.0), "s3": (-1.0, 1.0), "aop": (0.0, 180.0)}
_RANGES |= {"ellipticity": (-45.0, 45.0), "handedness": (-1.0, 1.0)}
_COLOURS = {"R": "FF0000", "G": "00FF00", "B": "0000FF"}


@contextmanager
def writing(path: Path) -> Iterator[Callable[[ExportFrame], None]]:
    indices = count()

    def append(frame: ExportFrame) -> None:
        index, described = next(indices), frame.provenance
        encode = partial(_encoded, _chunk_shape(described), common_type(described), frame.compression)
        with Spool(frame, path.parent) as spool:
            if index == 0:
                archive.add(_GROUP, json.dumps(_group(spool)).encode())
                archive.add(_ARRAY, json.dumps(_array(described, frame.compression)).encode())
            for channel, plane in enumerate(spool.planes):
                places = _chunks(described, index, channel)
                parts = map(spool.plane(plane).__getitem__, places.values())
                for name, chunk in zip(places, in_parallel(encode, parts), strict=True):
                    archive.add(name, chunk)
            archive.add(_provenance_name(index), spool.provenance.to_json().encode())

    with path.open("wb") as file:
        archive = ZipWriter(file)
        yield append
        comment = {"version": _OME_VERSION, "zipFile": {"centralDirectory": {"jsonFirst": True}}}
        archive.finish(json.dumps({"ome": comment}).encode())


def _provenance_name(index: int) -> str:
    """Within the array's folder, where Zarr's readers look for no nodes."""
    return f"0/provenance/{index}.json"


def _chunk_shape(provenance: Provenance) -> tuple[int, ...]:
    """Chunks at the edge are stored whole, so each side is shared out evenly."""
    return tuple(math.ceil(side / math.ceil(side / _MAX_CHUNK_SIDE)) for side in provenance.shape_of("raw"))


def _chunks(provenance: Provenance, index: int, channel: int) -> dict[str, tuple[slice, slice]]:
    """Of one plane: their names, and their rows and columns."""
    rows, columns = (
        [slice(start, min(start + step, side)) for start in range(0, side, step)]
        for side, step in zip(provenance.shape_of("raw"), _chunk_shape(provenance), strict=True)
    )
    places = product(enumerate(rows), enumerate(columns))
    return {f"0/c/{index}/{channel}/{y}/{x}": (high, wide) for (y, high), (x, wide) in places}


def _encoded(shape: tuple[int, ...], dtype: np.dtype[Any], compress: bool, part: Array) -> bytes | memoryview:
    chunk = np.zeros(shape, dtype)
    chunk[: part.shape[0], : part.shape[1]] = part
    if not compress:
        return bytes_of(chunk)
    options: dict[str, Any] = {"compressor": "zstd", "shuffle": 1, "typesize": dtype.itemsize, "numthreads": 1}
    return bytes(imagecodecs.blosc_encode(bytes(bytes_of(chunk)), 1, **options))


def _group(first: Spool) -> dict[str, Any]:
    provenance = first.provenance
    white_level = provenance.frame.white_level if provenance.frame else 1
    ranges = _RANGES | dict.fromkeys(MOSAICS, (0.0, white_level))

    def channel(label: str, array: str) -> dict[str, Any]:
        low, high = ranges.get(array, (0, 1))
        window = {"min": low, "max": high, "start": low, "end": high}
        return {"label": label, "color": _COLOURS.get(label.partition(".")[2], "FFFFFF"), "window": window}

    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1.0] * len(_AXES)}]}
    image = {
        "version": _OME_VERSION,
        "multiscales": [{"axes": [{"name": name, "type": kind} for name, kind in _AXES.items()], "datasets": [level]}],
        "omero": {"channels": [channel(plane.label, plane.array) for plane in first.planes]},
    }
    return {"zarr_format": 3, "node_type": "group", "attributes": {"ome": image, "polarlab": provenance.model_dump()}}


def _array(provenance: Provenance, compress: bool) -> dict[str, Any]:
    dtype = common_type(provenance)
    codecs: list[dict[str, Any]] = [{"name": "bytes", "configuration": {"endian": "little"}}]
    if compress:
        blosc = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "typesize": dtype.itemsize, "blocksize": 0}
        codecs.append({"name": "blosc", "configuration": blosc})
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [provenance.frame_count, len(provenance.planes), *provenance.shape_of("raw")],
        "data_type": dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, 1, *_chunk_shape(provenance)]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": 0,
        "codecs": codecs,
        "dimension_names": list(_AXES),
    }


class OmeZarrReader:
    """Reads the layout that `writing` makes."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._archive = resources.enter_context(ZipFile(path))
        # The comment ends the file, and `zipfile` overlooks it if that is cut short.
        json.loads(self._archive.comment or "null")

    def description(self, index: int) -> str | None:
        is_ours = "polarlab" in json.loads(self._text(_GROUP)).get("attributes", {})
        return self._text(_provenance_name(index)) if is_ours else None

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        stored = json.loads(self._text(_ARRAY))
        is_compressed = len(stored["codecs"]) > 1
        if stored != _array(provenance, is_compressed):
            raise InputError("Another program has changed its chunks or their type. Open the export as it was written.")
        shape, dtype = _chunk_shape(provenance), common_type(provenance).newbyteorder("<")
        size_bytes = math.prod(shape) * dtype.itemsize

        def read_chunk(member: str) -> Array:
            content = read_member(self._archive, member, size_bytes + _BLOSC_HEAD_BYTES)
            if is_compressed:
                # The head says what it unpacks to.
                require_match(int.from_bytes(content[4:8].tobytes(), "little"), size_bytes)
                content = np.frombuffer(imagecodecs.blosc_decode(content.tobytes()), np.uint8)
            return content.view(dtype).reshape(shape)

        def read_plane(label: str) -> Array:
            plane = np.empty(provenance.shape_of("raw"), dtype)
            for member, place in _chunks(provenance, index, provenance.planes.index(label)).items():
                part = plane[place]
                part[...] = read_chunk(member)[: part.shape[0], : part.shape[1]]
            return plane

        return from_planes(name, provenance, read_plane)

    def _text(self, member: str) -> str:
        return read_member(self._archive, member, MAX_DESCRIPTION_BYTES).tobytes().decode()
