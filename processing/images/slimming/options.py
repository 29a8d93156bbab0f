"""The choices that shrink a numeric export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import in_words
from polarlab.processing.images.formats import Format, numeric_formats


@dataclass(frozen=True)
class SizeOptions:
    compress: bool = False
    """Without loss."""
    half: bool = False
    """Computed numbers become 16-bit floats. Mosaics keep their type."""
    binning: int = 1
    """The side of the blocks of pixels that become one."""

    def __post_init__(self) -> None:
        if not isinstance(self.binning, Integral) or isinstance(self.binning, bool) or self.binning < 1:
            raise InputError(f"Pixels cannot be binned by {self.binning!r}. Give a whole number, such as 2 for 2×2.")
        object.__setattr__(self, "binning", int(self.binning))

    @property
    def precision(self) -> Literal["single", "half"]:
        return "half" if self.half else "single"

    @property
    def stated(self) -> dict[str, int]:
        """Those that differ from the default."""
        chosen = {"compress": self.compress, "half": self.half, "binning": self.binning > 1 and self.binning}
        return {name: value for name, value in chosen.items() if value}

    def require_fit(self, format: Format, products: Sequence[str]) -> None:
        if self.stated and not format.is_numeric:
            raise InputError("Compression, half precision and binning are for numbers. Leave them out of a picture.")
        if self.binning > 1 and "raw" in products:
            raise InputError("Binning a raw mosaic would mix its angles. Leave raw out, or export it on its own.")
        if self.half and tuple(products) == ("raw",):
            raise InputError("Raw samples keep their own type. Leave half precision out, or add other products.")
        if self.compress:
            _require(format, "be compressed", lambda each: each.compresses)
        if self.half:
            _require(format, "hold half precision", lambda each: each.holds_half)


def _require(format: Format, ability: str, has_it: Callable[[Format], bool]) -> None:
    if not has_it(format):
        able = in_words([name for name, each in numeric_formats().items() if has_it(each)], "or")
        raise InputError(f"The format {format.name} cannot {ability}. Leave that out, or choose {able}.")
