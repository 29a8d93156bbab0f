"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Fused multiply-add only: reordering sums would let a result depend on where its tile begins.
_OPTIONS = {"nogil": True, "cache": True, "fastmath": {"contract", "nsz"}, "error_model": "numpy"}


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads run them side by side."""
    return cast(_Function, numba.njit(**_OPTIONS)(function))


def inline_kernel(function: _Function) -> _Function:
    """Like `kernel`, for a small function that must dissolve into its caller's loop."""
    return cast(_Function, numba.njit(forceinline=True, **_OPTIONS)(function))
