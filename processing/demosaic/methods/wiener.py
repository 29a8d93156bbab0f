"""`wiener`: the best linear filter."""

import math
from typing import TYPE_CHECKING

from polarlab.processing.demosaic.method import AutoUse, Method, MethodSetup

if TYPE_CHECKING:
    from polarlab.processing.demosaic.tiles import Solver


def _solver(setup: MethodSetup) -> "Solver":
    from polarlab.processing.demosaic.solvers import wiener_for

    return wiener_for(setup.layout, setup.model)


def _reach_px(setup: MethodSetup) -> int:
    from polarlab.processing.demosaic.tiles import BLOCK
    from polarlab.processing.demosaic.tuned.wiener import MARGIN

    return MARGIN + BLOCK - 1 if setup.layout.colours == 3 else MARGIN - 1


WIENER = Method(
    name="wiener",
    title="Wiener",
    rank=30,
    help="a learned linear filter",
    solver=_solver,
    reach_px=_reach_px,
    fade_stops=math.inf,
    keeps_samples_for=(1, 3),
    uses_model=True,
    auto=AutoUse(rank=30, max_step_px=2.5),
    scored_by_default=True,
)
