"""Where Polarlab keeps things on this computer. POLARLAB_HOME moves them all into one folder."""

import logging
import os
from logging.handlers import RotatingFileHandler
from pathlib import Path

import platformdirs

_APP_NAME = "Polarlab"
_LOG_HANDLER_NAME = "polarlab-log-file"


def settings_folder() -> Path:
    """Like the other places, it is created by whoever first writes there."""
    return _place("settings", platformdirs.user_config_path(_APP_NAME, appauthor=False))


def log_file() -> Path:
    return _place("logs", platformdirs.user_log_path(_APP_NAME, appauthor=False)) / "polarlab.log"


def default_output_folder() -> Path:
    return _place("output", platformdirs.user_documents_path() / _APP_NAME)


def start_logging() -> None:
    """Send log records and Python's warnings to a rotating file. Calling it again is harmless."""
    root = logging.getLogger()
    for earlier in [handler for handler in root.handlers if handler.name == _LOG_HANDLER_NAME]:
        root.removeHandler(earlier)
        earlier.close()
    handler: logging.Handler
    try:
        log_file().parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            log_file(), maxBytes=2_000_000, backupCount=3, encoding="utf-8", errors="backslashreplace"
        )
    except OSError:
        # A read-only home folder is no reason to refuse a capture.
        handler = logging.NullHandler()
    handler.name = _LOG_HANDLER_NAME
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    root.addHandler(handler)
    logging.getLogger("polarlab").setLevel(logging.INFO)
    logging.captureWarnings(True)


def _place(name_in_home: str, usual: Path) -> Path:
    home = os.environ.get("POLARLAB_HOME")
    return Path(home).expanduser().absolute() / name_in_home if home else usual
