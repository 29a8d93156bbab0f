"""Choosing among a container's arrays, and the frames in the one that is chosen."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.raw.axes import AxisOrderNeededError, axes_of, require_rows_first
from polarlab.processing.files.raw.shared_axis import with_own_axes
from polarlab.processing.files.stores.stored_array import StoredArray, require_unpackable
from polarlab.processing.storage.decoding import Stack, StoredMosaic, require_within_limit, without_alpha
from polarlab.processing.storage.names import listed, natural_key

_MIN_SIDE = 16
_MAX_FRAMES = 10**7
_NAMES_SHOWN = 8
_LAST_NUMBER = re.compile(r"((?:(?<![^\W_])-)?\d{1,9}(?:\.\d+)?)(\D*)$")
_NO_MOSAIC = re.compile(r"(.*/)?(s[0-3]|stokes|[ad]o[lc]?p|itot|validity|mueller)", re.IGNORECASE)


class ArrayNeededError(InputError):
    """The file holds several arrays, so the user must choose among `names`."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


class RowOrderNeededError(InputError):
    """The file does not say which way its rows run, so the user must."""


def picture_names(arrays: Mapping[str, StoredArray]) -> list[str]:
    """Of the arrays that may be frames. Small tables count only where nothing else does."""
    sides = {
        name: sorted(each.shape)[-2]
        for name, each in arrays.items()
        if each.dtype.kind in "uif" and not each.is_text and len(each.shape) > 1 and min(each.shape) > 0
    }
    least = _MIN_SIDE if max(sides.values(), default=0) >= _MIN_SIDE else 4
    return sorted((name for name in sides if sides[name] >= least and not _NO_MOSAIC.fullmatch(name)), key=natural_key)


def chosen_stack(arrays: Mapping[str, StoredArray], preset: ImportPreset) -> Stack:
    """Of the array that `--array` names, or the only one. Several that are named together follow one another."""
    names = _named(arrays, preset) if preset.array else _unnamed(arrays, preset)
    first = arrays[names[0]]
    if any((arrays[name].shape, arrays[name].dtype) != (first.shape, first.dtype) for name in names):
        raise InputError(f"The arrays {preset.array} differ in size or type. Name only those that belong together.")
    followed = {"array"} | ({"row_order"} if any(arrays[name].is_bottom_up is None for name in names) else set())
    arrays = {name: _with_row_order(arrays[name], preset) for name in names}
    first = arrays[names[0]]
    if len(names) == 1:
        stack = stack_of(first, preset)
        return replace(stack, followed=stack.followed | followed)
    # Each array is one of the angles, so none holds them all.
    alone = preset.changed(angles=None) if len(names) == len(preset.angles or ()) else preset
    axes = _checked_axes(first, alone)
    stack = _stack_along(first, axes, alone)

    def read(index: int) -> StoredMosaic:
        array, page = divmod(index, stack.count) if alone is preset else divmod(index, len(names))[::-1]
        return _stack_along(arrays[names[array]], axes, alone).read(page)

    return replace(stack, count=stack.count * len(names), read=read, followed=stack.followed | followed)


def stack_of(array: StoredArray, preset: ImportPreset) -> Stack:
    """Angles come as pages, one frame's after another's, whichever axis holds them."""
    array = with_own_axes(array, preset)
    return _stack_along(array, _checked_axes(array, preset), preset)


def _with_row_order(array: StoredArray, preset: ImportPreset) -> StoredArray:
    """Writers differ, and programs that flip the rows keep the first writer's name, so only the user can tell."""
    if array.is_bottom_up is not None:
        return array
    if preset.row_order is None:
        raise RowOrderNeededError(
            "It has no ROWORDER to say which way its rows run, and the wrong way would mirror AoP. "
            "Add --row-order top-down if a camera's array was saved as it came, or --row-order bottom-up if its "
            "bottom row was put first, so that FITS viewers show it upright."
        )
    return replace(array, is_bottom_up=preset.row_order == "bottom-up")


def _checked_axes(array: StoredArray, preset: ImportPreset) -> str:
    if array.dtype.hasobject:
        raise InputError("It holds pickled Python objects, which are never loaded. Save an array of numbers.")
    if array.dtype.kind not in "uif" or array.is_text:
        kind = "text" if array.is_text else array.dtype
        raise InputError(f"Its samples are {kind}, not intensities. Save the camera's raw frame instead.")
    try:
        axes = axes_of(array.shape, preset, array.read, is_matlab=array.is_matlab)
    except AxisOrderNeededError as error:
        if error.likely and len(error.likely) == len(array.shape):  # Its advice must not hide the other doubt.
            require_rows_first(array, error.likely)
        raise
    if not preset.axes:
        require_rows_first(array, axes)
    return axes


