"""Writing files so that each is either whole or absent, also where Windows lets another program hold them."""

import errno
import os
import platform
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, TypeVar

from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.storage.names import require_writable_name

PARTIAL_PREFIX = ".partial-"

ON_WINDOWS = sys.platform == "win32"
HELD_S = 5.0
"""How long Windows is given to let go of a file."""

_RETRY_S = 0.02
# The limit for a folder, unless long paths are enabled. That for a file is 12 more.
_MAX_WINDOWS_PATH = 247

_Result = TypeVar("_Result")


class OutputExistsError(PolarlabError):
    """The name is taken, and nobody asked to overwrite."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} already exists. Choose another name or folder, or ask to overwrite it.")


def require_free_name(path: Path, *, overwrite: bool) -> None:
    """Refuse a name that a file cannot have, or may not take. Nothing is created."""
    require_writable_name(path)
    try:
        exists = path.exists()
    except OSError as error:
        raise PolarlabError(f"Cannot write {path}: {cause_and_remedy(error)}") from error
    if exists and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file.")
    if exists and not overwrite:
        raise OutputExistsError(path)


def prepare_output(path: Path, *, overwrite: bool) -> None:
    """Make a result's folder and try it, before the long work that would be lost if it took no file."""
    require_free_name(path, overwrite=overwrite)
    make_folder(path.parent)
    # Only writing tells: `os.access` knows nothing of Windows's permissions, or of a network share's.
    trial = partial_path(path.parent, path.suffix)
    try:
        trial.touch()
    except OSError as error:
        raise PolarlabError(f"Cannot write {path}: {cause_and_remedy(error)}") from error
    discard(trial)


def save_bytes(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    with atomic_write(path, overwrite=overwrite) as file:
        file.write(content)


@contextmanager
def atomic_write(path: Path, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that appears at `path` only once the block has ended and the bytes are on the disk."""
    with atomic_path(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        yield file


@contextmanager
def atomic_path(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Like `atomic_write`, for libraries that want a name. The temporary one is hidden and keeps the suffix."""
    path = Path(path)
    require_writable_name(path)
    temporary = partial_path(path.parent, path.suffix)
    make_folder(path.parent)
    try:
        if not overwrite and path.exists():
            raise OutputExistsError(path)
        yield temporary
        # Windows flushes only files that are open for writing.
        with patiently(lambda: temporary.open("r+b")) as file:
            os.fsync(file.fileno())
        if overwrite:
            patiently(lambda: temporary.replace(path))
        else:
            _rename_to_free_name(temporary, path)
        sync_folder(path.parent)
    except OSError as error:
        raise PolarlabError(f"Cannot write {path}: {cause_and_remedy(error)}") from error
    finally:
        discard(temporary)


def send_to_disk(file: BinaryIO) -> None:
    """Between the parts of a large file: start to store what is written, and give up the cache of what is stored.

    The disk then works alongside, and the same few pages serve again, where filling fresh ones takes thrice the time.
    """
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def partial_path(folder: Path, suffix: str = "") -> Path:
    """A name for unfinished work, which no reader takes for an input. It tells `remove_leftovers` whose it is."""
    return folder / f"{PARTIAL_PREFIX}{computer_tag()}-{os.getpid()}-{secrets.token_hex(4)}{suffix}"


@cache
def computer_tag() -> str:
    """The same for all that count their processes together, which two containers on one computer do not."""
    identity = platform.node()
    with suppress(OSError):
        identity += str(Path("/proc/self/ns/pid").readlink())
        identity += Path("/etc/machine-id").read_text(errors="replace")
    return f"{zlib.crc32(os.fsencode(identity)) >> 8:06x}"


def make_folder(folder: Path) -> None:
    """Create a folder, and those above it, unless it exists."""
    require_writable_name(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PolarlabError(f"Cannot create the folder {folder}: {cause_and_remedy(error)}") from error


def patiently(operation: Callable[[], _Result]) -> _Result:
    """Outwait the virus scanners, indexers and backups that open every new file for a moment.

    Meanwhile Windows refuses to rename, replace or delete the file or its folders, and may refuse to open it.
    """
    deadline_s = time.monotonic() + HELD_S
    while True:
        try:
            return operation()
        except PermissionError:
            if not ON_WINDOWS or time.monotonic() >= deadline_s:
                raise
        time.sleep(_RETRY_S)


def rename(source: Path, target: Path) -> None:
    """Give a file or a folder a name that is free."""
    patiently(lambda: source.rename(target))


def discard(path: Path) -> None:
    """Delete a file or a folder that holds nothing to keep. Failing to is no reason to stop any work."""
    with suppress(OSError):
        patiently(lambda: shutil.rmtree(path) if path.is_dir() else path.unlink())


def _rename_to_free_name(temporary: Path, path: Path) -> None:
    try:
        if ON_WINDOWS:  # Its rename never replaces a file.
            rename(temporary, path)
            return
        # Claiming the name first settles a race on every file system, also those without hard links.
        path.touch(exist_ok=False)
    except FileExistsError:
        raise OutputExistsError(path) from None
    try:
        temporary.replace(path)
    except BaseException:
        if temporary.exists():
            path.unlink()
        raise


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut. Windows and some network shares cannot be asked to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def cause_and_remedy(error: OSError) -> str:
    if error.errno == errno.ENOSPC:
        return "the disk is full. Free some space or choose another folder."
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        return "permission was denied. Close any program that has it open, or choose another folder."
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "a file stands where a folder is needed. Choose another folder."
    if _is_too_long(error):
        return "the path is too long. Choose shorter names, or a folder nearer the top of the drive."
    return f"{error.strerror or error}. Check the free space and the name, or choose another folder."


def _is_too_long(error: OSError) -> bool:
    """Windows says of such a path that it was not found."""
    if ON_WINDOWS and isinstance(error, FileNotFoundError):
        paths = (Path(name).absolute() for name in (error.filename, error.filename2) if name)
        return any(len(str(path)) > _MAX_WINDOWS_PATH for path in paths)
    return error.errno == errno.ENAMETOOLONG
