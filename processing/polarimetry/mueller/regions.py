"""The mean matrix of a region, and what follows from it, with uncertainties."""

from dataclasses import dataclass

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.region import Region
from polarlab.processing.measuring.shapes import Rectangle, Shape
from polarlab.processing.polarimetry.mueller.decomposition import QUANTITIES, decompose
from polarlab.processing.polarimetry.mueller.image import MuellerImage, MuellerMethod
from polarlab.processing.polarimetry.mueller.marks import MARK_WORDS, MuellerMark, marked_shares

_MIN_USED_SHARE = 0.5
_TRIALS = 256


@dataclass(frozen=True, eq=False)
class MuellerRegion:
    """Uncertainties are one standard deviation: noise, the frames' misfit, and what the calibration left."""

    shape: Shape
    colour: str
    pixels: int
    """How many went into the mean."""
    marked_shares: dict[str, float]
    marks: MuellerMark
    """Why the numbers are not to be trusted: most pixels are marked, or the mean is unphysical."""
    method: MuellerMethod
    m00: float
    matrix: Array
    """Divided by M00."""
    matrix_uncertainty: Array
    values: dict[str, tuple[float, float] | None]
    """By the names of `QUANTITIES`, each with its uncertainty. None where it is not defined, or under `marks`."""

    @property
    def notes(self) -> list[str]:
        found = [words for bit, words in MARK_WORDS.items() if self.marks & bit]
        return (
            found + ["not calibrated"] * (not self.method.is_calibrated) + ["unchecked"] * (not self.method.is_checked)
        )

    def lines(self) -> list[str]:
        head = f"{self.shape}, {self.colour}: M00 {self.m00:.4g}, elements ± {self.matrix_uncertainty.max():.4f}"
        lines = [head + "".join(f", {note}" for note in self.notes)]
        lines += ["  ".join(f"{element:+z.4f}" for element in row) for row in self.matrix]
        for name, (title, unit, *_) in QUANTITIES.items():
            digits, pair = 2 if unit else 4, self.values[name]
            lines.append(f"{title}: {pair[0]:.{digits}f} ± {pair[1]:.{digits}f}{unit}" if pair else f"{title}: none")
        return lines

    def row(self) -> dict[str, object]:
        """For a table, or JSON."""
        row: dict[str, object] = {"region": str(self.shape), "colour": self.colour, "pixels": self.pixels}
        row |= {f"m{i}{j}": float(value) for (i, j), value in np.ndenumerate(self.matrix)}
        row |= {"m00": self.m00, "element_uncertainty": float(self.matrix_uncertainty.max())}
        for name, pair in self.values.items():
            row[name], row[f"{name}_uncertainty"] = pair or (None, None)
        return row | {"marks": ", ".join(self.notes)}


def measure_mueller_region(
    image: MuellerImage, shape: Shape | tuple[int, int, int, int], colour: int | str | None = None
) -> MuellerRegion:
    """The matrices are averaged and then decomposed, so a region that is not uniform counts as depolarizing.

    Marked pixels are left out. If they are most of the region, all count, and the result has their marks.
    """
    shape = Rectangle(*Region.of(shape)) if isinstance(shape, tuple | list) else shape
    shape.require_inside(image.width, image.height)
    bounds, index = shape.bounds.intersection(Region(0, 0, image.width, image.height)), image.colour_index(colour)
    part, (y, x) = image.cropped(bounds), np.ogrid[bounds.slices]
    inside = np.broadcast_to(shape.contains(x + 0.5, y + 0.5), (bounds.height, bounds.width))
    if not inside.any():
        inside = np.ones_like(inside)
    validity = part.validity[..., index]
    # Leaving out what noise made unphysical would bias the mean, which is tested by itself.
    used, marks = inside & (validity & ~np.uint8(MuellerMark.UNPHYSICAL) == 0), 0
    if used.sum() < _MIN_USED_SHARE * inside.sum():
        used, marks = inside, int(np.bitwise_or.reduce(validity[inside]))
    matrices, count = part.mueller[:, :, index], int(used.sum())
    mean = matrices.mean(axis=(0, 1), dtype=np.float64, where=used[..., None, None])
    m00, method = max(float(mean[0, 0]), 1e-12), image.method
    deviations = (part.noise[..., index] * matrices[..., 0, 0])[used].astype(np.float64) / m00
    noise = float(np.mean(deviations**2) * min(method.sharing_area_px / count, 1)) ** 0.5
    # Either misfit is a bound, taken for two deviations.
    deviation = float(np.linalg.norm([noise, method.misfit / 2, method.calibration_misfit / 2]))
    uncertainty = np.where(np.arange(16).reshape(4, 4) > 0, deviation, 0)
    centre = decompose(mean / m00, noise)
    marks |= int(centre.marks) & 0xFF
    trials = decompose(mean / m00 + uncertainty * np.random.default_rng(0).standard_normal((_TRIALS, 4, 4)))
    values: dict[str, tuple[float, float] | None] = {}
    for name, quantity in QUANTITIES.items():
        value, period = float(getattr(centre, name)), quantity.period_deg
        changes = getattr(trials, name) - value
        changes = (changes + period / 2) % period - period / 2 if period else changes
        values[name] = (value, float(np.mean(changes**2)) ** 0.5) if centre.is_valid(name) and not marks else None
    name, shares = COLOUR_NAMES[image.colours][index], marked_shares(validity[inside])
    return MuellerRegion(shape, name, count, shares, MuellerMark(marks), method, m00, mean / m00, uncertainty, values)
