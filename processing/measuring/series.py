"""One region's numbers over time."""

from collections import deque

import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.measuring.statistics import RegionStatistics

QUANTITIES = ("s0", "dolp", "aop", "s0_uncertainty", "dolp_uncertainty", "aop_uncertainty")


class TimeSeries:
    """The newest `capacity` readings. It starts afresh if the number of colours changes."""

    def __init__(self, capacity: int = 100_000) -> None:
        self._times_s: deque[float] = deque(maxlen=capacity)
        self._rows: deque[Array] = deque(maxlen=capacity)

    def __len__(self) -> int:
        return len(self._rows)

    def append(self, time_s: float, statistics: RegionStatistics) -> None:
        row = np.stack([getattr(statistics, name) for name in QUANTITIES])
        if self._rows and self._rows[-1].shape != row.shape:
            self.clear()
        self._times_s.append(time_s)
        self._rows.append(row)

    def clear(self) -> None:
        self._times_s.clear()
        self._rows.clear()

    @property
    def times_s(self) -> Array:
        return np.array(self._times_s)

    def values(self, quantity: str) -> Array:
        """One of `QUANTITIES`, as (readings, C)."""
        return np.array(self._rows)[:, QUANTITIES.index(quantity)] if self._rows else np.zeros((0, 1))
