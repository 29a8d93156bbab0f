"""Keeping a window that stays open all day from growing."""

import ctypes
import sys
import traceback


def forget_locals(error: BaseException | None) -> None:
    """Free the arrays of the work that `error` ended. Its traceback can still be printed.

    A traceback holds the locals of every call on its way, often in a cycle that only a rare full collection finds.
    """
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__


def return_free_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB, in a heap for each thread: half a gigabyte after a 5 MP camera."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
