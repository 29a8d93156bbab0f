"""Optics, sensor and decoder as one model."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from polarlab.processing.learning.onnx_graphs import load_weights, to_onnx
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.optics.backend import centred
from polarlab.processing.metaoptics.optics.jones import polarized_part
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.system import System, with_noise
from polarlab.processing.metaoptics.training.batches import SceneBatch
from polarlab.processing.metaoptics.training.decoder import PaperDecoder, paper_loss
from polarlab.processing.metaoptics.training.gated_decoder import GatedDecoder, with_half_weights
from polarlab.processing.metaoptics.training.muon import Muon
from polarlab.processing.metaoptics.training.optics import TrainableOptics


class TrainableCamera(nn.Module):
    """From a scene to its estimate."""

    def __init__(self, recipe: Recipe, start: Design | None = None) -> None:
        super().__init__()
        self.recipe = recipe
        self.optics = TrainableOptics(recipe, load_library(recipe.library), start)
        self.decoder = _decoder_for(recipe)
        if start is not None:
            self._take_decoder(start)
        # The first and the last convolution map to and from pixels, which suits Adam better.
        inner = [each for name, each in self.decoder.named_parameters() if each.ndim == 4 and "head" not in name][1:]
        self.muon = Muon(inner) if recipe.optimizer == "muon" else None

    def _take_decoder(self, start: Design) -> None:
        earlier = _decoder_for(start.recipe)
        try:
            load_weights(earlier, start.decoder_onnx)
        except Exception as error:  # Protobuf, ONNX and torch each have errors of their own.
            raise start.decoder_fault() from error
        # A mono decoder's answer serves as the first for every colour.
        copies, weights = self.decoder.colours // earlier.colours, earlier.state_dict()
        heads = {name: torch.cat(copies * [each]) for name, each in weights.items() if name.startswith("head")}
        self.decoder.load_state_dict(weights | heads)

    def target(self, stokes: Tensor) -> Tensor:
        target: Tensor = polarized_part(stokes) if self.recipe.light == "coherent" else stokes
        return target

    def loss(self, system: System, batch: SceneBatch, tiles: bool = False) -> Tensor:
        recipe, stokes = self.recipe, batch.stokes
        if tiles:
            image = system.periodic_image(stokes, recipe.light, recipe.gauge)
        else:
            image, stokes = system.image(stokes, recipe.light, recipe.gauge), centred(stokes, recipe.scene_px)
        if batch.crop:
            rows, columns = batch.crop
            image, stokes = (each.index_select(-2, rows).index_select(-1, columns) for each in (image, stokes))
        image = with_noise(image * batch.gain, batch.noise, recipe.read_noise, recipe.full_well_e) / batch.gain
        estimate, truth = self._decode(image), self.target(stokes)
        if recipe.loss == "mse":
            return nn.functional.mse_loss(estimate, truth)
        return paper_loss(estimate, truth, recipe.l2_weight)

    def _decode(self, image: Tensor) -> Tensor:
        is_mixed = image.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False) if is_mixed else nullcontext():
            estimate: Tensor = self.decoder(image)
        return estimate

    @torch.no_grad()
    def fit_gain(self, stokes: Tensor) -> None:
        """Put the decoder at the right brightness, whatever the optics pass."""
        image = self.optics()[0].image(stokes, self.recipe.light, self.recipe.gauge)
        wanted, given = (each[:, :, 0].abs().mean() for each in (self.target(stokes), self._decode(image)))
        self.decoder.log_gain.add_((wanted / given).log())

    def decoder_onnx(self) -> bytes:
        """The decoder as a design stores it. This moves it to the processor."""
        recipe = self.recipe
        image_axes = {0: "batch"} | ({1: "height", 2: "width"} if recipe.fold == 1 else {})
        axes = {"image": image_axes, "stokes": {0: "batch", 3: "rows", 4: "columns"}}
        example = {"image": torch.ones(1, recipe.sensor_px, recipe.sensor_px)}
        graph = to_onnx(self.decoder.cpu().eval(), example, "stokes", axes)
        return with_half_weights(graph) if recipe.decoder == "gated" else graph


def _decoder_for(recipe: Recipe) -> PaperDecoder | GatedDecoder:
    return GatedDecoder(recipe) if recipe.decoder == "gated" else PaperDecoder(recipe)
