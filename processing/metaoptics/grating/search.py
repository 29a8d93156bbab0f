"""Choosing a supercell's pillars, so that noise costs the Stokes values least at any width error.

The cost is tr(AᵀA/σ² + I/P)⁻¹, the squared error that is left after decoding. In each step a few random cells take
the pillar and rotation that lower its linear part most.
"""

from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.random import Generator

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.metaoptics.grating.decoder import TYPICAL_S0
from polarlab.processing.metaoptics.grating.geometry import GratingGeometry
from polarlab.processing.metaoptics.grating.part import order_weights, stokes_rows
from polarlab.processing.metaoptics.optics.jones import jones_of_pillars

_STARTS, _STEPS = 16, 800
_EXPECTED_POWER = 0.15
_MIN_VARIANCE = 1e-7
_WORST_CASE_POWER = 4
"""Width errors are averaged in this power of their cost, so that none is left far behind."""


@dataclass(frozen=True, eq=False)
class SupercellSearch:
    geometry: GratingGeometry
    t_a: Array
    t_b: Array
    """(width errors, wavelengths, pillars)"""
    read_noise: float
    full_well_e: float

    def best(self, seed: int, progress: Progress | None = None, cancel: Event | None = None) -> tuple[Array, Array]:
        """Each cell's pillar, and its rotation in radians."""
        found = []
        for start in range(_STARTS):
            raise_if_cancelled(cancel)
            found.append(self._descend(np.random.default_rng([seed, start])))
            if progress:
                progress(len(found) / _STARTS)
        _, pillars, theta_rad = min(found, key=lambda each: each[0])
        return pillars.reshape(self.geometry.cells), theta_rad.reshape(self.geometry.cells)

    def cost(self, jones: Array) -> tuple[float, Array]:
        """Of the orders' (cases, 2, 2, orders) Jones matrices, and its gradient G: a change d adds Re Σ conj(G)·d."""
        rows = stokes_rows(jones)
        per_light = TYPICAL_S0 / self.full_well_e
        weighted = rows / (self.read_noise**2 + _MIN_VARIANCE + per_light * rows[..., :1])
        errors = np.linalg.inv(rows.swapaxes(1, 2) @ weighted + np.eye(4) / _EXPECTED_POWER)
        by_width = np.trace(errors, axis1=1, axis2=2).reshape(self.t_a.shape[:2]).sum(1)
        cost = np.sum(by_width**_WORST_CASE_POWER) ** (1 / _WORST_CASE_POWER)
        pulls = weighted @ errors @ errors
        slopes = -2 * pulls
        slopes[..., 0] += per_light * (pulls * weighted).sum(-1)
        slopes *= np.repeat((by_width / cost) ** (_WORST_CASE_POWER - 1), self.t_a.shape[1])[:, None, None]
        s0, s1, s2, s3 = np.moveaxis(slopes, -1, 0)
        coherency = np.array([[s0 + s1, s2 + 1j * s3], [s2 - 1j * s3, s0 - s1]])
        return float(cost), np.einsum("cijo,jkco->ciko", jones, coherency)

    def _descend(self, rng: Generator) -> tuple[float, Array, Array]:
        weights = order_weights(self.geometry.cells, self.geometry.orders).reshape(4, -1)
        t_a, t_b = (each.reshape(-1, each.shape[-1]).astype(complex) for each in (self.t_a, self.t_b))
        count = weights.shape[1]
        pillars, theta_rad = rng.integers(t_a.shape[1], size=count), np.radians(rng.integers(180, size=count))
        cells = jones_of_pillars(t_a[:, pillars], t_b[:, pillars], theta_rad)
        means, differences = t_a + t_b, t_a - t_b
        best = (np.inf, pillars, theta_rad)
        for changed in np.geomspace(count / 4, 2, _STEPS).round().astype(int):
            cost, gradient = self.cost(cells @ weights.T)
            if cost < best[0]:
                best = (cost, pillars.copy(), theta_rad.copy())
            chosen = rng.choice(count, changed, replace=False)
            (xx, xy), (yx, yy) = np.moveaxis(gradient.conj() @ weights[:, chosen], 0, -1)
            # The linear part is steady + along·cos 2θ + across·sin 2θ, whose least value has a closed form.
            steady = ((xx + yy) @ means).real
            along, across = (((xx - yy) @ differences).real, ((xy + yx) @ differences).real)
            pillars[chosen] = picks = (steady - np.sqrt(along**2 + across**2)).argmin(1)
            doubled_rad = np.arctan2(-across[range(changed), picks], -along[range(changed), picks])
            theta_rad[chosen] = np.radians(np.round(np.degrees(doubled_rad / 2)) % 180)
            cells[..., chosen] = jones_of_pillars(t_a[:, picks], t_b[:, picks], theta_rad[chosen])
        return best
