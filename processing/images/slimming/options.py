"""The choices that shrink a numeric export."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from polarlab.processing.core.errors import InputError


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
