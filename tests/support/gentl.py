"""The genicam package's simulator producers. Tests load no other."""

import sys
from importlib.util import find_spec
from pathlib import Path

from polarlab.drivers.genicam.discovery import find_cameras

VIKY = Path(find_spec("genicam").origin).with_name("viky.cti")
"""Three 400×400 cameras with a frame rate, and no trigger or exposure."""
TLSIMU = Path(sys.prefix, "gentl-simulator", "genicam", "TLSimu.cti")
"""Two mono and two RGB cameras, 512×512, with a software trigger. `launch.py --test` installs it."""
TLSIMU_ID = "SN_InterfaceA_0"
VIKY_ID = "viky-0"


def open_camera(producer, camera_id, layout=None):
    search = find_cameras([producer])
    found = {camera.id: camera for camera in search.devices}
    assert camera_id in found, f"{search.problems} Run `python installer/launch.py --prepare test` for TLSimu."
    return found[camera_id].open(layout=layout)
