"""One frame of the Measure workspace: its picture, and the numbers of the regions drawn on it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache

import numpy as np

from polarlab.app.workflows.live.stored import ImageFrame, stored_planes
from polarlab.app.workflows.measuring.regions import DENOISED_CAUTION, is_denoised
from polarlab.processing.applications import views
from polarlab.processing.applications.figure import LEAST_AXIS_RETARDANCE_DEG, axis_panel, retardance_panel
from polarlab.processing.applications.reference import Reference, matching
from polarlab.processing.applications.retardance import Handedness, birefringence
from polarlab.processing.applications.rotation import Rotation, Scale, optical_rotation
from polarlab.processing.arrays import Array, Bytes
from polarlab.processing.colour_maps import Legend, LegendKind, legend
from polarlab.processing.display import DisplaySettings, Product, Quantity
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.frames import RawFrame
from polarlab.processing.image import PolarImage
from polarlab.processing.measuring import (
    Ellipse,
    Line,
    Profile,
    Rectangle,
    RegionStatistics,
    Shape,
    line_profile,
    measure_region,
)
from polarlab.processing.painting import Painter
from polarlab.processing.preview import CLIPPED_BIT, DARK_BITS, Planes, quick_planes
from polarlab.processing.region import Region
from polarlab.processing.validity import Invalid

ROTATION, CONCENTRATION = "rotation_deg", "concentration_g_per_ml"
RETARDANCE, FAST_AXIS = "retardance_deg", "fast_axis_deg"
EXTRA_COLUMNS = (
    *(name + part for name in (ROTATION, CONCENTRATION) for part in ("", "_uncertainty")),
    *(RETARDANCE, FAST_AXIS),
)
_STROKES_ACROSS = 32


class Kind(StrEnum):
    RECTANGLE = "Rectangle"
    ELLIPSE = "Ellipse"
    LINE = "Line"


class Show(StrEnum):
    S0 = "S0"
    DOLP = "DoLP"
    AOP = "AoP"
    POLARIZER = "Virtual polarizer"
    LEAST = "Least intensity"
    GREATEST = "Greatest intensity"
    RETARDANCE = "Retardance"
    AXIS = "Fast axis"


_QUANTITIES = {Show.S0: Quantity.S0, Show.DOLP: Quantity.DOLP, Show.AOP: Quantity.AOP}


@dataclass(frozen=True)
class Figure:
    """A named shape, by two opposite corners or its two ends, in the frame's pixels."""

    kind: Kind
    name: str
    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def shape(self) -> Shape:
        if self.kind is Kind.LINE:
            return Line(self.x0, self.y0, self.x1, self.y1)
        box = min(self.x0, self.x1), min(self.y0, self.y1), abs(self.x1 - self.x0), abs(self.y1 - self.y0)
        return Ellipse(*box) if self.kind is Kind.ELLIPSE else Rectangle(*box)


@dataclass(frozen=True)
class FieldOfView:
    """A camera and its crop. In any other, the same pixels show something else."""

    width: int
    height: int
    sensor_offset: tuple[int, int]
    reflected: bool
    serial_number: str

    @staticmethod
    def of(frame: RawFrame) -> "FieldOfView":
        return FieldOfView(frame.width, frame.height, frame.sensor_offset, frame.reflected, frame.serial_number)

    def holds(self, figure: Figure) -> bool:
        corners = (figure.x0, figure.y0), (figure.x1, figure.y1)
        return all(0 <= x <= self.width and 0 <= y <= self.height for x, y in corners)


@dataclass(frozen=True, eq=False)
class Request:
    figures: tuple[Figure, ...] = ()
    drawn_on: FieldOfView | None = None
    """If it is given, the figures are measured on no other frames."""
    show: Show = Show.S0
    colour: int = 1
    polarizer_deg: float = 0.0
    has_strokes: bool = False
    averaged_frames: int = 1
    zero: Reference | None = None
    expected_deg: float = 0.0
    scale: Scale | None = None
    empty: Reference | None = None
    handedness: Handedness = Handedness.RIGHT
    visible: Region | None = None
    """The part of the frame to picture. None, or a part that the frame lacks, gives all of it."""
    side_px: int = 612
    """The picture is reduced to this longer side."""


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    pixels: Bytes
    frame_size: tuple[int, int]
    region: Region
    """The part of the frame that the pixels cover."""
    legend: Legend
    strokes: list[list[float]]
    """Each as x0, y0, x1, y1 in the frame's pixels."""
    key: str = ""
    """What its marks mean, where they are not the legend's."""


