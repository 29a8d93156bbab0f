"""Where each pillar stands, and how it is drawn. See `ORIENTATION` for the axes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.fabrication.gds import MAX_REPEATS, UNITS_PER_UM
from polarlab.processing.metaoptics.grating.part import Grating
from polarlab.processing.metaoptics.grating.system import GratingSystem
from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.optics.mask import Mask

ROTATION_STEP_DEG = 0.1

_MAX_WIDTH_UM = 200_000
_MAX_IMAGE_SHIFT_PX = 0.05
_SITES_A_BAND = 1 << 18


@dataclass(frozen=True, eq=False)
class MaskLayout:
    """One lattice runs through the whole mask, and each site takes the pillar of the cell that it lies in."""

    mask: Mask
    period_um: float
    edges: Array
    """(cells + 1,): how many sites lie before each border, the same along both axes."""

    @property
    def sites(self) -> int:
        return int(self.edges[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.sites, self.sites

    @property
    def centres_um(self) -> Array:
        """The x of each column of cells. The y of each row is its negative."""
        return np.asarray((self.edges[1:] + self.edges[:-1] - self.sites) / 2 * self.period_um)

    def pillars_at(self, rows: Array, columns: Array) -> Array:
        """(..., 3): a, b and θ at sites, which count from the top left."""
        row, column = (np.searchsorted(self.edges, each, "right") - 1 for each in (rows, columns))
        return np.asarray(shapes_of(self.mask)[row, column])


@dataclass(frozen=True, eq=False)
class GratingLayout:
    """Whole supercells fill the pupil. Pairs are (down, across)."""

    mask: Mask
    period_um: float
    cell_sites: tuple[int, int]
    """How many like pillars each cell holds."""
    repeats: tuple[int, int]

    @property
    def shape(self) -> tuple[int, int]:
        """Of the whole lattice, in sites."""
        height, width = self.supercell_sites
        return height * self.repeats[0], width * self.repeats[1]

    @property
    def supercell_sites(self) -> tuple[int, int]:
        rows, columns = self.mask.a_um.shape
        return rows * self.cell_sites[0], columns * self.cell_sites[1]

    def centre_um(self, row: Array, column: Array) -> tuple[Array, Array]:
        """The x and y of a cell in the top left supercell."""
        down, across = self.cell_sites
        x, y = (column + 0.5) * across - self.shape[1] / 2, self.shape[0] / 2 - (row + 0.5) * down
        return np.asarray(x * self.period_um), np.asarray(y * self.period_um)

    def pillars_at(self, rows: Array, columns: Array) -> Array:
        (down, across), (height, width) = self.cell_sites, self.supercell_sites
        return np.asarray(shapes_of(self.mask)[rows % height // down, columns % width // across])


@dataclass(frozen=True, eq=False)
class LensLayout:
    """Four mirrored quadrants, whose sites lie at (column + ½, row + ½) periods."""

    lens: Metalens
    period_um: float
    sites: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.sites, self.sites

    def bands(self) -> Iterator[tuple[int, Array]]:
        """The quadrant of positive x and y, some rows at a time: the first row's number, and each site's level."""
        squares_um2 = ((np.arange(self.sites // 2) + 0.5) * self.period_um) ** 2
        step = _SITES_A_BAND // len(squares_um2)
        for row in range(0, len(squares_um2), step):
            yield row, self._levels(squares_um2[row : row + step, None] + squares_um2)

    def pillars_at(self, rows: Array, columns: Array) -> Array:
        y_um, x_um = ((each + 0.5 - self.sites / 2) * self.period_um for each in (rows, columns))
        return np.asarray(shapes_of(self.lens)[self._levels(y_um**2 + x_um**2)])

    def _levels(self, radius_squared_um2: Array) -> Array:
        count = len(self.lens.a_um)
        return np.asarray(np.rint(self.lens.phase_rad(radius_squared_um2) * (count / (2 * np.pi))), np.int64) % count


Layout = MaskLayout | GratingLayout | LensLayout


def shapes_of(part: Mask | Metalens) -> Array:
    """(..., 3): a, b and θ of each cell or phase level."""
    theta_rad = part.theta_rad if isinstance(part, Mask) else 0 * part.a_um
    return np.stack([part.a_um, part.b_um, theta_rad], -1).astype(float)


def on_grid(design: Design, grid_nm: float) -> Design:
    """The design with its sides and rotations as they are drawn. Its transmissions are still the old ones."""

    def snapped(side_um: Array) -> Array:
        return np.asarray((np.rint(side_um.astype(float) * 1000 / grid_nm) * grid_nm / 1000).round(7))

    def drawn(mask: Mask) -> Mask:
        steps = np.rint(np.degrees(mask.theta_rad.astype(float)) / ROTATION_STEP_DEG) % round(180 / ROTATION_STEP_DEG)
        theta_rad = np.radians(steps * ROTATION_STEP_DEG)
        return replace(mask, a_um=snapped(mask.a_um), b_um=snapped(mask.b_um), theta_rad=theta_rad)

    if design.grating:
        return replace(design, grating=replace(design.grating, mask=drawn(design.grating.mask)))
    mask, lenses = design.mask and drawn(design.mask), design.metalenses
    if lenses is not None:
        first, second = (replace(lens, a_um=snapped(lens.a_um), b_um=snapped(lens.b_um)) for lens in lenses)
        lenses = first, second
    return replace(design, mask=mask, metalenses=lenses)


def lay_out(design: Design, period_um: float, sensor_px: int | None = None) -> dict[str, Layout]:
    """The parts that the design has, of `mask`, `lens1` and `lens2`."""
    system = design.system(sensor_px)
    period_um = round(period_um * UNITS_PER_UM) / UNITS_PER_UM
    if isinstance(system, GratingSystem):
        return {"mask": _of_grating(system.grating, period_um)}
    sampling = system.sampling
    layouts: dict[str, Layout] = {}
    if design.mask is not None:
        cells, width_um = len(design.mask.a_um), sampling.mask_px * sampling.pitch_um
        sites = round(width_um / period_um)
        if not (cells <= sites <= cells * MAX_REPEATS and width_um <= _MAX_WIDTH_UM):
            raise InputError(
                f"A mask {width_um / 1000:g} mm wide, of {cells} cells, cannot be drawn: the limits are "
                f"{_MAX_WIDTH_UM / 1000:g} mm, and 1 to {MAX_REPEATS} pillars a cell. Change its size or its cells."
            )
        edges = np.rint(np.arange(cells + 1) * sites / cells).astype(np.int64)
        layouts["mask"] = MaskLayout(design.mask, period_um, edges)
    for number, lens in enumerate(design.metalenses or (), 1):
        sites = 2 * round(lens.width_um / period_um / 2)
        if not (2 <= sites <= MAX_REPEATS and lens.width_um <= _MAX_WIDTH_UM):
            raise InputError(
                f"A metalens {lens.width_um / 1000:g} mm wide, of {sites} pillars a side, cannot be drawn: the limits "
                f"are {_MAX_WIDTH_UM / 1000:g} mm and {MAX_REPEATS} pillars. Train a design with a smaller sensor."
            )
        layouts[f"lens{number}"] = LensLayout(lens, period_um, sites)
    return layouts


def _of_grating(grating: Grating, period_um: float) -> GratingLayout:
    width_um = max(grating.pupil_um)
    if max(grating.repeats) > MAX_REPEATS or width_um > _MAX_WIDTH_UM:
        raise InputError(
            f"A grating {width_um / 1000:g} mm wide, of {max(grating.repeats)} supercells a side, cannot be drawn: the "
            f"limits are {_MAX_WIDTH_UM / 1000:g} mm and {MAX_REPEATS} supercells. Raise f_number in its recipe."
        )
    # The period sets the deflection, so rounding it to the file's units moves the images.
    moved_px = np.abs(grating.geometry.shifts_px).max() * abs(period_um / grating.lattice_um - 1)
    if moved_px > _MAX_IMAGE_SHIFT_PX:
        raise InputError(
            f"A period of {1000 * grating.lattice_um:g} nm would be drawn as {1000 * period_um:g} nm, which moves the "
            f"images by {moved_px:.2f} pixels. Use a library whose period is a multiple of 0.1 nm."
        )
    return GratingLayout(grating.mask, period_um, grating.geometry.cell_pillars, grating.repeats)


def corners_um(a_um: Array, b_um: Array, theta_rad: Array | float) -> Array:
    """(..., 4): each pillar's corners about its centre as x + iy, counter-clockwise."""
    upright = np.multiply.outer(a_um, [0.5, -0.5, -0.5, 0.5]) + np.multiply.outer(b_um, [0.5j, 0.5j, -0.5j, -0.5j])
    return np.asarray(upright * np.exp(1j * np.asarray(theta_rad))[..., None])
