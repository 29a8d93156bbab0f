"""The order of moves that takes least time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, permutations, product

from polarlab.drivers.motors import turn_time_s


@dataclass(frozen=True)
class Route:
    stops: tuple[tuple[int, float], ...]
    """Each as the index of a planned angle, and the angle to turn to, which may be half turns away from it."""
    repeat_deg: float
    direction: int

    @property
    def path_deg(self) -> tuple[float, ...]:
        return (*(angle_deg for _, angle_deg in self.stops), self.repeat_deg)

    @property
    def repeats_reversed(self) -> bool:
        """Whether the repeat is half a turn from the first plane, where a wedge throws the image the other way."""
        return round((self.repeat_deg - self.stops[0][1]) / 180) % 2 == 1


def quickest_route(
    angles_deg: Sequence[float],
    from_deg: float,
    *,
    wedge: bool = False,
    first: int | None = None,
    direction: int | None = None,
) -> Route:
    """One pass over the angles, and on or back to the first. Ties go in `direction`, by default towards zero.

    A scene's planes lie within half a turn, which keeps a wedge's shifts small, unless the plan itself spans more.
    """
    period_deg = 180 if max(angles_deg) - min(angles_deg) < 180 else 360
    favoured = direction or (-1 if from_deg > 1 else 1)
    routes = []
    for sense, start in product((favoured, -favoured), range(len(angles_deg)) if first is None else (first,)):
        start_deg = angles_deg[start] + period_deg * round((from_deg - angles_deg[start]) / period_deg)
        ahead = sorted(
            (sense * (angle_deg - angles_deg[start]) % period_deg, index != start, index)
            for index, angle_deg in enumerate(angles_deg)
        )
        stops = tuple((index, start_deg + sense * step_deg) for step_deg, _, index in ahead)
        for turn_deg in (0, 360 if wedge else period_deg):
            routes.append(Route(stops, start_deg + sense * turn_deg, sense))
    return min(routes, key=lambda route: round(path_time_s((from_deg, *route.path_deg)), 3))


def path_time_s(path_deg: Sequence[float]) -> float:
    return sum(turn_time_s(end - start) for start, end in pairwise(path_deg))


def quickest_order(positions_deg: Sequence[Sequence[float]]) -> list[int]:
    """A short round trip from the first position, for plates that turn at the same time."""
    times_s = [
        [max(turn_time_s(to - start) for start, to in zip(one, other, strict=True)) for other in positions_deg]
        for one in positions_deg
    ]
    trip, improved = [*range(len(positions_deg)), 0], True
    while improved:
        improved = False
        for start, end in combinations(range(1, len(trip) - 1), 2):
            before, first, last, after = trip[start - 1], trip[start], trip[end], trip[end + 1]
            if times_s[before][last] + times_s[first][after] < times_s[before][first] + times_s[last][after] - 1e-6:
                trip[start : end + 1], improved = trip[start : end + 1][::-1], True
    return trip[:-1]


def colour_order(slots: Sequence[int], from_slot: int, move_time_s: Callable[[int, int], float]) -> tuple[int, ...]:
    """Indices into `slots`. Successive angles run through them forwards and backwards in turn."""

    def cost(order: tuple[int, ...]) -> tuple[float, float]:
        path = [slots[index] for index in order]
        return sum(move_time_s(*step) for step in pairwise(path)), move_time_s(from_slot, path[0])

    return min(permutations(range(len(slots))), key=cost)
