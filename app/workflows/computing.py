"""What the methods run on."""

from collections.abc import Iterable
from threading import Event

from polarlab.processing.core.words import in_words
from polarlab.processing.demosaic import METHODS
from polarlab.processing.gpu import GpuError
from polarlab.processing.gpu.adapter import find_gpu
from polarlab.processing.gpu.choice import default_device, required_gpu
from polarlab.processing.gpu.trials import hold_trial, remembered_verdict


def require_device(methods: Iterable[str]) -> None:
    """Refuse at the start what would fail for every file."""
    if default_device() == "gpu" and any(METHODS[name].gpu for name in methods):
        required_gpu()


def describe_gpu(*, try_now: bool = False, cancel: Event | None = None) -> list[str]:
    """Lines that name the GPU and say what `auto` does with it, or why there is none. `try_now` holds the trials."""
    tried = dict.fromkeys(method.gpu.trial for method in METHODS.values() if method.gpu)
    try:
        gpu = find_gpu()
    except GpuError as error:
        return [f"GPU: none, so {in_words(tried, 'and')} run on the CPU. {error}"]
    if gpu.is_software:
        return [f"GPU: {gpu.name}, which works on the CPU. Only --device gpu takes it."]
    lines = [f"GPU: {gpu.name}, through WebGPU"]
    for method in tried:
        verdict = hold_trial(gpu, method, cancel) if try_now else remembered_verdict(gpu, method)
        if verdict is None:
            lines.append(f"  {method} will be tried on it when first used, or with --try-gpu.")
        else:
            lines.append(f"  {method} runs on the {'GPU' if verdict.takes_gpu else 'CPU'}: {verdict}")
    return lines
