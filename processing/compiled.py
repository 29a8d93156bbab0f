"""The one way in which hot loops are compiled."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Fused multiply-add only: reordering sums would let a result depend on where its tile begins.
_OPTIONS = {"nogil": True, "cache": True, "fastmath": {"contract", "nsz"}, "error_model": "numpy"}


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads run them side by side."""
    return _compile(function)


def inline_kernel(function: _Function) -> _Function:
    """Like `kernel`, for a small function that must dissolve into its caller's loop."""
    return _compile(function, forceinline=True)


def _compile(function: _Function, **options: bool) -> _Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    # numba watches only a kernel's own file, so after an update it would go on running old code from the others.
    with suppress(OSError):
        changed_ns = max(path.stat().st_mtime_ns for path in _sources(function))
        name = f"{Path(inspect.getfile(function)).stem}.{function.__qualname__}"
        for index in Path(dispatcher.stats.cache_path).glob(f"{name}-*.nbi"):
            if index.stat().st_mtime_ns < changed_ns:
                index.unlink()
    return cast(_Function, dispatcher)


def _sources(function: Callable[..., Any]) -> set[Path]:
    """The files of a function, of the kernels that its module imports, and of the vector operations."""
    paths = {Path(inspect.getfile(function)), Path(__file__).with_name("lanes.py")}
    for value in list(function.__globals__.values()):
        if numba.extending.is_jitted(value) and value.py_func.__module__ != function.__module__:
            paths |= _sources(value.py_func)
    return paths
