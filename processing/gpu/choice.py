"""Choosing between the GPU and the CPU, and giving way to the CPU."""

import logging
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import TypeVar

from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.gpu import Device, GpuError, parse_device
from polarlab.processing.gpu.adapter import Gpu, find_gpu

CPU = "cpu"
_REMEDY = "To go on without the GPU, choose the device auto or cpu."

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")


@dataclass
class _Process:
    default: Device | None = None
    passed: dict[str, bool] = field(default_factory=dict)
    failed: set[Hashable] = field(default_factory=set)
    activity: str = ""


_process = _Process()
_TRYING = Lock()


def stated_device() -> Device | None:
    """What was set here, or else in POLARLAB_DEVICE."""
    named = os.environ.get("POLARLAB_DEVICE")
    return _process.default or (parse_device(named) if named else None)


def default_device() -> Device:
    """For work that names none."""
    return stated_device() or "auto"


def set_default_device(device: Device | None) -> None:
    """It also gives a GPU that has failed, or has been tried anew, another chance."""
    _process.default = device and parse_device(device)
    _process.passed.clear()
    _process.failed.clear()


def latest_device() -> str:
    """What made this process's latest result, if any, or that a trial is going on."""
    return "Trying the GPU…" if _TRYING.locked() else _process.activity


def is_gpu_in_use(device: Device | None, method: str) -> bool:
    """Whether work that goes by the trial of `method` is known to run on the GPU. It starts and waits for nothing."""
    return device == "gpu" or (device == "auto" and _process.passed.get(method, False) and not _process.failed)


def required_gpu() -> Gpu:
    try:
        return find_gpu()
    except GpuError as error:
        raise GpuError(f"{error} {_REMEDY}") from error


def run_on(
    device: Device | None,
    method: str,
    work: Hashable,
    on_gpu: Callable[[], _Result],
    on_cpu: Callable[[], _Result],
    *,
    suits_gpu: bool = True,
    gains: Callable[[], bool] = lambda: True,
    cancel: Event | None = None,
) -> tuple[_Result, str]:
    """The result, and what made all of it.

    `auto` takes the GPU for work that suits it, if it passed the trial of `method`, and if `gains` then says so too.
    Once it has failed at `work`, that stays on the CPU.
    """
    device, failure = parse_device(device or default_device()), None
    if device == "gpu":
        gpu = required_gpu()
        try:
            return _noted(on_gpu(), str(gpu))
        except GpuError as error:
            raise GpuError(f"{error} {_REMEDY}") from error
    if device == "auto" and suits_gpu and work not in _process.failed and (proven := _proven_gpu(method, cancel)):
        try:
            if gains():
                return _noted(on_gpu(), str(proven))
        except GpuError as error:
            failure = str(error)
    result = on_cpu()
    # Only now is it plain that the input was not at fault.
    if failure and work not in _process.failed:
        _process.failed.add(work)
        _log.warning("%s The CPU has taken over, and nothing is lost.", failure)
    return _noted(result, CPU)


def _noted(result: _Result, device: str) -> tuple[_Result, str]:
    _process.activity = device
    return result, device


def _proven_gpu(method: str, cancel: Event | None) -> Gpu | None:
    try:
        gpu = find_gpu()
    except GpuError:
        return None
    if gpu.is_software:
        return None
    passed = _process.passed.get(method)
    return gpu if (_passes(gpu, method, cancel) if passed is None else passed) else None


def _passes(gpu: Gpu, method: str, cancel: Event | None) -> bool:
    from polarlab.processing.gpu import trials

    verdict = trials.remembered_verdict(gpu, method)
    if verdict is None:
        # One at a time, or each would slow the other down.
        while not _TRYING.acquire(timeout=0.05):
            raise_if_cancelled(cancel)
        try:
            if method in _process.passed:
                return _process.passed[method]
            _log.info("Trying %s on the GPU (%s). This is done once, and takes some seconds.", method, gpu.name)
            verdict = trials.hold_trial(gpu, method, cancel)
            _process.passed[method] = verdict.takes_gpu
        finally:
            _TRYING.release()
        level = logging.WARNING if verdict.fault else logging.INFO
        device = "GPU" if verdict.takes_gpu else "CPU"
        _log.log(level, "%s runs on the %s. Trial of %s: %s", method, device, gpu.name, verdict)
    _process.passed[method] = verdict.takes_gpu
    return verdict.takes_gpu
