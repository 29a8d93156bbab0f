"""Long work on an image, a few rows at a time and on every core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from polarlab.processing.core.progress import Progress, raise_if_cancelled

_Result = TypeVar("_Result")
STRIP_PX = 2**16
MAX_THREADS = 8
"""More would only wait for the memory."""


def in_strips(
    work: Callable[[slice], _Result],
    count: int,
    rows: int,
    progress: Progress | None = None,
    cancel: Event | None = None,
    threads: int = MAX_THREADS,
) -> list[_Result]:
    """The results for each `rows` of `count`, in order."""

    def one(top: int) -> _Result:
        raise_if_cancelled(cancel)
        return work(slice(top, top + rows))

    tops, results = range(0, count, rows), []
    if len(tops) < MAX_THREADS:
        return [one(top) for top in tops]
    with ThreadPoolExecutor(min(threads, os.cpu_count() or 1), "mueller") as pool:
        for result in pool.map(one, tops):
            results.append(result)
            if progress:
                progress(len(results) / len(tops))
    return results


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    return None if progress is None else lambda fraction: progress(start + fraction * (end - start))
