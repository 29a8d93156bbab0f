"""Layout, angle sense and linearity, checked with one polarizer."""

from dataclasses import dataclass

import numpy as np

from polarlab.processing.calibration.balance import MAX_NONLINEARITY, imbalance, nonlinearity
from polarlab.processing.calibration.channels import polarization
from polarlab.processing.calibration.fitting import light_of
from polarlab.processing.calibration.model import Calibration
from polarlab.processing.calibration.sweep import disagreement_deg
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame

_MIN_DOLP = 0.5
_MAX_IMBALANCE = 0.45
_MAX_MISS_DEG = 10.0
_MIN_TURN_DEG = 5.0
_NAMES = ("layout", "angle sense", "linearity")
_Answer = tuple[bool | None, str]


@dataclass(frozen=True)
class QuickCheckFinding:
    name: str
    """One of layout, angle sense and linearity."""
    passed: bool | None
    """None where the frames cannot tell."""
    detail: str


class QuickCheck:
    """Add frames of a polarizer that turns counter-clockwise as the camera sees it, by under 90° each time.

    Eight steps of about 20° settle everything. Only the channels' means are kept. A `base` supplies the darks.
    """

    def __init__(self, base: Calibration | None = None) -> None:
        self._base = base
        self._means: list[Array] = []
        self._angles_deg: list[float | None] = []

    def add(self, frame: RawFrame, angle_deg: float | None = None) -> None:
        """`angle_deg`, where known, counts counter-clockwise as the camera sees it, from any zero."""
        if not frame.layout.is_polarized:
            raise InputError("A plain mono sensor measures no polarization. Name a polarization layout instead.")
        self._means.append(light_of(frame, self._base or Calibration.blank(frame))[2])
        self._angles_deg.append(angle_deg)

    def findings(self) -> tuple[QuickCheckFinding, ...]:
        """On the layout, the angle sense and linearity."""
        return tuple(QuickCheckFinding(name, *answer) for name, answer in zip(_NAMES, self._answers(), strict=True))

    def _answers(self) -> list[_Answer]:
        if len(self._means) < 3:
            raise InputError("The check needs at least three angles. Turn the polarizer, and add more frames.")
        means = np.array(self._means).sum(axis=2)
        means /= means.sum(axis=1, keepdims=True) / 2
        if np.ptp(means, axis=1).max() < _MIN_DOLP / 2:
            raise InputError("The light is hardly polarized. Fill the view with the polarizer.")
        seen = polarization(means.T)
        if np.ptp(means, axis=0).max() < 0.3:
            raise InputError("The polarizer has hardly turned. Turn it through half a turn, in steps of about 20°.")
        if np.abs(imbalance(np.array(self._means))).max() > _MAX_IMBALANCE:
            unknown = None, "Put the layout right first."
            return [(False, "Pixels named as crossed are not. Choose another layout."), unknown, unknown]
        layout = True, "Crossed pixels are where the layout says."
        return [layout, self._sense(seen), _linearity(nonlinearity(np.array(self._means)))]

    def _sense(self, seen: Array) -> _Answer:
        known = [angle for angle in self._angles_deg if angle is not None]
        if len(known) == len(seen):
            measured = list(np.angle(seen, deg=True) / 2)
            right, wrong = (disagreement_deg(measured, known, sense) < _MAX_MISS_DEG for sense in (1, -1))
        else:
            turns = np.angle(seen[1:] * seen[:-1].conj(), deg=True) / 2
            right, wrong = bool((turns > _MIN_TURN_DEG).any()), bool((turns < -_MIN_TURN_DEG).any())
        if right == wrong:
            return None, "AoP does not follow one way. Turn steadily, in steps of about 20°."
        if right:
            return True, "AoP rises as the polarizer turns counter-clockwise."
        advice = "Check which way it turned; if it did, the image is mirrored or 45° and 135° are swapped."
        return False, f"AoP falls where the polarizer should turn counter-clockwise. {advice}"


def _linearity(bend: float | None) -> _Answer:
    if bend is None:
        return None, "The angles are too few to tell. Cover half a turn in steps of about 20°."
    detail = f"The response departs from Malus's law by {bend:.1%} of S0."
    if bend > MAX_NONLINEARITY:
        return False, f"{detail} Turn off the camera's gamma and look-up table."
    return True, detail
