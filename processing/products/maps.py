"""What an experiment gives to those who show or save the products that need its reference."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from polarlab.processing.core.arrays import Array, Bytes, Floats
    from polarlab.processing.core.frames import RawFrame
    from polarlab.processing.core.region import Region
    from polarlab.processing.display import DisplaySettings, Legend
    from polarlab.processing.images.image import PolarImage
    from polarlab.processing.products import ProductChoice


@dataclass(frozen=True, eq=False)
class ProductMap:
    """A product's numbers at full size. Arrays are (H, W, C)."""

    values: "Floats"
    unit: str
    """Empty for a ratio, and for light, where the sensor's white is 1."""
    marks: "Array"
    mark_words: Mapping[int, str]
    """What each bit of `marks` says."""
    valid: "Array"
    """False under every mark but those that only name an assumption."""
    uncertainty: "Floats | None" = None
    """The standard one, where it is known."""
    notes: tuple[str, ...] = ()
    """What the whole map rests on."""


class ReferenceMaps(Protocol):
    """Of one frame. Each method raises `InputError` for a product that it lacks."""

    @property
    def notes(self) -> tuple[str, ...]: ...

    def legend(self, choice: "ProductChoice", display: "DisplaySettings") -> "Legend": ...

    def paint(
        self, choice: "ProductChoice", display: "DisplaySettings", region: "Region", width: int, height: int
    ) -> "Bytes":
        """(height, width, 4) opaque RGBA, always with its marks."""

    def is_suspect(self, choice: "ProductChoice") -> bool: ...

    def numbers(self, choice: "ProductChoice", region: "Region | None" = None) -> ProductMap: ...


class MapSource(Protocol):
    """An `Experiment`, as the layers below it see it."""

    @property
    def products(self) -> Collection[str]:
        """The names of those that it adds."""

    def inputs(self) -> Mapping[str, object]:
        """Every setting that decides its numbers."""

    def maps(self, source: "RawFrame | PolarImage") -> ReferenceMaps:
        """Of what has been calibrated. A frame that does not match the reference raises `InputError`."""