def _stack_along(array: StoredArray, axes: str, preset: ImportPreset) -> Stack:
    sizes = dict.fromkeys("NAC", 1) | dict(zip(axes, array.shape, strict=True))
    require_within_limit(sizes["W"], sizes["H"])
    require_unpackable(sizes["H"] * sizes["W"] * sizes["C"] * array.dtype.itemsize)
    if sizes["N"] > _MAX_FRAMES:
        raise InputError(f"It has {sizes['N']} frames, above the limit of {_MAX_FRAMES}. Save fewer in one file.")
    order = sorted(range(len(axes)), key=lambda axis: "1NAHWC".index(axes[axis]))
    advice = (
        "If they are angles, state them with --angles; if they are raw frames, add --axes HWN."
        if axes.replace("1", "") == "HWC"
        else ""
    )

    def read(index: int) -> StoredMosaic:
        place = dict(zip("NA", divmod(index, sizes["A"]), strict=True))
        key = tuple(slice(place[letter], place[letter] + 1) if letter in place else slice(None) for letter in axes)
        planes = array.read(key).transpose(order).reshape(sizes["H"], sizes["W"], sizes["C"])
        planes = np.ascontiguousarray(planes[::-1] if array.is_bottom_up else planes, planes.dtype.newbyteorder("="))
        are_angles = sizes["C"] == len(preset.angles or ()) and "A" not in axes
        return StoredMosaic(planes if are_angles else without_alpha(planes), advice=advice, **array.says)

    return Stack(sizes["N"] * sizes["A"], read, size=(sizes["W"], sizes["H"]), followed=frozenset({"axes"}))


def _named(arrays: Mapping[str, StoredArray], preset: ImportPreset) -> list[str]:
    """A name, names with commas between them, or a pattern in which `*` stands for a number."""
    wanted = (preset.array or "").strip()
    names = []
    for part in [wanted] if wanted.lstrip("/") in arrays else wanted.split(","):
        # MATLAB's users write a field as `run.frames`, and a cell as `frames{2}`.
        spellings = (part.strip().lstrip("/"), re.sub(r"[.{(]", "/", part.strip()).replace("}", "").replace(")", ""))
        found = [name for name in spellings if name in arrays][:1]
        found = found or [name for name in picture_names(arrays) if _pattern(name) in spellings]
        found = found or [name for name in picture_names(arrays) if name.rpartition("/")[2] == part.strip()][:2]
        if not found or (len(found) > 1 and "*" not in part):
            choices = _choices(arrays)
            remedy = f"Choose with --array from: {_shown(choices)}." if choices else "Nor does it hold any frames."
            raise ArrayNeededError(f"It has no one array named {part.strip()!r}. {remedy}", choices)
        names += found
    if (by_angle := _by_angle(names, preset.angles)) and by_angle != names and "*" not in wanted:
        raise InputError(f"--array and --angles name the angles in different orders. Use --array {','.join(by_angle)}.")
    if len(names) > 1 and not preset.angles and _are_angles(names):
        raise _angles_needed(names, _choices(arrays))
    return by_angle or names


def _unnamed(arrays: Mapping[str, StoredArray], preset: ImportPreset) -> list[str]:
    names = picture_names(arrays)
    if len(names) == 1:
        return names
    if not names:
        raise InputError(
            "Polarlab did not export it, and it holds no array that could be a raw frame. "
            "Save the frame in the file itself, as numbers of shape (height, width)."
        )
    families = list(_families(names).values())
    if len(sets := [found for family in families if (found := _by_angle(family, preset.angles))]) == 1:
        return sets[0]
    choices = _choices(arrays)
    if angle_named := next((family for family in families if _are_angles(family)), None):
        raise _angles_needed(angle_named, choices)
    raise ArrayNeededError(f"It holds {len(names)} arrays. Choose with --array from: {_shown(choices)}.", choices)


def _angles_needed(names: Sequence[str], choices: Sequence[str]) -> InputError:
    angles = ",".join(f"{_number(name):g}" for name in names)
    return ArrayNeededError(
        f"Its arrays {_shown(names)} are named by angles. If each is a whole image at one, add --angles {angles}. "
        "Only if they are mosaics, choose one with --array.",
        choices,
    )


def _choices(arrays: Mapping[str, StoredArray]) -> list[str]:
    """A family of numbered arrays is offered whole, before its members."""
    names = picture_names(arrays)
    return [pattern for pattern, family in _families(names).items() if len(family) > 1] + names


def _shown(names: Sequence[str]) -> str:
    return listed([name if name.isprintable() else repr(name) for name in names], _NAMES_SHOWN)


def _pattern(name: str) -> str:
    return _LAST_NUMBER.sub(r"*\2", name)


def _number(name: str) -> float:
    return float(found[1]) if (found := _LAST_NUMBER.search(name)) else math.nan


def _families(names: Sequence[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(_pattern(name), []).append(name)
    return families


def _by_angle(names: Sequence[str], angles_deg: Sequence[float] | None) -> list[str]:
    """In the order of the angles, if the names bear just those."""
    bearers = {_number(name) % 180: name for name in names}
    fits = len(bearers) == len(names) == len(angles_deg or ()) and set(bearers) == {a % 180 for a in angles_deg or ()}
    return [bearers[angle % 180] for angle in angles_deg or ()] if fits else []


def _are_angles(names: Sequence[str]) -> bool:
    """Evenly spread over a half turn, in steps that no count of frames would take."""
    steps = np.diff(sorted({_number(name) % 180 for name in names}))
    return 3 <= len(names) <= 36 and len(steps) == len(names) - 1 and bool(np.allclose(steps, 180 / len(names)))