@dataclass(eq=False)
class Reading:
    figure: Figure
    statistics: RegionStatistics | None = None
    profile: Profile | None = None
    rotation: Rotation | None = None
    extra: dict[str, list[float]] = field(default_factory=dict)
    """By `EXTRA_COLUMNS`, one value a colour."""
    fault: str = ""

    @property
    def shape(self) -> Shape:
        return self.figure.shape


@dataclass(eq=False)
class Answer:
    request: Request
    frame: RawFrame | None = None
    """As it was measured: averaged and calibrated."""
    run: int = 0
    """It rises whenever a frame does not follow the one before, from the same source."""
    time_s: float = 0.0
    averaged_frames: int = 1
    statement: str = ""
    picture: Picture | None = None
    readings: list[Reading] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def caution(self, *texts: str) -> None:
        self.cautions = list(dict.fromkeys([*self.cautions, *texts]))


def reference_from(answer: Answer | None) -> Reference:
    if answer is None or answer.frame is None or isinstance(answer.frame, ImageFrame):
        raise InputError("A reference needs a raw frame. Choose a camera, a recording or a raw file.")
    return Reference(answer.frame)


class Measurer:
    """Keeps what it has worked out from the references. One thread uses it."""

    def __init__(self) -> None:
        self._statistics = lru_cache(maxsize=32)(measure_region)
        self._reference_image = lru_cache(maxsize=1)(lambda *view: _image(_planes(*view)))
        self._references: tuple[Reference | None, ...] = ()

    def fill(self, answer: Answer, frame: RawFrame) -> None:
        """What cannot be measured is left out, and the answer's cautions say why."""
        request = answer.request
        if not frame.layout.is_polarized:
            raise InputError("A plain sensor measures no polarization. Choose a polarization camera or its files.")
        if self._references != (request.zero, request.empty):
            self._references = request.zero, request.empty
            self._statistics.cache_clear()
        zero, empty = _usable(request.zero, "Zero", answer, frame), _usable(request.empty, "Empty", answer, frame)
        source = frame.image if isinstance(frame, ImageFrame) else frame
        if is_denoised(source):
            answer.caution(DENOISED_CAUTION)
        for figure in request.figures if request.drawn_on in (None, FieldOfView.of(frame)) else ():
            answer.readings.append(reading := Reading(figure))
            try:
                reading.statistics = measure_region(source, shape := figure.shape)
                if isinstance(shape, Line):
                    reading.profile = line_profile(source, shape)
                if zero:
                    _add_rotation(reading, reading.statistics, self._statistics(zero.frame, shape), answer)
                if empty:
                    _add_retardance(reading, reading.statistics, self._statistics(empty.frame, shape), answer)
            except PolarlabError as error:
                reading.fault = str(error)
                answer.caution(reading.fault if reading.statistics else f"{figure.name}: {error}")
        try:
            answer.picture = self._picture(request, frame, empty)
        except PolarlabError as error:
            answer.caution(str(error))
            answer.picture = self._picture(replace(request, show=Show.S0), frame, None)

    def _picture(self, request: Request, frame: RawFrame, empty: Reference | None) -> Picture:
        region = request.visible or frame.bounds
        if region.x + region.width > frame.width or region.y + region.height > frame.height:
            region = frame.bounds
        show, display, planes = request.show, DisplaySettings(), _planes(frame, region, request.side_px)
        colour, title, key = min(request.colour, frame.layout.colours - 1), show.value, ""
        image = _image(planes)
        scale = legend(Product(Quantity.CHANNEL, 0), display, frame.layout)
        if show in _QUANTITIES:
            product = Product(_QUANTITIES[show], colour=None if show is Show.S0 else colour)
            pixels = Painter(planes, frame.layout).paint(product, display)
            scale = legend(product, display, frame.layout)
        elif show in (Show.RETARDANCE, Show.AXIS):
            if empty is None:
                raise InputError(f"{title} needs a matching empty reference, so S0 is shown.")
            light = self._reference_image(empty.frame, region, request.side_px)
            result = birefringence(image, light, request.handedness)
            panel = (retardance_panel if show is Show.RETARDANCE else axis_panel)(result, colour)
            kind = LegendKind.BAR if show is Show.RETARDANCE else LegendKind.WHEEL
            pixels, scale = panel.rgb, replace(scale, kind=kind, table=panel.table, high=panel.top, unit=panel.unit)
            weak = f"Grey: not valid, or under {LEAST_AXIS_RETARDANCE_DEG:g}° of retardance."
            key = "Pink: near the limit. Grey: not valid." if show is Show.RETARDANCE else weak
        else:
            intensities: dict[Show, Callable[[PolarImage], Array]] = {
                Show.POLARIZER: lambda image: views.virtual_polarizer(image, request.polarizer_deg),
                Show.LEAST: views.least_intensity,
                Show.GREATEST: views.greatest_intensity,
            }
            channels = np.repeat(np.moveaxis(intensities[show](image), 2, 0)[None], 4, axis=0)
            painter = Painter(Planes(np.ascontiguousarray(channels), planes.marks), frame.layout)
            pixels = painter.paint(Product(Quantity.CHANNEL, 0), display)
            title = f"Polarizer at {request.polarizer_deg:g}°" if show is Show.POLARIZER else title
        strokes = []
        if request.has_strokes:
            ends = views.aop_strokes(image, max(max(image.width, image.height) // _STROKES_ACROSS, 1))
            in_frame = ends * (region.width / image.width, region.height / image.height) + (region.x, region.y)
            strokes = in_frame.reshape(-1, 4).tolist()
        return Picture(title, np.ascontiguousarray(pixels), (frame.width, frame.height), region, scale, strokes, key)


def _usable(reference: Reference | None, name: str, answer: Answer, frame: RawFrame) -> Reference | None:
    if reference is None:
        return None
    try:
        answer.caution(*(f"{name}: {text}" for text in matching(reference, frame).warnings(frame)))
    except InputError as error:
        answer.caution(f"{name}: {error}")
        return None
    return reference


def _add_rotation(reading: Reading, sample: RegionStatistics, zero: RegionStatistics, answer: Answer) -> None:
    reading.rotation = rotation = optical_rotation(sample, zero, answer.request.expected_deg)
    reading.extra[ROTATION] = rotation.degrees.tolist()
    reading.extra[f"{ROTATION}_uncertainty"] = rotation.uncertainty_deg.tolist()
    answer.caution(*rotation.warnings)
    if scale := answer.request.scale:
        found = scale.concentration(rotation)
        reading.extra[CONCENTRATION] = found.g_per_ml.tolist()
        reading.extra[f"{CONCENTRATION}_uncertainty"] = found.uncertainty_g_per_ml.tolist()
        answer.caution(*found.warnings)


def _add_retardance(reading: Reading, sample: RegionStatistics, empty: RegionStatistics, answer: Answer) -> None:
    """Of the region's mean light, which is the sample's own only where the sample is uniform."""
    seen, light = (PolarImage.from_stokes(*np.nan_to_num(each.stokes).T[:, None, None]) for each in (sample, empty))
    result = birefringence(seen, light, answer.request.handedness)
    retardance_deg = np.where(result.valid, result.retardance_deg, np.nan)[0, 0]
    reading.extra[RETARDANCE] = retardance_deg.tolist()
    has_axis = retardance_deg >= LEAST_AXIS_RETARDANCE_DEG
    reading.extra[FAST_AXIS] = np.where(has_axis, result.fast_axis_deg[0, 0], np.nan).tolist()
    if result.near_limit.any():
        answer.caution(f"{reading.figure.name} is near a quarter wave, and may have folded back.")


def _planes(frame: RawFrame, region: Region, side_px: int) -> Planes:
    shrink = max(max(region.width, region.height) / side_px, 1)
    size = max(round(region.width / shrink), 1), max(round(region.height / shrink), 1)
    if isinstance(frame, ImageFrame):
        return stored_planes(frame.image, region, *size)
    return quick_planes(frame, region, *size)


def _image(planes: Planes) -> PolarImage:
    marks, dark_bits = planes.marks[..., None], np.array(DARK_BITS[: planes.channels.shape[1]], np.uint8)
    validity = (marks & CLIPPED_BIT > 0) * np.uint8(Invalid.CLIPPED) | (marks & dark_bits > 0) * np.uint8(Invalid.DARK)
    return PolarImage.from_channels(planes.channels.transpose(2, 3, 0, 1), validity=validity)
