"""Whether a file holds mosaics, or whole images of the angles as pages, tiles or channels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.evidence.colour import colour_phase
from polarlab.processing.files.evidence.patches import SIDE, PatternPatches, patches_of, rms
from polarlab.processing.storage.decoding import Stack

Form = Literal["mosaics", "angles", "tiles", "interleaved"]

_MAX_ANGLE_PAGES = 18
_BLOCK = 4
_MAX_BLOCKS_ACROSS = 64
_MIN_BLOCKS_ACROSS = 4
_MIN_CONTRAST = 0.02
_MIN_PATTERN_SHARE = 0.05
_MIN_MODULATION = 0.005
_MIN_STEPS = 2
_MAX_MISFIT = 0.6
_MAX_MISFIT_OF_LEVELS = (0.1, 0.02)
"""In the usual order of angles, and in another."""
_MAX_SHIFT_SHARE = 0.25
_MAX_TILE_MISFIT = 0.2
_MIN_CORNERS = 8
_MIN_LIKENESS = 0.6
_MIN_PAIR_LIKENESS = 0.8
# Orders that put four images at 0°, 45°, 90° and 135°, one for each way to pair them.
_ORDERS = ([0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3])


def form_of(stack: Stack) -> Form | None:
    """Reads the first page, and all of them if they are few enough to be angles."""
    first = stack.read(0).pixels
    if first.dtype.kind not in "uif":
        return None
    is_grey = all(np.array_equal(first[::7, :, 0], first[::7, :, each]) for each in range(1, first.shape[2]))
    if first.shape[2] > 3 and not is_grey:
        return "interleaved" if _are_angles([_blocks(plane) for plane in np.moveaxis(first, 2, 0)], 0) else None
    if holds_tiles(first):
        return "tiles"
    patches = patches_of(first[..., 0])
    has_pattern = is_grey and _has_pattern(patches)
    if is_grey and not has_pattern and patches.has_sensors_excess():
        return "mosaics"
    diagonals = _equal_diagonals(patches)
    if 3 <= stack.count <= _MAX_ANGLE_PAGES and (diagonals.any() or not has_pattern):
        pages = [_blocks(first)]
        for index in range(1, stack.count):
            pixels = stack.read(index).pixels
            if pixels.shape != first.shape:
                return None
            patches = patches_of(pixels[..., 0])
            has_pattern |= is_grey and _has_pattern(patches)
            diagonals &= _equal_diagonals(patches)
            # An ordinary colour camera's angle images have a pattern too, with the greens on one diagonal throughout.
            if has_pattern and not diagonals.any():
                return "mosaics"
            pages.append(_blocks(pixels))
        if _are_angles(pages, patches.step):
            return "angles"
        if has_pattern and np.ptp(np.mean(pages, axis=(1, 2))) > _MIN_MODULATION * np.mean(pages):
            return None
    return "mosaics" if has_pattern else None


def may_be_three_angles(pages: Sequence[Array]) -> bool:
    """Whether three images differ as a polarizer would make them. Changing light does too, so this proves nothing."""
    blocks = np.array([_blocks(page) for page in pages])
    if min(pages[0].shape[:2]) < SIDE or not np.isfinite(blocks).all():
        return False
    coarse = _coarse(blocks)
    return _is_modulated(coarse) and bool(coarse.std(0).mean() > _MIN_STEPS * patches_of(pages[0][..., 0]).step)


def holds_tiles(pixels: Array) -> bool:
    """Whether the quarters of an (H, W) or (H, W, C) image show one scene, as four analysers would see it."""
    height, width = pixels.shape[:2]
    if height % 2 or width % 2 or min(height, width) < 4 * _BLOCK * _MIN_BLOCKS_ACROSS:
        return False
    tiles = np.array([_blocks(tile) for half in np.split(pixels, 2) for tile in np.split(half, 2, axis=1)])
    # A frame that was enlarged by repeating it has equal quarters.
    if not np.isfinite(tiles).all() or not _is_modulated(coarse := _coarse(tiles)):
        return False
    misfits = [np.abs(coarse[order].T @ [1, -1, 1, -1]).mean() for order in _ORDERS]
    if min(misfits) > _MAX_TILE_MISFIT * coarse.mean():
        return False
    if not _show_even_light(coarse) and (not _show_one_scene(tiles) or _is_regular(tiles.sum(0))):
        return False
    return not shows_analysers(np.atleast_3d(pixels)[..., 0])


def shows_analysers(pixels: Array) -> bool:
    """Whether an (H, W) image has a pattern that an ordinary colour camera's could not be."""
    patches = patches_of(pixels)
    return _has_pattern(patches) and not _equal_diagonals(patches).any()


def _has_pattern(patches: PatternPatches) -> bool:
    if not len(patches):
        return False
    is_plain = patches.is_plain(patches.cells.std(1), _MIN_CONTRAST)
    return bool(is_plain.mean() > _MIN_PATTERN_SHARE) or colour_phase(patches) is not None


def _equal_diagonals(patches: PatternPatches) -> Array:
    """For each diagonal of a cell, whether its two pixels agree throughout."""
    cells = patches.cells
    differences = np.abs(cells[:, :2] - cells[:, :1:-1]).T
    differing = [np.count_nonzero(patches.is_plain(each, _MIN_CONTRAST, 3)) for each in differences]
    return (np.array(differing) <= _MIN_PATTERN_SHARE * len(patches)) & (colour_phase(patches) is None)


