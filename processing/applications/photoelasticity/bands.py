"""The colours of the light: as their user states them, or as plates of known retardance show them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from polarlab.processing.applications.photoelasticity import optics
from polarlab.processing.applications.photoelasticity.fitting import fitted_to_plates
from polarlab.processing.applications.photoelasticity.optics import Optics, Tolerance
from polarlab.processing.applications.photoelasticity.search import Points
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.archive import open_archive, read_record, write_archive
from polarlab.processing.storage.metadata import FileRecord, Record

WAVELENGTH_RANGE_NM = (100.0, 3000.0)
MAX_WIDTH_NM = 60.0
MAX_PLATES = 32

_UNKNOWN_CENTRES = Tolerance(centre=0.015, width=0.1, contrast=0.015, leak=0.004, dispersion=0.015)
_UNKNOWN_ALL = Tolerance(centre=0.015, width=0.25, contrast=0.05, leak=0.06, dispersion=0.02)
_MAX_BYTES = 4_000_000


class Plate(Record):
    """A known retardance, and what each colour saw of it, as in `Points`."""

    retardance_nm: float
    uncertainty_nm: float
    fast_axis_deg: float
    """As it was found, by which its user can check the handedness."""
    change: tuple[float, ...]
    linear: tuple[float, ...]
    circular: tuple[float, ...]
    variance: tuple[float, ...]


class _StoredBands(FileRecord):
    format: Literal["polarlab-bands"] = "polarlab-bands"
    version: Literal[1] = 1
    wavelengths_nm: tuple[float, ...]
    widths_nm: tuple[float, ...] | None
    plates: tuple[Plate, ...]


@dataclass(frozen=True)
class Bands:
    """One band for each of the camera's colours, in their order, or one for all."""

    wavelengths_nm: tuple[float, ...]
    """The centres, as stated."""
    widths_nm: tuple[float, ...] | None = None
    """Standard deviations, 0.42 of the width at half height. Unless they are stated, they are found or allowed for."""
    plates: tuple[Plate, ...] = ()
    """What calibrates them."""

    def __post_init__(self) -> None:
        low, high = WAVELENGTH_RANGE_NM
        wavelengths_nm = tuple(map(float, self.wavelengths_nm))
        if len(wavelengths_nm) not in (1, 3) or not all(low <= each <= high for each in wavelengths_nm):
            raise InputError(
                f"Give one wavelength in nm, from {low:g} to {high:g}, or one each for red, green and blue."
            )
        if len(set(wavelengths_nm)) == 1:
            wavelengths_nm = wavelengths_nm[:1]
        elif not wavelengths_nm[0] > wavelengths_nm[1] > wavelengths_nm[2]:
            raise InputError(
                "The wavelengths must fall from red to blue, such as 610,535,465. Give them in that order."
            )
        object.__setattr__(self, "wavelengths_nm", wavelengths_nm)
        if self.widths_nm is not None:
            widths_nm = tuple(map(float, self.widths_nm))
            if len(widths_nm) not in (1, len(wavelengths_nm)) or not all(
                0 <= each <= MAX_WIDTH_NM for each in widths_nm
            ):
                raise InputError(f"Give one band width in nm, from 0 to {MAX_WIDTH_NM:g}, or one for each wavelength.")
            object.__setattr__(self, "widths_nm", widths_nm * (len(wavelengths_nm) // len(widths_nm)))
        sizes = {len(getattr(plate, name)) for plate in self.plates for name in Points._fields[:4]}
        if len(self.plates) > MAX_PLATES or sizes - {len(wavelengths_nm)}:
            raise InputError(f"Bands take up to {MAX_PLATES} plates, each seen in all their colours. Start anew.")

    def with_plate(self, plate: Plate) -> "Bands":
        """Refuses a plate that no bands near the stated ones explain."""
        bands = replace(self, plates=(*self.plates, plate))
        if not bands.calibrated:
            stated = ", ".join(f"{each:g}" for each in self.wavelengths_nm)
            others = ", together with the earlier plates" if self.plates else ""
            raise InputError(
                f"No bands near {stated} nm make this plate {plate.retardance_nm:g} nm{others}. "
                "Check the retardance, the wavelengths and the region."
            )
        return bands

    @cached_property
    def calibrated(self) -> list[Optics]:
        """The models that explain the plates, the best first."""
        if not self.plates:
            return []
        plain = optics.stated_optics(self.wavelengths_nm, self.widths_nm, _UNKNOWN_CENTRES)
        leaky = optics.stated_optics(self.wavelengths_nm, self.widths_nm, _UNKNOWN_ALL)
        priors = plain + [replace(each.moved(contrast=-0.03, leak=0.06), penalty=each.penalty + 3) for each in leaky]
        change, linear, circular, variance = (
            np.array([getattr(plate, name) for plate in self.plates]) for name in Points._fields[:4]
        )
        known = np.array([(plate.retardance_nm, plate.uncertainty_nm) for plate in self.plates])
        points = Points(change, linear, circular, variance, np.zeros((len(known), 2), np.float32))
        return fitted_to_plates(priors, points, *known.T)

    @property
    def calibration_in_words(self) -> str:
        """Empty without plates. Each one's axis lets its user check the handedness."""
        plates = ", ".join(
            f"{each.retardance_nm:g} nm with its fast axis at {each.fast_axis_deg:.0f}°" for each in self.plates
        )
        return f"Calibrated on {plates}: {BandEstimate.of(self.calibrated)}." if self.plates else ""

    def models(self, tolerance: Tolerance) -> list[Optics]:
        """All that the light may be, with the loose models last. `tolerance` is that of stated bands."""
        if self.calibrated:
            return [*self.calibrated, *map(optics.loosened, self.calibrated[:2])]
        stated = optics.stated_optics(self.wavelengths_nm, self.widths_nm, tolerance)
        return stated + optics.loose_optics(self.wavelengths_nm, self.widths_nm)

    def starts(self, tolerance: Tolerance) -> list[Optics]:
        """From where to fit a picture."""
        if self.calibrated:
            return self.calibrated[:3]
        widths = [self.widths_nm] if self.widths_nm else [(each,) for each in optics.NARROW_AND_BROAD_NM]
        return [
            optics.optics_of(self.wavelengths_nm, width_nm, tolerance).moved(dispersion=dispersion)
            for dispersion, width_nm in product(optics.DISPERSIONS, widths)
        ]

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        record = _StoredBands(wavelengths_nm=self.wavelengths_nm, widths_nm=self.widths_nm, plates=self.plates)
        write_archive(Path(path), {"bands": record}, overwrite=overwrite)

    @staticmethod
    def load(path: Path | str) -> "Bands":
        with open_archive(Path(path), "band calibration", "Calibrate the bands again.", _MAX_BYTES) as arrays:
            record = read_record(_StoredBands, arrays["bands"])
            bands = Bands(record.wavelengths_nm, record.widths_nm, record.plates)
            if bands.plates and not bands.calibrated:
                raise ValueError("No bands explain the plates.")
            return bands


@dataclass(frozen=True, eq=False)
class BandEstimate:
    """What several models say together. Arrays are (C,)."""

    wavelengths_nm: Array
    wavelength_uncertainty_nm: Array
    widths_nm: Array
    width_uncertainty_nm: Array
    contrast: Array
    contrast_uncertainty: Array

    @staticmethod
    def of(models: Sequence[Optics]) -> "BandEstimate":
        plain = [each for each in models if not each.is_loose]
        odds, count = [math.exp(-each.penalty / 2) for each in plain], plain[0].colours
        mean = np.average([each.values for each in plain], 0, odds)
        spread = np.sqrt(np.average([np.diag(each.covariance) + (each.values - mean) ** 2 for each in plain], 0, odds))
        centre, upper = Optics(mean, plain[0].covariance), Optics(mean + spread, plain[0].covariance)
        return BandEstimate(
            centre.centres_nm,
            centre.centres_nm * spread[:count],
            centre.widths_nm,
            upper.widths_nm - centre.widths_nm,
            centre.contrasts,
            spread[2 * count : 3 * count],
        )

    def __str__(self) -> str:
        def listed(values: Array, errors: Array, digits: int) -> str:
            return ", ".join(
                f"{value:.{digits}f} ± {error:.{digits}f}" for value, error in zip(values, errors, strict=True)
            )

        return (
            f"centres {listed(self.wavelengths_nm, self.wavelength_uncertainty_nm, 1)} nm; "
            f"widths {listed(self.widths_nm, self.width_uncertainty_nm, 0)} nm; "
            f"contrast {listed(self.contrast, self.contrast_uncertainty, 2)}"
        )
