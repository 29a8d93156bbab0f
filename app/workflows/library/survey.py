"""What a file's stored samples look like, whatever is then stated of them."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, Layout
from polarlab.processing.files.evidence import form_of, likely_bits, sensor_of
from polarlab.processing.files.formats.depth import stated_white_level
from polarlab.processing.files.formats.gamma import is_linear
from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.files.reading import open_stack
from polarlab.processing.storage.decoding import Stack, StoredMosaic, decoding, require_intensities

DEPTHS = (8, 10, 12, 14, 16)
_MAX_WITNESSES = 4
_MIN_ANGLES = 3
_SENSORS = {"colour": IMX250MYR, "mono": IMX250MZR, None: None}


@dataclass(frozen=True)
class SampleSurvey:
    """Empty for a file whose samples cannot be read."""

    planes: tuple[Array, ...] = ()
    """Up to four of its pages or files, or else of its channels, as stored. Each is (H, W)."""
    plane_count: int = 0
    """How many it has, if they are enough to be angles."""
    form: str | None = None
    """As `form_of` names it."""
    layout: Layout | None = None
    """Sony's colour or mono layout, if the samples show one of the two."""
    bits: int | None = None
    """The likely depth."""
    brightest: float = 0
    white_levels: dict[int, float] = field(default_factory=dict)
    """For each bit depth that fits the samples. Empty where the depth is not open to choice."""
    has_gamma: bool = False
    has_black_level: bool = False


def survey_samples(files: Sequence[Path], preset: ImportPreset) -> SampleSurvey:
    """Of one file, or of the files of one scene. It reads a few images, however many there are."""
    with suppress(InputError), decoding(files[0]), closing(open_stack(files[0], preset)) as stack:
        witnesses = _witnesses(stack) if len(files) == 1 else [_first_of(file, preset) for file in _spread(files)]
        first = witnesses[0]
        alike = [each.pixels for each in witnesses if _kind(each) == _kind(first)]
        samples, channels = np.concatenate(alike), first.pixels.shape[2]
        form = form_of(stack) if len(files) == 1 else None
        has_channels = any(not np.array_equal(first.pixels[..., 0], each) for each in np.moveaxis(first.pixels, 2, 0))
        is_paged = stack.count >= _MIN_ANGLES and form != "interleaved"
        count = stack.count if is_paged else channels * has_channels
        planes = [each[..., 0] for each in alike] if is_paged else list(np.moveaxis(first.pixels, 2, 0))
        may_be_mosaics = form in ("mosaics", None) and not has_channels and len(files) == 1
        sensors = {sensor_of(each[..., 0]) for each in alike} if may_be_mosaics else set()
        return SampleSurvey(
            tuple(planes[:_MAX_WITNESSES]),
            count if count >= _MIN_ANGLES else 0,
            form,
            # A colour sensor's frames may be grey or dark, but a mono sensor's never show colour.
            _SENSORS["colour" if "colour" in sensors else "mono" if "mono" in sensors else None],
            likely_bits(samples),
            float(samples.max()),
            _white_levels(samples, first, preset),
            not is_linear(first.gamma),
            bool(first.black_level),
        )
    return SampleSurvey()


def _spread(files: Sequence[Path]) -> list[Path]:
    return [files[index] for index in _spread_over(len(files))]


def _spread_over(count: int) -> list[int]:
    return sorted({round(place) for place in np.linspace(0, count - 1, _MAX_WITNESSES)})


def _kind(stored: StoredMosaic) -> tuple[object, ...]:
    return stored.pixels.dtype, stored.pixels.shape


def _checked(stored: StoredMosaic) -> StoredMosaic:
    require_intensities(stored.pixels)
    return stored


def _first_of(file: Path, preset: ImportPreset) -> StoredMosaic:
    with closing(open_stack(file, preset)) as stack:
        return _checked(stack.read(0))


def _witnesses(stack: Stack) -> list[StoredMosaic]:
    found = [_checked(stack.read(0))]
    for index in _spread_over(stack.count)[1:]:
        with suppress(Exception):  # A damaged frame is reported when it is played.
            found.append(_checked(stack.read(index)))
    return found


def _white_levels(samples: Array, stored: StoredMosaic, preset: ImportPreset) -> dict[int, float]:
    levels: dict[int, float] = {}
    for depth in sorted({*DEPTHS, preset.bits or DEPTHS[0]}):
        with suppress(InputError):
            levels[depth] = stated_white_level(samples, stored, preset.changed(bits=depth))
    is_fixed = len(levels) > 1 and len(set(levels.values())) == 1
    return {} if is_fixed else levels
