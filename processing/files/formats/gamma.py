"""Undoing the gamma that a file states. Editors add that tag without converting, so the samples must bear it out."""

from typing import Literal

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import CLIPPED_FRACTION
from polarlab.processing.storage.decoding import Gamma

_BLOCKS_ACROSS = 8
_MAX_SIDE = 512
_MIN_BLOCK_SAMPLES = 16
_MIN_BLOCKS = 3
_MIN_SHARE_OF_WHITE = 0.05
# A sensor's own analysers miss the balance by a few thousandths.
_MIN_TELLING_GAP = 0.01
_MIN_TELLING_GAP_AGAINST_TAG = 0.02


class GammaNeededError(InputError):
    """The file states a gamma that its samples do not confirm, so the user must say whether it holds."""


def is_linear(gamma: Gamma | None) -> bool:
    return gamma is None or (gamma != "srgb" and abs(gamma - 1) < 0.005)


def linearized(samples: Array, gamma: Gamma, white_level: float) -> Floats:
    """Black and white keep their codes."""
    shares = np.maximum(samples, 0).astype(np.float32) / np.float32(white_level)
    if gamma == "srgb":
        shares = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    else:
        shares **= np.float32(1 / gamma)
    linear: Floats = shares * np.float32(white_level)
    return linear


def require_borne_out(angles: Array | None, gamma: Gamma, white_level: float) -> None:
    """`angles` are (H, W, 4, C), in which the first and third are crossed, as are the others; or None."""
    verdict = None if angles is None else _verdict(angles, gamma, white_level)
    if verdict == "encoded":
        return
    tag = "sRGB's gamma" if gamma == "srgb" else f"a gamma of {1 / gamma:.2g}"
    if verdict == "linear":
        raise GammaNeededError(f"It is tagged with {tag}, but its samples are linear. Add --gamma ignore.")
    raise GammaNeededError(
        f"It is tagged with {tag}, which editors also add to linear samples. Use the camera's original, or add "
        "--gamma undo if the samples were converted, and --gamma ignore if they were only saved again."
    )


def _verdict(angles: Array, gamma: Gamma, white_level: float) -> Literal["encoded", "linear"] | None:
    """Linear light has I0 + I90 = I45 + I135. Where it is polarized enough, only one reading of the samples does."""
    angles = angles[:: angles.shape[0] // _MAX_SIDE + 1, :: angles.shape[1] // _MAX_SIDE + 1]
    if angles.shape[0] * angles.shape[1] < _MIN_BLOCK_SAMPLES * _MIN_BLOCKS**2:
        return None
    across = min(
        _BLOCKS_ACROSS, int(np.sqrt(angles.shape[0] * angles.shape[1] / _MIN_BLOCK_SAMPLES)), *angles.shape[:2]
    )
    blocks = [part for band in np.array_split(angles, across) for part in np.array_split(band, across, axis=1)]
    lit = [
        block
        for block in blocks
        if block.mean() > _MIN_SHARE_OF_WHITE * white_level and block.max() < CLIPPED_FRACTION * white_level
    ]
    exponent = 2.2 if gamma == "srgb" else 1 / gamma
    # A power also raises the imbalance of unequal pixels, which this scale takes out of the comparison.
    as_stored = exponent * np.array([_imbalance(block) for block in lit])
    undone = np.array([_imbalance(linearized(block, gamma, white_level)) for block in lit])
    gaps = np.abs(as_stored - undone)
    if _is_balanced(undone, gaps, _MIN_TELLING_GAP):
        return "encoded"
    return "linear" if _is_balanced(as_stored, gaps, exponent * _MIN_TELLING_GAP_AGAINST_TAG) else None


def _imbalance(block: Array) -> float:
    means = block.mean(axis=(0, 1, 3), dtype=np.float64)
    return float(means @ [1, -1, 1, -1] / (means.sum() / 2))


def _is_balanced(imbalances: Array, gaps: Array, min_gap: float) -> bool:
    """Chosen by the gap between the readings, which noise hardly moves."""
    is_telling = gaps > min_gap
    return bool(is_telling.sum() >= _MIN_BLOCKS and np.median(np.abs(imbalances[is_telling]) / gaps[is_telling]) < 0.3)
