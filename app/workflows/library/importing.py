"""Trying a way to read a file, so that the operator sees its result or its fault before choosing it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from polarlab.app.workflows.library.survey import DEPTHS, SampleSurvey, survey_samples
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import MAX_PIXELS, RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.core.pixel_formats import PixelFormat
from polarlab.processing.files.formats import headerless
from polarlab.processing.files.formats.gamma import GammaNeededError
from polarlab.processing.files.inputs import (
    BitsNeededError,
    ImportPreset,
    Input,
    Item,
    LayoutNeededError,
    SizeNeededError,
    find_inputs,
    open_input,
)
from polarlab.processing.files.raw.arrays import ArrayNeededError, RowOrderNeededError
from polarlab.processing.files.raw.axes import AxisOrderNeededError
from polarlab.processing.files.raw.containers import array_shapes
from polarlab.processing.files.scenes.angle_sets import named_around
from polarlab.processing.files.scenes.decoding import UNSTATED_BAYER
from polarlab.processing.files.series import series_around
from polarlab.processing.files.stores import npy
from polarlab.processing.storage.decoding import decoding

_UNSTATED = (
    LayoutNeededError,
    BitsNeededError,
    SizeNeededError,
    GammaNeededError,
    ArrayNeededError,
    AxisOrderNeededError,
    RowOrderNeededError,
)
_MAX_SIZES = 12
_MAX_ASPECT = 4


@dataclass(frozen=True)
class FirstReading:
    """The first item, read with stand-ins for a depth and a gamma that are not stated. It is for pictures only."""

    item: Item
    count: int
    files: tuple[Path, ...]
    depth_fault: str = ""
    gamma_fault: str = ""


@dataclass(frozen=True)
class ImportTrial:
    """What one preset makes of the first item of a file."""

    path: Path
    headerless_bytes: int | None = None
    """The length of a file that needs a size and a pixel format."""
    surveyed_with: ImportPreset | None = None
    """The part of the preset that all but `reading` and `fault` depend on."""
    samples: SampleSurvey = field(default_factory=SampleSurvey)
    plain: FirstReading | None = None
    """As the file describes itself, or else as a plain sensor's frame."""
    needs_layout: bool = True
    mosaic_fault: str = ""
    """Why it can be no mosaic, although it may be tiles or angles."""
    arrays: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """What may be chosen in a container, with the shape of each single array."""
    needs_array: bool = False
    shape: tuple[int, ...] = ()
    """Of the array, where that is known."""
    likely_axes: str | None = None
    needs_axes: bool = False
    needs_row_order: bool = False
    series_count: int = 0
    """How many numbered files it belongs with, itself included."""
    named_angles: tuple[float, ...] = ()
    """The numbers in the names of the files that it lies among, if those may be angles."""
    reading: FirstReading | None = None
    """As the whole preset has it, if that says enough."""
    fault: str = ""
    """Why the preset cannot be right."""
    alone: bool = False
    """The file is one frame of a sweep or a bracket, so a number in its name is no polarizer's angle."""

    @property
    def sample(self) -> RawFrame | None:
        """The pixels as one plane, and as stored: a layout describes them before they are turned upright."""
        item = self.plain.item if self.plain else None
        if not isinstance(item, RawFrame):
            return None
        return replace(item, pixels=self.samples.planes[0]) if self.needs_layout and self.samples.planes else item

    @property
    def count(self) -> int:
        return best.count if (best := self.reading or self.plain) else 0

    @property
    def needs_bits(self) -> bool:
        return bool((best := self.reading or self.plain) and best.depth_fault)

    @property
    def needs_gamma(self) -> bool:
        return bool(self.reading and self.reading.gamma_fault)

    @property
    def white_levels(self) -> dict[int, float]:
        """For each bit depth that fits the samples. Empty where the depth is not open to choice."""
        is_stated = self.surveyed_with is not None and self.surveyed_with.bits is not None
        if self.needs_layout or self.needs_bits or (is_stated and not self.sample):
            unknown = self.plain and not self.samples.planes
            return {depth: 2.0**depth - 1 for depth in DEPTHS} if unknown else self.samples.white_levels
        return {}

    @property
    def may_be_angles(self) -> bool:
        return self.needs_layout and bool(self.samples.plane_count or len(self.shape) > 2 or self.named_angles)

    @property
    def lacks_bayer_order(self) -> bool:
        return any(each and lacks_bayer_order(each.item) for each in (self.reading, self.plain))


