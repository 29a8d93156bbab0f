"""The paper's U-Net, which turns a sensor image into Stokes images, and the paper's loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarlab.processing.metaoptics.recipe import SUB_IMAGE_GUARD_PX, Recipe


def _double_convolution(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in inputs, outputs:
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]
    return nn.Sequential(*layers, nn.Dropout(dropout))


class PaperDecoder(nn.Module):
    """It works on the image divided by its mean, so its results follow the exposure exactly."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.fold, self.colours = recipe.fold, len(recipe.wavelengths_um)
        self.fully_polarized = recipe.light == "coherent"
        widths, inputs = recipe.widths, recipe.fold**2
        self.down = nn.ModuleList(_double_convolution(*pair, recipe.dropout) for pair in pairwise((inputs, *widths)))
        self.up = nn.ModuleList(_double_convolution(a + b, b, recipe.dropout) for a, b in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0] + inputs, 4 * self.colours, 1)
        # The optics' throughput, and the share of the sensor that is lit, are undone by one learned factor.
        self.log_gain = nn.Parameter(torch.zeros(()))
        with torch.no_grad():
            self.head.weight.mul_(0.3)

    def forward(self, image: Tensor) -> Tensor:
        """(batch, sensor, sensor) to (batch, wavelengths, 4, scene, scene)."""
        mean = image.mean((1, 2), keepdim=True).clamp(min=1e-12)[:, None]
        seen = image[:, None] / mean
        if self.fold > 1:
            seen = torch.cat([tile for row in seen.chunk(self.fold, 2) for tile in row.chunk(self.fold, 3)], 1)
        features, skips = (seen - 1).contiguous(memory_format=torch.channels_last), []
        for level, block in enumerate(self.down):
            features = block(functional.max_pool2d(features, 2) if level else features)
            skips.append(features)
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            features = block(torch.cat([functional.interpolate(features, scale_factor=2.0, mode="bilinear"), skip], 1))
        output = self.head(torch.cat([features, seen - 1], 1)).float().contiguous()
        output = torch.stack(output.split(4, 1), 1)
        # The global residual: brightness is the input's own, plus a correction.
        brightness = (seen.mean(1, keepdim=True)[:, None] + output[:, :, :1]).abs()
        if self.fully_polarized:
            vector = brightness * output[:, :, 1:]
            s0 = (vector.square().sum(2, keepdim=True) + 1e-12).sqrt()
        else:
            s0, vector = brightness, output[:, :, 1:]
            vector = vector * (s0 / (vector.square().sum(2, keepdim=True) + 1e-12).sqrt()).clamp(max=1)
        # The head counts left-handed light as positive, as the weights in version 1 files do.
        stokes = torch.cat([s0, vector[:, :, :2], -vector[:, :, 2:]], 2) * (mean * self.log_gain.exp())[..., None]
        guard = SUB_IMAGE_GUARD_PX // 2
        return stokes[..., guard:-guard, guard:-guard] if self.fold > 1 else stokes


def paper_loss(estimate: Tensor, truth: Tensor, l2_weight: float) -> Tensor:
    """10·(L1 + weighted L2 + Sobel) + 3·(1 − SSIM), with all Stokes planes weighed alike."""
    estimate, truth = estimate.flatten(0, 2), truth.flatten(0, 2)
    error = estimate - truth
    down, across = error[:, 2:] - error[:, :-2], error[:, :, 2:] - error[:, :, :-2]
    down = down[:, :, 2:] + 2 * down[:, :, 1:-1] + down[:, :, :-2]
    across = across[:, 2:] + 2 * across[:, 1:-1] + across[:, :-2]
    sobel = (down.abs().mean() + across.abs().mean()) / 8
    return 10 * (error.abs().mean() + l2_weight * error.square().mean() + sobel) + 3 * (1 - _ssim(estimate, truth))


def _ssim(a: Tensor, b: Tensor) -> Tensor:
    """With 8×8 windows at every fourth pixel, which guides training as well as all of them would."""
    moments = functional.avg_pool2d(torch.stack([a, b, a * a + b * b, a * b]), 4)
    mean_a, mean_b, squares, product = functional.avg_pool2d(moments, 2, 1)
    means_product, means_squared = mean_a * mean_b, mean_a**2 + mean_b**2
    brightness = (2 * means_product + 1e-4) / (means_squared + 1e-4)
    similarity: Tensor = brightness * (2 * (product - means_product) + 9e-4) / (squares - means_squared + 9e-4)
    return similarity.mean()
