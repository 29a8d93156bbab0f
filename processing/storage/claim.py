"""Keeping a name for one writer, while its file grows."""

import hashlib
from contextlib import suppress
from pathlib import Path

from polarlab.processing.core.closing import Closing
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.storage.names import disk_key, require_writable_name
from polarlab.processing.storage.writing import ON_WINDOWS, make_folder


class NameClaim(Closing):
    """Refused while another claim on the name is open, in any process. The system ends that of one that dies.

    The lock is a hidden file beside it, since the file itself may not exist yet, or be replaced.
    """

    def __init__(self, path: Path) -> None:
        from filelock import FileLock, Timeout

        require_writable_name(path)
        make_folder(path.parent)
        key = hashlib.sha256(disk_key(path.name).encode(errors="replace")).hexdigest()[:12]
        self._lock = FileLock(path.parent / f".writing-{key}.lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise PolarlabError(f"Another run is writing {path}. Let it finish, or choose another name.") from None
        except (OSError, NotImplementedError):
            # Some network shares have no locks. If the folder takes no files at all, the writer says why.
            self._remove()

    def close(self) -> None:
        if self._lock.is_locked:
            # Removed while it is held, so that it cannot be the next writer's. Windows removes no file that is open.
            self._remove()
            self._lock.release()
            if ON_WINDOWS:
                self._remove()

    def _remove(self) -> None:
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()
