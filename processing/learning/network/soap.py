"""SOAP (Vyas and others, 2024): Adam along the principal axes of each weight matrix's gradients.

The samples of a mosaic are so strongly correlated that plain Adam spends its steps on a few directions.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM, _MEMORY = 0.95, 0.99
_WEIGHT_DECAY = 0.03
_LEAST_COLUMNS = 10
"""Biases and single 3×3 kernels have no axes worth finding."""


class Soap:
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self._parameters = list(parameters)
        self.states = [_fresh_state(parameter.detach()) for parameter in self._parameters]

    @torch.no_grad()
    def step(self, number: int, rate: float) -> None:
        """Steps are numbered from 1."""
        rate *= (1 - _MEMORY**number) ** 0.5 / (1 - _MOMENTUM**number)
        refresh = number < 4 or number % (10 if number < 100 else 30) == 0
        for parameter, state in zip(self._parameters, self.states, strict=True):
            if parameter.grad is None:
                continue
            gradient = parameter.grad.reshape(len(parameter), -1)
            state["mean"].lerp_(gradient, 1 - _MOMENTUM)
            if "rows" in state:
                _track_axes(state, gradient, refresh)
                left, right = state["row_axes"], state["column_axes"]
                update = left @ _scaled(state, left.T @ gradient @ right, left.T @ state["mean"] @ right) @ right.T
                parameter.mul_(1 - rate * _WEIGHT_DECAY)
            else:
                update = 2 * _scaled(state, gradient, state["mean"])
            parameter.sub_(update.reshape(parameter.shape), alpha=rate)


def _fresh_state(parameter: Tensor) -> dict[str, Tensor]:
    rows, columns = len(parameter), parameter[0].numel()
    state = {name: parameter.new_zeros(rows, columns) for name in ("mean", "square")}
    if columns >= _LEAST_COLUMNS:
        for side, size in ("row", rows), ("column", columns):
            state[f"{side}s"] = parameter.new_zeros(size, size)
            state[f"{side}_axes"] = torch.eye(size, device=parameter.device)
    return state


def _track_axes(state: dict[str, Tensor], gradient: Tensor, refresh: bool) -> None:
    state["rows"].addmm_(gradient, gradient.T, beta=_MEMORY, alpha=1 - _MEMORY)
    state["columns"].addmm_(gradient.T, gradient, beta=_MEMORY, alpha=1 - _MEMORY)
    if refresh:
        left, right = (torch.linalg.eigh(state[side].double())[1].float() for side in ("rows", "columns"))
        # The squared gradients were gathered along the old axes.
        state["square"] = (left.T @ state["row_axes"]) ** 2 @ state["square"] @ (state["column_axes"].T @ right) ** 2
        state["row_axes"], state["column_axes"] = left, right


def _scaled(state: dict[str, Tensor], gradient: Tensor, mean: Tensor) -> Tensor:
    state["square"].lerp_(gradient * gradient, 1 - _MEMORY)
    return mean / (state["square"].sqrt() + 1e-9)
