"""The wave plate that turns before the camera, and what its sweep can determine."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.elements import polarizer, retarder
from polarlab.processing.polarimetry.sweep import harmonics

_FIVE_AXES_DEG = np.arange(5) * 36.0


@dataclass(frozen=True)
class WavePlate:
    """Deviations are standard ones, and 0 for what was stated."""

    retardance_deg: tuple[float, ...]
    """For each colour."""
    axis_offset_deg: float = 0.0
    """The true fast axis less the named one."""
    retardance_sd_deg: tuple[float, ...] = ()
    axis_sd_deg: float = 0.0
    is_axis_assumed: bool = False
    """The light could not show an offset, and none was stated."""

    def __post_init__(self) -> None:
        retardances = tuple(map(float, np.atleast_1d(self.retardance_deg)))
        object.__setattr__(self, "retardance_deg", retardances)
        deviations = tuple(map(float, self.retardance_sd_deg)) or (0.0,) * len(retardances)
        object.__setattr__(self, "retardance_sd_deg", deviations)
        if not np.isfinite([*retardances, *deviations, self.axis_offset_deg, self.axis_sd_deg]).all():
            raise InputError("A plate's retardance and axis are finite numbers of degrees, such as 90 and 0.")

    def stated(self) -> dict[str, Any]:
        """As JSON values, from which `WavePlate(**stated)` makes it again."""
        return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}

    def in_words(self) -> str:
        pairs = zip(self.retardance_deg, self.retardance_sd_deg, strict=True)
        axis = _degrees(self.axis_offset_deg, self.axis_sd_deg) + " (assumed)" * self.is_axis_assumed
        return f"retardance {', '.join(_degrees(*pair) for pair in pairs)}; axis offset {axis}"

    def response(self, colour: int, analyser_deg: float) -> Array:
        """(5, 4): turns Stokes values into the harmonics of the light behind an analyser."""
        plates = retarder(self.retardance_deg[colour], _FIVE_AXES_DEG + self.axis_offset_deg)
        return np.linalg.solve(harmonics(_FIVE_AXES_DEG), polarizer(analyser_deg)[0] @ plates)

    def errors(self, colour: int) -> tuple[float, float]:
        """The standard errors that it leaves in linear and in circular polarization, each as a share of itself."""
        delay, doubt = np.radians([self.retardance_deg[colour], self.retardance_sd_deg[colour]])
        linear = np.hypot(doubt / np.tan(delay / 2), 4 * np.radians(self.axis_sd_deg))
        return float(linear), float(np.hypot(doubt / np.tan(delay), doubt**2))


def _degrees(value: float, deviation: float) -> str:
    return f"{value:z.2f}°" + f" ± {max(deviation, 0.01):.2f}°" * (deviation > 0)
