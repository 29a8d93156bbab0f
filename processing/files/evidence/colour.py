"""Whether a mosaic lies behind colour filters, and where their cells begin.

Behind each analyser, a colour sensor's pixels form a Bayer pattern: all differ but the two greens.
"""

from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.evidence.patches import MAX_BARE_SHARE, PatternPatches, patches_of, rms

Phase = tuple[int, int]
"""As `Layout.colour_phase`. Two rows and two columns on, red and blue change places, which no sample can tell."""

_PHASES = [(y, x) for y in range(2) for x in range(4)]
_MIN_CONTRAST = 0.02
_MAX_GREEN_MISFIT = 0.5
_MIN_COLOURED_SHARE = 0.05
_MIN_AGREEING_SHARE = 0.7
_MIN_HUE_SHARE = 0.95
_MAX_TURNED_SHARE = 0.01
_MIN_LIGHT_STEPS = 8
_MIN_MONO_PATCHES = 40
_MAX_MONO_CONTRAST = 0.003
_MIN_PATCHES_AGAINST_COLOUR = 400


def sensor_of(pixels: Array) -> Literal["colour", "mono"] | None:
    """Of an (H, W) mosaic. A colour sensor's frame passes for mono only if all of it is grey to 0.3%."""
    patches = patches_of(pixels)
    if colour_phase(patches) is not None:
        return "colour"
    return "mono" if _is_mono(patches) else None


def colour_phase(patches: PatternPatches) -> Phase | None:
    """The likeliest phase, if the patches plainly show colour filters."""
    if not len(patches):
        return None
    contrast, greens = rms(_colours(patches)), _green_misfits(patches)
    fits = patches.is_plain(contrast, _MIN_CONTRAST) & (greens < _MAX_GREEN_MISFIT * contrast)
    # A slanted weave leaves the greens equal too. It has no red or blue, and gives the analysers opposite colours.
    is_no_weave = (greens.max(0) > contrast) | (_green_excess(patches, (0, 0)).prod(axis=(1, 2)) > 0)
    fits &= is_no_weave
    coloured = fits.any(0)
    if coloured.mean() < _MIN_COLOURED_SHARE or coloured.sum() < min(2, len(patches)):
        return None
    if fits.sum(1).max() < _MIN_AGREEING_SHARE * coloured.sum():
        return None
    # Where red equals blue, the greens fit any phase. The likeliest colours whole cells alike, with green brightest.
    excess = np.array([_green_excess(patches, phase) for phase in _PHASES])
    doubt = greens + excess.std(axis=(2, 3)) - excess.mean(axis=(2, 3)) / 4
    return _PHASES[int(np.argmin((doubt[:, coloured] / contrast[coloured]).mean(1)))]


def may_be_scenes_own(patches: PatternPatches, phase: Phase) -> bool:
    """Whether what looks like colour filters may be a chequer or a grid of four pixels, as on a test chart.

    That shows one hue in one part of the frame, or tints the pixels of a cell differently.
    """
    colours = _colours(patches)
    coloured = patches.is_plain(rms(colours), _MIN_CONTRAST)
    cells = np.roll(colours.reshape(-1, 4, 4), phase, (1, 2))[coloured].reshape(-1, 2, 2, 2, 2)
    hues = cells.mean(axis=(2, 4)).reshape(-1, 4)
    sizes = np.linalg.svd(hues / np.maximum(rms(cells), 1e-12)[:, None], compute_uv=False)
    # Polarization scales a filter's colours from pixel to pixel, but never turns them round.
    is_turned = (np.einsum("naybx,nab->nyx", cells, hues.reshape(-1, 2, 2)).min(axis=(1, 2))) < (
        -_MAX_TURNED_SHARE * np.square(cells).sum(axis=(1, 2, 3, 4))
    )
    if is_turned.mean() > _MIN_AGREEING_SHARE:
        return True
    has_one_hue = sizes[0] ** 2 > _MIN_HUE_SHARE * np.square(sizes).sum()
    is_tinted = patches.is_plain(rms(colours), _MIN_CONTRAST / 4, 1)
    return bool(has_one_hue and patches.share_without(is_tinted) > MAX_BARE_SHARE and _is_grey_elsewhere(patches))


def _is_grey_elsewhere(patches: PatternPatches) -> bool:
    """To a degree that no colour sensor's view of a real scene is."""
    colours = _colours(patches)
    rest = ~patches.is_plain(rms(colours), _MIN_CONTRAST / 4, 1) & (patches.levels > patches.step)
    shares = colours[rest].reshape(-1, 16) / patches.levels[rest, None]
    return bool(rest.any() and np.median(shares, axis=0).std() < _MAX_MONO_CONTRAST)


def contradicts_phase(patches: PatternPatches, stated: Phase, likely: Phase) -> bool:
    """Whether the pixels that `stated` takes for two greens differ, where those of `likely` agree."""
    one, other = (_green_misfit(patches, phase) for phase in (stated, likely))
    against = np.count_nonzero(patches.is_plain(one, _MIN_CONTRAST, 3) & (one > 3 * other))
    in_favour = np.count_nonzero(patches.is_plain(other, _MIN_CONTRAST, 3) & (other > 3 * one))
    return bool(against > 10 * in_favour and against > _MIN_COLOURED_SHARE * len(patches))


def rules_out_colour(patches: PatternPatches) -> bool:
    """A simulated grey scene shows no colour either, nor does a white-balanced flat field.

    But no real colour sensor sees a large and varied scene as grey throughout.
    """
    if len(patches) < _MIN_PATCHES_AGAINST_COLOUR or not _is_mono(patches):
        return False
    dim, bright = np.percentile(patches.levels[~patches.is_cut], [10, 90])
    return bool(2 * dim < bright) and patches.has_sensors_excess()


def _is_mono(patches: PatternPatches) -> bool:
    if len(patches) < _MIN_MONO_PATCHES:
        return False
    # Black may lie anywhere below the darkest place, and an unlit colour sensor shows no pattern.
    light = patches.levels - patches.cells.min()
    is_lit = (light > _MIN_LIGHT_STEPS * patches.step) & ~patches.is_cut
    colours = _colours(patches)
    if is_lit.sum() < _MIN_MONO_PATCHES or patches.is_plain(rms(colours), _MIN_CONTRAST, 2.5).any():
        return False
    # Over many patches, chance cancels and a faint tint remains.
    shares = colours[is_lit].reshape(-1, 16) / light[is_lit, None]
    return bool(np.median(shares, axis=0).std() < _MAX_MONO_CONTRAST)


def _colours(patches: PatternPatches) -> Array:
    """What is left of the pattern without each analyser's own mean."""
    means = patches.means.reshape(-1, 2, 2, 2, 2)
    colours: Array = means - means.mean(axis=(1, 3), keepdims=True)
    return colours


def _green_misfits(patches: PatternPatches) -> Array:
    return np.array([_green_misfit(patches, phase) for phase in _PHASES])


def _green_misfit(patches: PatternPatches, phase: Phase) -> Array:
    means = np.roll(patches.means, phase, (1, 2))
    return rms(means[:, :2, 2:] - means[:, 2:, :2])


def _green_excess(patches: PatternPatches, phase: Phase) -> Array:
    """(N, 2, 2): for each analyser, how far green lies above the mean of all colours."""
    means = np.roll(patches.means, phase, (1, 2))
    excess: Array = (means[:, :2, 2:] + means[:, 2:, :2] - means[:, :2, :2] - means[:, 2:, 2:]) / 4
    return excess
