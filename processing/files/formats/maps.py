"""One product's numbers as TIFF, NPZ or CSV, each with its unit, its marks and its provenance."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.errors import InputError
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.products.maps import ProductMap
from polarlab.processing.storage.metadata import Record
from polarlab.processing.storage.writing import atomic_write

MAP_FORMAT = "polarlab-map"
_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')
# These would start a cell, or a formula in one.
_UNSAFE = re.compile(r'[,;=+@]|(?<=")[ -]')


class MapRecord(Record):
    """What a map's file says of itself."""

    format: Literal["polarlab-map"] = "polarlab-map"
    version: Literal[1] = 1
    product: str
    title: str
    unit: str
    """Empty for a ratio, and for light, where the sensor's white is 1."""
    region: tuple[int, int, int, int]
    """The (x, y, width, height) of the frame that it covers."""
    mark_bits: dict[str, str]
    """What each bit of the marks says, by its value."""
    notes: tuple[str, ...] = ()
    pixel_size_um: float | None = None
    """Of one of the map's pixels, on the sample."""
    inputs: dict[str, Any] | None = None
    """Of the experiment, for a map against a reference."""
    provenance: Provenance
    subtracted: Provenance | None = None
    """In a difference of two methods, the second."""


def write_map(
    path: Path,
    numbers: ProductMap,
    record: MapRecord,
    *,
    overwrite: bool = False,
    on_row: Callable[[float], object] = lambda _: None,
) -> None:
    """In the format that the suffix names. A CSV is slow, so `on_row` hears of its progress, and may raise."""
    if (suffix := path.suffix.lower()) not in (".tif", ".tiff", ".npz", ".csv"):
        raise InputError(f"{path}: A map is TIFF, NPZ or CSV. End its name in .tif, .npz or .csv.")
    with atomic_write(path, overwrite=overwrite) as file:
        if suffix == ".csv":
            file.writelines(text.encode() for text in _csv_lines(numbers, record, on_row))
        elif suffix == ".npz":
            named = {"values": numbers.values, "uncertainty": numbers.uncertainty}
            named |= {"valid": numbers.valid, "marks": numbers.marks}
            arrays: dict[str, Any] = {
                name: each[..., 0] if each.shape[2] == 1 else each for name, each in named.items() if each is not None
            }
            np.savez(file, **arrays, unit=record.unit, description=record.to_json().encode())
        else:
            import tifffile

            planes = _planes(numbers, record)
            metadata = {"axes": "CYX", "mode": "grayscale", "Labels": list(planes), "Info": record.to_json()}
            size_um = record.pixel_size_um
            tifffile.imwrite(
                file,
                (plane.astype(np.float32) for plane in planes.values()),
                shape=(len(planes), *numbers.values.shape[:2]),
                dtype=np.float32,
                imagej=True,
                resolution=(1 / size_um, 1 / size_um) if size_um else None,
                metadata=metadata | ({"unit": "um"} if size_um else {}),
                software=MAP_FORMAT,
            )


def _planes(numbers: ProductMap, record: MapRecord) -> dict[str, Array]:
    """By label: the values, any uncertainty, whether each is valid, and the marks."""
    unit = f" ({record.unit})" * bool(record.unit)
    arrays = [
        (record.title, unit, numbers.values),
        ("Uncertainty", unit, numbers.uncertainty),
        ("Valid", "", numbers.valid),
        ("Marks", "", numbers.marks),
    ]
    return {
        f"{name} {COLOURS[colour]}{end}" if values.shape[2] == 3 else name + end: values[..., colour]
        for name, end, values in arrays
        if values is not None
        for colour in range(values.shape[2])
    }


def _csv_lines(numbers: ProductMap, record: MapRecord, on_row: Callable[[float], object]) -> Iterator[str]:
    """The record as a comment, then one row a pixel."""
    planes, (left, top, width, height) = _planes(numbers, record), record.region
    escaped = _JSON_TEXT.sub(lambda text: _UNSAFE.sub(lambda sign: f"\\u{ord(sign[0]):04x}", text[0]), record.to_json())
    csv.writer(headings := io.StringIO(), lineterminator="\n").writerow(["x", "y", *planes])
    yield f"\ufeff# {escaped}\n{headings.getvalue()}"
    formats = ["%.7g" if plane.dtype.kind == "f" else "%d" for plane in planes.values()]
    cells = np.empty((width, len(planes)), object)
    # Each line's x is written once, into the pattern that all rows share.
    pattern = "".join(f"{x},y,{','.join(formats)}\n" for x in range(left, left + width))
    for row in range(height):
        on_row(row / height)
        for column, plane in enumerate(planes.values()):
            cells[:, column] = plane[row]
        yield (pattern.replace("y", str(top + row)) % tuple(cells.ravel())).replace("nan", "")
