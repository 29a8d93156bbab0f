"""Cameras behind any maker's GenTL producer."""

import os
from typing import Any

from polarlab.drivers.discovery import Driver, Search, SearchPlaces


def _search(places: SearchPlaces) -> Search[Any]:
    from polarlab.drivers.genicam.discovery import find_cameras

    return find_cameras(places.producers, hosted=not os.environ.get("POLARLAB_PRODUCERS_IN_PROCESS"))


GENICAM = Driver(name="genicam", title="GenICam cameras", rank=10, kind="camera", search=_search)
