"""Removing the unfinished files of runs that were killed, and never those of a run that is still writing."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from polarlab.processing.storage.writing import PARTIAL_PREFIX, computer_tag, discard

MIN_IDLE_S = 12 * 3600
"""Another computer's processes cannot be asked, so its files go only after lying untouched this long."""

# The second form is 0.2.0's, which names no owner.
_NAME = re.compile(
    rf"{re.escape(PARTIAL_PREFIX)}(?:(\w{{6}})-(\d{{1,10}})-[0-9a-f]{{8}}|[0-9a-f]{{12}})(?:\.[\w.+-]+)?"
)


def remove_leftovers(folder: Path) -> None:
    """Only directly in `folder`. Failing to is no reason to stop any work."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if _is_left_over(entry):
                    discard(Path(entry.path))


def _is_left_over(entry: os.DirEntry[str]) -> bool:
    if not (name := _NAME.fullmatch(entry.name)) or entry.is_symlink():
        return False
    if name[1] == computer_tag():
        return not _is_running(int(name[2]))
    # A folder's time says nothing of the work further inside it.
    return entry.is_file() and time.time() - entry.stat().st_mtime > MIN_IDLE_S


def _is_running(process_id: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return bool(psutil.pid_exists(process_id))
    except (psutil.Error, OverflowError):
        return True
