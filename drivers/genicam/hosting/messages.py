"""What passes between Polarlab and a producer's process: lines of JSON on pipes, and samples in shared memory."""

import json
import mmap
import os
import sys
import tempfile
import uuid
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import CancelledError, InputError, PolarlabError

ERRORS = {kind.__name__: kind for kind in (DeviceLostError, DeviceError, CancelledError, InputError, PolarlabError)}
"""Those that keep their type on the way, the most specific first."""
_CANCEL_BYTES, _HEAD_BYTES = 8, 64
_MAX_SAMPLE_BYTES = 2
_Record = TypeVar("_Record")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def send(pipe: IO[bytes], **message: Any) -> None:
    pipe.write(json.dumps(message, default=_plain).encode() + b"\n")
    pipe.flush()


def decoded(kind: type[_Record], value: Any) -> _Record:
    return _adapter(kind).validate_python(value)  # type: ignore[no-any-return]


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return vars(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value.item() if isinstance(value, np.generic) else str(value)


def new_memory_key() -> str | int:
    """Windows shares memory by name, and other systems by a file descriptor that the child inherits.

    Either vanishes with its last user. `multiprocessing` would start a third process to clean up.
    """
    if sys.platform == "win32":
        return f"polarlab-{uuid.uuid4().hex}"
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.memfd_create("polarlab-frame")
    descriptor, name = tempfile.mkstemp()
    Path(name).unlink()
    return descriptor


class SharedFrame:
    """Room for one frame, which the parent takes out before it asks again. The camera's buffers are the queue."""

    def __init__(self, key: Any, sensor_pixels: int) -> None:
        size = _HEAD_BYTES + sensor_pixels * _MAX_SAMPLE_BYTES
        if sys.platform == "win32":
            self._memory = mmap.mmap(-1, size, tagname=key)
        else:
            os.ftruncate(key, size)
            self._memory = mmap.mmap(key, size)

    @property
    def cancelled_call(self) -> int:
        """The number of the last call that the parent gave up on."""
        return int.from_bytes(self._memory[:_CANCEL_BYTES])

    @cancelled_call.setter
    def cancelled_call(self, number: int) -> None:
        self._memory[:_CANCEL_BYTES] = number.to_bytes(_CANCEL_BYTES)

    def samples(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.ndarray(shape, dtype, self._memory, _HEAD_BYTES)
