"""An array that is still in its file, and the limits on what a file may hold."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError

MAX_ARRAYS = 200_000
MAX_UNPACKED_BYTES = 2**31
"""Of what must be unpacked in one piece. It is MATLAB's own limit for a variable."""


@dataclass(frozen=True, eq=False)
class StoredArray:
    """An array in a file, not yet read."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[tuple[slice, ...]], Array]
    """Takes a slice for each axis, and gives an array of the caller's own."""
    is_matlab: bool = False
    is_text: bool = False
    """Its samples are the codes of characters."""
    says: Mapping[str, Any] = field(default_factory=dict)
    """What the file states of it, as fields of `StoredMosaic`."""
    is_bottom_up: bool | None = False
    """Whether its first row is the picture's bottom. None where the file leaves that open."""
    may_be_transposed: Callable[[int, int], bool] = lambda height, width: False
    """Whether a picture of these sides may have been stored with its columns first."""

    def whole(self) -> Array:
        require_unpackable(math.prod(self.shape) * self.dtype.itemsize)
        return self.read((slice(None),) * len(self.shape))


def require_unpackable(size_bytes: int) -> None:
    if size_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"It unpacks to {size_bytes / 2**30:.1f} GiB in one piece, above the limit of "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. Save it as NPY, or as HDF5 with a chunk for each frame."
        )


def require_listable(count: int) -> None:
    if count > MAX_ARRAYS:
        raise InputError(f"It holds over {MAX_ARRAYS} arrays. Save the frames as one array.")