def _are_angles(pages: Sequence[Array], step: float) -> bool:
    """Whether brightness follows Malus's law over evenly spaced angles. Any three images do, so they tell nothing."""
    blocks, count = np.array(pages), len(pages)
    if count < 4 or min(blocks.shape[1:]) < _MIN_BLOCKS_ACROSS or not np.isfinite(blocks).all():
        return False
    coarse = _coarse(blocks)
    # A dark frame's level wanders by a few codes.
    if not _is_modulated(coarse) or coarse.std(0).mean() < _MIN_STEPS * step:
        return False
    change = coarse - coarse.mean(0)
    power = np.square(change).sum()
    steps = np.arange(count)
    # Brackets, fading light, slow movement and flicker change the frames of a series too.
    courses, sizes, _ = np.linalg.svd(change, full_matrices=False)
    is_steady = abs(np.sign(np.diff(courses[:, 0])).sum()) == count - 1
    if sizes[0] ** 2 > 0.9 * power and (is_steady or abs(courses[:, 0] @ (-1) ** steps) > 0.97 * np.sqrt(count)):
        return False
    # An even field has no detail to share, but then its change is even too. Movement is neither.
    is_even = np.square(change.mean(1)).sum() * change.shape[1] > 0.8 * power
    if not is_even and not _show_one_scene(blocks):
        return False
    if not is_even and _share_along(change, *_coarse(np.array(np.gradient(blocks.mean(0))))) > _MAX_SHIFT_SHARE:
        return False
    sweeps = [np.array(order) / 4 for order in _ORDERS]
    if count > 4:
        sweeps = [turns * steps / intervals for turns in (1, 2) for intervals in (count, count - 1)]
    # A change of gain or level alone is a few numbers, which fit some order loosely by chance.
    is_gain = _share_along(change, coarse.mean(0), np.ones(coarse.shape[1])) > 0.9
    for index, sweep in enumerate(sweeps):
        max_misfit = _MAX_MISFIT_OF_LEVELS[count == 4 and index > 0] if is_gain else _MAX_MISFIT
        basis = np.stack([np.ones(count), np.cos(2 * np.pi * sweep), np.sin(2 * np.pi * sweep)], 1)
        misfit = np.square(change - basis @ np.linalg.pinv(basis) @ change).sum()
        if misfit / (count - 3) < max_misfit**2 * (power - misfit) / 2:
            return True
    return False


def _share_along(change: Array, *patterns: Array) -> float:
    """Of the power of (N, regions) changes, what these patterns over the regions explain."""
    basis = np.array(patterns)
    return float(np.square(change @ np.linalg.pinv(basis) @ basis).sum() / np.square(change).sum())


def _show_even_light(coarse: Array) -> bool:
    """Four even quarters whose levels balance closely. Two halves do so too, and a grey scale of equal steps."""
    levels = np.sort(coarse.mean(1))
    (low, middle, high), spread = np.diff(levels), np.ptp(levels)
    is_ordinary = low < 0.03 * spread or abs(middle - low) < 0.03 * spread
    return bool(coarse.std(1).max() < 0.05 * spread and abs(high - low) < 0.01 * spread and not is_ordinary)


def _is_modulated(coarse: Array) -> bool:
    return bool(coarse.std(0).mean() > _MIN_MODULATION * np.abs(coarse).mean())


def _show_one_scene(blocks: Array) -> bool:
    """Strongly polarized things differ from angle to angle, but not between the sums of two crossed pairs."""
    pairs = [blocks[order].reshape(2, 2, *blocks.shape[1:]).sum(0) for order in _ORDERS if len(blocks) == 4]
    return _share_detail(blocks, _MIN_LIKENESS) or any(_share_detail(each, _MIN_PAIR_LIKENESS) for each in pairs)


def _share_detail(blocks: Array, min_likeness: float) -> bool:
    """Whether each image has the edges of the others, both across and down."""
    for axis in (1, 2):
        edges = np.diff(blocks, axis=axis).reshape(len(blocks), -1)
        edges -= edges.mean(1, keepdims=True)
        others = edges.sum(0) - edges
        if not ((edges * others).mean(1) > min_likeness * rms(edges) * rms(others)).all():
            return False
    return True


def _is_regular(blocks: Array) -> bool:
    """Whether quarters could be alike by chance: this one has few corners, or repeats as a chessboard does."""
    edges = np.diff(np.diff(blocks, axis=0), axis=1)
    padded = [2 * side for side in edges.shape]
    likeness = np.fft.irfft2(np.square(np.abs(np.fft.rfft2(edges, padded))), padded)
    unshifted = likeness[0, 0]
    likeness[np.ix_(range(-1, 2), range(-1, 2))] = 0
    has_little_detail = np.square(edges).sum() ** 2 < _MIN_CORNERS * (edges**4).sum()
    return bool(has_little_detail or np.abs(likeness).max() >= 0.48 * unshifted)


def _blocks(pixels: Array) -> Array:
    """The means of up to 64×64 evenly spread blocks. Each is a whole period, so no sensor's pattern is left."""
    rows, columns = (
        np.add.outer(np.arange(0, count, -(-count // _MAX_BLOCKS_ACROSS) or 1) * _BLOCK, np.arange(_BLOCK))
        for count in (side // _BLOCK for side in pixels.shape[:2])
    )
    with np.errstate(all="ignore"):
        means: Array = np.atleast_3d(pixels)[rows[:, None, :, None], columns[None, :, None, :]].mean((2, 3, 4), float)
    return means


def _coarse(blocks: Array) -> Array:
    """(N, regions): means over enough blocks to pass over noise and slight shifts."""
    count, height, width = blocks.shape
    down, across = (min(8, side // _MIN_BLOCKS_ACROSS) for side in (height, width))
    whole = blocks[:, : height // down * down, : width // across * across]
    means: Array = whole.reshape(count, down, height // down, across, -1).mean(axis=(2, 4)).reshape(count, -1)
    return means
