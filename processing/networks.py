"""Running trained networks under ONNX Runtime."""

import os
from functools import lru_cache, partial
from threading import Lock, Timer
from typing import Any

_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider")


def open_session(onnx: bytes, threads: int = 0) -> Any:
    """On a GPU where the installed runtime has one. With no number of `threads`, each run takes all cores."""
    # Under this key a graph names files to take its weights from, and the runtime would copy them into our results.
    if b"location" in onnx:
        raise ValueError("The graph refers to other files.")
    # The runtime reports to its maker unless told not to. Newer ones read the variable as they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Faults are raised, and need not be printed too.
    options.intra_op_num_threads = threads
    # Idle threads would otherwise spin on the cores that are needed next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A pattern is kept for every size of input, and regions come in all sizes.
    options.enable_mem_pattern = False
    # TF32 keeps only ten bits of each sample.
    settings = {"CUDAExecutionProvider": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}}
    available = onnxruntime.get_available_providers()
    providers = [(name, settings.get(name, {})) for name in _PROVIDERS if name in available]
    return onnxruntime.InferenceSession(onnx, options, providers)


def runs_one_at_a_time(session: Any) -> bool:
    """DirectML forbids two threads to run one session, and a GPU gains nothing by it."""
    return bool(session.get_providers()[0] != "CPUExecutionProvider")


class SessionCache:
    """Keeps sessions while they are asked for. Only closing one gives its working memory back."""

    def __init__(self, threads: int, idle_s: float) -> None:
        self._open = lru_cache(maxsize=4)(partial(open_session, threads=threads))
        self._idle_s, self._lock = idle_s, Lock()
        self._timer: Timer | None = None

    def get(self, onnx: bytes) -> Any:
        with self._lock:
            session = self._open(onnx)
            if self._timer:
                self._timer.cancel()
            self._timer = Timer(self._idle_s, self._open.cache_clear)
            self._timer.daemon = True
            self._timer.start()
        return session
