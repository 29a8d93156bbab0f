"""What to tell a user who lacks an optional package."""

import sys
from importlib.metadata import requires
from importlib.util import find_spec

from polarlab.processing.errors import PolarlabError

_MODULES = {"train": ("torch", "onnx"), "cluster": ("distributed",)}


def require_extra(extra: str, purpose: str) -> None:
    """Refuse `purpose`, such as "Training", unless the packages of that extra are installed."""
    missing = [name for name in _MODULES[extra] if find_spec(name) is None]
    if not missing:
        return
    needs = f"{purpose} needs {' and '.join(missing)}"
    if getattr(sys, "frozen", False):
        raise PolarlabError(f"{needs}, which the bundle cannot hold. Install Polarlab with pip and its {extra} extra.")
    # Naming the packages works in any folder, and never asks an index for a package called polarlab.
    wanted = [line.split(";")[0] for line in requires("polarlab") or () if line.endswith(f'extra == "{extra}"')]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    raise PolarlabError(f"{needs}. Run: {python} -m pip install " + " ".join(f'"{each}"' for each in wanted))
