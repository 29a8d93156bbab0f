"""Loading ONNX Runtime, and what its sessions on the CPU and on the GPU share."""

import os
from collections.abc import Callable
from threading import Timer
from typing import Any


def load_runtime() -> Any:
    # The runtime reports to its maker unless told not to. Newer ones read the variable as they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def require_self_contained(onnx: bytes) -> None:
    # Under this key a graph names files to take its weights from, and the runtime would copy them into our results.
    if b"location" in onnx:
        raise ValueError("The graph refers to other files.")


def session_options(threads: int) -> Any:
    options = load_runtime().SessionOptions()
    options.log_severity_level = 4  # Faults are raised, and need not be printed too.
    options.intra_op_num_threads = threads
    # Idle threads would otherwise spin on the cores that are needed next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A pattern is kept for every size of input, and regions come in all sizes.
    options.enable_mem_pattern = False
    return options


def postponed(timer: Timer | None, idle_s: float, close: Callable[[], None]) -> Timer:
    """A timer in place of the last, so that sessions are closed only once nobody has asked for them."""
    if timer:
        timer.cancel()
    timer = Timer(idle_s, close)
    timer.daemon = True
    timer.start()
    return timer


def open_session(onnx: bytes, threads: int = 0) -> Any:
    """On the CPU. With no number of `threads`, each run takes all cores."""
    require_self_contained(onnx)
    return load_runtime().InferenceSession(onnx, session_options(threads), ["CPUExecutionProvider"])
