"""Arrays in FITS files: the primary image and image extensions, plain or compressed in tiles."""

import math
import re
import warnings
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.stores.stored_array import StoredArray, require_listable, require_unpackable
from polarlab.processing.storage.decoding import DAMAGED, LOSSY, read_bytes

_TYPES = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
_BLOCK_BYTES = 2880
_MAX_AXES = 999
_COUNT = re.compile(r"Z?NAXIS\d*|TFIELDS|[PG]COUNT")
_LOSSLESS = ("RICE_1", "RICE_ONE", "GZIP_1", "GZIP_2", "NOCOMPRESS")


def fits_arrays(path: Path, resources: ExitStack) -> dict[str, StoredArray]:
    """Named by EXTNAME, or else by their number. The first is PRIMARY."""
    # Astropy would unpack an archive, and fetch a name that looks like an address.
    if read_bytes(path, 0, 6) != b"SIMPLE":
        raise InputError(DAMAGED)
    stream = resources.enter_context(path.open("rb"))
    arrays: dict[str, StoredArray] = {}
    with warnings.catch_warnings(action="ignore"):  # Of cards that break the standard's rules.
        _require_sound_headers(stream, path.stat().st_size)
        file = resources.enter_context(fits.open(stream, memmap=False, do_not_scale_image_data=True, uint=False))
        for number, unit in enumerate(file):
            if isinstance(unit, fits.PrimaryHDU | fits.ImageHDU | fits.CompImageHDU) and len(unit.shape) > 1:
                name = unit.name if unit.name and unit.name not in arrays else f"{unit.name}{number}"
                arrays[name] = _stored(unit, file[0].header)
    return arrays


def _require_sound_headers(stream: BinaryIO, file_bytes: int) -> None:
    """Astropy loops over as many axes and columns as a header claims, and allocates as many rows."""
    for number in count():
        require_listable(number)
        header = fits.Header.fromfile(stream)
        counts = [card for card in header.cards if _COUNT.fullmatch(card.keyword)]
        if len({card.keyword for card in counts}) < len(counts) or not all(
            0 <= card.value <= (_MAX_AXES if card.keyword in ("NAXIS", "ZNAXIS", "TFIELDS") else 2**63)
            for card in counts
        ):
            raise InputError(DAMAGED)
        sides = [header[f"NAXIS{axis + 1}"] for axis in range(header["NAXIS"])]
        size = abs(header["BITPIX"]) // 8 * header.get("GCOUNT", 1) * (header.get("PCOUNT", 0) + math.prod(sides))
        if (end := stream.tell() + size * bool(sides)) > file_bytes:
            raise InputError(DAMAGED)
        end += -end % _BLOCK_BYTES
        if read_bytes(Path(stream.name), end, 8).strip(b"\0 ") == b"":
            break
        stream.seek(end)
    stream.seek(0)


def _stored(unit: Any, primary: Any) -> StoredArray:
    header, shape = unit.header, tuple(unit.shape)
    stored = np.dtype(_TYPES[header["BITPIX"]])
    is_compressed = isinstance(unit, fits.CompImageHDU)
    scale, zero = float(header.get("BSCALE", 1)), float(header.get("BZERO", 0))
    # FITS has no unsigned types of over 8 bits, so cameras shift their codes.
    is_shifted = stored.kind == "i" and (scale, zero) == (1, 2 ** (8 * stored.itemsize - 1))
    dtype = np.dtype(f"u{stored.itemsize}") if is_shifted else stored if (scale, zero) == (1, 0) else np.dtype("f8")
    blank = header.get("BLANK") if stored.kind != "f" else None
    row_order = str(header.get("ROWORDER", primary.get("ROWORDER", ""))).strip().upper()

    def read(key: tuple[slice, ...]) -> Array:
        if is_compressed:
            _require_lossless(unit, stored)
        samples = _section(unit, key).astype(stored)
        if blank is not None and (samples == blank).any():
            raise InputError("Some samples are marked as missing (BLANK). Replace them with numbers first.")
        if is_shifted:
            samples = samples.view(dtype) ^ dtype.type(zero)
        elif (scale, zero) != (1, 0):
            samples = samples.astype(dtype) * scale + zero
        return samples

    return StoredArray(shape, dtype, read, is_bottom_up={"TOP-DOWN": False, "BOTTOM-UP": True}.get(row_order))


def _section(unit: Any, key: tuple[slice, ...]) -> Array:
    key = tuple(slice(*part.indices(length)) for part, length in zip(key, unit.shape, strict=True))
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(unit.section[key]).reshape([part.stop - part.start for part in key])


def _require_lossless(unit: Any, stored: np.dtype[Any]) -> None:
    """Floats are rounded before they are compressed, unless that was turned off."""
    if unit.compression_type not in _LOSSLESS or (stored.kind == "f" and "ZSCALE" in unit.compressed_data.names):
        raise InputError(LOSSY)
    require_unpackable(math.prod(unit.tile_shape) * stored.itemsize)
