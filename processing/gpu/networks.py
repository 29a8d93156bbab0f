"""Running trained networks under ONNX Runtime."""

import time
from collections import deque
from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from threading import Lock, Timer
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Floats
from polarlab.processing.gpu import Device, GpuError
from polarlab.processing.gpu.choice import run_on
from polarlab.processing.gpu.runtime import open_session, postponed

# Of the largest value. Float32 on two devices differs by a hundredth of this.
_MAX_DISAGREEMENT = 1e-3
_WORKING_BYTES_A_VALUE = 2000
# A run costs a GPU 4 ms or more, so `auto` turns to one only after this many runs, each slower than this, on the CPU.
_CPU_RUNS, _SLOW_S = 3, 0.01


class StoredNetwork:
    """A graph that runs whole on the CPU or whole on the GPU."""

    def __init__(self, onnx: bytes) -> None:
        self._onnx = onnx
        self._gains: dict[tuple[object, ...], bool] = {}
        self._cpu_s: dict[tuple[object, ...], deque[float]] = {}
        self.device = "cpu"
        """What made the latest result."""

    def run(self, output: str, inputs: Mapping[str, Floats], device: Device | None = None) -> Floats:
        """At each size of input, the GPU must first agree with the CPU. For `auto` it must also be faster."""

        def on_gpu() -> Floats:
            self._is_faster_on_gpu(output, inputs)
            result = self._on_gpu(output, inputs)
            if not np.isfinite(result).all():
                raise GpuError("The GPU gave no numbers: the input is too large for it, or it is faulty.")
            return result

        def on_cpu() -> Floats:
            started = time.perf_counter()
            result = self._on_cpu(output, inputs)
            cpu_s.append(time.perf_counter() - started)
            return result

        cpu_s = self._cpu_s.setdefault(tuple(values.shape for values in inputs.values()), deque(maxlen=_CPU_RUNS))
        is_slow = len(cpu_s) == _CPU_RUNS and min(cpu_s) > _SLOW_S
        gains = partial(self._is_faster_on_gpu, output, inputs)
        result, self.device = run_on(device, "neural", self, on_gpu, on_cpu, suits_gpu=is_slow, gains=gains)
        return result

    @cached_property
    def _session(self) -> Any:
        return open_session(self._onnx)

    def _on_cpu(self, output: str, inputs: Mapping[str, Floats]) -> Floats:
        return np.asarray(self._session.run([output], dict(inputs))[0], np.float32)

    def _on_gpu(self, output: str, inputs: Mapping[str, Floats]) -> Floats:
        from polarlab.processing.gpu.sessions import run_on_gpu
        from polarlab.processing.gpu.tracing import with_sizes

        shapes = {name: values.shape for name, values in inputs.items()}
        working_bytes = _WORKING_BYTES_A_VALUE * sum(values.size for values in inputs.values())
        return run_on_gpu(self, lambda: with_sizes(self._onnx, shapes), inputs, working_bytes)[output]

    def _is_faster_on_gpu(self, output: str, inputs: Mapping[str, Floats]) -> bool:
        """Raises `GpuError` if it is wrong."""
        sizes = tuple(values.shape for values in inputs.values())
        if sizes not in self._gains:
            # The real input may be blank, and so hide a fault.
            random = np.random.default_rng(0)
            noise = {name: random.random(values.shape, np.float32) for name, values in inputs.items()}
            results, seconds = [], []
            for run in self._on_cpu, self._on_gpu:
                results.append(run(output, noise))
                started = time.perf_counter()
                run(output, noise)
                seconds.append(time.perf_counter() - started)
            if not np.abs(results[1] - results[0]).max() <= _MAX_DISAGREEMENT * np.abs(results[0]).max():
                raise GpuError("The GPU's numbers differ from the CPU's. Update its driver.")
            self._gains[sizes] = seconds[1] < seconds[0]
        return self._gains[sizes]


class SessionCache:
    """Keeps sessions while they are asked for. Only closing one gives its working memory back."""

    def __init__(self, threads: int, idle_s: float) -> None:
        self._open = lru_cache(maxsize=4)(partial(open_session, threads=threads))
        self._idle_s, self._lock = idle_s, Lock()
        self._timer: Timer | None = None

    def get(self, onnx: bytes) -> Any:
        with self._lock:
            session = self._open(onnx)
            self._timer = postponed(self._timer, self._idle_s, self._open.cache_clear)
        return session
