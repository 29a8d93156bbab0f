"""Scenes as stacks of layers, which can be seen through any analysers at any time.

A layer's shapes are drawn and blurred once. Only its place and its light change with time, so a frame costs a
weighted sum over the few pixels that move.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polarlab.drivers.simulated.optics import linear_light
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.region import Region

_F = np.float32
_NO_FLAWS = np.empty((0, 0, 0), _F)


class Pose(NamedTuple):
    x: float
    y: float
    """Where the layer's first pixel lies in the picture. Between pixels, the layer is interpolated."""
    light: Array
    """(K, 3, 3): for each shape, the S0, S1 and S2 in R, G and B that a value of 1 stands for."""


@dataclass(frozen=True, eq=False)
class Layer:
    shapes: Floats
    """(K, h, w). The outermost pixels serve interpolation only."""
    cover: Floats
    """(h, w): the fraction that the layer hides of what lies behind it."""
    pose: Callable[[float], Pose]
    """By time in seconds."""


@dataclass(frozen=True, eq=False)
class Scene:
    """Layers from back to front, with the moving ones before the still ones."""

    width: int
    height: int
    still: tuple[Layer, ...]
    moving: tuple[Layer, ...] = ()

    @staticmethod
    def uniform(width: int, height: int, stokes: Array | tuple[float, float, float]) -> "Scene":
        """A flat field of S0, S1 and S2, given as (3,) or, by colour, as (3, 3)."""
        light = np.broadcast_to(np.reshape(stokes, (1, 3, -1)), (1, 3, 3))
        return Scene.of_shapes(np.ones((1, height + 2, width + 2), _F), light)

    @staticmethod
    def of_shapes(shapes: Array, light: Array) -> "Scene":
        """One still layer, whose shapes reach one pixel beyond the picture on every side."""
        layer = Layer(np.asarray(shapes, _F), np.ones(shapes.shape[1:], _F), lambda _: Pose(-1, -1, light))
        return Scene(shapes.shape[2] - 2, shapes.shape[1] - 2, (layer,))

    def frozen(self, time_s: float = 0.0) -> "Scene":
        """This scene with its motion stopped at one moment."""

        def stopped(layer: Layer) -> Layer:
            return replace(layer, pose=lambda _: layer.pose(time_s))

        return replace(self, still=(*self.still, *map(stopped, self.moving)), moving=())

    def stokes(self, time_s: float = 0.0, region: Region | None = None) -> Floats:
        """S0, S1 and S2 in R, G and B, as (H, W, 3, 3)."""
        return self._images(np.eye(9).reshape(3, 3, 3, 3), time_s, region)

    def channels(self, time_s: float = 0.0, region: Region | None = None, colours: int = 3) -> Floats:
        """The light behind ideal analysers, as (H, W, 4, C)."""
        return self._images(channel_responses(colours), time_s, region)

    def _images(self, responses: Array, time_s: float, region: Region | None) -> Floats:
        region = region or Region(0, 0, self.width, self.height)
        planes = np.empty((*responses.shape[:2], region.height, region.width), _F)
        for index in np.ndindex(responses.shape[:2]):
            planes[index] = SceneView(self, responses[index][None, None], region).at(time_s)
        return np.ascontiguousarray(planes.transpose(2, 3, 0, 1))


def channel_responses(colours: int) -> Array:
    """(4, C, 3, 3): each channel's weights on S0, S1 and S2 in R, G and B. Grey is the mean of the colours."""
    bands = np.eye(3) if colours == 3 else np.full((1, 3), 1 / 3)
    responses: Array = np.einsum("sa,cb->acsb", linear_light(np.array(ANGLES_DEG)) / 2, bands)
    return responses


