"""Which axes of an array are frames (N), angles (A), rows (H), columns (W) and colours (C)."""

from collections.abc import Callable

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.stores.stored_array import StoredArray

MAX_COLOURS = 4
"""With alpha."""

_MIN_SIDE = 16
_SAMPLED_SIDE = 24
_MIN_SAMPLED_SIDE = 6
_MIN_ALTERNATION = 0.5
_MIN_CONTRAST = 4


class AxisOrderNeededError(InputError):
    """The array does not say which axis is which, so the user must."""

    def __init__(self, message: str, shape: tuple[int, ...] = (), likely: str | None = None) -> None:
        super().__init__(message)
        self.shape, self.likely = shape, likely


def axes_of(
    shape: tuple[int, ...], preset: ImportPreset, read: Callable[[tuple[slice, ...]], Array], *, is_matlab: bool = False
) -> str:
    """A letter for each axis, or `1` for an idle one. NumPy puts frames first, and MATLAB last."""
    if preset.axes:
        return _stated(shape, preset, read)
    used = [index for index, length in enumerate(shape) if length > 1]
    if len(used) < 2 or len(used) > 5 or min(shape) < 1:
        raise InputError(f"Its shape is {shape}. Save a mosaic as (height, width) or (frames, height, width).")
    sizes = tuple(shape[index] for index in used)

    def spread(letters: str) -> str:
        return "".join(letters[used.index(index)] if index in used else "1" for index in range(len(shape)))

    if len(sizes) == 2:
        return spread("HW")
    if preset.angles:
        return spread(_with_angles(sizes, len(preset.angles), shape))
    if is_matlab and used == [0, 1, 3]:  # The third axis holds one colour, as MATLAB's cameras give it.
        return spread("HWN")
    has_colours = sizes[-1] <= MAX_COLOURS
    if len(sizes) == 3 and has_colours:
        # Two pictures are no colours, unless the second is alpha, which MATLAB keeps apart.
        return spread("HWN" if is_matlab and sizes[-1] == 2 else "HWC")
    if len(sizes) == 4 and 4 in sizes[2:] and has_colours:
        raise AxisOrderNeededError(
            f"Its shape is {shape}, so it is already demosaiced. Open the raw frame or an export, "
            "or state what it holds with --axes and --angles.",
            shape,
        )
    if is_matlab and len(sizes) == 4 and sizes[2] == 3 and not has_colours:
        return spread("HWCN")
    if len(sizes) != 3 + has_colours:
        raise AxisOrderNeededError(f"Its shape is {shape}. State what each axis is with --axes, such as NAHW.", shape)
    by_shape, by_samples = _frames_by_shape(sizes[:3]), _frames_by_samples(shape, used[0], used[2], read)
    colours = "C" * has_colours
    if is_matlab:
        if by_shape and by_samples in (by_shape, None):
            return spread(by_shape + colours)
        if not by_shape and by_samples != "NHW" and (by_samples or sizes[0] >= sizes[2] < sizes[1]):
            return spread("HWN" + colours)
    elif (by_samples or by_shape) != "HWN":
        return spread("NHW" + colours)
    likely = (by_samples or by_shape or "HWN") + colours
    may_be_angles = likely == "HWN" and not by_samples
    raise AxisOrderNeededError(
        f"Its shape is {shape}, and it does not say which axis counts the frames. "
        f"It seems to be the {'first' if likely[0] == 'N' else 'last'}: if so, add --axes {likely}."
        + " If it holds whole images at several angles, in grey or in colour, state --angles instead."
        * may_be_angles,
        shape,
        likely,
    )


def require_rows_first(array: StoredArray, axes: str) -> None:
    """For axes that were inferred. A transposed mosaic is as good a mosaic, with 45° and 135° exchanged."""
    if array.may_be_transposed(array.shape[axes.index("H")], array.shape[axes.index("W")]):
        letters = axes.replace("1", "")
        raise AxisOrderNeededError(
            f"Its shape is {array.shape}, so it may be transposed, which would mirror AoP: MATLAB's h5write, Julia "
            f"and Fortran store columns first. Add --axes {letters.translate(str.maketrans('HW', 'WH'))} if one of "
            f"them wrote it, or --axes {letters} if Python or C did.",
            array.shape,
        )


