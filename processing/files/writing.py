"""Writing files so that each is either whole or absent."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from polarlab.processing.errors import PolarlabError

PARTIAL_PREFIX = ".partial-"


class OutputExistsError(PolarlabError):
    """The name is taken, and nobody asked to overwrite."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} already exists. Choose another name or folder, or ask to overwrite it.")


@contextmanager
def atomic_write(path: Path, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that appears at `path` only once the block has ended and the bytes are on the disk."""
    with atomic_path(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        yield file


@contextmanager
def atomic_path(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Like `atomic_write`, for libraries that want a name. The temporary one is hidden and keeps the suffix."""
    path = Path(path)
    temporary = path.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{path.suffix}"
    make_folder(path.parent)
    try:
        if not overwrite and path.exists():
            raise OutputExistsError(path)
        yield temporary
        # Windows flushes only files that are open for writing.
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if overwrite:
            temporary.replace(path)
        else:
            _rename_to_free_name(temporary, path)
        sync_folder(path.parent)
    except OSError as error:
        raise PolarlabError(f"Cannot write {path}: {cause_and_remedy(error)}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def make_folder(folder: Path) -> None:
    """Create a folder, and those above it, unless it exists."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PolarlabError(f"Cannot create the folder {folder}: {cause_and_remedy(error)}") from error


def _rename_to_free_name(temporary: Path, path: Path) -> None:
    # Claiming the name first settles a race on every file system, also those without hard links.
    try:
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
    return f"{error.strerror or error}. Check the free space and the name, or choose another folder."
