"""The polarimeter: what each frame measures of a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.elements import polarizer, retarder
from polarlab.processing.storage.metadata import Record


class PlateOptics(Record):
    """For one colour. An axis is where the fast axis lies when its rotator reads 0°."""

    light_retardance_deg: float = 90.0
    camera_retardance_deg: float = 90.0
    light_axis_deg: float = 0.0
    camera_axis_deg: float = 0.0
    polarizer_deg: float = 0.0
    """Of the light's polarizer. Before a plain camera it is what angles are counted from."""
    analyser_deg: float = 0.0
    """Of the fixed polarizer before a plain camera. A polarization camera is what angles are counted from."""
    contrast: float = 1.0
    """The product of both polarizers' diattenuation. Air cannot tell them apart, so the analyser gets all of it."""

    def design(self, pairs_deg: Array, analysers_deg: Sequence[float] = (0,)) -> Array:
        """(frames · analysers, 16): each sample is its row times the flattened matrix, for light of S0 = 1."""
        lit = 2 * polarizer(self.polarizer_deg)[:, 0]
        incoming = retarder(self.light_retardance_deg, pairs_deg[:, 0] + self.light_axis_deg) @ lit
        passed = polarizer(np.add(analysers_deg, self.analyser_deg))[:, 0]
        passed[:, 1:] *= self.contrast
        sensed = passed @ retarder(self.camera_retardance_deg, pairs_deg[:, 1] + self.camera_axis_deg)
        return np.asarray(sensed[..., None] * incoming[:, None, None]).reshape(-1, 16)

    def __str__(self) -> str:
        return (
            f"light's plate {self.light_retardance_deg:.2f}°, axis {self.light_axis_deg:+z.2f}°; "
            f"camera's plate {self.camera_retardance_deg:.2f}°, axis {self.camera_axis_deg:+z.2f}°; "
            f"polarizer {self.polarizer_deg:+z.2f}°, analyser {self.analyser_deg:+z.2f}°, contrast {self.contrast:.3f}"
        )


@dataclass(frozen=True, eq=False)
class AirLight:
    """The light as each sample of the sensor saw it through air."""

    levels: Floats
    marks: Bytes
    sensor: tuple[object, ...]
    """What a sample's frames must share with the air's."""
    exposure_s: float | None
    gain_db: float | None


@dataclass(frozen=True, eq=False)
class Instrument:
    optics: tuple[PlateOptics, ...] = (PlateOptics(),)
    """For each colour, or one for all."""
    light: AirLight | None = None
    misfit: float = 0.0
    """How far an element may be off through what the calibration left unexplained or uncertain."""

    @staticmethod
    def stated(light_deg: float = 90.0, camera_deg: float = 90.0, analyser_deg: float = 0.0) -> "Instrument":
        """From the two plates' retardances, with everything else ideal."""
        if not np.isfinite([light_deg, camera_deg, analyser_deg]).all():
            raise InputError("A retardance or an angle is not a number. Give each in degrees.")
        return Instrument(
            (PlateOptics(light_retardance_deg=light_deg, camera_retardance_deg=camera_deg, analyser_deg=analyser_deg),)
        )

    def describe(self) -> list[str]:
        return optics_in_words(self.optics)


def optics_in_words(optics: Sequence[PlateOptics]) -> list[str]:
    return [f"{name}: {each}" for name, each in zip(COLOUR_NAMES[len(optics)], optics, strict=True)]