@dataclass(frozen=True)
class ImportQuestion:
    """What the operator must say before files can be read."""

    error: InputError | None
    """What reading them without an answer ends in."""
    trial: ImportTrial
    others: int


def open_or_ask(
    paths: Sequence[Path], preset: ImportPreset, cancel: Event | None = None, *, always_ask: bool = False
) -> Playlist | ImportQuestion:
    """Find the inputs among files and folders, and read the first item. A fault that no answer mends is raised."""
    inputs = find_inputs(paths, preset)
    if not inputs:
        raise InputError(
            f"{paths[0]}: There are no PNG or TIFF files in this folder, nor other frames. Choose another."
        )
    return question_about(inputs, preset, always_ask=always_ask) or Playlist.of_paths(inputs, preset, cancel)


def question_about(
    inputs: Sequence[Path], preset: ImportPreset, *, always_ask: bool = False, alone: bool = False
) -> ImportQuestion | None:
    """None where the first of them can be read as it is."""
    unread, others = ImportTrial(inputs[0], alone=alone), len(inputs) - 1
    try:
        with open_input(inputs[0], preset, quiet=True, alone=alone) as opened:
            first_item(opened)
    except InputError as error:
        trial = try_preset(inputs[0], preset, unread)
        if always_ask or isinstance(error, _UNSTATED) or trial.plain or (trial.needs_layout and trial.samples.planes):
            return ImportQuestion(error, trial, others)
        raise
    return ImportQuestion(None, try_preset(inputs[0], preset, unread), others) if always_ask else None


def try_preset(path: Path, preset: ImportPreset, earlier: ImportTrial | None = None) -> ImportTrial:
    """Never raises `InputError`: the trial holds the cause. An `earlier` trial of the file saves reading it again."""
    formless = preset.changed(layout=None, tiles=None, angles=None)
    if earlier and earlier.surveyed_with == formless:
        trial = replace(earlier, reading=None, fault="")
    else:
        trial = _surveyed(path, formless, alone=earlier is not None and earlier.alone)
    is_complete = trial.headerless_bytes is None or (preset.size and preset.pixel_format)
    if not is_complete or (preset == formless and trial.needs_layout):
        return trial
    try:
        reading = trial.plain if preset == formless and trial.plain else read_first(path, preset, alone=trial.alone)
    except InputError as error:
        return replace(trial, fault=cause(error, path))
    if not trial.samples.planes and preset.angles:  # Such axes are read only together with their angles.
        trial = replace(trial, samples=survey_samples(reading.files, preset), surveyed_with=None)
    return replace(trial, reading=reading, fault=reading.depth_fault if preset.bits or preset.alignment else "")


