"""The design with a Maxwell solver's transmissions in place of the surrogate's."""

from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Literal

import numpy as np
import scipy

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.library import AtomLibrary, load_library
from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.rcwa import solve_atoms

SolvingMethod = Literal["solver", "table"]


@dataclass(frozen=True)
class Solving:
    """How the transmissions were found."""

    method: SolvingMethod
    orders: int | None
    distinct_pillars: int
    solved_pillars: int
    solved_share: float
    """Of the mask's cells and the lenses' levels, with each part counting alike."""
    table_error: float | None
    """The RMS difference between the solved pillars' transmissions and the table's interpolation."""

    def __str__(self) -> str:
        if self.method == "table":
            return f"{self.distinct_pillars} distinct pillars interpolated in the library's table, none solved anew"
        solved = f"{self.solved_pillars} of {self.distinct_pillars} distinct pillars solved by RCWA at ±{self.orders}"
        if self.solved_pillars == self.distinct_pillars:
            return solved
        miss = "" if self.table_error is None else f", which misses the solved ones by {self.table_error:.3f} RMS"
        return f"{solved} ({self.solved_share:.0%} of those placed); the rest interpolated in the library's table{miss}"


def library_of(design: Design, path: Path | None = None) -> AtomLibrary:
    """By default, the one that the design's recipe names."""
    named = path or design.recipe.library
    library = load_library(named)
    if library.checksum != design.library_checksum:
        raise InputError(
            f"The design was made with the atom library of checksum {design.library_checksum[:12]}, but "
            f"{named or 'the shipped one'} has {library.checksum[:12]}. Name the right library, or train again."
        )
    return library


def with_solver_values(
    design: Design,
    library: AtomLibrary,
    *,
    width_error_nm: float = 0,
    orders: int | None = None,
    max_pillars: int | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> tuple[Design, Solving]:
    """Both sides of each pillar grow by `width_error_nm`. With no `orders`, the library's table is interpolated."""
    drawn = design.grating.mask if design.grating else design.mask
    parts: list[Mask | Metalens] = [*(design.metalenses or ()), *([drawn] if drawn else [])]
    sides_um = np.concatenate([np.stack([part.a_um.ravel(), part.b_um.ravel()], 1) for part in parts]).astype(float)
    sides_um = np.clip(sides_um + width_error_nm / 1000, 0, library.materials.period_um).round(7)
    # The pillar (b, a) is (a, b) turned.
    # As complex numbers, pairs are sorted many times faster than as rows.
    pairs, which = np.unique(np.sort(sides_um, 1).view(complex), return_inverse=True)
    distinct = pairs.view(float).reshape(-1, 2)
    weights = np.concatenate([np.full(part.a_um.size, 1 / part.a_um.size / len(parts)) for part in parts])
    shares = np.bincount(which.ravel(), weights)
    bands = [library.materials.band(each) for each in design.recipe.wavelengths_um]
    table = scipy.interpolate.CloughTocher2DInterpolator(library.table.sides_um, library.table.transmission[bands].T)
    values = np.stack([table(distinct).T, table(distinct[:, ::-1]).T])
    outside = ~np.isfinite(values).all((0, 1))
    if orders is None:
        if outside.any():
            a_nm, b_nm = 1000 * distinct[outside][0]
            raise InputError(
                f"The library's table does not reach a pillar of {a_nm:g} × {b_nm:g} nm, which a width error of "
                f"{width_error_nm:+g} nm needs. Re-score with the solver, or ask for a smaller width error."
            )
        solving = Solving("table", library.orders, len(distinct), 0, 0, None)
    else:
        chosen = outside.copy()
        chosen[np.argsort(-shares, kind="stable")[:max_pillars]] = True
        if library.orders is None and not chosen.all():
            raise InputError(
                f"Only {chosen.sum()} of {len(chosen)} pillars would be solved, and an imported table's phases cannot "
                "be mixed with the solver's. Allow more solves, or re-score with the table."
            )
        materials, (a_um, b_um) = library.materials.at_bands(bands), distinct[chosen].T
        solved = np.stack(solve_atoms(materials, a_um, b_um, orders, progress=progress, cancel=cancel))
        misses = np.abs(solved - values[..., chosen])[..., ~outside[chosen]]
        table_error = float(np.sqrt(np.mean(misses**2))) if misses.size else None
        values[..., chosen] = solved
        solving = Solving("solver", orders, len(distinct), len(a_um), float(shares[chosen].sum()), table_error)
    values = (values / np.maximum(np.abs(values), 1))[..., which.ravel()].astype(np.complex64)
    values = np.where(sides_um[:, 0] > sides_um[:, 1], values[::-1], values)

    lenses, mask, start = [], None, 0
    for part in parts:
        stop, shape = start + part.a_um.size, part.a_um.shape
        a_um, b_um = sides_um[start:stop].T.reshape(2, *shape)
        t_a, t_b = values[..., start:stop].reshape(2, len(bands), *shape)
        if isinstance(part, Mask):
            mask = Mask(a_um, b_um, part.theta_rad.astype(np.float32), t_a, t_b)
        else:
            lenses.append(replace(part, a_um=a_um, b_um=b_um, t_a=t_a, t_b=t_b))
        start = stop
    if design.grating and mask:
        return replace(design, grating=replace(design.grating, mask=mask), atom_values=solving.method), solving
    metalenses = (lenses[0], lenses[1]) if lenses else None
    return replace(design, mask=mask, metalenses=metalenses, atom_values=solving.method), solving
