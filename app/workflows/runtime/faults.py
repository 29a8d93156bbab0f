"""What the operator is told of a fault, in the window and on the command line."""

import ctypes
import logging
import sys
from collections.abc import Callable

from polarlab.app.workflows.runtime.places import log_file
from polarlab.processing.core.errors import PolarlabError

_log = logging.getLogger(__name__)


def operator_message(error: BaseException, activity: str = "") -> str:
    """One line with the cause and the next step.

    A working thread names its `activity`. Its faults repeat with every frame and are stored in files, so an unexpected
    one leaves its own text and the log's path out.
    """
    if isinstance(error, PolarlabError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{activity or 'Polarlab'} ran out of memory. Close other programs, or use a smaller region."
    if lack := missing_runtime(error):
        return lack
    if activity:
        return f"{activity} failed unexpectedly ({type(error).__name__}). The log file has the details."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
    return f"Polarlab failed with {type(error).__name__}: {error}. Please report it, with the log: {log_file()}"


def missing_runtime(error: BaseException) -> str | None:
    """numba, genicam and onnxruntime need Microsoft's C++ library, and their errors do not name it."""
    if sys.platform == "win32" and isinstance(error, ImportError | OSError) and "dll" in str(error).lower():
        for library in ("MSVCP140.dll", "MSVCP140_1.dll"):
            try:
                ctypes.CDLL(library)
            except OSError:
                return (
                    f"Windows lacks {library}. "
                    "Install Microsoft's Visual C++ Redistributable (vc_redist.x64.exe), and start again."
                )
    return None


def close_quietly(close: Callable[[], None], name: str) -> None:
    """After a fault, a second one from closing would only hide the first."""
    try:
        close()
    except Exception:
        _log.exception("Closing %s failed", name)
