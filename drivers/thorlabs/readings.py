"""Telling a position from a damaged reply, where a protocol has no checksum."""

from collections.abc import Sequence


def agreed_counts(readings: Sequence[int], jitter_counts: int) -> int | None:
    """What the latest readings of a stage at rest agree on: two that are equal, or the middle of three close ones."""
    if len(readings) >= 2 and readings[-1] == readings[-2]:
        return readings[-1]
    if len(latest := sorted(readings[-3:])) == 3 and latest[2] - latest[0] <= jitter_counts:
        return latest[1]
    return None
