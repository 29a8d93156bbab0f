"""An image that is never in memory whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from polarlab.processing.core.region import Region
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.slimming.binning import binned, pixels_of, whole_blocks

STRIP_ROWS = 256
"""Strips are a multiple of this high, so that they end where a format's chunks do."""

# A colour pixel takes about 100 bytes while it is solved and marked.
_MAX_PART_PIXELS = 1_200_000


@dataclass(frozen=True, eq=False)
class PendingImage:
    region: Region
    solve: Callable[[Region], PolarImage]
    """Gives any part of `region`, equal to that part of the whole."""
    corner: PolarImage
    """A small part, which shows how all of it is made."""
    binning: int = 1

    @property
    def outline(self) -> PolarImage:
        """Describes the whole, but has only the corner's numbers."""
        return replace(self.corner, region=self.region)

    def binned(self, factor: int) -> "PendingImage":
        if factor == 1:
            return self

        def solve(blocks: Region) -> PolarImage:
            return binned(self.solve(pixels_of(blocks, factor)), factor)

        region = whole_blocks(self.region, factor)
        return PendingImage(region, solve, solve(region._replace(width=1, height=1)), self.binning * factor)

    def parts(self) -> Iterator[list[Region]]:
        """For each strip from the top, the parts that it is solved in. Square ones have the least margin to solve."""
        region, budget = self.region, max(_MAX_PART_PIXELS // self.binning**2, 1)
        height = min(STRIP_ROWS, max(int(budget**0.5), 1))
        across = -(-region.width // max(budget // height, 1))
        width = -(-region.width // across)
        for top in range(region.y, region.y + region.height, STRIP_ROWS):
            strip = region._replace(y=top, height=STRIP_ROWS).intersection(region)
            yield [
                Region(x, y, width, height).intersection(strip)
                for y in range(top, top + strip.height, height)
                for x in range(region.x, region.x + region.width, width)
            ]
