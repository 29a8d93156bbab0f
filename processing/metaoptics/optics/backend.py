"""The optics are written once, for NumPy arrays when they run and torch tensors when they are trained."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numpy as np
import scipy
from array_api_compat import array_namespace, is_torch_array

Tensor = Any
"""A NumPy array or a torch tensor."""


def namespace(values: Tensor) -> Any:
    """The array API's functions for these values. NumPy follows that standard itself."""
    return array_namespace(values) if is_torch_array(values) else np


def fft_for(values: Tensor) -> Any:
    """SciPy's transforms are faster than NumPy's."""
    return array_namespace(values).fft if is_torch_array(values) else scipy.fft


def like(values: Tensor, example: Tensor) -> Tensor:
    """The same numbers, as the same kind of array as `example`, on its device."""
    if not is_torch_array(example):
        return np.asarray(values)
    return values if is_torch_array(values) else namespace(example).tensor(np.asarray(values), device=example.device)


def constant(example: Tensor, make: Callable[..., Tensor], *arguments: Hashable) -> Tensor:
    """`like(make(*arguments), example)`. Tensors are kept, since a recorded GPU step cannot copy from the host."""
    return _kept(namespace(example), example.device, make, arguments) if is_torch_array(example) else make(*arguments)


@cache
def _kept(xp: Any, device: Any, make: Callable[..., Tensor], arguments: tuple[Hashable, ...]) -> Tensor:
    return xp.tensor(make(*arguments), device=device)


def as_complex64(values: Tensor) -> Tensor:
    """Phases are worked out in double precision first, since they run to thousands of radians."""
    xp = namespace(values)
    return xp.astype(values, xp.complex64, copy=False)


def phasors(phase_rad: Tensor) -> Tensor:
    """exp(i·phase) in complex64. Without the whole turns, NumPy's far quicker single-precision sine is enough."""
    if is_torch_array(phase_rad):
        return as_complex64(namespace(phase_rad).exp(1j * phase_rad))
    rest_rad = (phase_rad - 2 * np.pi * np.rint(phase_rad / (2 * np.pi))).astype(np.float32)
    values = np.empty(rest_rad.shape, np.complex64)
    values.real, values.imag = np.cos(rest_rad), np.sin(rest_rad)
    return values


def centred(values: Tensor, side: int) -> Tensor:
    """The last two axes cropped, or padded with zeros, about their middle."""
    have = values.shape[-1]
    first = abs(side - have) // 2
    if side <= have:
        return values[..., first : first + side, first : first + side]
    padded = namespace(values).zeros((*values.shape[:-2], side, side), dtype=values.dtype, device=values.device)
    padded[..., first : first + have, first : first + have] = values
    return padded
