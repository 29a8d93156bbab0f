"""The network: a linear filter, and a correction from the local detail that gates pass or hold back.

It works on 4×4 blocks. Detail, which is what a uniform or evenly sloping scene lacks, flows through layers without
biases; the gates see only ratios. So such scenes come out exactly, and exposure only scales the result.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarlab.processing.demosaic.tiles import BLOCK

SAMPLES = BLOCK * BLOCK
WINDOW = 9 * SAMPLES
"""The samples of 3×3 blocks."""

_WIDTH, _GATES, _CONTEXT, _LAYERS = 96, 80, 32, 5
_CUES = 2 * SAMPLES + 3
_DARKEST = 1e-20

REACH = _LAYERS + 3
"""In blocks: one each for the means, the busyness and the filter, and one a layer."""


class DemosaicNetwork(nn.Module):
    linear: Tensor
    """(outputs, WINDOW): the least-squares filter that training starts from."""
    detail: Tensor
    """(patterns, WINDOW): the patterns that make up detail, scaled to be about equally common."""
    errors: Tensor
    """(outputs, outputs): stretches a correction along the filter's usual errors."""
    binomial: Tensor

    def __init__(self, colours: int) -> None:
        super().__init__()
        outputs, patterns = SAMPLES * 4 * colours, WINDOW - 4 * colours - 2
        self.register_buffer("linear", torch.zeros(outputs, WINDOW))
        self.register_buffer("detail", torch.zeros(patterns, WINDOW))
        self.register_buffer("errors", torch.zeros(outputs, outputs))
        taps = torch.tensor([0.25, 0.5, 0.25])
        self.register_buffer("binomial", torch.outer(taps, taps).repeat(SAMPLES, 1, 1, 1))
        self.context = _convolution(_CUES, _CONTEXT, bias=0.0)
        self.stem = nn.Parameter(torch.randn(_WIDTH, patterns) / patterns**0.5)
        self.stem_gate, self.last_gate = (_convolution(_CONTEXT, _WIDTH, 0.1, bias=1.0) for _ in range(2))
        self.stem_offset = _convolution(_CONTEXT, _WIDTH, 0.3)
        self.layers = nn.ModuleList(_GatedLayer() for _ in range(_LAYERS))
        self.cleaning = _convolution(_WIDTH, SAMPLES, 0.0)
        self.filter_change = nn.Parameter(torch.zeros(outputs, patterns))
        self.head = nn.Parameter(torch.zeros(outputs, _WIDTH))

    def forward(self, blocks: Tensor, variances: Tensor) -> Tensor:
        """From (N, 16, h, w) samples and (N, 2, 1, 1) shot and dark variances to (N, h − 2, w − 2, outputs)."""
        inner = blocks[:, :, 1:-1, 1:-1]
        context, brightness, busyness = self._look_around(blocks, inner, variances)
        features = functional.conv2d(blocks, (self.stem @ self.detail).reshape(_WIDTH, SAMPLES, 3, 3))
        features = features * self.stem_gate(context)
        per_strength = 1 / (1.25 * features.abs().mean(1, keepdim=True) + 1e-4 * brightness)
        if torch.onnx.is_in_onnx_export():
            # ONNX Runtime keeps its fast layout only where both factors have one shape and come from convolutions.
            per_strength = functional.conv2d(per_strength, torch.ones(_WIDTH, 1, 1, 1))
        features = features + self.stem_offset(context * busyness)
        for layer in self.layers:
            features = layer(features, per_strength, context)
        features = features * self.last_gate(context)
        # Noise is cheapest to take off the samples themselves, before the filter spreads it. The factors slow
        # down the layers whose steps would otherwise jolt the result.
        cleaned = inner + 0.2 * self.cleaning(features)
        linear = self.linear + 0.1 * self.errors @ self.filter_change @ self.detail
        correction = functional.conv2d(features, (0.3 * self.errors @ self.head)[..., None, None])
        filtered = functional.conv2d(cleaned, linear.reshape(-1, SAMPLES, 3, 3), padding=1)
        return (filtered + correction).permute(0, 2, 3, 1)

    def _look_around(self, blocks: Tensor, inner: Tensor, variances: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What kind of place each block is: its colour, polarization, contrast and noise, apart from exposure."""
        means = functional.conv2d(blocks, self.binomial, groups=SAMPLES)
        swings = functional.conv2d((inner - means).abs(), self.binomial, padding=1, groups=SAMPLES)
        levels = means.abs()
        brightness = levels.mean(1, keepdim=True).clamp(min=_DARKEST)
        swing = swings.mean(1, keepdim=True)
        # Below any sensor's noise, swings are only rounding, and their pattern must not steer the gates.
        busyness = torch.maximum(swing, 1e-4 * brightness)
        noise = (variances[:, :1] * brightness + variances[:, 1:]).sqrt()
        cues = [
            3 * (levels / brightness).sqrt() - 3,
            (swings - swing) / busyness,
            4 * noise / (noise + busyness) - 1,
            4 * busyness / (busyness + 0.02 * brightness) - 2,
            4 * noise / (noise + 0.05 * brightness) - 1,
        ]
        context = self.context(torch.cat(cues, 1).contiguous(memory_format=torch.channels_last))
        return functional.relu(context), brightness, swing


class _GatedLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spread = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH, bias=False)
        nn.init.normal_(self.spread.weight, 0, 1 / 6)
        self.spread.weight.data[:, :, 1, 1] += 0.8
        self.value, self.gate = _convolution(_WIDTH, _GATES), _convolution(_WIDTH, _GATES)
        self.context_gate = _convolution(_CONTEXT, _GATES, 0.1, bias=1.0)
        self.merge = _convolution(_GATES, _WIDTH, 0.3)

    def forward(self, features: Tensor, per_strength: Tensor, context: Tensor) -> Tensor:
        spread = self.spread(features)
        gate = functional.hardtanh(self.gate(spread * per_strength) + self.context_gate(context), 0, 2)
        merged: Tensor = self.merge(self.value(spread) * gate)
        return features + merged


def _convolution(inputs: int, outputs: int, gain: float = 1.0, bias: float | None = None) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 1, bias=bias is not None)
    nn.init.normal_(layer.weight, 0, gain / inputs**0.5)
    if layer.bias is not None:
        nn.init.constant_(layer.bias, bias or 0.0)
    return layer
