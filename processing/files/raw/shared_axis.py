"""Arrays that hold angles and colours on one axis, as (H, W, 12) does for four angles in colour."""

from dataclasses import replace

import numpy as np

from polarlab.processing.checks.malus import unexplained_basis
from polarlab.processing.core.arrays import Array
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.raw.axes import AxisOrderNeededError
from polarlab.processing.files.stores.stored_array import StoredArray

_COLOURS = 3
_MEANINGS = {
    "AC": "red, green and blue of one angle, and then of the next",
    "CA": "all angles of red, and then of green",
}
_SAMPLED_SIDE, _BLOCKS = 256, 4
# An order is plainly wrong if it misses Malus's law by this share of the light, and this many times the other's miss.
_MIN_MISFIT, _MIN_CONTRAST = 0.005, 4


def with_own_axes(array: StoredArray, preset: ImportPreset) -> StoredArray:
    """With the shared axis split in two, where `--axes` gives it both letters. Any other array stays as it is."""
    count, axes, shape = len(preset.angles or ()), preset.axes or "", array.shape
    if not count or array.dtype.kind not in "uif" or array.is_text or not all(shape):
        return array
    if not axes:
        _require_no_shared_axis(array, preset)
        return array
    pair = next((each for each in _MEANINGS if each in axes), "")
    if not pair or len(axes) != len(shape) + 1 or shape[axis := axes.index(pair)] != _COLOURS * count:
        return array
    if (likely := _likely_pair(array, axes.replace(pair, "A"), preset)) not in (pair, None):
        raise _order_needed(array, axes.replace(pair, "{}"), likely, f"Its samples contradict --axes {axes}.")
    sizes = (count, _COLOURS) if pair == "AC" else (_COLOURS, count)
    places = np.arange(shape[axis]).reshape(sizes)

    def read(key: tuple[slice, ...]) -> Array:
        wanted = places[key[axis : axis + 2]]
        first = int(wanted.min())
        span = array.read((*key[:axis], slice(first, int(wanted.max()) + 1), *key[axis + 2 :]))
        return span.take(wanted - first, axis)

    return replace(array, shape=(*shape[:axis], *sizes, *shape[axis + 1 :]), read=read)


def _require_no_shared_axis(array: StoredArray, preset: ImportPreset) -> None:
    """A first axis is taken for the pages of three grey scenes, unless the samples show colours side by side."""
    shape, count = array.shape, len(preset.angles or ())
    if len(shape) != 3 or count in shape or min(shape) != _COLOURS * count:
        return
    cause = f"Its shape is {shape}, so angles and colours seem to share an axis."
    if shape[0] == min(shape):
        if _likely_pair(array, "AHW", preset) == "AC":
            raise _order_needed(array, "{}HW", "AC", cause)
    elif shape[2] == min(shape):
        raise _order_needed(array, "HW{}", _likely_pair(array, "HWA", preset), cause)


def _order_needed(array: StoredArray, pattern: str, likely: str | None, cause: str) -> AxisOrderNeededError:
    pairs = [likely] if likely else list(_MEANINGS)
    advice = [f"If it holds {_MEANINGS[pair]}, state --axes {pattern.format(pair)}." for pair in pairs]
    if "CA" in pairs and "N" not in pattern:
        advice.append(f"If it holds three grey scenes, one after another, state --axes {pattern.format('N')}.")
    if len(array.shape) == 3 and "HW" in pattern and array.may_be_transposed(*array.shape[pattern[0] == "{" :][:2]):
        advice.append("If MATLAB's h5write, Julia or Fortran wrote it, exchange H and W in --axes.")
        likely = None
    return AxisOrderNeededError(" ".join((cause, *advice)), array.shape, likely and pattern.format(likely))


def _likely_pair(array: StoredArray, axes: str, preset: ImportPreset) -> str | None:
    """The order in which the first frame follows Malus's law, if the other plainly does not. A is the shared axis."""
    angles_deg = preset.angles or ()
    if not (basis := unexplained_basis(angles_deg)).size:
        return None
    starts = [max(size - _SAMPLED_SIDE, 0) // 2 for size in array.shape]
    keys = {"N": slice(1), "A": slice(None)}
    key = tuple(keys.get(axis, slice(start, start + _SAMPLED_SIDE)) for axis, start in zip(axes, starts, strict=True))
    part = np.moveaxis(array.read(key), axes.index("A"), -1).reshape(-1, _COLOURS * len(angles_deg))
    with np.errstate(all="ignore"):
        means = np.array([each.mean(0, np.float64) for each in np.array_split(part, min(_BLOCKS**2, len(part)))])
        by_pair = {
            "AC": means.reshape(len(means), -1, _COLOURS).swapaxes(1, 2),
            "CA": means.reshape(len(means), _COLOURS, -1),
        }
        misfits = {pair: float(np.abs(each @ basis).mean() / np.abs(means).mean()) for pair, each in by_pair.items()}
    best, worst = sorted(misfits, key=misfits.__getitem__)
    return best if misfits[worst] > max(_MIN_MISFIT, _MIN_CONTRAST * misfits[best]) else None
