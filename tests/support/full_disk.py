"""A disk that takes only so much."""

import sys
from contextlib import contextmanager

import pytest


@contextmanager
def files_limited_to(size_bytes):
    """It holds for the whole process, so do the same work once before, or caches would be cut short too."""
    resource = pytest.importorskip("resource", reason="Windows sets no limit on a process's files")
    limits, dont_write_bytecode = resource.getrlimit(resource.RLIMIT_FSIZE), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        sys.dont_write_bytecode = dont_write_bytecode
