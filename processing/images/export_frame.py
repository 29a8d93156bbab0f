"""What the numeric formats share: one frame on its way out, and the checks on its way back in."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any, Protocol

import numpy as np

from polarlab.processing.core.ahead import ahead
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.products import CORRECTED, Plane, planes_in, with_mask
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.images.slimming.binning import binned
from polarlab.processing.images.slimming.options import SizeOptions
from polarlab.processing.images.slimming.pending import PendingImage

MISMATCH = "Its arrays do not match its own description, so it was changed or damaged. Export it again."
# Beyond this range of exposures, the finest step of a 16-bit float is coarser than a code of the longest.
_MAX_HALVED_RANGE = 5000
MAX_DESCRIPTION_BYTES = 2**22


class DamagedExportError(InputError):
    """The file says that it is an export, but cannot be used as one."""


@dataclass(frozen=True, eq=False)
class ExportFrame:
    """A writer takes `arrays`, or else `strips()`, with which a large frame is never in memory whole."""

    held: Mapping[str, Array] | None
    """The arrays, unless they are still to be solved."""
    provenance: Provenance
    subject: PolarImage | RawFrame | PendingImage
    compression: bool = False
    """Whether to compress, without loss."""

    @staticmethod
    def of(
        item: PolarImage | RawFrame | PendingImage,
        products: Sequence[str],
        source: SourceFile | None,
        *,
        size: SizeOptions | None = None,
        **details: Any,
    ) -> "ExportFrame":
        """`details` go to `Provenance.of`."""
        products, size = with_mask(products), size or SizeOptions()
        if isinstance(item, RawFrame):
            if products != ("raw",):
                raise InputError(
                    "This frame is not demosaiced, so it has only raw. Demosaic it first, or export raw alone."
                    if item.layout.is_polarized
                    else "A plain mono sensor measures no polarization. Export raw alone."
                )
        else:
            item = item.binned(size.binning) if isinstance(item, PendingImage) else binned(item, size.binning)
        described = item.outline if isinstance(item, PendingImage) else item
        if isinstance(described, PolarImage) and described.frame is None and "raw" in products:
            raise InputError("This image has whole channels and no raw mosaic. Leave raw out of the products.")
        provenance = Provenance.of(described, source, products=products, precision=size.precision, **details)
        held = None if isinstance(item, PendingImage) else _arrays_of(item, provenance)
        return ExportFrame(held, provenance, item, size.compress)

    @property
    def precision(self) -> str:
        return self.provenance.precision

    @property
    def binning(self) -> int:
        return int(self.provenance.settings.get("binning", 1))

    @property
    def is_whole(self) -> bool:
        """Whether the arrays are in memory already."""
        return self.held is not None or "arrays" in vars(self)

    @property
    def size_bytes(self) -> int:
        described = self.provenance
        sizes = (math.prod(described.shape_of(n)) * np.dtype(described.type_of(n)).itemsize for n in described.arrays)
        return sum(sizes)

    @cached_property
    def image(self) -> PolarImage | RawFrame:
        """What the arrays are taken from. A `RawFrame` only where raw is the one product."""
        return self.subject.solve(self.subject.region) if isinstance(self.subject, PendingImage) else self.subject

    @cached_property
    def arrays(self) -> Mapping[str, Array]:
        """The chosen products in C order, by the names in `provenance.arrays`."""
        if self.held is not None:
            return self.held
        assert isinstance(self.subject, PendingImage)
        return self._solved(self.subject, list(chain.from_iterable(self.subject.parts())))[1]

    def strips(self) -> Iterator[tuple[slice, Mapping[str, Array]]]:
        """Some rows and their part of each array, from the top. All but the last are a multiple of `STRIP_ROWS` high.

        The next strip is solved while this one is written.
        """
        if self.is_whole:
            yield slice(0, self.provenance.region[3]), self.arrays
            return
        pending = self.subject
        assert isinstance(pending, PendingImage)
        yield from ahead((self._solved(pending, parts) for parts in pending.parts()), "solving strips")

    def _solved(self, pending: PendingImage, parts: Sequence[Region]) -> tuple[slice, Mapping[str, Array]]:
        described, whole = self.provenance, reduce(Region.union, parts)
        rows = whole.relative_to(pending.region).slices[0]
        if len(parts) == 1:
            return rows, _arrays_of(pending.solve(whole), described)
        arrays = {
            name: np.empty((whole.height, *described.shape_of(name)[1:]), described.type_of(name))
            for name in described.arrays
        }
        for part in parts:
            for name, values in _arrays_of(pending.solve(part), described).items():
                arrays[name][part.relative_to(whole).slices] = values
        return rows, arrays

    def planes(self) -> Iterator[tuple[Plane, Array]]:
        for plane in planes_in(self.arrays, self.provenance.colours):
            yield plane, plane.of(self.arrays[plane.array])


def _arrays_of(item: PolarImage | RawFrame, provenance: Provenance) -> dict[str, Array]:
    """Only what is asked for is derived."""
    frame, region = (item, item.bounds) if isinstance(item, RawFrame) else (item.frame, item.region)
    mosaics = {"raw": frame.uncorrected(), CORRECTED: frame} if frame and "raw" in provenance.products else {}
    if provenance.precision == "half" and item.exposure_range > _MAX_HALVED_RANGE:
        raise InputError("Half precision would lose this merged frame's shadows. Export it in full precision.")
    arrays = {}
    for name in provenance.arrays:
        values = mosaics[name].pixels[region.slices] if name in mosaics else getattr(item, name)
        dtype = provenance.type_of(name)
        is_halved = dtype == "float16" and name not in mosaics
        arrays[name] = _halved(name, values) if is_halved else np.ascontiguousarray(values, dtype)
    return arrays


def _halved(name: str, values: Array) -> Array:
    with np.errstate(over="raise", under="ignore"):
        try:
            halved = values.astype(np.float16, "C")
        except FloatingPointError:
            raise InputError(
                f"Half precision ends at 65504, and {name} goes past that. Export it in full precision."
            ) from None
    if name == "aop":
        # Rounding carries the last sixteenth of a degree to 180, which is 0.
        codes = halved.view(np.uint16)
        codes[codes == np.float16(180).view(np.uint16)] = 0
    return halved


class ExportReader(Protocol):
    """An open export."""

    def description(self, index: int) -> str | None:
        """One frame's provenance as JSON, or None where the file has none. No pixel is decoded."""

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        """Its stored shape is checked against the provenance before it is decoded."""


def require_match(stored: object, described: object) -> None:
    if stored != described:
        raise InputError(MISMATCH)


def from_planes(name: str, provenance: Provenance, read_plane: Callable[[str], Array]) -> Array:
    """Put an array together from its planes, which are asked for by label."""
    values = None
    for plane in planes_in([name], provenance.colours):
        pixels = read_plane(plane.label)
        if values is None:
            # Only now has the file shown that it is as large as it says.
            values = np.empty(provenance.shape_of(name), provenance.type_of(name))
        plane.of(values)[...] = pixels
    assert values is not None
    return values
