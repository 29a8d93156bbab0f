"""Why a derived number should not be believed, as a short mark for tables and as a sentence for the operator."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.images.validity import Invalid, in_words
from polarlab.processing.measuring import RegionStatistics

_ADVICE = {
    Invalid.CLIPPED: "Too much of {} is clipped. Shorten the exposure.",
    Invalid.DARK: "There is too little light in {}. Lengthen the exposure.",
    Invalid.IMPOSSIBLE: "DoLP in {} is over 1, which no light has. Check the black level and the calibration.",
    Invalid.DEFECTIVE: "Hot or dead pixels spoil {}. Calibrate the camera, or move the region.",
    Invalid.CUT_OFF: "Samples of {} are cut off at zero. Raise the black level, or lower the gain.",
    Invalid.MOVED: "The scene moved between exposures in {}. Hold it still, and take them again.",
    Invalid.UNDETERMINED: "The sweep leaves {} open. Take more angles, or fit the plate on a reference.",
}
_MIN_IMBALANCE = 0.01
_IMBALANCE = "The four angles disagree in {}, which widens the intervals. Check for gamma, a wrong layout or flicker."


@dataclass(frozen=True, eq=False)
class Doubt:
    mark: str
    """A few words, such as "near the wrap". Empty for advice that does not make a number wrong."""
    advice: str = ""
    """A sentence with the next step. `{}` stands for the colours concerned."""
    where: Array | bool = True
    """(C,): the colours concerned, or one answer for all."""


class Doubted(ABC):
    """Numbers, one a colour, with the doubts about them."""

    @property
    @abstractmethod
    def doubts(self) -> tuple[Doubt, ...]: ...

    @property
    @abstractmethod
    def colours(self) -> int: ...

    @property
    def marks(self) -> tuple[str, ...]:
        return marks_of(self.doubts, self.colours)

    @property
    def warnings(self) -> tuple[str, ...]:
        return warnings_of(self.doubts)


def doubts_of(statistics: RegionStatistics, role: str = "") -> tuple[Doubt, ...]:
    """A region's own marks, to hand on to every number that is made from it. `role` is such as "reference"."""
    mark, advice = (f"{role.strip()} ", f"In the {role.strip()}: ") if role else ("", "")
    found = [(in_words(bit)[0], _ADVICE.get(bit), statistics.marks & np.uint8(bit) > 0) for bit in Invalid]
    is_small = (statistics.marks == 0) & (statistics.cells < 2)
    found.append(("too small", "The region holds too few cells of {}. Enlarge it.", is_small))
    found.append(("", _IMBALANCE, (statistics.marks == 0) & (np.abs(statistics.imbalance) > _MIN_IMBALANCE)))
    return tuple(
        Doubt(words and mark + words, advice + text if text else "", at) for words, text, at in found if at.any()
    )


def marks_of(doubts: Iterable[Doubt], colours: int) -> tuple[str, ...]:
    """One text a colour, empty where its numbers can be believed."""
    found = [(each.mark, np.broadcast_to(each.where, colours)) for each in doubts if each.mark]
    return tuple(", ".join(dict.fromkeys(mark for mark, where in found if where[i])) for i in range(colours))


def warnings_of(doubts: Iterable[Doubt]) -> tuple[str, ...]:
    found = (each for each in doubts if each.advice and np.any(each.where))
    return tuple(dict.fromkeys(each.advice.replace("{}", _colours_in_words(each.where)) for each in found))


def _colours_in_words(where: Array | bool) -> str:
    return ", ".join(np.array(COLOURS)[where]) if np.size(where) == len(COLOURS) else "grey"
