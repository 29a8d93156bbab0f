"""What a calibration changes, measured on frames that its fit did not use."""

import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from polarlab.app.workflows.calibration.light import dolp_and_aop_deg, wrapped_deg
from polarlab.processing.calibration.channels import sites
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame


@dataclass(frozen=True)
class Errors:
    """Against even light. What the light cannot tell is None."""

    region_dolp: float
    """Of the whole view, in the worst colour."""
    region_aop_deg: float | None
    pixel_dolp: float
    """RMS over the 2×2 cells. It includes the noise that averaging left."""
    pixel_aop_deg: float
    unevenness: float
    """RMS of S0 over the cells, as a share of its mean."""

    @staticmethod
    def of(frame: RawFrame, dolp: Array, aop_deg: float | None) -> "Errors":
        """`dolp` is the light's, by colour. Without its true angle, only the spread about the mean is known."""
        cells = _cells(frame)
        means = np.stack([each.mean(1) for each in cells], 1)
        mean_dolp, mean_aop_deg = dolp_and_aop_deg(means)
        true_deg = mean_aop_deg if aop_deg is None else np.full(len(cells), aop_deg)
        dolps, aops_deg = zip(*map(dolp_and_aop_deg, cells), strict=True)
        return Errors(
            float(np.abs(mean_dolp - dolp).max()),
            None if aop_deg is None else float(np.abs(wrapped_deg(mean_aop_deg - aop_deg)).max()),
            _rms([each - true for each, true in zip(dolps, dolp, strict=True)]),
            _rms([wrapped_deg(each - true) for each, true in zip(aops_deg, true_deg, strict=True)]),
            _rms([each.sum(0) / each.sum(0).mean() - 1 for each in cells]),
        )

    @staticmethod
    def worst(errors: list["Errors"]) -> "Errors":
        worst: list[Any] = [None if None in each else max(each) for each in zip(*map(astuple, errors), strict=True)]
        return Errors(*worst)


@dataclass(frozen=True)
class CalibrationReport:
    before: Errors
    after: Errors
    basis: str
    """A sentence on which frames were measured."""
    defective_pixels: int
    notes: tuple[str, ...] = ()
    unseen_dolp: float = 0.0
    """The most error that the light itself may have put into the calibration, which `after` cannot show."""

    @property
    def improved(self) -> bool:
        return self.after.pixel_dolp < self.before.pixel_dolp

    def rows(self) -> list[tuple[str, str, str]]:
        """Each quantity, with its value before and after."""
        forms = (
            ("AoP error of the whole view", "{:.3f}°"),
            ("DoLP error per cell, RMS", "{:.4f}"),
            ("AoP error per cell, RMS", "{:.3f}°"),
            ("Unevenness of S0, RMS", "{:.2%}"),
        )
        values = zip(forms, astuple(self.before)[1:], astuple(self.after)[1:], strict=True)
        return [
            ("DoLP error, at most", "", rounded_up(self.after.region_dolp + self.unseen_dolp)),
            ("DoLP misfit of the whole view", rounded_up(self.before.region_dolp), rounded_up(self.after.region_dolp)),
            *((name, form.format(old), form.format(new)) for (name, form), old, new in values if old is not None),
        ]

    def __str__(self) -> str:
        table = [f"{name:<30}{old:>9}{new:>9}" for name, old, new in (("", "Before", "After"), *self.rows())]
        return "\n".join((*table, f"Defective pixels: {self.defective_pixels}.", self.basis, *self.notes))


def rounded_up(dolp: float) -> str:
    """No measurement shows an error of nothing."""
    return f"{max(math.ceil(1e4 * dolp), 1) / 1e4:.4f}"


def _cells(frame: RawFrame) -> list[Array]:
    """For each colour, its whole cells as (4, N)."""
    layout, period = frame.layout, frame.layout.period
    top, left = (phase % 2 for phase in layout.colour_phase or (0, 0))
    samples, layout = frame.normalized()[top:, left:], layout.cropped(left, top)
    samples = samples[: samples.shape[0] // period * period, : samples.shape[1] // period * period]
    planes: list[list[list[Array]]] = [[[] for _ in range(4)] for _ in range(layout.colours)]
    for pixels, angle, colour in sites(layout):
        planes[colour][angle].append(samples[pixels].ravel())
    return [np.array([np.concatenate(angle) for angle in colour], np.float64) for colour in planes]


def _rms(parts: list[Array]) -> float:
    return float(np.sqrt(np.mean(np.concatenate(parts) ** 2)))