class SceneView:
    """A region of a scene as one plane of pixels, each of which weighs the Stokes values in its own way."""

    def __init__(self, scene: Scene, responses: Array, region: Region, flaws: Floats | None = None) -> None:
        """`responses` is (P, P, 3, 3): weights on S0, S1 and S2 in R, G and B, repeating from the region's corner.

        `flaws` is (4, H, W), for the whole scene: each pixel's own glow, and its factors on three such responses.
        """
        region.require_inside(scene.width, scene.height)
        self._moving = scene.moving
        self._responses = responses.reshape(-1, *responses.shape[-4:-2], 9)
        self._region, self._flaws = region, _NO_FLAWS if flaws is None else flaws
        self._plane = np.zeros((region.height, region.width), _F) if flaws is None else flaws[0][region.slices].copy()
        for layer in scene.still:
            self._paint(layer, 0.0)
        self._still = self._plane.copy() if scene.moving else self._plane
        self._painted: list[Region] = []

    def at(self, time_s: float) -> Floats:
        """The (H, W) plane, which the next call overwrites."""
        for box in self._painted:
            self._plane[box.slices] = self._still[box.slices]
        self._painted = [self._paint(layer, time_s) for layer in self._moving]
        return self._plane

    def _paint(self, layer: Layer, time_s: float) -> Region:
        x, y, light = layer.pose(time_s)
        left, top = math.floor(x) - self._region.x, math.floor(y) - self._region.y
        rows, columns = layer.cover.shape
        x0, y0 = max(left + 1, 0), max(top + 1, 0)
        x1, y1 = min(left + columns, self._region.width), min(top + rows, self._region.height)
        if x0 >= x1 or y0 >= y1:
            return Region(0, 0, 0, 0)
        weights = (self._responses @ light.reshape(-1, 9).T).astype(_F)
        box, place = (x0, y0, x1, y1), (left, top, _F(x % 1), _F(y % 1))
        _composite(self._plane, layer.shapes, layer.cover, weights, box, place, self._flaws, *self._region[:2])
        return Region(x0, y0, x1 - x0, y1 - y0)


@kernel
def _composite(
    plane: Floats,
    shapes: Floats,
    cover: Floats,
    weights: Floats,
    box: tuple[int, int, int, int],
    place: tuple[int, int, _F, _F],
    flaws: Floats,
    region_x: int,
    region_y: int,
) -> None:
    (x0, y0, x1, y1), (left, top, shift_x, shift_y) = box, place
    responses, period, _, count = weights.shape
    # Weights spelt out along a row let the loops below vectorize.
    weight_rows = np.empty((period, count, responses, x1 - x0), _F)
    for phase, k, response in np.ndindex(period, count, responses):
        row = weight_rows[phase, k, response]
        for start in range(min(period, row.size)):
            row[start::period] = weights[response, phase, (x0 + start) % period, k]
    a, b = shift_y * shift_x, shift_y * (_F(1) - shift_x)
    c, d = (_F(1) - shift_y) * shift_x, (_F(1) - shift_y) * (_F(1) - shift_x)
    first, own = x0 - left - 1, np.empty(x1 - x0, _F)
    for y in range(y0, y1):
        out = plane[y, x0:x1]
        above, below = cover[y - top - 1, first:], cover[y - top, first:]
        if len(flaws):
            glow = flaws[0, region_y + y, region_x + x0 :]
            for i in range(out.size):
                out[i] += (glow[i] - out[i]) * (a * above[i] + b * above[i + 1] + c * below[i] + d * below[i + 1])
        else:
            for i in range(out.size):
                out[i] *= _F(1) - (a * above[i] + b * above[i + 1] + c * below[i] + d * below[i + 1])
        for k in range(count):
            above, below = shapes[k, y - top - 1, first:], shapes[k, y - top, first:]
            row = weight_rows[y % period, k, 0]
            if len(flaws):
                row = _flawed_weights(weight_rows[y % period, k], flaws, region_y + y, region_x + x0, own)
            for i in range(out.size):
                out[i] += row[i] * (a * above[i] + b * above[i + 1] + c * below[i] + d * below[i + 1])


@inline_kernel
def _flawed_weights(responses: Floats, flaws: Floats, y: int, x: int, out: Floats) -> Floats:
    u, v, w = responses[0], responses[1], responses[2]
    on_u, on_v, on_w = flaws[1, y, x:], flaws[2, y, x:], flaws[3, y, x:]
    for i in range(out.size):
        out[i] = on_u[i] * u[i] + on_v[i] * v[i] + on_w[i] * w[i]
    return out
