"""Whether a file holds mosaics, or whole images of the angles as pages, tiles or channels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.evidence.colour import colour_phase
from polarlab.processing.files.evidence.patches import SIDE, PatternPatches, patches_of, rms
from polarlab.processing.storage.decoding import Stack

Form = Literal["mosaics", "angles", "tiles", "interleaved"]

MAX_ANGLE_PAGES = 18
_BLOCK = 4
_MAX_BLOCKS_ACROSS = 64
_MIN_BLOCKS_ACROSS = 4
_MIN_CONTRAST = 0.02
_MIN_PATTERN_SHARE = 0.05
_MIN_MODULATION = 0.005
_MIN_STEPS = 2
_MAX_MISFIT = 0.6
_MAX_MISFIT_OF_LEVELS = (0.01, 0.1)
"""For a faint change of level, and for one that nearly puts out the light, as flicker does not."""
_UNUSUAL_ORDER_SHARE = 0.2
_OVER_NOISE = 2.5
_MIN_LOCAL_SHARE, _MAX_NOISE_SHARE = 1e-4, 2e-5
_MAX_SHIFT_SHARE = 0.25
_SHAKES_PX = (1, 3, 8)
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
        return "interleaved" if _are_angles([_blocks(plane) for plane in np.moveaxis(first, 2, 0)], first, 0) else None
    if holds_tiles(first):
        return "tiles"
    patches = patches_of(first[..., 0])
    has_pattern = is_grey and _has_pattern(patches)
    if is_grey and not has_pattern and patches.has_sensors_excess():
        return "mosaics"
    diagonals = _equal_diagonals(patches)
    if 3 <= stack.count <= MAX_ANGLE_PAGES and (diagonals.any() or not has_pattern):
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
        if _are_angles(pages, first, patches.step):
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


def may_be_whole(pixels: Array) -> bool:
    """Whether an (H, W) image is large enough to show a polarization sensor, and shows none."""
    patches = patches_of(pixels)
    return bool(len(patches)) and not (_has_pattern(patches) or patches.has_sensors_excess())


def is_analyser_pair(first: Array, second: Array, *, is_named_so: bool) -> bool:
    """Whether two (H, W, C) images without a mosaic show one still scene, and differ as two analysers make them.

    A change of exposure scales all alike, so that will do only where their names say that they are angles.
    """
    if first.shape != second.shape or not (may_be_whole(first[..., 0]) and may_be_whole(second[..., 0])):
        return False
    blocks = np.array([_blocks(first), _blocks(second)])
    if not np.isfinite(blocks).all() or not _is_modulated(coarse := _coarse(blocks)):
        return False
    if coarse.std(0).mean() < _MIN_STEPS * patches_of(first[..., 0]).step:
        return False
    if _share_along(coarse - coarse.mean(0), coarse.mean(0), np.ones(coarse.shape[1])) > 0.9:
        return is_named_so
    return is_named_so or (_show_one_scene(blocks) and not _is_shifted(blocks, first))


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


def _are_angles(pages: Sequence[Array], first: Array, step: float) -> bool:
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
    if not is_even and _is_shifted(blocks, first):
        return False
    sweeps = [np.array(order) / 4 for order in _ORDERS]
    if count > 4:
        sweeps = [turns * steps / intervals for turns in (1, 2) for intervals in (count, count - 1)]
    return any(_follows_malus(coarse, sweep, count == 4 and index > 0) for index, sweep in enumerate(sweeps))


def _follows_malus(coarse: Array, sweep: Array, is_unusual: bool) -> bool:
    """At these shares of a half turn. The fewer numbers describe the change, the closer it must fit to be no chance."""
    change, spare = coarse - coarse.mean(0), len(sweep) - 3
    basis = np.stack([np.ones(len(sweep)), np.cos(2 * np.pi * sweep), np.sin(2 * np.pi * sweep)], 1)
    fitted = basis @ np.linalg.pinv(basis) @ change
    swing, misfit = np.square(fitted).sum() / 2, np.square(change - fitted).sum() / spare
    levels = np.array([coarse.mean(0), np.ones(coarse.shape[1])])
    # What no change of gain or black explains. Noise puts as much of it in the misfit as in the swing.
    local_swing, local_misfit = (
        np.square(part - part @ np.linalg.pinv(levels) @ levels).sum() / freedoms
        for part, freedoms in ((fitted, 2), (change - fitted, spare))
    )
    strictness = _UNUSUAL_ORDER_SHARE if is_unusual else 1
    if local_swing < min(_OVER_NOISE * local_misfit, swing / 2) or local_swing < _MIN_LOCAL_SHARE * swing:
        depth = np.sqrt(4 * swing / np.square(coarse).sum())
        allowed = strictness * np.interp(depth, (0.2, 0.7), _MAX_MISFIT_OF_LEVELS) * spare**2
        noise = min(local_misfit / coarse.shape[1], _MAX_NOISE_SHARE * swing)
        return bool(misfit - local_misfit < min(allowed, _MAX_MISFIT_OF_LEVELS[1]) ** 2 * swing + 10 * noise)
    # One lamp among others may flicker.
    is_one_course = np.linalg.norm(change, 2) ** 2 > 0.99 * np.square(change).sum() or local_swing < 0.1 * swing
    return bool(misfit < (strictness * _MAX_MISFIT_OF_LEVELS[1] if is_one_course else _MAX_MISFIT) ** 2 * swing)


def _is_shifted(blocks: Array, first: Array) -> bool:
    """Whether the images, of which `first` is one, differ as a shaking camera makes them."""
    change = blocks - blocks.mean(0)
    coarse = _coarse(change)
    if _share_along(coarse, *_coarse(np.array(np.gradient(blocks.mean(0))))) > _MAX_SHIFT_SHARE:
        return True
    # A large image's blocks lie too far apart to give its slopes.
    moves = [(y * reach, x * reach) for reach in _SHAKES_PX for y, x in ((0, 1), (1, 0))]
    slopes = np.array([_blocks(first, y, x) - _blocks(first, -y, -x) for y, x in moves]).reshape(len(moves), -1)
    moved = (change.reshape(len(blocks), -1) @ np.linalg.pinv(slopes) @ slopes).reshape(blocks.shape)
    return bool(np.square(coarse - _coarse(moved)).sum() < (1 - _MAX_SHIFT_SHARE) * np.square(coarse).sum())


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


def _blocks(pixels: Array, down_px: int = 0, across_px: int = 0) -> Array:
    """The means of up to 64×64 evenly spread blocks. Each is a whole period, so no sensor's pattern is left."""
    rows, columns = (
        np.add.outer(np.arange(0, count, -(-count // _MAX_BLOCKS_ACROSS) or 1) * _BLOCK, np.arange(_BLOCK))
        for count in (side // _BLOCK for side in pixels.shape[:2])
    )
    rows, columns = (rows + down_px).clip(0, len(pixels) - 1), (columns + across_px).clip(0, pixels.shape[1] - 1)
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
