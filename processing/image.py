"""A demosaiced frame and its polarization products."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from polarlab.processing.arrays import Bytes, Floats
from polarlab.processing.frames import RawFrame
from polarlab.processing.region import Region
from polarlab.processing.validity import validity_mask


@dataclass(frozen=True, eq=False)
class PolarImage:
    """`channels` is (H, W, 4, C) and every product is (H, W, C), as `conventions` defines them."""

    channels: Floats
    s0: Floats
    dolp: Floats
    aop: Floats
    method: str
    settings: Mapping[str, object]
    """What else decided the numbers, as JSON values: the model and the method's settings."""
    frame: RawFrame
    region: Region
    """The part of `frame` that the arrays cover."""

    @cached_property
    def s1(self) -> Floats:
        return self.channels[:, :, 0] - self.channels[:, :, 2]

    @cached_property
    def s2(self) -> Floats:
        return self.channels[:, :, 1] - self.channels[:, :, 3]

    @cached_property
    def validity(self) -> Bytes:
        """`Invalid` bits, 0 where the pixel is valid."""
        return validity_mask(self.frame, self.region, self.s0, self.s1, self.s2)
