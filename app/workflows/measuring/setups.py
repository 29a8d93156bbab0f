"""What an operator has typed and gathered for an experiment, as records that build it."""

import math
import re
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import Field, PlainSerializer, model_validator

from polarlab.processing.applications import Bands, Handedness, Reference, Specimen
from polarlab.processing.applications.concentration import Scale
from polarlab.processing.applications.marks import Doubt
from polarlab.processing.applications.retardance import require_settings
from polarlab.processing.applications.rotation import Rotation
from polarlab.processing.applications.specimen import parse_with_uncertainty
from polarlab.processing.core.errors import InputError
from polarlab.processing.experiments import Photoelasticity
from polarlab.processing.storage.metadata import Record

_Setting = TypeVar("_Setting")
_Reading = Annotated[
    float, Field(allow_inf_nan=True), PlainSerializer(lambda value: value if math.isfinite(value) else str(value))
]


class _StoredDoubt(Record):
    mark: str
    advice: str
    where: tuple[bool, ...]
    is_about_wrap: bool


class KnownSolution(Record):
    """A point of a series, with one reading a colour."""

    g_per_ml: float
    degrees: tuple[_Reading, ...]
    uncertainty_deg: tuple[_Reading, ...]
    interval_deg: tuple[tuple[_Reading, _Reading], ...]
    doubts: tuple[_StoredDoubt, ...] = ()
    is_expected: bool = False

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        parts = self.degrees, self.uncertainty_deg, self.interval_deg, *(each.where for each in self.doubts)
        if len(set(map(len, parts))) > 1:
            raise ValueError("not one reading a colour")
        return self

    @classmethod
    def of(cls, g_per_ml: float, turn: Rotation) -> Self:
        doubts = [
            _StoredDoubt(
                mark=each.mark,
                advice=each.advice,
                where=np.broadcast_to(each.where, turn.colours).tolist(),
                is_about_wrap=number >= len(turn.light_doubts),
            )
            for number, each in enumerate(turn.doubts)
        ]
        arrays = {name: getattr(turn, name).tolist() for name in ("degrees", "uncertainty_deg", "interval_deg")}
        return cls(g_per_ml=g_per_ml, doubts=tuple(doubts), is_expected=turn.is_expected, **arrays)

    @property
    def rotation(self) -> Rotation:
        light, wrap = (
            tuple(Doubt(one.mark, one.advice, np.array(one.where)) for one in self.doubts if one.is_about_wrap is kind)
            for kind in (False, True)
        )
        degrees, uncertainty, interval = map(np.array, (self.degrees, self.uncertainty_deg, self.interval_deg))
        return Rotation(degrees, uncertainty, interval, light, wrap, self.is_expected)


class ScaleKind(StrEnum):
    NONE = "None"
    SUCROSE = "Sucrose"
    SPECIFIC = "Specific rotation"
    SERIES = "Series"


class RotationSetup(Record):
    expected_deg: float = Field(default=0.0, ge=-720, le=720)
    concentration: ScaleKind = ScaleKind.NONE
    path_dm: float = Field(default=1.0, ge=0.001, le=100)
    path_uncertainty_dm: float = Field(default=0.0, ge=0)
    wavelengths_nm: str = ""
    specific_rotation: str = ""
    series: tuple[KnownSolution, ...] = ()

    def scale(self) -> Scale | None:
        """Raises `InputError` for what cannot be used."""
        if self.concentration is ScaleKind.NONE:
            return None
        if self.concentration is ScaleKind.SERIES:
            return Scale.from_series([(each.g_per_ml, each.rotation) for each in self.series])
        path, wavelengths_nm = (self.path_dm, self.path_uncertainty_dm), _numbers(self.wavelengths_nm, "wavelength")
        if self.concentration is ScaleKind.SUCROSE:
            return Scale.of_sucrose(wavelengths_nm, *path)
        return Scale.from_specific_rotation(
            _numbers(self.specific_rotation, "specific rotation"), wavelengths_nm, *path
        )


class BirefringenceSetup(Record):
    handedness: Handedness = next(iter(Handedness))
    wavelengths_nm: str = ""
    widths_nm: str = ""
    max_retardance_nm: str = ""
    thickness_mm: str = ""
    coefficient_br: str = ""
    bands: Bands | None = None
    """Calibrated ones, which take the place of the typed wavelengths and widths."""
    bands_name: str = ""

    def build(self, reference: Reference, reference_name: str) -> tuple[Photoelasticity, list[str]]:
        """A setting that cannot be used is left out, and the list says why."""
        faults: list[str] = []
        colours = reference.frame.layout.colours

        def setting(read: Callable[[], _Setting], *texts: str) -> _Setting | None:
            try:
                return read() if any(map(str.strip, texts)) else None
            except InputError as error:
                faults.append(str(error))
                return None

        def read_bands() -> Bands:
            widths_nm = tuple(_numbers(self.widths_nm, "width")) if self.widths_nm.strip() else None
            found = self.bands or Bands(tuple(_numbers(self.wavelengths_nm, "wavelength")), widths_nm)
            require_settings(found, None, colours)
            return found

        def read_limit() -> float:
            require_settings(bands, max_nm := parse_with_uncertainty(self.max_retardance_nm, "retardance")[0], colours)
            return max_nm

        def read_specimen() -> Specimen:
            if not (bands and self.thickness_mm.strip() and self.coefficient_br.strip()):
                raise InputError("Stress needs the wavelengths, the thickness and the coefficient. Type all three.")
            return Specimen.parse(self.thickness_mm, self.coefficient_br)

        bands = setting(read_bands, self.wavelengths_nm, self.widths_nm)
        max_nm = setting(read_limit, self.max_retardance_nm)
        specimen = setting(read_specimen, self.thickness_mm, self.coefficient_br)
        names = {"reference_name": reference_name, "bands_name": self.bands_name if bands else ""}
        return Photoelasticity(reference, self.handedness, bands, specimen, max_nm, **names), faults


def _numbers(typed: str, what: str) -> list[float]:
    text = typed.replace("−", "-").strip()
    try:
        # Commas part the numbers only where blanks do not, so that a decimal comma is never read as two.
        numbers = [float(word) for word in re.split(r",?\s+" if " " in text else ",", text)]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, 3):
        raise InputError(f"Type one {what}, or three for R, G and B, with a point for decimals.")
    return numbers
