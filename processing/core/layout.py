"""Which angle and colour each pixel of a mosaic sees."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError

_BAYER_PHASES = {"rggb": (0, 0), "grbg": (0, 2), "gbrg": (2, 0), "bggr": (2, 2)}
_NAME = re.compile(
    r"(?P<base>[a-z]\w*|[-+]?\d{1,3}(?:,[-+]?\d{1,3}){3})"
    r"(?::(?P<bayer>[a-z]{4}))?(?:\+(?P<x>\d{1,9})\+(?P<y>\d{1,9}))?"
)


def without_signs(angles: str) -> str:
    """Angles as they are pasted from a data sheet, without its degree signs and with a plain minus."""
    return angles.replace("°", "").replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


@dataclass(frozen=True)
class Layout:
    """The mosaic as seen from a frame's first pixel.

    `angles_deg` lists the analysers of the frame's first 2×2 pixels, row by row; a plain sensor has none.
    `colour_phase` is the first pixel's (row, column) in a 4×4 period of R, G over G, B cells; a sensor
    without colour has none. Every Bayer order, crop and flip is one such phase.
    """

    angles_deg: tuple[int, ...] | None
    colour_phase: tuple[int, int] | None = None
    has_s3: ClassVar[bool] = False
    """No mosaic measures it. See `layout_of`."""

    def __post_init__(self) -> None:
        if self.angles_deg is not None and sorted(self.angles_deg) != list(ANGLES_DEG):
            raise InputError(f"A cell needs each of 0, 45, 90 and 135 once, not {self.angles_deg}.")

    @staticmethod
    def parse(layout: "str | Layout") -> "Layout":
        """Read `imx250myr`, `imx250mzr`, `mono`, or a cell such as `0,45,135,90` or `0,45,135,90:GBRG`.

        `+X+Y` after any of them says that the frame was cropped at that offset. An angle of -45 is 135.
        """
        if isinstance(layout, Layout):
            return layout
        match = _NAME.fullmatch("".join(without_signs(str(layout)).lower().split()))
        if match and match["base"] in _NAMED and not match["bayer"]:
            whole = _NAMED[match["base"]]
        elif match and "," in match["base"] and match["bayer"] in (None, *_BAYER_PHASES):
            whole = Layout(
                tuple(int(angle) % 180 for angle in match["base"].split(",")), _BAYER_PHASES.get(match["bayer"])
            )
        else:
            raise InputError(
                f"Unknown layout {layout!r}. Use imx250myr (colour), imx250mzr (mono polarization), mono (plain), "
                "or a cell's angles row by row with any Bayer order, such as 0,45,135,90:RGGB."
            )
        return whole.cropped(int(match["x"] or 0), int(match["y"] or 0))

    @property
    def name(self) -> str:
        """The text that `parse` reads back as this layout."""
        for y, x in np.ndindex(4, 4):
            for name, named in _NAMED.items():
                if named.cropped(x, y) == self:
                    return f"{name}+{x}+{y}" if x or y else name
        y, x = (phase % 2 for phase in self.colour_phase or (0, 0))
        whole = self.cropped(-x, -y)
        bayer = "".join(f":{order.upper()}" for order, phase in _BAYER_PHASES.items() if phase == whole.colour_phase)
        return ",".join(map(str, whole.angles_deg or ())) + bayer + (f"+{x}+{y}" if x or y else "")

    def __str__(self) -> str:
        return self.name

    @property
    def is_polarized(self) -> bool:
        return self.angles_deg is not None

    @property
    def colours(self) -> int:
        return 1 if self.colour_phase is None else 3

    @property
    def period(self) -> int:
        """The side, in pixels, of the square that repeats."""
        return 4 if self.colour_phase else 2 if self.is_polarized else 1

    @property
    def bayer_order(self) -> str | None:
        """Such as RGGB. There is none without colour, or after a crop through a cell."""
        return next((order.upper() for order, phase in _BAYER_PHASES.items() if phase == self.colour_phase), None)

    def with_bayer_order(self, order: str) -> "Layout":
        return Layout(self.angles_deg, _BAYER_PHASES[order.lower()])

    def angle_indices(self, height: int, width: int) -> Array:
        """Each pixel's index into `ANGLES_DEG`, as (height, width)."""
        if self.angles_deg is None:
            raise InputError("A plain mono sensor measures no polarization. Name a polarization layout instead.")
        cell: Array = np.reshape(self.angles_deg, (2, 2)) // 45
        return cell[np.ix_(np.arange(height) % 2, np.arange(width) % 2)]

    def colour_indices(self, height: int, width: int) -> Array:
        """Each pixel's index into `COLOURS` (0 without colour), as (height, width)."""
        if self.colour_phase is None:
            return np.zeros((height, width), np.int64)
        row, column = self.colour_phase
        return np.add.outer((np.arange(height) + row) // 2 % 2, (np.arange(width) + column) // 2 % 2)

    def channel_indices(self, height: int, width: int) -> Array:
        """Each pixel's index into its flattened (4, C) channels, as (height, width)."""
        indices: Array = self.angle_indices(height, width) * self.colours + self.colour_indices(height, width)
        return indices

    def mosaic(self, channels: Array) -> Array:
        """Sample (H, W, 4, C) channels as this sensor would."""
        raw = np.empty(channels.shape[:2], channels.dtype)
        for (y, x), channel in np.ndenumerate(self.channel_indices(4, 4)):
            raw[y::4, x::4] = channels[y::4, x::4, *divmod(int(channel), self.colours)]
        return raw

    def cropped(self, x: int, y: int) -> "Layout":
        """The layout of the pixels from column `x` and row `y` on."""
        cell = self.angles_deg
        angles = cell and tuple(cell[(row + y) % 2 * 2 + (column + x) % 2] for row in (0, 1) for column in (0, 1))
        phase = self.colour_phase and ((self.colour_phase[0] + y) % 4, (self.colour_phase[1] + x) % 4)
        return Layout(angles, phase)

    def mirrored(self, width: int) -> "Layout":
        """The layout after a left-right flip of a frame `width` pixels wide."""
        last = self.cropped(width - 1, 0)
        return last._reflected(last.colour_phase and (last.colour_phase[0], (1 - last.colour_phase[1]) % 4))

    def flipped(self, height: int) -> "Layout":
        """The layout after an up-down flip of a frame `height` pixels high."""
        last = self.cropped(0, height - 1)
        return last._reflected(last.colour_phase and ((1 - last.colour_phase[0]) % 4, last.colour_phase[1]))

    def transposed(self) -> "Layout":
        """The layout after rows and columns are swapped, which mirrors each angle about the falling diagonal."""
        cell = self.angles_deg
        angles = cell and tuple((90 - cell[index]) % 180 for index in (0, 2, 1, 3))
        return Layout(angles, self.colour_phase and (self.colour_phase[1], self.colour_phase[0]))

    def _reflected(self, colour_phase: tuple[int, int] | None) -> "Layout":
        # Angles are counted as displayed, so a mirror swaps 45° and 135°.
        return Layout(self.angles_deg and tuple(-angle % 180 for angle in self.angles_deg), colour_phase)


IMX250MYR = Layout((90, 45, 135, 0), (0, 0))
IMX250MZR = Layout((90, 45, 135, 0))
SONY_LAYOUTS = {3: IMX250MYR, 1: IMX250MZR}
"""By the number of colours."""
MONO = Layout(None)
_NAMED = {"imx250myr": IMX250MYR, "imx250mzr": IMX250MZR, "mono": MONO}


class _FullStokesLayout(Layout):
    has_s3 = True


def with_s3(layout: Layout) -> Layout:
    """Stands for an image that has this sensor's products, and those of S3."""
    return _FullStokesLayout(layout.angles_deg, layout.colour_phase)


EVERY_PRODUCT = with_s3(IMX250MYR)
"""For questions about a view that come before any frame."""
