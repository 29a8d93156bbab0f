"""A scene of whole angles under review: its products, each plane as it was taken, and what no light explains."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar

import cv2
import numpy as np

from polarlab.processing.checks import fit_stokes, residual_map
from polarlab.processing.checks.malus import determines_stokes
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.conventions import ANGLES_DEG, COLOURS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.core.region import Region
from polarlab.processing.display import TONE_RANGES, ColourMap, DisplaySettings, Legend
from polarlab.processing.experiments.experiment import Experiment
from polarlab.processing.figures.views import Grid
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, Planes
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid, in_words
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.maps import ProductMap
from polarlab.processing.render.marks import draw_marks
from polarlab.processing.render.painting import Painter, painted
from polarlab.processing.render.sheet import in_rows

RESIDUAL_TOP = 0.02

_FULL = 0.99
"""A clipped sample falls a little short of 1 once its dark is subtracted."""
_MAX_COLUMNS = 8
_FULL_STOKES = ("s1", "s2", "s3", "s0", "dolp", "aop", "dop", "ellipticity", "handedness")
_GREY = ProductChoice("i0")
_WORDS = {int(bit): in_words(bit)[0] for bit in (Invalid.CLIPPED, Invalid.DARK)}


@dataclass(frozen=True, eq=False)
class SceneChecks(Experiment):
    """Show its `item`, with itself as the experiment."""

    name: ClassVar[str] = "scene"
    notes: ClassVar[tuple[str, ...]] = ()

    planes: Floats
    """(H, W, A, C)."""
    angles_deg: Sequence[float]
    colours: Sequence[str]
    suspects: Collection[tuple[int, int]] = ()
    """Each as the indices of its angle and colour."""
    is_measured: bool = True
    """False where the planes were demosaiced, so that the method, not the light, would decide the residual."""
    whites: Sequence[float] | None = None
    """For each colour, the value at which the sensor clipped. None is 1."""
    image: PolarImage | None = None
    """What the planes came from, if that knows more of their validity."""
    simulated: bool = False

    def prepared(self) -> "SceneChecks":
        """With what takes a while worked out, so that a window's thread need not."""
        _ = self.item.bounds, self._dark, self._clipped
        return self

    @cached_property
    def item(self) -> PolarImage | RawFrame:
        """Angles that do not determine the polarization give only their mean intensity."""
        if self.image is not None:
            return self.image
        planes, clipped = self.planes, np.asarray(self._clipped.any(axis=2))
        if len(self.colours) != len(COLOURS):
            planes, clipped = planes.mean(axis=3, keepdims=True), np.asarray(clipped.any(axis=2, keepdims=True))
        if not determines_stokes(self.angles_deg):
            mean = np.where(clipped.any(axis=2), np.float32(1), planes.mean(axis=(2, 3)))
            return RawFrame(mean, MONO, 1.0, simulated=self.simulated)
        if tuple(self.angles_deg) == ANGLES_DEG:
            image = PolarImage.from_channels(planes, simulated=self.simulated)
        else:
            image = PolarImage.from_stokes(*fit_stokes(planes, self.angles_deg), simulated=self.simulated)
        return replace(image, known_validity=image.validity | clipped * np.uint8(Invalid.CLIPPED))

    @cached_property
    def grid(self) -> Grid:
        """A row of angles for each colour, and a row of products where the angles give them."""
        if self.image is not None and self.image.s3 is not None:
            # Behind a plate no plane was measured as it stands.
            return in_rows(map(ProductChoice, _FULL_STOKES), 3)
        rows = list(in_rows(self._places, len(self.angles_deg)))
        if determines_stokes(self.angles_deg):
            rows.append(tuple(map(ProductChoice, ("s0", "dolp", "aop"))))
            if self.is_measured and len(self.angles_deg) > 3:
                rows[-1] += (ProductChoice("residual"),)
        choices = [choice for row in rows for choice in row]
        is_long = len(self.angles_deg) > _MAX_COLUMNS
        return in_rows(choices, math.ceil(math.sqrt(len(choices)))) if is_long else tuple(rows)

    @property
    def products(self) -> tuple[str, ...]:
        return "plane", "residual"

    def maps(self, source: RawFrame | PolarImage) -> "SceneChecks":
        if source is not self.item:
            raise InputError("This is another scene. Choose it again.")
        return self

    def is_suspect(self, choice: ProductChoice) -> bool:
        return self._places.get(replace(choice, strokes=False)) in self.suspects

    def legend(self, choice: ProductChoice, display: DisplaySettings) -> Legend:
        if choice.name == "plane":
            return _GREY.legend(self._of_planes(display), MONO)
        title = "I0 + I90 − I45 − I135" if sorted(self.angles_deg) == list(ANGLES_DEG) else "Misfit to Malus's law"
        return Legend(title, ColourMap.SIGNED, -RESIDUAL_TOP, RESIDUAL_TOP, has_marks=True)

    def paint(self, choice: ProductChoice, display: DisplaySettings, region: Region, width: int, height: int) -> Bytes:
        (values, marks), legend = self._reduced(choice, region, (width, height)), self.legend(choice, display)
        if choice.name == "plane":
            pixels = Painter(Planes(values[None, None], marks), MONO).paint(_GREY, self._of_planes(display))
        else:
            rgb = painted(values, legend)
            draw_marks(rgb, legend, clipped=marks & CLIPPED_BIT > 0, dark=marks & DARK_BITS[0] > 0)
            pixels = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA))
        return pixels

    def numbers(self, choice: ProductChoice, region: Region | None = None) -> ProductMap:
        if choice.name == "plane":
            angle, colour = self._place(choice)
            values = self.planes[:, :, angle, colour, None]
            clipped, dark = self._clipped[:, :, angle, colour, None], self._dark[..., colour, None]
        else:
            values = residual_map(self.planes, self.angles_deg)
            clipped, dark = np.asarray(self._clipped.any(axis=2)), self._dark
        marks = clipped * np.uint8(Invalid.CLIPPED) | dark * np.uint8(Invalid.DARK)
        if region:
            values, marks = values[region.slices], marks[region.slices]
        return ProductMap(values, "", marks, _WORDS, marks == 0)

    def _of_planes(self, display: DisplaySettings) -> DisplaySettings:
        """A plane is judged by its marks, so they are always shown. So are a bracket's shadows."""
        stops = min(math.log2(self.item.exposure_range), TONE_RANGES["tone_map"][1])
        return replace(display, mark_invalid=True, tone_map=display.tone_map or stops)

    def _place(self, choice: ProductChoice) -> tuple[int, int]:
        if (place := self._places.get(replace(choice, strokes=False))) is None:
            raise InputError(f"This scene has no image {choice.title}. Choose one of its own.")
        return place

    @cached_property
    def _places(self) -> dict[ProductChoice, tuple[int, int]]:
        is_rgb = len(self.colours) == len(COLOURS)
        return {
            ProductChoice("plane", colour if is_rgb else None, label=f"{angle_deg:g}° {name}"): (angle, colour)
            for colour, name in enumerate(self.colours)
            for angle, angle_deg in enumerate(self.angles_deg)
        }

    @cached_property
    def _clipped(self) -> Array:
        return np.asarray(self.planes >= _FULL * np.array(self.whites or 1, np.float32))

    @cached_property
    def _dark(self) -> Array:
        return np.asarray(4 * self.planes.mean(axis=2) < DARK_CELL_SUM / self.item.exposure_range)

    @cached_property
    def _extremes(self) -> tuple[Array, Array, Array, Array]:
        """The residual's highest and lowest colour, and where any plane clips or every colour is dark."""
        residual = residual_map(self.planes, self.angles_deg)
        smooth = cv2.blur(residual, (3, 3)).reshape(residual.shape)
        clipped, dark = np.asarray(self._clipped.any(axis=(2, 3))), np.asarray(self._dark.all(axis=2))
        return smooth.max(axis=2), smooth.min(axis=2), clipped, dark

    @cached_property
    def _reduced(self) -> Callable[[ProductChoice, Region, tuple[int, int]], tuple[Floats, Bytes]]:
        """Values and marks. They are kept, so that a change of the display only paints."""
        return lru_cache(len(self._places) + 1)(self._reduce)

    def _reduce(self, choice: ProductChoice, region: Region, size: tuple[int, int]) -> tuple[Floats, Bytes]:
        if choice.name == "plane":
            angle, colour = self._place(choice)
            values = _mean(self.planes[*region.slices, angle, colour], size)
            clipped, dark = self._clipped[*region.slices, angle, colour], self._dark[*region.slices, colour]
        else:
            # Each screen pixel shows the worst colour and place under it: a mean would cancel the fringes of a shift.
            high, low, clipped, dark = (each[region.slices] for each in self._extremes)
            block = np.ones((math.ceil(region.width / size[0]),) * 2, np.uint8)
            high, low = (
                cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT)
                for each in (cv2.dilate(high, block), cv2.erode(low, block))
            )
            values = np.where(high > -low, high, low)
        marks = (_mean(clipped, size) > 0) * np.uint8(CLIPPED_BIT) | (_mean(dark, size) > 0.5) * np.uint8(DARK_BITS[0])
        return values, marks


def _mean(plane: Array, size: tuple[int, int]) -> Floats:
    return np.asarray(cv2.resize(np.ascontiguousarray(plane, np.float32), size, interpolation=cv2.INTER_AREA))