def _stated(shape: tuple[int, ...], preset: ImportPreset, read: Callable[[tuple[slice, ...]], Array]) -> str:
    stated = letters = preset.axes or ""
    used = [index for index, length in enumerate(shape) if length > 1]
    if len(used) == 2 < len(stated) != len(shape):  # One frame among files of many, or as MATLAB saves one.
        letters = "".join(letter for letter in stated if letter in "HWA")
    if len(letters) == len(used):
        letters = "".join(letters[used.index(index)] if index in used else "1" for index in range(len(shape)))
    if len(letters) != len(shape) or min(shape) < 1:
        raise AxisOrderNeededError(f"Its shape is {shape}, which --axes {stated} does not fit. Name each axis.", shape)
    sizes = dict(zip(letters, shape, strict=True))
    if "A" in sizes and sizes["A"] != len(preset.angles or ()):
        raise InputError(f"With --axes {stated} it holds {sizes['A']} angles. State each of them with --angles.")
    if sizes.get("C", 1) > MAX_COLOURS * len(preset.angles or (0,)):
        raise AxisOrderNeededError(f"With --axes {stated} it would have {sizes['C']} colours. Correct them.", shape)
    order = letters.replace("1", "").replace("C", "")
    if order in ("NHW", "HWN") and not preset.angles:
        first, _, last = (letters.index(letter) for letter in order)
        likely = _frames_by_samples(shape, first, last, read)
        # Frames may alternate as a mosaic does, as when a lamp is switched, so the shape must agree as well.
        if likely not in (order, None) and likely == _frames_by_shape(tuple(sizes[letter] for letter in order)):
            raise AxisOrderNeededError(
                f"Its mosaic does not lie along the axes that --axes {stated} names. It seems to be {likely}.",
                shape,
                likely,
            )
    return letters


def _with_angles(sizes: tuple[int, ...], count: int, shape: tuple[int, ...]) -> str:
    """The one order in which the angles and colours fit, with the picture on the two longest neighbouring axes."""
    orders = ("AHW", "HWA", "AHWC", "HWAC", "HWCA", "ACHW", "NAHW", "NHWA", "HWAN", "NAHWC", "NHWAC")
    fitting = [
        (min(named["H"], named["W"]), "N" not in order, order)
        for order in orders
        if len(order) == len(sizes)
        and (named := dict(zip(order, sizes, strict=True)))["A"] == count
        and named.get("C", 3) == 3
    ]
    best = [order for *rank, order in fitting if tuple(rank) == max(fitting)[:2]]
    if len(best) == 1 and max(fitting)[0] >= min(_MIN_SIDE, sorted(sizes)[-2]):
        return best[0]
    if not best and len(sizes) == 3 and sizes[0] % count == 0 and _frames_by_shape(sizes) == "NHW":
        return "NHW"
    raise AxisOrderNeededError(
        f"Its shape is {shape}, which does not show where {count} angles lie. Correct --angles, or add --axes.", shape
    )


def _frames_by_shape(sizes: tuple[int, ...]) -> str | None:
    """No picture is much narrower than it is long, and no sensor has an odd side."""
    first, middle, last = sizes
    if 2 * first < min(middle, last) or (first % 2 and not last % 2):
        return "NHW"
    if 2 * last < min(first, middle) or (last % 2 and not first % 2 and not middle % 2):
        return "HWN"
    return None


def _frames_by_samples(
    shape: tuple[int, ...], first: int, last: int, read: Callable[[tuple[slice, ...]], Array]
) -> str | None:
    """A mosaic repeats every second sample along rows and columns, and not from frame to frame."""
    if min(shape[first], shape[last]) < _MIN_SAMPLED_SIDE:
        return None
    # From the start, where a recording that stopped early has frames; but mid-picture along the axis between.
    starts = [max(size - _SAMPLED_SIDE, 0) // 2 if first < axis < last else 0 for axis, size in enumerate(shape)]
    try:
        block = read(tuple(slice(start, start + _SAMPLED_SIDE) for start in starts))
    except InputError:  # A damaged frame is reported when it is asked for.
        return None
    with np.errstate(all="ignore"):
        along_first, along_last = (_alternation(block.astype(np.float64), axis) for axis in (first, last))
    if along_first > max(_MIN_ALTERNATION, _MIN_CONTRAST * along_last):
        return "HWN"
    return "NHW" if along_last > max(_MIN_ALTERNATION, _MIN_CONTRAST * along_first) else None


def _alternation(block: Array, axis: int) -> float:
    """By what share neighbours differ more than samples two apart. It is 0 for noise and for a scene."""
    lines = np.moveaxis(block, axis, 0)
    near, far = (float(np.abs(lines[step:] - lines[:-step]).mean()) for step in (1, 2))
    return max(near - far, 0) / max(far, 1e-3 * near) if near > 0 else 0.0
