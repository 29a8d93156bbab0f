"""A mask of pillars."""

from dataclasses import dataclass

from polarlab.processing.metaoptics.optics.backend import Tensor
from polarlab.processing.metaoptics.optics.jones import jones_of_pillars


@dataclass(frozen=True, eq=False)
class Mask:
    """One pillar for each cell, as (rows, columns). Row 0 lies towards the top of the scene as displayed."""

    a_um: Tensor
    b_um: Tensor
    theta_rad: Tensor
    """The direction of side a."""
    t_a: Tensor
    t_b: Tensor
    """(wavelengths, rows, columns): the transmission of light polarized along each side."""

    def jones(self) -> Tensor:
        return jones_of_pillars(self.t_a, self.t_b, self.theta_rad)
