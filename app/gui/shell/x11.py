"""Qt aborts the process if its X11 plugin lacks a system library, so the plugin is tried first."""

import ctypes
import os
import re
import sys
from pathlib import Path

from PySide6.QtCore import QLibraryInfo

from polarlab.processing.core.errors import PolarlabError


def require_x11_libraries() -> None:
    is_wayland = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland"
    if sys.platform != "linux" or (os.environ.get("QT_QPA_PLATFORM") or ("wayland" if is_wayland else "xcb")) != "xcb":
        return
    plugin = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath), "platforms", "libqxcb.so")
    try:
        ctypes.CDLL(str(plugin))
    except OSError as error:
        # Any other fault is left to Qt, which may find its plugin elsewhere.
        if missing := re.match(r"(lib[xX][\w-]+)\.so\.(\d+): cannot open shared object file", str(error)):
            name, version = missing.groups()
            package = f"{name.lower()}{'-' if name[-1].isdigit() else ''}{version}"
            raise PolarlabError(
                f"The window needs the system library {name}.so.{version}. "
                f"Install it, on Debian or Ubuntu with `sudo apt-get install {package}`, and start again."
            ) from error
