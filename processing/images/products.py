"""What can be exported as numbers, and the name of every array and plane."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG, COLOURS
from polarlab.processing.core.errors import InputError

EXPORT_PRODUCTS = ("raw", "channels", "stokes", "dolp", "aop", "validity")
DEFAULT_PRODUCTS = EXPORT_PRODUCTS[1:]
PRODUCT_TITLES = dict(zip(EXPORT_PRODUCTS, ("Raw", "Channels", "Stokes", "DoLP", "AoP", "Validity mask"), strict=True))
STOKES = ("s0", "s1", "s2")
CORRECTED = "corrected"
"""The calibrated mosaic, which goes with `raw` so that a reopened export is measured as its source was."""
MOSAICS = ("raw", CORRECTED)

_LABELS = {"s0": "S0", "s1": "S1", "s2": "S2", "s3": "S3", "dolp": "DoLP", "aop": "AoP", "dop": "DoP"}
_ARRAYS = {"stokes": STOKES}
_ARRAYS_WITH_S3 = {"stokes": (*STOKES, "s3"), "dolp": ("dolp", "dop"), "aop": ("aop", "ellipticity", "handedness")}


class Plane(NamedTuple):
    """One (H, W) picture of an array."""

    label: str
    array: str
    position: tuple[int, ...]
    """Along the array's axes after the first two."""

    def of(self, values: Array) -> Array:
        index: tuple[slice | int, ...] = (slice(None), slice(None), *self.position)
        return values[index]


def choose_products(names: str | Iterable[str]) -> tuple[str, ...]:
    """Check names, or text such as `stokes,DoLP` or `all`, and put them in the order of `EXPORT_PRODUCTS`."""
    words = names.replace(",", " ").split() if isinstance(names, str) else names
    chosen = {word.strip().lower() for word in words}
    if unknown := sorted(chosen - {*EXPORT_PRODUCTS, "all"}):
        raise InputError(f"Unknown product {unknown[0]!r}. Choose from: {', '.join(EXPORT_PRODUCTS)}.")
    if not chosen:
        raise InputError(f"No product is chosen. Choose at least one of: {', '.join(EXPORT_PRODUCTS)}.")
    return tuple(name for name in EXPORT_PRODUCTS if name in chosen or "all" in chosen)


def with_mask(products: Iterable[str]) -> tuple[str, ...]:
    """Computed numbers never leave without their mask: nothing else in them tells what clipped."""
    chosen = choose_products(products)
    return chosen if chosen == ("raw",) else choose_products((*chosen, "validity"))


def array_names(products: Iterable[str], *, corrected: bool = False, has_s3: bool = False) -> tuple[str, ...]:
    """S3 brings what follows from it, as far as its linear counterparts are asked for."""
    products = tuple(products)
    arrays = _ARRAYS_WITH_S3 if has_s3 and "stokes" in products else _ARRAYS
    names = tuple(name for product in products for name in arrays.get(product, (product,)))
    return (*names, CORRECTED) if corrected else names


def axes_of(array: str) -> tuple[str, ...]:
    if array in MOSAICS:
        return ("y", "x")
    return ("y", "x", "angle", "colour") if array == "channels" else ("y", "x", "colour")


def planes_in(arrays: Iterable[str], colours: int) -> Iterator[Plane]:
    """Labelled as `raw`, `I45.G` or `DoLP.R`; without colour, as `I45` or `DoLP`."""
    endings = [f".{colour}" for colour in COLOURS] if colours == 3 else [""]
    for array in arrays:
        if array in MOSAICS:
            yield Plane(array, array, ())
        elif array == "channels":
            for index, angle_deg in enumerate(ANGLES_DEG):
                yield from (Plane(f"I{angle_deg}{end}", array, (index, colour)) for colour, end in enumerate(endings))
        else:
            label = _LABELS.get(array, array)
            yield from (Plane(label + end, array, (colour,)) for colour, end in enumerate(endings))
