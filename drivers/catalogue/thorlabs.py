"""Thorlabs motors on serial ports."""

from typing import Any

from polarlab.drivers.discovery import Driver, Search, SearchPlaces


def _rotators(places: SearchPlaces) -> Search[Any]:
    from polarlab.drivers.thorlabs.discovery import find_rotators

    return find_rotators(places.ports)


def _wheels(places: SearchPlaces) -> Search[Any]:
    from polarlab.drivers.thorlabs.discovery import find_wheels

    return find_wheels(places.ports)


# One search serves all three families, since a named port may hold any of them.
ROTATORS = Driver(
    name="thorlabs-rotators",
    title="Thorlabs K10CR1, K10CR2, PRM1Z8 and ELL14",
    rank=20,
    kind="rotator",
    search=_rotators,
)
FW102C = Driver(name="fw102c", title="Thorlabs FW102C and FW212C", rank=30, kind="wheel", search=_wheels)
