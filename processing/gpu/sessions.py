"""Graphs on the GPU. They stay ready while they are in use, and give the GPU's memory back when they are not."""

import atexit
from collections.abc import Callable, Hashable, Mapping
from threading import Timer
from typing import Any

from polarlab.processing.core.arrays import Floats
from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.adapter import TURN, find_gpu, first_line, runtime_devices
from polarlab.processing.gpu.runtime import load_runtime, postponed, require_self_contained, session_options

_OPTIONS = {
    "powerPreference": "high-performance",
    "enableInt64": "1",
    # Without validation, a buffer that could not be had would give zeros and no error.
    "validationMode": "basic",
    # The usual cache drops large buffers, and making them again takes longer than the work itself.
    "storageBufferCacheMode": "simple",
    # With channels last, version 0.5 gives wrong sums in convolutions over 6, 9, 15, 18... channels.
    "preferredLayout": "NCHW",
}
_MAX_SESSIONS, _IDLE_S = 12, 60.0


class _Sessions:
    """The plug-in keeps every buffer until its last session is closed, so they are all closed together."""

    def __init__(self) -> None:
        self._open: dict[Hashable, Any] = {}
        self._working_bytes = 0
        self._timer: Timer | None = None

    def get(self, key: Hashable, graph: Callable[[], bytes], working_bytes: int) -> Any:
        if key not in self._open:
            if len(self._open) >= _MAX_SESSIONS or self._working_bytes + working_bytes > find_gpu().memory_bytes * 0.6:
                self.close()
            self._open[key] = _session(graph())
            self._working_bytes += working_bytes
        self._timer = postponed(self._timer, _IDLE_S, self.close)
        return self._open[key]

    def close(self) -> None:
        with TURN:
            self._open.clear()
            self._working_bytes = 0


_sessions = _Sessions()
close_sessions = _sessions.close
# While the runtime and the driver are still there.
atexit.register(close_sessions)


def run_on_gpu(
    key: Hashable, graph: Callable[[], bytes], inputs: Mapping[str, Floats], working_bytes: int
) -> dict[str, Floats]:
    """The outputs of the graph that `key` stands for, all of it run on the GPU. Any failure is a `GpuError`."""
    gpu = find_gpu()
    key = key, *(values.shape for values in inputs.values())
    with TURN:
        try:
            return _outputs(_sessions.get(key, graph, working_bytes), inputs)
        except Exception as error:  # The runtime's errors share no narrower base.
            cause = first_line(error)
        # Only here, past the traceback's hold on the session, does this free its memory.
        _sessions.close()
    raise GpuError(f"The GPU ({gpu.name}) failed, or ran out of memory: {cause}")


def _session(onnx: bytes) -> Any:
    require_self_contained(onnx)
    options = session_options(threads=1)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(runtime_devices()[:1], _OPTIONS)
    return load_runtime().InferenceSession(onnx, options, enable_fallback=False)


def _outputs(session: Any, inputs: Mapping[str, Floats]) -> dict[str, Floats]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, dict(inputs)), strict=True))
