"""How far off the means of an image may be that was demosaiced and then binned.

Its pixels make no mosaic: the scene's detail between blocks would pass for false polarization that the sensor never
had. What the sensor did add shows as polarization that changes from place to place, whatever the brightness does.
"""

import math
from dataclasses import replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import SONY_LAYOUTS
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import binning_of
from polarlab.processing.images.validity import Invalid
from polarlab.processing.measuring.estimate import PLANE, TO_STOKES, Estimate, outer, polarized_part, ratio, unexplained
from polarlab.processing.measuring.mosaic import EXCESS_TOLERANCE
from polarlab.processing.measuring.patches import Patches
from polarlab.processing.measuring.weights import normalized

# In periods of the mosaic: how far demosaiced pixels share their errors, and how far light crosses an area's rim.
_SHARED_PERIODS, _LEAKED_PERIODS = 2, 0.16


def with_errors_of_blocks(found: Estimate, image: PolarImage, patches: Patches) -> Estimate:
    """`found` holds the means of the pixels."""
    period = SONY_LAYOUTS[image.colours].period / binning_of(image)
    side = math.ceil(_SHARED_PERIODS * period)
    stokes, used, present = _cut(image, patches, side)
    weights, means = normalized(used), np.nan_to_num(found.stokes)
    residuals = np.einsum("ncps,ncsyx->ncpyx", polarized_part(means).astype(np.float32), stokes)

    # An area too small to show its own scatter borrows that of its surroundings.
    is_small = (used.sum(PLANE) < 9 * side**2)[..., None, None]
    seen = np.where(is_small, present, used)
    counts, sums = _summed(seen, side)[:, :, None], _summed(seen[:, :, None] * residuals, side)
    scatter, pairs = _scatter(sums, counts, (-2, -1))
    gain = (weights**2).sum(PLANE)[..., None, None]
    chance = scatter * gain
    # An edge along the rows or columns errs alike all the way, which does not average out.
    along = [_scatter(sums.sum(k, keepdims=True), counts.sum(k, keepdims=True), PLANE)[0] * gain for k in PLANE]
    lines = sum(np.maximum(np.trace(each - chance, axis1=2, axis2=3), 0) for each in along)

    leak = _LEAKED_PERIODS * period * _across_rim(stokes, weights, present)
    s0 = means[..., 0]
    conflict = unexplained(found.imbalance * s0, np.zeros(1), EXCESS_TOLERANCE * s0)
    allowance = _of_stokes(np.asarray(lines)[..., None, None] * np.eye(2) / 2, means) + outer(leak)
    freedom = np.ceil(pairs / 2) * (found.cells > 0)
    return found._replace(
        covariance=np.where(freedom[..., None, None] > 0, _of_stokes(chance, means), np.nan),
        freedom=freedom,
        allowance=allowance + conflict[..., None, None] * np.diag([1 / 4, 1, 1]),
        imbalance=found.imbalance * (conflict > 0),
    )


def _cut(image: PolarImage, patches: Patches, side: int) -> tuple[Array, Array, Array]:
    """With a margin: (N, C, 3, rows, columns) Stokes values, each pixel's share in its area, and the sound pixels."""
    width, height = (side * (math.ceil(length / side) + 2) for length in (patches.width, patches.height))
    grown = replace(patches, x=patches.x - side, y=patches.y - side, width=width, height=height)
    within = grown.bounds.intersection(image.bounds)
    rows, columns = within.relative_to(grown.bounds).slices
    stokes = np.zeros((image.colours, 3, grown.bounds.height, grown.bounds.width), np.float32)
    stokes[..., rows, columns] = np.einsum("sa,yxac->csyx", TO_STOKES.astype(np.float32), image.channels[within.slices])
    present = np.zeros_like(stokes[:, 0])
    marks = image.validity[within.slices] & np.uint8(Invalid.CLIPPED | Invalid.DEFECTIVE)
    present[..., rows, columns] = np.moveaxis(marks == 0, 2, 0)
    present = grown.cut_from(present)
    return grown.cut_from(stokes), grown.shares(image.bounds)[:, None] * present, present


def _summed(values: Array, side: int) -> Array:
    *outer_shape, height, width = values.shape
    return np.asarray(values.reshape(*outer_shape, height // side, side, width // side, side).sum((-3, -1), np.float64))


def _scatter(sums: Array, counts: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The covariance of one pixel that would explain the steps between neighbouring groups, and how many there are."""
    total, pairs = np.zeros((*sums.shape[:3], 2)), np.zeros(sums.shape[:2])
    for axis in axes:
        means, sizes = np.moveaxis(ratio(sums, counts), axis, -1), np.moveaxis(counts, axis, -1)
        joint = ratio(sizes[..., 1:] * sizes[..., :-1], sizes[..., 1:] + sizes[..., :-1])
        steps = np.diff(means) * np.sqrt(joint)
        total += np.einsum("ncpyx,ncqyx->ncpq", steps, steps)
        pairs += (joint > 0).sum((2, 3, 4))
    return ratio(total, pairs[..., None, None]), pairs


def _across_rim(stokes: Array, weights: Array, present: Array) -> Array:
    """(N, C, 3): how the means would change if each pixel on the rim were its neighbour outside."""
    total = np.zeros(stokes.shape[:3])
    for axis in PLANE:
        values, inside, sound = (np.moveaxis(each, axis, -1) for each in (stokes, weights, present))
        total -= np.einsum("ncsyx,ncyx->ncs", np.diff(values), np.diff(inside) * sound[..., 1:] * sound[..., :-1])
    return total


def _of_stokes(polarized: Array, means: Array) -> Array:
    """From the (N, C, 2, 2) covariance of S1 and S2 at a fixed S0. The same samples give S0 a quarter of their sum."""
    covariance = (
        np.trace(polarized, axis1=2, axis2=3)[..., None, None] / 4 * outer(ratio(means, means[..., :1]).clip(-1, 1))
    )
    covariance[..., 1:, 1:] += polarized
    return np.asarray(covariance)
