"""The one way in which hot loops are compiled."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# No fastmath, not even its fused multiply-add: the compiler would fuse a·a + b·b one way in a fresh kernel and the
# other way in the copy that it caches. Where fusing pays, `simd.multiply_add` says how.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_checked_modules: set[str] = set()


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads run them side by side."""
    return _compile(function)


def inner_kernel(function: _Function) -> _Function:
    """For a step that Python never calls, and that neither makes an array nor returns one.

    It gets no entry from Python and counts no references, which could take longer to compile than the step itself.
    """
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def inline_kernel(function: _Function) -> _Function:
    """Like `kernel`, for a small function that must dissolve into its caller's loop."""
    return _compile(function, forceinline=True)


def bare_kernel(function: _Function) -> _Function:
    """Like `inline_kernel`, without the counting of references to arrays, which in a short loop can outweigh the work.

    It can neither make an array nor return one.
    """
    return _compile(function, forceinline=True, _nrt=False)


def _compile(function: _Function, **options: bool) -> _Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    # numba caches beside the source or else in the user's cache folder, and raises if it can write to neither.
    with suppress(RuntimeError, OSError):
        dispatcher.enable_caching()
        if function.__module__ not in _checked_modules:
            _checked_modules.add(function.__module__)
            _drop_stale_kernels(function, Path(dispatcher.stats.cache_path))
    return cast(_Function, dispatcher)


def _drop_stale_kernels(function: Callable[..., Any], cache: Path) -> None:
    """numba watches one file, and in a bundle only the executable, so after an update it would run old code.

    Any other time counts as a change: the files of a new bundle may be older than what the last one compiled.
    """
    stem = Path(inspect.getfile(function)).stem
    stamp = repr([(path.stat().st_mtime_ns, path.stat().st_size) for path in sorted(_sources(function))]).encode()
    record = cache / f"{stem}.sources"
    if not record.exists() or record.read_bytes() != stamp:
        for index in cache.glob(f"{stem}.*.nbi"):
            index.unlink(missing_ok=True)
        record.write_bytes(stamp)


def _sources(function: Callable[..., Any]) -> set[Path]:
    """The files of a function, of the kernels that its module imports, of the options and of the vector operations."""
    paths = {Path(inspect.getfile(function)), Path(__file__), Path(__file__).with_name("simd.py")}
    for value in list(function.__globals__.values()):
        if numba.extending.is_jitted(value) and value.py_func.__module__ != function.__module__:
            paths |= _sources(value.py_func)
    return paths
