"""Opening a file of arrays, whatever its format."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.raw.arrays import chosen_stack, picture_names, stack_of
from polarlab.processing.files.stores.npy import npy_array
from polarlab.processing.images.formats import FORMATS, Format
from polarlab.processing.storage.decoding import DAMAGED, Stack, decoding


def open_container(format: Format, path: Path, preset: ImportPreset) -> Stack:
    assert format.list_arrays is not None
    with ExitStack() as resources:
        stack = chosen_stack(format.list_arrays(path, resources), preset)
        return replace(stack, close=resources.pop_all().close)


def open_npy(path: Path, preset: ImportPreset) -> Stack:
    array, is_whole = npy_array(path)
    stack = stack_of(array, preset)  # A fault of its shape or type says more than one of its length.
    if not is_whole:
        raise InputError(DAMAGED)
    return stack


def is_container(path: Path) -> bool:
    """By its name alone."""
    return any(each.list_arrays and each.matches(path) for each in FORMATS.values())


def holds_arrays(path: Path) -> bool:
    """By its name alone."""
    return is_container(path) or path.suffix.lower() == ".npy"


def array_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Of the arrays that may be frames. There are none in a file that is damaged, or of another kind."""
    for each in FORMATS.values():
        if each.list_arrays and each.matches(path):
            with suppress(InputError), decoding(path), ExitStack() as resources:
                arrays = each.list_arrays(path, resources)
                return {name: arrays[name].shape for name in picture_names(arrays)}
    return {}
