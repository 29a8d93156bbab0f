"""The genicam package's simulator producers. Tests load no other."""

import sys
from importlib.util import find_spec
from pathlib import Path

VIKY = Path(find_spec("genicam").origin).with_name("viky.cti")
"""Three 400×400 cameras with a frame rate, and no trigger or exposure."""
TLSIMU = Path(sys.prefix, "gentl-simulator", "genicam", "TLSimu.cti")
"""Two mono and two RGB cameras, 512×512, with a software trigger. `launch.py --test` installs it."""
TLSIMU_ID = "SN_InterfaceA_0"
