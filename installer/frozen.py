"""What the bundle's executables run: the `polarlab` command, after undoing what freezing changes."""

import ctypes
import multiprocessing
import os
import sys
from collections.abc import MutableMapping
from pathlib import Path

WINDOWED_NAME = "polarlab-window"
_ERROR_ICON = 0x10


def restore_environment(environment: MutableMapping[str, str]) -> None:
    """A file manager or browser that we open must load the system's libraries, not ours."""
    environment.pop("LD_LIBRARY_PATH", None)
    if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
        environment["LD_LIBRARY_PATH"] = original
    for name in ("QT_PLUGIN_PATH", "QML2_IMPORT_PATH"):
        environment.pop(name, None)
    # Our own child processes then set themselves up afresh.
    environment["PYINSTALLER_RESET_ENVIRONMENT"] = "1"


def supply_streams() -> None:
    """A windowed executable has none, and libraries write to them unasked."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115 - open until the exit


def run() -> int:
    has_console = sys.stderr is not None
    supply_streams()
    restore_environment(os.environ)
    if sys.platform == "win32":
        # numba ties its cache to the executable, so the two would keep discarding each other's kernels.
        sys.executable = str(Path(sys.executable).with_stem(WINDOWED_NAME))
    multiprocessing.freeze_support()
    # The GPU's trial starts this executable as if it were Python.
    if sys.argv[1:4] == ["-P", "-m", "polarlab.processing.demosaic.trial"]:
        from polarlab.processing.demosaic import trial

        trial.main(*sys.argv[4:])
        return 0
    # So does a GenTL producer's process.
    if sys.argv[1:] == ["-P", "-m", "polarlab.drivers.genicam.hosting.child"]:
        from polarlab.drivers.genicam.hosting import child

        child.main()
        return 0

    # PyInstaller loads Qt if it can, whatever the command.
    if "PySide6.QtCore" in sys.modules:
        from polarlab.app.gui.shell.import_hook import remove_import_hook

        remove_import_hook()
    from polarlab.app.cli.main import main
    from polarlab.app.workflows.runtime.places import log_file

    status = main()
    if sys.platform == "win32" and status and not has_console:
        ctypes.windll.user32.MessageBoxW(None, f"Polarlab stopped. See its log: {log_file()}", "Polarlab", _ERROR_ICON)
    return status


if __name__ == "__main__":
    sys.exit(run())
