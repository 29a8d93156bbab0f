"""Sharing one tile among threads that have none of their own.

Smaller tiles would each pay for a whole margin. Bands of one step's rows share it.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class RowBands:
    pool: Executor | None = None
    count: int = 1

    def map(self, work: Callable[[int, int], _Result], first: int, stop: int, min_rows: int) -> list[_Result]:
        """`work(first, stop)` for each band of these rows. The caller does those that no idle thread has taken."""
        count = min(self.count, (stop - first) // min_rows)
        if self.pool is None or count < 2:
            return [work(first, stop)]
        own, *others = pairwise(first + (stop - first) * i // count for i in range(count + 1))
        offers = [(self.pool.submit(work, *band), band) for band in reversed(others)]
        results = [work(*own)]
        return results + [work(*band) if offer.cancel() else offer.result() for offer, band in reversed(offers)]


ALONE = RowBands()
