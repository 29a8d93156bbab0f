"""Refusing a stated layout or form that the samples plainly contradict.

Each check holds for any light, under clipping, gamma and any black level, and says nothing where there is no pattern.
A scene that itself repeats every two or four pixels misleads one only if its samples equal another sensor's.
"""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, Layout
from polarlab.processing.files.evidence.colour import (
    Phase,
    colour_phase,
    contradicts_phase,
    may_be_scenes_own,
    rules_out_colour,
    sensor_of,
)
from polarlab.processing.files.evidence.form import holds_tiles, shows_analysers
from polarlab.processing.files.evidence.patches import MAX_BARE_SHARE, PatternPatches, patches_of

# The places of a cell, row by row, as two crossed pairs.
_PAIRINGS = {"on its diagonals": (0, 3, 1, 2), "side by side": (0, 1, 2, 3), "one above the other": (0, 2, 1, 3)}
_SONY_CELLS = {IMX250MZR.cropped(x, y).angles_deg for y, x in np.ndindex(2, 2)}
_MIN_CONTRAST = 0.04
_MIN_SHARE = 0.1
_MIN_OTHER_MISFIT, _MAX_OTHER_MISFIT = 0.1, 0.15
_MAX_GREEN_MISFIT = 0.1
_CHECK_AOP = "check AoP on something that you know"


def require_layout_fits(pixels: Array, layout: Layout) -> None:
    """Raises `InputError`, naming the likely layout, if an (H, W) mosaic plainly contradicts this one."""
    if layout.angles_deg is None or not len(patches := patches_of(pixels)):
        return
    if holds_tiles(pixels):
        raise InputError(
            "It shows one scene four times, so it is no mosaic. In place of --layout, give the angles of its four "
            "tiles row by row with --tiles, as the camera's manual has them."
        )
    likely = colour_phase(patches)
    if likely is not None and may_be_scenes_own(patches, likely):
        likely = None
    if likely is not None and layout.colour_phase is None:
        raise InputError(f"Its samples show colour filters, but {layout} has none. {_colour_advice(layout, likely)}")
    if likely is not None and layout.colour_phase and contradicts_phase(patches, layout.colour_phase, likely):
        raise InputError(f"Its colour filters do not lie where {layout} has them. {_colour_advice(layout, likely)}")
    partner = layout.angles_deg.index((layout.angles_deg[0] + 90) % 180)
    if _contradicts_pairing(patches, next(each for each in _PAIRINGS.values() if each[1] == partner)):
        raise InputError(
            f"No light gives its samples through {layout}: I0 + I90 differs from I45 + I135. "
            + _pairing_advice(
                patches, is_colour=likely is not None or (layout.colours > 1 and sensor_of(pixels) != "mono")
            )
        )
    if layout.colour_phase and rules_out_colour(patches):
        raise InputError(
            f"Its samples show no colour filters, but {layout} has them. "
            f"It is likely --layout {Layout(layout.angles_deg)}."
        )


def require_tiles_fit(pixels: Array) -> None:
    """Raises `InputError` if (H, W, N) samples that are stated to be four tiles are plainly a mosaic."""
    if shows_analysers(plane := pixels[..., 0]):
        likely = {"colour": str(IMX250MYR), "mono": str(IMX250MZR), None: "imx250myr (colour) or imx250mzr (mono)"}
        raise InputError(
            "Its pixels alternate as a mosaic's do, so it holds no tiles. In place of --tiles, state its layout: "
            f"for an uncropped Sony sensor, --layout {likely[sensor_of(plane)]}."
        )


def _colour_advice(stated: Layout, phase: Phase) -> str:
    y, x = phase
    options = [IMX250MYR.cropped(x + shift, y + shift) for shift in (0, 2)]
    if stated.angles_deg not in _SONY_CELLS:
        options = [Layout(stated.angles_deg, each.colour_phase) for each in options]
    if phase == (0, 0):
        return f"It is likely --layout {options[0]}, unless it was cropped."
    return (
        f"If it was cropped, it is --layout {options[0]}, or {options[1]} if that swaps red and blue. "
        f"If it was flipped or turned, use the original. Then {_CHECK_AOP}."
    )


def _contradicts_pairing(patches: PatternPatches, pairing: tuple[int, ...]) -> bool:
    """The brightest and the darkest of four analysers are a crossed pair, so one pair's range holds the other's."""
    pairs = np.sort(patches.cells[:, pairing].reshape(-1, 2, 2), axis=2)
    low, high = (pairs[:, 0] - pairs[:, 1]).T
    is_plain = patches.is_plain(np.minimum(np.abs(low), np.abs(high)), _MIN_CONTRAST, 3)
    against, in_favour = (is_plain & (sign * low * high > 0) for sign in (1, -1))
    if pairing == _PAIRINGS["on its diagonals"]:
        against &= _is_other_sensors(patches)
    return bool(against.sum() > 4 * in_favour.sum() and against.sum() > _MIN_SHARE * len(patches))


def _is_other_sensors(patches: PatternPatches) -> Array:
    """Where a cell with one brighter diagonal is not just a fine chequer or grid in the scene.

    Another order of analysers balances one other pairing. A Bayer filter lies everywhere, with equal greens.
    """
    cells = patches.cells
    own, *others = (np.abs(cells[:, each] @ [1, 1, -1, -1]) for each in _PAIRINGS.values())
    is_other_order: Array = np.minimum(*others) < _MAX_OTHER_MISFIT * np.maximum(*others)
    is_other_order &= (np.minimum(*others) < _MAX_OTHER_MISFIT * own) & (np.maximum(*others) > _MIN_OTHER_MISFIT * own)
    has_greens = np.abs(cells[:, :2] - cells[:, :1:-1]).min(1) < _MAX_GREEN_MISFIT * own
    # Some colours leave a Bayer filter's diagonals balanced, but few leave no pattern at all.
    has_pattern = patches.is_plain(cells.std(1), _MIN_CONTRAST / 2)
    is_everywhere = patches.share_without(has_pattern & has_greens) < MAX_BARE_SHARE
    # No camera sees red and blue alike throughout.
    has_colours = patches.is_plain(np.abs(cells[:, :2] - cells[:, :1:-1]).max(1), _MIN_CONTRAST, 3).any()
    is_other: Array = is_other_order | (has_greens & is_everywhere & has_colours)
    return is_other


def _pairing_advice(patches: PatternPatches, *, is_colour: bool) -> str:
    misfits = {name: np.abs(patches.cells[:, each] @ [1, 1, -1, -1]).mean() for name, each in _PAIRINGS.items()}
    fitting = [name for name, misfit in misfits.items() if misfit < max(misfits.values()) / 8]
    if not fitting:
        return "Check the angles of its cell. If it is an ordinary colour camera's image of one angle, open its set."
    if "on its diagonals" in fitting:
        return f"It is likely --layout {IMX250MYR if is_colour else IMX250MZR}; {_CHECK_AOP}."
    return (
        f"A cell's crossed analysers seem to lie {' or '.join(fitting)}. "
        f"Give --layout the cell's angles row by row, from the camera's manual, and {_CHECK_AOP}."
    )
