"""Products in OME-TIFF: each plane is a named channel, and each frame a time point."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, OmeXml, TiffFile, TiffPage, TiffWriter

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.formats.deflating import compressed, in_parallel
from polarlab.processing.files.formats.strips import Spool, bands, bytes_of, common_type
from polarlab.processing.images.export_frame import DamagedExportError, ExportFrame, from_planes, require_match
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.decoding import DAMAGED

_PAGE_NAME_TAG = 285
_PROVENANCE_TAG = 65200
_CLASSIC_TIFF_BYTES = 2**32 - 2**27
_PAGE_OVERHEAD_BYTES = 2**13


@contextmanager
def writing(path: Path) -> Iterator[Callable[[ExportFrame], None]]:
    tiff: TiffWriter | None = None

    def append(frame: ExportFrame) -> None:
        nonlocal tiff
        dtype, description = common_type(frame.provenance), None
        # OME has none of these.
        dtype = np.dtype({"int64": "float64", "uint64": "float64", "float16": "float32"}.get(dtype.name, dtype))
        with Spool(frame, path.parent) as spool:
            provenance = spool.provenance
            if tiff is None:
                page_bytes = provenance.region[2] * provenance.region[3] * dtype.itemsize + _PAGE_OVERHEAD_BYTES
                # Noise can grow a little when it is compressed.
                size_bytes = provenance.frame_count * len(provenance.planes) * page_bytes * (1 + frame.compression / 8)
                is_big = size_bytes > _CLASSIC_TIFF_BYTES
                tiff = resources.enter_context(TiffWriter(file, bigtiff=is_big, byteorder="<", ome=False, shaped=False))
                description = _ome_xml(provenance, dtype.name)
            tags = [(_PROVENANCE_TAG, "s", 0, provenance.to_json(), True)]
            for plane in spool.planes:
                tiff.write(
                    **_samples(spool.plane(plane), dtype, frame.compression),
                    photometric="minisblack",
                    description=description,
                    software=f"Polarlab {provenance.polarlab_version}",
                    metadata=None,
                    extratags=[(_PAGE_NAME_TAG, "s", 0, plane.label, True), *tags],
                )
                description, tags = None, []

    with path.open("wb") as file, ExitStack() as resources:
        yield append


def _samples(pixels: Array, dtype: np.dtype[Any], compress: bool) -> dict[str, Any]:
    """As tifffile takes them. They come as bytes, since NumPy's own writing does not say that the disk is full."""

    def encoded(band: Array) -> bytes:
        content = bytes_of(np.ascontiguousarray(band, dtype))
        return compressed(content) if compress else bytes(content)

    strips = list(bands(pixels))
    layout = {"compression": COMPRESSION.ADOBE_DEFLATE, "rowsperstrip": len(strips[0])} if compress else {}
    return {"data": in_parallel(encoded, strips), "shape": pixels.shape, "dtype": dtype, **layout}


def _ome_xml(provenance: Provenance, dtype: str) -> str:
    frames, planes, (_, _, width, height) = provenance.frame_count, len(provenance.planes), provenance.region
    # JSON can spell XML's special characters itself, so users' text needs no second kind of escaping.
    description = provenance.to_json().translate({ord(sign): f"\\u{ord(sign):04x}" for sign in "&<>"})
    xml = OmeXml(Creator=f"Polarlab {provenance.polarlab_version}")
    xml.addimage(
        dtype,
        (frames, planes, height, width),
        (frames * planes, 1, 1, height, width, 1),
        axes="TCYX",
        Description=description,
        Channel={"Name": list(provenance.planes)},
    )
    return xml.tostring(declaration=True)


class OmeTiffReader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._tiff = resources.enter_context(TiffFile(path, is_ome=False))
        self._planes = 0

    def description(self, index: int) -> str | None:
        page = self._page(index * self._planes)
        text = page.tags.valueof(_PROVENANCE_TAG)
        if not isinstance(text, str) and not (page.software.startswith("Polarlab") and _PAGE_NAME_TAG in page.tags):
            return None
        try:
            self._planes = self._planes or len(json.loads(text)["planes"])
            self._whole_page((index + 1) * self._planes - 1)
        except Exception as error:  # Its planes must never pass for a stack of mosaics.
            raise DamagedExportError(DAMAGED) from error
        return str(text)

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        def read_plane(label: str) -> Array:
            page = self._whole_page(index * len(provenance.planes) + provenance.planes.index(label))
            require_match((page.tags.valueof(_PAGE_NAME_TAG), page.shape), (label, provenance.shape_of("raw")))
            return page.asarray()

        return from_planes(name, provenance, read_plane)

    def _whole_page(self, number: int) -> TiffPage:
        # tifffile would fill missing strips with zeros.
        with suppress(IndexError):
            page = self._page(number)
            is_deflated = page.compression == COMPRESSION.ADOBE_DEFLATE and all(page.databytecounts)
            end = page.dataoffsets[-1] + page.databytecounts[-1] if is_deflated else page.dataoffsets[0] + page.nbytes
            if (is_deflated or page.is_final) and end <= self._tiff.filehandle.size:
                return page
        raise DamagedExportError(DAMAGED)

    def _page(self, number: int) -> TiffPage:
        return self._tiff.pages[number].aspage()
