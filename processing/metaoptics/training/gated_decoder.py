"""A U-Net of gated blocks. Reading a hologram means multiplying fringes by their reference, as a gate does."""

from itertools import pairwise

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from polarlab.processing.metaoptics.recipe import Recipe

_ROOT_OFFSET = 0.02


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.value, self.gate = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.mix = nn.Conv2d(width, width, 1, bias=False)
        assert self.gate.bias is not None
        with torch.no_grad():
            self.gate.bias.add_(0.5)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.mix(self.value(features) * self.gate(features).tanh())
        return features + change


class GatedDecoder(nn.Module):
    """It works at half the resolution, on the image divided by its mean, so its results follow the exposure exactly."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        widths, self.colours = recipe.widths, len(recipe.wavelengths_um)
        self.stem = nn.Conv2d(2 * 4, widths[0], 3, padding=1)
        self.down, self.up = (nn.ModuleList(map(_Block, order)) for order in (widths, widths[::-1]))
        self.shrink = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1, bias=False) for a, b in pairwise(widths))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1, bias=False) for a, b in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], self.colours * 4 * 4, 1)
        self.log_gain = nn.Parameter(torch.zeros(()))
        assert self.head.bias is not None
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.zero_().view(self.colours, 4, 4)[:, 0] = 1

    def forward(self, image: Tensor) -> Tensor:
        """(batch, sensor, sensor) to (batch, wavelengths, 4, sensor, sensor)."""
        mean = image.mean((1, 2), keepdim=True).clamp(min=1e-12)[:, None]
        seen = image[:, None] / mean
        both = torch.cat([seen - 1, 2 * (seen.clamp(min=0) + _ROOT_OFFSET).sqrt() - 2], 1)
        features = self.stem(functional.pixel_unshuffle(both, 2).contiguous(memory_format=torch.channels_last))
        skips = []
        for level, block in enumerate(self.down):
            features = block(self.shrink[level - 1](features) if level else features)
            skips.append(features)
        features = self.up[0](skips.pop())
        for narrow, block in zip(self.narrow, list(self.up)[1:], strict=True):
            features = block(skips.pop() + _doubled(narrow(features)))
        stokes = functional.pixel_shuffle(self.head(features).contiguous(), 2) * (mean * self.log_gain.exp())
        return stokes.reshape(-1, self.colours, 4, image.shape[1], image.shape[2])


def _doubled(features: Tensor) -> Tensor:
    if not features.is_cuda:
        return functional.interpolate(features, scale_factor=2.0, mode="bilinear")
    # Mixed precision would widen the result, and with it every sum that follows.
    with torch.autocast("cuda", enabled=False):
        return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def with_half_weights(graph_bytes: bytes) -> bytes:
    """Kernels are stored in half precision under their own names. The runtime widens them once, as it loads."""
    model = onnx.load_from_string(graph_bytes)
    shared = {node.input[0] for node in model.graph.node if node.op_type == "Identity"}
    kernels = {each.name: each for each in model.graph.initializer if len(each.dims) == 4 and each.name not in shared}
    for node in model.graph.node:
        node.input[:] = [f"{name}.single" if name in kernels else name for name in node.input]
    for name, kernel in kernels.items():
        kernel.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(kernel).astype(np.float16), name))
        model.graph.node.insert(0, onnx.helper.make_node("Cast", [name], [f"{name}.single"], to=onnx.TensorProto.FLOAT))
    return bytes(model.SerializeToString())