def _surveyed(path: Path, preset: ImportPreset, *, alone: bool) -> ImportTrial:
    arrays = array_shapes(path)
    shape = next(iter(arrays.values())) if len(arrays) == 1 else arrays.get(preset.array or "", ())
    trial = ImportTrial(
        path, _headerless_bytes(path), preset, arrays=arrays, shape=shape or _npy_shape(path), alone=alone
    )
    with suppress(InputError, OSError):
        series, named = (None, None) if alone else (series_around(path), named_around(path, preset))
        trial = replace(
            trial, series_count=len(series.files) if series else 0, named_angles=named.numbers if named else ()
        )
    if trial.headerless_bytes is not None and not (preset.size and preset.pixel_format):
        return trial
    try:
        try:
            trial = replace(trial, plain=read_first(path, preset, alone=alone), needs_layout=False)
        except LayoutNeededError:
            trial = replace(trial, plain=read_first(path, preset.changed(layout=MONO), alone=alone))
    except ArrayNeededError as error:
        offered = {name: arrays.get(name, ()) for name in error.names} | arrays
        return replace(trial, arrays=offered, needs_array=True, mosaic_fault=cause(error, path) * bool(preset.array))
    except AxisOrderNeededError as error:
        trial = replace(trial, shape=error.shape, likely_axes=error.likely, needs_axes=True)
        return replace(trial, mosaic_fault=cause(error, path))
    except RowOrderNeededError as error:
        return replace(trial, needs_row_order=True, mosaic_fault=cause(error, path))
    except InputError as error:
        trial = replace(trial, mosaic_fault=cause(error, path))
    samples = survey_samples((path,) if trial.needs_layout or not trial.plain else trial.plain.files, preset)
    # One angle's whole picture looks like a mono mosaic of unpolarized light.
    is_doubtful = trial.named_angles and samples.form != "mosaics"
    return replace(trial, samples=replace(samples, layout=None) if is_doubtful else samples)


def lacks_bayer_order(item: Item) -> bool:
    """Whether whole pictures still hold a Bayer pattern, and are grey because its order is not stated."""
    return not isinstance(item, RawFrame) and UNSTATED_BAYER in item.settings


def read_first(path: Path, preset: ImportPreset, *, alone: bool = False) -> FirstReading:
    depth_fault = gamma_fault = ""
    while True:
        try:
            with open_input(path, preset, quiet=True, alone=alone) as opened:
                return FirstReading(first_item(opened), len(opened), opened.files(), depth_fault, gamma_fault)
        except BitsNeededError as error:
            if depth_fault:
                raise
            depth_fault, preset = cause(error, path), preset.changed(bits=16, alignment="right")
        except GammaNeededError as error:
            if gamma_fault:
                raise
            gamma_fault, preset = cause(error, path), preset.changed(gamma="ignore")


def first_item(opened: Input) -> Item:
    if not len(opened):
        raise InputError(f"{opened.path}: It holds no whole frame or scene. Choose another.")
    return opened[0]


def cause(error: BaseException, path: Path) -> str:
    """The message, for a place that already names the file."""
    return str(error).removeprefix(f"{path}: ")


def fitting_sizes(byte_count: int, pixel_format: str, trailer_bytes: int = 0) -> list[tuple[int, int, int]]:
    """(width, height, frames) that use exactly these bytes: known sensors, then single frames, the squarest first."""
    packing = PixelFormat.parse(pixel_format)
    if byte_count <= trailer_bytes:
        return []
    frame_bytes = {size: packing.byte_count(*size) + trailer_bytes for size in headerless.SENSOR_SIZES}
    known = [(*size, byte_count // each) for size, each in frame_bytes.items() if byte_count % each == 0]
    pixels, spare_bits = divmod(8 * (byte_count - trailer_bytes), packing.stored_bits)
    others = []
    if not spare_bits and pixels <= MAX_PIXELS:
        for short in range(math.isqrt(pixels) // 2 * 2, max(math.isqrt(pixels // _MAX_ASPECT) - 1, 0), -2):
            if pixels % (2 * short) == 0:
                others += [(pixels // short, short, 1), (short, pixels // short, 1)]
    return list(dict.fromkeys(known + others))[:_MAX_SIZES]


def _npy_shape(path: Path) -> tuple[int, ...]:
    if path.suffix.lower() == ".npy":
        with suppress(InputError), decoding(path), path.open("rb") as file:
            return npy.read_header(file)[0]
    return ()


def _headerless_bytes(path: Path) -> int | None:
    with suppress(InputError, OSError):
        try:
            open_input(path).close()
        except SizeNeededError:
            return path.stat().st_size
    return None
