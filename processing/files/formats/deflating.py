"""Lossless compression on several cores, by ISA-L, which shrinks noisy samples as much as zlib and far sooner."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from isal import isal_zlib

_THREADS = min(os.cpu_count() or 1, 8)
_LEVEL = 2
_ZLIB_START, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")


def in_parallel(work: Callable[[_Piece], _Result], pieces: Iterable[_Piece]) -> Iterator[_Result]:
    """`map` on several threads, which run only a few pieces ahead."""
    with ThreadPoolExecutor(_THREADS, "encoding") as pool:
        waiting: deque[Future[_Result]] = deque()
        for piece in pieces:
            waiting.append(pool.submit(work, piece))
            if len(waiting) > 2 * _THREADS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def compressed(content: bytes | memoryview) -> bytes:
    """As a zlib stream."""
    return isal_zlib.compress(content, _LEVEL)


def deflated(
    pieces: Iterable[_Piece], content_of: Callable[[_Piece], bytes | memoryview], *, bare: bool = False
) -> Iterator[bytes]:
    """One zlib stream of all the pieces' content, or with `bare`, one without its start and checksum, as in ZIP."""

    def deflate(piece: _Piece) -> tuple[bytes | memoryview, bytes]:
        content, packer = content_of(piece), isal_zlib.compressobj(_LEVEL, wbits=-isal_zlib.MAX_WBITS)
        # Flushed like this, blocks end on a whole byte, so those of the next piece can follow.
        return content, packer.compress(content) + packer.flush(isal_zlib.Z_SYNC_FLUSH)

    checksum = isal_zlib.adler32(b"")
    if not bare:
        yield _ZLIB_START
    for content, blocks in in_parallel(deflate, pieces):
        checksum = checksum if bare else isal_zlib.adler32(content, checksum)
        yield blocks
    yield _LAST_BLOCK if bare else _LAST_BLOCK + checksum.to_bytes(4)
