"""Keeping a window that stays open all day from growing, and the garbage collector from holding it up."""

import atexit
import ctypes
import gc
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MAX_HEAP_BLOCK_BYTES, _MAX_KEPT_BYTES = 2**25, 2**28


def forget_locals(error: BaseException | None) -> None:
    """Free the arrays of the work that `error` ended. Its traceback can still be printed.

    A traceback holds the locals of every call on its way, often in a cycle that only a rare full collection finds.
    """
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__


@contextmanager
def frozen_from_gc() -> Iterator[None]:
    """What the block makes, such as modules and widgets, is left out of garbage collection until `gc.unfreeze`."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def loading_for_one_job() -> Iterator[None]:
    """Searching the modules for garbage, as they load and at the exit, would take a seventh of a small job's time."""
    with frozen_from_gc():
        yield
    gc.unfreeze()
    atexit.register(gc.freeze)


def share_one_heap() -> None:
    """Call before threads start. glibc would give each a heap of its own, whose free memory no other can use."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def reuse_free_memory() -> None:
    """For a command that works through many like arrays. The system would clear each one's pages anew."""
    share_one_heap()
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, _MAX_HEAP_BLOCK_BYTES)
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, _MAX_KEPT_BYTES)


def return_free_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB: half a gigabyte after a 5 MP camera."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
